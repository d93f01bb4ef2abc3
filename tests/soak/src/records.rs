//! Reading back records as they are written, and checking each.

use crate::call_graph::{self, CallGraph};
use crate::policy::{CHECKED, CHECKED_POLICY, SWAPPED};
use stackglot_tests::{Scene, Value};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;

/// Where the sink's file is moved to, as `logrotate` would.
const ROTATED: &str = "rotated.jsonl";

/// What has been read so far.
pub struct Records {
    graph: CallGraph,
    /// By policy.
    lines: BTreeMap<String, u64>,
    /// Calls that the source has, by trigger and file.
    pub(crate) calls: BTreeMap<(String, String), u64>,
    pub(crate) plugin_versions: BTreeSet<String>,
    /// The first few impossible stacks.
    wrong: Vec<String>,
    wrong_count: u64,
}

impl Default for Records {
    fn default() -> Self {
        Self {
            graph: CallGraph::read(),
            lines: BTreeMap::new(),
            calls: BTreeMap::new(),
            plugin_versions: BTreeSet::new(),
            wrong: Vec::new(),
            wrong_count: 0,
        }
    }
}

impl Records {
    /// Once the agent has started a new file, it is done with the rotated one, which is then read.
    pub fn rotate(&mut self, scene: &Scene) {
        if !scene.path(CHECKED).exists() {
            return;
        }
        for record in scene.records_in(ROTATED) {
            *self.lines.entry(text(&record["policy"])).or_default() += 1;
            self.check(&text(&record["trigger"]), &record);
        }
        fs::rename(scene.path(CHECKED), scene.path(ROTATED)).unwrap();
    }

    /// Reads what is left after the JVM has ended, and asserts that no stack was impossible.
    pub fn finish(&mut self, scene: &Scene) {
        self.rotate(scene);
        scene.write(CHECKED, "");
        self.rotate(scene);
        assert!(
            self.wrong.is_empty(),
            "{} impossible stacks:\n{}",
            self.wrong_count,
            self.wrong.join("\n")
        );
    }

    pub(crate) fn check(&mut self, trigger: &str, record: &Value) {
        let frames = record["frames"].as_array().expect("a record has frames");
        let versions = frames.iter().map(|frame| text(&frame["function"]));
        let versions: BTreeSet<_> = versions.filter(|name| name.starts_with(SWAPPED)).collect();
        let verdict = match versions.len() {
            0 | 1 => self.graph.check(record),
            _ => Err("two versions of a plugin made one stack".to_owned()),
        };
        self.plugin_versions.extend(versions);
        match verdict {
            Ok(0) => {}
            Ok(calls) => {
                let is_step = |frame: &&Value| text(&frame["function"]).contains("step");
                let file = frames.iter().rfind(is_step).map_or("", call_graph::file);
                *self.calls.entry((trigger.to_owned(), file.to_owned())).or_default() += calls;
            }
            Err(why) => {
                self.wrong_count += 1;
                if self.wrong.len() < 20 {
                    self.wrong
                        .push(format!("{trigger}: {why}: {:?}", stackglot_tests::frames(record)));
                }
            }
        }
    }

    /// Asserts that every event is accounted for, and that what is said to be written was read.
    pub fn check_counts(&self, status: &Value) {
        for (policy, counts) in status["policies"].as_object().expect("it has policies") {
            let count = |name: &str| counts[name].as_u64().expect("it is a count");
            let outcomes = count("written") + count("skipped") + count("dropped");
            assert_eq!(count("matched"), outcomes, "{policy}: {counts}");
            if policy.starts_with(CHECKED_POLICY) {
                assert_eq!(
                    count("written"),
                    self.lines.get(policy).copied().unwrap_or(0),
                    "{policy}"
                );
            }
        }
    }

    /// Whether a call in this file has been checked in one of the trigger's stacks.
    pub fn has_checked(&self, trigger: &str, file: &str) -> bool {
        self.calls.contains_key(&(trigger.to_owned(), file.to_owned()))
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
