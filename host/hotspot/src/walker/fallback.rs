//! Stacks from JVMTI, with each method id checked before it is followed.
//!
//! After a redefinition, HotSpot 17 and 21 can free a class's table of ids while another thread is reading
//! it. `GetStackTrace` then gives whatever lay there, and any use of that would crash the JVM.

use super::layout::Method;
use super::memory::{Guarded, Memory};
use super::{Names, Walker};
use crate::jni::Object;
use crate::jvmti::LiveMethod;
use std::cell::LazyCell;

const TRIES: usize = 4;

impl Walker {
    /// At most `max` frames of a thread, or of the current one, each with its bytecode index.
    pub(crate) fn ask_jvmti(
        &self,
        names: &Names,
        thread: Option<Object<'_>>,
        max: usize,
    ) -> Option<Vec<(LiveMethod, i32)>> {
        let (memory, layout) = (LazyCell::new(Guarded::new), self.layout_of_methods());
        let is_sound = |(method, _): &(LiveMethod, i32)| {
            names.table.has_met(*method)
                || memory.as_ref().is_ok_and(|memory| {
                    is_method_id(memory, layout.map(|layout| &layout.method), method.address())
                })
                // With no descriptor to spare, JVMTI has to be believed.
                || memory.is_err()
        };
        (0..TRIES)
            .map_while(|_| self.jvm.jvmti.stack_trace(thread, max).ok())
            .find(|trace| trace.iter().all(is_sound))
    }
}

/// JVMTI itself refuses an id that has been cleared.
fn is_method_id(memory: &impl Memory, layout: Option<&Method>, id: usize) -> bool {
    match (memory.read(id), layout) {
        (Ok(0), _) => true,
        (Ok(method), Some(layout)) => layout.id(memory, method) == Ok(id),
        (Ok(method), None) => memory.read::<usize>(method).is_ok(),
        (Err(_), _) => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_freed_table_holds_is_no_id() {
        const SIZE_OF_A_MALLOC_CHUNK: usize = 0x3a5;
        let method = std::hint::black_box([1_usize]);
        let words = std::hint::black_box([method.as_ptr() as usize, 0, SIZE_OF_A_MALLOC_CHUNK]);
        let [live, cleared, stray] = words.each_ref().map(|word| std::ptr::from_ref(word) as usize);
        let memory = Guarded::new().unwrap();
        let verdicts = [live, cleared, stray, SIZE_OF_A_MALLOC_CHUNK, 1 << 60]
            .map(|id| is_method_id(&memory, None, id));
        assert_eq!(verdicts, [true, true, false, false, false]);
    }
}
