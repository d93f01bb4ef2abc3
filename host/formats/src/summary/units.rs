//! Numbers for people to read.

use std::fmt;

/// Shows a number with its thousands set apart.
pub struct Grouped(pub u64);

impl fmt::Display for Grouped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut digits = self.0.to_string();
        for place in (1..digits.len()).rev().skip(2).step_by(3) {
            digits.insert(place, ',');
        }
        f.pad(&digits)
    }
}

pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", Grouped(count), if count == 1 { "" } else { "s" })
}

pub(crate) fn time(nanoseconds: u64) -> String {
    scaled(nanoseconds, 1000.0, &["ns", "us", "ms", "s"])
}

pub(crate) fn size(bytes: u64) -> String {
    scaled(bytes, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"])
}

/// To three figures.
fn scaled(number: u64, step: f64, units: &[&str]) -> String {
    let (mut scaled, mut unit) = (number as f64, 0);
    while scaled >= step && unit + 1 < units.len() {
        (scaled, unit) = (scaled / step, unit + 1);
    }
    match scaled {
        ..10.0 if unit > 0 => format!("{scaled:.2} {}", units[unit]),
        ..100.0 if unit > 0 => format!("{scaled:.1} {}", units[unit]),
        _ => format!("{} {}", Grouped(scaled.round() as u64), units[unit]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_grouped_and_scaled() {
        let grouped = [0, 999, 1000, 123_456, 1_234_567].map(|number| Grouped(number).to_string());
        assert_eq!(grouped, ["0", "999", "1,000", "123,456", "1,234,567"]);
        let times = [7, 1500, 25_300_000, 7_200_000_000_000].map(time);
        assert_eq!(times, ["7 ns", "1.50 us", "25.3 ms", "7,200 s"]);
        assert_eq!([1023, 512 << 10, 3 << 30].map(size), ["1,023 B", "512 KiB", "3.00 GiB"]);
    }
}
