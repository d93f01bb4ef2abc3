//! aarch64, under QEMU. `scripts/test-aarch64` builds for it and runs this.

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
