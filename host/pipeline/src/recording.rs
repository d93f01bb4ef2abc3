//! Raw captures as lines of JSON, which plugin authors replay with no JVM.
//!
//! A line holds nothing that differs between runs, so equal captures give equal lines.

use crate::finish::{Finishing, guest_exception};
use crate::guests::Guests;
use crate::scan::hash;
use crate::view::{self, Source};
use base64::prelude::{BASE64_STANDARD, Engine};
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use stackglot_model::{
    Beside, Exception, Frame, HostFrame, MAX_METHODS, Method, MethodId, Methods, Snapshot, View,
    notice,
};
use stackglot_resolve::Plugin;
use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

const VERSION: u32 = 1;
/// Recording stops after this many distinct captures, or bytes.
const MAX_LINES: usize = 10_000;
const MAX_BYTES: usize = 256 << 20;

/// One raw capture.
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

/// What plugins make of a [`Recording`], in the mixed view.
pub struct Replayed {
    /// The exception, under its guest name if it has one.
    pub exception: Option<Exception>,
    /// Innermost first.
    pub frames: Vec<Frame>,
    /// Whether the stack went on.
    pub truncated: bool,
    /// Whether a plugin call failed.
    pub failed: bool,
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

    /// Does what the agent would do, with all of `plugins` awake.
    pub fn replay(&self, plugins: &[Arc<dyn Plugin>]) -> Replayed {
        // Far from the serials of live tables.
        static SERIAL: AtomicU64 = AtomicU64::new(1 << 63);
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        let methods: Arc<dyn Methods> = Arc::new(RecordedMethods(serial, self.clone()));
        let frames: Vec<_> =
            self.frames.iter().map(|(id, bci)| HostFrame::new(MethodId(*id), *bci)).collect();

        let guests = &Guests::new(plugins.iter().cloned(), false);
        let meanings = &*guests.meanings(&*methods);
        let state_of =
            |guest: usize| self.states.get(&guests.all[guest].name).map(|bytes| &bytes.0);
        let transforms = view::consult(guests, meanings, &methods, &frames, state_of);
        let source =
            Source { guests, meanings, methods: &*methods, frames: &frames, contexts: &[] };
        let shown = source.show(View::Mixed, &transforms);

        let mut exception = Exception {
            class: self.class.clone(),
            message: self.message.clone(),
            ..Exception::default()
        };
        let named = self.exception_state.as_ref().and_then(|(name, Bytes(state))| {
            Some(guests.all.iter().find(|guest| guest.name == *name)?.plugin.name_exception(state))
        });
        let failed = shown.failed || matches!(named, Some(Err(_)));
        if let Some(Ok(Some(named))) = named {
            exception = guest_exception(named, exception);
        }
        Replayed {
            exception: Some(exception),
            frames: shown.frames,
            truncated: self.truncated,
            failed,
        }
    }
}

/// Appends distinct captures to a file.
pub(crate) struct Recorder {
    folder: PathBuf,
    file: Option<File>,
    seen: HashSet<u64>,
    bytes: usize,
}

impl Recorder {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { folder, file: None, seen: HashSet::default(), bytes: 0 }
    }

    pub(crate) fn add(&mut self, finishing: &Finishing<'_>) {
        if self.seen.len() < MAX_LINES
            && self.bytes < MAX_BYTES
            && let Err(error) = self.write(finishing)
        {
            notice(format_args!("cannot record captures in {}: {error}", self.folder.display()));
            self.bytes = MAX_BYTES;
        }
    }

    fn write(&mut self, finishing: &Finishing<'_>) -> io::Result<()> {
        let capture = finishing.capture;
        let guests = &capture.live.guests.all;
        let (mut places, mut methods) = (HashMap::default(), Vec::new());
        let mut frames = Vec::new();
        for frame in &*capture.frames {
            let Some(method) = capture.methods.get(frame.method()) else { continue };
            let place = *places.entry(frame.method()).or_insert_with(|| {
                methods.push(without_generated_name(method));
                methods.len() as u32 - 1
            });
            frames.push((place, frame.bci()));
        }
        let named =
            |guest: usize, state: &Snapshot| (guests[guest].name.clone(), Bytes(state.clone()));
        let mut recording = Recording {
            v: VERSION,
            methods,
            frames,
            truncated: !capture.is_whole,
            class: capture.class.host.name.clone(),
            message: capture.message(),
            exception_state: finishing.naming.as_ref().map(|(guest, state)| named(*guest, state)),
            states: capture
                .states
                .iter()
                .map(|state| named(state.guest, &state.snapshot))
                .collect(),
            class_files: BTreeMap::new(),
            class_files_beside: Vec::new(),
        };
        if !self.seen.insert(hash(serde_json::to_vec(&recording)?)) {
            return Ok(());
        }

        let manifests =
            || guests.iter().map(|guest| guest.plugin.manifest()).filter(|m| m.class_files);
        for (id, place) in places {
            let method = &recording.methods[place as usize];
            if manifests().any(|manifest| manifest.owns.method(method))
                && let Some(bytes) = capture.methods.class_file(id)
            {
                recording.class_files.insert(method.class.clone(), Bytes(Snapshot(bytes.to_vec())));
            }
        }
        // A plugin asks once and remembers, so what it asked for earlier counts too.
        for (beside, bytes) in capture.methods.given_beside() {
            let id = beside.class_id.to_le_bytes();
            if capture
                .states
                .iter()
                .any(|state| state.snapshot.0.windows(id.len()).any(|at| at == id))
            {
                recording.class_files_beside.push((beside, Bytes(Snapshot(bytes.to_vec()))));
            }
        }
        let mut line = serde_json::to_vec(&recording)?;
        line.push(b'\n');
        self.bytes += line.len();
        self.file()?.write_all(&line)
    }

    fn file(&mut self) -> io::Result<&mut File> {
        let file = match self.file.take() {
            Some(file) => file,
            None => self.create()?,
        };
        Ok(self.file.insert(file))
    }

    /// A JVM with the same pid may be writing its own, or may have left half a line.
    fn create(&self) -> io::Result<File> {
        fs::create_dir_all(&self.folder)?;
        let (pid, mut number) = (std::process::id(), 0);
        loop {
            let infix = if number == 0 { String::new() } else { format!(".{number}") };
            let path = self.folder.join(format!("recording-{pid}{infix}.jsonl"));
            match OpenOptions::new().create_new(true).append(true).mode(0o600).open(path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
                opened => return opened,
            }
        }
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
