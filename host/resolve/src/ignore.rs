//! The throwables that are no events.

use crate::manifest::Globs;
use serde::{Deserialize, Serialize};
use stackglot_model::Method;
use stackglot_plan::{Heap, Path, find};

/// The most frames that `made_in` is looked for in.
pub const MAX_MAKERS: usize = 12;

/// One `[[ignore]]`. A throwable is no event if all that it says holds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ignore {
    /// Exact names of owned classes, with their subclasses.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub class: Vec<String>,
    /// The same, as the plugin names its exceptions.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub guest_class: Vec<String>,
    /// Globs on `CLASS.METHOD`: such a method has made it.
    #[serde(skip_serializing_if = "Globs::is_empty")]
    pub made_in: Globs,
    /// How many frames that may lie down the stack, below the runtime's and the JDK's alone; 1 by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frames: Option<usize>,
    /// This leads from it to no object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub without: Option<Path>,
    /// It carries what an earlier one has carried.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seen: Option<Seen>,
    /// It repeats the exception that its thread is handling.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handled: Option<Handled>,
    /// No condition: when one of `class` is reported, the throwable at the end of this is the error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub carries: Option<Path>,
}

/// The guest object that makes an exception the same one.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Seen {
    /// From the throwable.
    pub path: Path,
    /// An object of any other class counts each time.
    pub class: String,
}

/// Where a runtime keeps the exception that a thread is handling.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Handled {
    /// The class of a `ThreadLocal` value.
    pub thread_local: String,
    /// From there to the earlier throwable.
    pub path: Path,
    /// Each must lead to one object from both throwables.
    pub same: Vec<Path>,
}

impl Ignore {
    /// Whether it says more than a class. Otherwise a policy that names the class still gets it.
    pub fn is_conditional(&self) -> bool {
        !self.made_in.is_empty() || self.reads_heap()
    }

    /// Whether it looks into the throwable.
    pub fn reads_heap(&self) -> bool {
        self.without.is_some() || self.seen.is_some() || self.handled.is_some()
    }

    /// Whether it is for throwables of any class.
    pub fn is_for_any_class(&self) -> bool {
        self.class.is_empty() && self.guest_class.is_empty()
    }

    /// Whether `made_in` names it.
    pub fn is_made_in(&self, method: &Method) -> bool {
        self.made_in.matches_method(method)
    }

    /// The other throwable that a reported one stands for.
    pub fn carried_by<H: Heap>(&self, heap: &H, throwable: &H::Object) -> Option<H::Object> {
        let path = self.carries.as_ref()?;
        self.class.iter().any(|class| heap.is_instance(throwable, class)).then_some(())?;
        find(heap, throwable, path)
            .filter(|it| heap.is_instance(it, "java.lang.Throwable") && !heap.same(it, throwable))
    }

    /// `is_complete` says whether a class is one of the manifest's `[[exceptions]]`.
    pub(crate) fn validate(&self, is_complete: impl Fn(&String) -> bool) -> Result<(), String> {
        let fault = if self.is_for_any_class() && self.made_in.is_empty() {
            "needs `class`, `guest_class` or `made_in`".to_owned()
        } else if !self.guest_class.is_empty() && (self.is_conditional() || !self.class.is_empty())
        {
            "has no other key beside `guest_class`".to_owned()
        } else if self
            .frames
            .is_some_and(|it| self.made_in.is_empty() || !(1..=MAX_MAKERS).contains(&it))
        {
            format!("has `frames` only beside `made_in`, and from 1 to {MAX_MAKERS}")
        } else if self.reads_heap()
            && (self.class.is_empty() || !self.class.iter().all(is_complete))
        {
            "reads a throwable only if its `class` has an [[exceptions]] table, which says when it is complete".to_owned()
        } else if self.carries.is_some() && self.class.is_empty() {
            "has `carries` only beside `class`".to_owned()
        } else if self.handled.as_ref().is_some_and(|it| !(1..=3).contains(&it.same.len())) {
            "has 1 to 3 paths in `handled.same`".to_owned()
        } else {
            return Ok(());
        };
        Err(format!("an [[ignore]] table {fault}"))
    }
}

impl Handled {
    /// Whether the throwable is such a repeat.
    pub fn is_repeated_by<H: Heap>(&self, heap: &H, throwable: &H::Object) -> bool {
        let roots = heap.thread_locals(&self.thread_local).unwrap_or_default();
        roots.iter().filter_map(|root| find(heap, root, &self.path)).any(|earlier| {
            let both = |path| find(heap, &earlier, path).zip(find(heap, throwable, path));
            self.same.iter().all(|path| both(path).is_some_and(|(old, new)| heap.same(&old, &new)))
        })
    }
}
