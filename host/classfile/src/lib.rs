//! The parts of a class file, and their encoding. Names are those of chapter 4 of the JVM
//! specification, and a `u16` is an index into the constant pool unless it says otherwise.

#![forbid(unsafe_code)]

mod attribute;
pub mod opcode;
mod pool;
mod writer;

pub use attribute::{Attribute, BootstrapMethod, Code, LocalVariable};
pub use pool::{Constant, ConstantPool};

/// A count or a size does not fit its place in the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("it is too large for a class file")]
pub struct TooLarge;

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

impl Member {
    /// A method's code, unless it is abstract or native.
    pub fn code(&self) -> Option<&Code> {
        self.attributes.iter().find_map(|attribute| match attribute {
            Attribute::Code(code) => Some(code),
            _ => None,
        })
    }
}
