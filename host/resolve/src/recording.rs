//! The stored form of a capture: a line of JSON, which plugin authors replay with no JVM.
//!
//! A line holds nothing that differs between runs, so equal captures give equal lines.

use crate::plugin::Plugin;
use crate::resolution::resolve;
use crate::resolver::{LocalsSettings, Resolver};
use crate::view::Resolved;
use base64::prelude::{BASE64_STANDARD, Engine};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use stackglot_model::{
    Beside, Capture, Exception, GuestState, HostFrame, MAX_METHODS, Method, MethodId, Methods,
    Purpose, Snapshot, View,
};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

const VERSION: u32 = 1;

/// A capture as it is stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recording {
    v: u32,
    /// The methods on its stack.
    pub methods: Vec<Method>,
    /// A place in `methods` and a bytecode index, innermost first.
    frames: Vec<(u32, i32)>,
    truncated: bool,
    class: Arc<str>,
    message: Option<String>,
    /// The plugin that names the exception, and what it is given.
    exception_state: Option<(Arc<str>, Bytes)>,
    /// By plugin.
    states: BTreeMap<Arc<str>, Bytes>,
    /// By class.
    class_files: BTreeMap<Arc<str>, Bytes>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    class_files_beside: Vec<(Beside, Bytes)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
struct Bytes(Snapshot);

impl TryFrom<String> for Bytes {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        BASE64_STANDARD.decode(text).map(|bytes| Self(Snapshot(bytes)))
    }
}

impl From<Bytes> for String {
    fn from(Bytes(Snapshot(bytes)): Bytes) -> Self {
        BASE64_STANDARD.encode(bytes)
    }
}

struct RecordedMethods(u64, Recording);

impl Methods for RecordedMethods {
    fn serial(&self) -> u64 {
        self.0
    }

    fn get(&self, id: MethodId) -> Option<&Method> {
        self.1.methods.get(id.0 as usize)
    }

    fn class_file(&self, id: MethodId) -> Option<Arc<[u8]>> {
        self.1.class_files.get(&self.get(id)?.class).map(|Bytes(Snapshot(bytes))| bytes[..].into())
    }

    fn class_file_beside(&self, wanted: &Beside, _: &dyn Fn(&Method) -> bool) -> Option<Arc<[u8]>> {
        let (_, bytes) = self.1.class_files_beside.iter().find(|(known, _)| known == wanted)?;
        Some(bytes.0.0[..].into())
    }
}

impl Recording {
    /// Stores all of a capture but its class files. `class` is the JVM's name for the event.
    pub fn new(resolver: &Resolver, capture: &Capture, class: &str) -> Self {
        let (mut places, mut methods, mut frames) = (HashMap::default(), Vec::new(), Vec::new());
        for frame in &capture.frames {
            let Some(method) = capture.methods.get(frame.method()) else { continue };
            let place = *places.entry(frame.method()).or_insert_with(|| {
                methods.push(without_generated_name(method));
                methods.len() as u32 - 1
            });
            frames.push((place, frame.bci()));
        }
        let states = |purpose| {
            let states = capture.states.iter().filter(move |state| state.purpose == purpose);
            states.map(|state| {
                let snapshot = resolver.with_copies(state.guest, Cow::Borrowed(&state.snapshot));
                (resolver.guests[state.guest].name.clone(), Bytes(snapshot.into_owned()))
            })
        };
        Self {
            v: VERSION,
            methods,
            frames,
            truncated: !capture.is_whole,
            class: class.into(),
            message: capture.message.clone(),
            exception_state: states(Purpose::Exception).next(),
            states: states(Purpose::Frames).collect(),
            class_files: BTreeMap::new(),
            class_files_beside: Vec::new(),
        }
    }

    /// Adds the class files that plugins may ask for, from the capture that it was made of. This is slow.
    pub fn add_class_files(&mut self, resolver: &Resolver, capture: &Capture) {
        let readers =
            || resolver.guests.iter().map(|guest| guest.manifest()).filter(|m| m.class_files);
        for id in capture.frames.iter().map(|frame| frame.method()) {
            if let Some(method) = capture.methods.get(id).map(without_generated_name)
                && !self.class_files.contains_key(&method.class)
                && readers().any(|manifest| manifest.owns.method(&method))
                && let Some(bytes) = capture.methods.class_file(id)
            {
                self.class_files.insert(method.class, Bytes(Snapshot(bytes.to_vec())));
            }
        }
        // A plugin asks once and remembers, so what it asked for earlier counts too.
        for (beside, bytes) in capture.methods.given_beside() {
            let id = beside.class_id.to_le_bytes();
            if self.states.values().any(|Bytes(state)| state.0.windows(id.len()).any(|at| at == id))
            {
                self.class_files_beside.push((beside, Bytes(Snapshot(bytes.to_vec()))));
            }
        }
    }

    /// Reads one line.
    pub fn parse(line: &str) -> Result<Self, String> {
        let recording: Self = serde_json::from_str(line).map_err(|error| error.to_string())?;
        let count = recording.methods.len();
        if recording.v != VERSION {
            Err(format!("it is of version {}, and this release reads {VERSION}", recording.v))
        } else if count > MAX_METHODS
            || recording.frames.iter().any(|(id, _)| *id as usize >= count)
        {
            Err("a frame names a method that it does not list".to_owned())
        } else {
            Ok(recording)
        }
    }

    /// What a plugin's plans have copied: for its frames, and for naming the exception.
    pub fn states(&self, plugin: &str) -> [Option<&Snapshot>; 2] {
        let named =
            self.exception_state.as_ref().filter(|(own, _)| **own == *plugin).map(|(_, it)| it);
        [self.states.get(plugin), named].map(|state| state.map(|Bytes(snapshot)| snapshot))
    }

    /// Its frames, innermost first, each with its bytecode index.
    pub fn frames(&self) -> impl Iterator<Item = (&Method, i32)> {
        self.frames.iter().filter_map(|(id, bci)| Some((self.methods.get(*id as usize)?, *bci)))
    }

    /// The exception and the mixed view that the agent would give, with all of `plugins` awake.
    pub fn replay(&self, plugins: &[Arc<dyn Plugin>]) -> (Exception, Resolved) {
        let resolver = Resolver::new(plugins.iter().cloned(), LocalsSettings::default());
        let capture = self.capture(&resolver);
        let mut resolved = resolve(&resolver, &capture, View::Mixed, u32::MAX);
        let mut exception = Exception {
            class: self.class.clone(),
            message: self.message.clone(),
            ..Exception::default()
        };
        match resolver.name_exception(&capture) {
            Ok(Some(named)) => exception = named.in_place_of(exception, false),
            named => resolved.failed |= named.is_err(),
        }
        (exception, resolved)
    }

    fn capture(&self, resolver: &Resolver) -> Capture {
        // Far from the serials of live tables.
        static SERIAL: AtomicU64 = AtomicU64::new(1 << 63);
        let methods =
            Arc::new(RecordedMethods(SERIAL.fetch_add(1, Ordering::Relaxed), self.clone()));
        let frames = self.frames.iter().map(|(id, bci)| HostFrame::new(MethodId(*id), *bci));
        let mut capture = Capture::of_frames(methods, frames.collect(), !self.truncated);
        let states = self.states.iter().map(|(name, state)| (Purpose::Frames, name, state));
        let named =
            self.exception_state.iter().map(|(name, state)| (Purpose::Exception, name, state));
        for (purpose, name, Bytes(snapshot)) in states.chain(named) {
            if let Some(guest) = resolver.guests.iter().position(|guest| guest.name == *name) {
                capture.states.push(GuestState {
                    guest,
                    purpose,
                    snapshot: snapshot.clone(),
                    error: None,
                });
            }
        }
        capture
    }
}

/// A hidden class's name ends in an address.
fn without_generated_name(method: &Method) -> Method {
    let class = method
        .class
        .split_once('/')
        .map_or(method.class.clone(), |(name, _)| format!("{name}/").into());
    Method { class, ..method.clone() }
}
