//! Seeded runs of `proptest`, for properties that must hold whatever a parser is given.
//!
//! A test runs a few cases, always the same ones. `scripts/fuzz` runs many more, from another seed.

pub mod corpus;
pub mod plugin;
pub mod strategy;

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngAlgorithm, RngSeed, TestRunner};
use std::cell::Cell;

const SCALE: &str = "STACKGLOT_FUZZ_SCALE";
const SEED: &str = "STACKGLOT_FUZZ_SEED";

/// Runs `case` on `count` values of `input`, and returns the share that it answered `true`. A test asserts
/// on that share, so that input which is always refused at its first byte cannot pass for coverage.
pub fn cases<S: Strategy>(count: u32, input: S, case: impl Fn(S::Value) -> bool) -> f64 {
    let (seed, scale) = (setting(SEED, 0), setting(SCALE, 1));
    let cases = count.saturating_mul(scale.try_into().unwrap_or(u32::MAX));
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(seed),
        // The default is several times slower in a debug build.
        rng_algorithm: RngAlgorithm::XorShift,
        failure_persistence: None,
        // A property that can afford only a few cases can afford only a few attempts to shrink one.
        max_shrink_iters: 4 * count,
        ..Config::default()
    };
    let accepted = Cell::new(0);
    let outcome = TestRunner::new(config).run(&input, |value| {
        accepted.set(accepted.get() + u32::from(case(value)));
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("{failure}\nto repeat it: scripts/fuzz {scale} {seed}");
    }
    f64::from(accepted.get()) / f64::from(cases)
}

fn setting(name: &str, default: u64) -> u64 {
    let number = |text: String| text.parse().unwrap_or_else(|_| panic!("{name} is not a number"));
    std::env::var(name).map_or(default, number)
}
