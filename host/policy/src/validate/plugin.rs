//! A `[plugin.NAME]` table.

use super::{Fault, fault};
use crate::syntax::{self, At, Grant, List, Table, Word};
use crate::{Limits, PluginSettings};
use stackglot_model::Grants;
use std::ops::{Range, RangeInclusive};
use std::time::Duration;

pub(super) fn plugin_settings(table: syntax::Plugin) -> Result<PluginSettings, Fault> {
    let grants = |list: List<Word<Grant>>| {
        Grants::named(&Vec::from_iter(list.items.iter().map(|item| item.value.0.0)))
    };
    Ok(PluginSettings {
        enabled: table.enabled.unwrap_or(true),
        sha256: table.sha256.map(|digest| digest.0.0),
        allow: table.allow.map(grants),
        limits: table.limits.map(|Table(table)| limits(table)).transpose()?.unwrap_or_default(),
        priority: table.priority.map_or(0, |priority| priority.0 as i32),
        config: table.config.map(|config| config.0).unwrap_or_default(),
    })
}

fn limits(table: syntax::Limits) -> Result<Limits, Fault> {
    fn within<T: PartialOrd>(
        value: T,
        span: Range<usize>,
        range: RangeInclusive<T>,
        shown: &str,
    ) -> Result<T, Fault> {
        match range.contains(&value) {
            true => Ok(value),
            false => Err(fault(&span, format!("this limit must be from {shown}"))),
        }
    }
    let mut limits = Limits::default();
    if let Some(At { value, span }) = table.time {
        let range = Duration::from_millis(1)..=Duration::from_secs(10);
        limits.time = within(value.0, span, range, "1ms to 10s")?;
    }
    if let Some(At { value, span }) = table.memory {
        limits.memory = within(value.0.0, span, 64 << 10..=1 << 30, "64KiB to 1GiB")?;
    }
    if let Some(At { value, span }) = table.output {
        limits.output = within(value.0.0, span, 1 << 10..=256 << 20, "1KiB to 256MiB")?;
    }
    Ok(limits)
}
