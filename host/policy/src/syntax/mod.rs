//! A policy file as it is written. Each key is defined here once: the parser and the JSON Schema
//! both come from these types, and their comments are what editors show.

mod shapes;
mod values;

use crate::error::Fault;
use crate::{Format, MAX_DEPTH, Rate, Signal};
use schemars::JsonSchema;
use serde::Deserialize;
pub(crate) use shapes::{At, List, NameOr, Secret, Table, Word};
use stackglot_model::{ThreadState, Trigger, View};
use std::collections::BTreeMap;
use std::time::Duration;
pub(crate) use values::{Amount, Config, Grant, Text, Trace, Unlisted};
use values::{Digest, Integer, Size};

/// The JSON Schema of a policy file.
pub fn schema() -> String {
    let settings = schemars::generate::SchemaSettings::draft07();
    let mut schema = settings.into_generator().into_root_schema_for::<Document>().to_value();
    values::remove_null(&mut schema);
    format!("{schema:#}\n")
}

pub(crate) fn parse(source: &str) -> Result<Document, Fault> {
    let fault = |error: &toml::de::Error, hint: &str| Fault {
        span: error.span().unwrap_or_default(),
        message: format!("{}{hint}", error.message()),
    };
    let parsed = toml::Deserializer::parse(source).map_err(|error| {
        let split = error.span().and_then(|span| source.split_at_checked(span.start));
        let (before, from_fault) = split.unwrap_or_default();
        fault(&error, syntax_hint(error.message(), before, from_fault))
    })?;
    Table::deserialize(parsed).map(|Table(document)| document).map_err(|error| {
        let missing = error.message().strip_prefix("missing field ");
        if error.message() == "invalid type: map, expected a string" {
            return fault(&error, "; put a name that has dots in quotes, as in \"service.name\"");
        }
        fault(&error, &missing.map(|key| format!("; add {key} to this table")).unwrap_or_default())
    })
}

fn syntax_hint(message: &str, before: &str, from_fault: &str) -> &'static str {
    let line = from_fault.lines().next().unwrap_or_default();
    if line.contains(['“', '”', '‘', '’']) {
        "; use straight quotes, not curly ones"
    } else if line.contains('\0') {
        "; save the file as UTF-8"
    } else if line.starts_with('\u{a0}') {
        "; this is a no-break space, so type a plain one"
    } else if before.rsplit('\n').next().is_some_and(|start| start.starts_with("```")) {
        "; remove the ``` lines, which are Markdown"
    } else if message.contains("carriage return") {
        "; save the file with LF or CRLF line endings"
    } else if message.contains("duplicate key") && line.starts_with("policy]") {
        "; start each policy with `[[policy]]`, in double brackets"
    } else if message.contains("duplicate key") {
        "; keep one of the two"
    } else {
        ""
    }
}

/// What Stackglot captures, and where it writes it.
#[derive(Deserialize, JsonSchema)]
#[schemars(title = "Stackglot policy", deny_unknown_fields)]
pub(crate) struct Document {
    /// Folders whose `.wasm` files are loaded. Bundled plugins need no entry.
    pub(crate) plugin_dirs: Option<List<String>>,
    /// Whether a plugin in those folders loads without a `[plugin.NAME]` table. Default: `load`.
    pub(crate) unlisted_plugins: Option<Word<Unlisted>>,
    /// Copied into every record. Values can hold {pid}, {host}, {start} and {env:NAME}.
    pub(crate) labels: Option<BTreeMap<String, At<String>>>,
    /// What to capture.
    // Given a choice of shapes, editors would mark every policy for a fault in one.
    #[schemars(with = "Option<Vec<Policy>>")]
    pub(crate) policy: Option<List<Table<Policy>>>,
    /// Where records can go, by name.
    pub(crate) sink: Option<BTreeMap<String, At<Table<Sink>>>>,
    /// Settings of plugins, by name.
    pub(crate) plugin: Option<BTreeMap<String, At<Table<Plugin>>>>,
    /// Globs on the functions and files that are your own code. Default: all but the JDK, each language's
    /// library, and dependencies.
    pub(crate) app: Option<List<String>>,
    /// Globs on the names of variables to hide, beside the usual ones such as `*password*`.
    pub(crate) redact: Option<List<String>>,
}

/// One kind of event to capture.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(crate) struct Policy {
    /// Names the policy in records and counts. Unique in the file.
    pub(crate) name: At<String>,
    /// Whether the policy runs. Default: true.
    pub(crate) enabled: Option<bool>,
    /// What starts a capture.
    pub(crate) on: Word<Trigger>,
    /// How far apart samples are. Default: "10ms" for `cpu`, "50ms" for `wall`, "512KiB" for `alloc`
    /// and `live`, where 0 is every allocation.
    pub(crate) interval: Option<At<Amount>>,
    /// For `lock`: the shortest wait that is captured. Default: "1ms".
    pub(crate) threshold: Option<At<Amount>>,
    /// Globs on the class of the exception, the new object or the lock, and on its ancestors. Guest
    /// names count too. `!` excludes.
    pub(crate) class: Option<List<String>>,
    /// For `mark`: globs on the tag. `!` excludes.
    pub(crate) tag: Option<List<String>>,
    /// Globs on the thread's name. `!` excludes.
    pub(crate) thread: Option<List<String>>,
    /// Globs that some frame's function or file must match. `!` excludes.
    pub(crate) within: Option<List<String>>,
    /// Globs on an exception's message. `!` excludes.
    pub(crate) message_matches: Option<List<String>>,
    /// For `wall`: only threads in these states.
    pub(crate) state: Option<List<Word<ThreadState>>>,
    /// The most frames shown. Default: 1024.
    pub(crate) depth: Option<Integer<1, { MAX_DEPTH as i64 }>>,
    /// Which frames are shown. Default: `mixed`.
    pub(crate) frames: Option<Word<View>>,
    /// The plugin that chooses when to capture, and how deep.
    pub(crate) decide: Option<At<NameOr<Decide>>>,
    /// A ceiling on captures, such as "100/s" or "5/10m". Default: none.
    pub(crate) rate: Option<Text<Rate>>,
    /// Whether exception messages are recorded. Default: true.
    pub(crate) message: Option<bool>,
    /// Whether frames have their local variables. Default: false.
    pub(crate) locals: Option<At<bool>>,
    /// What becomes of the exception's own Java trace. Needs `class`. Default: `keep`.
    pub(crate) trace: Option<At<Word<Trace>>>,
    /// How many frames that trace has. Default: 8 for `top`, and `depth` for `guest`.
    pub(crate) trace_depth: Option<At<Integer<1, { MAX_DEPTH as i64 }>>>,
    /// The names of the sinks to write to. "stderr" needs no table. Required without `trace`.
    pub(crate) to: Option<List<String>>,
}

/// A decider, with settings for this policy alone.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(crate) struct Decide {
    /// The plugin's name.
    pub(crate) plugin: String,
    /// Laid over the `config` of the plugin's own table.
    pub(crate) config: Option<Config>,
}

/// A place for records.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(crate) struct Sink {
    /// How records are written. Default: `jsonl` in a file, `text` on standard error.
    pub(crate) format: Option<Word<Format>>,
    /// The file, from the policy's folder. It can hold {pid}, {host}, {start}, {cwd} and {env:NAME}.
    pub(crate) path: Option<At<String>>,
    /// For `jsonl`, `text` and `jfr`: the size at which a new file is started, such as "100MiB". Default: none.
    pub(crate) max_size: Option<At<Text<Size>>>,
    /// How many files are kept, those of JVMs that have ended included. Default: 5 full ones by size, or else all.
    pub(crate) max_files: Option<At<Integer<1, 100_000>>>,
    /// For the formats that aggregate: the longest that a record waits for the file to be rewritten, or for its
    /// profile to be sent. Default: "10s".
    pub(crate) flush: Option<At<Text<Duration>>>,
    /// For the files that aggregate: how often a new one is started, such as "1h". Default: never.
    pub(crate) window: Option<At<Text<Duration>>>,
    /// For `otlp`: the receiver's URL, without a signal's path. Default: OTEL_EXPORTER_OTLP_ENDPOINT, or else port
    /// 4318 of this machine.
    pub(crate) endpoint: Option<At<Secret<String>>>,
    /// For `otlp`: what the receiver takes. Default: both.
    pub(crate) signals: Option<List<Word<Signal>>>,
    /// For `sentry`: the project's DSN, such as "{env:SENTRY_DSN}".
    pub(crate) dsn: Option<At<Secret<String>>>,
    /// For `otlp` and `sentry`: HTTP headers. Values can hold {env:NAME}.
    pub(crate) headers: Option<At<Secret<BTreeMap<String, String>>>>,
    /// For `otlp` and `sentry`: a PEM file with the authorities to trust. Default: the system's.
    pub(crate) certificate: Option<At<String>>,
}

/// One plugin's settings.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(crate) struct Plugin {
    /// Whether the plugin loads. Default: true.
    pub(crate) enabled: Option<bool>,
    /// The digest that its file must have.
    pub(crate) sha256: Option<Text<Digest>>,
    /// What it may see beyond frames. Default: what it needs if bundled, and otherwise nothing.
    pub(crate) allow: Option<List<Word<Grant>>>,
    /// What it may use.
    pub(crate) limits: Option<Table<Limits>>,
    /// Of two plugins that own a frame, the one with the higher priority gets it. Default: 0.
    pub(crate) priority: Option<Integer<{ i32::MIN as i64 }, { i32::MAX as i64 }>>,
    /// Passed to the plugin.
    pub(crate) config: Option<Config>,
}

/// What a plugin may use.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(crate) struct Limits {
    /// CPU time for one call, such as "10ms".
    pub(crate) time: Option<At<Text<Duration>>>,
    /// Memory of one instance, such as "16MiB".
    pub(crate) memory: Option<At<Text<Size>>>,
    /// What one call may hand to the host, such as "1MiB".
    pub(crate) output: Option<At<Text<Size>>>,
}
