//! What read plans need of a heap, and their limits.

mod thread_locals;

use smallvec::SmallVec;
use std::ops::Range;

/// The most elements in a list whose read has no `max`.
pub const DEFAULT_ELEMENTS: u32 = 16_384;
/// The most bytes or characters in a value whose read has no `max`.
pub const DEFAULT_TEXT: u32 = 4096;
/// Past this many bytes, a snapshot takes no more from the heap.
pub const MAX_SNAPSHOT: usize = 1 << 20;
/// The most fields and elements that one plan visits, which bounds the application's pause.
pub const MAX_VISITS: u32 = 100_000;
/// The most thread locals or variables of one class, or static fields of one name, that are read.
pub const MAX_ROOTS: usize = 8;

/// Few enough objects to need no allocation.
pub type Roots<O> = SmallVec<[O; MAX_ROOTS]>;

/// A field's name, with a number by which a class can find the field's offset with no look at the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldName<T> {
    /// As the class declares it.
    pub text: T,
    /// Its FNV-1a hash, which can be worked out at compile time.
    pub key: u64,
}

impl<'a> FieldName<&'a str> {
    /// With its key.
    #[inline]
    pub const fn new(text: &'a str) -> Self {
        let (mut key, mut rest) = (0xcbf2_9ce4_8422_2325_u64, text.as_bytes());
        while let [byte, later @ ..] = rest {
            (key, rest) = ((key ^ *byte as u64).wrapping_mul(0x100_0000_01b3), later);
        }
        Self { text, key }
    }
}

impl From<FieldName<&str>> for FieldName<Box<str>> {
    fn from(FieldName { text, key }: FieldName<&str>) -> Self {
        Self { text: text.into(), key }
    }
}

/// What a field or an element holds.
#[derive(Clone)]
pub enum Value<O> {
    /// There is no such field or element.
    Missing,
    /// A null reference.
    Null,
    /// Any integer, character or boolean.
    Int(i64),
    /// A float or double.
    Float(f64),
    /// A reference.
    Object(O),
}

impl<O> Value<O> {
    /// The reference, if it is one.
    pub fn into_object(self) -> Option<O> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }
}

/// What an object is, as far as plans care.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A `String`.
    Text,
    /// A `byte[]` of this length.
    Bytes(u32),
    /// Another array, of this length.
    Array(u32),
    /// Anything else.
    Plain,
}

/// Where a thread local's value has a runtime's state.
pub enum Holding {
    /// It is that state.
    Itself,
    /// It is a `Reference`.
    Referent,
    /// It may be an array.
    Element,
}

impl Holding {
    /// For a value that `extends` some classes.
    #[inline(always)]
    pub fn of(class: &str, extends: impl Fn(&str) -> bool, may_be_array: bool) -> Option<Self> {
        if extends(class) {
            Some(Self::Itself)
        } else if extends("java.lang.ref.Reference") {
            Some(Self::Referent)
        } else {
            may_be_array.then_some(Self::Element)
        }
    }
}

/// Reads one thread's view of the heap. No method runs application code.
pub trait Heap {
    /// A reference to an object.
    type Object: Clone;

    /// The thread whose view it is.
    fn thread(&self) -> Option<Self::Object>;
    /// The thread's distinct `ThreadLocal` values of this class; `None` if there are more than
    /// [`MAX_ROOTS`], or they cannot be searched.
    fn thread_locals(&self, class: &str) -> Option<Roots<Self::Object>>
    where
        Self: Sized,
    {
        thread_locals::of_class(self, class)
    }
    /// The value that a `ThreadLocal` has for the thread; missing if the object is none.
    #[inline]
    fn thread_local(&self, local: &Self::Object) -> Value<Self::Object>
    where
        Self: Sized,
    {
        thread_locals::get(self, local).unwrap_or(Value::Missing)
    }
    /// The objects in this `CLASS.FIELD`, of each loaded class of that name; `None` if there are more than
    /// [`MAX_ROOTS`], or they cannot be read.
    fn statics(&self, _field: &str) -> Option<Roots<Self::Object>> {
        None
    }
    /// An instance field.
    fn field(&self, object: &Self::Object, name: &str) -> Value<Self::Object>;
    /// The same, where the name's key is at hand.
    #[inline]
    fn keyed_field(&self, object: &Self::Object, name: FieldName<&str>) -> Value<Self::Object> {
        self.field(object, name.text)
    }
    /// An instance field that holds an object.
    fn reference(&self, object: &Self::Object, name: &str) -> Option<Self::Object> {
        self.field(object, name).into_object()
    }
    /// An instance field that holds an integer.
    fn integer(&self, object: &Self::Object, name: &str) -> Option<i64> {
        if let Value::Int(number) = self.field(object, name) { Some(number) } else { None }
    }
    /// An element of an array; missing if it is no array or too short.
    fn element(&self, array: &Self::Object, index: u32) -> Value<Self::Object>;
    /// The same, for many elements of one array.
    fn elements<'s>(&'s self, array: &'s Self::Object) -> impl Fn(u32) -> Value<Self::Object> + 's
    where
        Self: Sized,
    {
        move |index| self.element(array, index)
    }
    /// The objects among the first so many elements of an array.
    #[inline]
    fn objects<'s>(
        &'s self,
        array: &'s Self::Object,
        count: u32,
    ) -> impl Iterator<Item = Self::Object> + 's
    where
        Self: Sized,
    {
        (0..count).map(self.elements(array)).filter_map(Value::into_object)
    }
    /// What kind of object it is.
    fn shape(&self, object: &Self::Object) -> Shape;
    /// A number that no other object has for as long as this reader lasts, if that costs nothing.
    #[inline]
    fn address(&self, _: &Self::Object) -> Option<usize> {
        None
    }
    /// A number that changes whenever an address may have come to be another object's.
    #[inline]
    fn epoch(&self) -> Option<u64> {
        None
    }
    /// Whether it has given all that it was asked for and the heap has.
    #[inline]
    fn is_sound(&self) -> bool {
        true
    }
    /// Those of the object's class, for messages.
    fn field_names(&self, _: &Self::Object) -> Vec<String> {
        Vec::new()
    }
    /// Whether both refer to one object.
    fn same(&self, a: &Self::Object, b: &Self::Object) -> bool;
    /// Whether the object's class, or a superclass, has this name.
    fn is_instance(&self, object: &Self::Object, class: &str) -> bool;
    /// How a thread local's value may hold an object of this class.
    #[inline]
    fn holding(&self, value: &Self::Object, class: &str) -> Option<Holding> {
        Holding::of(class, |class| self.is_instance(value, class), true)
    }
    /// The line, from 1, of a UTF-16 index into a string.
    fn line_at(&self, text: &Self::Object, index: u32) -> Option<u32>;
    /// The object's identity hash.
    fn identity(&self, object: &Self::Object) -> Option<u32>;
    /// A number that no class but the object's has.
    fn class_id(&self, object: &Self::Object) -> Option<i64>;
    /// Appends the name of the object's class.
    fn append_class_name(&self, object: &Self::Object, out: &mut Vec<u8>);
    /// Appends at most `max` characters of a string as UTF-8, and says whether there were more.
    fn append_text(&self, text: &Self::Object, max: u32, out: &mut Vec<u8>) -> bool;
    /// Whether the object is a string with this text, of at most [`MAX_NAME`](crate::MAX_NAME) bytes.
    fn is_text_of(&self, object: &Self::Object, wanted: &str) -> bool {
        let mut text = Vec::new();
        self.shape(object) == Shape::Text
            && !self.append_text(object, wanted.len() as u32, &mut text)
            && text == wanted.as_bytes()
    }
    /// Appends part of a `byte[]`.
    fn append_bytes(&self, array: &Self::Object, range: Range<u32>, out: &mut Vec<u8>);
}

/// How much of each list to copy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// All that the plan names.
    Whole,
    /// The same, but only so many elements of a list that is `paired`.
    Rows(u32),
    /// The first elements alone, which are enough to tell one site from another.
    Top,
}
