//! What real JVMs leave on disk when they share a path, restart, or end without notice.

use stackglot_tests::*;
use std::fs;
use std::process::Command;

/// Runs its arguments as process 1, under the host name that comes first.
const IN_A_CONTAINER: [&str; 11] = [
    "--user",
    "--map-root-user",
    "--uts",
    "--pid",
    "--fork",
    "--mount-proc",
    "--kill-child",
    "sh",
    "-c",
    r#"hostname "$1" && shift && exec "$@""#,
    "sh",
];

fn policy(path: &str, keys: &str) -> String {
    let policy = capture_policy("class = 'Console$Load'").replace(CAPTURES, path);
    policy.replace("format = 'jsonl'", keys)
}

fn console(mut java: Command, exceptions: u32) -> Live {
    let mut jvm = java.args(["-XX:-UsePerfData", "-cp", &program("Console"), "Console"]).start();
    jvm.ask(&format!("repeat {exceptions} 1"));
    jvm
}

fn container(scene: &Scene, host: &str, options: &[&str]) -> Command {
    let tried = scene.plain("unshare").args(IN_A_CONTAINER).args([host, "true"]).finish();
    assert!(tried.status.success(), "this test needs user namespaces: {}", tried.stderr);
    let (mut command, java) =
        (scene.plain("unshare"), scene.java_with_agent(&Jdk::get(17), options));
    command.args(IN_A_CONTAINER).arg(host).arg(java.get_program()).args(java.get_args());
    command
}

/// The names in a folder that `ls` shows.
fn names(scene: &Scene, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(scene.path(folder)).into_iter().flatten();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| !name.starts_with('.')).collect();
    names.sort();
    names
}

/// The count in each folded file of `out`, in the order of their names.
fn counts(scene: &Scene) -> Vec<u32> {
    let count = |name: &String| {
        let text = fs::read_to_string(scene.path("out").join(name)).ok()?;
        text.trim_end().rsplit_once(' ')?.1.parse().ok()
    };
    names(scene, "out").iter().filter_map(count).collect()
}

#[test]
fn containers_with_one_pid_overwrite_nothing_at_once_or_in_turn() {
    let scene = Scene::with_policy(&policy("out/{pid}", "format = 'folded'"));
    let start = |exceptions| console(container(&scene, "shop", &["record=raw"]), exceptions);
    let together = [start(1), start(2)];
    eventually("both files", || (counts(&scene).len() == 2).then_some(()));
    together.into_iter().for_each(|jvm| drop(jvm.finish().success()));
    start(3).finish().success();
    assert_eq!(names(&scene, "out"), ["1", "1.1", "1.2"]);
    assert_eq!(counts(&scene), [3, 2, 1]);
    assert_eq!(names(&scene, "raw").iter().filter(|it| it.ends_with(".jsonl")).count(), 3);
    let written = ["status.json", "status.1.json", "status.2.json"].map(|name| {
        let status: Value = serde_json::from_slice(&fs::read(scene.path(name)).unwrap()).unwrap();
        status["policies"]["test"]["written"].as_u64().unwrap()
    });
    assert_eq!(written, [3, 2, 1]);
}

#[test]
fn retention_covers_ended_jvms_whatever_their_pid_host_and_start() {
    for keys in ["format = 'folded'\nwindow = '8760h'", "max_size = '1MiB'"] {
        let keys = format!("{keys}\nmax_files = 2");
        let scene = Scene::with_policy(&policy("out/{host}_{pid}_{start}.x", &keys));
        let users = "a_1_20200102T030405Z.x";
        scene.write(format!("out/{users}"), "");
        let running = console(container(&scene, "running", &[]), 1);
        eventually("its file", || (names(&scene, "out").len() == 2).then_some(()));
        for host in ["x", "y", "z"] {
            console(container(&scene, host, &[]), 1).finish().success();
        }
        let names = names(&scene, "out");
        let hosts: Vec<_> = names.iter().map(|name| name.split('_').next().unwrap()).collect();
        assert_eq!(hosts, ["a", "running", "y", "z"], "{keys}");
        running.finish().success();
    }
}

#[test]
fn a_jvm_that_ends_without_notice_leaves_its_flame_graph() {
    for (flag, code) in [("-XX:+ExitOnOutOfMemoryError", 3), ("-Xrs", 143)] {
        let scene = Scene::new();
        // A plain `flush` cannot come in time.
        let default = fs::read_to_string(repository().join("config/default.toml")).unwrap();
        scene.write(POLICY, default.replace("flush = \"1m\"", "flush = \"24h\""));
        let mut java = scene.run(Jdk::get(21).java());
        let mut jvm = java.args([flag, "-Xmx32m", "-cp", &program("Abrupt"), "Abrupt"]).start();
        let graph = scene.path(format!("stackglot-{}.html", jvm.pid()));
        let has_the_work =
            || fs::read_to_string(&graph).is_ok_and(|t| t.contains("Abrupt.compute"));
        jvm.wait_for_stdout("done");
        eventually("an early flush", || has_the_work().then_some(()));
        if code == 3 {
            jvm.send("fill")
        } else {
            jvm.signal(Signal::TERM)
        }
        let status = jvm.finish().status;
        let signal = std::os::unix::process::ExitStatusExt::signal(&status);
        assert_eq!(status.code().or(signal.map(|number| 128 + number)), Some(code));
        assert!(has_the_work());
    }
}

#[test]
fn a_second_timed_attach_keeps_the_first_flame_graph() {
    let scene = Scene::new();
    let mut jvm = console(scene.plain(Jdk::get(17).java()), 0);
    jvm.ask("load 1 0 50");
    let (pid, mut graphs) = (jvm.pid().to_string(), Vec::new());
    for _ in 0..2 {
        scene.stackglot().args(["attach", &pid, "--duration", "1s"]).finish().success();
        graphs.push(fs::read(scene.path(format!("stackglot-{pid}.html"))).unwrap());
    }
    assert!(fs::read(scene.path(format!("stackglot-{pid}.1.html"))).unwrap() == graphs[0]);
    jvm.finish().success();
}

#[test]
fn a_status_file_that_is_the_applications_log_is_added_to() {
    let scene = Scene::with_policy(&policy("out", ""));
    let log = fs::File::options().append(true).open(scene.write("log", "earlier\n")).unwrap();
    let mut run = scene.stackglot();
    run.args(["run", "--policy", POLICY, "--option", "status_file=/dev/stderr", "--"]);
    assert!(run.arg(Jdk::get(17).java()).arg("-version").stderr(log).status().unwrap().success());
    let text = fs::read_to_string(scene.path("log")).unwrap();
    assert!(text.starts_with("earlier\n") && text.contains("\"policies\""), "{text}");
}

#[test]
fn a_sink_holds_one_descriptor() {
    let policy = policy("out/log", "").replace("['out']", "['out', 'graph']");
    let scene =
        Scene::with_policy(&(policy + "[sink.graph]\nformat = 'flame'\npath = 'out/graph'"));
    let jvm = console(scene.run(Jdk::get(17).java()), 1);
    let held = || {
        let links = fs::read_dir(format!("/proc/{}/fd", jvm.pid())).unwrap().flatten();
        let paths = links.filter_map(|fd| fd.path().read_link().ok());
        let mut paths: Vec<_> = paths.filter(|path| path.starts_with(scene.path("out"))).collect();
        paths.sort();
        paths
    };
    let expected = ["out/graph", "out/log"].map(|name| scene.path(name));
    eventually("one descriptor for each", || (held() == expected).then_some(()));
    jvm.finish().success();
}
