//! aarch64, under QEMU. `scripts/test-aarch64` builds for it and runs this.

#[path = "sandbox/frame_values.rs"]
mod frame_values;
#[path = "jdks/triggers.rs"]
mod triggers;

use stackglot_tests::split::Language;
use stackglot_tests::stepping::{INTERPRETED_RUNG, no_step_skips_a_frame};
use stackglot_tests::*;

const G1: &str = "-XX:+UseG1GC";
const SIGNED: &str = "-XX:UseBranchProtection=pac-ret";

#[test]
fn walks_equal_jvmtis_on_17() {
    walks::agree(&Jdk::emulated(17, Emulator::Process(4)), 100_000, &[]);
}

#[test]
fn walks_equal_jvmtis_on_21_with_large_pages() {
    let jdk = &Jdk::emulated(21, Emulator::Process(64));
    walks::agree(jdk, 100_000, &[]);
    walks::agree_on_virtual_threads(jdk, &[]);
}

#[test]
fn walks_equal_jvmtis_on_25_with_signed_return_addresses() {
    let jdk = &Jdk::emulated(25, Emulator::Process(4));
    walks::agree(jdk, 100_000, &[SIGNED]);
    walks::agree_on_virtual_threads(jdk, &[SIGNED]);
}

fn machine(version: u32) -> Jdk {
    Jdk::emulated(version, Emulator::Machine(if version == 21 { 16 } else { 4 }))
}

#[test]
fn steps_in_c2s_code() {
    no_step_skips_a_frame(&machine(17), &["-XX:+UseZGC"]);
    no_step_skips_a_frame(&machine(25), &[G1, SIGNED]);
}

#[test]
fn steps_in_c1s_code() {
    no_step_skips_a_frame(&machine(21), &[G1, "-XX:TieredStopAtLevel=1", INTERPRETED_RUNG]);
}

#[test]
fn steps_into_the_interpreter_and_out_of_it() {
    no_step_skips_a_frame(&machine(25), &["-XX:+UseZGC", SIGNED, INTERPRETED_RUNG]);
    let rungs = [4, 6].map(|rung| format!("-XX:CompileCommand=exclude,Ladder::rung{rung}"));
    let native = "-XX:CompileCommand=exclude,Ladder::isStepping";
    no_step_skips_a_frame(&machine(17), &[G1, &rungs[0], &rungs[1], native]);
}

fn finds_the_split(language: Language, version: u32, flags: &[&str]) {
    let split = language.profile(
        &machine(version),
        &[],
        &[flags, &["-Dphase=20000", "-Dslowdown=20"]].concat(),
    );
    println!("{language:?} on {version}: {split:.2?}");
    assert!(split.error() <= 3.0 && split.unknown < 2.0 && split.impossible.is_empty());
}

#[test]
fn interpreted_ruby_is_profiled_on_17() {
    finds_the_split(Language::InterpretedRuby, 17, &[G1]);
}

#[test]
fn interpreted_ruby_is_profiled_on_21() {
    finds_the_split(Language::InterpretedRuby, 21, &[G1]);
}

#[test]
fn interpreted_ruby_is_profiled_on_25() {
    finds_the_split(Language::InterpretedRuby, 25, &[G1, SIGNED]);
}

#[test]
fn a_frames_variables_are_right_or_missing() {
    frame_values::are_right_or_missing(&machine(17), &[G1]);
    frame_values::are_right_or_missing(&machine(21), &[G1, "-XX:TieredStopAtLevel=1"]);
    frame_values::are_right_or_missing(&machine(25), &["-XX:+UseZGC", SIGNED]);
}

#[test]
fn lua_is_profiled_by_its_frames_variables() {
    finds_the_split(Language::InterpretedLua, 25, &[G1]);
}

#[test]
fn every_trigger_fires() {
    for jdk in [17, 21, 25].map(machine) {
        let scene = triggers::scene();
        let java = scene.java_with_agent(&jdk, &[]);
        let mut shell = scene.plain("sh");
        shell.args(["-c", "sleep 20 | \"$@\"", "sh"]).arg(jdk.java()).args(java.get_args());
        let run =
            jdk.finish(&scene, shell.args(["-cp", &triggers::classes(), "Triggers"])).success();
        assert_eq!(run.notices(), [""; 0]);
        assert!(triggers::have_all_fired(&scene, &["cpu", "wall", "alloc"]), "{jdk}");
        assert!(triggers::native_walks(&scene, &run) > 0);
    }
}

/// The JVM starts with no agent.
fn a_late_dump_has_rubys_frames(version: u32) {
    let (scene, jdk) = (Scene::new(), machine(version));
    let script = format!(
        "sleep 1000 | {java} -cp {jruby} org.jruby.Main --disable-gems -X-C {program} >told &\n\
         until grep -q busy told && grep -q idle told; do sleep 1; done\n\
         {stackglot} dump --json $! && cat told >&2",
        java = jdk.java().display(),
        jruby = runtime("jruby-9.4"),
        program = programs().join("jdks/shop.rb").display(),
        stackglot = Emulator::stackglot().display(),
    );
    let run = jdk.finish(&scene, scene.plain("sh").args(["-c", &script])).success();
    let threads: Vec<Value> = run.stdout.lines().map(|line| line.parse().unwrap()).collect();
    for name in ["busy", "idle"] {
        let thread = threads.iter().find(|record| record["thread"]["name"] == name).unwrap();
        assert_eq!(Some(shop::own_frames(thread)), shop::told(&run.stderr, name), "{name}");
    }
}

#[test]
fn a_late_dump_is_right_on_17() {
    a_late_dump_has_rubys_frames(17);
}

#[test]
fn a_late_dump_is_right_on_21() {
    a_late_dump_has_rubys_frames(21);
}

#[test]
fn a_late_dump_is_right_on_25() {
    a_late_dump_has_rubys_frames(25);
}
