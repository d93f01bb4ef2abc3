//! Turns the addresses that frames have into objects of a heap.

use super::{Address, HeapObject, JniHeap, Miss, RawHeap};
use crate::jni::{Global, Local};
use stackglot_plan::Value;
use stackglot_unwind::{Found, Memory, Oop, Roots};

impl RawHeap<'_> {
    /// The error is what stands in the way. A signal handler may call this.
    #[inline]
    fn in_frame(&self, oop: Oop, found: Found) -> Result<usize, Miss> {
        let (references, memory) = (&self.references, &self.classes.memory);
        let address = match (oop, found) {
            (Oop::Wide(word), Found::InChunk(is_visited)) if references.is_generational() => {
                references.decode(memory, word).filter(|_| is_visited)
            }
            (_, Found::OnStack(sp)) if references.is_generational() && sp >= self.watermark => {
                return Err(Miss::Frame);
            }
            _ => self.widen(oop).and_then(|address| references.in_frame(memory, address)),
        };
        address.ok_or(Miss::Other)
    }
}

impl Roots<Address> for RawHeap<'_> {
    #[inline]
    fn object(&self, oop: Oop, found: Found) -> Value<Address> {
        match self.in_frame(oop, found) {
            Ok(0) => Value::Null,
            Ok(address) => Value::Object(Address(address)),
            Err(miss) => self.miss(miss).unwrap_or(Value::Missing),
        }
    }

    #[inline]
    fn widen(&self, oop: Oop) -> Option<usize> {
        match oop {
            Oop::Wide(address) => Some(address),
            Oop::Narrow(narrow) => self.classes.encoding.widen(narrow),
        }
    }
}

/// Gives JNI the objects of frames under ZGC, where only its load barrier can follow their fields. An address goes
/// into a global handle, which the collector treats like any other root.
pub(super) struct Handles<'h, 'a> {
    /// As of before any frame was read.
    raw: &'h RawHeap<'h>,
    jni: &'h JniHeap<'a>,
    /// Whether the frames are as they were, and no collection has begun. It does not call the JVM.
    is_unchanged: &'h dyn Fn() -> bool,
    array: Local<'a>,
    handle: Global,
}

impl<'h, 'a> Handles<'h, 'a> {
    pub(super) fn new(
        raw: &'h RawHeap<'h>,
        jni: &'h JniHeap<'a>,
        is_unchanged: &'h dyn Fn() -> bool,
    ) -> Option<Self> {
        let array = jni.env.checked("make an array", jni.env.new_longs(&[0])).ok()?;
        let handle = Global::new(jni.env, array.get())?;
        Some(Self { raw, jni, is_unchanged, array, handle })
    }

    fn adopt(&self, oop: Oop, found: Found) -> Option<HeapObject<'a>> {
        let (RawHeap { classes, references, .. }, env) = (self.raw, self.jni.env);
        let address = match (self.raw.in_frame(oop, found), found) {
            (Ok(address), _) => {
                let klass = classes.encoding.klass_of(&classes.memory, address)?;
                let is_known = classes.get(klass).is_some()
                    || classes.learn(env, Miss::Class(klass)).is_some();
                is_known.then_some(address)?
            }
            // The older ZGC's colour says where the object has gone. The JVM itself has named this slot.
            (Err(_), Found::OnStack(1..)) if !references.is_generational() => {
                self.raw.widen(oop)?
            }
            _ => return None,
        };
        let store = || {
            let is_in_phase =
                classes.encoding.references(&classes.memory).phase() == references.phase();
            (is_in_phase && (self.is_unchanged)()).then_some(())?;
            let word =
                references.for_handle(address, classes.memory.read(self.handle.slot()).ok()?)?;
            // SAFETY: the slot is this handle's. A frame that is still there has the object, and no phase has begun
            // since that was read, so the word is one that the collector could have left there.
            unsafe { (self.handle.slot() as *mut usize).write_volatile(word) };
            Some(())
        };
        // SAFETY: it is a `long[]`, and `store` only reads memory and clocks.
        unsafe { env.critical(self.array.get(), store) }??;
        self.jni.object(self.handle.get())
    }
}

impl<'a> Roots<HeapObject<'a>> for Handles<'_, 'a> {
    fn object(&self, oop: Oop, found: Found) -> Value<HeapObject<'a>> {
        self.adopt(oop, found)
            .or_else(|| self.raw.miss(Miss::Other))
            .map_or(Value::Missing, Value::Object)
    }

    fn widen(&self, oop: Oop) -> Option<usize> {
        self.raw.widen(oop)
    }
}
