//! `attach`, `detach` and `status`.

use crate::{
    NEIGHBOURS, QUICK, assert_unharmed, command, libraries, on, status, stuck, stuck_with,
};
use stackglot_tests::{
    CAPTURES, Jdk, Launch, POLICY, Scene, Signal, agent, capture_policy, eventually, messages,
    program,
};
use std::fs;
use std::path::PathBuf;

const ATTACH: &str = "attach --policy policy.toml";
const ASKED_FOR: &str = "class = 'java.lang.IllegalStateException'";

fn entries(pid: u32, folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(format!("/proc/{pid}/{folder}")).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

fn open_files(pid: u32) -> Vec<PathBuf> {
    entries(pid, "fd").iter().filter_map(|fd| fd.read_link().ok()).collect()
}

#[test]
fn a_policy_runs_from_attach_to_detach_and_again() {
    for (jdk, flags) in [(17, &NEIGHBOURS[..]), (21, &[]), (25, &["-Xrs"])] {
        let scene = Scene::with_policy(&capture_policy(ASKED_FOR));
        let mut jvm = stuck(&scene, jdk, flags);
        let pid = jvm.pid();
        for round in 1..=2 {
            let attached = on(&scene, pid, ATTACH).success();
            let warns = attached.stderr.contains("-XX:+EnableDynamicAgentLoading");
            assert_eq!(warns, jdk >= 21 && round == 1, "{attached:?}");
            jvm.ask("t");
            let live = eventually("a count", || {
                Some(status(&scene, pid)).filter(|now| now["policies"]["test"]["captured"] != 0)
            });
            assert_eq!(live["attached"], true);
            assert_eq!(live["policy_file"].as_str(), scene.path(POLICY).to_str());
            assert!(on(&scene, pid, "status").success().stdout.contains("\ntest    exception  "));

            on(&scene, pid, "detach").success();
            assert!(!open_files(pid).contains(&scene.path(CAPTURES)));
            jvm.ask("t");
            assert_eq!(status(&scene, pid)["attached"], false);
            assert_eq!(messages(&scene.records()), vec!["asked for"; round], "JDK {jdk}");
        }
        assert_eq!(libraries(pid).len(), 1);
        let warnings = assert_unharmed(jvm).stderr.matches("has been loaded dynamically").count();
        assert_eq!(warnings, usize::from(jdk >= 21));
    }
}

#[test]
fn an_attached_policy_reloads() {
    let scene = Scene::with_policy(&capture_policy("class = 'Nothing'"));
    let mut jvm = stuck(&scene, 17, &[]);
    on(&scene, jvm.pid(), ATTACH).success();
    scene.write(POLICY, "[[policy");
    eventually("the error", || status(&scene, jvm.pid())["last_error"].as_str().map(drop));
    assert!(on(&scene, jvm.pid(), "status").success().stdout.contains("\nlast error  "));
    scene.write(POLICY, capture_policy(ASKED_FOR));
    jvm.wait_for_stderr("reloaded");
    jvm.ask("t");
    scene.wait_for_record(|record| record["exception"]["message"] == "asked for");
    assert_unharmed(jvm);
}

#[test]
fn what_needs_no_agent_loads_none() {
    let scene = Scene::with_policy(&capture_policy("clas = 'Typo'"));
    let jvm = stuck(&scene, 17, &[]);
    let pid = jvm.pid();
    assert!(on(&scene, pid, "status").success().stdout.contains("has no agent"));
    assert!(on(&scene, pid, "detach").success().stdout.contains("has no agent"));
    assert_eq!(status(&scene, pid)["attached"], false);
    on(&scene, pid, ATTACH).code(1).one_notice("policy.toml:9:1");
    on(&scene, pid, "attach --policy absent.toml").code(1).one_notice("cannot read the policy");
    for usage in ["attach --duration soon", "attach --duration 0s", "attach --duration 30"] {
        on(&scene, pid, usage).code(2);
    }
    assert_eq!(libraries(pid), [""; 0]);
    assert!(!PathBuf::from(format!("/tmp/.java_pid{pid}")).exists());
    assert_unharmed(jvm);
}

#[test]
fn a_policy_that_the_agent_refuses_leaves_the_last_one_running() {
    let scene = Scene::with_policy(&capture_policy(ASKED_FOR));
    scene.write("bad.toml", capture_policy("decide = 'no-such-plugin'"));
    let mut jvm = stuck(&scene, 17, &[]);
    let pid = jvm.pid();
    let refuse = || {
        let run = on(&scene, pid, "attach --policy bad.toml").code(1);
        assert!(
            run.stderr.contains("bad.toml:9:") && run.stderr.contains("no-such-plugin"),
            "{run:?}"
        );
    };
    refuse();
    assert_eq!(status(&scene, pid)["attached"], false);
    on(&scene, pid, ATTACH).success();
    refuse();
    jvm.ask("t");
    assert_unharmed(jvm);
    assert_eq!(messages(&scene.records()), ["asked for"]);
}

#[test]
fn a_policy_can_use_the_environment_of_the_jvm() {
    let scene =
        Scene::with_policy(&capture_policy(ASKED_FOR).replace("path = '", "path = '{env:LOGS}/"));
    let mut jvm = stuck_with(scene.plain(Jdk::get(17).java()).env("LOGS", "logs"));
    on(&scene, jvm.pid(), ATTACH).success();
    jvm.ask("t");
    assert_unharmed(jvm);
    assert_eq!(scene.records_in(format!("logs/{CAPTURES}")).len(), 1);
}

#[test]
fn an_agent_from_start_up_is_commanded_in_place_even_if_its_file_is_gone() {
    let scene = Scene::with_policy(&capture_policy(ASKED_FOR));
    let copy = scene.write("lib/libstackglot_agent.so", fs::read(agent()).unwrap());
    let flag = "-agentpath:lib/libstackglot_agent.so=policy=policy.toml,output_dir=.";
    let mut jvm = stuck(&scene, 25, &[flag]);
    assert_eq!(status(&scene, jvm.pid())["policies"]["test"]["on"], "exception");
    fs::remove_file(copy).unwrap();
    on(&scene, jvm.pid(), "detach").success();
    jvm.ask("t");
    assert_eq!(libraries(jvm.pid()).len(), 1);

    scene.write(POLICY, capture_policy(ASKED_FOR).replace("path = '", "path = '../"));
    on(&scene, jvm.pid(), ATTACH).code(1).one_notice("output_dir");
    assert_unharmed(jvm);
    assert_eq!(scene.records().len(), 0);
}

#[test]
fn a_profile_ends_after_its_time_or_at_an_interrupt() {
    let scene = Scene::new();
    let mut jvm = stuck(&scene, 25, &[]);
    jvm.ask("s");
    let timed = on(&scene, jvm.pid(), "attach --duration 1s").success();

    let interrupted = command(&scene, jvm.pid(), "attach --duration 1h").start();
    let running = eventually("samples", || {
        let now = status(&scene, jvm.pid());
        let mut policies = now["policies"].as_object()?.values();
        let is_sampling = now["attached"] == true
            && policies
                .any(|policy| policy["live"] == true && policy["written"].as_u64() > Some(9));
        is_sampling.then_some(now)
    });
    interrupted.signal(Signal::INT);
    for run in [timed, interrupted.finish().success()] {
        let said = run.stdout + &run.stderr;
        assert!(said.contains("Stuck.spin"), "{said}");
        let page = said.split_whitespace().find(|word| word.ends_with(".html")).expect(&said);
        assert!(fs::read_to_string(scene.path(page)).unwrap().contains("Stuck.spin"));
    }
    assert_eq!(status(&scene, jvm.pid())["attached"], false);
    assert!(!PathBuf::from(running["policy_file"].as_str().unwrap()).parent().unwrap().exists());
    assert_unharmed(jvm);
}

#[test]
fn a_profile_survives_the_end_of_its_jvm() {
    let scene = Scene::new();
    let mut jvm = stuck(&scene, 17, &NEIGHBOURS);
    jvm.ask("s");
    let mut profile = command(&scene, jvm.pid(), "attach --duration 1h").start();
    profile.wait_for_stderr("Ctrl-C");
    eventually("samples", || {
        (status(&scene, jvm.pid())["samples"]["walked"].as_u64()? > 9).then_some(())
    });
    assert_unharmed(jvm);
    let run = profile.finish().success();
    assert!((run.stdout + &run.stderr).contains("Stuck.spin"));
}

#[test]
fn the_earlier_policy_returns_when_a_timed_attach_is_killed() {
    let scene = Scene::with_policy(&capture_policy(ASKED_FOR));
    scene.write("brief.toml", "[[policy]]\nname = 'brief'\non = 'mark'\nto = ['stderr']");
    let mut jvm = stuck_with(&mut scene.java_with_agent(&Jdk::get(17), &[]));
    let pid = jvm.pid();
    let runs = |name| {
        (status(&scene, pid)["policy_file"].as_str() == scene.path(name).to_str()).then_some(())
    };
    let brief = command(&scene, pid, "attach --policy brief.toml --duration 1h").start();
    eventually("the brief policy", || runs("brief.toml"));
    brief.signal(Signal::KILL);
    eventually("the first policy", || runs(POLICY));
    jvm.ask("t");
    assert_unharmed(jvm);
    assert_eq!(messages(&scene.records()), ["asked for"]);
}

#[test]
fn a_timed_attach_admits_no_second_and_gives_back_the_last_good_rules() {
    let scene = Scene::with_policy(&capture_policy(ASKED_FOR));
    let mut jvm = stuck_with(&mut scene.java_with_agent(&Jdk::get(17), &[]));
    let mut profile = command(&scene, jvm.pid(), "attach --duration 1h").start();
    profile.wait_for_stderr("Ctrl-C");
    on(&scene, jvm.pid(), "attach --duration 1h").code(1).one_notice("under way");
    scene.write(POLICY, "[[policy");
    profile.signal(Signal::INT);
    profile.finish().success();
    jvm.ask("t");
    assert_unharmed(jvm);
    assert_eq!(messages(&scene.records()), ["asked for"]);
}

const EVERY_HOOK: &str = "rate = '100/s'
[[policy]]\nname = 'cpu'\non = 'cpu'\ninterval = '1ms'\nto = ['out']
[[policy]]\nname = 'wall'\non = 'wall'\nto = ['out']
[[policy]]\nname = 'alloc'\non = 'alloc'\nto = ['out']
[[policy]]\nname = 'lock'\non = 'lock'\nto = ['out']
[[policy]]\nname = 'native'\non = 'jni-error'\nto = ['out']";

/// The first number on a line that starts with `name`.
fn kib_after(name: &str, text: &str) -> u64 {
    let rests = text.lines().filter_map(|line| line.trim_start().strip_prefix(name));
    let mut words = rests.flat_map(|rest| rest.split(|c: char| !c.is_ascii_digit()));
    words.find_map(|word| word.parse().ok()).expect(name)
}

#[test]
fn two_hundred_cycles_change_no_result_and_leave_nothing_behind() {
    const WARM_UP: usize = 40;
    /// Counts, and then KiB. HotSpot keeps an entry for each load. Its compiler's memory comes and goes. What
    /// `malloc` holds in reserve varies by megabytes, and so is given back before each reading.
    const MAX_GROWTH: [(&str, u64); 5] = [
        ("threads", 0),
        ("descriptors", 0),
        ("metaspace", 256),
        ("malloc", 1536),
        ("resident", 4096),
    ];

    let scene = Scene::with_policy(&capture_policy(EVERY_HOOK));
    let mut java = scene.plain(Jdk::get(25).java());
    java.args(QUICK).args(["-Xms32m", "-Xmx32m", "-XX:+AlwaysPreTouch"]);
    java.args(["-XX:-UseDynamicNumberOfCompilerThreads", "-cp", &program("attach"), "Ledger"]);
    let mut jvm = java.start();
    let (pid, sum) = (jvm.pid(), jvm.ask(""));
    let mut cycle = |times| {
        for _ in 0..times {
            on(&scene, pid, ATTACH).success();
            on(&scene, pid, "detach").success();
        }
        assert_eq!(jvm.ask(""), sum);
        let [_, info] = ["System.trim_native_heap", "VM.info"].map(|command| {
            let mut jcmd = scene.plain(Jdk::get(25).tool("jcmd"));
            jcmd.args([&pid.to_string(), command]).finish().success().stdout
        });
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        [
            entries(pid, "task").len() as u64,
            entries(pid, "fd").len() as u64,
            kib_after("Metaspace", &info),
            kib_after("C-Heap outstanding allocations", &info),
            kib_after("RssAnon", &status),
        ]
    };
    let (before, after) = (cycle(WARM_UP), cycle(200 - WARM_UP));
    for ((what, most), (before, after)) in MAX_GROWTH.into_iter().zip(before.into_iter().zip(after))
    {
        assert!(after <= before + most, "{what} grew from {before} to {after}");
    }
    assert!(scene.records().iter().any(|record| record["trigger"] == "exception"));
    jvm.finish().success();
}
