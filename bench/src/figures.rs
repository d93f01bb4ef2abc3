//! Samples, and what is printed of them.

use std::collections::BTreeMap;

/// Each side's samples, one for each round.
#[derive(Default)]
pub struct Samples(BTreeMap<String, Vec<f64>>);

/// A median, and its 95% confidence interval.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub median: f64,
    low: f64,
    high: f64,
}

impl Samples {
    /// Reads lines of the form `sample SIDE VALUE`.
    pub fn parse(output: &str) -> Self {
        let mut samples = Self::default();
        for line in output.lines().filter_map(|line| line.strip_prefix("sample ")) {
            let (side, value) = line.split_once(' ').expect("a sample has a value");
            samples.add(side, value.parse().expect("a sample is a number"));
        }
        samples
    }

    pub fn add(&mut self, side: &str, value: f64) {
        self.0.entry(side.to_owned()).or_default().push(value);
    }

    /// Adds the sides of another run, with `prefix` before their names.
    pub fn include(&mut self, prefix: &str, other: Self) {
        self.0
            .extend(other.0.into_iter().map(|(side, values)| (format!("{prefix}{side}"), values)));
    }

    /// Adds a side that is worked out from two others, round by round.
    pub fn derive(&mut self, side: &str, a: &str, b: &str, how: impl Fn(f64, f64) -> f64) {
        let values = self.0[a].iter().zip(&self.0[b]).map(|(a, b)| how(*a, *b)).collect();
        self.0.insert(side.to_owned(), values);
    }

    pub fn median(&self, side: &str) -> f64 {
        self.estimate(side).median
    }

    pub fn estimate(&self, side: &str) -> Estimate {
        Estimate::of(self.0[side].clone())
    }

    /// Compares two sides round by round, since the machine's speed drifts.
    pub fn compare(&self, a: &str, b: &str, how: impl Fn(f64, f64) -> f64) -> Estimate {
        Estimate::of(self.0[a].iter().zip(&self.0[b]).map(|(a, b)| how(*a, *b)).collect())
    }

    /// A side against itself, which shows the noise.
    pub fn control(&self, side: &str) -> String {
        self.compare(&format!("{side}-again"), side, |a, b| (a / b - 1.0) * 100.0).signed(1, "%")
    }
}

impl Estimate {
    /// The interval comes from order statistics, so it assumes no distribution.
    fn of(mut values: Vec<f64>) -> Self {
        values.sort_by(f64::total_cmp);
        let count = values.len();
        let outside = ((count as f64 - 1.96 * (count as f64).sqrt()) / 2.0).max(1.0) as usize - 1;
        let median = f64::midpoint(values[(count - 1) / 2], values[count / 2]);
        Self { median, low: values[outside], high: values[count - 1 - outside] }
    }

    pub fn show(self, show: impl Fn(f64) -> String) -> String {
        format!("{} ({} to {})", show(self.median), show(self.low), show(self.high))
    }

    pub fn times(self) -> String {
        format!("{:.1}× ({:.1} to {:.1})", self.median, self.low, self.high)
    }

    pub fn signed(self, digits: usize, unit: &str) -> String {
        let Self { median, low, high } = self;
        format!("{median:+.digits$}{unit} ({low:+.digits$} to {high:+.digits$})")
    }
}

/// Nanoseconds, in a unit that suits them.
pub fn time(nanos: f64) -> String {
    match nanos {
        ..1e3 => format!("{nanos:.0} ns"),
        ..1e6 => format!("{:.1} µs", nanos / 1e3),
        ..1e7 => format!("{:.1} ms", nanos / 1e6),
        _ => format!("{:.0} ms", nanos / 1e6),
    }
}

/// Starts a Markdown table.
pub fn table(title: &str, columns: &[&str]) {
    println!("\n### {title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

pub fn row(cells: &[&str]) {
    println!("| {} |", cells.join(" | "));
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tables of the binomial distribution give the 40th and the 61st of 100.
    #[test]
    fn the_interval_is_that_of_the_sign_test() {
        let Estimate { median, low, high } = Estimate::of((1..=100).rev().map(f64::from).collect());
        assert_eq!((median, low, high), (50.5, 40.0, 61.0));
    }
}
