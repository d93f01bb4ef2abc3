//! Class files, on JDKs whose tables differ from those of 17 to 25.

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
fn files_equal_the_originals_on_11() {
    rebuilt::equal_the_originals(&Jdk::get(11), &["-Xcheck:jni"]);
    rebuilt::leave_out_breakpoints(&Jdk::get(11));
}

#[test]
fn files_equal_the_originals_on_8() {
    rebuilt::equal_the_originals(&Jdk::get(8), &[]);
}

#[test]
fn locals_are_those_of_the_code_that_ran() {
    for jdk in [11, 26, 27].map(Jdk::get) {
        running::follow_a_rewriting_agent(&jdk);
        running::follow_redefinitions(&jdk, "redefined", &[]);
        running::outlast_their_class(&jdk);
    }
    [11, 26, 27].map(Jdk::get).iter().for_each(running::follow_a_rewrite_before_an_attach);
}

#[test]
fn hidden_methods_are_known() {
    for jdk in [11, 26, 27].map(Jdk::get) {
        running::hidden_frames_are_left_out(&jdk, &[]);
    }
}
