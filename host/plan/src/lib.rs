//! Read plans: what a plugin asks native code to copy from the heap, and the reader that does it.
//!
//! The JVM appears as one trait, [`Heap`].
#![forbid(unsafe_code)]

mod compiled;
mod copies;
mod frames;
mod guest;
mod heap;
mod once;
mod parts;
mod path;
mod reader;
mod rows;
mod syntax;

pub use compiled::Plan;
pub use frames::{
    Attached, AttachedFrames, Attachments, FrameSlots, FrameVisitor, MethodGlobs, Stack,
    StackSlots, Wanted, primitive,
};
pub use guest::{GuestPlan, Plans};
pub use heap::{
    DEFAULT_ELEMENTS, DEFAULT_TEXT, Extent, FieldName, Heap, Holding, MAX_ROOTS, MAX_SNAPSHOT,
    MAX_VISITS, Roots, Shape, Value,
};
pub use once::Remembered;
pub use parts::Parts;
pub use path::{MAX_STEPS, Path, Step};
pub use reader::{
    Outcome, Outcomes, ROOM_AFTER_LIMIT, copy, find, is_explaining, outcomes, start_explaining,
};
pub use rows::Rows;
pub use syntax::{
    Arrays, Bound, Entry, Line, MAX_NAME, MAX_NESTING, MAX_READS, Read, Seek, Shifted, Slice,
    Start, validate,
};
