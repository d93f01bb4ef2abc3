//! Gives a record what plugins have read of its thread: its trace, its span and other labels.

use crate::rule_set::RuleSet;
use crate::secrets::REDACTED;
use stackglot_model::{Capture, Labels, Record, SpanId, TraceId};
use std::sync::Arc;

/// Of two with one name, the policy file's counts, and then the first that was read.
#[inline]
pub(crate) fn add(rules: &RuleSet, capture: &Capture, record: &mut Record) {
    for (name, text, is_cut) in Labels::of(&capture.states).then(&capture.labels).iter() {
        // Tracers write zeros for no id.
        let is_no_id = text.bytes().all(|byte| byte == b'0');
        match name {
            "trace_id" | "span_id" if is_no_id => {}
            "trace_id" if let Some(id) = TraceId::parse(text) => {
                record.trace_id = record.trace_id.or(Some(id));
            }
            "span_id" if let Some(id) = SpanId::parse(text) => {
                record.span_id = record.span_id.or(Some(id));
            }
            _ if record.labels.contains_key(name) => {}
            _ => {
                let mut value = if rules.is_secret(name) { REDACTED } else { text }.to_owned();
                value.extend(is_cut.then_some('…'));
                rules.redact(&mut value);
                Arc::make_mut(&mut record.labels).insert(name.to_owned(), value);
            }
        }
    }
}
