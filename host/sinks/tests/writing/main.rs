//! What the formats look like, and how files are treated.

mod aggregates;
mod lines;
mod retention;
mod rotation;
mod sharing;

use serde_json::Value;
use stackglot_model::{Exception, Frame, Function, Record, Thread, Trigger};
use stackglot_policy::{Format, Sink};
use stackglot_sinks::Writer;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use tempfile::TempDir;

fn function(lang: &str, name: &str) -> Function {
    Function { lang: lang.into(), name: name.into(), ..Function::default() }
}

fn record(message: &str) -> Record {
    let write =
        Function { file: Some("Writer.java".into()), ..function("java", "java.io.Writer.write") };
    let each = Function { owner: Some("List".into()), builtin: true, ..function("toy", "each") };
    let cause = Exception {
        class: "Closed".into(),
        host_class: Some("toy.Raise".into()),
        ..Exception::default()
    };
    Record {
        time: SystemTime::UNIX_EPOCH + Duration::from_micros(1_767_323_045_670_900),
        weight: 2,
        thread: Thread { id: 31, name: "worker-1".into(), ..Thread::default() },
        labels: Arc::new([("a".into(), "1".into()), ("service".into(), "shop".into())].into()),
        plugins: vec!["toy".into(), "other".into()],
        exception: Some(Exception {
            class: "java.io.IOException".into(),
            message: Some(message.to_owned()),
            cause: Some(cause.into()),
            ..Exception::default()
        }),
        truncated: true,
        frames: vec![
            Frame { function: write.into(), line: Some(249), unresolved: true },
            Frame { function: each.into(), line: None, unresolved: false },
        ]
        .into(),
        ..Record::new(42, "errors".into(), Trigger::Exception)
    }
}

fn writer(path: &Path, output_dir: Option<&Path>) -> Writer {
    Writer::new("test", &Sink::new(Format::Jsonl, Some(path.to_owned())), output_dir)
}

fn write(writer: &mut Writer, message: &str) -> usize {
    writer.push(&record(message));
    writer.flush()
}

fn messages(text: &str) -> Vec<String> {
    let message = |line| {
        let record: Value = serde_json::from_str(line).unwrap();
        record["exception"]["message"].as_str().unwrap().to_owned()
    };
    text.lines().map(message).collect()
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap()
}

/// 10 ms of CPU time in a stack that is given from its root.
fn sample(names: &[&str]) -> Record {
    let frame = |name: &&str| Frame {
        function: function("toy", name).into(),
        line: None,
        unresolved: false,
    };
    Record {
        trigger: Trigger::Cpu,
        weight: 1,
        value: Some(10_000_000),
        exception: None,
        truncated: false,
        frames: names.iter().rev().map(frame).collect(),
        ..record("")
    }
}

/// A new folder, and the path of a file that is not yet in it.
fn folder_with(name: &str) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join(name);
    (folder, path)
}

fn names_in(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> =
        entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
