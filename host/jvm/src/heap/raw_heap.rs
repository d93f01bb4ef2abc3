//! Reads the heap by address, which a signal handler can do. It knows only the classes that have
//! been added to its table, and notes the first other one that it needs.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

use super::RawClasses;
use super::lines::{line_in, line_starts};
use super::raw_classes::RawClass;
use crate::classes::{ClassLayout, Classified};
use crate::vm::instance_size;
use stackglot_plan::{
    FieldName, Heap, Holding, MAX_NAME, MAX_ROOTS, ROOM_AFTER_LIMIT, Roots, Shape, Value,
};
use stackglot_unwind::chunks::{Chunks, STACK_CHUNK, Words};
use stackglot_unwind::release::References;
use stackglot_unwind::{Memory, Word};
use std::cell::{Cell, RefCell};
use std::ops::Range;

const KNOWN_FIELDS: usize = 64;

// No field has these names. What a class is gets remembered under them.
const ARRAY: FieldName<&str> = FieldName::new("[array]");
const TEXT: FieldName<&str> = FieldName::new("[text]");
pub(super) const STRING_VALUE: FieldName<&str> = FieldName::new("value");
pub(super) const STRING_CODER: FieldName<&str> = FieldName::new("coder");

/// An object's address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Address(pub usize);

/// Why a read by address is incomplete.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Miss {
    /// It does not know this `Klass`.
    Class(usize),
    /// That has no id yet.
    ClassId(usize),
    /// It does not know where static fields are just now.
    Statics,
    /// Generational ZGC has yet to bring a frame up to date.
    Frame,
    /// It takes a call of the JVM, or memory.
    Other,
}

type LineStarts = (Address, Vec<u32>);

pub(super) struct Array {
    /// The first letter of its elements' descriptor.
    pub(super) kind: u8,
    pub(super) length: u32,
    /// The offset of the first element, and the size of each.
    pub(super) start: usize,
    pub(super) stride: usize,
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
    pub(super) classes: &'a RawClasses,
    pub(super) references: References,
    /// Not so in a signal handler.
    may_allocate: bool,
    /// What [`Heap::thread`] gives.
    pub thread: Option<Address>,
    /// By a few bits of a field's key alone, so that the processor can load the field while it checks the class.
    fields: [Cell<KnownField>; KNOWN_FIELDS],
    /// The first thing that it has lacked.
    pub missed: Cell<Option<Miss>>,
    /// Under generational ZGC, only the frames below this address are up to date.
    pub(super) watermark: usize,
    /// See [`Heap::epoch`].
    pub(super) epoch: Option<u64>,
    /// Where the lines of strings start, if it may scan them. JNI remembers that for longer.
    pub(super) lines: Option<RefCell<Vec<LineStarts>>>,
}

impl<'a> RawHeap<'a> {
    pub(crate) fn new(classes: &'a RawClasses) -> Self {
        Self { may_allocate: true, ..Self::in_handler(classes) }
    }

    /// It appends to a vector only what that has room for.
    pub fn in_handler(classes: &'a RawClasses) -> Self {
        let references = classes.encoding.references(&classes.memory);
        let (fields, (thread, missed, watermark, epoch, lines)) =
            (std::array::from_fn(|_| Cell::default()), Default::default());
        Self {
            classes,
            references,
            may_allocate: false,
            thread,
            fields,
            missed,
            watermark,
            epoch,
            lines,
        }
    }

    /// Readies it for frames, given the count of collections and the poll word of their thread.
    #[inline]
    pub fn expect_frames(&mut self, collections: Option<u32>, poll_word: Option<usize>) {
        self.epoch = collections.and_then(|it| self.references.epoch(it));
        self.watermark = poll_word.filter(|word| word & 1 == 0).unwrap_or(0);
    }

    /// The object of the global or weak handle at this address.
    pub fn root(&self, handle: usize) -> Option<Address> {
        self.references.load_root(&self.classes.memory, handle).filter(|it| *it != 0).map(Address)
    }

    #[cold]
    pub(super) fn miss<T>(&self, miss: Miss) -> Option<T> {
        self.missed.set(self.missed.get().or(Some(miss)));
        None
    }

    #[inline(always)]
    fn load<T: Word>(&self, object: &Address, offset: usize) -> Option<T> {
        self.classes.memory.field(object.0, offset).ok()
    }

    #[inline(always)]
    pub(super) fn klass(&self, object: &Address) -> Option<usize> {
        self.classes
            .encoding
            .klass_of(&self.classes.memory, object.0)
            .or_else(|| self.miss(Miss::Other))
    }

    #[inline(always)]
    pub(super) fn class_at(&self, klass: usize) -> Option<&'a RawClass> {
        self.classes.get(klass).or_else(|| self.miss(Miss::Class(klass)))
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
    pub(super) fn array(&self, object: &Address) -> Option<Array> {
        let find =
            |it: &RawClass| (it.helper.cast_unsigned(), it.layout.element_kind().unwrap_or(0));
        let (helper, kind @ 1..) = self.known(object, ARRAY.key, find)? else { return None };
        let [size_bits, _, header, _] = helper.to_le_bytes();
        let length = self.load(object, self.classes.encoding.length_offset())?;
        Some(Array { kind, length, start: header.into(), stride: 1 << (size_bits % 4) })
    }

    /// A field's offset, and the first letter of its descriptor, or 0 if there is no such field.
    #[inline(always)]
    pub(super) fn place(&self, object: &Address, name: FieldName<&str>) -> Option<(usize, u8)> {
        let find =
            |it: &RawClass| it.layout.offset(name.key).map_or((0, 0), |it| (it.bytes, it.kind));
        self.known(object, name.key, find).map(|(offset, kind)| (offset as usize, kind))
    }

    /// For each class with this static field: its handle, the object there or 0, and the field's offset in that.
    pub(super) fn static_places(
        &self,
        field: &str,
    ) -> Option<impl Iterator<Item = (usize, Address, usize)>> {
        let holders = self.classes.statics().and_then(|table| table.holders(field));
        Some(holders.or_else(|| self.miss(Miss::Statics))?.iter().map_while(|holder| {
            let slot = holder.class.slot();
            let found = self.references.load_root(&self.classes.memory, slot).zip(holder.offset);
            let (mirror, offset) = found.or_else(|| self.miss(Miss::Other))?;
            Some((slot, Address(mirror), offset))
        }))
    }

    #[inline(always)]
    fn is_text(&self, object: &Address) -> bool {
        self.known(object, TEXT.key, |it| (0, it.layout.is_text.into())) == Some((0, 1))
    }

    #[inline(always)]
    pub(super) fn value(
        &self,
        object: &Address,
        offset: usize,
        kind: u8,
    ) -> Option<Value<Address>> {
        match kind {
            b'I' => Some(Value::Int(self.load::<i32>(object, offset)?.into())),
            b'L' | b'[' => {
                match self.references.load(&self.classes.memory, object.0.wrapping_add(offset)) {
                    None => self.miss(Miss::Other),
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
            self.miss::<()>(Miss::Other);
        }
    }

    /// A string's array, the offset of its first unit, its length, and whether each unit has two bytes.
    #[inline]
    pub(super) fn units(&self, text: &Address) -> Option<(Address, usize, u32, bool)> {
        let bytes = self.keyed_field(text, STRING_VALUE).into_object()?;
        let is_wide = matches!(self.keyed_field(text, STRING_CODER), Value::Int(1));
        let Array { kind, length: size, start, .. } = self.array(&bytes)?;
        (kind == b'B').then_some((bytes, start, size >> u32::from(is_wide), is_wide))
    }

    fn unit(&self, bytes: &Address, start: usize, index: usize, is_wide: bool) -> Option<u16> {
        match is_wide {
            true => self.load(bytes, start + index * 2),
            false => self.load::<u8>(bytes, start + index).map(u16::from),
        }
    }

    fn line_starts(&self, text: &Address) -> Option<Vec<u32>> {
        let (bytes, start, length, is_wide) = self.is_text(text).then(|| self.units(text))??;
        line_starts(length as usize, |from, units| {
            let (memory, first) = (
                &self.classes.memory,
                bytes.0.wrapping_add(start + (from << usize::from(is_wide))),
            );
            if is_wide {
                return memory.fill(first, bytemuck::cast_slice_mut(units)).ok();
            }
            let mut narrow = vec![0; units.len()];
            memory.fill(first, &mut narrow).ok()?;
            units.iter_mut().zip(narrow).for_each(|(unit, byte)| *unit = byte.into());
            Some(())
        })
    }

    fn text(&self, text: &Address, max: u32, out: &mut Vec<u8>) -> Option<bool> {
        let (bytes, start, length, is_wide) = self.units(text)?;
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
        let units = (0..count).map_while(|index| self.unit(&bytes, start, index, is_wide));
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

    fn statics(&self, field: &str) -> Option<Roots<Address>> {
        let mut found = Roots::new();
        for (_, mirror, offset) in self.static_places(field)?.filter(|it| it.1.0 != 0) {
            let value = self.value(&mirror, offset, b'L')?;
            if let Some(object) = value.into_object().filter(|it| !found.contains(it)) {
                (found.len() < MAX_ROOTS).then(|| found.push(object))?;
            }
        }
        Some(found)
    }

    #[inline]
    fn epoch(&self) -> Option<u64> {
        self.epoch
    }

    #[inline]
    fn is_sound(&self) -> bool {
        self.missed.get().is_none()
    }

    fn field_names(&self, object: &Address) -> Vec<String> {
        self.class(object).map(|class| class.field_order.clone()).unwrap_or_default()
    }

    fn field(&self, object: &Address, name: &str) -> Value<Address> {
        self.keyed_field(object, FieldName::new(name))
    }

    #[inline(always)]
    fn keyed_field(&self, object: &Address, name: FieldName<&str>) -> Value<Address> {
        self.place(object, name)
            .and_then(|(offset, kind)| self.value(object, offset, kind))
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

    fn line_at(&self, text: &Address, index: u32) -> Option<u32> {
        let mut known = self.lines.as_ref().or_else(|| self.miss(Miss::Other))?.borrow_mut();
        if !known.iter().any(|(own, _)| own == text) {
            known.push((*text, self.line_starts(text)?));
        }
        line_in(&known.iter().find(|(own, _)| own == text)?.1, index)
    }

    /// Nothing moves during one read, so the address serves.
    fn identity(&self, object: &Address) -> Option<u32> {
        Some((object.0 >> 3) as u32 & i32::MAX.cast_unsigned())
    }

    fn class_id(&self, object: &Address) -> Option<i64> {
        self.class(object)?
            .id
            .get()
            .map(|id| *id as i64)
            .or_else(|| self.miss(Miss::ClassId(self.klass(object)?)))
    }

    fn append_class_name(&self, object: &Address, out: &mut Vec<u8>) {
        match self.class(object).map(|class| class.name()) {
            Some(name) if self.has_room(out, name.len()) => out.extend_from_slice(name.as_bytes()),
            _ => self.miss(Miss::Other).unwrap_or(()),
        }
    }

    fn append_text(&self, text: &Address, max: u32, out: &mut Vec<u8>) -> bool {
        self.is_text(text) && self.text(text, max, out) == Some(true)
    }

    #[inline]
    fn is_text_of(&self, object: &Address, wanted: &str) -> bool {
        let units = self.is_text(object).then(|| self.units(object)).flatten();
        let Some((bytes, start, length, is_wide)) = units else { return false };
        if !is_wide && wanted.is_ascii() {
            let (mut copy, first) = ([0; MAX_NAME], bytes.0.wrapping_add(start));
            let copy = copy.get_mut(..wanted.len()).filter(|it| it.len() == length as usize);
            return copy.is_some_and(|it| {
                self.classes.memory.fill(first, it).is_ok() && it == wanted.as_bytes()
            });
        }
        let units =
            (0..length as usize).map_while(|index| self.unit(&bytes, start, index, is_wide));
        units.eq(wanted.encode_utf16())
    }

    fn append_bytes(&self, array: &Address, range: Range<u32>, out: &mut Vec<u8>) {
        match self.array(array) {
            Some(Array { kind: b'B', length, start, .. })
                if range.end <= length && self.has_room(out, range.len()) =>
            {
                let first = array.0.wrapping_add(start + range.start as usize);
                self.append_raw(first, range.len(), out);
            }
            _ => self.miss(Miss::Other).unwrap_or(()),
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
