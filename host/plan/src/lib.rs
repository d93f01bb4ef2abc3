//! Read plans: what a plugin asks native code to copy from the heap, and the reader that does it.
//!
//! The JVM appears as one trait, [`Heap`].
#![forbid(unsafe_code)]

mod compiled;
mod copies;
mod guest;
mod heap;
mod reader;
mod rows;
mod syntax;

pub use compiled::Plan;
pub use guest::{GuestPlan, Plans};
pub use heap::{
    DEFAULT_ELEMENTS, DEFAULT_TEXT, Extent, FieldName, Heap, Holding, MAX_ROOTS, MAX_SNAPSHOT,
    MAX_VISITS, Roots, Shape, Value,
};
pub use reader::{ROOM_AFTER_LIMIT, copy, find};
pub use rows::Rows;
pub use syntax::{
    Bound, Line, MAX_NAME, MAX_NESTING, MAX_READS, MAX_STEPS, Path, Read, Seek, Shifted, Slice,
    Start, Step, validate,
};
