//! Under `ulimit -v`, the JVM keeps what it needs.

use crate::toy::{In, Toy};
use stackglot_tests::{Finished, Jdk, Launch, POLICY, Scene, agent, capture_policy, program};
use std::process::Command;

const THREADS: &str = "100";
const SMALL_JVM: [&str; 4] = [
    "-Xmx256m",
    "-XX:CompressedClassSpaceSize=64m",
    "-XX:ReservedCodeCacheSize=48m",
    "-XX:ActiveProcessorCount=2",
];

fn scene(plugin: &Toy) -> Scene {
    let scene = Scene::with_policy(
        "plugin_dirs = ['plugins']\n\
         [[policy]]\nname = 'test'\non = 'exception'\nclass = 'Crowd$Failure'\ntrace = 'guest'\n",
    );
    plugin.install(&scene);
    scene
}

struct Run {
    finished: Finished,
    /// `VmSize` in MiB, before and after each thread has thrown.
    before: u64,
    after: u64,
    top: String,
}

fn limited_java(scene: &Scene, jdk: &Jdk, limit_mib: Option<u64>, with_agent: bool) -> Command {
    let limit = limit_mib.map_or("unlimited".to_owned(), |mib| (mib << 10).to_string());
    let mut shell = scene.plain("sh");
    // With more arenas, whether a JVM fits a limit is partly chance.
    shell.env("MALLOC_ARENA_MAX", "2");
    shell.args(["-c", &format!(r#"ulimit -c 0; ulimit -v {limit}; exec "$@""#), "sh"]);
    shell.arg(jdk.java()).args(SMALL_JVM);
    shell.args(with_agent.then(|| format!("-agentpath:{}=policy={POLICY}", agent().display())));
    shell.args(["-cp", &program("sandbox")]);
    shell
}

#[track_caller]
fn run(scene: &Scene, jdk: &Jdk, limit_mib: Option<u64>, with_agent: bool) -> Run {
    let finished =
        limited_java(scene, jdk, limit_mib, with_agent).args(["Crowd", THREADS]).finish().success();
    let words: Vec<_> = finished.stdout.split_whitespace().collect();
    let (before, after) = (words[0].parse().unwrap(), words[1].parse().unwrap());
    Run { before, after, top: words[2].to_owned(), finished }
}

#[test]
fn the_agent_stays_off_where_the_jvm_only_just_fits() {
    let scene = scene(&Toy::language("toy", "a"));
    for jdk in Jdk::all() {
        let alone = run(&scene, &jdk, None, false).after;
        let tight = run(&scene, &jdk, Some(alone + 48), true);
        tight.finished.one_notice("the agent stays off");
        assert_eq!(tight.top, "a");
        assert_eq!(run(&scene, &jdk, Some(alone + 500), true).top, "toy");
    }
}

#[test]
fn a_plugin_that_would_take_more_than_its_share_is_set_aside() {
    let memories = "(memory 32)".to_owned() + &"(memory 1)".repeat(14);
    let scene =
        scene(&Toy::language("greedy", "a").with(In::Items, &memories).with(In::Transform, ""));
    let jdk = Jdk::get(21);
    let limit = run(&scene, &jdk, None, false).after + 500;
    let limited = run(&scene, &jdk, Some(limit), true);
    assert!(limited.finished.one_notice("`greedy`").contains("`ulimit -v`"));
    assert!(limited.after < limit - 350, "{} of {limit}", limited.after);
    assert_eq!(run(&scene, &jdk, None, true).finished.notices(), [""; 0]);
}

#[test]
fn a_thread_that_called_a_plugin_keeps_nothing_mapped() {
    let run = run(&scene(&Toy::language("toy", "a")), &Jdk::get(25), None, true);
    assert_eq!(run.top, "toy");
    // A signal stack for each thread would be 25 MiB.
    assert!(run.after < run.before + 10, "from {} to {}", run.before, run.after);
}

#[test]
fn captures_go_on_while_the_application_has_used_it_all() {
    let scene = Scene::with_policy(&capture_policy("class = 'Full$Failure'\ndepth = 1000"));
    scene.compile_library("sandbox", "full");
    let mut java = limited_java(&scene, &Jdk::get(17), Some(1500), true);
    // A JIT compiler that finds no memory ends the JVM.
    java.env("MALLOC_ARENA_MAX", "1").args(["-Xint", "-XX:+UseSerialGC", "Full"]);
    assert_eq!(java.arg(scene.path("libfull.so")).finish().success().stdout, "survived\n");
    assert_eq!(scene.records().len(), 40);
}
