//! Exceptions, errors and marks as log records, by the semantic conventions.

use super::{Attributes, Process, any, attribute, nanoseconds, own_labels, scope, text};
use crate::printed::{MAX_FRAME_BYTES, PrintedForms};
use crate::profile::{responsible, signed};
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::logs::v1::{
    LogRecord, LogsData, ResourceLogs, ScopeLogs, SeverityNumber,
};
use prost::Message;
use stackglot_model::{Frame, Record, Trigger};
use std::time::SystemTime;

/// In characters.
const MAX_MESSAGE: usize = 4096;
/// More than a record takes beside its frames and texts, and a frame beside its names.
const RECORD_BYTES: usize = 1024;
const FRAME_BYTES: usize = 32;

/// About the most that a record adds to a request, before compression.
pub fn log_size(record: &Record) -> usize {
    let size = |Frame { function: it, .. }: &Frame| {
        let texts =
            [Some(it.qualified.as_ref().unwrap_or(&it.name)), it.owner.as_ref(), it.file.as_ref()];
        FRAME_BYTES + texts.into_iter().flatten().map(|text| text.len()).sum::<usize>()
    };
    let frames: usize = record.all_frames().map(size).sum();
    RECORD_BYTES + frames.min(MAX_FRAME_BYTES) + 3 * record.text_bytes()
}

/// A request's body.
pub fn logs(records: &[Record], forms: &PrintedForms, resource: &Attributes) -> Vec<u8> {
    let mut process = Process::default();
    records.iter().for_each(|record| process.note(record));
    let log_records = records.iter().map(|it| log_record(it, forms, resource)).collect();
    let logs = ScopeLogs { scope: scope(), log_records, ..Default::default() };
    let resource = process.resource(resource);
    let logs = ResourceLogs { resource, scope_logs: vec![logs], ..Default::default() };
    crate::gzip(&LogsData { resource_logs: vec![logs] }.encode_to_vec())
}

fn log_record(record: &Record, forms: &PrintedForms, resource: &Attributes) -> LogRecord {
    let (severity, severity_text, event_name) = match record.trigger {
        Trigger::Error => (SeverityNumber::Error, "ERROR", "exception"),
        Trigger::Exception => (SeverityNumber::Warn, "WARN", "exception"),
        Trigger::JniError => (SeverityNumber::Fatal, "FATAL", "stackglot.jni_error"),
        _ => (SeverityNumber::Info, "INFO", "stackglot.mark"),
    };
    let exception = record.exception.as_ref();
    let cut = |text: &String| format!("{text:.MAX_MESSAGE$}");
    let message = exception.and_then(|it| it.message.as_ref()).map(cut);
    let body = match (exception, &message) {
        (Some(exception), Some(message)) => format!("{}: {message}", exception.class),
        (Some(exception), None) => exception.class.to_string(),
        (None, _) => record
            .message
            .as_ref()
            .map(cut)
            .or(record.tag.as_deref().map(From::from))
            .unwrap_or_default(),
    };

    let frame = responsible(&record.frames).map(|at| &record.frames[at]);
    let (flag, number) = (|is: bool| is.then_some(Value::BoolValue(true)), Value::IntValue);
    let stack = if exception.is_some() { "exception.stacktrace" } else { "code.stacktrace" };
    let own = [
        ("exception.type", exception.map(|it| text(&it.class))),
        ("exception.message", message.map(Value::StringValue)),
        (stack, Some(Value::StringValue(forms.print(record)))),
        ("code.function.name", frame.map(|it| text(&it.function.label()))),
        ("code.file.path", frame.and_then(|it| it.function.file.as_deref()).map(text)),
        ("code.line.number", frame.and_then(|it| it.line).map(|line| number(line.into()))),
        ("thread.id", Some(number(record.thread.id))),
        ("thread.name", Some(text(&record.thread.name))),
        ("stackglot.policy", Some(text(&record.policy))),
        ("stackglot.trigger", Some(text(record.trigger.name()))),
        ("stackglot.weight", Some(number(signed(record.weight).cast_signed()))),
        ("stackglot.fate", exception.and_then(|it| it.fate).map(|it| text(&it.to_string()))),
        ("stackglot.at_least", flag(record.at_least)),
        ("stackglot.repeat", flag(record.is_repeat)),
    ];
    let labels = own_labels(record, resource).filter(|(key, _)| own.iter().all(|it| it.0 != *key));
    let mut attributes = Vec::from_iter(labels.map(|(key, value)| attribute(key, text(value))));
    attributes.extend(own.into_iter().filter_map(|(key, value)| Some(attribute(key, value?))));
    LogRecord {
        time_unix_nano: nanoseconds(record.time),
        observed_time_unix_nano: nanoseconds(SystemTime::now()),
        severity_number: severity.into(),
        severity_text: severity_text.to_owned(),
        event_name: event_name.to_owned(),
        body: any(Value::StringValue(body)),
        attributes,
        trace_id: record.trace_id.map(|id| id.to_bytes()).unwrap_or_default(),
        span_id: record.trace_id.and(record.span_id).map(|id| id.to_bytes()).unwrap_or_default(),
        ..LogRecord::default()
    }
}
