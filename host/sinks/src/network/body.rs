//! The records of one request. Gathering them is cheap, so that the other sinks do not wait; encoding them is not.

use stackglot_formats::otlp::{self, Profiles};
use stackglot_formats::{PrintedForms, sentry};
use stackglot_model::Record;
use stackglot_policy::{Signal, Sink};
use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// A request of logs is full at so many records, or bytes before compression.
const MAX_LOGS: usize = 512;
const MAX_LOG_BYTES: usize = 1 << 20;

pub(super) enum Body {
    Gathered(Contents),
    Encoded(Arc<[u8]>),
    /// It is being encoded, or that has failed.
    Lost,
}

impl Body {
    /// Roughly the memory that it holds.
    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Gathered(it) => it.bytes + it.profiles.as_ref().map_or(0, |it| it.bytes()),
            Self::Encoded(bytes) => bytes.len(),
            Self::Lost => 0,
        }
    }

    pub(super) fn encoded(self) -> Self {
        let Self::Gathered(contents) = self else { return self };
        // A panic has been reported by its hook.
        let bytes = catch_unwind(AssertUnwindSafe(|| contents.encode()));
        bytes.map_or(Self::Lost, |bytes| Self::Encoded(bytes.into()))
    }
}

pub(super) struct Contents {
    signal: Signal,
    sink: Arc<Sink>,
    /// For that signal. The others keep their records.
    profiles: Option<Box<Profiles>>,
    records: Vec<Record>,
    forms: Option<Arc<PrintedForms>>,
    /// What the records take now, and what they will as logs.
    bytes: usize,
    log_bytes: usize,
}

fn resource(sink: &Sink) -> &BTreeMap<String, String> {
    static NONE: BTreeMap<String, String> = BTreeMap::new();
    sink.remote.as_ref().map_or(&NONE, |remote| &remote.resource)
}

impl Contents {
    pub(super) fn new(signal: Signal, sink: Arc<Sink>) -> Self {
        let profiles = (signal == Signal::Profiles).then(Box::default);
        Self {
            signal,
            sink,
            profiles,
            records: Vec::with_capacity(1),
            forms: None,
            bytes: 0,
            log_bytes: 0,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.records.is_empty() && self.profiles.as_ref().is_none_or(|it| it.is_empty())
    }

    /// Says whether it is now full. An envelope has one event.
    pub(super) fn add(&mut self, record: &Record, forms: Option<&Arc<PrintedForms>>) -> bool {
        if let Some(profiles) = &mut self.profiles {
            return profiles.add(record, resource(&self.sink));
        }
        self.records.push(record.clone());
        self.bytes += record.bytes();
        self.log_bytes += otlp::log_size(record);
        self.forms = forms.cloned();
        self.signal == Signal::Events
            || self.records.len() >= MAX_LOGS
            || self.log_bytes >= MAX_LOG_BYTES
    }

    fn encode(self) -> Vec<u8> {
        let resource = resource(&self.sink);
        match (self.profiles, &self.records[..]) {
            (Some(profiles), _) => profiles.finish(resource, random_id),
            (None, [only]) if self.signal == Signal::Events => {
                sentry::envelope(only, random_id(), resource)
            }
            (None, records) => otlp::logs(records, &self.forms.unwrap_or_default(), resource),
        }
    }
}

/// Its keys come from the kernel, so JVMs that start alike give other ids.
fn random_id() -> u128 {
    let state = RandomState::new();
    u128::from(state.hash_one(0)) << 64 | u128::from(state.hash_one(1))
}
