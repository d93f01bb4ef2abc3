//! Reads the heap through JNI. Each read is checked against the object's real class first, so no
//! plan can make it treat memory as the wrong type.

use super::HeapContext;
use crate::ObjectMap;
use crate::classes::{ClassLayout, Classified};
use crate::jni::{Env, Local, Object};
use stackglot_model::{Lock, LockState};
use stackglot_plan::{Heap, Roots, Shape, Value};
use stackglot_unwind::chunks::{Chunks, STACK_CHUNK, Words};
use std::cell::{Cell, OnceCell, RefCell};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

/// More local references than the deepest plan holds at once.
const LOCAL_REFERENCES: usize = 256;
/// Deleting a reference costs as much as making it, so the first ones are left to the JVM.
const LEAKED_REFERENCES: usize = 1024;
const MAX_RECENT_CLASSES: usize = 64;

/// The heap, as one thread sees it.
pub struct JniHeap<'a> {
    pub(super) context: &'static HeapContext,
    pub(super) env: Env<'a>,
    thread: Option<Object<'a>>,
    /// Counts the references that are left for the JVM to free. Without it, each one is deleted.
    pub(crate) leaked: Option<&'a Cell<usize>>,
    recent: RefCell<RecentClasses>,
}

/// The classes that one reader has read. A plan reads them in the same order again and again, so each
/// has the index of the one that followed it last.
#[derive(Default)]
struct RecentClasses {
    classes: Vec<(SharedClass, usize)>,
    last: usize,
}

/// The outer count is one that no other thread shares, and so is cheap to change.
type SharedClass = Rc<Arc<ClassLayout>>;

/// An object that a [`JniHeap`] has reached.
#[derive(Clone)]
pub struct HeapObject<'a> {
    reference: Reference<'a>,
    /// Known from the field's declaration, which saves looking up the class.
    is_text: bool,
    class: OnceCell<Option<SharedClass>>,
    length: OnceCell<u32>,
}

#[derive(Clone)]
enum Reference<'a> {
    Leaked(Object<'a>),
    Owned(Rc<Local<'a>>),
}

impl HeapObject<'_> {
    /// The reference.
    #[inline]
    pub fn get(&self) -> Object<'_> {
        match &self.reference {
            Reference::Leaked(object) => *object,
            Reference::Owned(local) => local.get(),
        }
    }
}

impl<'a> JniHeap<'a> {
    /// The view of no thread in particular.
    pub fn new(context: &'static HeapContext, env: Env<'a>) -> Self {
        env.ensure_local_capacity(LOCAL_REFERENCES + LEAKED_REFERENCES);
        Self { context, env, thread: None, leaked: None, recent: RefCell::default() }
    }

    /// The view of any thread, from anywhere.
    pub fn of(context: &'static HeapContext, env: Env<'a>, thread: Object<'a>) -> Self {
        Self { thread: Some(thread), ..Self::new(context, env) }
    }

    /// The text of a `String` field.
    pub fn text(&self, object: &HeapObject<'a>, field: &str) -> Option<String> {
        let text = self.reference(object, field).filter(|text| self.shape(text) == Shape::Text)?;
        // SAFETY: it is a string.
        unsafe { self.env.text(text.get()) }
    }

    /// The objects in an array.
    pub fn elements(&self, array: Option<HeapObject<'a>>) -> impl Iterator<Item = HeapObject<'a>> {
        (0..self.length(array.as_ref()) as u32)
            .filter_map(move |index| self.element(array.as_ref()?, index).into_object())
    }

    /// 0 for anything but an array.
    pub fn length(&self, array: Option<&HeapObject<'a>>) -> usize {
        array.and_then(|array| self.array(array)).map_or(0, |(_, length)| length as usize)
    }

    /// An object as a lock, whose owner is not known.
    pub fn lock(&self, object: &HeapObject<'a>, state: LockState) -> Option<Lock> {
        Some(Lock {
            state,
            class: self.class(object)?.name().into(),
            id: self.identity(object)?,
            owner: None,
        })
    }

    /// The classes of the objects that it has read.
    pub(crate) fn classes_read(&self) -> Vec<Arc<ClassLayout>> {
        self.recent.borrow().classes.iter().map(|(class, _)| Arc::clone(class)).collect()
    }

    /// Any object, as one of this heap.
    pub fn object(&self, object: Object<'_>) -> Option<HeapObject<'a>> {
        Some(self.adopt(self.env.local(object)?, false))
    }

    #[inline]
    pub(crate) fn adopt(&self, local: Local<'a>, is_text: bool) -> HeapObject<'a> {
        let reference = match self.leaked.filter(|leaked| leaked.get() < LEAKED_REFERENCES) {
            Some(leaked) => {
                leaked.set(leaked.get() + 1);
                Reference::Leaked(local.leak())
            }
            None => Reference::Owned(Rc::new(local)),
        };
        HeapObject { reference, is_text, class: OnceCell::new(), length: OnceCell::new() }
    }

    /// What `map` remembers of this very object; `make` supplies it the first time.
    pub fn get_or_insert<V: Clone>(
        &self,
        map: &ObjectMap<V>,
        object: &HeapObject<'a>,
        make: impl FnOnce() -> V,
    ) -> Option<V> {
        let hash = self.context.vm.jvmti.identity_hash(object.get())?;
        map.with(self.env, object.get(), hash, || Some(make()), V::clone)
    }

    #[inline]
    pub(crate) fn class<'o>(&self, object: &'o HeapObject<'a>) -> Option<&'o Arc<ClassLayout>> {
        object.class.get_or_init(|| self.find_layout(object)).as_deref()
    }

    fn find_layout(&self, object: &HeapObject<'a>) -> Option<SharedClass> {
        let mirror = self.adopt(self.env.class_of(object.get())?, false);
        let RecentClasses { classes, last } = &mut *self.recent.borrow_mut();
        let expected = classes.get(*last).map(|(_, next)| *next);
        if let Some(next) =
            expected.filter(|next| classes[*next].0.this.refers_to(self.env, mirror.get()))
        {
            *last = next;
            return Some(classes[next].0.clone());
        }
        let class = self.context.layouts.get(self.env, mirror.get())?;
        let place = match classes.iter().position(|(known, _)| Arc::ptr_eq(known, &class)) {
            Some(place) => place,
            None if classes.len() == MAX_RECENT_CLASSES => return Some(Rc::new(class)),
            None => {
                classes.push((Rc::new(class), classes.len()));
                classes.len() - 1
            }
        };
        classes[std::mem::replace(last, place)].1 = place;
        Some(classes[place].0.clone())
    }

    /// The element kind and the length.
    fn array(&self, object: &HeapObject<'a>) -> Option<(u8, u32)> {
        let kind = self.class(object)?.element_kind()?;
        // SAFETY: its class is an array class.
        let length = || unsafe { self.env.array_length(object.get()) };
        Some((kind, *object.length.get_or_init(length)))
    }

    #[inline]
    pub(super) fn wrap(&self, value: Value<Local<'a>>, is_text: bool) -> Value<HeapObject<'a>> {
        match value {
            Value::Missing => Value::Missing,
            Value::Null => Value::Null,
            Value::Int(number) => Value::Int(number),
            Value::Float(number) => Value::Float(number),
            Value::Object(local) => Value::Object(self.adopt(local, is_text)),
        }
    }
}

impl Chunks for JniHeap<'_> {
    fn with_words<T>(
        &self,
        chunk: &Self::Object,
        words: Range<usize>,
        visit: impl FnOnce(Words<'_>) -> T,
    ) -> Option<T> {
        let size = self.integer(chunk, "size").filter(|_| self.is_instance(chunk, STACK_CHUNK))?;
        let mut copy = (words.end as i64 <= size).then(Vec::new)?;
        copy.try_reserve_exact(words.len()).ok()?;
        copy.resize(words.len(), 0);
        // SAFETY: it is a chunk, whose size never changes.
        unsafe {
            self.context.vm.unsafe_access(self.env)?.copy_stack(
                self.env,
                chunk.get(),
                words.start,
                &mut copy,
            )
        }?;
        Some(visit(Words::of_copy(&copy)))
    }
}

impl Classified for JniHeap<'_> {
    fn class_of<'o>(&'o self, object: &'o Self::Object) -> Option<&'o ClassLayout> {
        self.class(object).map(|class| &**class)
    }
}

impl<'a> Heap for JniHeap<'a> {
    type Object = HeapObject<'a>;

    fn thread(&self) -> Option<Self::Object> {
        self.object(self.thread?)
    }

    fn statics(&self, field: &str) -> Option<Roots<Self::Object>> {
        let found = self.context.statics.read(self.context.vm, self.env, field)?;
        Some(found.into_iter().map(|object| self.adopt(object, false)).collect())
    }

    fn field_names(&self, object: &Self::Object) -> Vec<String> {
        self.class(object).map(|class| class.field_order.clone()).unwrap_or_default()
    }

    fn field(&self, object: &Self::Object, name: &str) -> Value<Self::Object> {
        let Some(field) = self.class(object).and_then(|class| class.fields.get(name)) else {
            return Value::Missing;
        };
        // SAFETY: the field belongs to the object's class, and is of that kind.
        self.wrap(unsafe { self.env.field(object.get(), field.id, field.kind) }, field.is_text)
    }

    fn element(&self, array: &Self::Object, index: u32) -> Value<Self::Object> {
        let Some((kind, _)) = self.array(array).filter(|(_, length)| index < *length) else {
            return Value::Missing;
        };
        // SAFETY: it is an array of that kind.
        self.wrap(unsafe { self.env.element(array.get(), index, kind) }, false)
    }

    fn shape(&self, object: &Self::Object) -> Shape {
        if object.is_text || self.class(object).is_some_and(|c| c.is_text) {
            return Shape::Text;
        }
        match self.array(object) {
            Some((b'B', length)) => Shape::Bytes(length),
            Some((_, length)) => Shape::Array(length),
            None => Shape::Plain,
        }
    }

    fn same(&self, a: &Self::Object, b: &Self::Object) -> bool {
        self.env.same(a.get(), b.get())
    }

    fn is_instance(&self, object: &Self::Object, class: &str) -> bool {
        self.class(object).is_some_and(|own| own.extends(class))
    }

    fn line_at(&self, text: &Self::Object, index: u32) -> Option<u32> {
        // SAFETY: it is a string.
        let line = || unsafe {
            self.context.lines.line_at(self.context.vm.jvmti, self.env, text.get(), index)
        };
        (self.shape(text) == Shape::Text).then(line)?
    }

    fn identity(&self, object: &Self::Object) -> Option<u32> {
        self.context.vm.jvmti.identity_hash(object.get())
    }

    fn class_id(&self, object: &Self::Object) -> Option<i64> {
        let class = self.class(object)?;
        let (is_new, id) = (class.id.get().is_none(), self.context.layouts.id(class));
        if is_new && let Some(mirror) = self.env.class_of(object.get()) {
            self.context.class_files.read_ahead_for_id(self.env, mirror.get(), id);
        }
        Some(id as i64)
    }

    fn append_class_name(&self, object: &Self::Object, out: &mut Vec<u8>) {
        out.extend(self.class(object).map_or("", |class| class.name()).as_bytes());
    }

    fn append_text(&self, text: &Self::Object, max: u32, out: &mut Vec<u8>) -> bool {
        if self.shape(text) != Shape::Text {
            return false;
        }
        // SAFETY: it is a string.
        unsafe { self.env.append_text(text.get(), max, out) }
    }

    fn append_bytes(&self, array: &Self::Object, range: Range<u32>, out: &mut Vec<u8>) {
        if !matches!(self.shape(array), Shape::Bytes(length) if range.end <= length) {
            return;
        }
        let at = out.len();
        out.resize(at + range.len(), 0);
        // SAFETY: it is a `byte[]`.
        unsafe { self.env.byte_region(array.get(), range.start, &mut out[at..]) }.ok();
    }
}
