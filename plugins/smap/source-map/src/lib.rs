//! Reads JSR-45 source maps, and the parts of class files that plugins need.
//!
//! No input makes it panic: what is malformed gives `None`.

mod annotation;
mod class;
mod instruction;
mod pool;
mod smap;

pub use annotation::{Annotation, Element};
pub use class::{ClassFile, Code, Handler, MethodInfo, Variable};
pub use instruction::instruction_size;
pub use pool::{Member, Pool, Text};
pub use smap::{Place, SourceFile, SourceMap, Stratum};
