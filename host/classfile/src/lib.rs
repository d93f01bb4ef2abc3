//! Reads, writes and edits class files, for the agent and, through the SDK, for plugins.
//!
//! Names are those of chapter 4 of the JVM specification, and a `u16` is an index into the constant
//! pool unless it says otherwise. Nothing depends on a file's version. No input makes it panic: what
//! is malformed gives `None`.
#![forbid(unsafe_code)]

mod edit;
mod instruction;
pub mod opcode;
mod read;
pub mod variables;
pub mod write;

pub use edit::Editor;
pub use instruction::{Access, Instruction, Kind, instructions, parameters};
pub use read::{
    Annotation, ClassFile, Code, Constant, Element, Handler, Member, MethodInfo, Pool, Text,
    Variable,
};

/// The access flags of classes and their members.
#[expect(missing_docs, reason = "these are the specification's flags")]
pub mod access {
    pub const PUBLIC: u16 = 0x0001;
    pub const PRIVATE: u16 = 0x0002;
    pub const STATIC: u16 = 0x0008;
    pub const FINAL: u16 = 0x0010;
    pub const BRIDGE: u16 = 0x0040;
    pub const NATIVE: u16 = 0x0100;
    pub const INTERFACE: u16 = 0x0200;
    pub const ABSTRACT: u16 = 0x0400;
    pub const SYNTHETIC: u16 = 0x1000;
}

/// The tags of constants.
#[expect(missing_docs, reason = "these are the specification's tags")]
pub mod tag {
    pub const UTF8: u8 = 1;
    pub const INTEGER: u8 = 3;
    pub const FLOAT: u8 = 4;
    pub const LONG: u8 = 5;
    pub const DOUBLE: u8 = 6;
    pub const CLASS: u8 = 7;
    pub const STRING: u8 = 8;
    pub const FIELDREF: u8 = 9;
    pub const METHODREF: u8 = 10;
    pub const INTERFACE_METHODREF: u8 = 11;
    pub const NAME_AND_TYPE: u8 = 12;
    pub const METHOD_HANDLE: u8 = 15;
    pub const METHOD_TYPE: u8 = 16;
    pub const DYNAMIC: u8 = 17;
    pub const INVOKE_DYNAMIC: u8 = 18;
}
