//! A class that is put together from its parts, and then encoded.

mod attribute;
mod encoder;
mod pool;

pub use attribute::{Attribute, BootstrapMethod, Code, LocalVariable};
pub(crate) use encoder::encode_code;
pub use pool::{Constant, ConstantPool};

/// A count or a size does not fit its place in the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TooLarge;

impl std::fmt::Display for TooLarge {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("it is too large for a class file")
    }
}

impl std::error::Error for TooLarge {}

/// A class or an interface.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "these are the specification's items")]
pub struct ClassFile {
    pub minor_version: u16,
    pub major_version: u16,
    pub pool: ConstantPool,
    pub access_flags: u16,
    pub this_class: u16,
    pub super_class: u16,
    pub interfaces: Vec<u16>,
    pub fields: Vec<Member>,
    pub methods: Vec<Member>,
    pub attributes: Vec<Attribute>,
}

/// A field, a method, or a component of a record, whose flags are not written.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "these are the specification's items")]
pub struct Member {
    pub access_flags: u16,
    pub name: u16,
    pub descriptor: u16,
    pub attributes: Vec<Attribute>,
}

impl ClassFile {
    /// An empty class that extends `Object`, in Java 5's format, which needs no stack maps.
    pub fn new(access_flags: u16, name: &str) -> Result<Self, TooLarge> {
        let mut pool = ConstantPool(vec![Constant::Unusable]);
        Ok(Self {
            minor_version: 0,
            major_version: 49,
            access_flags,
            this_class: pool.intern_class(name.as_bytes())?,
            super_class: pool.intern_class(b"java/lang/Object")?,
            pool,
            interfaces: Vec::new(),
            fields: Vec::new(),
            methods: Vec::new(),
            attributes: Vec::new(),
        })
    }

    /// Adds a field or a method, as its descriptor says.
    pub fn add(
        &mut self,
        access_flags: u16,
        name: &str,
        descriptor: &str,
        code: Option<Code>,
    ) -> Result<(), TooLarge> {
        let members =
            if descriptor.starts_with('(') { &mut self.methods } else { &mut self.fields };
        members.push(Member {
            access_flags,
            name: self.pool.intern_utf8(name.as_bytes())?,
            descriptor: self.pool.intern_utf8(descriptor.as_bytes())?,
            attributes: code.into_iter().map(Attribute::Code).collect(),
        });
        Ok(())
    }
}

impl Member {
    /// A method's code, unless it is abstract or native.
    pub fn code(&self) -> Option<&Code> {
        self.attributes.iter().find_map(|attribute| match attribute {
            Attribute::Code(code) => Some(code),
            _ => None,
        })
    }
}
