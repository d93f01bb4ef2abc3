//! The bodies of OpenTelemetry's requests, in gzip, and of its answers.

mod logs;
mod profiles;

pub use logs::{log_size, logs};
pub use profiles::Profiles;

use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceResponse;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, KeyValue};
use opentelemetry_proto::tonic::resource::v1::Resource;
use prost::Message;
use stackglot_model::Record;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

/// Attributes by their names.
type Attributes = BTreeMap<String, String>;

/// How many records or profiles an answer rejects, and why. `None` if it is no answer of this protocol's.
pub fn rejected(answer: &[u8]) -> Option<(usize, String)> {
    // The answers for all signals have the same fields. Some receivers give them as JSON.
    if let Ok(json @ serde_json::Value::Object(_)) = serde_json::from_slice(answer) {
        let part = &json["partialSuccess"];
        let count = part.get("rejectedLogRecords").or_else(|| part.get("rejectedProfiles"));
        let count = count.and_then(|it| it.to_string().trim_matches('"').parse().ok());
        return Some((count.unwrap_or(0), part["errorMessage"].as_str().unwrap_or("").to_owned()));
    }
    let answer_read = ExportLogsServiceResponse::decode(answer).ok()?;
    let part = answer_read.partial_success.or_else(|| answer.is_empty().then(Default::default))?;
    Some((part.rejected_log_records.try_into().ok()?, part.error_message))
}

/// What a refusal says, or nothing.
pub fn status_message(answer: &[u8]) -> String {
    /// Google's `Status`.
    #[derive(Message)]
    struct Status {
        #[prost(string, tag = "2")]
        message: String,
    }
    Status::decode(answer).unwrap_or_default().message
}

fn text(text: &str) -> Value {
    Value::StringValue(text.to_owned())
}

fn any(value: Value) -> Option<AnyValue> {
    Some(AnyValue { value: Some(value) })
}

fn attribute(key: &str, value: Value) -> KeyValue {
    KeyValue { key: key.to_owned(), value: any(value), ..KeyValue::default() }
}

fn nanoseconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
}

fn scope() -> Option<InstrumentationScope> {
    let (name, version) = ("stackglot".to_owned(), env!("CARGO_PKG_VERSION").to_owned());
    Some(InstrumentationScope { name, version, ..InstrumentationScope::default() })
}

/// Those that plugins have read of its thread. The policy file's are the resource's.
fn own_labels<'r>(
    record: &'r Record,
    resource: &'r Attributes,
) -> impl Iterator<Item = (&'r String, &'r String)> {
    record.labels.iter().filter(|(name, value)| resource.get(*name) != Some(value))
}

/// What records say of their JVM.
#[derive(Default)]
struct Process {
    pid: u32,
    main: Option<Arc<str>>,
}

impl Process {
    fn note(&mut self, record: &Record) {
        self.pid = record.pid;
        self.main = self.main.take().or_else(|| record.main.clone());
    }

    fn resource(&self, given: &Attributes) -> Option<Resource> {
        let main = self.main.as_deref().unwrap_or("java");
        let own = [
            ("service.name", text(&format!("unknown_service:{main}"))),
            ("process.pid", Value::IntValue(self.pid.into())),
        ];
        let own = own.into_iter().filter(|(key, _)| !given.contains_key(*key));
        let all = given.iter().map(|(key, value)| (&**key, text(value))).chain(own);
        let attributes = all.map(|(key, value)| attribute(key, value)).collect();
        Some(Resource { attributes, ..Resource::default() })
    }
}
