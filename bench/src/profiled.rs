//! JVMs in which a profiler is switched on and off between rounds of work.

use crate::figures::Samples;
use crate::{AS_A_SERVER, classes, use_one_processor};
use stackglot_tests::{Jdk, Launch, Live, POLICY, Scene, Value, probe, repository, runtime};
use std::fs;
use std::time::Duration;

/// async-profiler's last profile.
pub const THEIRS: &str = "theirs.folded";
const NO_POLICY: &str = "# Nothing.\n";
/// Longer than any profiler keeps a sample before it deals with it.
const SETTLING: Duration = Duration::from_millis(520);
/// The JIT's and the collector's work varies from round to round, whatever the profiler.
const UNCOUNTED_THREADS: [&str; 5] = ["C1 ", "C2 ", "GC ", "G1 ", "Sweeper"];

#[derive(Clone, Copy)]
pub enum Work {
    Javac,
    /// With so many exceptions in each piece.
    Ruby(u32),
}

#[derive(Clone, Copy)]
pub enum Profiler<'a> {
    /// The control.
    None,
    /// With a policy file.
    Stackglot(&'a str),
    /// With its options.
    Async(&'a str),
    /// With an event, a setting and its value.
    Jfr(&'a str),
    /// The probe's, at every allocation.
    GetStackTrace,
}

pub struct Profiled {
    pub scene: Scene,
    jvm: Live,
    /// The policy file while Stackglot is off.
    idle: String,
    /// The samples that Stackglot has taken before now, and those of them that it dropped.
    counted: (u64, u64),
}

impl Profiled {
    /// Stackglot is loaded in every one, with no policy.
    pub fn start(jdk: &Jdk, work: Work, flags: &[&str]) -> Self {
        let scene = Scene::with_policy(NO_POLICY);
        let mut java = scene.java_with_agent(jdk, &[]);
        let class_path = [classes(), runtime("async-profiler"), runtime("jruby-9.4")];
        let class_path = class_path[..if matches!(work, Work::Ruby(_)) { 3 } else { 2 }].join(":");
        java.args(AS_A_SERVER).args(
            ["-XX:-UseDynamicNumberOfCompilerThreads", "-XX:+EnableDynamicAgentLoading"]
                .iter()
                .take(1 + usize::from(jdk.version > 17)),
        );
        java.args(flags).args(["-cp", &class_path, "Profiled"]);
        match work {
            Work::Javac => java.arg("javac").arg(repository().join("examples/pebble/src")),
            Work::Ruby(faults) => java
                .arg("ruby")
                .arg(repository().join("bench/programs/invoices.rb"))
                .arg(faults.to_string()),
        };
        Self { jvm: java.start(), scene, idle: NO_POLICY.to_owned(), counted: (0, 0) }
    }

    pub fn ask(&mut self, command: &str) -> u64 {
        self.jvm.ask(command).parse().expect("it answers with a number")
    }

    fn set_policy(&mut self, text: &str) {
        self.scene.write(POLICY, text);
        self.jvm.wait_for_stderr("reloaded");
    }

    pub fn switch_on(&mut self, profiler: Profiler<'_>) {
        match profiler {
            Profiler::None => {}
            Profiler::Stackglot(policy) => self.set_policy(policy),
            Profiler::Async(options) => _ = self.ask(&format!("async start,threads,{options}")),
            Profiler::Jfr(setting) => _ = self.ask(&format!("jfr {setting}")),
            Profiler::GetStackTrace => _ = self.ask("trace true"),
        }
    }

    /// Gives the number of samples that it took, and of those that it dropped.
    pub fn switch_off(&mut self, profiler: Profiler<'_>) -> (u64, u64) {
        match profiler {
            Profiler::None => (0, 0),
            Profiler::Stackglot(_) => {
                self.set_policy(&self.idle.clone());
                let status = self
                    .scene
                    .stackglot()
                    .args(["status", "--json", &self.jvm.pid().to_string()])
                    .finish()
                    .success();
                let status: Value = status.stdout.parse().expect("it is JSON");
                let sum = |name: &str| {
                    status["policies"]
                        .as_object()
                        .unwrap()
                        .values()
                        .filter_map(|counts| counts[name].as_u64())
                        .sum()
                };
                let before = std::mem::replace(&mut self.counted, (sum("matched"), sum("dropped")));
                (self.counted.0 - before.0, self.counted.1 - before.1)
            }
            Profiler::Async(_) => {
                self.ask("async stop");
                self.ask(&format!("async collapsed,file={THEIRS}"));
                // It also samples the threads whose time is not counted.
                let folded = fs::read_to_string(self.scene.path(THEIRS)).unwrap();
                let own = folded.lines().filter(|line| line.starts_with("[main "));
                (own.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum(), 0)
            }
            Profiler::Jfr(_) => (self.ask("jfr-stop"), 0),
            Profiler::GetStackTrace => (self.ask("trace false"), 0),
        }
    }

    /// In nanoseconds, of the application's threads and the profiler's.
    fn cpu_time(&self) -> f64 {
        let threads = fs::read_dir(format!("/proc/{}/task", self.jvm.pid())).unwrap().flatten();
        let time = |thread: fs::DirEntry| {
            let read = |name| fs::read_to_string(thread.path().join(name)).ok();
            read("comm")
                .filter(|name| !UNCOUNTED_THREADS.iter().any(|prefix| name.starts_with(prefix)))?;
            read("schedstat")?.split(' ').next()?.parse::<f64>().ok()
        };
        threads.filter_map(time).sum()
    }
}

/// Two JVMs that share one processor, and so its drifting speed. They take turns at having the profiler,
/// so that it does not matter which of them the JIT has served better.
pub struct Twins([Profiled; 2]);

impl Twins {
    pub fn warmed_up(jdk: &Jdk, work: Work, flags: &[&str], warm_up: u32) -> Self {
        let mut twins =
            Self(use_one_processor(|| [(); 2].map(|()| Profiled::start(jdk, work, flags))));
        twins.work(warm_up, Duration::ZERO);
        twins
    }

    /// Runs a policy in both for so much work. Its sinks, which must come last in it, stay open from then on.
    pub fn age(&mut self, policy: &str, count: u32) {
        let sinks = &policy[policy.find("[sink.").expect("it has sinks")..];
        let names = sinks.lines().filter_map(|line| line.strip_prefix("[sink.")?.strip_suffix(']'));
        let idle = format!(
            "[[policy]]\nname = 'idle'\non = 'mark'\nto = {:?}\n{sinks}",
            Vec::from_iter(names)
        );
        let profiler = Profiler::Stackglot(policy);
        self.0.iter_mut().for_each(|twin| twin.switch_on(profiler));
        self.work(count, SETTLING);
        for twin in &mut self.0 {
            twin.idle.clone_from(&idle);
            twin.switch_off(profiler);
        }
    }

    /// The probe's option for the JVM.
    pub fn probe_flag() -> String {
        format!("-agentpath:{}", probe().display())
    }

    fn work(&mut self, count: u32, settling: Duration) -> [f64; 2] {
        let before = self.0.each_ref().map(Profiled::cpu_time);
        self.0.iter_mut().for_each(|twin| twin.jvm.send(&format!("work {count}")));
        self.0.iter_mut().for_each(|twin| _ = twin.jvm.wait_for_stdout(""));
        std::thread::sleep(settling);
        [0, 1].map(|index| self.0[index].cpu_time() - before[index])
    }

    /// Adds one round's `NAME-added` in percent, `NAME-each` in nanoseconds a sample, and `NAME-dropped`
    /// in percent.
    pub fn round(
        &mut self,
        (name, profiler): (&str, Profiler<'_>),
        count: u32,
        samples: &mut Samples,
    ) {
        let (mut ratio, mut plain, mut taken, mut dropped) = (1.0, 0.0, 0.0, 0.0);
        for on in [0, 1] {
            self.0[on].switch_on(profiler);
            // What a profiler does once, such as naming the methods, is not a cost of each sample.
            self.work(count.div_ceil(4), SETTLING);
            let times = self.work(count, SETTLING);
            let counts = self.0[on].switch_off(profiler);
            let measured = f64::from(count) / f64::from(count + count.div_ceil(4));
            (ratio, plain) = (ratio * times[on] / times[1 - on], plain + times[1 - on]);
            (taken, dropped) =
                (taken + counts.0 as f64 * measured, dropped + counts.1 as f64 * measured);
        }
        let added = ratio.sqrt() - 1.0;
        samples.add(&format!("{name}-added"), added * 100.0);
        samples.add(&format!("{name}-each"), added * plain / taken);
        samples.add(&format!("{name}-dropped"), dropped / taken * 100.0);
    }
}
