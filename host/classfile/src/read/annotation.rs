//! The annotations of a class or a method.

use super::pool::{Pool, Text};
use super::reader::Reader;

/// Arrays and annotations nest no deeper, which bounds the recursion.
const MAX_NESTING: u32 = 16;

/// An annotation that is kept at run time.
pub struct Annotation<'a> {
    pub(crate) descriptor: Text<'a>,
    elements: Vec<(Text<'a>, Element<'a>)>,
}

/// The value of an annotation's element.
pub enum Element<'a> {
    /// An `int`, or a `boolean` as 0 or 1.
    Int(i32),
    /// A `String`.
    Text(Text<'a>),
    /// An array.
    List(Vec<Element<'a>>),
    /// Any other type.
    Other,
}

impl<'a> Annotation<'a> {
    /// The element of this name, unless it has its default value.
    pub fn get(&self, name: &str) -> Option<&Element<'a>> {
        self.elements.iter().find(|(found, _)| found.is(name)).map(|(_, element)| element)
    }

    pub(crate) fn read(reader: &mut Reader<'a>, pool: &Pool<'a>, nesting: u32) -> Option<Self> {
        let descriptor = pool.text(reader.short()?)?;
        let elements = reader.list(|reader| {
            Some((pool.text(reader.short()?)?, Element::read(reader, pool, nesting)?))
        })?;
        Some(Self { descriptor, elements })
    }
}

impl<'a> Element<'a> {
    fn read(reader: &mut Reader<'a>, pool: &Pool<'a>, nesting: u32) -> Option<Self> {
        match reader.byte()? {
            _ if nesting > MAX_NESTING => None,
            b'I' | b'Z' => pool.integer(reader.short()?).map(Self::Int),
            b's' => pool.text(reader.short()?).map(Self::Text),
            b'[' => reader.list(|reader| Self::read(reader, pool, nesting + 1)).map(Self::List),
            b'@' => Annotation::read(reader, pool, nesting + 1).map(|_| Self::Other),
            b'e' => reader.take(4).map(|_| Self::Other),
            _ => reader.take(2).map(|_| Self::Other),
        }
    }
}
