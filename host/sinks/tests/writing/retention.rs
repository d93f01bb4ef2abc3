//! Which files `max_files` deletes, when a path differs from one JVM to the next.

use crate::*;
use stackglot_policy::PathPattern;
use std::fs::File;

const DAY: Duration = Duration::from_hours(24);

/// The sink of one JVM, in which the `*` of `pattern` stands for `jvm`.
fn sink_of(folder: &TempDir, format: Format, pattern: &str, jvm: &str) -> Sink {
    let path = folder.path().join(pattern.replace('*', jvm));
    let pattern = Some(PathPattern { folder: folder.path().to_owned(), rest: pattern.into() });
    Sink { pattern, max_files: Some(2), ..Sink::new(format, Some(path)) }
}

fn log_of(folder: &TempDir, pattern: &str, jvm: &str) -> Sink {
    Sink { max_size: Some(2000), ..sink_of(folder, Format::Jsonl, pattern, jvm) }
}

/// Writes one record. The JVM runs until the writer is dropped.
fn run(sink: &Sink) -> Writer {
    // Files are told apart by their times, which some disks round.
    std::thread::sleep(Duration::from_millis(15));
    let mut writer = Writer::new("out", sink, None);
    writer.push(&record(""));
    writer.flush();
    writer.write_all();
    writer
}

fn visible(folder: impl AsRef<Path>) -> Vec<String> {
    names_in(folder).into_iter().filter(|name| !name.starts_with('.')).collect()
}

fn make_older(path: &Path, age: Duration) {
    File::open(path).unwrap().set_modified(SystemTime::now() - age).unwrap();
}

#[test]
fn ended_jvms_files_are_deleted_and_a_running_ones_are_not() {
    let folder = TempDir::new().unwrap();
    let mut running = run(&log_of(&folder, "*.jsonl", "old"));
    (0..4).for_each(|_| _ = write(&mut running, "rotates"));
    ["a", "b", "c"].iter().for_each(|jvm| drop(run(&log_of(&folder, "*.jsonl", jvm))));
    assert_eq!(visible(&folder), ["b.jsonl", "c.jsonl", "old.1.jsonl", "old.jsonl"]);
    drop(running);
    run(&log_of(&folder, "*.jsonl", "d"));
    assert_eq!(visible(&folder), ["c.jsonl", "d.jsonl"]);
    assert_eq!(names_in(&folder).len(), 4, "an owner file goes with its last file");
}

#[test]
fn a_file_that_only_looks_like_the_sinks_is_left() {
    let folder = TempDir::new().unwrap();
    for name in ["2024.jsonl", "a.01.jsonl", "a.20260101.jsonl", "a.7.jsonl", "a.jsonl.gz"] {
        fs::write(folder.path().join(name), "a user's").unwrap();
    }
    run(&log_of(&folder, "other-*.jsonl", "sink"));
    ["a", "kept"].iter().for_each(|jvm| drop(run(&log_of(&folder, "*.jsonl", jvm))));
    fs::rename(folder.path().join("kept.jsonl"), folder.path().join("incident.jsonl")).unwrap();
    ["b", "c"].iter().for_each(|jvm| drop(run(&log_of(&folder, "*.jsonl", jvm))));
    let expected = "2024.jsonl a.01.jsonl a.20260101.jsonl a.7.jsonl a.jsonl.gz \
        b.jsonl c.jsonl incident.jsonl other-sink.jsonl";
    assert_eq!(visible(&folder).join(" "), expected);
}

#[test]
fn a_folder_for_each_jvm_goes_with_its_last_file() {
    let folder = TempDir::new().unwrap();
    let hourly =
        |jvm| Sink { window: Some(DAY), ..sink_of(&folder, Format::Pprof, "*/p/cpu", jvm) };
    ["a", "b"].into_iter().for_each(|jvm| drop(run(&hourly(jvm))));
    fs::write(folder.path().join("b/notes"), "a user's").unwrap();
    ["c", "d"].into_iter().for_each(|jvm| drop(run(&hourly(jvm))));
    assert_eq!(visible(&folder), ["b", "c", "d"]);
    assert_eq!(names_in(folder.path().join("b")), ["notes"]);
}

#[test]
fn on_one_path_a_file_in_use_outlasts_the_limit() {
    let (folder, path) = folder_with("cpu");
    let sink = Sink { max_files: Some(1), ..Sink::new(Format::Folded, Some(path.clone())) };
    let running = run(&sink);
    (0..3).for_each(|_| drop(run(&sink)));
    assert_eq!(names_in(&folder), ["cpu", "cpu.1"]);
    drop(running);
    run(&sink);
    assert_eq!(names_in(&folder), ["cpu"]);
}

#[test]
fn without_max_files_short_runs_share_the_room_of_five_full_files() {
    let folder = TempDir::new().unwrap();
    for jvm in 10..50 {
        run(&Sink { max_files: None, ..log_of(&folder, "*", &jvm.to_string()) });
    }
    let size = folder.path().join("49").metadata().unwrap().len();
    let kept = 1 + 4 * 2000 / size;
    assert!(kept > 5);
    assert_eq!(visible(&folder), (50 - kept..50).map(|jvm| jvm.to_string()).collect::<Vec<_>>());
}

#[test]
fn another_machines_files_are_left_until_it_has_been_silent_for_a_week() {
    let folder = TempDir::new().unwrap();
    run(&log_of(&folder, "*", "far"));
    let owner = folder.path().join(&names_in(&folder)[0]);
    fs::write(owner, r#"{"path":"far","host":"far","boot_id":"another"}"#).unwrap();
    make_older(&folder.path().join("far"), 6 * DAY);
    ["a", "b"].iter().for_each(|jvm| drop(run(&log_of(&folder, "*", jvm))));
    assert_eq!(visible(&folder), ["a", "b", "far"]);
    make_older(&folder.path().join("far"), 8 * DAY);
    run(&log_of(&folder, "*", "c"));
    assert_eq!(visible(&folder), ["b", "c"]);
}

#[test]
fn a_scratch_file_that_a_killed_jvm_left_is_deleted() {
    let (folder, path) = folder_with("cpu");
    let [old, new] = [".stackglot-000000000000000a.tmp", ".stackglot-000000000000000b.tmp"];
    [old, new].iter().for_each(|name| fs::write(folder.path().join(name), "half").unwrap());
    make_older(&folder.path().join(old), DAY);
    run(&Sink { max_files: Some(1), ..Sink::new(Format::Folded, Some(path)) });
    assert_eq!(names_in(&folder), [new, "cpu"]);
}
