//! Profiles programs whose time is split 60/30/10 between three functions.

use crate::{CAPTURES, Jdk, Scene, Value, engines, portable_program, programs, runtime};
use std::sync::atomic::{AtomicBool, Ordering};

const PARTS: [(&str, f64); 3] = [("sixty", 60.0), ("thirty", 30.0), ("ten", 10.0)];
/// Each program works without a pause, and then between short sleeps.
pub const PHASES: [&str; 2] = ["steady", "bursts"];
/// While a heap grows, the first touch of its pages moves the true split by several points.
const SETTLED_HEAP: [&str; 3] = ["-Xms512m", "-Xmx512m", "-XX:+AlwaysPreTouch"];
/// Who may call whom, in every language.
const CALLS: [(&str, &[&str]); 5] = [
    ("step", &["spin"]),
    ("spin", &["sixty", "thirty", "ten"]),
    ("sixty", &["round", "rounds"]),
    ("thirty", &["round", "rounds"]),
    ("ten", &["round", "rounds"]),
];

/// A language, and how its runtime runs it.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Language {
    Java,
    JavaOnVirtualThread,
    Clojure,
    Python,
    InterpretedRuby,
    CompiledRuby,
    InterpretedJavaScript,
    CompiledJavaScript,
    InterpretedLua,
    CompiledLua,
    BeanShell,
    FreeMarker,
}

/// What a profile made of one such program.
#[derive(Debug)]
pub struct Split {
    /// For each phase, the three functions' shares of its CPU time, in percent.
    pub shares: [[f64; 3]; 2],
    /// The percentage of its thread's samples, during the phases, that are unknown, cut or unresolved.
    pub unknown: f64,
    /// The percentage of them whose innermost frame of the program's has no line.
    pub lineless: f64,
    /// The stacks that the program cannot have had.
    pub impossible: Vec<String>,
}

impl Language {
    /// Every one.
    pub const ALL: [Self; 12] = [
        Self::Java,
        Self::JavaOnVirtualThread,
        Self::Clojure,
        Self::Python,
        Self::InterpretedRuby,
        Self::CompiledRuby,
        Self::InterpretedJavaScript,
        Self::CompiledJavaScript,
        Self::InterpretedLua,
        Self::CompiledLua,
        Self::BeanShell,
        Self::FreeMarker,
    ];

    /// Its runtime, and the JVM's arguments.
    fn launch(self) -> (Option<&'static str>, &'static str) {
        match self {
            Self::Java => (None, "Split"),
            Self::JavaOnVirtualThread => (None, "Split virtual"),
            Self::Clojure => (Some("clojure-1.12"), "clojure.main -m split"),
            Self::Python => (
                Some("jython-2.7.4"),
                "-Dpython.cachedir.skip=true org.python.util.jython -S split.py",
            ),
            Self::InterpretedRuby => {
                (Some("jruby-9.4"), "org.jruby.Main --disable-gems -X-C split.rb")
            }
            Self::CompiledRuby => {
                (Some("jruby-9.4"), "org.jruby.Main --disable-gems -X+C split.rb")
            }
            Self::InterpretedJavaScript => (Some("rhino-1.8"), "Script -1 split.js"),
            Self::CompiledJavaScript => (Some("rhino-1.8"), "Script 9 split.js"),
            Self::InterpretedLua => (Some("luaj"), "Lua plain split.lua"),
            Self::CompiledLua => (Some("luaj"), "Lua compiled split.lua"),
            Self::BeanShell => (Some("beanshell"), "BeanShell split.bsh"),
            Self::FreeMarker => (Some("freemarker"), "FreeMarker split.ftl"),
        }
    }

    /// Runs the program under a `cpu` policy. `options` are the agent's, and `flags` the JVM's.
    pub fn profile(self, jdk: &Jdk, options: &[&str], flags: &[&str]) -> Split {
        let interval = if jdk.emulator.is_some() { "4700us" } else { "470us" };
        let policy = format!(
            "[[policy]]\nname = 'cpu'\non = 'cpu'\ninterval = '{interval}'\nto = ['out']\n"
        );
        let scene = Scene::with_policy(&format!(
            "{policy}[sink.out]\nformat = 'jsonl'\npath = '{CAPTURES}'\n"
        ));
        for name in
            ["split.bsh", "split.clj", "split.ftl", "split.js", "split.lua", "split.py", "split.rb"]
        {
            std::fs::copy(programs().join("split").join(name), scene.path(name)).unwrap();
        }
        let (guest, arguments) = self.launch();
        let class_path = format!(
            "{}:{}:{}:.",
            portable_program("split"),
            engines(),
            guest.map(runtime).unwrap_or_default()
        );
        let mut java = scene.java_with_agent(jdk, options);
        java.args(SETTLED_HEAP).args(flags).args(["-cp", &class_path]).args(arguments.split(' '));
        let run = jdk.finish(&scene, &mut java).success();
        assert_eq!(run.notices(), [""; 0]);
        Split::of(&scene.records())
    }
}

fn own_frames(record: &Value) -> impl Iterator<Item = &Value> {
    record["frames"].as_array().unwrap().iter().filter(|frame| {
        frame["file"].as_str().is_some_and(|file| file.to_lowercase().contains("split."))
            && frame["builtin"] != true
    })
}

/// The last part of each function's name, innermost first.
fn names(record: &Value) -> Vec<&str> {
    own_frames(record)
        .map(|frame| frame["function"].as_str().unwrap().rsplit(['.', '/']).next().unwrap())
        .collect()
}

impl Split {
    fn of(records: &[Value]) -> Self {
        let is_measured = |record: &Value| names(record).iter().any(|name| PHASES.contains(name));
        let (first, last) =
            (records.iter().position(is_measured), records.iter().rposition(is_measured));
        let during = &records[first.expect("some sample is in a phase")..=last.unwrap()];
        // What a thread has used in all beyond its samples is written when it ends, perhaps before the last of them.
        let end = during.last().unwrap()["time"].as_str();
        let own: Vec<_> = during
            .iter()
            .filter(|record| record["time"].as_str() < end)
            .filter(|record| record["thread"]["id"] == during[0]["thread"]["id"])
            .collect();
        let total = |is_counted: &dyn Fn(&Value) -> bool| -> f64 {
            own.iter()
                .filter(|record| is_counted(record))
                .map(|record| record["value"].as_f64().unwrap())
                .sum()
        };
        let shares = PHASES.map(|phase| {
            let times = PARTS.map(|(part, _)| {
                total(&|record| [phase, part].iter().all(|name| names(record).contains(name)))
            });
            times.map(|time| 100.0 * time / times.iter().sum::<f64>())
        });
        let is_unknown = |record: &Value| {
            record["truncated"] == true
                || record["frames"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .any(|frame| frame["unresolved"] == true)
        };
        let lacks_a_line =
            |record: &Value| own_frames(record).next().is_some_and(|frame| frame["line"].is_null());
        let is_impossible = |names: &Vec<&str>| {
            let functions: Vec<_> =
                names.iter().filter(|name| !name.starts_with("block in ")).collect();
            functions.windows(2).any(|pair| {
                CALLS
                    .iter()
                    .any(|(callee, callers)| callee == pair[0] && !callers.contains(pair[1]))
            })
        };
        let impossible = own
            .iter()
            .filter(|record| !is_unknown(record))
            .map(|record| names(record))
            .filter(is_impossible);
        Self {
            shares,
            unknown: 100.0 * total(&is_unknown) / total(&|_| true),
            lineless: 100.0 * total(&lacks_a_line) / total(&|_| true),
            impossible: impossible.map(|names| names.join(" < ")).collect(),
        }
    }

    /// The largest distance from the true share, in points.
    pub fn error(&self) -> f64 {
        let errors = self.shares.iter().flat_map(|shares| {
            shares.iter().zip(PARTS).map(|(share, (_, truth))| (share - truth).abs())
        });
        errors.max_by(f64::total_cmp).unwrap()
    }
}

/// Keeps every processor busy while `work` runs.
pub fn fully_loaded<T>(work: impl FnOnce() -> T) -> T {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }

    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let _stop = Stop(&is_over);
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while !is_over.load(Ordering::Relaxed) {
                    std::hint::spin_loop();
                }
            });
        }
        work()
    })
}
