//! The JVMs that a profile is of.

use serde::{Deserialize, Serialize};
use stackglot_model::{Escaped, Record};
use std::collections::BTreeMap;
use std::sync::Arc;

/// The most that are told apart, and the most programs that are named.
const MAX_JVMS: usize = 1000;
const MAX_NAMED: usize = 6;
/// In characters.
const MAX_MAIN: usize = 200;

/// One JVM, as records name it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Jvm {
    pub(crate) main: Arc<str>,
    pub(crate) pid: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) started: Option<u64>,
}

#[derive(Default, Serialize)]
pub(crate) struct Jvms(pub(crate) Vec<Jvm>);

impl Jvms {
    #[inline]
    pub(crate) fn add_of(&mut self, Record { main, pid, started, .. }: &Record) {
        let is_it = |jvm: &Jvm| jvm.pid == *pid && started.is_none_or(|_| jvm.started == *started);
        if let Some(main) = main
            && !self.0.last().is_some_and(|last| is_it(last) && last.main == *main)
        {
            self.add(Jvm { main: main.clone(), pid: *pid, started: *started });
        }
    }

    /// It goes last, where the next record of the same JVM finds it.
    pub(crate) fn add(&mut self, mut jvm: Jvm) {
        jvm.main = Escaped(&jvm.main).to_string().chars().take(MAX_MAIN).collect::<String>().into();
        let is_it = |known: &Jvm| {
            (known.pid, &known.main) == (jvm.pid, &jvm.main)
                && known.started.zip(jvm.started).is_none_or(|(a, b)| a == b)
        };
        if let Some(place) = self.0.iter().position(is_it) {
            jvm.started = self.0.swap_remove(place).started.or(jvm.started);
        }
        if self.0.len() < MAX_JVMS {
            self.0.push(jvm);
        }
    }

    /// Such as `shop.Main (pid 42), shop.Worker (3 JVMs)`.
    pub(crate) fn names(&self) -> Option<String> {
        let mut programs = BTreeMap::<&str, Vec<u32>>::new();
        self.0.iter().for_each(|jvm| programs.entry(&jvm.main).or_default().push(jvm.pid));
        let at_least = if self.0.len() == MAX_JVMS { "at least " } else { "" };
        let name = |(main, pids): (&&str, &Vec<u32>)| match pids[..] {
            [pid] => format!("{main} (pid {pid})"),
            _ => format!("{main} ({at_least}{} JVMs)", pids.len()),
        };
        let mut names: Vec<_> = programs.iter().take(MAX_NAMED).map(name).collect();
        if programs.len() > MAX_NAMED {
            names.push(format!("and {} more", programs.len() - MAX_NAMED));
        }
        (!names.is_empty()).then(|| names.join(", "))
    }
}
