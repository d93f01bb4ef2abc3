//! The attributes that a JVM keeps of a class that it has loaded.

use super::Member;

/// An attribute. One that holds bytes is already encoded.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "these are the specification's attributes")]
pub enum Attribute {
    AnnotationDefault(Vec<u8>),
    BootstrapMethods(Vec<BootstrapMethod>),
    Code(Code),
    ConstantValue(u16),
    EnclosingMethod {
        class: u16,
        method: u16,
    },
    Exceptions(Vec<u16>),
    /// For each class: itself, its outer class, its simple name and its flags.
    InnerClasses(Vec<[u16; 4]>),
    /// Bytecode indices and lines.
    LineNumberTable(Vec<(u16, u16)>),
    LocalVariableTable(Vec<LocalVariable>),
    LocalVariableTypeTable(Vec<LocalVariable>),
    /// Names and flags.
    MethodParameters(Vec<[u16; 2]>),
    NestHost(u16),
    NestMembers(Vec<u16>),
    PermittedSubclasses(Vec<u16>),
    Record(Vec<Member>),
    RuntimeVisibleAnnotations(Vec<u8>),
    RuntimeVisibleParameterAnnotations(Vec<u8>),
    RuntimeVisibleTypeAnnotations(Vec<u8>),
    Signature(u16),
    SourceDebugExtension(Vec<u8>),
    SourceFile(u16),
    StackMapTable(Vec<u8>),
    /// Any attribute of a file that is being edited: the constant of its name, and its body.
    Unchanged(u16, Vec<u8>),
}

/// The body of a method.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "these are the specification's items")]
pub struct Code {
    pub max_stack: u16,
    pub max_locals: u16,
    pub bytecodes: Vec<u8>,
    /// For each handler: the start and the end of what it protects, its own start, and its class.
    pub exception_table: Vec<[u16; 4]>,
    pub attributes: Vec<Attribute>,
}

/// What links an `invokedynamic` or a dynamic constant.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "these are the specification's items")]
pub struct BootstrapMethod {
    pub method: u16,
    pub arguments: Vec<u16>,
}

/// Where a variable is in scope.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "these are the specification's items")]
pub struct LocalVariable {
    pub start: u16,
    pub length: u16,
    pub name: u16,
    /// In a `LocalVariableTypeTable`, its generic signature.
    pub descriptor: u16,
    pub slot: u16,
}

impl Attribute {
    /// Its name, or else the constant that already has it.
    pub(super) fn name(&self) -> Result<&'static str, u16> {
        Ok(match self {
            Self::AnnotationDefault(_) => "AnnotationDefault",
            Self::BootstrapMethods(_) => "BootstrapMethods",
            Self::Code(_) => "Code",
            Self::ConstantValue(_) => "ConstantValue",
            Self::EnclosingMethod { .. } => "EnclosingMethod",
            Self::Exceptions(_) => "Exceptions",
            Self::InnerClasses(_) => "InnerClasses",
            Self::LineNumberTable(_) => "LineNumberTable",
            Self::LocalVariableTable(_) => "LocalVariableTable",
            Self::LocalVariableTypeTable(_) => "LocalVariableTypeTable",
            Self::MethodParameters(_) => "MethodParameters",
            Self::NestHost(_) => "NestHost",
            Self::NestMembers(_) => "NestMembers",
            Self::PermittedSubclasses(_) => "PermittedSubclasses",
            Self::Record(_) => "Record",
            Self::RuntimeVisibleAnnotations(_) => "RuntimeVisibleAnnotations",
            Self::RuntimeVisibleParameterAnnotations(_) => "RuntimeVisibleParameterAnnotations",
            Self::RuntimeVisibleTypeAnnotations(_) => "RuntimeVisibleTypeAnnotations",
            Self::Signature(_) => "Signature",
            Self::SourceDebugExtension(_) => "SourceDebugExtension",
            Self::SourceFile(_) => "SourceFile",
            Self::StackMapTable(_) => "StackMapTable",
            Self::Unchanged(name, _) => return Err(*name),
        })
    }
}

impl Code {
    /// Empty for code that was compiled without lines.
    pub fn lines(&self) -> &[(u16, u16)] {
        let table = self.attributes.iter().find_map(|attribute| match attribute {
            Attribute::LineNumberTable(lines) => Some(&lines[..]),
            _ => None,
        });
        table.unwrap_or_default()
    }
}
