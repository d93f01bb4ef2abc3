//! Finds the value of one key in a map.

use super::{Base, Reader};
use crate::heap::{FieldName, Heap, Shape, Value};
use crate::syntax::Entry;

/// The most keys that are tried.
const MAX_KEYS: u32 = 256;

const TABLE: FieldName<&str> = FieldName::new("table");
const KEY: FieldName<&str> = FieldName::new("key");
const VALUE: FieldName<&str> = FieldName::new("value");
const NEXT: FieldName<&str> = FieldName::new("next");

impl<H: Heap> Reader<'_, H> {
    /// Null if the map lacks the key, and missing if it is no map.
    pub(super) fn entry(&mut self, map: &H::Object, entry: &Entry) -> Value<H::Object> {
        match self.heap.shape(map) {
            Shape::Array(length) => self.in_pairs(map, length, entry),
            _ if self.heap.is_instance(map, "java.util.HashMap") => self.in_hash_map(map, entry),
            _ => self.in_two_arrays(map, entry).unwrap_or(Value::Missing),
        }
    }

    #[inline(always)]
    fn is_key(&mut self, key: Value<H::Object>, entry: &Entry) -> bool {
        self.visits += 1;
        let text = key.into_object().and_then(|key| self.link(Base::Object(&key), &entry.by));
        text.is_some_and(|text| self.heap.is_text_of(&text, &entry.key))
    }

    fn in_pairs(&mut self, array: &H::Object, length: u32, entry: &Entry) -> Value<H::Object> {
        let element = self.heap.elements(array);
        let mut keys = (entry.start..length).step_by(2).take(MAX_KEYS as usize);
        keys.find(|at| self.is_key(element(*at), entry)).map_or(Value::Null, |at| element(at + 1))
    }

    /// The nodes of a bin that has become a tree are still linked by `next`.
    fn in_hash_map(&mut self, map: &H::Object, entry: &Entry) -> Value<H::Object> {
        let heap = self.heap;
        let Value::Object(table) = heap.keyed_field(map, TABLE) else { return Value::Null };
        let Shape::Array(length @ 1..) = heap.shape(&table) else { return Value::Missing };
        let add = |hash: u32, unit: u16| hash.wrapping_mul(31).wrapping_add(unit.into());
        let hash = entry.key.encode_utf16().fold(0, add);
        let first = heap.element(&table, (hash ^ hash >> 16) & (length - 1)).into_object();
        let nodes = std::iter::successors(first, |node| heap.keyed_field(node, NEXT).into_object());
        let mut nodes = nodes.take(MAX_KEYS as usize);
        let found = nodes.find(|node| self.is_key(heap.keyed_field(node, KEY), entry));
        found.map_or(Value::Null, |node| heap.keyed_field(&node, VALUE))
    }

    fn in_two_arrays(&mut self, map: &H::Object, entry: &Entry) -> Option<Value<H::Object>> {
        let (heap, map, arrays) = (self.heap, Base::Object(map), entry.arrays.as_ref()?);
        let (keys, values) = (self.link(map, &arrays.keys)?, self.link(map, &arrays.values)?);
        let size = u32::try_from(self.integer(map, &arrays.size)?).ok()?;
        let (key_at, mut found) = (heap.elements(&keys), Value::Null);
        // While the arrays are shifted one after the other, a key stands past the end or twice.
        (size <= MAX_KEYS && key_at(size).into_object().is_none()).then_some(())?;
        for at in 0..size {
            let key = key_at(at).into_object()?;
            key_at(at + 1).into_object().is_none_or(|next| !heap.same(&key, &next)).then_some(())?;
            if self.is_key(Value::Object(key), entry) {
                found = heap.element(&values, at);
            }
        }
        Some(found)
    }
}
