//! A policy file after validation: paths are absolute, placeholders are filled in, names refer to
//! things that exist.

use crate::Remote;
use stackglot_model::{Grants, Patterns, Trigger, View};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

/// The most policies in one file.
pub const MAX_POLICIES: usize = 64;
/// The largest `depth`.
pub const MAX_DEPTH: u32 = 16_384;

/// A plugin's configuration table.
pub type Config = serde_json::Map<String, serde_json::Value>;

/// Everything that one policy file says.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    /// Folders whose `.wasm` files are loaded.
    pub plugin_dirs: Vec<PathBuf>,
    /// Whether a user's plugin needs a `[plugin.NAME]` table to load.
    pub refuse_unlisted_plugins: bool,
    /// The functions and files that are the user's own, if the file says.
    pub app: Option<Patterns>,
    /// Names of variables to hide, beside the usual ones.
    pub redact: Option<Patterns>,
    /// Copied into every record.
    pub labels: Arc<BTreeMap<String, String>>,
    /// The enabled policies, in file order.
    pub policies: Vec<Policy>,
    /// The sinks that those policies write to, `stderr` included.
    pub sinks: BTreeMap<String, Sink>,
    /// The `[plugin.NAME]` tables.
    pub plugins: BTreeMap<String, PluginSettings>,
}

impl Rules {
    /// The least spacing of the policies that take this trigger's events, if there are any.
    pub fn finest(&self, trigger: Trigger) -> Option<u64> {
        let source = |trigger| if trigger == Trigger::Live { Trigger::Alloc } else { trigger };
        self.policies
            .iter()
            .filter(|policy| source(policy.on) == source(trigger))
            .map(|policy| policy.spacing)
            .min()
    }
}

/// One `[[policy]]` table.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    /// Unique in the file.
    pub name: Arc<str>,
    /// What starts a capture.
    pub on: Trigger,
    /// How far apart samples are, or the shortest wait that counts, in the trigger's unit.
    pub spacing: u64,
    /// Matched against a class and all of its ancestors.
    pub class: Option<Patterns>,
    /// Matched against a mark's tag.
    pub tag: Option<Patterns>,
    /// Matched against the thread's name.
    pub thread: Option<Patterns>,
    /// Matched against every frame's function and file.
    pub within: Option<Patterns>,
    /// Matched against an exception's message.
    pub message_matches: Option<Patterns>,
    /// For `wall`: the states of the threads that it takes.
    pub state: Option<Vec<stackglot_model::ThreadState>>,
    /// The most frames shown.
    pub depth: u32,
    /// Which frames are shown.
    pub frames: View,
    /// The plugin that chooses when, and how deep.
    pub decide: Option<Decide>,
    /// A ceiling on what is left.
    pub rate: Option<Rate>,
    /// Whether messages are recorded.
    pub message: bool,
    /// Whether frames have their variables.
    pub locals: bool,
    /// What becomes of the exception's own Java trace, if the policy says.
    pub trace: Option<Trace>,
    /// Keys of [`Rules::sinks`], without repeats. With none, the policy only sets a trace.
    pub to: Vec<String>,
}

/// What becomes of an exception's own Java trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trace {
    /// It is the JVM's.
    Keep,
    /// It equals the JVM's, and comes from the native walker.
    Fast,
    /// It is empty.
    None,
    /// It has this many of the JVM's frames.
    Top(u32),
    /// It has this many of the frames that the policy shows.
    Guest(u32),
}

impl Trace {
    /// Whether the application sees other frames than the JVM's.
    pub fn changes_frames(self) -> bool {
        !matches!(self, Self::Keep | Self::Fast)
    }
}

/// A policy's decider.
#[derive(Clone, Debug, PartialEq)]
pub struct Decide {
    /// The plugin's name.
    pub plugin: String,
    /// Laid over the `config` of the plugin's own table.
    pub config: Config,
}

/// At most `count` captures in each `period`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    /// At least 1.
    pub count: u32,
    /// Never zero.
    pub period: Duration,
}

/// Where records go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sink {
    /// How they are written.
    pub format: Format,
    /// The file. With neither that nor `remote`, it is standard error.
    pub path: Option<PathBuf>,
    /// Where it sends records instead.
    pub remote: Option<Remote>,
    /// Set if the path differs from one JVM to the next.
    pub pattern: Option<PathPattern>,
    /// The size in bytes at which a file of records or of JFR events is followed by a new one.
    pub max_size: Option<u64>,
    /// How many files are kept, the newest included.
    pub max_files: Option<u32>,
    /// How often an aggregate is rewritten, or a profile is sent.
    pub flush: Duration,
    /// How often an aggregate starts afresh, in a new file.
    pub window: Option<Duration>,
}

impl Sink {
    /// A sink with every default.
    pub fn new(format: Format, path: Option<PathBuf>) -> Self {
        let flush = Duration::from_secs(10);
        let (remote, pattern, max_size, max_files, window) = Default::default();
        Self { format, path, remote, pattern, max_size, max_files, flush, window }
    }
}

/// What the paths that a sink has in different JVMs have in common.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PathPattern {
    /// The folder above the first name with `{pid}`, `{host}` or `{start}` in it.
    pub folder: PathBuf,
    /// The rest of the path, with a stand-in for each of those. It is only for comparing.
    pub rest: PathBuf,
}

/// How a sink writes records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    /// One JSON object a line.
    Jsonl,
    /// For people to read: each event as it comes, and a summary of samples at the end.
    Text,
    /// For people to read: the busiest functions and sites.
    Summary,
    /// One line for each distinct stack.
    Folded,
    /// A flame graph, as one HTML file.
    Flame,
    /// Go's profile format.
    Pprof,
    /// A JDK Flight Recorder file.
    Jfr,
    /// OpenTelemetry's protocol, over HTTP.
    Otlp,
    /// Sentry's.
    Sentry,
}

impl Format {
    /// Whether its file is rewritten whole, and not added to.
    pub fn aggregates(self) -> bool {
        !matches!(self, Self::Jsonl | Self::Text) && !self.is_sent()
    }

    /// Whether it goes over the network, and not into a file.
    pub fn is_sent(self) -> bool {
        matches!(self, Self::Otlp | Self::Sentry)
    }
}

/// One `[plugin.NAME]` table.
#[derive(Clone, Debug, PartialEq)]
pub struct PluginSettings {
    /// Whether it loads.
    pub enabled: bool,
    /// The digest that its file must have.
    pub sha256: Option<[u8; 32]>,
    /// What it may see. Without the key, a bundled plugin has what it needs and any other has nothing.
    pub allow: Option<Grants>,
    /// What it may use.
    pub limits: Limits,
    /// Who gets a frame that two plugins own.
    pub priority: i32,
    /// Passed to the plugin.
    pub config: Config,
}

impl Default for PluginSettings {
    fn default() -> Self {
        Self {
            enabled: true,
            sha256: None,
            allow: None,
            limits: Limits::default(),
            priority: 0,
            config: Config::new(),
        }
    }
}

/// What a plugin may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// CPU time for one call.
    pub time: Duration,
    /// Linear memory of one instance, in bytes.
    pub memory: u64,
    /// What one call may hand to the host, in bytes.
    pub output: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { time: Duration::from_millis(50), memory: 16 << 20, output: 1 << 20 }
    }
}
