//! Sinks in a live JVM: shared, deleted, full or forbidden, they never disturb the application.

use rustix::fs::{CWD, Mode};
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use stackglot_tests::*;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

fn policy(path: &str) -> String {
    capture_policy("class = ['java.io.IOException', 'Console$Load']").replace(CAPTURES, path)
}

fn start(scene: &Scene, flags: &[&str]) -> Live {
    let mut command = scene.run_with(flags, Jdk::get(17).java());
    command.args(["-cp", &program("Console"), "Console"]).start()
}

/// Written and dropped.
fn counts(scene: &Scene) -> [u64; 2] {
    ["written", "dropped"].map(|key| scene.status()["policies"]["test"][key].as_u64().unwrap())
}

#[test]
fn a_record_has_the_fields_of_the_contract() {
    let scene =
        Scene::with_policy(&(policy("new/{pid}.jsonl") + "[labels]\nservice = '{env:SERVICE}'"));
    let mut command = scene.run(Jdk::get(17).java());
    let mut jvm =
        command.env("SERVICE", "shop").args(["-cp", &program("Console"), "Console"]).start();
    let pid = jvm.pid();
    jvm.ask("throw java.io.IOException \"café\" \\ 🦀\t\u{1b}\0.");
    jvm.finish().success();

    let file = scene.path(format!("new/{pid}.jsonl"));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let [mut record] = scene.records_in(file).try_into().unwrap();
    assert!(frames(&record).last().unwrap().starts_with("java Console.main Console.java:"));
    let time = record["time"].take();
    assert_eq!(time.as_str().unwrap().replace(char::is_numeric, "0"), "0000-00-00T00:00:00.000Z");
    record["frames"].take();
    let expected = json!({
        "v": 1, "time": null, "pid": pid, "main": "Console", "policy": "test", "trigger": "exception", "weight": 1,
        "thread": {"id": 1, "name": "main", "virtual": false},
        "labels": {"service": "shop"}, "plugins": [],
        "exception": {"class": "java.io.IOException", "message": "\"café\" \\ 🦀\t\u{1b}\0."},
        "truncated": false, "frames": null,
    });
    assert_eq!(record, expected);
}

#[test]
fn one_policy_writes_to_a_file_and_to_standard_error() {
    let scene = Scene::with_policy(&policy(CAPTURES).replace("['out']", "['out', 'stderr']"));
    let mut jvm = start(&scene, &[]);
    jvm.ask("throw java.io.IOException \u{1b}[2Jboth");
    let ended = jvm.finish().success();
    assert!(ended.one_notice("[test]").contains("\n  java.io.IOException: \\u{1b}[2Jboth\n"));
    assert_eq!((scene.records().len(), &*ended.stdout), (1, "ok\n"));
}

#[test]
fn jvms_that_share_a_file_leave_whole_lines() {
    let scene = Scene::with_policy(&policy(CAPTURES));
    let mut jvms = Jdk::all()
        .map(|jdk| scene.run(jdk.java()).args(["-cp", &program("Console"), "Console"]).start());
    jvms.iter_mut().for_each(|jvm| drop(jvm.ask("repeat 0 1")));
    jvms.iter_mut().for_each(|jvm| jvm.send("repeat 500 100"));
    let pids = jvms.each_ref().map(Live::pid);
    jvms.into_iter().for_each(|jvm| drop(jvm.finish().success()));
    let records = scene.records();
    assert_eq!(
        pids.map(|pid| records.iter().filter(|record| record["pid"] == pid).count()),
        [500; 3]
    );
}

#[test]
fn a_deleted_folder_is_made_again() {
    let scene = Scene::with_policy(&policy("logs/out"));
    let mut jvm = start(&scene, &[]);
    jvm.ask("throw java.io.IOException before");
    eventually("the first record", || scene.records_in("logs/out").pop());
    fs::remove_dir_all(scene.path("logs")).unwrap();
    jvm.ask("throw java.io.IOException after");
    assert_eq!(jvm.finish().success().notices(), [""; 0]);
    assert_eq!(messages(&scene.records_in("logs/out")), ["after"]);
}

#[test]
fn a_sink_that_cannot_be_written_is_reported_once_and_its_records_are_counted() {
    for (path, cause) in [
        ("/dev/full", "No space left"),
        ("policy.toml/out", "Not a directory"),
        ("folder", "Is a directory"),
        ("pipe", "nothing is reading"),
        ("link", "standard output"),
    ] {
        let scene = Scene::with_policy(&policy(path));
        fs::create_dir(scene.path("folder")).unwrap();
        rustix::fs::mkfifoat(CWD, scene.path("pipe"), Mode::RWXU).unwrap();
        symlink("/proc/self/fd/1", scene.path("link")).unwrap();
        let mut jvm = start(&scene, &[]);
        jvm.ask("repeat 5 1");
        jvm.wait_for_stderr(cause);
        jvm.ask("repeat 5 1");
        let ended = jvm.finish().success();
        ended.one_notice("the sink `out`");
        assert_eq!((&*ended.stdout, counts(&scene)), ("ok\nok\n", [0, 10]), "{path}");
    }
}

#[test]
fn a_disk_that_fills_inside_a_line_leaves_no_fragment_and_recovers() {
    let scene = Scene::with_policy(&policy(CAPTURES));
    let mut jvm = start(&scene, &[]);
    jvm.ask("repeat 0 1");
    // A limit on file size cuts a write short, as a full disk does.
    let pid = Pid::from_raw(jvm.pid() as i32);
    let before = rustix::process::getrlimit(Resource::Fsize);
    prlimit(pid, Resource::Fsize, Rlimit { current: Some(5000), ..before }).unwrap();
    jvm.ask("repeat 50 1");
    jvm.wait_for_stderr("cannot write");
    prlimit(pid, Resource::Fsize, before).unwrap();
    jvm.ask("throw java.io.IOException room again");
    jvm.finish().success().one_notice("cannot write");

    let (records, [written, dropped]) = (scene.records(), counts(&scene));
    assert_eq!(messages(&records).last(), Some(&"room again"));
    assert!(dropped > 0 && written + dropped == 51 && written == records.len() as u64);
}

#[test]
fn no_reload_can_take_a_sink_outside_output_dir() {
    let scene = Scene::with_policy(&policy("allowed/out"));
    let flags = ["--option", "output_dir=allowed"];
    let mut jvm = start(&scene, &flags);
    jvm.ask("repeat 0 1");
    scene.write(POLICY, policy("allowed/../escaped"));
    jvm.wait_for_stderr("outside output_dir");
    jvm.ask("throw java.io.IOException confined");
    jvm.finish().success();
    assert_eq!(messages(&scene.records_in("allowed/out")), ["confined"]);
    assert!(!scene.path("escaped").exists());
    scene.run_with(&flags, "true").finish().code(1).one_notice("outside output_dir");
}

#[test]
fn a_stalled_reader_of_standard_error_costs_no_other_sink_a_record() {
    let scene = Scene::with_policy(&capture_policy(
        "class = 'Console$Load'\n[[policy]]\nname = 'loud'\non = 'exception'\nto = 'stderr'",
    ));
    let (_never_read, stderr) = std::io::pipe().unwrap();
    let mut java = scene.java_with_agent(&Jdk::get(17), &[]);
    java.args(["-cp", &program("Console"), "Console", "repeat 3000 20", "exit 0"]);
    assert!(java.stderr(stderr).output().unwrap().status.success());
    assert_eq!(scene.records().len(), 3000);
    assert!(scene.status()["policies"]["loud"]["dropped"].as_u64() > Some(0));
}

/// A policy file whose sink has this format, and more keys.
fn policy_of(format: &str, path: &str, keys: &str) -> String {
    policy(path).replace("format = 'jsonl'", &format!("format = '{format}'\n{keys}"))
}

/// The sum of a folded file, each of whose lines must be whole.
fn folded_total(scene: &Scene, name: &str) -> u64 {
    let text = fs::read_to_string(scene.path(name)).unwrap_or_default();
    let count = |line: &str| line.strip_suffix('\n')?.rsplit_once(' ')?.1.parse::<u64>().ok();
    text.split_inclusive('\n').map(|line| count(line).expect("a whole line")).sum()
}

fn files_like(scene: &Scene, start: &str) -> Vec<String> {
    let entries = fs::read_dir(scene.root()).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.starts_with(start)).collect()
}

#[test]
fn a_jvm_ends_with_its_summary_and_then_the_path_of_its_flame_graph() {
    let policy = policy_of("flame", "out.html", "").replace("['out']", "['out', 'stderr']");
    let scene = Scene::with_policy(&(policy + "[sink.stderr]\nformat = 'summary'"));
    assert_eq!(start(&scene, &[]).finish().success().notices(), [""; 0]);
    assert!(!scene.path("out.html").exists());

    let mut jvm = start(&scene, &[]);
    jvm.ask("repeat 1200 1");
    let [summary, path] = jvm.finish().success().notices().try_into().unwrap();
    assert!(summary.starts_with("stackglot: Exceptions: 1,200"), "{summary}");
    assert!(summary.contains("100.0%     1,200  Console$Load at Console."), "{summary}");
    let file = scene.path("out.html");
    assert_eq!(path, format!("stackglot: the flame graph is in {}", file.display()));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(counts(&scene), [1200, 0]);
}

#[test]
fn a_reload_keeps_what_a_sink_has_gathered_and_writes_one_that_it_removes() {
    let scene = Scene::with_policy(&policy_of("folded", "first", "flush = '1h'"));
    let mut jvm = start(&scene, &[]);
    for next in [
        policy_of("folded", "first", "flush = '1h'") + "depth = 1",
        policy_of("folded", "first", "flush = '2h'"),
        policy_of("folded", "second", "flush = '1h'"),
    ] {
        jvm.ask("repeat 10 1");
        scene.write(POLICY, next);
        jvm.wait_for_stderr("reloaded");
    }
    eventually("the first file", || (folded_total(&scene, "first") == 30).then_some(()));
    jvm.ask("repeat 5 1");
    jvm.finish().success();
    assert_eq!(["first", "second"].map(|name| folded_total(&scene, name)), [30, 5]);
}

#[test]
fn an_idle_jvm_writes_on_time_and_mends_a_deleted_folder() {
    let scene = Scene::with_policy(&policy_of("folded", "logs/out", "flush = '1s'"));
    let mut jvm = start(&scene, &[]);
    jvm.ask("repeat 3 1");
    eventually("the file", || (folded_total(&scene, "logs/out") == 3).then_some(()));
    fs::remove_dir_all(scene.path("logs")).unwrap();
    assert_eq!(jvm.finish().success().notices(), [""; 0]);
    assert_eq!(folded_total(&scene, "logs/out"), 3);
}

#[test]
fn windows_and_rotated_files_together_hold_every_record() {
    let rotating = "[sink.log]\npath = 'log.jsonl'\nmax_size = '16KiB'\nmax_files = 1000";
    let policy =
        policy_of("folded", "window", "window = '200ms'").replace("['out']", "['out', 'log']");
    let scene = Scene::with_policy(&(policy + rotating));
    let mut jvm = start(&scene, &[]);
    jvm.ask("load 2 200 1");
    let has_several = |start| files_like(&scene, start).len() > 3;
    eventually("several files", || (has_several("window-") && has_several("log.")).then_some(()));
    jvm.ask("stop");
    jvm.finish().success();
    let in_windows =
        files_like(&scene, "window-").iter().map(|name| folded_total(&scene, name)).sum();
    let in_logs: usize =
        files_like(&scene, "log.").iter().map(|name| scene.records_in(name).len()).sum();
    assert_eq!(counts(&scene), [in_windows, 0]);
    assert_eq!(in_logs as u64, in_windows);
}

#[test]
fn an_aggregate_that_cannot_be_written_is_reported_once_and_its_records_are_counted() {
    for (path, cause) in [
        ("/dev/full", "No space left"),
        ("policy.toml/out", "Not a directory"),
        ("pipe", "nothing is reading"),
        ("unread", "stopped reading"),
        ("link", "standard output"),
    ] {
        let scene = Scene::with_policy(&policy_of("folded", path, "flush = '100ms'"));
        for name in ["pipe", "unread"] {
            rustix::fs::mkfifoat(CWD, scene.path(name), Mode::RWXU).unwrap();
        }
        let _held = fs::File::options().read(true).write(true).open(scene.path("unread")).unwrap();
        symlink("/proc/self/fd/1", scene.path("link")).unwrap();
        let mut jvm = start(&scene, &[]);
        // More than a pipe holds.
        (0..20).for_each(|depth| drop(jvm.ask(&format!("repeat 1 {}", 500 + depth))));
        let ended = jvm.finish().success();
        assert!(ended.one_notice("the sink `out`").contains(cause), "{}", ended.stderr);
        assert_eq!((ended.stdout, counts(&scene)), ("ok\n".repeat(20), [0, 20]), "{path}");
    }
}

#[test]
fn a_full_disk_leaves_the_last_whole_aggregate_and_loses_nothing_once_there_is_room() {
    let scene = Scene::with_policy(&policy_of("folded", "out", "flush = '100ms'"));
    let mut jvm = start(&scene, &[]);
    jvm.ask("repeat 1 1");
    eventually("the file", || (folded_total(&scene, "out") == 1).then_some(()));
    let (pid, before) =
        (Pid::from_raw(jvm.pid() as i32), rustix::process::getrlimit(Resource::Fsize));
    prlimit(pid, Resource::Fsize, Rlimit { current: Some(1000), ..before }).unwrap();
    jvm.ask("repeat 9 200");
    jvm.wait_for_stderr("cannot write");
    assert_eq!(folded_total(&scene, "out"), 1);
    prlimit(pid, Resource::Fsize, before).unwrap();
    jvm.finish().success().one_notice("cannot write");
    assert_eq!((folded_total(&scene, "out"), counts(&scene)), (10, [10, 0]));
    assert_eq!(files_like(&scene, ".stackglot"), [""; 0]);
}

#[test]
fn files_are_readable_after_a_kill() {
    let sinks = ["folded", "jfr"]
        .map(|f| format!("[sink.{f}]\nformat = '{f}'\npath = 'out.{f}'\nflush = '100ms'\n"));
    let policy = policy(CAPTURES).replace("['out']", "['out', 'folded', 'jfr']");
    let scene = Scene::with_policy(&(policy + &sinks.concat()));
    let mut jvm = start(&scene, &[]);
    jvm.ask("load 2 2000 10");
    let is_written = || folded_total(&scene, "out.folded") > 2000 && scene.path("out.jfr").exists();
    eventually("several rewrites", || is_written().then_some(()));
    jvm.signal(Signal::KILL);
    jvm.finish();

    assert!(is_written());
    let report = scene.stackglot().args(["report", CAPTURES]).finish().success();
    assert!(report.stdout.contains("Console$Load at Console."));
    let mut jfr = scene.plain(Jdk::get(17).tool("jfr"));
    assert!(jfr.args(["print", "out.jfr"]).finish().success().stdout.contains("Console$Load"));
}
