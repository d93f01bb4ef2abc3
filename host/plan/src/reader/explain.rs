//! Tells a plugin's author why a read gives nothing. This allocates, so no signal handler runs it.

use super::{Base, Reader};
use crate::frames::Variables;
use crate::heap::{FieldName, Heap, Value};
use crate::path::{Path, Step};
use crate::syntax::Read;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

static IS_ON: AtomicBool = AtomicBool::new(false);
static OUTCOMES: Mutex<Outcomes> = Mutex::new(BTreeMap::new());

/// By the names that lead to a read, joined by dots.
pub type Outcomes = BTreeMap<String, Outcome>;

/// The best that has come of one read. A later variant says more.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Outcome {
    /// It was null or empty, for this reason.
    Empty(String),
    /// What it names was there, and could not be copied.
    Unavailable(String),
    /// A class or a method lacks a name.
    Unknown {
        /// One that it has, and that is spelled nearly so.
        nearest: Option<String>,
        /// Which lacks what.
        what: String,
        /// All that it has.
        names: Vec<String>,
    },
    /// It has given a value.
    Given,
}

impl Outcome {
    fn unknown(name: &str, what: String, names: Vec<String>) -> Self {
        let distance =
            |other: &&String| strsim::osa_distance(&name.to_lowercase(), &other.to_lowercase());
        let nearest = names
            .iter()
            .min_by_key(distance)
            .filter(|it| distance(it) <= (name.len() / 3).min(2))
            .cloned();
        Self::Unknown { nearest, what, names }
    }
}

/// From now on, every read of this process notes its [`Outcome`].
pub fn start_explaining() {
    IS_ON.store(true, Relaxed);
}

/// Whether that has been started.
#[inline]
pub fn is_explaining() -> bool {
    IS_ON.load(Relaxed)
}

/// Those so far.
pub fn outcomes() -> Outcomes {
    OUTCOMES.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

impl<H: Heap> Reader<'_, H> {
    /// Carries out a named read by `copy`, and notes what has come of it. One at the top of a plan has no `base`.
    #[cold]
    #[inline(never)]
    pub(super) fn explained(
        &mut self,
        name: &str,
        base: Option<Base<'_, H::Object>>,
        read: &Read,
        copy: &dyn Fn(&mut Self),
    ) {
        let (start, outer) = (self.out.0.len(), self.trail.len());
        self.trail += if outer == 0 { "" } else { "." };
        self.trail += name;
        self.failure = None;
        copy(self);
        let value = stackglot_model::Encoded::of(self.out.0.get(start..).unwrap_or_default());
        let outcome = match (value.is_some_and(|it| it.has_content()), self.failure.take()) {
            (true, _) => Outcome::Given,
            (false, Some(failure)) => failure,
            (false, None) if base.is_none() => Outcome::Empty(why_no_root(read)),
            (false, None) => Outcome::Empty("it was always null or empty".to_owned()),
        };
        // A reader that has met a new class will try again.
        if self.heap.is_sound() {
            let mut all = OUTCOMES.lock().unwrap_or_else(PoisonError::into_inner);
            let best = all.entry(self.trail.clone()).or_insert_with(|| outcome.clone());
            *best = outcome.max(best.clone());
        }
        self.trail.truncate(outer);
    }

    fn unknown_variable(&self, frame: &Variables<'_, H::Object>, name: &str) -> Outcome {
        let names =
            frame.method.names().filter(|it| name.starts_with("slot") || !it.starts_with("slot"));
        let names = Vec::from_iter(BTreeSet::from_iter(names.map(str::to_owned)));
        let what = format!("no variable `{name}` in the frame's method");
        let receiver = frame.get(FieldName::new("this").key).into_object();
        match receiver.filter(|it| self.heap.field_names(it).iter().any(|it| it == name)) {
            Some(_) => Outcome::Unknown { nearest: Some(format!("this.{name}")), what, names },
            None => Outcome::unknown(name, what, names),
        }
    }

    /// Notes why the first route of a path has led to nothing.
    #[cold]
    #[inline(never)]
    pub(super) fn explain_path(&mut self, start: Base<'_, H::Object>, path: &Path) {
        let mut reached = None;
        for step in path.alternatives.first().into_iter().flatten() {
            let base = reached.as_ref().map_or(start, Base::Object);
            let (value, name) = match (step, base) {
                (Step::Field(name), _) => (self.field(base, name), name.text.to_string()),
                (Step::Index(index), Base::Object(array)) => {
                    (self.heap.element(array, *index), index.to_string())
                }
                (Step::ThreadLocal, Base::Object(local)) => {
                    (self.heap.thread_local(local), "@get".to_owned())
                }
                _ => return,
            };
            let outcome = match (value, base) {
                (Value::Object(next), _) => {
                    reached = Some(next);
                    continue;
                }
                (Value::Null, _) => Outcome::Empty(format!("`{name}` was always null")),
                (Value::Missing, Base::Frame(frame))
                    if frame.method.names().any(|it| it == name) =>
                {
                    Outcome::Unavailable(format!(
                        "`{name}` was never in scope, or the JIT had dropped it"
                    ))
                }
                (Value::Missing, Base::Frame(frame)) => self.unknown_variable(frame, &name),
                (Value::Missing, Base::Object(object)) => {
                    let mut class = Vec::new();
                    self.heap.append_class_name(object, &mut class);
                    let class = String::from_utf8_lossy(&class);
                    let class = class.rsplit('.').next().unwrap_or_default();
                    Outcome::unknown(
                        &name,
                        format!("no field `{name}` in `{class}`"),
                        self.heap.field_names(object),
                    )
                }
                _ => Outcome::Unavailable(format!(
                    "`{name}` is a number, and the path goes on from it"
                )),
            };
            self.failure = self.failure.take().max(Some(outcome));
            return;
        }
    }
}

fn why_no_root(read: &Read) -> String {
    match read {
        Read { thread_local: Some(class), .. } => {
            format!("no thread local held a `{class}`, or what it led to was empty")
        }
        Read { thread: Some(class), .. } => format!("no thread was a `{class}`"),
        Read { static_field: Some(field), .. } => {
            format!("no loaded class had an object in `{field}`")
        }
        Read { exception: Some(class), .. } => format!("no exception was a `{class}`"),
        Read { local: Some(class), .. } => {
            format!("no such frame had a live variable of the class `{class}`")
        }
        Read { frame: Some(globs), .. } => format!("no owned frame matched {:?}", globs.written),
        _ => "it was always null or empty".to_owned(),
    }
}
