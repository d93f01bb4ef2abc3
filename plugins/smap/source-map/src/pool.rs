//! The constant pool, read in place.

use std::borrow::Cow;

const UTF8: u8 = 1;
const INTEGER: u8 = 3;
const LONG: u8 = 5;
const DOUBLE: u8 = 6;
const METHOD_HANDLE: u8 = 15;
const INVOKE_DYNAMIC: u8 = 18;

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

/// The tag and bytes of each constant.
pub struct Pool<'a>(Vec<(u8, &'a [u8])>);

#[derive(Clone, Copy)]
pub(crate) struct Reader<'a>(pub(crate) &'a [u8]);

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

impl<'a> Reader<'a> {
    #[inline]
    pub(crate) fn take(&mut self, size: usize) -> Option<&'a [u8]> {
        self.0.split_off(..size)
    }

    #[inline]
    pub(crate) fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    #[inline]
    pub(crate) fn short(&mut self) -> Option<u16> {
        Some(u16::from_be_bytes(*self.take(2)?.first_chunk()?))
    }

    /// Bytes that follow their 32-bit count.
    pub(crate) fn block(&mut self) -> Option<&'a [u8]> {
        let size = u32::from_be_bytes(*self.take(4)?.first_chunk()?);
        self.take(size.try_into().ok()?)
    }

    /// Items that follow their 16-bit count.
    pub(crate) fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        (0..self.short()?).map(|_| item(self)).collect()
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
                7 | 8 | 16 | 19 | 20 => 2,
                METHOD_HANDLE => 3,
                INTEGER | 4 | 9..=12 | 17 | INVOKE_DYNAMIC => 4,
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

    pub(crate) fn text(&self, index: u16) -> Option<Text<'a>> {
        self.tagged(index, UTF8).map(Text)
    }

    pub(crate) fn integer(&self, index: u16) -> Option<i32> {
        Some(i32::from_be_bytes(*self.tagged(index, INTEGER)?.first_chunk()?))
    }

    /// The name in a class constant.
    pub(crate) fn name(&self, index: u16) -> Option<Text<'a>> {
        self.text(Reader(self.0.get(usize::from(index))?.1).short()?)
    }

    fn tagged(&self, index: u16, wanted: u8) -> Option<&'a [u8]> {
        self.0.get(usize::from(index)).filter(|(tag, _)| *tag == wanted).map(|(_, bytes)| *bytes)
    }
}
