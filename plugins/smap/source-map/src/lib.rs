//! Reads JSR-45 source maps, and the debug tables of the class files that carry them.
//!
//! No input makes it panic: what is malformed gives `None`.

mod annotation;
mod class;
mod pool;
mod smap;

pub use annotation::{Annotation, Element};
pub use class::{ClassFile, Code, Handler, MethodInfo, Variable};
pub use pool::{Member, Pool, Text};
pub use smap::{Place, SourceFile, SourceMap, Stratum};
