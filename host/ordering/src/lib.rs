//! Runs the other crates' lock-free structures under `loom`, which tries each interleaving, and each older value
//! that a load may give on a weakly ordered processor. There are only tests here.
//!
//! A module includes the real source file, as `build.rs` has left it. What such a file imports from its own crate
//! is at the same path here.
#![cfg(test)]
#![forbid(unsafe_code)]
#![expect(dead_code, reason = "a test uses only a part of its file")]

macro_rules! include_source {
    ($file:literal) => {
        include!(concat!(env!("OUT_DIR"), "/", $file));
    };
}

mod address_cache;
mod deadline;
mod fakes;
mod hold;
mod ledger;
mod os;
mod places;
mod queue;

mod counts {
    include_source!("counts.rs");
}

mod weight {
    include_source!("weight.rs");
}

use fakes::{decide, fault, frames, job, rate, rule_set};

/// Runs `work` on another of loom's threads.
fn spawn_with<S: 'static, T: 'static>(
    shared: &std::sync::Arc<S>,
    work: impl FnOnce(&S) -> T + 'static,
) -> loom::thread::JoinHandle<T> {
    let shared = shared.clone();
    loom::thread::spawn(move || work(&shared))
}
