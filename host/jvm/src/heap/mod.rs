//! Two readers of the heap, for read plans and variables: through JNI, and by address.

mod check;
mod classes;
mod direct;
mod frame_roots;
mod inline_cache;
mod jni_heap;
mod lines;
mod raw_classes;
mod raw_heap;
mod render;
mod statics;

pub(crate) use check::agrees_with_jni;
pub use direct::{Reading, StillStack};
pub use jni_heap::{HeapObject, JniHeap};
pub use raw_classes::RawClasses;
pub use raw_heap::{Address, Miss, RawHeap};
pub(crate) use render::Renderer;

use crate::Vm;
use crate::class_file::{ClassFiles, ClassVersion};
use crate::classes::{ClassIndex, ClassLayouts};
use direct::DirectReads;
use lines::Lines;
use stackglot_model::Cache;
use statics::Statics;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

/// What the readers of all threads share.
pub struct HeapContext {
    pub(crate) vm: &'static Vm,
    pub(crate) layouts: &'static ClassLayouts,
    pub(crate) class_index: &'static ClassIndex,
    pub(crate) class_files: &'static ClassFiles,
    pub(crate) lines: Lines,
    pub(crate) statics: Statics,
    pub(crate) direct: OnceLock<Option<DirectReads>>,
    /// How many stacks have had their guests' state read through JNI, which takes a call for each field.
    pub jni_reads: AtomicU64,
    /// By address: the classes whose code has lately been evaluated. A version that nothing holds loses its file.
    pub(crate) evaluated: Cache<usize, Arc<ClassVersion>, 512>,
}
