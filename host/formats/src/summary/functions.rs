//! Each function's own and total cost.

use super::own_code::Call;
use super::print::Printer;
use super::table::{first, shortened};
use super::{Place, Section};
use crate::profile::{Amount, Kind, Order, Symbols, is_running_guest_code, root_note};
use stackglot_model::{Frame, Record};
use std::cmp::Reverse;
use std::io;

#[derive(Default)]
pub(super) struct FunctionCost {
    /// While it was the top frame.
    pub(super) top: Amount,
    /// While it was the innermost guest function.
    own: Amount,
    /// While it was the application's innermost.
    pub(super) own_of_app: Amount,
    /// While it was anywhere on the stack.
    pub(super) total: Amount,
    is_guest: bool,
    /// The last record in which it was seen, so that recursion counts once.
    seen_in: u64,
}

impl Section {
    pub(super) fn add_to_functions(
        &mut self,
        record: &Record,
        serial: u64,
        has_lines: bool,
        symbols: &mut Symbols,
    ) {
        let (amount, frames) = (Amount::of(record), &record.frames);
        if let Some(note) = root_note(record).filter(|_| frames.is_empty()) {
            let cost = self.functions.entry((symbols.of_text(Kind::Note, note), None)).or_default();
            cost.top += amount;
            cost.total += amount;
        }
        let innermost_guest = frames.iter().position(is_running_guest_code);
        let innermost_app = frames.iter().position(Frame::is_app);
        for (index, frame) in frames.iter().enumerate() {
            let place = (symbols.of_frame(frame), frame.line.filter(|_| has_lines));
            let cost = self.functions.entry(place).or_default();
            cost.is_guest |= is_running_guest_code(frame);
            if index == 0 {
                cost.top += amount;
            }
            if Some(index) == innermost_guest {
                cost.own += amount;
            }
            if Some(index) == innermost_app {
                cost.own_of_app += amount;
            }
            if std::mem::replace(&mut cost.seen_in, serial) != serial {
                cost.total += amount;
                if frame.is_app() {
                    *self.calls.entry(Call::at(record, index, symbols)).or_default() += amount;
                }
            }
        }
    }
}

/// A function with its own cost and its total.
pub(super) type Row = (Place, Amount, Amount);

impl Printer<'_> {
    /// Guest functions have a table of their own, where `self` includes the Java and the builtins
    /// that they call. The second table then says what those were.
    pub(super) fn functions(&mut self) -> io::Result<()> {
        let (rows, order) = (self.style.rows, self.style.order.unwrap_or(Order::Own));
        let guests = self.hottest(rows, order, |_, cost| cost.is_guest.then_some(cost.own));
        let (title, rows) = match guests.len() {
            0 => ("function", rows),
            _ => ("Java method or builtin", rows.div_ceil(2)),
        };
        let others = self.hottest(rows, order, |_, cost| {
            let is_of_note = guests.is_empty() || !cost.top.is_zero() || order == Order::Total;
            (!cost.is_guest && is_of_note).then_some(cost.top)
        });
        for (title, rows) in [("guest function", &guests), (title, &others)] {
            self.function_table(title, rows, |printer, place| {
                let lang = printer.symbols.get(place.0).lang.as_deref().unwrap_or_default();
                format!("{:<7} {}", shortened(lang), printer.symbols.describe(place))
            })?;
        }
        Ok(())
    }

    pub(super) fn function_table(
        &mut self,
        title: &str,
        rows: &[Row],
        describe: impl Fn(&Self, Place) -> String,
    ) -> io::Result<()> {
        if !rows.is_empty() {
            writeln!(self.out, "  {:>7} {:>7}  {title}", "self", "total")?;
        }
        for &(place, own, total) in rows {
            let ([own, total], text) =
                ([own, total].map(|it| self.scale.percent(it)), describe(self, place));
            writeln!(self.out, "  {own:>7} {total:>7}  {text}")?;
        }
        Ok(())
    }

    /// Of the functions for which `own` gives a cost.
    pub(super) fn hottest(
        &self,
        rows: usize,
        order: Order,
        own: impl Fn(Place, &FunctionCost) -> Option<Amount>,
    ) -> Vec<Row> {
        let all = self.section.functions.iter();
        let all = all.filter_map(|(&place, cost)| Some((place, own(place, cost)?, cost.total)));
        first(all, rows, |&((id, line), own, total)| {
            let [own, total] = [own, total].map(|amount| self.scale.size(amount));
            let sizes = if order == Order::Own { (own, total) } else { (total, own) };
            (Reverse(sizes), self.symbols.get(id), line)
        })
    }
}
