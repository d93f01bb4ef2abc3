//! Dumps of a Java program whose threads are stuck.

use crate::{NEIGHBOURS, assert_unharmed, jcmd, on, records, stuck, stuck_with, thread};
use stackglot_tests::{Jdk, Launch, Scene, Value, json, stackglot};
use std::collections::BTreeSet;

/// The name of the thread that holds what this one waits for.
fn waits_for<'a>(records: &'a [Value], name: &str) -> &'a Value {
    &thread(records, name)["frames"][0]["locks"][0]["owner"]["name"]
}

fn agrees_with_the_jvm(jdk: u32, flags: &[&str]) -> Scene {
    let scene = Scene::new();
    let jvm = stuck(&scene, jdk, flags);
    let dump = records(on(&scene, jvm.pid(), "dump --json"));
    assert!(dump.iter().all(|record| record["trigger"] == "dump" && record["pid"] == jvm.pid()));
    let printed = jcmd::assert_agrees(&scene, jdk, jvm.pid(), &dump);

    let pairs = [("blocked", "holder"), ("parked", "keeper"), ("onlooker", "diner-a")];
    for (waiter, owner) in pairs.into_iter().chain([("diner-b", "diner-c")]) {
        assert_eq!(waits_for(&dump, waiter), owner, "JDK {jdk}");
    }
    let cycle = printed.split("Found one Java-level deadlock").nth(1).unwrap();
    let theirs: BTreeSet<_> = cycle.lines().filter_map(|line| line.strip_suffix("\":")).collect();
    let stuck = dump.iter().filter(|record| record["thread"]["deadlocked"] == true);
    let ours = stuck.map(|record| format!("\"{}", record["thread"]["name"].as_str().unwrap()));
    assert_eq!(ours.collect::<BTreeSet<_>>(), theirs.iter().map(|name| name.to_string()).collect());
    assert_unharmed(jvm);
    scene
}

#[test]
fn frames_locks_and_deadlocks_are_those_of_jcmd() {
    for jdk in [17, 21, 25] {
        agrees_with_the_jvm(jdk, &["-Xcheck:jni"]);
    }
}

#[test]
fn they_are_the_same_beside_a_debugger_and_a_recording() {
    for jdk in [17, 25] {
        let scene = agrees_with_the_jvm(jdk, &NEIGHBOURS);
        scene
            .plain(Jdk::get(jdk).tool("jfr"))
            .args(["summary", "recording.jfr"])
            .finish()
            .success();
    }
}

#[test]
fn threads_that_take_turns_at_a_lock_are_not_deadlocked() {
    let scene = Scene::new();
    let mut jvm = stuck(&scene, 25, &[]);
    jvm.ask("q");
    let dumps = (0..30).flat_map(|_| records(on(&scene, jvm.pid(), "dump --json --thread turn-*")));
    let waiting: Vec<_> =
        dumps.filter(|record| record["frames"][0]["locks"][0]["owner"].is_object()).collect();
    assert!(waiting.len() > 10, "only {} were seen to wait", waiting.len());
    assert_eq!(waiting.iter().find(|record| record["thread"]["deadlocked"] == true), None);
    assert_unharmed(jvm);
}

#[test]
fn the_text_leads_with_the_deadlock_and_then_the_busiest_thread() {
    let scene = Scene::new();
    let mut jvm = stuck(&scene, 25, &[]);
    jvm.ask("s");
    let text = on(&scene, jvm.pid(), "dump").success().stdout;
    let parts: Vec<_> = text.split("\n\n").collect();
    assert!(parts[1].starts_with("Deadlock:\n  \"diner-a\""), "{text}");
    assert_eq!(parts[1].matches("held by \"diner-").count(), 3, "{text}");
    assert!(parts[2].starts_with("thread \"spinner\""), "{text}");
    assert!(text.contains("\n20 threads, WAITING\n  \"pool-0\""), "{text}");
    assert!(text.contains("- waits to lock Stuck$Outer@"), "{text}");
    assert!(text.contains(r#""odd \u{1b}[2J\n😀""#) && !text.contains('\x1b'), "{text}");

    let on_a_terminal = |no_color: &str| {
        let line = format!("'{}' dump {}", stackglot().get_program().display(), jvm.pid());
        let mut script = scene.plain("script");
        script.env("TERM", "xterm").env("NO_COLOR", no_color);
        script
            .args(["--quiet", "--return", "--command", &line, "/dev/null"])
            .finish()
            .success()
            .stdout
    };
    assert!(on_a_terminal("").contains("\x1b[1;31mDeadlock:"));
    assert!(!on_a_terminal("1").contains('\x1b'));
    assert_unharmed(jvm);
}

#[test]
fn threads_are_chosen_by_name_and_show_their_locals_on_request() {
    let scene = Scene::new();
    let jvm = stuck(&scene, 17, &[]);
    let count = |line| records(on(&scene, jvm.pid(), line)).len();
    assert_eq!(count("dump --json --thread pool-1?"), 10);
    assert_eq!(count("dump --json --thread !pool-*"), count("dump --json") - 20);
    on(&scene, jvm.pid(), "dump --thread nobody").success().one_notice("no thread matches");

    let locals = |line| {
        let dump = records(on(&scene, jvm.pid(), line));
        let mut frames = thread(&dump, "shopper")["frames"].as_array().unwrap().iter();
        frames.find(|frame| frame["function"] == "Stuck.pay").unwrap()["locals"].clone()
    };
    let expected = json!({
        "customer": {"value": "\"Ada\""},
        "amount": {"value": "42"},
        "password": {"state": "redacted"},
    });
    assert_eq!(locals("dump --json --locals"), expected);
    assert_eq!(locals("dump --json"), Value::Null);
    let text = on(&scene, jvm.pid(), "dump --locals --thread shopper").success().stdout;
    assert!(text.contains(" amount = 42\n") && !text.contains("hunter2"), "{text}");
    assert_unharmed(jvm);
}

#[test]
fn no_dump_lifts_a_ban_on_locals() {
    let scene = Scene::with_policy("# No policy.");
    let jvm = stuck_with(&mut scene.java_with_agent(&Jdk::get(17), &["locals=off"]));
    let run = on(&scene, jvm.pid(), "dump --locals --thread shopper");
    run.one_notice("locals=off");
    assert!(!run.stdout.contains("Ada"), "{}", run.stdout);
    assert_unharmed(jvm);
}
