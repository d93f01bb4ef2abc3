//! A constant pool that is being added to.

use super::{Attribute, TooLarge, encode_shorts};
use crate::tag;

/// Encoded constants, from entry 0 on.
pub struct ConstantPool {
    bytes: Vec<u8>,
    /// Where each entry ends.
    ends: Vec<usize>,
    /// Those of the attributes so far, since a search of a large pool is slow.
    names: Vec<(&'static str, u16)>,
}

impl ConstantPool {
    /// So many entries with no bytes, as entry 0 and the one after a long or a double are.
    pub fn blank(count: u16) -> Self {
        Self { bytes: Vec::new(), ends: vec![0; count.into()], names: Vec::new() }
    }

    /// Adds an entry, which starts with its tag.
    pub fn push(&mut self, entry: &[u8]) -> Result<u16, TooLarge> {
        let count = u16::try_from(self.ends.len() + 1).map_err(|_| TooLarge)?;
        self.bytes.extend(entry);
        self.ends.push(self.bytes.len());
        Ok(count - 1)
    }

    /// An entry with its tag. It is empty if it is blank, or past the end.
    pub fn get(&self, index: u16) -> &[u8] {
        let end_of = |index: u16| self.ends.get(usize::from(index)).copied();
        let range = index.checked_sub(1).and_then(end_of).zip(end_of(index));
        range.map_or(&[], |(start, end)| &self.bytes[start..end])
    }

    /// The entry for a text in modified UTF-8.
    pub fn utf8(text: &[u8]) -> Result<Vec<u8>, TooLarge> {
        let size = u16::try_from(text.len()).map_err(|_| TooLarge)?;
        Ok([&[tag::UTF8][..], &size.to_be_bytes(), text].concat())
    }

    /// The entry that refers to these others.
    pub fn reference(tag: u8, indices: &[u16]) -> Vec<u8> {
        [vec![tag], encode_shorts(indices)].concat()
    }

    /// The first entry with this text. One is added if there is none.
    pub fn intern_utf8(&mut self, text: &[u8]) -> Result<u16, TooLarge> {
        self.intern(&Self::utf8(text)?)
    }

    /// The same for a class.
    pub fn intern_class(&mut self, name: &[u8]) -> Result<u16, TooLarge> {
        let name = self.intern_utf8(name)?;
        self.intern(&Self::reference(tag::CLASS, &[name]))
    }

    /// Adds a reference to a field or a method, as its descriptor says.
    pub fn add_member(
        &mut self,
        class: &str,
        name: &str,
        descriptor: &str,
    ) -> Result<u16, TooLarge> {
        let tag = if descriptor.starts_with('(') { tag::METHODREF } else { tag::FIELDREF };
        let class = self.intern_class(class.as_bytes())?;
        let texts = [self.intern_utf8(name.as_bytes())?, self.intern_utf8(descriptor.as_bytes())?];
        let name_and_type = self.push(&Self::reference(tag::NAME_AND_TYPE, &texts))?;
        self.push(&Self::reference(tag, &[class, name_and_type]))
    }

    /// Those of these attributes that have a body. Their names are added where the pool lacks them.
    pub fn attributes(
        &mut self,
        all: impl IntoIterator<Item = (&'static str, Option<Vec<u8>>)>,
    ) -> Result<Vec<Attribute>, TooLarge> {
        let present = all.into_iter().filter_map(|(name, body)| Some((name, body?)));
        present.map(|(name, body)| Ok((self.intern_name(name)?, body))).collect()
    }

    pub(crate) fn count(&self) -> u16 {
        self.ends.len() as u16
    }

    pub(crate) fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    fn intern_name(&mut self, name: &'static str) -> Result<u16, TooLarge> {
        let known =
            self.names.iter().find(|(known, _)| *known == name).map(|(_, index)| Ok(*index));
        known.unwrap_or_else(|| {
            self.intern_utf8(name.as_bytes()).inspect(|index| self.names.push((name, *index)))
        })
    }

    fn intern(&mut self, entry: &[u8]) -> Result<u16, TooLarge> {
        (0..self.count())
            .find(|index| self.get(*index) == entry)
            .map_or_else(|| self.push(entry), Ok)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_pool_still_finds_what_it_has_and_takes_no_more() {
        let mut pool = ConstantPool::blank(u16::MAX - 2);
        assert_eq!(pool.intern_class(b"Last"), Ok(u16::MAX - 1));
        assert_eq!(pool.intern_class(b"Last"), Ok(u16::MAX - 1));
        assert_eq!(pool.intern_utf8(b"Last"), Ok(u16::MAX - 2));
        assert_eq!(pool.intern_utf8(b"Code"), Err(TooLarge));
    }
}
