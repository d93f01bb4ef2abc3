//! A comparison as tables, with the surest change first.

use super::lines::{Line, align};
use super::noise::{Noise, Sizes};
use super::{Comparison, Cost, Key, Section};
use crate::profile::{Amount, Order, words};
use crate::summary::table::{Scale, shortened};
use stackglot_model::Trigger;
use std::collections::BTreeMap;
use std::io::{self, Write};

/// The JVM's usual distance between two samples of allocations. Records do not say.
const ALLOCATION_INTERVAL: f64 = 512.0 * 1024.0;

/// The most rows whose change is within the noise.
const MAX_UNSURE: usize = 5;

impl Section {
    fn scale(&self, trigger: Trigger) -> Scale {
        let [mut total, after] = self.totals;
        total += after;
        Scale { trigger, total }
    }
}

fn sum(sizes: impl Iterator<Item = Sizes>) -> Sizes {
    sizes.fold([0; 2], |sum, sizes| [0, 1].map(|side| sizes[side].saturating_add(sum[side])))
}

fn signed(scale: Scale, change: f64) -> String {
    format!(
        "{}{}",
        if change < 0.0 { '-' } else { '+' },
        scale.measure(change.abs().round() as u64)
    )
}

impl Comparison {
    pub(super) fn noise(&self, trigger: Trigger, section: &Section) -> Noise {
        let scale = section.scale(trigger);
        let mean = scale.size(scale.total) as f64 / scale.total.count.max(1) as f64;
        let unit = if trigger.unit() == Some("bytes") { ALLOCATION_INTERVAL } else { mean };
        let own = |costs: Vec<(Key, &Cost)>| {
            sum(costs.iter().map(|(_, cost)| cost.own.map(|amount| scale.size(amount))))
        };
        // Only time depends on the machine. More bytes or events are a change wherever they are.
        let functions = self.by_function(section, false).into_iter().map(own);
        Noise::fit(unit, functions.filter(|_| super::is_of_time(trigger)).collect())
    }

    pub(super) fn write_tables(&self, out: &mut dyn Write) -> io::Result<()> {
        let [before, after] = self.jvms.each_ref().map(|jvms| jvms.names());
        let mut names =
            before.zip(after).map(|(before, after)| format!("; of {before}, then {after}"));
        for (index, (trigger, section)) in self.sections.iter().enumerate() {
            let (scale, noise) = (section.scale(*trigger), self.noise(*trigger, section));
            let both =
                |amounts: [Amount; 2]| amounts.map(|it| scale.measure(scale.size(it))).join(" -> ");
            let (gap, title) = (if index > 0 { "\n" } else { "" }, words(*trigger).0);
            if let Some(lacking) = section.totals.iter().position(|total| total.is_zero()) {
                let (size, side) =
                    (scale.measure(scale.size(scale.total)), ["later", "earlier"][lacking]);
                writeln!(out, "{gap}{title}: {size}, only in the {side} run")?;
                // It may have been recorded in both, and have happened in one.
                if trigger.is_of_exceptions() || *trigger == Trigger::Lock {
                    self.write_rows(section, scale, noise, false, out)?;
                }
                continue;
            }
            writeln!(
                out,
                "{gap}{title}: {}{}",
                both(section.totals),
                names.take().unwrap_or_default()
            )?;
            let work =
                section.jvm.iter().map(|(name, amounts)| format!("{name} {}", both(*amounts)));
            if !section.jvm.is_empty() {
                writeln!(out, "  The JVM's own work: {}", work.collect::<Vec<_>>().join(", "))?;
            }
            if noise.factor != 1.0 {
                let factor = noise.factor;
                writeln!(
                    out,
                    "  Most functions took {factor:.2} times as long. A change is what goes beyond that."
                )?;
            }
            self.write_rows(section, scale, noise, false, out)?;
            if section.has_libraries {
                self.write_rows(section, scale, noise, true, out)?;
            }
        }
        Ok(())
    }

    fn write_rows(
        &self,
        section: &Section,
        scale: Scale,
        noise: Noise,
        is_apps: bool,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let is_by_total = self.style.order == Some(Order::Total);
        let sizes =
            |cost: &Cost| if is_by_total { cost.total } else { cost.own }.map(|it| scale.size(it));
        let mut rows = Vec::new();
        for costs in self.by_function(section, is_apps) {
            // Under its later file.
            let latest = costs.iter().max_by_key(|(key, cost)| (sizes(cost)[1], key.function));
            let Some(&(key, _)) = latest else { continue };
            let (mut lines, mut no_line) = (BTreeMap::<u32, Line>::new(), Line::default());
            for (key, cost) in &costs {
                let known = key.line.map_or(&mut no_line, |line| lines.entry(line).or_default());
                known.add(sizes(cost), &cost.callees);
            }
            let lines =
                align(&lines, noise).into_iter().map(|(line, it)| (line.try_into().ok(), it));
            rows.extend(
                lines.chain([(None, no_line.sizes)]).map(|(line, it)| (Key { line, ..key }, it)),
            );
        }
        rows.retain(|(_, sizes)| noise.change(*sizes) != 0.0);
        rows.sort_by(|(_, a), (_, b)| noise.rank(*b).total_cmp(&noise.rank(*a)));
        if rows.is_empty() {
            return writeln!(out, "  No function has changed.");
        }
        let (what, by) = (
            if self.style.lines { "line" } else { "function" },
            if is_by_total { "total" } else { "self" },
        );
        let title = match is_apps {
            true => format!("your {what}, with the libraries that it calls"),
            false => format!("{what}, by {by}"),
        };
        writeln!(
            out,
            "  {:>10} {:>10} {:>9} {:>9}  {title}",
            "change", "noise", "before", "after"
        )?;
        let sure = rows.iter().take_while(|(_, sizes)| noise.rank(*sizes) >= 0.0).count();
        for &(Key { subject, function, line, .. }, sizes) in
            rows.iter().take(self.style.rows.min(sure + MAX_UNSURE))
        {
            let margin = format!("±{}", scale.measure(noise.margin(sizes).round() as u64));
            let (change, [before, after]) =
                (signed(scale, noise.change(sizes)), sizes.map(|it| scale.measure(it)));
            let subject = subject.map(|id| shortened(&self.symbols.get(id).name) + " from ");
            let place = subject.unwrap_or_default() + &self.symbols.describe((function, line));
            writeln!(out, "  {change:>10} {margin:>10} {before:>9} {after:>9}  {place}")?;
        }
        Ok(())
    }
}
