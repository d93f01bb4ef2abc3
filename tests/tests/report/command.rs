//! Inputs, filters, outputs and errors.

use crate::*;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::process::Stdio;

fn folded(scene: &Scene, arguments: &[&str]) -> String {
    report(scene, &[&["--format", "folded"], arguments].concat()).success().stdout
}

#[test]
fn the_default_is_a_summary_of_each_trigger() {
    let ended = report(&scene_of(&shop()), &[CAPTURES]).success();
    let awkward = format!("    20.0%   20.0%  python  {} (app.python)\n", AWKWARD.1);
    for expected in [
        "CPU time: 1.00 s in 100 samples; 2.0% with an unknown stack\n",
        "    40.0%   40.0%  ruby    block in charge (app.ruby)\n",
        "    25.0%   65.0%  ruby    checkout (app.ruby)\n",
        "    38.0%   38.0%  java    java.util.ArrayList.sort\n",
        &awkward,
        "Wall time: 75.0 s in 1,500 samples; 100.0% WAITING\n",
        "    99.8%   512 KiB  byte[] at block in charge (app.ruby:3)\n",
        "    58.8%   10.0 ms  shop.Cart at block in charge (app.ruby:3), in 3 waits\n",
        "Exceptions: 5\n   100.0%         5  Errno::ENOENT at block in charge (app.ruby:3)\n",
    ] {
        assert!(ended.stdout.contains(expected), "no {expected:?} in:\n{}", ended.stdout);
    }
    assert_eq!(ended.stderr, "");
}

#[test]
fn the_files_of_real_jvms_are_merged() {
    let scene = Scene::with_policy(
        &capture_policy("class = 'Console$Load'").replace(CAPTURES, "{pid}.jsonl"),
    );
    let files = Jdk::all().map(|jdk| {
        let jvm = scene
            .run(jdk.java())
            .args(["-cp", &program("Console"), "Console", "repeat 7 2"])
            .start();
        let file = format!("{}.jsonl", jvm.pid());
        jvm.finish().success();
        file
    });
    let files = files.each_ref().map(String::as_str);
    let stacks = folded(&scene, &files);
    assert!(stacks.starts_with("Console.main;") && stacks.ends_with(" 21\n"), "{stacks}");
    let joined = files.map(|file| fs::read_to_string(scene.path(file)).unwrap()).concat();
    assert_eq!(report(&scene, &[&["-f", "jsonl"], &files[..]].concat()).success().stdout, joined);
}

#[test]
fn filters_choose_by_policy_thread_trigger_and_time() {
    let of = |name: &str, trigger, thread, minute| {
        let time = format!("2020-01-02T03:{minute}:00.000Z");
        let fields = json!({"policy": name, "thread": {"name": thread}, "time": time});
        record(trigger, &[&format!("toy {name}")], fields)
    };
    let scene = scene_of(&[
        of("a", "mark", "main", 10),
        of("b", "cpu", "worker-1", 20),
        of("c", "cpu", "worker-2", 30),
    ]);
    for (flags, expected) in [
        (&["--policy", "b"][..], "b 1\n"),
        (&["--policy", "b", "--policy", "c"], "b 1\nc 1\n"),
        (&["--thread", "worker-*", "--thread", "!*1"], "c 1\n"),
        (&["--trigger", "mark"], "a 1\n"),
        (&["--since", "2020-01-02T03:20:00Z", "--until", "2020-01-02 03:30"], "b 1\n"),
        (&["--until", "2020-01-02T04:15:00+01:00"], "a 1\n"),
        (&["--since", "2020-01-02", "--until", "1h", "--policy", "c"], "c 1\n"),
    ] {
        assert_eq!(folded(&scene, &[&[CAPTURES], flags].concat()), expected, "{flags:?}");
    }
    for flags in [
        &["--since", "yesterday"][..],
        &["--since", "1m", "--until", "1h"],
        &["--trigger", "heap"],
        &["--format", "svg"],
    ] {
        report(&scene, &[&[CAPTURES], flags].concat()).code(2);
    }
}

#[test]
fn an_empty_result_explains_itself() {
    let ended =
        report(&scene_of(&shop()), &[CAPTURES, "--thread", "web-*", "--until", "2020-01-01"])
            .success();
    let why = ended.one_notice("no record passes the filters, of 14");
    assert!(
        why.contains("their threads: main, worker-1")
            && why.contains("from 2026-01-02T03:04:05.678Z")
    );
    assert_eq!(ended.stdout, "");
    report(&scene_of(&[]), &[CAPTURES]).success().one_notice("there are no records");
}

#[test]
fn a_torn_line_is_skipped_with_a_warning_and_another_bad_line_stops_the_report() {
    let (scene, good) = (Scene::new(), lines(&[cpu(&["toy 🦀"], 1)]).into_bytes());
    let inside_the_crab = good.iter().position(|&byte| byte == 0xf0).unwrap() + 2;
    scene.write("torn", [&good[..], &good[..30], b"\n", &good, &good[..inside_the_crab]].concat());
    let ended = report(&scene, &["torn", "-f", "folded"]).success();
    ended.one_notice("torn, line 2: this record was cut short");
    ended.one_notice("torn, line 4: this record was cut short");
    assert_eq!(ended.stdout, "🦀 2\n");

    scene.write("out", "earlier");
    let long = vec![b'{'; 17 << 20];
    for (bad, cause) in [
        (&b"Exception in thread"[..], "not a capture record"),
        (br#"{"v":1,"trigger":"cpu"}"#, "missing field `frames`"),
        (br#"{"v":2}"#, "needs a newer Stackglot"),
        (b"{\xff}", "not UTF-8"),
        (&long, "16 MiB"),
    ] {
        scene.write("bad", [&good[..], b"\r\n", bad, b"\n", &good].concat());
        let ended = report(&scene, &["bad", "-o", "out"]).code(1);
        assert!(ended.one_notice("bad, line 3: ").contains(cause), "{}", ended.stderr);
    }
    assert_eq!(fs::read_to_string(scene.path("out")).unwrap(), "earlier");
    assert_eq!(fs::read_dir(scene.root()).unwrap().count(), 3);
    report(&scene, &["torn", "absent"]).code(1).one_notice("cannot read absent");
    report(&scene, &["."]).code(1).one_notice("is a folder");
}

#[test]
fn a_file_of_another_format_is_named_and_jsonl_in_gzip_is_read() {
    let scene = scene_of(&shop());
    let shell = |line: &str| scene.plain("sh").args(["-c", line]).finish().success();
    scene.write("other.html", "<!DOCTYPE html><p>Hello");
    report(&scene, &["other.html"]).code(1).one_notice("no flame graph of Stackglot's");
    for (format, named) in [("jfr", "a JFR"), ("folded", "a file of folded")] {
        report(&scene, &[CAPTURES, "-f", format, "-o", "made"]).success();
        shell("gzip -dcf made >plain && gzip <plain >packed");
        for file in ["made", "plain", "packed"] {
            report(&scene, &[file]).code(1).one_notice(&format!("{file} is {named}"));
        }
    }
    shell(&format!("gzip <{CAPTURES} >once && cat once once >twice && head -c 200 once >cut"));
    assert_eq!(folded(&scene, &["twice"]), folded(&scene, &[CAPTURES, CAPTURES]));
    report(&scene, &["cut"]).code(1).one_notice("cannot read cut");
}

#[test]
fn an_input_is_never_overwritten() {
    let scene = scene_of(&shop());
    symlink(CAPTURES, scene.path("link")).unwrap();
    for output in [CAPTURES, "link"] {
        report(&scene, &[CAPTURES, "-o", output]).code(1).one_notice("one of the files to read");
    }
    let appending = File::options().append(true).open(scene.path(CAPTURES)).unwrap();
    let output =
        scene.stackglot().args(["report", CAPTURES, "-f", "jsonl"]).stdout(appending).output();
    assert_eq!(output.unwrap().status.code(), Some(1));
    assert_eq!(scene.records(), shop());
}

#[test]
fn it_reads_a_pipe_and_is_quiet_when_its_own_is_closed() {
    let scene = scene_of(&shop());
    let mut reading = scene.stackglot().args(["report", "-", "-f", "folded"]).start();
    reading.send(&cpu(&["toy piped"], 4).to_string());
    assert_eq!(reading.finish().success().stdout, "piped 4\n");

    for format in ["summary", "text", "jsonl", "pprof"] {
        let (_, closed) = std::io::pipe().unwrap();
        let mut command = scene.stackglot();
        command.args(["report", CAPTURES, "-f", format]).stdout(closed).stderr(Stdio::piped());
        let output = command.output().unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]), "{format}");
    }
    report(&scene, &[CAPTURES, "-o", "/dev/full"]).code(1).one_notice("No space left");
}

#[test]
fn a_terminal_gets_a_progress_bar_and_no_binary_format() {
    let scene = scene_of(&shop());
    let on_a_terminal = |flags: &str| {
        let line = format!(r#""$STACKGLOT" report {CAPTURES} {flags}"#);
        let mut script = scene.plain("script");
        script.env("STACKGLOT", stackglot().get_program()).env("TERM", "xterm");
        script.args(["--quiet", "--return", "--command", &line, "/dev/null"]).finish()
    };
    assert!(on_a_terminal("-o out.html").success().stdout.contains(" KiB of "));
    assert!(on_a_terminal("-f jfr").code(1).stdout.contains("add `-o FILE`"));
}
