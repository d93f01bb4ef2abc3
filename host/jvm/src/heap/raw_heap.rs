//! Reads the heap by address, which a signal handler can do. It knows only the classes that have
//! been added to its table, and notes the first other one that it needs.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

use super::RawClasses;
use super::raw_classes::RawClass;
use crate::classes::{ClassLayout, Classified};
use crate::vm::instance_size;
use stackglot_plan::{FieldName, Heap, Holding, ROOM_AFTER_LIMIT, Shape, Value};
use stackglot_unwind::chunks::{Chunks, STACK_CHUNK, Words};
use stackglot_unwind::release::References;
use stackglot_unwind::{Memory, Word};
use std::cell::Cell;
use std::ops::Range;

const KNOWN_FIELDS: usize = 64;

// No field has these names. What a class is gets remembered under them.
const ARRAY: FieldName<&str> = FieldName::new("[array]");
const TEXT: FieldName<&str> = FieldName::new("[text]");
const STRING_VALUE: FieldName<&str> = FieldName::new("value");
const STRING_CODER: FieldName<&str> = FieldName::new("coder");

/// An object's address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Address(pub usize);

struct Array {
    /// The first letter of its elements' descriptor.
    kind: u8,
    length: u32,
    /// The offset of the first element, and the size of each.
    start: usize,
    stride: usize,
}

/// Where one class has one field.
#[derive(Clone, Copy, Default)]
struct KnownField {
    /// The field's key, mixed with the address of the `Klass`.
    tag: u64,
    offset: u32,
    /// The first letter of its descriptor, or 0 if the class has no such field.
    kind: u8,
}

/// The heap, for as long as no safepoint passes.
pub struct RawHeap<'a> {
    classes: &'a RawClasses,
    references: References,
    /// Not so in a signal handler.
    may_allocate: bool,
    /// What [`Heap::thread`] gives.
    pub thread: Option<Address>,
    /// By a few bits of a field's key alone, so that the processor can load the field while it checks the class.
    fields: [Cell<KnownField>; KNOWN_FIELDS],
    /// The first `Klass` that it did not know, or 0 for a read that only JNI can do.
    pub missed: Cell<Option<usize>>,
}

impl<'a> RawHeap<'a> {
    pub(crate) fn new(classes: &'a RawClasses) -> Self {
        Self { may_allocate: true, ..Self::in_handler(classes) }
    }

    /// It appends to a vector only what that has room for.
    pub fn in_handler(classes: &'a RawClasses) -> Self {
        let references = classes.encoding.references(&classes.memory);
        let (fields, missed) = (std::array::from_fn(|_| Cell::default()), Cell::default());
        Self { classes, references, may_allocate: false, thread: None, fields, missed }
    }

    /// The object of the global or weak handle at this address.
    pub fn root(&self, handle: usize) -> Option<Address> {
        self.references.load_root(&self.classes.memory, handle).filter(|it| *it != 0).map(Address)
    }

    #[cold]
    fn miss<T>(&self, klass: usize) -> Option<T> {
        self.missed.set(self.missed.get().or(Some(klass)));
        None
    }

    #[inline(always)]
    fn load<T: Word>(&self, object: &Address, offset: usize) -> Option<T> {
        self.classes.memory.field(object.0, offset).ok()
    }

    #[inline(always)]
    fn klass(&self, object: &Address) -> Option<usize> {
        self.classes.encoding.klass_of(&self.classes.memory, object.0).or_else(|| self.miss(0))
    }

    #[inline(always)]
    fn class_at(&self, klass: usize) -> Option<&'a RawClass> {
        self.classes.get(klass).or_else(|| self.miss(klass))
    }

    #[inline(always)]
    fn class(&self, object: &Address) -> Option<&'a ClassLayout> {
        Some(&self.class_at(self.klass(object)?)?.layout)
    }

    /// What `find` says of the object's class, which is asked only if `key` was last used with another.
    #[inline(always)]
    fn known(
        &self,
        object: &Address,
        key: u64,
        find: impl FnOnce(&RawClass) -> (u32, u8),
    ) -> Option<(u32, u8)> {
        let (klass, slot) =
            (self.klass(object)?, self.fields.get((key >> 24) as usize % KNOWN_FIELDS)?);
        if slot.get().tag != key ^ klass as u64 {
            self.learn(slot, key, klass, find)?;
        }
        Some((slot.get().offset, slot.get().kind))
    }

    #[inline(never)]
    fn learn(
        &self,
        slot: &Cell<KnownField>,
        key: u64,
        klass: usize,
        find: impl FnOnce(&RawClass) -> (u32, u8),
    ) -> Option<()> {
        let (offset, kind) = find(self.class_at(klass)?);
        slot.set(KnownField { tag: key ^ klass as u64, offset, kind });
        Some(())
    }

    #[inline(always)]
    fn array(&self, object: &Address) -> Option<Array> {
        let find =
            |it: &RawClass| (it.helper.cast_unsigned(), it.layout.element_kind().unwrap_or(0));
        let (helper, kind @ 1..) = self.known(object, ARRAY.key, find)? else { return None };
        let [size_bits, _, header, _] = helper.to_le_bytes();
        let length = self.load(object, self.classes.encoding.length_offset())?;
        Some(Array { kind, length, start: header.into(), stride: 1 << (size_bits % 4) })
    }

    #[inline(always)]
    fn is_text(&self, object: &Address) -> bool {
        self.known(object, TEXT.key, |it| (0, it.layout.is_text.into())) == Some((0, 1))
    }

    #[inline(always)]
    fn value(&self, object: &Address, offset: usize, kind: u8) -> Option<Value<Address>> {
        match kind {
            b'I' => Some(Value::Int(self.load::<i32>(object, offset)?.into())),
            b'L' | b'[' => {
                match self.references.load(&self.classes.memory, object.0.wrapping_add(offset)) {
                    None => self.miss(0),
                    Some(0) => Some(Value::Null),
                    Some(address) => Some(Value::Object(Address(address))),
                }
            }
            0 => None,
            _ => self.other_primitive(object, offset, kind),
        }
    }

    fn other_primitive(&self, object: &Address, offset: usize, kind: u8) -> Option<Value<Address>> {
        Some(match kind {
            b'Z' => Value::Int(self.load::<u8>(object, offset)?.into()),
            b'B' => Value::Int(self.load::<u8>(object, offset)?.cast_signed().into()),
            b'C' => Value::Int(self.load::<u16>(object, offset)?.into()),
            b'S' => Value::Int(self.load::<u16>(object, offset)?.cast_signed().into()),
            b'J' => Value::Int(self.load::<usize>(object, offset)? as i64),
            b'F' => Value::Float(f32::from_bits(self.load(object, offset)?).into()),
            b'D' => Value::Float(f64::from_bits(self.load::<usize>(object, offset)? as u64)),
            _ => return None,
        })
    }

    /// Whether `out` takes so many more bytes without growing, if it may not.
    fn has_room(&self, out: &Vec<u8>, bytes: usize) -> bool {
        self.may_allocate || out.len() + bytes + ROOM_AFTER_LIMIT <= out.capacity()
    }

    fn append_raw(&self, address: usize, count: usize, out: &mut Vec<u8>) {
        let at = out.len();
        out.resize(at + count, 0);
        if self.classes.memory.fill(address, out.get_mut(at..).unwrap_or_default()).is_err() {
            out.truncate(at);
            self.miss::<()>(0);
        }
    }

    fn text(&self, text: &Address, max: u32, out: &mut Vec<u8>) -> Option<bool> {
        let bytes = self.keyed_field(text, STRING_VALUE).into_object()?;
        let is_wide = matches!(self.keyed_field(text, STRING_CODER), Value::Int(1));
        let Array { kind: b'B', length: size, start, .. } = self.array(&bytes)? else {
            return None;
        };
        let length = size >> u32::from(is_wide);
        let count = length.min(max) as usize;
        if !self.has_room(out, count * 3) {
            return Some(true);
        }
        let (at, first) = (out.len(), bytes.0.wrapping_add(start));
        if !is_wide {
            self.append_raw(first, count, out);
            if out.get(at..).is_some_and(<[u8]>::is_ascii) {
                return Some(length > max);
            }
            out.truncate(at);
        }
        let units = (0..count).map_while(|index| match is_wide {
            true => self.load::<u16>(&bytes, start + index * 2),
            false => self.load::<u8>(&bytes, start + index).map(u16::from),
        });
        for decoded in char::decode_utf16(units) {
            match decoded.unwrap_or(char::REPLACEMENT_CHARACTER) {
                c if c.is_ascii() => out.push(c as u8),
                c => out.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()),
            }
        }
        Some(length > max)
    }
}

impl Heap for RawHeap<'_> {
    type Object = Address;

    fn thread(&self) -> Option<Address> {
        self.thread
    }

    fn frame_locals(&self, _: (&str, &str), _: &str) -> Option<Vec<Vec<Address>>> {
        None
    }

    fn field(&self, object: &Address, name: &str) -> Value<Address> {
        self.keyed_field(object, FieldName::new(name))
    }

    #[inline(always)]
    fn keyed_field(&self, object: &Address, name: FieldName<&str>) -> Value<Address> {
        let find =
            |it: &RawClass| it.layout.offset(name.key).map_or((0, 0), |it| (it.bytes, it.kind));
        let field = self.known(object, name.key, find);
        field
            .and_then(|(offset, kind)| self.value(object, offset as usize, kind))
            .unwrap_or(Value::Missing)
    }

    #[inline(always)]
    fn element(&self, array: &Address, index: u32) -> Value<Address> {
        self.elements(array)(index)
    }

    #[inline(always)]
    fn elements<'s>(&'s self, array: &'s Address) -> impl Fn(u32) -> Value<Address> + 's {
        let found = self.array(array);
        move |index| {
            let read =
                |it: &Array| self.value(array, it.start + index as usize * it.stride, it.kind);
            found.as_ref().filter(|it| index < it.length).and_then(read).unwrap_or(Value::Missing)
        }
    }

    #[inline]
    fn shape(&self, object: &Address) -> Shape {
        if self.is_text(object) {
            return Shape::Text;
        }
        match self.array(object) {
            Some(Array { kind: b'B', length, .. }) => Shape::Bytes(length),
            Some(Array { length, .. }) => Shape::Array(length),
            None => Shape::Plain,
        }
    }

    #[inline(always)]
    fn address(&self, object: &Address) -> Option<usize> {
        Some(object.0)
    }

    fn same(&self, a: &Address, b: &Address) -> bool {
        a == b
    }

    #[inline(always)]
    fn is_instance(&self, object: &Address, class: &str) -> bool {
        self.class(object).is_some_and(|own| own.extends(class))
    }

    #[inline(always)]
    fn holding(&self, value: &Address, class: &str) -> Option<Holding> {
        let own = self.class(value)?;
        Holding::of(class, |class| own.extends(class), own.element_kind().is_some())
    }

    fn line_at(&self, _: &Address, _: u32) -> Option<u32> {
        self.miss(0)
    }

    /// Nothing moves during one read, so the address serves.
    fn identity(&self, object: &Address) -> Option<u32> {
        Some((object.0 >> 3) as u32 & i32::MAX.cast_unsigned())
    }

    fn class_id(&self, object: &Address) -> Option<i64> {
        self.class(object)?.id.get().map(|id| *id as i64).or_else(|| self.miss(0))
    }

    fn append_class_name(&self, object: &Address, out: &mut Vec<u8>) {
        match self.class(object).map(|class| class.name()) {
            Some(name) if self.has_room(out, name.len()) => out.extend_from_slice(name.as_bytes()),
            _ => self.miss(0).unwrap_or(()),
        }
    }

    fn append_text(&self, text: &Address, max: u32, out: &mut Vec<u8>) -> bool {
        self.is_text(text) && self.text(text, max, out) == Some(true)
    }

    fn append_bytes(&self, array: &Address, range: Range<u32>, out: &mut Vec<u8>) {
        match self.array(array) {
            Some(Array { kind: b'B', length, start, .. })
                if range.end <= length && self.has_room(out, range.len()) =>
            {
                let first = array.0.wrapping_add(start + range.start as usize);
                self.append_raw(first, range.len(), out);
            }
            _ => self.miss(0).unwrap_or(()),
        }
    }
}

impl Classified for RawHeap<'_> {
    fn class_of<'o>(&'o self, object: &'o Address) -> Option<&'o ClassLayout> {
        self.class(object)
    }
}

impl Chunks for RawHeap<'_> {
    fn with_words<T>(
        &self,
        chunk: &Address,
        words: Range<usize>,
        visit: impl FnOnce(Words<'_>) -> T,
    ) -> Option<T> {
        let size = self.integer(chunk, "size").filter(|_| self.is_instance(chunk, STACK_CHUNK))?;
        let start =
            chunk.0 + instance_size(self.class_at(self.klass(chunk)?)?.helper) + words.start * 8;
        (words.end as i64 <= size).then(|| visit(Words::at(start, words.len())))
    }
}
