//! Seeded random input, for properties that must hold whatever a parser is given.
//!
//! A test runs a few cases, always the same ones. `scripts/fuzz` runs many more, from another seed.

pub mod corpus;
pub mod plugin;
mod random;

pub use random::Random;

const SCALE: &str = "STACKGLOT_FUZZ_SCALE";
const SEED: &str = "STACKGLOT_FUZZ_SEED";

/// Runs `case` on `count` seeds, and returns the share that it answered `true`. A test asserts on that
/// share, so that input which is always refused at its first byte cannot pass for coverage.
pub fn cases(count: u64, mut case: impl FnMut(&mut Random) -> bool) -> f64 {
    let (first, count) = (setting(SEED, 0), count * setting(SCALE, 1));
    let run = |&seed: &u64| {
        let _blame = Blame(seed);
        case(&mut Random::new(seed))
    };
    (first..first + count).filter(run).count() as f64 / count as f64
}

fn setting(name: &str, default: u64) -> u64 {
    let number = |text: String| text.parse().unwrap_or_else(|_| panic!("{name} is not a number"));
    std::env::var(name).map_or(default, number)
}

/// Names the seed of a case that panics.
struct Blame(u64);

impl Drop for Blame {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("to repeat this case first: scripts/fuzz 1 {}", self.0);
        }
    }
}
