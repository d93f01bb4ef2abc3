//! Reads a thread's `ThreadLocal` values: by their class, or by the `ThreadLocal`.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

use super::{FieldName, Heap, Holding, MAX_ROOTS, Roots, Shape, Value};

/// A larger table is not searched.
const MAX_ENTRIES: u32 = 4096;

const THREAD_LOCALS: FieldName<&str> = FieldName::new("threadLocals");
const INHERITABLE: FieldName<&str> = FieldName::new("inheritableThreadLocals");
const HASH: FieldName<&str> = FieldName::new("threadLocalHashCode");
const TABLE: FieldName<&str> = FieldName::new("table");
const VALUE: FieldName<&str> = FieldName::new("value");
const REFERENT: FieldName<&str> = FieldName::new("referent");

/// As `ThreadLocal.get` finds it, with no initial value.
#[inline]
pub(super) fn get<H: Heap>(heap: &H, local: &H::Object) -> Option<Value<H::Object>> {
    let Value::Int(hash) = heap.keyed_field(local, HASH) else { return None };
    let is_inherited = heap.is_instance(local, "java.lang.InheritableThreadLocal");
    let field = if is_inherited { INHERITABLE } else { THREAD_LOCALS };
    let Value::Object(map) = heap.keyed_field(&heap.thread()?, field) else {
        return Some(Value::Null);
    };
    let table = heap.keyed_field(&map, TABLE).into_object()?;
    let Shape::Array(length @ 1..) = heap.shape(&table) else { return None };
    let element = heap.elements(&table);
    for probe in 0..length.min(MAX_ENTRIES) {
        let Value::Object(entry) = element((hash as u32).wrapping_add(probe) & (length - 1)) else {
            return Some(Value::Null);
        };
        if heap.keyed_field(&entry, REFERENT).into_object().is_some_and(|it| heap.same(&it, local))
        {
            return Some(heap.keyed_field(&entry, VALUE));
        }
    }
    None
}

pub(super) fn of_class<H: Heap>(heap: &H, class: &str) -> Option<Roots<H::Object>> {
    let mut found = Roots::new();
    let map = heap.keyed_field(&heap.thread()?, THREAD_LOCALS).into_object();
    let Some(table) = map.and_then(|map| heap.keyed_field(&map, TABLE).into_object()) else {
        return Some(found);
    };
    let Shape::Array(length @ ..=MAX_ENTRIES) = heap.shape(&table) else { return None };
    for value in heap.objects(&table, length).filter_map(|entry| value_of(heap, &entry, class)) {
        if !found.iter().any(|earlier| heap.same(earlier, &value)) {
            if found.len() == MAX_ROOTS {
                return None;
            }
            found.push(value);
        }
    }
    Some(found)
}

/// Runtimes keep their state in a thread local directly, behind a reference, or in an array's first slot.
#[inline(always)]
fn value_of<H: Heap>(heap: &H, entry: &H::Object, wanted: &str) -> Option<H::Object> {
    let value = heap.keyed_field(entry, VALUE).into_object()?;
    let inner = match heap.holding(&value, wanted)? {
        Holding::Itself => return Some(value),
        Holding::Referent => heap.keyed_field(&value, REFERENT),
        Holding::Element => heap.element(&value, 0),
    };
    inner.into_object().filter(|inner| heap.is_instance(inner, wanted))
}
