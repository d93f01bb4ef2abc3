//! One record as an envelope with one event, in gzip.

use crate::profile::subject;
use serde_json::{Map, Value, json};
use stackglot_model::locals::Locals;
use stackglot_model::{Code, Exception, Fate, Frame, Record, Trigger};
use std::collections::BTreeMap;

/// Sentry's limits on an event, before and after compression.
const MAX_BYTES: usize = 1_000_000;
const MAX_COMPRESSED: usize = 200_000;
/// Its limits on texts, in characters.
const MAX_MESSAGE: usize = 8192;
const MAX_NAME: usize = 256;
const MAX_TAG: usize = 200;
const MAX_ENVIRONMENT: usize = 64;

/// The values of `platform` that are the names of languages on the JVM. It shows any other's frames as Java's.
const PLATFORMS: [&str; 6] = ["groovy", "javascript", "perl", "php", "python", "ruby"];

/// `resource` has the event's `release`, `environment` and `server_name`, and its `service`. An event that is too large
/// loses its libraries' variables, then the application's, and then its outer frames.
pub fn envelope(record: &Record, id: u128, resource: &BTreeMap<String, String>) -> Vec<u8> {
    let (id, mut depth, mut variables) = (
        format!("{id:032x}"),
        record.cause_frames.iter().fold(record.frames.len(), |most, it| most.max(it.len())),
        Variables::All,
    );
    loop {
        let event = event(record, &id, resource, depth, variables).to_string();
        let (head, item) =
            (json!({"event_id": id}), json!({"type": "event", "length": event.len()}));
        let body = crate::gzip(format!("{head}\n{item}\n{event}\n").as_bytes());
        match variables {
            _ if event.len() < MAX_BYTES && body.len() < MAX_COMPRESSED => return body,
            Variables::All => variables = Variables::Applications,
            Variables::Applications => variables = Variables::None,
            Variables::None if depth > 1 => depth /= 2,
            Variables::None => return body,
        }
    }
}

/// Whose frames have theirs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Variables {
    All,
    Applications,
    None,
}

fn event(
    record: &Record,
    id: &str,
    resource: &BTreeMap<String, String>,
    depth: usize,
    variables: Variables,
) -> Value {
    let frames = record.frames.iter().enumerate().take(depth).rev().map(|(at, it)| {
        let has_them =
            variables == Variables::All || variables == Variables::Applications && it.is_app();
        frame(it, record.locals.get(at).and_then(|it| it.as_ref().ok()).filter(|_| has_them))
    });
    let frames: Vec<_> = frames.collect();
    let fate = record.exception.as_ref().and_then(|it| it.fate);
    let is_fatal = fate == Some(Fate::Uncaught) || record.trigger == Trigger::JniError;

    let stand_in = Exception {
        message: record.message.clone().or(record.tag.as_deref().map(From::from)),
        ..Exception::of(record.trigger.name().into())
    };
    let outermost = record.exception.as_ref().unwrap_or(&stand_in);
    let chain = std::iter::successors(Some(outermost), |it| it.cause.as_deref());
    let mut values = Vec::from_iter(chain.map(|it| {
        let message = it.message.as_ref().map(|it| format!("{it:.MAX_MESSAGE$}"));
        object([("type", json!(format!("{:.MAX_NAME$}", it.class))), ("value", json!(message))])
    }));
    values[0]["mechanism"] = json!({"type": "stackglot", "handled": !is_fatal});
    values[0]["thread_id"] = record.thread.id.into();
    if !frames.is_empty() {
        values[0]["stacktrace"] = json!({"frames": frames});
    }
    for (value, frames) in values.iter_mut().skip(1).zip(&record.cause_frames) {
        let frames = Vec::from_iter(frames.iter().take(depth).rev().map(|it| frame(it, None)));
        if !frames.is_empty() {
            value["stacktrace"] = json!({"frames": frames});
        }
    }
    values.reverse();

    let on_a_line = |text: &str, max| format!("{:.max$}", text.replace(char::is_control, " "));
    let given = |key, max| json!(resource.get(key).map(|it| on_a_line(it, max)));
    let service = resource.get_key_value("service");
    let tags =
        service.into_iter().chain(record.labels.iter()).filter(|(_, value)| !value.is_empty());
    let mut tags =
        Map::from_iter(tags.map(|(key, it)| (tag_name(key), on_a_line(it, MAX_TAG).into())));
    if !record.thread.name.is_empty() {
        tags.insert("thread".into(), on_a_line(&record.thread.name, MAX_TAG).into());
    }
    let trace = record.trace_id.zip(record.span_id);
    let trace =
        trace.map(|(trace, span)| json!({"type": "trace", "trace_id": trace, "span_id": span}));
    let data = Some(&outermost.data).filter(|it| !it.is_empty() && variables != Variables::None);
    let own = [
        ("weight", json!(record.weight)),
        ("at_least", json!(record.at_least.then_some(true))),
        ("repeat", json!(record.is_repeat.then_some(true))),
        ("truncated", json!((record.truncated || depth < record.frames.len()).then_some(true))),
        ("pid", json!(record.pid)),
        ("main", json!(record.main)),
        ("data", json!(data)),
    ];
    let level = match record.trigger {
        _ if is_fatal => "fatal",
        Trigger::Error => "error",
        Trigger::Exception => "warning",
        _ => "info",
    };
    let language = crate::profile::responsible(&record.frames).map(|at| &record.frames[at]);
    let time = jiff::Timestamp::try_from(record.time).ok().map(|time| format!("{time:.3}"));
    object([
        ("event_id", json!(id)),
        ("timestamp", json!(time)),
        ("platform", json!(language.map_or("java", platform))),
        ("level", json!(level)),
        ("logger", json!(on_a_line(&record.policy, MAX_ENVIRONMENT))),
        ("release", given("release", MAX_TAG)),
        ("environment", given("environment", MAX_ENVIRONMENT)),
        ("server_name", given("server_name", MAX_TAG)),
        ("sdk", json!({"name": "stackglot", "version": env!("CARGO_PKG_VERSION")})),
        ("exception", json!({"values": values})),
        ("fingerprint", json!(fingerprint(record))),
        ("contexts", object([("trace", json!(trace))])),
        ("tags", Value::Object(tags)),
        ("extra", object(own)),
    ])
}

/// With no field that is null.
fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
    fields.into_iter().filter(|(_, value)| !value.is_null()).collect()
}

fn tag_name(label: &str) -> String {
    let is_allowed = |it: char| it.is_ascii_alphanumeric() || "_.:-".contains(it);
    label.replace(|it| !is_allowed(it), "_")
}

fn platform(frame: &Frame) -> &'static str {
    PLATFORMS.into_iter().find(|it| *it == &*frame.function.lang).unwrap_or("java")
}

fn frame(frame: &Frame, locals: Option<&Locals>) -> Value {
    let (name, cut) = (frame.function.label(), |text: &str| format!("{text:.MAX_NAME$}"));
    let method = name.rsplit_once('.').filter(|_| &*frame.function.lang == "java");
    let variables = locals.into_iter().flatten().map(|(name, local)| {
        let value = local.state().map_or_else(|state| format!("[{state}]"), str::to_owned);
        (name.clone(), Value::from(value))
    });
    object([
        ("platform", json!(platform(frame))),
        ("module", json!(method.map(|(class, _)| cut(class)))),
        ("function", json!(cut(method.map_or(&name, |(_, name)| name)))),
        ("filename", json!(frame.function.file.as_deref().map(cut))),
        ("lineno", json!(frame.line)),
        ("in_app", json!(frame.is_app())),
        ("vars", json!(Some(Map::from_iter(variables)).filter(|all| !all.is_empty()))),
    ])
}

/// The record's site, less what changes from one release or JDK to the next: lines, folders, the numbers that
/// compilers give, and the platform's frames but for the one that was called.
fn fingerprint(record: &Record) -> Vec<String> {
    let own = subject(record).filter(|_| record.trigger != Trigger::JniError);
    let cause = record.exception.as_ref().and_then(Exception::root_cause).map(|it| &*it.class);
    let classes = [own.unwrap_or(record.trigger.name())].into_iter().chain(cause);
    let stacks = [&record.frames].into_iter().chain(record.cause_frames.last());
    classes.map(|it| format!("{it:.MAX_NAME$}")).chain(stacks.flat_map(|it| places(it))).collect()
}

fn places(frames: &[Frame]) -> Vec<String> {
    let frames: Vec<_> = frames.iter().filter(|it| !it.function.is_context).collect();
    let outside = frames.iter().position(|it| it.function.code != Code::Platform);
    let called = outside.map_or(Some(0), |at| at.checked_sub(1));
    let app = frames.iter().position(|it| it.is_app()).filter(|at| Some(*at) != outside);
    let name = |frame: &&Frame| {
        let file = frame.function.file.as_deref().and_then(|path| path.rsplit('/').next());
        // A function's class can be unknown until it is compiled.
        let name = &frame.function.name;
        let parts = name.split('$').map(|it| it.trim_start_matches(|it: char| it.is_ascii_digit()));
        format!(
            "{:.MAX_NAME$} in {:.MAX_NAME$}",
            Vec::from_iter(parts).join("$"),
            file.unwrap_or("?")
        )
    };
    [called, outside, app].into_iter().flatten().filter_map(|at| frames.get(at)).map(name).collect()
}
