//! Class files, where a `jmethodID` is no pointer and the JVM's tables have moved.

#[path = "../class_files/rebuilt.rs"]
mod rebuilt;
#[path = "../class_files/running.rs"]
mod running;

use stackglot_tests::Jdk;

#[test]
fn files_equal_the_originals() {
    for jdk in [26, 27].map(Jdk::get) {
        rebuilt::equal_the_originals(&jdk, &[]);
        rebuilt::leave_out_breakpoints(&jdk);
    }
}

#[test]
fn locals_are_those_of_the_code_that_ran() {
    for jdk in [26, 27].map(Jdk::get) {
        running::follow_a_rewriting_agent(&jdk);
        running::follow_a_rewrite_before_an_attach(&jdk);
        running::follow_redefinitions(&jdk, "redefined", &[]);
        running::outlast_their_class(&jdk);
    }
}

#[test]
fn hidden_methods_are_known() {
    for jdk in [26, 27].map(Jdk::get) {
        running::hidden_frames_are_left_out(&jdk, &[]);
    }
}
