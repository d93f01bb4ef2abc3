//! The constant pool.

use super::TooLarge;

/// An entry of the pool.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "these are the specification's constants")]
pub enum Constant {
    /// Entry 0, and the one after a long or a double.
    Unusable,
    /// In modified UTF-8.
    Utf8(Vec<u8>),
    Integer(u32),
    Float(u32),
    Long(u64),
    Double(u64),
    Class(u16),
    String(u16),
    Fieldref(u16, u16),
    Methodref(u16, u16),
    InterfaceMethodref(u16, u16),
    NameAndType(u16, u16),
    MethodHandle(u8, u16),
    MethodType(u16),
    Dynamic(u16, u16),
    InvokeDynamic(u16, u16),
}

/// Constants by their index, from entry 0 on.
#[derive(Clone, Debug)]
pub struct ConstantPool(pub Vec<Constant>);

impl ConstantPool {
    /// Past the end, every entry is unusable.
    pub fn get(&self, index: u16) -> &Constant {
        self.0.get(usize::from(index)).unwrap_or(&Constant::Unusable)
    }

    /// The text of a `Utf8` entry.
    pub fn utf8(&self, index: u16) -> Option<&[u8]> {
        if let Constant::Utf8(text) = self.get(index) { Some(text) } else { None }
    }

    /// The name in a `Class` entry.
    pub fn class_name(&self, index: u16) -> Option<&[u8]> {
        if let Constant::Class(name) = self.get(index) { self.utf8(*name) } else { None }
    }

    /// The first entry with this text. One is added if there is none.
    pub fn intern_utf8(&mut self, text: &[u8]) -> Result<u16, TooLarge> {
        let known = self.indices().find(|index| self.utf8(*index) == Some(text));
        known.map_or_else(|| self.push(Constant::Utf8(text.to_vec())), Ok)
    }

    /// The same for a class.
    pub fn intern_class(&mut self, name: &[u8]) -> Result<u16, TooLarge> {
        if let Some(known) = self.indices().find(|index| self.class_name(*index) == Some(name)) {
            return Ok(known);
        }
        let name = self.intern_utf8(name)?;
        self.push(Constant::Class(name))
    }

    /// Adds a reference to a field or a method, as its descriptor says.
    pub fn add_member(
        &mut self,
        class: &str,
        name: &str,
        descriptor: &str,
    ) -> Result<u16, TooLarge> {
        let kind =
            if descriptor.starts_with('(') { Constant::Methodref } else { Constant::Fieldref };
        let class = self.intern_class(class.as_bytes())?;
        let (name, descriptor) =
            (self.intern_utf8(name.as_bytes())?, self.intern_utf8(descriptor.as_bytes())?);
        let name_and_type = self.push(Constant::NameAndType(name, descriptor))?;
        self.push(kind(class, name_and_type))
    }

    /// The entries as a class file has them, without their count.
    pub fn encode(&self) -> Result<Vec<u8>, TooLarge> {
        let mut bytes = Vec::new();
        let mut put = |tag: u8, first: &[u8], second: &[u8]| {
            bytes.push(tag);
            bytes.extend_from_slice(first);
            bytes.extend_from_slice(second);
        };
        let short = |value: &u16| value.to_be_bytes();
        for constant in &self.0 {
            match constant {
                Constant::Unusable => {}
                Constant::Utf8(text) => {
                    put(1, &short(&text.len().try_into().map_err(|_| TooLarge)?), text);
                }
                Constant::Integer(bits) => put(3, &bits.to_be_bytes(), &[]),
                Constant::Float(bits) => put(4, &bits.to_be_bytes(), &[]),
                Constant::Long(bits) => put(5, &bits.to_be_bytes(), &[]),
                Constant::Double(bits) => put(6, &bits.to_be_bytes(), &[]),
                Constant::Class(name) => put(7, &short(name), &[]),
                Constant::String(text) => put(8, &short(text), &[]),
                Constant::Fieldref(class, member) => put(9, &short(class), &short(member)),
                Constant::Methodref(class, member) => put(10, &short(class), &short(member)),
                Constant::InterfaceMethodref(class, member) => {
                    put(11, &short(class), &short(member));
                }
                Constant::NameAndType(name, descriptor) => {
                    put(12, &short(name), &short(descriptor));
                }
                Constant::MethodHandle(kind, member) => put(15, &[*kind], &short(member)),
                Constant::MethodType(descriptor) => put(16, &short(descriptor), &[]),
                Constant::Dynamic(bootstrap, member) => put(17, &short(bootstrap), &short(member)),
                Constant::InvokeDynamic(bootstrap, member) => {
                    put(18, &short(bootstrap), &short(member));
                }
            }
        }
        Ok(bytes)
    }

    fn indices(&self) -> impl Iterator<Item = u16> + use<> {
        (0..=u16::MAX).take(self.0.len())
    }

    fn push(&mut self, constant: Constant) -> Result<u16, TooLarge> {
        let count = u16::try_from(self.0.len() + 1).map_err(|_| TooLarge)?;
        self.0.push(constant);
        Ok(count - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_pool_still_finds_what_it_has_and_takes_no_more() {
        let mut pool = ConstantPool(vec![Constant::Unusable; usize::from(u16::MAX) - 2]);
        assert_eq!(pool.intern_class(b"Last"), Ok(u16::MAX - 1));
        assert_eq!(pool.intern_class(b"Last"), Ok(u16::MAX - 1));
        assert_eq!(pool.intern_utf8(b"Last"), Ok(u16::MAX - 2));
        assert_eq!(pool.intern_utf8(b"Code"), Err(TooLarge));
    }
}
