//! Makes a record of resolved frames.

use crate::rule_set::RuleSet;
use crate::weight::Weight;
use stackglot_model::{Capture, Record, Trigger};
use stackglot_resolve::Resolved;
use std::sync::{Arc, LazyLock};

static PID: LazyLock<u32> = LazyLock::new(std::process::id);

/// One with no locals, and with nothing that only some triggers have.
pub(crate) fn new(
    rules: &RuleSet,
    policy: Arc<str>,
    trigger: Trigger,
    weight: Weight,
    capture: &Capture,
    resolved: Resolved,
) -> Record {
    let plugins = resolved.guests.iter().map(|guest| rules.resolver.guests[*guest].name.clone());
    Record {
        time: capture.time,
        pid: *PID,
        policy,
        trigger,
        weight: weight.events,
        value: trigger.unit().map(|_| weight.value),
        thread: capture.thread.clone(),
        labels: rules.config.labels.clone(),
        plugins: plugins.collect(),
        exception: None,
        tag: None,
        class: None,
        message: None,
        truncated: resolved.truncated,
        frames: resolved.frames,
        locals: Vec::new(),
        locks: resolved.locks,
    }
}
