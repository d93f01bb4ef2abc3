//! Reads OTLP's requests with OpenTelemetry's own types, and follows every index in them.

use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value};
use opentelemetry_proto::tonic::logs::v1::LogsData;
use opentelemetry_proto::tonic::profiles::v1development::{
    ProfilesData, ProfilesDictionary, Sample,
};
use prost::Message;
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;

/// By process, sample type, trace and span, subject, and stack.
pub type Totals = BTreeMap<String, i64>;

fn value(any: &Option<AnyValue>, strings: &[String]) -> Value {
    match any.as_ref().and_then(|it| it.value.as_ref()) {
        Some(any_value::Value::StringValue(text)) => json!(text),
        Some(any_value::Value::StringValueStrindex(index)) => json!(strings[*index as usize]),
        Some(any_value::Value::IntValue(number)) => json!(number),
        Some(any_value::Value::BoolValue(flag)) => json!(flag),
        other => panic!("an attribute is {other:?}"),
    }
}

/// The Collector moves some of a profile's attributes into its `strings`.
fn attributes(all: &[KeyValue], strings: &[String]) -> Value {
    let key = |it: &KeyValue| match it.key_strindex {
        0 => it.key.clone(),
        index => strings[index as usize].clone(),
    };
    let map: Map<_, _> = all.iter().map(|it| (key(it), value(&it.value, strings))).collect();
    assert_eq!(map.len(), all.len(), "a key comes twice in {all:?}");
    Value::Object(map)
}

/// Each log record, as an object with its `resource` and its `attributes`.
pub fn logs(requests: &[Vec<u8>]) -> Vec<Value> {
    let mut all = Vec::new();
    for of_one in requests.iter().flat_map(|it| LogsData::decode(&it[..]).unwrap().resource_logs) {
        let resource = attributes(&of_one.resource.unwrap().attributes, &[]);
        all.extend(of_one.scope_logs.iter().flat_map(|it| &it.log_records).map(|log| {
            json!({
                "resource": resource, "attributes": attributes(&log.attributes, &[]), "body": value(&log.body, &[]),
                "severity": log.severity_text, "event": log.event_name, "time": log.time_unix_nano,
                "trace_id": hex::encode(&log.trace_id), "span_id": hex::encode(&log.span_id),
            })
        }));
    }
    all
}

/// Each sample, as an object with its `resource`, `type`, `value`, `attributes` and `frames`.
pub fn samples(requests: &[Vec<u8>]) -> Vec<Value> {
    let mut all = Vec::new();
    for request in requests.iter().map(|it| ProfilesData::decode(&it[..]).unwrap()) {
        let dictionary = request.dictionary.unwrap();
        assert_zero_entries(&dictionary);
        let strings = &dictionary.string_table;
        for of_one in request.resource_profiles {
            let resource = attributes(&of_one.resource.unwrap().attributes, strings);
            for profile in of_one.scope_profiles.iter().flat_map(|it| &it.profiles) {
                assert!(
                    profile.period_type.is_some()
                        && profile.period > 0
                        && profile.duration_nano > 0
                );
                let kind = &strings[profile.sample_type.unwrap().type_strindex as usize];
                all.extend(profile.samples.iter().map(|it| {
                    let mut sample = sample(it, &dictionary);
                    (sample["resource"], sample["type"]) = (resource.clone(), json!(kind));
                    sample
                }));
            }
        }
    }
    all
}

fn assert_zero_entries(it: &ProfilesDictionary) {
    let sizes = [
        it.mapping_table[0].encoded_len(),
        it.location_table[0].encoded_len(),
        it.function_table[0].encoded_len(),
        it.link_table[0].encoded_len(),
        it.string_table[0].len(),
        it.stack_table[0].encoded_len(),
    ];
    assert_eq!((sizes, it.attribute_table[0].key_strindex), ([0; 6], 0));
}

fn sample(sample: &Sample, dictionary: &ProfilesDictionary) -> Value {
    let text = |index: i32| &dictionary.string_table[index as usize];
    let attributes = |indices: &[i32]| {
        let all = indices.iter().map(|index| &dictionary.attribute_table[*index as usize]);
        let pairs =
            all.map(|it| (text(it.key_strindex), value(&it.value, &dictionary.string_table)));
        pairs.collect::<Value>()
    };
    let frame = |index: &i32| {
        let location = &dictionary.location_table[*index as usize];
        let [line] = &location.lines[..] else { panic!("a location has no one line") };
        let function = &dictionary.function_table[line.function_index as usize];
        let kind = attributes(&location.attribute_indices)["profile.frame.type"].clone();
        let (name, file) = (text(function.name_strindex), text(function.filename_strindex));
        format!("{} {name} {file}:{}", kind.as_str().unwrap(), line.line)
    };
    let link = &dictionary.link_table[sample.link_index as usize];
    let stack = &dictionary.stack_table[sample.stack_index as usize].location_indices;
    let [value] = sample.values[..] else { panic!("a sample has no one value") };
    json!({
        "value": value, "attributes": attributes(&sample.attribute_indices),
        "frames": Vec::from_iter(stack.iter().map(frame)),
        "trace_id": hex::encode(&link.trace_id), "span_id": hex::encode(&link.span_id),
    })
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn key(pid: &Value, kind: &str, of: &Value, subject: &str, frames: &Value) -> String {
    format!("{pid} {kind} {}/{} {subject} {frames}", text(&of["trace_id"]), text(&of["span_id"]))
}

/// Of all but `live`, whose samples do not add up.
pub fn totals_of_samples(samples: &[Value]) -> Totals {
    let mut totals = Totals::new();
    for sample in samples.iter().filter(|it| !text(&it["type"]).starts_with("inuse")) {
        let subjects = ["exception.type", "class", "tag", "thread.state"];
        let subject = subjects.map(|key| text(&sample["attributes"][key])).concat();
        let pid = &sample["resource"]["process.pid"];
        let key = key(pid, text(&sample["type"]), sample, &subject, &sample["frames"]);
        *totals.entry(key).or_default() += sample["value"].as_i64().unwrap();
    }
    totals.retain(|_, amount| *amount != 0);
    totals
}

/// What those should be, by the records of a `jsonl` sink.
pub fn totals_of_records(records: &[Value]) -> Totals {
    let mut totals = Totals::new();
    for record in records {
        let kinds: &[_] = match text(&record["trigger"]) {
            "cpu" => &["samples", "cpu"],
            "wall" => &["wall_samples", "wall"],
            "alloc" => &["alloc_objects", "alloc_space"],
            "lock" => &["contentions", "delay"],
            "exception" => &["exceptions"],
            "error" => &["errors"],
            "mark" => &["marks"],
            _ => &[],
        };
        let state = Some(&record["thread"]["state"]).filter(|_| record["trigger"] == "wall");
        let subject = [&record["exception"]["class"], &record["class"], &record["tag"]];
        let subject: String = subject.into_iter().chain(state).map(text).collect();
        let frames = json!(frames(record));
        for (kind, field) in kinds.iter().zip(["weight", "value"]) {
            let all = record[field].as_i64().unwrap();
            // Only the event that was captured is known to be of its trace.
            let own = if kinds.len() == 1 { 1 } else { all };
            for (of, amount) in [(record, own), (&Value::Null, all - own)] {
                let key = key(&record["pid"], kind, of, &subject, &frames);
                *totals.entry(key).or_default() += amount;
            }
        }
    }
    totals.retain(|_, amount| *amount != 0);
    totals
}

fn frames(record: &Value) -> Vec<String> {
    let frame = |it: &Value| {
        let lang = Some(text(&it["lang"])).filter(|lang| *lang != "java").unwrap_or("jvm");
        let owned =
            it.get("owner").map(|owner| format!("{}.{}", text(owner), text(&it["function"])));
        let name = it["qualified"].as_str().or(owned.as_deref()).unwrap_or(text(&it["function"]));
        let mark = if it["unresolved"] == true { " [unresolved]" } else { "" };
        format!("{lang} {name}{mark} {}:{}", text(&it["file"]), it["line"].as_u64().unwrap_or(0))
    };
    let mut frames = Vec::from_iter(record["frames"].as_array().unwrap().iter().map(frame));
    let note = match (frames.is_empty(), record["truncated"] == true) {
        (true, true) => Some("unknown"),
        (true, false) => Some("no frames"),
        (false, is_cut) => is_cut.then_some("truncated"),
    };
    frames.extend(note.map(|note| format!("jvm [{note}] :0")));
    frames
}

/// Names the first entry in which they differ.
#[track_caller]
pub fn assert_same(sent: &Totals, written: &Totals) {
    let differing = sent.keys().chain(written.keys()).find(|it| sent.get(*it) != written.get(*it));
    if let Some(key) = differing {
        panic!("sent {:?}, and wrote {:?}, of {key}", sent.get(key), written.get(key));
    }
}
