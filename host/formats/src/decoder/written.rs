//! A record's fields, as a line has them.

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use stackglot_model::locals::{Local, Locals};
use stackglot_model::{Exception, Lock, LockState, Thread, Trigger};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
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
    #[serde(default, borrow)]
    pub(super) policy: Text<'a>,
    pub(super) trigger: Trigger,
    pub(super) weight: Option<u64>,
    pub(super) value: Option<u64>,
    #[serde(default)]
    pub(super) thread: Thread,
    #[serde(default)]
    pub(super) labels: BTreeMap<String, String>,
    #[serde(default)]
    pub(super) plugins: Vec<Arc<str>>,
    pub(super) exception: Option<Exception>,
    pub(super) tag: Option<Arc<str>>,
    pub(super) class: Option<Arc<str>>,
    pub(super) message: Option<String>,
    #[serde(default)]
    pub(super) truncated: bool,
    #[serde(borrow)]
    pub(super) frames: Vec<WrittenFrame<'a>>,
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
    pub(super) line: Option<u32>,
    #[serde(default)]
    pub(super) builtin: bool,
    #[serde(default, rename = "async")]
    pub(super) is_async: bool,
    #[serde(default)]
    pub(super) context: bool,
    #[serde(default)]
    pub(super) unresolved: bool,
    pub(super) locals: Option<WrittenLocals>,
    #[serde(default)]
    pub(super) locks: Vec<WrittenLock>,
}

#[derive(Deserialize)]
pub(super) struct WrittenLock {
    state: LockState,
    class: Arc<str>,
    #[serde(default)]
    id: u32,
    owner: Option<Box<Thread>>,
}

impl From<WrittenLock> for Lock {
    fn from(WrittenLock { state, class, id, owner }: WrittenLock) -> Self {
        Self { state, class, id, owner: owner.map(|owner| (owner.id, owner.name)) }
    }
}

/// In the order in which they were written.
pub(super) struct WrittenLocals(pub(super) Locals);

#[derive(Deserialize)]
struct WrittenLocal {
    value: Option<String>,
    state: Option<String>,
}

impl<'de> Deserialize<'de> for WrittenLocals {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for WrittenLocals {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of variables")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((name, WrittenLocal { value, state })) = map.next_entry()? {
            let local = match (value, state.as_deref()) {
                (_, Some("redacted")) => Local::Redacted,
                (Some(value), _) => Local::Value(value),
                (None, _) => Local::Unavailable,
            };
            self.0.push((name, local));
        }
        Ok(self)
    }
}
