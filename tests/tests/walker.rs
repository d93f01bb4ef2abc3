//! The native walker against JVMTI's `GetStackTrace`, over a million captures on each JDK.

use stackglot_tests::{Jdk, walks};

#[test]
fn on_jdk_17() {
    walks::agree(&Jdk::get(17), 1_000_000, &[]);
}

#[test]
fn on_jdk_21() {
    walks::agree(&Jdk::get(21), 1_000_000, &[]);
}

#[test]
fn on_jdk_25() {
    walks::agree(&Jdk::get(25), 1_000_000, &[]);
}

#[test]
fn virtual_threads_agree_before_and_after_they_yield() {
    [21, 25].map(Jdk::get).iter().for_each(|jdk| walks::agree_on_virtual_threads(jdk, &[]));
}
