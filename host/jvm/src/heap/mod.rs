//! Two readers of the heap, for read plans and variables: through JNI, and by address.

mod check;
mod jni_heap;
mod lines;
mod raw_heap;
mod render;

pub(crate) use check::agrees_with_jni;
pub(crate) use jni_heap::FrameLocals;
pub use jni_heap::{HeapObject, JniHeap};
pub use raw_heap::{Address, RawClasses, RawHeap};
pub(crate) use render::Renderer;

use crate::Vm;
use crate::class_file::ClassFiles;
use crate::classes::{ClassIndex, ClassLayouts};
use lines::Lines;

/// What the readers of all threads share.
pub struct HeapContext {
    pub(crate) vm: &'static Vm,
    layouts: &'static ClassLayouts,
    pub(crate) class_index: &'static ClassIndex,
    pub(crate) class_files: &'static ClassFiles,
    lines: Lines,
}

impl HeapContext {
    pub(crate) fn new(
        vm: &'static Vm,
        layouts: &'static ClassLayouts,
        class_index: &'static ClassIndex,
        class_files: &'static ClassFiles,
    ) -> Self {
        Self { vm, layouts, class_index, class_files, lines: Lines::default() }
    }
}
