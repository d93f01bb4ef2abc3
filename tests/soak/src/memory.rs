//! Whether what the process holds stays level.

use std::fs;
use std::time::Duration;

/// In a shorter run, the JVM is still warming up.
const ENOUGH_TIME: Duration = Duration::from_secs(300);
const ENOUGH_READINGS: usize = 12;
const MIB: i64 = 1 << 20;

/// The names of unloaded scripts stay until they are a third of the agent's table of methods.
const BYTES_OF_A_SCRIPT: i64 = 2 << 10;
const BYTES_OF_UNLOADED_NAMES: i64 = 16 * MIB;

/// What is read, and by how much its floor may rise from the middle third of a run to the last.
const GAUGES: [(&str, i64); 4] = [
    ("bytes of native memory", 8 * MIB),
    ("memory mappings", 200),
    ("descriptors", 10),
    ("threads", 15),
];

#[derive(Default)]
pub(crate) struct Readings(Vec<[i64; GAUGES.len()]>);

impl Readings {
    pub(crate) fn take(&mut self, pid: u32, native_bytes: i64) {
        let entries =
            |folder| fs::read_dir(format!("/proc/{pid}/{folder}")).map_or(0, Iterator::count);
        let mappings = fs::read_to_string(format!("/proc/{pid}/maps")).unwrap_or_default();
        let [maps, fds, tasks] = [mappings.lines().count(), entries("fd"), entries("task")];
        self.0.push([native_bytes, maps as i64, fds as i64, tasks as i64]);
    }

    /// The low tenth of each third of the run. Windows fill and empty, but a leak lifts it.
    fn floors(&self, gauge: usize) -> [i64; 3] {
        [0, 1, 2].map(|third| {
            let (start, end) = (self.0.len() * third / 3, (self.0.len() * (third + 1)).div_ceil(3));
            let mut values: Vec<_> =
                self.0[start..end].iter().map(|reading| reading[gauge]).collect();
            values.sort_unstable();
            values[values.len() / 10]
        })
    }

    pub(crate) fn table(&self) -> String {
        let rows = self.0.iter().map(|reading| reading.map(|value| value.to_string()).join("\t"));
        rows.fold(GAUGES.map(|(name, _)| name).join("\t"), |table, row| table + "\n" + &row)
    }

    pub(crate) fn can_judge(&self, time: Duration) -> bool {
        time >= ENOUGH_TIME && self.0.len() >= ENOUGH_READINGS
    }

    pub(crate) fn native_mib(&self) -> [i64; 3] {
        self.floors(0).map(|bytes| bytes / MIB)
    }

    pub(crate) fn assert_level(&self, scripts: u64) {
        let in_table = (scripts as i64 / 3 * BYTES_OF_A_SCRIPT).min(BYTES_OF_UNLOADED_NAMES);
        for (gauge, (name, slack)) in GAUGES.into_iter().enumerate() {
            let (floors, slack) =
                (self.floors(gauge), slack + if gauge == 0 { in_table } else { 0 });
            assert!(floors[2] - floors[1] <= slack, "{name} keep rising: {floors:?}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_leak_is_told_from_warming_up_and_from_peaks() {
        let is_level = |bytes: fn(i64) -> i64| {
            let readings = Readings((0..300).map(|at| [bytes(at), 0, 0, 0]).collect());
            std::panic::catch_unwind(|| readings.assert_level(0)).is_ok()
        };
        assert!(is_level(|at| (at.min(90) + at % 5 * 50) * MIB));
        assert!(!is_level(|at| at * MIB / 10 + at % 5 * 50 * MIB));
    }
}
