//! The application's functions: where in each the time goes, and what it calls there.

use super::Place;
use super::print::Printer;
use super::table::{first, shortened};
use crate::profile::{Order, SymbolId, Symbols};
use foldhash::HashMap;
use stackglot_model::{Frame, Record};
use std::cmp::Reverse;
use std::io;

/// A line of a function, and the function outside the application that it was calling.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Call {
    pub(super) place: Place,
    pub(super) library: Option<SymbolId>,
}

impl Call {
    /// Of the frame at this place in a record.
    pub(super) fn at(record: &Record, index: usize, symbols: &mut Symbols) -> Self {
        let frame = &record.frames[index];
        let library = Self::callee(record, index).map(|frame| symbols.of_frame(frame));
        Self { place: (symbols.of_frame(frame), frame.line), library }
    }

    /// The frame that it was calling, unless that is the application's too.
    pub(super) fn callee(record: &Record, index: usize) -> Option<&Frame> {
        let callee = record.frames[..index].iter().rev().find(|frame| !frame.function.is_context);
        callee.filter(|frame| !frame.is_app())
    }
}

impl Symbols {
    pub(super) fn describe_call(&self, Call { place, library }: Call) -> String {
        let library = library.map(|it| format!(" -> {}", shortened(&self.get(it).name)));
        self.describe(place) + &library.unwrap_or_default()
    }
}

/// The line that has the most, and how much.
pub(super) fn hottest_line(sizes: impl Iterator<Item = (Option<u32>, u64)>) -> (Option<u32>, u64) {
    let mut lines = HashMap::<Option<u32>, u64>::default();
    for (line, size) in sizes {
        let sum = lines.entry(line).or_default();
        *sum = sum.saturating_add(size);
    }
    lines.into_iter().max_by_key(|&(line, size)| (size, Reverse(line))).unwrap_or_default()
}

impl Printer<'_> {
    pub(super) fn own_code(&mut self) -> io::Result<()> {
        let order = self.style.order.unwrap_or(Order::Total);
        let rows = self.hottest(self.style.rows, order, |(function, _), cost| {
            self.symbols.is_app(function).then_some(cost.own_of_app)
        });
        let title =
            if self.style.lines { "your line" } else { "your function, at its hottest line" };
        self.function_table(title, &rows, |printer, place| {
            printer.symbols.describe_call(printer.hottest_call(place))
        })
    }

    /// Where the application's threads are, whether or not they run.
    pub(super) fn waits(&mut self) -> io::Result<()> {
        let Self { section, symbols, scale, .. } = *self;
        if section.waits.is_empty() {
            return Ok(());
        }
        if !section.idle.is_zero() {
            let share = scale.percent(section.idle);
            writeln!(self.out, "  {share} is threads with none of your code, such as idle pools")?;
        }
        self.title("where your code waits or runs")?;
        let longest = first(&section.waits, self.style.rows, |((call, state), amount)| {
            let (function, library) =
                (symbols.get(call.place.0), call.library.map(|it| symbols.get(it)));
            (Reverse(scale.size(**amount)), function, call.place.1, library, <&str>::from(state))
        });
        for (&(call, state), &amount) in longest {
            let (columns, call) = (self.columns(amount, ""), symbols.describe_call(call));
            writeln!(self.out, "{columns}{state:<13} {call}")?;
        }
        Ok(())
    }

    /// A function's hottest line, and the library function that has most of that line's time, if one has.
    fn hottest_call(&self, place @ (function, _): Place) -> Call {
        let is_its = |call: &Call| {
            if self.style.lines { call.place == place } else { call.place.0 == function }
        };
        let calls = self.section.calls.iter().filter(|(call, _)| is_its(call));
        let calls: Vec<_> = calls.map(|(call, amount)| (call, self.scale.size(*amount))).collect();
        let (line, total) = hottest_line(calls.iter().map(|(call, size)| (call.place.1, *size)));
        let main = calls.iter().find(|(call, size)| call.place.1 == line && *size > total / 2);
        Call {
            place: (function, line.or(place.1)),
            library: main.and_then(|(call, _)| call.library),
        }
    }
}
