//! The soak: every trigger at a high rate, in real workloads, while policies reload, plugins swap,
//! classes unload, threads come and go, and an operator takes dumps.
//!
//! Anything wrong is a panic, which keeps the JVM's folder and names it.

mod call_graph;
pub mod files;
mod jvm;
mod limits;
mod memory;
mod policy;
mod records;
mod session;

pub use jvm::{Setting, Workload, with_workloads};
pub use records::Records;
pub use session::{Session, Summary};

use clap::ValueEnum;
use stackglot_tests::Jdk;
use std::fmt;

/// Every trigger, as policies name them.
pub const TRIGGERS: [&str; 9] =
    ["exception", "error", "cpu", "wall", "alloc", "lock", "mark", "jni-error", "live"];

/// What is done to the JVM while it works.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Disturbance {
    /// The policy file changes
    Reloads,
    /// A plugin's file is replaced
    Swaps,
    /// `stackglot dump` and `status` are run
    Dumps,
}

/// One JVM to be soaked.
#[derive(Clone)]
pub struct Soak {
    /// Whose `java` runs.
    pub jdk: Jdk,
    /// Its collector, modes and neighbours.
    pub settings: Vec<Setting>,
    /// Each has a thread of its own.
    pub workloads: Vec<Workload>,
    /// Some of [`TRIGGERS`].
    pub triggers: Vec<String>,
    /// What is done to it.
    pub disturbances: Vec<Disturbance>,
}

impl Soak {
    /// With every trigger and every disturbance.
    pub fn new(jdk: u32, settings: &[Setting], workloads: &[Workload]) -> Self {
        Self {
            jdk: Jdk::get(jdk),
            settings: settings.to_vec(),
            // This Tomcat needs 17.
            workloads: workloads
                .iter()
                .copied()
                .filter(|it| jdk >= 17 || *it != Workload::Tomcat)
                .collect(),
            triggers: TRIGGERS.map(str::to_owned).to_vec(),
            disturbances: Disturbance::value_variants().to_vec(),
        }
    }
}

impl fmt::Display for Soak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let settings: Vec<_> = self.settings.iter().map(name).collect();
        write!(f, "{}, {}", self.jdk, settings.join("+"))
    }
}

/// As the command line spells it.
fn name(value: &impl ValueEnum) -> String {
    value.to_possible_value().expect("none is hidden").get_name().to_owned()
}
