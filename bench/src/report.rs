//! The time and the memory that `stackglot report` takes, against a tenth of the input.

use crate::figures::{Samples, row, table};
use stackglot_tests::{Scene, json, repository, target};
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::process::Command;
use std::time::Duration;

const SIDES: [(&str, u32); 2] = [("tenth", 100_000), ("whole", 1_000_000)];
const FORMATS: [&str; 5] = ["summary", "folded", "flame", "pprof", "jfr"];
const FUNCTIONS: u64 = 20_000;
const SHARED_FIELDS: &str = concat!(
    r#""pid":42,"policy":"profile","trigger":"cpu","weight":1,"value":10000000,"#,
    r#""unit":"nanoseconds","labels":{},"plugins":["jruby"]"#
);
/// Of the times in `/proc`.
const TICKS_PER_SECOND: f64 = 100.0;

pub fn run() {
    // As `cargo install` builds it.
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(repository()).args(["build", "--quiet", "--locked", "--release"]);
    assert!(cargo.status().unwrap().success());
    let scene = Scene::new();
    SIDES.iter().for_each(|&(side, count)| write_captures(&scene, side, count));

    let gibibytes = scene.path("whole").metadata().unwrap().len() as f64 / f64::from(1 << 30);
    let title = format!("`report`, on a million captures ({gibibytes:.1} GiB)");
    table(&title, &["Format", "Time", "Against 100,000", "Peak memory"]);
    for format in FORMATS {
        let (mut times, mut peak) = (Samples::default(), 0.0_f64);
        for (side, _) in SIDES.into_iter().cycle().take(3 * SIDES.len()) {
            let mut command = scene.plain(target().join("release/stackglot"));
            let (seconds, kib) = measure(command.args(["report", side, "-f", format, "-o", "out"]));
            times.add(side, seconds);
            peak = peak.max(kib / 1024.0);
        }
        row(&[
            &format!("`{format}`"),
            &format!("{:.1} s", times.median("whole")),
            &times.compare("whole", "tenth", |a, b| a / b).times(),
            &format!("{peak:.0} MiB"),
        ]);
    }
}

/// Stacks of 10 to 29 frames that seldom repeat, so that every table fills. Each function calls one of
/// eight others, some more often than the rest.
fn write_captures(scene: &Scene, name: &str, count: u32) {
    let frame = |number: u64| {
        let (module, line) = (number / 20, number % 20 * 10 + 1);
        let (lang, function, file) = match number % 3 {
            0 => ("java", format!("shop.Part{module}.step{number}"), format!("Part{module}.java")),
            _ => ("ruby", format!("block in step_{number}"), format!("lib/part_{module}.rb")),
        };
        json!({"lang": lang, "function": function, "file": file, "line": line}).to_string()
    };
    let frames: Vec<String> = (0..FUNCTIONS).map(frame).collect();
    let mut state = 1_u64;
    let mut below = |bound: u64| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) % bound
    };
    let mut out = BufWriter::new(File::create(scene.path(name)).unwrap());
    for number in 0..count {
        let mut stack = vec![0];
        for _ in 0..9 + below(20) {
            let choice = below(128).leading_zeros() - 56;
            stack.push((stack[stack.len() - 1] * 31 + u64::from(choice) * 977) % FUNCTIONS);
        }
        let stack: Vec<&str> = stack.iter().rev().map(|&at| &*frames[at as usize]).collect();
        let (second, thread) = (number / 1000, below(50));
        let time = format!("2026-01-02T03:{:02}:{:02}.000Z", second / 60, second % 60);
        write!(out, r#"{{"v":1,"time":"{time}",{SHARED_FIELDS},"#).unwrap();
        write!(out, r#""thread":{{"id":{thread},"name":"worker-{thread}","virtual":false}},"#)
            .unwrap();
        writeln!(out, r#""truncated":false,"frames":[{}]}}"#, stack.join(",")).unwrap();
    }
    out.flush().unwrap();
}

/// Its CPU time in seconds, and its peak resident memory in KiB.
fn measure(command: &mut Command) -> (f64, f64) {
    let (before, mut child, mut peak) = (time_of_children(), command.spawn().unwrap(), 0.0);
    while child.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        peak =
            line.and_then(|line| line.trim_end_matches("kB").trim().parse().ok()).unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(5));
    }
    assert!(child.wait().unwrap().success());
    (time_of_children() - before, peak)
}

fn time_of_children() -> f64 {
    let stat = fs::read_to_string("/proc/self/stat").unwrap();
    let fields = stat.rsplit_once(") ").expect("the name ends").1.split(' ');
    fields.skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>()
        / TICKS_PER_SECOND
}
