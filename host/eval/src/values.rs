//! The interpreter's values, and the objects that it has made.

use crate::Classes;
use crate::machine::{Class, Machine};
use foldhash::HashMap;
use stackglot_classfile::Member;
use stackglot_plan::{Shape, Value};
use std::rc::Rc;

/// The most characters of a string, and elements of an array.
pub(crate) const MAX_LENGTH: usize = 1 << 16;
/// The most of those in all.
const MAX_ALLOCATED: usize = 1 << 20;

pub(crate) const BOXES: [(&str, u8); 8] = [
    ("java.lang.Boolean", b'Z'),
    ("java.lang.Byte", b'B'),
    ("java.lang.Character", b'C'),
    ("java.lang.Double", b'D'),
    ("java.lang.Float", b'F'),
    ("java.lang.Integer", b'I'),
    ("java.lang.Long", b'J'),
    ("java.lang.Short", b'S'),
];

pub(crate) type Text = Rc<[u16]>;

/// A `long` or `double` is one value, also on the operand stack.
#[derive(Clone)]
pub(crate) enum Val<O> {
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Null,
    /// A string, from anywhere.
    Text(Text),
    /// A box of the kind with this descriptor, and its bits.
    Boxed(u8, i64),
    Real(O),
    /// A place in [`Machine::made`].
    Made(usize),
}

pub(crate) enum Made<'a, O> {
    Object(Rc<Class<'a, O>>, HashMap<(Rc<str>, String), Val<O>>),
    Array(Vec<Val<O>>),
    /// A `StringBuilder` or a `StringBuffer`.
    Builder(Vec<u16>),
    Lambda(Lambda<'a, O>),
}

#[derive(Clone)]
pub(crate) struct Lambda<'a, O> {
    /// Whose code has made it.
    pub(crate) host: Rc<Class<'a, O>>,
    /// Its interface, and the name of that one's abstract method.
    pub(crate) interface: String,
    pub(crate) method: String,
    pub(crate) target: Member<'a>,
    pub(crate) captured: Vec<Val<O>>,
}

impl<O> Val<O> {
    pub(crate) fn text(text: &str) -> Self {
        Self::Text(text.encode_utf16().collect())
    }

    /// Of the kind with this descriptor.
    pub(crate) fn from_bits(kind: u8, bits: i64) -> Self {
        match kind {
            b'J' => Self::Long(bits),
            b'F' => Self::Float(f32::from_bits(bits as u32)),
            b'D' => Self::Double(f64::from_bits(bits.cast_unsigned())),
            b'L' | b'[' | b'V' => Self::Null,
            _ => Self::Int(bits as i32),
        }
    }

    /// Of a number or a box.
    pub(crate) fn bits(&self) -> Option<i64> {
        Some(match *self {
            Self::Int(value) => value.into(),
            Self::Long(bits) | Self::Boxed(_, bits) => bits,
            Self::Float(value) => value.to_bits().into(),
            Self::Double(value) => value.to_bits().cast_signed(),
            _ => return None,
        })
    }

    pub(crate) fn int(&self) -> Option<i32> {
        if let Self::Int(value) = self { Some(*value) } else { None }
    }

    pub(crate) fn index(&self) -> Option<usize> {
        self.int()?.try_into().ok()
    }

    pub(crate) fn slots(&self) -> usize {
        if matches!(self, Self::Long(_) | Self::Double(_)) { 2 } else { 1 }
    }

    /// As a variable of this descriptor holds it, boxed or unboxed. `kind` is its own.
    pub(crate) fn convert(self, kind: u8, wanted: u8) -> Self {
        match (&self, self.bits(), wanted) {
            (Self::Boxed(kind, bits), _, b'B'..=b'J' | b'S' | b'Z') => {
                Self::from_bits(*kind, *bits)
            }
            (Self::Boxed(..), ..) => self,
            (_, Some(bits), b'L') => Self::Boxed(kind, bits),
            _ => self,
        }
    }
}

impl<'a, H: Classes> Machine<'a, H> {
    /// A field's or an element's value, of the kind with this descriptor.
    pub(crate) fn adopt(&mut self, value: Value<H::Object>, kind: u8) -> Option<Val<H::Object>> {
        Some(match value {
            Value::Missing => return None,
            Value::Null => Val::Null,
            Value::Int(bits) => Val::from_bits(kind, bits),
            Value::Float(number) if kind == b'F' => Val::Float(number as f32),
            Value::Float(number) => Val::Double(number),
            Value::Object(text) if self.heap.shape(&text) == Shape::Text => {
                let mut bytes = Vec::new();
                (!self.heap.append_text(&text, MAX_LENGTH as u32, &mut bytes)).then_some(())?;
                self.allocate(bytes.len())?;
                Val::text(&String::from_utf8_lossy(&bytes))
            }
            Value::Object(object) => {
                match BOXES.iter().find(|(name, _)| self.heap.is_instance(&object, name)) {
                    Some(&(_, kind)) => Val::Boxed(
                        kind,
                        self.adopt(self.heap.field(&object, "value"), kind)?.bits()?,
                    ),
                    None => Val::Real(object),
                }
            }
        })
    }

    pub(crate) fn allocate(&mut self, size: usize) -> Option<()> {
        self.allocated += size + 1;
        (size <= MAX_LENGTH && self.allocated <= MAX_ALLOCATED).then_some(())
    }

    pub(crate) fn make(&mut self, made: Made<'a, H::Object>) -> Option<Val<H::Object>> {
        self.allocate(if let Made::Array(all) = &made { all.len() } else { 4 })?;
        self.made.push(made);
        Some(Val::Made(self.made.len() - 1))
    }

    pub(crate) fn new_text(&mut self, text: impl Into<Text>) -> Option<Val<H::Object>> {
        let text = text.into();
        self.allocate(text.len()).map(|()| Val::Text(text))
    }

    pub(crate) fn is_same(&self, a: &Val<H::Object>, b: &Val<H::Object>) -> bool {
        match (a, b) {
            (Val::Null, Val::Null) => true,
            (Val::Text(a), Val::Text(b)) => a == b,
            (Val::Boxed(a, x), Val::Boxed(b, y)) => (a, x) == (b, y),
            (Val::Real(a), Val::Real(b)) => self.heap.same(a, b),
            (Val::Made(a), Val::Made(b)) => a == b,
            _ => false,
        }
    }

    pub(crate) fn length(&self, array: &Val<H::Object>) -> Option<usize> {
        match array {
            Val::Made(at) => {
                if let Made::Array(all) = &self.made[*at] {
                    Some(all.len())
                } else {
                    None
                }
            }
            Val::Real(array) => match self.heap.shape(array) {
                Shape::Array(length) | Shape::Bytes(length) => Some(length as usize),
                _ => None,
            },
            _ => None,
        }
    }

    pub(crate) fn element(
        &mut self,
        array: &Val<H::Object>,
        index: usize,
    ) -> Option<Val<H::Object>> {
        self.spend()?;
        match array {
            Val::Made(_) => self.own_array(array)?.get(index).cloned(),
            Val::Real(array) => {
                let mut name = Vec::new();
                self.heap.append_class_name(array, &mut name);
                self.adopt(self.heap.element(array, index.try_into().ok()?), *name.get(1)?)
            }
            _ => None,
        }
    }

    pub(crate) fn elements(&mut self, array: &Val<H::Object>) -> Option<Vec<Val<H::Object>>> {
        (0..self.length(array)?).map(|index| self.element(array, index)).collect()
    }

    /// Only such an array can be written.
    pub(crate) fn own_array(&mut self, array: &Val<H::Object>) -> Option<&mut Vec<Val<H::Object>>> {
        let Val::Made(at) = array else { return None };
        if let Made::Array(all) = &mut self.made[*at] { Some(all) } else { None }
    }
}
