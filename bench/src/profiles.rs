//! What the profile triggers cost beside async-profiler and JFR, and how right they are.

use crate::figures::{Samples, row, table, time};
use crate::profiled::{Profiled, Profiler, THEIRS, Twins, Work};
use stackglot_tests::split::{Language, fully_loaded};
use stackglot_tests::{Jdk, repository};
use std::collections::HashMap;
use std::fs;

const ROUNDS: usize = 7;
const WARM_UP: u32 = 250;
const TOP: usize = 20;
/// Each with its JDK, and how many pieces of it make one turn.
const WORKS: [(&str, Work, u32, u32); 3] = [
    ("javac", Work::Javac, 25, 24),
    ("Interpreted Ruby", Work::Ruby(0), 17, 80),
    ("The same, with 300 exceptions a second", Work::Ruby(4), 17, 80),
];

fn policy(keys: &str) -> String {
    format!(
        "[sink.out]\nformat = 'folded'\npath = 'ours.folded'\n[[policy]]\nname = 'it'\nto = ['out']\n{keys}\n"
    )
}

fn rounds(
    twins: &mut Twins,
    sides: &[(&str, Profiler<'_>)],
    (rounds, count): (usize, u32),
) -> Samples {
    let mut samples = Samples::default();
    for _ in 0..rounds {
        sides.iter().for_each(|side| twins.round(*side, count, &mut samples));
    }
    samples
}

/// The rates are far above the usual ones, so that the cost stands out from the noise.
pub fn costs() {
    table(
        "CPU time for each sample, in javac",
        &["Trigger", "Stackglot", "async-profiler", "JFR", "Control"],
    );
    let (cpu, alloc) =
        (policy("on = 'cpu'\ninterval = '250us'"), policy("on = 'alloc'\ninterval = '16KiB'"));
    let triggers = [
        ("cpu", &cpu, "event=cpu,interval=250us", "jdk.ExecutionSample period 1ms"),
        ("alloc", &alloc, "alloc=16k", "jdk.ObjectAllocationSample throttle off"),
    ];
    // JFR takes an allocation sample whenever a thread's buffer is replaced.
    let flags =
        ["-XX:-ResizeTLAB", "-XX:TLABSize=16k", "-XX:FlightRecorderOptions=stackdepth=1024"];
    let mut twins = Twins::warmed_up(&Jdk::get(25), Work::Javac, &flags, WARM_UP);
    for (trigger, policy, options, setting) in triggers {
        let sides = [
            ("ours", Profiler::Stackglot(policy)),
            ("async", Profiler::Async(options)),
            ("jfr", Profiler::Jfr(setting)),
            ("none", Profiler::None),
        ];
        let samples = rounds(&mut twins, &sides, (ROUNDS, 12));
        let [ours, other, jfr] = ["ours", "async", "jfr"]
            .map(|side| samples.estimate(&format!("{side}-each")).show(time));
        row(&[trigger, &ours, &other, &jfr, &samples.estimate("none-added").signed(1, "%")]);
    }
}

pub fn every_allocation() {
    table("Capturing every allocation, in javac", &["Way", "CPU time", "Dropped"]);
    let (policy, probe) = (policy("on = 'alloc'\ninterval = 0"), Twins::probe_flag());
    // Only one agent in a JVM can sample allocations.
    let sides = [
        ("Stackglot, into a folded file", Profiler::Stackglot(&policy), None),
        ("GetStackTrace alone", Profiler::GetStackTrace, Some(&*probe)),
    ];
    for (side, profiler, flag) in sides {
        let samples = rounds(
            &mut Twins::warmed_up(&Jdk::get(25), Work::Javac, flag.as_slice(), WARM_UP / 5),
            &[(side, profiler)],
            (3, 1),
        );
        let slowdown = samples
            .estimate(&format!("{side}-added"))
            .show(|percent| format!("{:.0}×", 1.0 + percent / 100.0));
        let dropped = matches!(profiler, Profiler::Stackglot(_))
            .then(|| format!("{:.0}%", samples.median(&format!("{side}-dropped"))));
        row(&[side, &slowdown, &dropped.unwrap_or_default()]);
    }
}

pub fn ready_policies() {
    table(
        "The ready policies",
        &["Work", "JDK", "default.toml", "production.toml", "async-profiler", "Control"],
    );
    let [default, production] = ["default", "production"]
        .map(|name| fs::read_to_string(repository().join(format!("config/{name}.toml"))).unwrap());
    for (name, work, jdk, count) in WORKS {
        let sides = [
            ("default", Profiler::Stackglot(&default)),
            ("production", Profiler::Stackglot(&production)),
            ("async", Profiler::Async("event=cpu")),
            ("none", Profiler::None),
        ];
        let samples = rounds(
            &mut Twins::warmed_up(&Jdk::get(jdk), work, &[], WARM_UP),
            &sides,
            (ROUNDS, count),
        );
        let [default, production, other, none] =
            sides.map(|(side, _)| samples.estimate(&format!("{side}-added")).signed(1, "%"));
        row(&[name, &jdk.to_string(), &default, &production, &other, &none]);
    }
}

/// Once its methods have names, and its file is no longer written early.
pub fn left_on() {
    table("`production.toml`, left on", &["Work", "JDK", "production.toml", "Control"]);
    let policy = fs::read_to_string(repository().join("config/production.toml")).unwrap();
    for (name, work, jdk, count) in WORKS {
        let mut twins = Twins::warmed_up(&Jdk::get(jdk), work, &[], WARM_UP);
        twins.age(&policy, 30 * count);
        let sides = [("production", Profiler::Stackglot(&policy)), ("none", Profiler::None)];
        let samples = rounds(&mut twins, &sides, (ROUNDS, 2 * count));
        let [production, none] =
            sides.map(|(side, _)| samples.estimate(&format!("{side}-added")).signed(1, "%"));
        row(&[name, &jdk.to_string(), &production, &none]);
    }
}

/// Each method's share of the work's samples in which it is the top Java frame, the largest first.
fn self_shares(folded: &str) -> Vec<(String, f64)> {
    let mut counts = HashMap::<String, f64>::new();
    for (stack, count) in folded
        .lines()
        .filter(|line| line.contains("Profiled.work") || line.starts_with("[truncated]"))
        .filter_map(|line| line.rsplit_once(' '))
    {
        let names = stack.rsplit(';').map(|name| name.replace('/', "."));
        // async-profiler also shows the JVM's stubs, and the frames that the JVM hides.
        let mut methods = names.filter(|name| {
            name.starts_with(char::is_lowercase) && name.contains('.') && !name.contains([' ', ':'])
        });
        let top = methods.find(|name| {
            !["$$Lambda", "$Holder.", "LambdaForm$", ".so"].iter().any(|mark| name.contains(mark))
        });
        *counts.entry(top.unwrap_or_default()).or_default() += count.parse::<f64>().unwrap();
    }
    let total: f64 = counts.values().sum();
    let mut shares: Vec<_> =
        counts.into_iter().map(|(name, count)| (name, 100.0 * count / total)).collect();
    shares.sort_by(|a, b| b.1.total_cmp(&a.1));
    shares
}

pub fn agreement() {
    table(
        "javac's top 20 methods",
        &["JDK", "Profile", "In async-profiler's top 20", "Largest difference"],
    );
    // Whole stacks would outgrow the sink, which then folds the rare ones into their callers.
    let ours = policy("on = 'cpu'\ninterval = '250us'\nwithin = 'Profiled.work'\ndepth = 1");
    for jdk in crate::jdks() {
        let mut jvm = Profiled::start(&jdk, Work::Javac, &[]);
        jvm.ask(&format!("work {}", 2 * WARM_UP));
        // In turns, since the JIT is never quite done.
        let mut folded = [const { String::new() }; 3];
        for _ in 0..4 {
            for (side, text) in folded.iter_mut().enumerate() {
                let profiler = if side == 0 {
                    Profiler::Stackglot(&ours)
                } else {
                    Profiler::Async("event=cpu,interval=250us")
                };
                jvm.switch_on(profiler);
                jvm.ask("work 40");
                jvm.switch_off(profiler);
                let name = if side == 0 { "ours.folded" } else { THEIRS };
                *text += &stackglot_tests::eventually("a profile", || {
                    fs::read_to_string(jvm.scene.path(name)).ok()
                });
                fs::remove_file(jvm.scene.path(name)).unwrap();
            }
        }
        let [ours, theirs, again] = folded.map(|text| self_shares(&text));
        for (name, shares) in [("Stackglot", ours), ("async-profiler again", again)] {
            let share = |shares: &[(String, f64)], method: &str| {
                shares.iter().find(|(name, _)| name == method).map_or(0.0, |(_, share)| *share)
            };
            let common = shares[..TOP]
                .iter()
                .filter(|(method, _)| share(&theirs[..TOP], method) > 0.0)
                .count();
            let differences = shares[..TOP]
                .iter()
                .chain(&theirs[..TOP])
                .map(|(method, _)| (share(&shares, method) - share(&theirs, method)).abs());
            row(&[
                &jdk.version.to_string(),
                name,
                &common.to_string(),
                &format!("{:.2} points", differences.fold(0.0, f64::max)),
            ]);
        }
    }
}

pub fn accuracy() {
    table(
        "A 60/30/10 split, on a fully loaded machine",
        &[
            "Program",
            "Collector",
            "Steady",
            "In bursts",
            "Unknown or unresolved",
            "No line at the top",
            "Impossible stacks",
        ],
    );
    for language in Language::ALL {
        for (collector, jdk) in [("G1", 21), ("Z", 25)] {
            let split = fully_loaded(|| {
                language.profile(
                    &Jdk::get(jdk),
                    &[],
                    &[&format!("-XX:+Use{collector}GC"), "-Dphase=4000"],
                )
            });
            let [steady, bursts] =
                split.shares.map(|shares| shares.map(|share| format!("{share:.1}")).join(" / "));
            let collector = if collector == "Z" { "ZGC" } else { collector };
            row(&[
                &format!("{language:?}"),
                collector,
                &steady,
                &bursts,
                &format!("{:.2}%", split.unknown.abs()),
                &format!("{:.1}%", split.lineless.abs()),
                &split.impossible.len().to_string(),
            ]);
        }
    }
}
