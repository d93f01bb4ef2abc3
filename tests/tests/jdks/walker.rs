//! The native walker, against JVMTI and at every instruction.

use stackglot_tests::stepping::{INTERPRETED_RUNG, no_step_skips_a_frame};
use stackglot_tests::{Jdk, walks};

fn is_right(version: u32) {
    let jdk = &Jdk::get(version);
    walks::agree(jdk, 1_000_000, &[]);
    if version >= 21 {
        walks::agree_on_virtual_threads(jdk, &[]);
    }
    let rungs = [4, 6].map(|rung| format!("-XX:CompileCommand=exclude,Ladder::rung{rung}"));
    for flags in [
        &["-XX:+UseG1GC"][..],
        &["-XX:+UseG1GC", "-XX:TieredStopAtLevel=1", INTERPRETED_RUNG],
        &["-XX:+UseG1GC", &rungs[0], &rungs[1]],
        &["-XX:+UnlockExperimentalVMOptions", "-XX:+UseZGC", INTERPRETED_RUNG],
        &["-XX:+PreserveFramePointer", "-XX:CompileCommand=exclude,Ladder::isStepping"],
    ] {
        no_step_skips_a_frame(jdk, flags);
    }
}

#[test]
fn on_11() {
    is_right(11);
}

#[test]
fn on_26() {
    is_right(26);
}

#[test]
fn on_27() {
    is_right(27);
}

#[test]
fn on_a_release_that_it_has_not_met() {
    is_right(28);
}
