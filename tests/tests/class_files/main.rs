//! The class files that plugins and locals get.

mod metaspace;
mod rebuilt;
mod running;

use stackglot_tests::Jdk;

const JVMTI: &[&str] = &["walker=jvmti"];

#[test]
fn files_equal_the_originals_on_17() {
    rebuilt::equal_the_originals(&Jdk::get(17), &["-Xcheck:jni"]);
}

#[test]
fn files_equal_the_originals_on_21() {
    let flags = ["-Xshare:off", "-XX:+UseZGC", "-XX:+ZGenerational"];
    rebuilt::equal_the_originals(&Jdk::get(21), &flags);
}

#[test]
fn files_equal_the_originals_on_25() {
    rebuilt::equal_the_originals(&Jdk::get(25), &["-XX:+UseCompactObjectHeaders"]);
}

#[test]
fn a_debuggers_breakpoints_are_left_out() {
    rebuilt::leave_out_breakpoints(&Jdk::get(21));
}

#[test]
fn another_agents_code_is_described_whichever_is_loaded_first() {
    Jdk::all().iter().for_each(running::follow_a_rewriting_agent);
}

#[test]
fn code_that_was_rewritten_before_a_late_attach_is_described() {
    running::follow_a_rewrite_before_an_attach(&Jdk::get(21));
}

#[test]
fn an_obsolete_frame_has_the_variables_of_its_own_version() {
    for jdk in Jdk::all() {
        assert_eq!(running::follow_redefinitions(&jdk, "redefined", &[]), 40, "{jdk}");
    }
}

#[test]
fn through_jvmti_an_obsolete_frame_never_has_those_of_another() {
    running::follow_redefinitions(&Jdk::get(21), "redefined", JVMTI);
}

#[test]
fn a_redefinition_in_the_middle_of_a_capture_gives_no_wrong_variable() {
    assert!(running::follow_redefinitions(&Jdk::get(25), "racing", &[]) > 0);
    // JVMTI cannot tell the first version's frames from later ones, so these may all lack their variables.
    running::follow_redefinitions(&Jdk::get(25), "racing", JVMTI);
}

#[test]
fn a_class_that_is_unloaded_at_once_has_its_variables() {
    Jdk::all().iter().for_each(running::outlast_their_class);
}

#[test]
fn through_jvmti_hidden_methods_are_known() {
    Jdk::all().iter().for_each(|jdk| running::hidden_frames_are_left_out(jdk, JVMTI));
}
