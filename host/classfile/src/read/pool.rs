//! The constant pool, read in place.

use super::reader::Reader;
use crate::tag::*;
use std::borrow::Cow;

/// Text as a class file spells it, in modified UTF-8.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Text<'a>(pub &'a [u8]);

/// A field or method that code refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Member<'a> {
    /// With `/` between packages.
    pub class: Text<'a>,
    /// Its own name.
    pub name: Text<'a>,
    /// Such as `(I)V`.
    pub descriptor: Text<'a>,
}

/// A constant that `ldc` can load.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "these are the specification's kinds")]
pub enum Constant<'a> {
    Integer(i32),
    Float(f32),
    Long(i64),
    Double(f64),
    Class(Text<'a>),
    String(Text<'a>),
}

/// The tag and bytes of each constant.
pub struct Pool<'a>(Vec<(u8, &'a [u8])>);

impl<'a> Text<'a> {
    /// The same in UTF-8.
    pub fn decode(self) -> Cow<'a, str> {
        simd_cesu8::mutf8::decode_lossy(self.0)
    }

    /// Whether it is this text.
    pub fn is(self, text: &str) -> bool {
        if text.is_ascii() { self.0 == text.as_bytes() } else { self.decode() == text }
    }
}

impl<'a> Pool<'a> {
    pub(crate) fn read(file: &mut Reader<'a>) -> Option<Self> {
        let count = file.short()?.into();
        let mut constants: Vec<(u8, &[u8])> = Vec::with_capacity(count);
        constants.push((0, &[]));
        while constants.len() < count {
            let tag = file.byte()?;
            let size = match tag {
                UTF8 => file.short()?.into(),
                CLASS | STRING | METHOD_TYPE | 19 | 20 => 2,
                METHOD_HANDLE => 3,
                INTEGER | FLOAT | FIELDREF..=NAME_AND_TYPE | DYNAMIC | INVOKE_DYNAMIC => 4,
                LONG | DOUBLE => 8,
                _ => return None,
            };
            constants.push((tag, file.take(size)?));
            if matches!(tag, LONG | DOUBLE) {
                constants.push((0, &[]));
            }
        }
        Some(Self(constants))
    }

    /// The file's `constant_pool_count`.
    pub(crate) fn count(&self) -> usize {
        self.0.len()
    }

    /// Every text in the pool.
    pub fn texts(&self) -> impl Iterator<Item = Text<'a>> {
        self.0.iter().filter(|(tag, _)| *tag == UTF8).map(|(_, bytes)| Text(bytes))
    }

    /// The field or method at an index.
    pub fn member(&self, index: u16) -> Option<Member<'a>> {
        let &(_, bytes) =
            self.0.get(usize::from(index)).filter(|(tag, _)| (9..=11).contains(tag))?;
        let mut indices = Reader(bytes);
        let class = self.name(indices.short()?)?;
        let mut texts = Reader(self.0.get(usize::from(indices.short()?))?.1);
        let (name, descriptor) = (self.text(texts.short()?)?, self.text(texts.short()?)?);
        Some(Member { class, name, descriptor })
    }

    /// The field or method of the method handle at an index.
    pub fn handle(&self, index: u16) -> Option<Member<'a>> {
        self.member(Reader(self.tagged(index, METHOD_HANDLE)?.get(1..)?).short()?)
    }

    /// Which bootstrap method links the `invokedynamic` site at an index.
    pub fn bootstrap(&self, index: u16) -> Option<u16> {
        Reader(self.tagged(index, INVOKE_DYNAMIC)?).short()
    }

    /// The name and the descriptor of that site.
    pub fn call_site(&self, index: u16) -> Option<[Text<'a>; 2]> {
        let name_and_type = Reader(self.tagged(index, INVOKE_DYNAMIC)?.get(2..)?).short()?;
        let mut texts = Reader(self.tagged(name_and_type, NAME_AND_TYPE)?);
        Some([self.text(texts.short()?)?, self.text(texts.short()?)?])
    }

    /// The number, class or string at an index.
    pub fn constant(&self, index: u16) -> Option<Constant<'a>> {
        let &(tag, bytes) = self.0.get(usize::from(index))?;
        Some(match tag {
            INTEGER => Constant::Integer(self.integer(index)?),
            FLOAT => Constant::Float(f32::from_be_bytes(*bytes.first_chunk()?)),
            LONG => Constant::Long(i64::from_be_bytes(*bytes.first_chunk()?)),
            DOUBLE => Constant::Double(f64::from_be_bytes(*bytes.first_chunk()?)),
            CLASS => Constant::Class(self.name(index)?),
            STRING => Constant::String(self.name(index)?),
            _ => return None,
        })
    }

    pub(crate) fn text(&self, index: u16) -> Option<Text<'a>> {
        self.tagged(index, UTF8).map(Text)
    }

    pub(crate) fn integer(&self, index: u16) -> Option<i32> {
        Some(i32::from_be_bytes(*self.tagged(index, INTEGER)?.first_chunk()?))
    }

    /// The name in a class constant.
    pub fn name(&self, index: u16) -> Option<Text<'a>> {
        self.text(Reader(self.0.get(usize::from(index))?.1).short()?)
    }

    fn tagged(&self, index: u16, wanted: u8) -> Option<&'a [u8]> {
        self.0.get(usize::from(index)).filter(|(tag, _)| *tag == wanted).map(|(_, bytes)| *bytes)
    }
}
