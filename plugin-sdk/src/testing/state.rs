//! Made-up snapshots.

use crate::Value;
use crate::value::{BYTES, CUT, FLOAT, INT, LIST, MISSING, NULL, OBJECT, RECORD, TEXT};

/// What a read plan might have copied. Text, numbers and booleans convert with `.into()`. The
/// default is a missing value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State(pub(super) Vec<u8>);

impl State {
    fn sized(tag: u8, payload: &[u8]) -> Self {
        Self([&[tag][..], &(payload.len() as u32).to_le_bytes(), payload].concat())
    }

    /// A field that is not there.
    pub fn missing() -> Self {
        Self(vec![MISSING])
    }

    /// Java's `null`.
    pub fn null() -> Self {
        Self(vec![NULL])
    }

    /// A `byte[]`.
    pub fn bytes(bytes: impl AsRef<[u8]>) -> Self {
        Self::sized(BYTES, bytes.as_ref())
    }

    /// An object that the plan does not look into.
    pub fn object(class: &str) -> Self {
        Self::sized(OBJECT, class.as_bytes())
    }

    /// What a `chain` or a `slice` gives.
    pub fn list(items: impl IntoIterator<Item = State>) -> Self {
        Self::sized(LIST, &items.into_iter().flat_map(|item| item.0).collect::<Vec<_>>())
    }

    /// What `fields`, or a whole plan, gives.
    pub fn record<'a>(fields: impl IntoIterator<Item = (&'a str, State)>) -> Self {
        let mut payload = Vec::new();
        for (name, value) in fields {
            payload.push(name.len().try_into().expect("a field's name is too long"));
            payload.extend(name.as_bytes());
            payload.extend(value.0);
        }
        Self::sized(RECORD, &payload)
    }

    /// Adds to a whole plan's record what its reads with `frame` give: for each, its name and then the index of each of
    /// its frames, innermost first, with what is copied there.
    pub fn with_frames<'a>(
        self,
        reads: impl IntoIterator<Item = (&'a str, Vec<(usize, State)>)>,
    ) -> Self {
        let reads: Vec<_> = reads.into_iter().collect();
        let places = reads
            .iter()
            .map(|(name, all)| (*name, Self::list(all.iter().map(|(at, _)| (*at as i64).into()))));
        let values = reads
            .iter()
            .map(|(name, all)| (*name, Self::list(all.iter().map(|(_, value)| value.clone()))));
        let added = Self::record(values.chain([("@frames", Self::record(places))]));
        Self::sized(
            RECORD,
            &[&self, &added].map(|record| record.0.get(5..).unwrap_or_default()).concat(),
        )
    }

    /// Marks it as cut short by a limit.
    pub fn cut(mut self) -> Self {
        self.0[0] |= CUT;
        self
    }

    /// What a plugin receives.
    pub fn value(&self) -> Value<'_> {
        Value::new(&self.0)
    }
}

impl Default for State {
    fn default() -> Self {
        Self::missing()
    }
}

impl From<&str> for State {
    fn from(text: &str) -> Self {
        Self::sized(TEXT, text.as_bytes())
    }
}

impl From<i64> for State {
    fn from(number: i64) -> Self {
        Self([&[INT][..], &number.to_le_bytes()].concat())
    }
}

impl From<i32> for State {
    fn from(number: i32) -> Self {
        i64::from(number).into()
    }
}

impl From<bool> for State {
    fn from(truth: bool) -> Self {
        i64::from(truth).into()
    }
}

impl From<f64> for State {
    fn from(number: f64) -> Self {
        Self([&[FLOAT][..], &number.to_le_bytes()].concat())
    }
}
