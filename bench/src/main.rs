//! Runs each benchmark beside its peer, and prints the tables of `docs/performance.md`.
//!
//! `scripts/bench [NAME]...` builds what they need. With no name, all run.

mod exceptions;
mod figures;
mod ruby;
mod start_up;
mod walks;

use stackglot_tests::{Jdk, program_with, repository};
use std::process::ExitCode;

const BENCHMARKS: [(&str, fn()); 5] = [
    ("walks", walks::run),
    ("exceptions", exceptions::costs),
    ("verdicts", exceptions::verdicts),
    ("start-up", start_up::run),
    ("ruby", ruby::run),
];

/// The oldest and the newest.
fn jdks() -> [Jdk; 2] {
    [17, 25].map(Jdk::get)
}

fn classes() -> String {
    program_with(repository().join("bench/programs"), &Jdk::get(17), &[])
}

fn main() -> ExitCode {
    let (wanted, names): (Vec<String>, _) =
        (std::env::args().skip(1).collect(), BENCHMARKS.map(|(name, _)| name));
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("no benchmark is named `{unknown}`; there are: {}", names.join(", "));
        return ExitCode::from(2);
    }
    for (name, run) in BENCHMARKS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            run();
        }
    }
    ExitCode::SUCCESS
}
