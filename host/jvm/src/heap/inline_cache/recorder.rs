//! Carries out plans by address, and notes all that their course has depended on.

use super::{InlineCache, Load, Now, Role, Source, StringLayout, Text};
use crate::heap::raw_heap::{STRING_CODER, STRING_VALUE};
use crate::heap::{Address, RawHeap};
use stackglot_model::Labels;
use stackglot_plan::{FieldName, GuestPlan, Heap, MAX_ROOTS, Roots, Shape, Value};
use std::cell::{Cell, RefCell};
use std::ops::Range;

/// A longer course is not kept.
const MAX_LOADS: usize = 256;
/// Nor is one that may copy so many characters of one text.
const MAX_TEXT: u32 = 4096;

struct Recorder<'a> {
    heap: RawHeap<'a>,
    cache: RefCell<InlineCache>,
    /// Whether the plans have asked only what a cache can check.
    is_whole: Cell<bool>,
}

/// An object, and the place of its load.
#[derive(Clone, Copy)]
struct Loaded(Address, usize);

/// `None` if the heap has lacked something.
#[cold]
pub(super) fn record(plans: &[GuestPlan], now: Now<'_>) -> Option<(Labels, Option<InlineCache>)> {
    let cache = RefCell::new(InlineCache {
        plans: plans.iter().map(|it| it.reads.clone()).collect(),
        statics: now.classes.statics().map(|it| it.version),
        ..InlineCache::default()
    });
    let mut recorder = Recorder { heap: RawHeap::new(now.classes), cache, is_whole: true.into() };
    recorder.heap.thread = Some(now.thread);
    recorder.load(Source::Thread, now.thread.0);
    let states = Vec::from_iter(plans.iter().map(|it| it.read(&recorder, None, None, None)));
    recorder.heap.is_sound().then_some(())?;

    let (labels, mut cache) = (Labels::of(&states), recorder.cache.into_inner());
    let mut unnamed = Vec::from_iter(cache.texts.iter_mut().map(|it| &mut it.role));
    unnamed.retain(|role| matches!(role, Role::Label(_)));
    let is_whole = recorder.is_whole.get()
        && cache.loads.len() <= MAX_LOADS
        && unnamed.len() == labels.iter().count();
    for (role, (name, ..)) in unnamed.into_iter().zip(labels.iter()) {
        *role = Role::Label(name.as_bytes().into());
    }
    Some((labels, is_whole.then_some(cache)))
}

impl Recorder<'_> {
    fn load(&self, source: Source, address: usize) -> Loaded {
        let loads = &mut self.cache.borrow_mut().loads;
        loads.push(Load { source, address, is_new: true, class: None, length: None });
        Loaded(Address(address), loads.len() - 1)
    }

    /// For an answer that depends on the object's class.
    fn by_class<'o>(&self, Loaded(object, at): &'o Loaded) -> &'o Address {
        let class = &mut self.cache.borrow_mut().loads[*at].class;
        if class.is_none() {
            let found = |klass| Some((klass, self.heap.class_at(klass)?.layout.clone()));
            *class = self.heap.klass(object).and_then(found);
        }
        object
    }

    /// For an answer that no cache checks.
    fn unchecked<'o>(&self, Loaded(object, _): &'o Loaded) -> &'o Address {
        self.is_whole.set(false);
        object
    }

    fn value(&self, object: &Loaded, offset: usize, kind: u8) -> Value<Loaded> {
        let source = Source::Within(object.1, offset);
        match self.heap.value(&object.0, offset, kind) {
            Some(Value::Object(Address(address))) => Value::Object(self.load(source, address)),
            Some(Value::Null) => {
                self.load(source, 0);
                Value::Null
            }
            Some(Value::Int(number)) if kind == b'I' => {
                self.cache.borrow_mut().integers.push((object.1, offset, number as i32));
                Value::Int(number)
            }
            None if kind == 0 => Value::Missing,
            other => {
                self.unchecked(object);
                match other {
                    Some(Value::Int(number)) => Value::Int(number),
                    Some(Value::Float(number)) => Value::Float(number),
                    _ => Value::Missing,
                }
            }
        }
    }

    /// Anything but a string gives the same each time.
    fn text(&self, string: &Loaded, max: u32, role: Role) {
        if self.shape(string) != Shape::Text {
            return;
        }
        let offset = |name| Some(self.heap.place(&string.0, name)?.0);
        let layout = || {
            let (_, first, ..) = self.heap.units(&string.0).filter(|_| max <= MAX_TEXT)?;
            Some(StringLayout { value: offset(STRING_VALUE)?, coder: offset(STRING_CODER)?, first })
        };
        let (Some(layout), mut cache) = (layout(), self.cache.borrow_mut()) else {
            return self.is_whole.set(false);
        };
        cache.string = layout;
        cache.texts.push(Text { string: string.1, max, bytes: Vec::new(), is_cut: false, role });
    }
}

impl Heap for Recorder<'_> {
    type Object = Loaded;

    fn thread(&self) -> Option<Loaded> {
        Some(Loaded(self.heap.thread?, 0))
    }

    fn statics(&self, field: &str) -> Option<Roots<Loaded>> {
        let mut found = Roots::new();
        for (slot, mirror, offset) in self.heap.static_places(field)? {
            let mirror = self.load(Source::Handle(slot), mirror.0);
            let value = (mirror.0.0 != 0).then(|| self.value(&mirror, offset, b'L').into_object());
            if let Some(object) = value.flatten()
                && !found.iter().any(|it| self.same(it, &object))
            {
                (found.len() < MAX_ROOTS).then(|| found.push(object))?;
            }
        }
        Some(found)
    }

    fn field(&self, object: &Loaded, name: &str) -> Value<Loaded> {
        self.keyed_field(object, FieldName::new(name))
    }

    fn keyed_field(&self, object: &Loaded, name: FieldName<&str>) -> Value<Loaded> {
        let place = self.heap.place(self.by_class(object), name);
        place.map_or(Value::Missing, |(offset, kind)| self.value(object, offset, kind))
    }

    fn element(&self, array: &Loaded, index: u32) -> Value<Loaded> {
        self.shape(array);
        self.heap.array(&array.0).filter(|it| index < it.length).map_or(Value::Missing, |it| {
            self.value(array, it.start + index as usize * it.stride, it.kind)
        })
    }

    fn shape(&self, object: &Loaded) -> Shape {
        let shape = self.heap.shape(self.by_class(object));
        if let Shape::Array(length) | Shape::Bytes(length) = shape {
            self.cache.borrow_mut().loads[object.1].length = Some(length);
        }
        shape
    }

    fn is_sound(&self) -> bool {
        self.heap.is_sound()
    }

    fn same(&self, a: &Loaded, b: &Loaded) -> bool {
        self.cache.borrow_mut().pairs.push((a.1, b.1, a.0 == b.0));
        a.0 == b.0
    }

    fn is_instance(&self, object: &Loaded, class: &str) -> bool {
        self.heap.is_instance(self.by_class(object), class)
    }

    fn append_text(&self, text: &Loaded, max: u32, out: &mut Vec<u8>) -> bool {
        self.text(text, max, Role::Label(Box::default()));
        self.heap.append_text(&text.0, max, out)
    }

    fn is_text_of(&self, object: &Loaded, wanted: &str) -> bool {
        let is_equal = self.heap.is_text_of(&object.0, wanted);
        self.text(object, wanted.len() as u32, Role::Key(wanted.as_bytes().into(), is_equal));
        is_equal
    }

    fn line_at(&self, text: &Loaded, index: u32) -> Option<u32> {
        self.heap.line_at(self.unchecked(text), index)
    }

    fn identity(&self, object: &Loaded) -> Option<u32> {
        self.heap.identity(self.unchecked(object))
    }

    fn class_id(&self, object: &Loaded) -> Option<i64> {
        self.heap.class_id(self.unchecked(object))
    }

    fn append_class_name(&self, object: &Loaded, out: &mut Vec<u8>) {
        self.heap.append_class_name(self.unchecked(object), out);
    }

    fn append_bytes(&self, array: &Loaded, range: Range<u32>, out: &mut Vec<u8>) {
        self.heap.append_bytes(self.unchecked(array), range, out);
    }
}
