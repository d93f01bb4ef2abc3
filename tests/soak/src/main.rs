//! What `scripts/soak` runs.

use clap::builder::PossibleValuesParser;
use clap::{Parser, ValueEnum};
use stackglot_soak::{Disturbance, Setting, Soak, Summary, TRIGGERS, Workload};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::Duration;

const LONG: u64 = 600;
const SHORT: u64 = 30;

/// Soaks one JVM for each JDK and each SETTINGS. With none: G1 for ten minutes, then each other
/// setting for 30 seconds. To find a failure's cause, leave parts out
#[derive(Parser)]
#[command(name = "scripts/soak")]
struct Arguments {
    /// Joined by `+`: g1, parallel, serial, zgc, shenandoah, compact-headers, xint, c1, check-jni,
    /// async-profiler, opentelemetry
    #[arg(value_parser = settings)]
    settings: Vec<Vec<Setting>>,
    /// Feature releases
    #[arg(long, value_delimiter = ',', default_values_t = [17, 21, 25])]
    jdks: Vec<u32>,
    /// How long each JVM works, once its workloads have started [default: 600]
    #[arg(long)]
    seconds: Option<u64>,
    /// How many JVMs run at once
    #[arg(long, default_value_t = 1)]
    jobs: usize,
    /// Only these
    #[arg(long, value_delimiter = ',')]
    workloads: Option<Vec<Workload>>,
    /// Only these
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(TRIGGERS))]
    triggers: Option<Vec<String>>,
    /// Leave these out
    #[arg(long, value_delimiter = ',')]
    without: Vec<Disturbance>,
}

fn settings(text: &str) -> Result<Vec<Setting>, String> {
    text.split('+').map(|name| Setting::from_str(name, true)).collect()
}

impl Arguments {
    fn plan(&self) -> Vec<(Soak, Duration)> {
        let mut runs: Vec<_> = self.settings.iter().map(|it| (it.clone(), LONG)).collect();
        if runs.is_empty() {
            let alone = |&it: &Setting| (vec![it], if it == Setting::G1 { LONG } else { SHORT });
            runs.extend(Setting::value_variants().iter().map(alone));
        }
        let mut plan = Vec::new();
        for (settings, seconds) in runs {
            for &jdk in self.jdks.iter().filter(|&&jdk| settings.iter().all(|it| it.exists_in(jdk)))
            {
                let workloads = self.workloads.as_deref().unwrap_or(Workload::value_variants());
                let mut soak = Soak::new(jdk, &settings, workloads);
                soak.triggers = self.triggers.clone().unwrap_or(soak.triggers);
                soak.disturbances.retain(|it| !self.without.contains(it));
                plan.push((soak, Duration::from_secs(self.seconds.unwrap_or(seconds))));
            }
        }
        plan
    }
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let (plan, failed) = (Mutex::new(arguments.plan().into_iter()), Mutex::new(Vec::new()));
    let next = || plan.lock().unwrap().next();
    println!(
        "| JVM | Seconds | Reloads | Written | Dropped | Calls checked | Native memory, by thirds |"
    );
    println!("|---|---|---|---|---|---|---|");
    std::thread::scope(|scope| {
        for _ in 0..arguments.jobs.max(1) {
            scope.spawn(|| {
                while let Some((soak, time)) = next() {
                    match catch_unwind(AssertUnwindSafe(|| soak.run(time))) {
                        Ok(summary) => {
                            println!("| {soak} | {} | {} |", time.as_secs(), cells(&summary))
                        }
                        Err(_) => {
                            eprintln!("that was {soak}");
                            failed.lock().unwrap().push(soak.to_string());
                        }
                    }
                }
            });
        }
    });
    let failed = failed.into_inner().unwrap();
    if failed.is_empty() {
        return ExitCode::SUCCESS;
    }
    eprintln!("failed: {}", failed.join("; "));
    ExitCode::FAILURE
}

fn cells(summary: &Summary) -> String {
    let Summary { status, calls, native_mib: [first, middle, last], is_memory_judged } = summary;
    let verdict = if *is_memory_judged { "level" } else { "too short to judge" };
    let policies = status["policies"].as_object().expect("it has policies");
    let total = |name| policies.values().filter_map(|counts| counts[name].as_u64()).sum::<u64>();
    let (reloads, written, dropped) = (&status["reloads"], total("written"), total("dropped"));
    format!(
        "{reloads} | {written} | {dropped} | {calls} | {first}, {middle}, {last} MiB: {verdict}"
    )
}
