//! A summary as text. Every line but a heading is indented.

use super::table::Scale;
use super::units::{self, Grouped, counted};
use super::{Section, Summary};
use crate::profile::{Amount, Jvms, OTHER, Style, Symbols, words};
use std::cmp::Reverse;
use std::io::{self, Write};

/// One section, while it is written.
pub(super) struct Printer<'a> {
    pub(super) section: &'a Section,
    pub(super) symbols: &'a Symbols,
    pub(super) style: Style,
    pub(super) scale: Scale,
    pub(super) out: &'a mut dyn Write,
}

impl Summary {
    /// Each heading starts with `lead`, or else has a blank line between it and the table above.
    pub(crate) fn write(&self, lead: &str, jvms: &Jvms, out: &mut dyn Write) -> io::Result<()> {
        let mut names = jvms.names().map(|names| format!("; of {names}"));
        for (index, (trigger, section)) in self.sections.iter().enumerate() {
            let scale = Scale { trigger: *trigger, total: section.total };
            let gap = if index > 0 && lead.is_empty() { "\n" } else { "" };
            let (heading, names) = (self.heading(section, scale), names.take().unwrap_or_default());
            writeln!(out, "{gap}{lead}{heading}{names}")?;
            let mut printer =
                Printer { section, symbols: &self.symbols, style: self.style, scale, out };
            printer.jvm_work()?;
            printer.requests()?;
            printer.waits()?;
            printer.own_code()?;
            printer.functions()?;
            printer.sites()?;
            if !section.other.is_zero() {
                let share = scale.percent(section.other);
                writeln!(out, "  {share:>7}  {OTHER}: too many rare ones to tell apart")?;
            }
        }
        Ok(())
    }

    fn heading(&self, section: &Section, scale: Scale) -> String {
        let (title, noun) = words(scale.trigger);
        let Amount { count, value } = section.total;
        let mut heading = match value {
            0 if section.sites.values().any(|site| site.at_least) => {
                format!("{title}: at least {}", Grouped(count))
            }
            0 => format!("{title}: {}", Grouped(count)),
            _ => format!("{title}: {} in {}", scale.measure(value), counted(count, noun)),
        };
        if let Some((first, last)) = self.span.0.filter(|(first, last)| first != last)
            && scale.trigger != stackglot_model::Trigger::Live
        {
            let nanoseconds = (last - first).as_nanos().try_into().unwrap_or(u64::MAX);
            heading += &format!(", over {}", units::time(nanoseconds));
        }
        let mut states: Vec<_> = section.states.iter().collect();
        states.sort_by_key(|(state, amount)| (Reverse(scale.size(**amount)), state.to_string()));
        for (index, (state, &amount)) in states.into_iter().enumerate() {
            let separator = if index == 0 { ";" } else { "," };
            heading += &format!("{separator} {} {state}", scale.percent(amount));
        }
        if !section.unknown.is_zero() {
            heading += &format!("; {} with an unknown stack", scale.percent(section.unknown));
        }
        heading
    }
}

impl Printer<'_> {
    fn jvm_work(&mut self) -> io::Result<()> {
        let Self { section, scale, ref mut out, .. } = *self;
        let (mut all, mut sum): (Vec<_>, _) = (section.jvm.iter().collect(), Amount::default());
        all.sort_by_key(|(_, amount)| Reverse(scale.size(**amount)));
        all.iter().for_each(|(_, amount)| sum += **amount);
        let parts = all.iter().map(|(name, it)| format!("{} {name}", scale.percent(**it)));
        let parts = parts.collect::<Vec<_>>().join(", ");
        match sum.share_of(section.total) {
            0.5.. => {
                writeln!(out, "  Most of it is the JVM's own work, not the program's code: {parts}")
            }
            _ if parts.is_empty() => Ok(()),
            _ => writeln!(out, "  The JVM's own work: {parts}"),
        }
    }

    /// Starts a row with an amount's share and size.
    pub(super) fn columns(&self, amount: Amount, bound: &str) -> String {
        let measure = format!("{bound}{}", self.scale.measure(self.scale.size(amount)));
        format!("  {:>7} {measure:>9}  ", self.scale.percent(amount))
    }

    /// The title of a table that has those columns.
    pub(super) fn title(&mut self, title: &str) -> io::Result<()> {
        writeln!(self.out, "{:21}{title}", "")
    }
}
