//! What a getter such as `getMessage` would give, and what a value would print as, from memory alone.
//!
//! The JVM runs none of the code. It is interpreted here, over a heap that can only be read: what the code
//! allocates lives in the interpreter, and an instruction that would change anything else ends it with no answer.
#![forbid(unsafe_code)]

mod calls;
mod collections;
mod data;
mod format;
mod library;
mod machine;
mod numbers;
mod scalars;
mod strings;
mod values;

pub use collections::{Contents, contents};
pub use data::{Showing, entries};
pub use scalars::scalar;

use machine::Machine;
use stackglot_plan::{Heap, Value};
use std::sync::Arc;
use values::Val;

/// A heap whose classes can be read too, each as its `java.lang.Class`. No method loads or initialises one.
pub trait Classes: Heap {
    /// An object's.
    fn class_of(&self, object: &Self::Object) -> Option<Self::Object>;
    /// As `Class.getName` spells it. `None` if the object is no class.
    fn name_of(&self, class: &Self::Object) -> Option<String>;
    /// The loaded class that another's code means by this name, which is spelled likewise.
    fn find_class(&self, name: &str, beside: &Self::Object) -> Option<Self::Object>;
    /// Its class file.
    fn class_file(&self, class: &Self::Object) -> Option<Arc<[u8]>>;
    /// Whether its static initialiser has finished.
    fn is_initialised(&self, class: &Self::Object) -> bool;
    /// Whether the first is the second, or extends or implements it.
    fn is_assignable(&self, class: &Self::Object, to: &Self::Object) -> bool;
    /// A field as a class's code sees it: of the object, or else a static one.
    fn field_of(
        &self,
        object: Option<&Self::Object>,
        class: &Self::Object,
        field: [&str; 2],
    ) -> Value<Self::Object>;
    /// What the JVM says of a `NullPointerException` that it has thrown.
    fn null_pointer_message(&self, exception: &Self::Object) -> Value<Self::Object>;
}

/// What a method has returned.
#[derive(Debug, PartialEq, Eq)]
pub enum Answer<O> {
    /// Null.
    Null,
    /// A string.
    Text(String),
    /// An object of the heap.
    Object(O),
}

/// The outcome of [`call`].
pub struct Outcome<O> {
    /// `None` if the method could have an effect, throws, takes too long, or needs what is not at hand.
    pub answer: Option<Answer<O>>,
    /// It has read a field of the object's that is still zero or null.
    pub met_empty_field: bool,
}

/// Works out what an instance method that takes nothing would return.
pub fn call<H: Classes>(
    heap: &H,
    object: &H::Object,
    name: &str,
    descriptor: &str,
) -> Outcome<H::Object> {
    let files = boxcar::Vec::new();
    let mut machine = Machine::new(heap, &files, object.clone());
    let answer = machine.call_virtual(name, descriptor, vec![Val::Real(object.clone())]);
    let answer = answer.and_then(|value| match value {
        Val::Null => Some(Answer::Null),
        Val::Text(text) => Some(Answer::Text(String::from_utf16_lossy(&text))),
        Val::Real(object) => Some(Answer::Object(object)),
        _ => None,
    });
    Outcome { answer, met_empty_field: machine.met_empty_field }
}
