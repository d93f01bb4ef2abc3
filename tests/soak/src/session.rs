//! A soak from its JVM's start to the last check.

use crate::jvm::NEIGHBOURS_PROFILE;
use crate::memory::Readings;
use crate::{Disturbance, Records, Setting, Soak, Workload, files, policy};
use stackglot_tests::{Finished, Launch, Live, PATIENCE, POLICY, Scene, Signal, Value};
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(500);
/// Enough for each disturbance to come twice, however slow the machine.
const MIN_TICKS: usize = 6;
const STAIRS: [(Workload, &str); 4] = [
    (Workload::Java, "Stairs.java"),
    (Workload::Ruby, "stairs.rb"),
    (Workload::Python, "stairs.py"),
    (Workload::Javascript, "stairs.js"),
];
const LOADERS_IN_A_ROUND: u64 = 100;
/// What one round of `loaders` can hold on to, and the next that starts meanwhile.
const LOADERS_IN_USE: u64 = 5 * LOADERS_IN_A_ROUND;
/// Messages that the soak itself brings about.
const EXPECTED_NOTICES: [&str; 12] = [
    "reloaded",
    "stackglot.rb",
    "unknown trigger `never`",
    "`swapped`",
    "left out",
    "the flame graph is in",
    "faster than they can be written",
    "too busy for threads to be stopped",
    // A thread that is stopped as it enters an interpreter.
    "are unresolved",
    "raise `ulimit -i`",
    // A reload has ended a `live` policy before any collection.
    "has outlasted a collection",
    "while virtual threads are in use",
];
const READING_INTERVAL: Duration = Duration::from_secs(20);

/// A JVM at work.
pub struct Session<'a> {
    soak: &'a Soak,
    scene: &'a Scene,
    jvm: Live,
    start: Instant,
    ticks: usize,
    /// Each workload's rounds, and when that last changed.
    rounds: BTreeMap<String, (u64, Instant)>,
    readings: Readings,
    records: Records,
}

/// What a soak that passed has done.
pub struct Summary {
    /// The agent's status file.
    pub status: Value,
    /// The calls that were checked against the source.
    pub calls: u64,
    /// The floor of the agent's native memory in each third of the run.
    pub native_mib: [i64; 3],
    /// Whether it ran long enough to say that memory is level.
    pub is_memory_judged: bool,
}

impl Soak {
    /// Soaks for `time` after every workload has started, and until each trigger has been checked.
    pub fn run(&self, time: Duration) -> Summary {
        let scene = self.scene();
        let mut session = Session::start(self, &scene, self.command(&scene));
        let (start, mut last_reading) = (Instant::now(), Instant::now());
        while start.elapsed() < time || session.ticks < MIN_TICKS {
            session.tick();
            if last_reading.elapsed() >= READING_INTERVAL {
                last_reading = Instant::now();
                session.take_drained_reading();
            }
        }
        session.finish()
    }
}

impl<'a> Session<'a> {
    /// Returns when each workload has done a round.
    pub fn start(soak: &'a Soak, scene: &'a Scene, mut command: Command) -> Self {
        let (jvm, (rounds, readings, records)) = (command.start(), Default::default());
        let start = Instant::now();
        let mut session = Self { soak, scene, jvm, start, ticks: 0, rounds, readings, records };
        session.check_progress();
        while session.rounds.values().any(|(rounds, _)| *rounds == 0) {
            std::thread::sleep(TICK / 2);
            session.check_progress();
            session.records.rotate(scene);
        }
        session
    }

    /// Asks `Soak.java`, whose answers share a stream with the JVM's warnings.
    pub fn ask(&mut self, question: &str) -> Value {
        let answer = catch_unwind(AssertUnwindSafe(|| {
            self.jvm.send(question);
            self.jvm.wait_for_stdout("soak ")
        }));
        let answer =
            answer.unwrap_or_else(|_| self.give_up("the JVM has ended, or does not answer"));
        answer.split_once("soak ").unwrap().1.parse().unwrap()
    }

    /// Keeps the JVM's output, with a thread dump if it can still print one.
    fn give_up(&self, why: &str) -> ! {
        self.jvm.signal(Signal::QUIT);
        std::thread::sleep(4 * TICK);
        self.scene.write("stdout.txt", self.jvm.stdout());
        self.scene.write("stderr.txt", self.jvm.stderr());
        panic!("{why}; see stdout.txt and stderr.txt");
    }

    /// Disturbs the JVM, and checks what it has done since the last tick.
    pub fn tick(&mut self) {
        std::thread::sleep(TICK);
        self.ticks += 1;
        let is_due =
            |what, period| self.soak.disturbances.contains(&what) && self.ticks % period == 1;
        let (reload, swap, dump) = (
            is_due(Disturbance::Reloads, 2),
            is_due(Disturbance::Swaps, 3),
            is_due(Disturbance::Dumps, 4),
        );
        if reload {
            self.scene.write(POLICY, policy::text(&self.soak.triggers, self.ticks.div_ceil(2)));
        }
        if swap {
            policy::plugin(self.ticks).install(self.scene);
        }
        self.check_progress();
        if dump {
            self.dump();
        }
        self.records.rotate(self.scene);
    }

    /// The queue and the class files that it holds can take 90 MiB for minutes on end, which would pass for
    /// a leak, or hide one. So the triggers are off until it is empty.
    fn take_drained_reading(&mut self) {
        let (generation, start) = (self.ticks.div_ceil(2), Instant::now());
        self.scene.write(POLICY, policy::text(&[], generation - generation % 13));
        while !self.is_drained() {
            if start.elapsed() > PATIENCE {
                self.give_up("the queue does not drain");
            }
            std::thread::sleep(TICK / 4);
        }
        self.take_reading();
        self.scene.write(POLICY, policy::text(&self.soak.triggers, generation));
    }

    fn is_drained(&self) -> bool {
        let pid = self.jvm.pid().to_string();
        let status = self.scene.stackglot().args(["status", &pid, "--json"]).finish();
        if !status.status.success() {
            self.give_up(&format!("`status` failed: {}", status.stderr));
        }
        let status: Value = status.stdout.parse().unwrap();
        status["policies"].as_object().expect("it has policies").values().all(|policy| {
            let count = |key: &str| policy[key].as_u64().expect("it is a count");
            count("matched") == count("written") + count("skipped") + count("dropped")
        })
    }

    fn take_reading(&mut self) {
        let bytes = self.ask("memory").as_i64().expect("it is a number");
        self.readings.take(self.jvm.pid(), bytes);
    }

    fn check_progress(&mut self) {
        for (workload, rounds) in self.ask("rounds").as_object().expect("it is an object") {
            let now = (rounds.as_u64().expect("it is a count"), Instant::now());
            let last = self.rounds.entry(workload.clone()).or_insert(now);
            if last.0 < now.0 {
                *last = now;
            } else if last.1.elapsed() > PATIENCE * if last.0 == 0 { 3 } else { 1 } {
                self.give_up(&format!("`{workload}` hangs"));
            }
        }
    }

    fn dump(&mut self) {
        let pid = self.jvm.pid().to_string();
        let ask =
            |words: &[&str]| self.scene.stackglot().args(words).args([&pid, "--json"]).finish();
        let threads = ask(if self.ticks % 8 == 1 { &["dump"] } else { &["dump", "--locals"] });
        let status = ask(&["status"]);
        // A crash is the likelier cause of a failure, and says more.
        self.check_progress();
        if !threads.status.success() {
            self.give_up(&format!("`dump` failed: {}", threads.stderr));
        }
        assert!(status.success().stdout.parse::<Value>().unwrap()["policies"].is_object());
        let threads = threads.stdout;
        assert!(threads.lines().count() > self.soak.workloads.len(), "{threads}");
        threads.lines().for_each(|line| self.records.check("dump", &line.parse().unwrap()));
    }

    /// The JVM and what has been read from it, for a test that ends it in another way.
    pub fn into_parts(self) -> (Live, Records) {
        (self.jvm, self.records)
    }

    /// Ticks until these triggers have each given a stack of each workload whose call graph is known.
    pub fn await_coverage(&mut self, triggers: &[&str]) {
        let (soak, start) = (self.soak, Instant::now());
        let files = STAIRS.iter().filter(|(workload, _)| soak.workloads.contains(workload));
        let triggers = soak.triggers.iter().filter(|trigger| triggers.contains(&trigger.as_str()));
        for (trigger, file) in
            files.flat_map(|(_, file)| triggers.clone().map(move |it| (it, file)))
        {
            while !self.records.has_checked(trigger, file) {
                if start.elapsed() > PATIENCE {
                    self.give_up(&format!("`{trigger}` gave no stack of {file}"));
                }
                self.tick();
            }
        }
    }

    /// Stops the workloads, and makes every check.
    pub fn finish(mut self) -> Summary {
        self.await_coverage(&["exception", "cpu", "alloc"]);
        self.take_reading();
        let loaders = self.soak.workloads.contains(&Workload::Loaders);
        let mut alive = (0..20).map(|_| self.ask("loaders").as_u64());
        assert!(
            !loaders || alive.any(|it| it < Some(LOADERS_IN_USE)),
            "class loaders are kept alive"
        );

        let made = self.rounds.get("loaders").map_or(0, |(rounds, _)| rounds * LOADERS_IN_A_ROUND);
        let Self { soak, scene, jvm, start, readings, mut records, .. } = self;
        let finished = jvm.finish().success();
        scene.write("stderr.txt", &finished.stderr);
        scene.write("stdout.txt", &finished.stdout);
        scene.write("readings.tsv", readings.table());
        let status = scene.status();
        records.finish(scene);
        records.check_counts(&status);
        check_output(soak, &finished);
        check_triggers(soak, &status);
        files::check(scene);
        if soak.settings.contains(&Setting::AsyncProfiler) {
            let summary = files::jfr_summary(scene, &scene.path(NEIGHBOURS_PROFILE));
            let mut samples =
                summary.split_whitespace().skip_while(|it| *it != "jdk.ExecutionSample");
            assert!(samples.nth(1).is_some_and(|count| count != "0"), "{summary}");
        }
        let (native_mib, is_memory_judged) =
            (readings.native_mib(), readings.can_judge(start.elapsed()));
        if is_memory_judged {
            readings.assert_level(made);
        }
        Summary { status, calls: records.calls.values().sum(), native_mib, is_memory_judged }
    }
}

fn check_output(soak: &Soak, finished: &Finished) {
    let mut notices = finished.notices();
    notices.retain(|notice| !EXPECTED_NOTICES.iter().any(|text| notice.contains(text)));
    // Before JDK 24 the wait for JVMTI's pause is bounded, and the soak overloads the machine.
    notices.retain(|notice| soak.jdk.version >= 24 || !notice.contains("from one instant"));
    assert_eq!(notices, [""; 0]);
    assert!(!finished.stdout.contains("WARNING"), "-Xcheck:jni complains; see stdout.txt");
    let has_started = finished.stderr.contains("opentelemetry-javaagent - version");
    assert_eq!(has_started, soak.settings.contains(&Setting::Opentelemetry));
}

fn check_triggers(soak: &Soak, status: &Value) {
    let churns = soak.workloads.contains(&Workload::Threads);
    let can_fire = |trigger: &&String| match trigger.as_str() {
        // It would end the JVM.
        "jni-error" => false,
        // It counts only what is left at the end.
        "live" => false,
        "lock" | "mark" => churns,
        _ => true,
    };
    for trigger in soak.triggers.iter().filter(can_fire) {
        assert!(status["policies"][trigger]["written"].as_u64() > Some(0), "{trigger}: {status}");
    }
    let mut plugins = status["plugins"].as_object().expect("it has plugins").values();
    assert!(plugins.all(|plugin| plugin["set_aside"] == false), "{status}");
}
