//! A sample at every instruction of generated code.

use stackglot_tests::Jdk;
use stackglot_tests::stepping::{INTERPRETED_RUNG, no_step_skips_a_frame};

#[test]
fn in_c2s_code() {
    no_step_skips_a_frame(&Jdk::get(17), &["-XX:+UseZGC"]);
    no_step_skips_a_frame(&Jdk::get(25), &["-XX:+UseG1GC"]);
}

#[test]
fn in_c1s_code() {
    no_step_skips_a_frame(
        &Jdk::get(21),
        &["-XX:+UseG1GC", "-XX:TieredStopAtLevel=1", INTERPRETED_RUNG],
    );
}

#[test]
fn into_the_interpreter_and_out_of_it() {
    no_step_skips_a_frame(&Jdk::get(25), &["-XX:+UseZGC", INTERPRETED_RUNG]);
    let rungs = [4, 6].map(|rung| format!("-XX:CompileCommand=exclude,Ladder::rung{rung}"));
    no_step_skips_a_frame(&Jdk::get(21), &["-XX:+UseG1GC", &rungs[0], &rungs[1]]);
}

#[test]
fn through_a_native_method_that_has_no_wrapper() {
    let flags = ["-XX:+PreserveFramePointer", "-XX:CompileCommand=exclude,Ladder::isStepping"];
    no_step_skips_a_frame(&Jdk::get(25), &flags);
}
