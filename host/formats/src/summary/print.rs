//! A summary as text. Every line but a heading is indented.

use super::units::{self, Grouped, counted};
use super::{FunctionCost, Place, Section, Site, SiteCost, Summary, own_code};
use crate::profile::{Amount, Kind, OTHER, words};
use stackglot_model::{Escaped, Trigger, place};
use std::cmp::Reverse;
use std::io::{self, Write};

/// The most characters of a name that are shown.
pub(super) const MAX_NAME: usize = 200;
/// A longer path loses its first folders.
const MAX_PATH: usize = 48;

impl Summary {
    /// Each heading starts with `lead`, or else has a blank line between it and the table above.
    pub(crate) fn write(&self, lead: &str, out: &mut dyn Write) -> io::Result<()> {
        for (index, section) in self.sections.iter().enumerate() {
            let gap = if index > 0 && lead.is_empty() { "\n" } else { "" };
            writeln!(out, "{gap}{lead}{}", self.heading(section))?;
            if matches!(section.trigger, Trigger::Cpu | Trigger::Wall) {
                self.write_jvm_work(section, out)?;
                self.write_own_code(section, out)?;
                self.write_functions(section, out)?;
            } else {
                self.write_sites(section, out)?;
            }
            if !section.other.is_zero() {
                let share = section.percent(section.other);
                writeln!(out, "  {share:>7}  {OTHER}: too many rare ones to tell apart")?;
            }
        }
        Ok(())
    }

    fn heading(&self, section: &Section) -> String {
        let (title, noun) = words(section.trigger);
        let Amount { count, value } = section.total;
        let mut heading = match value {
            0 if section.sites.values().any(|site| site.at_least) => {
                format!("{title}: at least {}", Grouped(count))
            }
            0 => format!("{title}: {}", Grouped(count)),
            _ => format!("{title}: {} in {}", section.measure(section.total), counted(count, noun)),
        };
        if let Some((first, last)) = self.span.0.filter(|(first, last)| first != last) {
            let nanoseconds = (last - first).as_nanos().try_into().unwrap_or(u64::MAX);
            heading += &format!(", over {}", units::time(nanoseconds));
        }
        let mut states: Vec<_> = section.states.iter().collect();
        states.sort_by_key(|(state, amount)| (Reverse(section.size(**amount)), state.to_string()));
        for (index, (state, &amount)) in states.into_iter().enumerate() {
            let separator = if index == 0 { ";" } else { "," };
            heading += &format!("{separator} {} {state}", section.percent(amount));
        }
        if !section.unknown.is_zero() {
            heading += &format!("; {} with an unknown stack", section.percent(section.unknown));
        }
        heading
    }

    fn write_jvm_work(&self, section: &Section, out: &mut dyn Write) -> io::Result<()> {
        let (mut all, mut sum): (Vec<_>, _) = (section.jvm.iter().collect(), Amount::default());
        all.sort_by_key(|(_, amount)| Reverse(section.size(**amount)));
        all.iter().for_each(|(_, amount)| sum += **amount);
        let parts: Vec<_> =
            all.iter().map(|(name, it)| format!("{} {name}", section.percent(**it))).collect();
        match sum.share_of(section.total) {
            0.5.. => writeln!(
                out,
                "  Most of it is the JVM's own work, not the program's code: {}",
                parts.join(", ")
            ),
            _ if parts.is_empty() => Ok(()),
            _ => writeln!(out, "  The JVM's own work: {}", parts.join(", ")),
        }
    }

    fn write_own_code(&self, section: &Section, out: &mut dyn Write) -> io::Result<()> {
        let own = section.functions.iter().filter(|(_, cost)| cost.is_app);
        let own = first(own.collect(), self.limits.rows, |&(&id, cost)| {
            (Reverse(section.size(cost.total)), self.symbols.get(id))
        });
        if own.is_empty() {
            return Ok(());
        }
        if !section.idle.is_zero() {
            writeln!(
                out,
                "  {} is threads that wait outside your code, as idle pools do",
                section.percent(section.idle)
            )?;
        }
        writeln!(out, "  {:>7} {:>7}  your function, at its hottest line", "", "total")?;
        for (&id, cost) in own {
            let call = own_code::hottest(&section.calls, id, |amount| section.size(amount));
            let library = call
                .and_then(|it| it.library)
                .map(|it| format!(" -> {}", shortened(&self.symbols.get(it).name)));
            let (total, place) =
                (section.percent(cost.total), self.place((id, call.and_then(|it| it.line))));
            writeln!(out, "  {:>7} {total:>7}  {place}{}", "", library.unwrap_or_default())?;
        }
        Ok(())
    }

    /// Guest functions have a table of their own, where `self` includes the Java and the builtins
    /// that they call. The second table then says what those were.
    fn write_functions(&self, section: &Section, out: &mut dyn Write) -> io::Result<()> {
        let rows = self.limits.rows;
        let guests = self.hottest(section, rows, |heat| heat.is_guest.then_some(heat.own));
        let (title, rows) = match guests.len() {
            0 => ("function", rows),
            _ => ("Java method or builtin", rows.div_ceil(2)),
        };
        let others = self.hottest(section, rows, |heat| {
            (!heat.is_guest && (guests.is_empty() || !heat.top.is_zero())).then_some(heat.top)
        });
        for (title, lines) in [("guest function", &guests), (title, &others)] {
            if !lines.is_empty() {
                writeln!(out, "  {:>7} {:>7}  {title}", "self", "total")?;
                lines.iter().try_for_each(|line| writeln!(out, "  {line}"))?;
            }
        }
        Ok(())
    }

    fn hottest(
        &self,
        section: &Section,
        rows: usize,
        own: impl Fn(&FunctionCost) -> Option<Amount>,
    ) -> Vec<String> {
        let all = section.functions.iter();
        let all = all.filter_map(|(&id, heat)| Some((id, own(heat)?, heat.total))).collect();
        let hottest = first(all, rows, |&(id, own, total)| {
            (Reverse((section.size(own), section.size(total))), self.symbols.get(id))
        });
        let line = |(id, own, total)| {
            let (own, total) = (section.percent(own), section.percent(total));
            let lang = shortened(self.symbols.get(id).lang.as_deref().unwrap_or_default());
            format!("{own:>7} {total:>7}  {lang:<7} {}", self.place((id, None)))
        };
        hottest.into_iter().map(line).collect()
    }

    fn write_sites(&self, section: &Section, out: &mut dyn Write) -> io::Result<()> {
        let named = |(id, line): Place| (self.symbols.get(id), line);
        let all: Vec<(&Site, &SiteCost)> = section.sites.iter().collect();
        let busiest = first(all, self.limits.rows, |(site, cost)| {
            let subject = site.subject.map(|id| self.symbols.get(id));
            (Reverse(section.size(cost.amount)), subject, named(site.top), site.caller.map(named))
        });
        for &(site, cost @ &SiteCost { amount, uncaught, .. }) in &busiest {
            let bound = if cost.at_least { "≥" } else { "" };
            let subject = site.subject.map(|id| shortened(&self.symbols.get(id).name) + " ");
            let measure = format!("{bound}{}", section.measure(amount));
            write!(out, "  {:>7} {measure:>9}  ", section.percent(amount))?;
            write!(out, "{}at {}", subject.unwrap_or_default(), self.place(site.top))?;
            if section.trigger == Trigger::Lock && section.total.value > 0 {
                write!(out, ", in {}", counted(amount.count, "wait"))?;
            }
            match uncaught {
                0 => writeln!(out)?,
                _ if uncaught == amount.count => writeln!(out, ", uncaught")?,
                _ => writeln!(out, ", {} of them uncaught", Grouped(uncaught))?,
            }
            if let Some(caller) = site.caller {
                writeln!(out, "{:23}from {}", "", self.place(caller))?;
            }
            if let Some(message) = &cost.message {
                writeln!(out, "{:23}\"{}\"", "", shortened(message))?;
            }
            if let Some(cause) = &cost.cause {
                writeln!(out, "{:23}caused by {}", "", shortened(cause))?;
            }
        }
        match section.sites.len() - busiest.len() {
            0 => Ok(()),
            rest => writeln!(out, "{:21}and {}", "", counted(rest as u64, "more site")),
        }
    }

    fn place(&self, (id, line): Place) -> String {
        let symbol = self.symbols.get(id);
        // A Java method's name already says where it is.
        let is_plain = symbol.lang.as_deref() == Some("java") && symbol.kind == Kind::Function;
        let file = symbol.file.as_deref().filter(|_| line.is_some() || !is_plain).map(short_path);
        format!("{}{}{}", shortened(&symbol.name), place(file, line), symbol.suffix())
    }
}

impl Section {
    /// What entries are ranked by.
    fn size(&self, amount: Amount) -> u64 {
        if self.total.value > 0 { amount.value } else { amount.count }
    }

    fn measure(&self, amount: Amount) -> String {
        match self.trigger {
            _ if self.total.value == 0 => Grouped(amount.count).to_string(),
            Trigger::Alloc => units::size(amount.value),
            _ => units::time(amount.value),
        }
    }

    fn percent(&self, amount: Amount) -> String {
        format!("{:.1}%", 100.0 * amount.share_of(self.total))
    }
}

/// The first `count` in the order of `key`.
fn first<T, K: Ord>(mut all: Vec<T>, count: usize, key: impl Fn(&T) -> K) -> Vec<T> {
    if count < all.len() {
        all.select_nth_unstable_by_key(count, &key);
        all.truncate(count);
    }
    all.sort_unstable_by_key(key);
    all
}

fn shortened(name: &str) -> String {
    match name.char_indices().nth(MAX_NAME) {
        Some((end, _)) => format!("{}...", Escaped(&name[..end])),
        None => Escaped(name).to_string(),
    }
}

fn short_path(path: &str) -> String {
    match path.rmatch_indices('/').nth(2).filter(|_| path.len() > MAX_PATH) {
        Some((slash, _)) if slash > "...".len() => format!("...{}", shortened(&path[slash..])),
        _ => shortened(path),
    }
}
