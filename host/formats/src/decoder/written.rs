//! A record's fields, as a line has them.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use stackglot_model::locals::{Local, NoLocals};
use stackglot_model::{Exception, Lock, SpanId, Thread, TraceId, Trigger};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Borrowed from the line unless it has escapes.
#[derive(Default, Deserialize)]
pub(super) struct Text<'a>(#[serde(borrow)] pub(super) Cow<'a, str>);

impl Text<'_> {
    pub(super) fn of(text: &Option<Self>) -> Option<&str> {
        text.as_ref().map(|text| &*text.0)
    }
}

#[derive(Deserialize)]
pub(super) struct WrittenRecord<'a> {
    pub(super) v: u64,
    #[serde(borrow)]
    pub(super) time: Option<Text<'a>>,
    #[serde(default)]
    pub(super) pid: u32,
    pub(super) main: Option<Arc<str>>,
    pub(super) started: Option<u64>,
    #[serde(default, borrow)]
    pub(super) policy: Text<'a>,
    pub(super) trigger: Trigger,
    pub(super) weight: Option<u64>,
    #[serde(default)]
    pub(super) at_least: bool,
    #[serde(default)]
    pub(super) repeat: bool,
    #[serde(default)]
    pub(super) counted_by: Vec<Arc<str>>,
    pub(super) value: Option<u64>,
    #[serde(default)]
    pub(super) thread: Thread,
    pub(super) trace_id: Option<TraceId>,
    pub(super) span_id: Option<SpanId>,
    #[serde(default)]
    pub(super) labels: BTreeMap<String, String>,
    #[serde(default)]
    pub(super) plugins: Vec<Arc<str>>,
    pub(super) exception: Option<Exception>,
    pub(super) tag: Option<Arc<str>>,
    pub(super) class: Option<Arc<str>>,
    pub(super) host_class: Option<Arc<str>>,
    pub(super) message: Option<String>,
    #[serde(default)]
    pub(super) truncated: bool,
    #[serde(borrow)]
    pub(super) frames: Vec<WrittenFrame<'a>>,
    #[serde(default, borrow)]
    pub(super) cause_frames: Vec<Vec<WrittenFrame<'a>>>,
}

#[derive(Deserialize)]
pub(super) struct WrittenFrame<'a> {
    #[serde(borrow)]
    pub(super) lang: Text<'a>,
    #[serde(borrow)]
    pub(super) function: Text<'a>,
    #[serde(borrow)]
    pub(super) file: Option<Text<'a>>,
    #[serde(borrow)]
    pub(super) owner: Option<Text<'a>>,
    #[serde(borrow)]
    pub(super) qualified: Option<Text<'a>>,
    pub(super) line: Option<u32>,
    #[serde(default)]
    pub(super) app: bool,
    #[serde(default)]
    pub(super) builtin: bool,
    #[serde(default, rename = "async")]
    pub(super) is_async: bool,
    #[serde(default)]
    pub(super) context: bool,
    #[serde(default)]
    pub(super) unresolved: bool,
    pub(super) locals: Option<IndexMap<String, WrittenLocal>>,
    pub(super) no_locals: Option<NoLocals>,
    #[serde(default)]
    pub(super) locks: Vec<Lock>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct WrittenLocal {
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<String>,
}

impl WrittenLocal {
    pub(crate) fn of(local: &Local) -> Self {
        let (value, state) = (local.state().ok(), local.state().err());
        Self { value: value.map(str::to_owned), state: state.map(str::to_owned) }
    }

    pub(super) fn read(self) -> Local {
        match self.state.as_deref() {
            Some("redacted") => Local::Redacted,
            _ => self.value.map_or(Local::Unavailable, Local::Value),
        }
    }
}
