//! Which plugins a policy file lets in.

use crate::toy::{In, PICKY, Toy};
use crate::{alphabet, await_top, policy, top};
use stackglot_tests::{Finished, Jdk, Launch, POLICY, Scene, program};
use std::fs;

fn sha256(scene: &Scene, file: &str) -> String {
    scene.plain("sha256sum").arg(file).finish().success().stdout[..64].to_owned()
}

fn check(scene: &Scene) -> Finished {
    scene.stackglot().args(["check", POLICY]).finish()
}

#[test]
fn unlisted_and_disabled_plugins_stay_out() {
    let tables = "[plugin.listed]\n[plugin.disabled]\nenabled = false";
    let scene = Scene::with_policy(&format!("unlisted_plugins = 'refuse'\n{}", policy(tables)));
    Toy::language("listed", "a").install(&scene);
    Toy::language("disabled", "b").install(&scene);
    Toy::language("stranger", "c").install(&scene);
    let named = Toy::language("named", "d").declares("class_files = true");
    scene.write("named.wasm", named.bytes());
    scene.write("plugins/.half-copied.wasm", "junk");
    scene.write("plugins/notes.txt", "junk");

    let mut java = scene.run_with(&["--plugin", "named.wasm"], Jdk::get(17).java());
    let mut jvm = java.args(["-cp", &program("Alphabet"), "Alphabet"]).start();
    assert_eq!(top(&scene, &mut jvm)[..4], ["listed", "Alphabet.b", "Alphabet.c", "named"]);
    let finished = jvm.finish().success();
    assert!(finished.one_notice("`stranger`").ends_with("add a [plugin.stranger] table"));
    assert!(finished.one_notice("`named`").contains("runs without `class-files`"));
    assert_eq!(finished.notices().len(), 2, "{}", finished.stderr);
}

#[test]
fn only_the_pinned_file_runs() {
    let scene = Scene::new();
    Toy::language("toy", "a").text("pinned").install(&scene);
    let pin =
        |digest: &str| scene.write(POLICY, policy(&format!("[plugin.toy]\nsha256 = '{digest}'")));
    pin(&sha256(&scene, "plugins/toy.wasm"));
    let mut jvm = alphabet(&scene, 25, &[]);
    assert_eq!(top(&scene, &mut jvm)[0], "pinned");

    Toy::language("toy", "a").text("other").install(&scene);
    let other = sha256(&scene, "plugins/toy.wasm");
    jvm.wait_for_stderr(&format!("its sha256 is {other}"));
    assert_eq!(top(&scene, &mut jvm)[0], "pinned");
    pin(&"0".repeat(64));
    await_top(&scene, &mut jvm, &["Alphabet.a"]);
    pin(&other);
    await_top(&scene, &mut jvm, &["other"]);
    jvm.finish().success();
}

#[test]
fn priority_settles_who_gets_a_frame() {
    let scene = Scene::with_policy(&policy("[plugin.second]\npriority = 1"));
    Toy::language("first", "ab").install(&scene);
    Toy::language("second", "a").install(&scene);
    let mut jvm = alphabet(&scene, 17, &[]);
    assert_eq!(top(&scene, &mut jvm)[..2], ["second", "first"]);
    scene.write(POLICY, policy("[plugin.second]\npriority = -1"));
    await_top(&scene, &mut jvm, &["first", "first"]);
    jvm.finish().success();
}

#[test]
fn a_bundled_plugin_is_replaced_only_with_a_table_and_leaves_no_grant() {
    let scene = Scene::with_policy(&policy(""));
    let plan = "read.it = { thread_local = 'Alphabet$State', path = 'secret' }";
    Toy::language("clojure", "a").text("impostor").declares("class_files = true").install(&scene);
    Toy::language("jruby", "b").declares(plan).install(&scene);
    let mut jvm = alphabet(&scene, 25, &[]);
    assert_eq!(top(&scene, &mut jvm)[..2], ["Alphabet.a", "Alphabet.b"]);
    jvm.wait_for_stderr("to replace it, add a [plugin.clojure] table");
    scene.write(POLICY, policy("[plugin.clojure]\n[plugin.jruby]"));
    await_top(&scene, &mut jvm, &["impostor"]);
    let finished = jvm.finish().success();
    assert!(finished.one_notice("runs without `heap`").contains("`jruby`"));
}

#[test]
fn of_two_files_with_one_name_the_one_in_use_stays() {
    let scene = Scene::with_policy(&policy(""));
    Toy::language("toy", "a").text("incumbent").install(&scene);
    let mut jvm = alphabet(&scene, 17, &[]);
    assert_eq!(top(&scene, &mut jvm)[0], "incumbent");
    scene.write("plugins/A.WASM", Toy::language("toy", "a").text("rival").bytes());
    assert!(jvm.wait_for_stderr("toy.wasm has the same name").contains("A.WASM"));
    assert_eq!(top(&scene, &mut jvm)[0], "incumbent");
    fs::remove_file(scene.path("plugins/toy.wasm")).unwrap();
    await_top(&scene, &mut jvm, &["rival"]);
    jvm.finish().success();
}

#[test]
fn a_rejected_config_keeps_the_last_good_rules() {
    let scene = Scene::with_policy(&policy(""));
    Toy::language("picky", "a").text("no keys").with(In::Configure, PICKY).install(&scene);
    let mut jvm = alphabet(&scene, 17, &[]);
    let before = top(&scene, &mut jvm);
    scene.write(POLICY, policy("depth = 1\n[plugin.picky]\nconfig.key = 1"));
    jvm.wait_for_stderr("rejects its `config`: no keys");
    assert_eq!(top(&scene, &mut jvm), before);
    jvm.finish().success();
}

#[test]
fn a_sleeping_plugins_config_is_judged_by_check_or_when_it_wakes() {
    let scene = Scene::with_policy(&policy("[plugin.picky]\nconfig.key = 1"));
    let picky = Toy::language("picky", "a").text("no keys").with(In::Configure, PICKY);
    picky.declares("wakes = ['Alphabet$Failure']").install(&scene);
    let checked = check(&scene).code(1).stderr;
    assert!(checked.contains("policy.toml:") && checked.contains("no keys"), "{checked}");

    let mut jvm = alphabet(&scene, 17, &[]);
    assert_eq!(top(&scene, &mut jvm)[0], "Alphabet.a");
    assert!(
        jvm.finish().success().one_notice("`picky`").ends_with("rejects its `config`: no keys")
    );
}

#[test]
fn check_names_every_problem() {
    let scene = Scene::with_policy(&policy("[plugin.frist-seen]\n[plugin.absent]"));
    scene.write("plugins/plain.wasm", wat::parse_str("(module)").unwrap());
    Toy::language("Capital", "a").install(&scene);
    Toy::language("asleep", "a")
        .declares("wakes = ['No']")
        .with(In::Configure, "(unreachable)")
        .install(&scene);
    let lacking = Toy::language("lacking", "a");
    lacking
        .declares("owns.classes = ['X']\nexceptions = [{ class = 'X', complete = '<init>' }]")
        .install(&scene);
    let bloated = format!("(func (local {}) {})", "i32 ".repeat(40_000), "(block)".repeat(1000));
    Toy::language("bloated", "a").with(In::Items, &bloated).install(&scene);
    scene.plain("mkfifo").arg("plugins/pipe.wasm").finish().success();
    let stderr = check(&scene).code(1).stderr;
    for problem in [
        "did you mean `first-seen`?",
        "there is no plugin named `absent`",
        "plain.wasm is not loaded: it has no `stackglot-interface` section",
        "Capital.wasm is not loaded: its manifest is wrong",
        "in its start-up, it stopped with a wasm trap",
        "calls for `exceptions.name-exception`, which it does not export",
        "locals times bytes in one function",
        "pipe.wasm is not loaded: it is not a regular file",
    ] {
        assert!(stderr.contains(problem), "no {problem:?} in:\n{stderr}");
    }
}

#[test]
fn sleeping_plugins_start_no_engine() {
    let scene = Scene::with_policy(&policy(""));
    Toy::language("asleep", "a").declares("wakes = ['No']").install(&scene);
    let mut jvm = alphabet(&scene, 25, &[]);
    let has_ticker = |pid: u32| {
        let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap();
        let mut names = threads.flat_map(|thread| fs::read_to_string(thread?.path().join("comm")));
        names.any(|name| name == "stackglot-tick\n")
    };
    assert_eq!(top(&scene, &mut jvm)[0], "Alphabet.a");
    assert!(!has_ticker(jvm.pid()));
    Toy::language("awake", "a").install(&scene);
    await_top(&scene, &mut jvm, &["awake"]);
    assert!(has_ticker(jvm.pid()));
    jvm.finish().success();
}
