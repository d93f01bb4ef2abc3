//! The `mark` trigger. A tag goes through the pipeline as an exception's class does.

use super::Memory;
use super::thread::ThisThread;
use stackglot_pipeline::{ClassMatch, Event, Published};
use std::sync::Arc;

pub(crate) fn offer(published: &Published<Memory>, tag: &str, event: &Event<'_, ThisThread>) {
    let Published { rules, memory: Memory { tags, .. }, .. } = published;
    if rules.has_marks {
        let new = || tags.insert(tag.into(), Arc::new(ClassMatch::of_tag(rules, tag)));
        published.offer(&tags.get(tag).unwrap_or_else(new), event);
    }
}
