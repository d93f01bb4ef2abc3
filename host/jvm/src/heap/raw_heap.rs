//! Reads the heap by address, which a signal handler can do. It knows only the classes that have
//! been added to its table, and notes the first other one that it needs.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

use super::{HeapContext, JniHeap};
use crate::classes::{ClassLayout, Classified};
use crate::jni::Env;
use crate::memory::SafeFetch;
use crate::vm::instance_size;
use stackglot_plan::{Heap, ROOM_AFTER_LIMIT, Shape, Value};
use stackglot_unwind::chunks::{Chunks, STACK_CHUNK, Words};
use stackglot_unwind::release::Encoding;
use stackglot_unwind::{Cache, Memory, Word, cache_size};
use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

/// Past this many classes, a table is replaced by an empty one.
const MAX_CLASSES: usize = 8192;
const RECENT_CLASSES: usize = 16;

/// Classes by the address of their `Klass`. Any thread reads and adds.
pub struct RawClasses {
    heap: &'static HeapContext,
    encoding: Encoding,
    memory: SafeFetch,
    /// A place in `known`, and the layout helper.
    places: Cache<2, { cache_size(2, MAX_CLASSES * 2) }>,
    known: boxcar::Vec<Arc<ClassLayout>>,
}

impl RawClasses {
    pub(crate) fn new(heap: &'static HeapContext, encoding: Encoding, memory: SafeFetch) -> Self {
        Self { heap, encoding, memory, places: Cache::new(), known: boxcar::Vec::new() }
    }

    /// Whether it is time for an empty one.
    pub fn is_full(&self) -> bool {
        self.known.count() >= MAX_CLASSES
    }

    /// Classes are aligned far apart, and the cache wants addresses that differ in their low bits.
    fn key(klass: usize) -> usize {
        klass ^ (klass >> 6 & 0x3_fff0)
    }

    /// Adds the classes of a string, which JNI reads without meeting them.
    pub fn add_strings(&self, env: Env<'_>) -> Option<()> {
        [c"java/lang/String", c"[B"].into_iter().try_for_each(|name| {
            self.add(env, &self.heap.layouts.get(env, env.find_class(name)?.get())?)
        })
    }

    /// Adds the classes of the objects that `heap` has read.
    pub fn add_read_by(&self, env: Env<'_>, heap: &JniHeap<'_>) {
        for class in heap.classes_read() {
            self.add(env, &class);
        }
    }

    /// Adds the class whose `Klass` is at this address, if there is one.
    pub fn add_at(&self, env: Env<'_>, klass: usize) -> Option<()> {
        let class = self.heap.class_index.find(env, klass, None)?;
        self.add(env, &self.heap.layouts.get(env, class.get())?)
    }

    pub(crate) fn add(&self, env: Env<'_>, class: &Arc<ClassLayout>) -> Option<()> {
        // SAFETY: it is a class.
        let find = || unsafe {
            self.heap.vm.unsafe_access(env)?.klass(env, class.this.upgrade(env)?.get())
        };
        let found = class.klass.get().copied().or_else(find)?;
        let (klass, layout) = *class.klass.get_or_init(|| found);
        if self.get(klass).is_none() {
            let place = self.known.push(class.clone()) as u64;
            self.places
                .insert(Self::key(klass), [0, place << 32 | u64::from(layout.cast_unsigned())]);
        }
        Some(())
    }

    /// An address is used again only after its class has died, which clears the weak reference.
    pub(crate) fn get(&self, klass: usize) -> Option<(&ClassLayout, i32)> {
        let [_, word] = self.places.get(Self::key(klass))?;
        let class = self.known.get((word >> 32) as usize)?;
        matches!(self.memory.read(class.this.slot()), Ok(1_usize..)).then_some((class, word as i32))
    }
}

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

/// The address of a `Klass`, its class and its layout helper.
type KnownClass<'a> = (usize, &'a ClassLayout, i32);

/// The heap, for as long as no collection begins.
pub struct RawHeap<'a> {
    classes: &'a RawClasses,
    /// Not so in a signal handler.
    may_allocate: bool,
    /// What [`Heap::thread`] gives.
    pub thread: Option<Address>,
    /// By a few bits of their `Klass`.
    recent: [Cell<Option<KnownClass<'a>>>; RECENT_CLASSES],
    /// The first `Klass` that it did not know, or 0 for a read that only JNI can do.
    pub missed: Cell<Option<usize>>,
}

impl<'a> RawHeap<'a> {
    pub(crate) fn new(classes: &'a RawClasses) -> Self {
        Self { may_allocate: true, ..Self::in_handler(classes) }
    }

    /// It appends to a vector only what that has room for.
    pub fn in_handler(classes: &'a RawClasses) -> Self {
        let (recent, missed) = Default::default();
        Self { classes, may_allocate: false, thread: None, recent, missed }
    }

    fn miss<T>(&self, klass: usize) -> Option<T> {
        self.missed.set(self.missed.get().or(Some(klass)));
        None
    }

    #[inline]
    fn load<T: Word>(&self, object: &Address, offset: usize) -> Option<T> {
        self.classes.memory.field(object.0, offset).ok()
    }

    #[inline(always)]
    fn class(&self, object: &Address) -> Option<(&'a ClassLayout, i32)> {
        let klass = self.classes.encoding.klass_of(&self.classes.memory, object.0)?;
        let recent =
            self.recent.get((klass.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % RECENT_CLASSES)?;
        if let Some((_, class, layout)) = recent.get().filter(|(last, ..)| *last == klass) {
            return Some((class, layout));
        }
        let (class, layout) = self.classes.get(klass).or_else(|| self.miss(klass))?;
        recent.set(Some((klass, class, layout)));
        Some((class, layout))
    }

    fn array(&self, object: &Address) -> Option<Array> {
        let (class, layout) = self.class(object)?;
        let (kind, [size_bits, _, header, _]) = (class.element_kind()?, layout.to_le_bytes());
        let length = self.load(object, self.classes.encoding.length_offset())?;
        Some(Array { kind, length, start: header.into(), stride: 1 << (size_bits % 4) })
    }

    #[inline]
    fn value(&self, object: &Address, offset: usize, kind: u8) -> Option<Value<Address>> {
        Some(match kind {
            b'Z' => Value::Int(self.load::<u8>(object, offset)?.into()),
            b'B' => Value::Int(self.load::<u8>(object, offset)?.cast_signed().into()),
            b'C' => Value::Int(self.load::<u16>(object, offset)?.into()),
            b'S' => Value::Int(self.load::<u16>(object, offset)?.cast_signed().into()),
            b'I' => Value::Int(self.load::<i32>(object, offset)?.into()),
            b'J' => Value::Int(self.load::<usize>(object, offset)? as i64),
            b'F' => Value::Float(f32::from_bits(self.load(object, offset)?).into()),
            b'D' => Value::Float(f64::from_bits(self.load::<usize>(object, offset)? as u64)),
            _ => match self.classes.encoding.has_compressed_oops() {
                true => match self.load::<u32>(object, offset)? {
                    0 => Value::Null,
                    narrow => Value::Object(Address(self.classes.encoding.widen(narrow)?)),
                },
                false => match self.load(object, offset)? {
                    0 => Value::Null,
                    address => Value::Object(Address(address)),
                },
            },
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
        let (bytes, is_wide) = (self.reference(text, "value")?, self.integer(text, "coder")? == 1);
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
        let field = self.class(object).and_then(|(class, _)| class.fields.get(name));
        field
            .and_then(|field| self.value(object, field.id.offset(), field.kind))
            .unwrap_or(Value::Missing)
    }

    fn element(&self, array: &Address, index: u32) -> Value<Address> {
        let found = self.array(array).filter(|found| index < found.length);
        let read = |it: Array| self.value(array, it.start + index as usize * it.stride, it.kind);
        found.and_then(read).unwrap_or(Value::Missing)
    }

    fn objects(&self, array: &Address, count: u32) -> impl Iterator<Item = Address> {
        self.array(array).into_iter().flat_map(move |Array { kind, length, start, stride }| {
            let offsets = (0..count.min(length) as usize).map(move |index| start + index * stride);
            offsets.filter_map(move |offset| self.value(array, offset, kind)?.into_object())
        })
    }

    fn shape(&self, object: &Address) -> Shape {
        if self.class(object).is_some_and(|(class, _)| class.name() == "java.lang.String") {
            return Shape::Text;
        }
        match self.array(object) {
            Some(Array { kind: b'B', length, .. }) => Shape::Bytes(length),
            Some(Array { length, .. }) => Shape::Array(length),
            None => Shape::Plain,
        }
    }

    fn same(&self, a: &Address, b: &Address) -> bool {
        a == b
    }

    fn is_instance(&self, object: &Address, class: &str) -> bool {
        self.class(object).is_some_and(|(own, _)| own.extends(class))
    }

    fn line_at(&self, _: &Address, _: u32) -> Option<u32> {
        self.miss(0)
    }

    /// Nothing moves during one read, so the address serves.
    fn identity(&self, object: &Address) -> Option<u32> {
        Some((object.0 >> 3) as u32 & i32::MAX.cast_unsigned())
    }

    fn class_id(&self, object: &Address) -> Option<i64> {
        self.class(object)?.0.id.get().map(|id| *id as i64).or_else(|| self.miss(0))
    }

    fn append_class_name(&self, object: &Address, out: &mut Vec<u8>) {
        match self.class(object).map(|(class, _)| class.name()) {
            Some(name) if self.has_room(out, name.len()) => out.extend_from_slice(name.as_bytes()),
            _ => self.miss(0).unwrap_or(()),
        }
    }

    fn append_text(&self, text: &Address, max: u32, out: &mut Vec<u8>) -> bool {
        self.shape(text) == Shape::Text && self.text(text, max, out) == Some(true)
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
        self.class(object).map(|(class, _)| class)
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
        let start = chunk.0 + instance_size(self.class(chunk)?.1) + words.start * 8;
        (words.end as i64 <= size).then(|| visit(Words::at(start, words.len())))
    }
}
