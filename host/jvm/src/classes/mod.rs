//! What is remembered of loaded classes: their fields, and their addresses.

mod index;
mod layouts;

pub use index::ClassIndex;
pub(crate) use layouts::{ClassLayout, ClassLayouts, Classified, ENUM_NAME};
