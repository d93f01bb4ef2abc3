//! Compares reads by address with JNI's. The JVM does not export how a field id holds its offset, where a
//! header has the class and an array its length, or how a handle is tagged.

use super::{Address, HeapContext, HeapObject, JniHeap, RawClasses, RawHeap};
use crate::classes::Classified;
use crate::jni::{Env, Object, Weak};
use stackglot_plan::{Heap, Shape, Value};
use stackglot_unwind::Memory;
use stackglot_unwind::release::Encoding;

/// A collection between two reads makes them differ, and so can a field that changes.
const TRIES: usize = 8;

/// On the current `Thread`, strings of both widths with their `byte[]`, and a `long[]`.
pub(crate) fn agrees_with_jni(
    heap: &'static HeapContext,
    env: Env<'_>,
    encoding: Encoding,
) -> bool {
    let Some(memory) = heap.vm.memory() else { return false };
    let (classes, jni) = (&RawClasses::new(heap, encoding, memory), &JniHeap::new(heap, env));
    let pair = Pair { env, classes, jni };
    let agrees = |object: Object<'_>, levels| {
        let handle = Weak::new(env, object)?;
        let (raw, local) = (RawHeap::new(classes).root(handle.slot())?, env.local(object)?);
        (memory.read(local.get().raw() as usize) == Ok(raw.0)).then_some(())?;
        pair.compare(&raw, &jni.object(object)?, levels)
    };
    let all_agree = |_| {
        agrees(heap.vm.jvmti.current_thread(env)?.get(), 1)?;
        agrees(env.string("narrow")?.get(), 2)?;
        agrees(env.string("wide \u{3b1}")?.get(), 2)?;
        agrees(env.checked("make an array", env.new_longs(&[1 << 40, 2, 3])).ok()?.get(), 1)
    };
    (0..TRIES).find_map(all_agree).is_some()
}

struct Pair<'p, 'a> {
    env: Env<'a>,
    classes: &'p RawClasses,
    jni: &'p JniHeap<'a>,
}

impl<'a> Pair<'_, 'a> {
    /// The class, and the fields or elements of so many levels of objects.
    fn compare(&self, address: &Address, object: &HeapObject<'a>, levels: u32) -> Option<()> {
        let Some(deeper) = levels.checked_sub(1) else { return Some(()) };
        let (jni, class) = (self.jni, self.jni.class(object)?);
        self.classes.add(self.env, class)?;
        let raw = RawHeap::new(self.classes);
        (std::ptr::eq(raw.class_of(address)?, &**class) && raw.shape(address) == jni.shape(object))
            .then_some(())?;
        // JNI reads first, since that brings a concurrent collector's reference up to date.
        let is_equal = |theirs, ours| match (ours, theirs) {
            (Value::Null, Value::Null) => true,
            (Value::Int(ours), Value::Int(theirs)) => ours == theirs,
            (Value::Float(ours), Value::Float(theirs)) => {
                f64::to_bits(ours) == f64::to_bits(theirs)
            }
            (Value::Object(ours), Value::Object(theirs)) => {
                self.compare(&ours, &theirs, deeper).is_some()
            }
            _ => false,
        };
        let length = match jni.shape(object) {
            Shape::Array(length) | Shape::Bytes(length) => length,
            Shape::Text | Shape::Plain => 0,
        };
        let mut fields = class.fields.keys();
        (fields.all(|name| is_equal(jni.field(object, name), raw.field(address, name)))
            && (0..length).all(|at| is_equal(jni.element(object, at), raw.element(address, at))))
        .then_some(())
    }
}
