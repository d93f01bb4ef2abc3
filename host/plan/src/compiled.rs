//! A plan as the reader wants it: all that can be worked out before a capture is.

use crate::heap::FieldName;
use crate::syntax::Read;
use serde::{Deserialize, Serialize, Serializer};
use stackglot_model::Label;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Named reads, in the order of their names. Carrying them out gives one record.
///
/// A clone shares them, so a read's address names it for as long as its plugin is loaded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "BTreeMap<String, Read>")]
pub struct Plan(pub(crate) Arc<[NamedRead]>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct NamedRead {
    pub(crate) label: Label,
    /// If it only copies this field's value, as most do.
    pub(crate) sole_field: Option<FieldName<Box<str>>>,
    pub(crate) read: Read,
}

impl Plan {
    /// Whether it has no read.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether one is a clone of the other.
    #[inline]
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Each read, after its name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Read)> + Clone {
        self.0.iter().map(|it| (it.label.name(), &it.read))
    }

    /// The names.
    pub fn keys(&self) -> impl Iterator<Item = &str> + Clone {
        self.iter().map(|(name, _)| name)
    }

    /// The reads.
    #[inline]
    pub fn values(&self) -> impl Iterator<Item = &Read> + Clone {
        self.0.iter().map(|it| &it.read)
    }

    /// Whether any is attached to frames.
    #[inline]
    pub fn has_frames(&self) -> bool {
        self.values().any(|read| read.frame.is_some())
    }

    /// Leaves out the other reads.
    pub fn retain(&mut self, keeps: impl Fn(&Read) -> bool) {
        self.0 = self.0.iter().filter(|it| keeps(&it.read)).cloned().collect();
    }
}

impl From<BTreeMap<String, Read>> for Plan {
    fn from(reads: BTreeMap<String, Read>) -> Self {
        let compile = |(name, read): (String, Read)| {
            let is_plain = Read { path: read.path.clone(), ..Read::default() } == read;
            let sole_field = read.path.sole_field().filter(|_| is_plain).cloned();
            NamedRead { label: Label::new(name), sole_field, read }
        };
        Self(reads.into_iter().map(compile).collect())
    }
}

impl Serialize for Plan {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}
