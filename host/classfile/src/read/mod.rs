//! A class file, read in place. A method's tables are decoded only when they are asked for.

mod annotation;
mod pool;
mod reader;

pub use annotation::{Annotation, Element};
pub use pool::{Constant, Member, Pool, Text};

use reader::Reader;
use std::ops::Range;

/// A class file.
pub struct ClassFile<'a> {
    /// Its constants.
    pub pool: Pool<'a>,
    /// With `/` between packages.
    pub name: Text<'a>,
    /// Whether it declares an interface.
    pub is_interface: bool,
    /// Spelled like its name.
    pub superclass: Option<Text<'a>>,
    /// Those that it names itself.
    pub interfaces: Vec<Text<'a>>,
    /// The fields that it declares.
    pub fields: Vec<MethodInfo<'a>>,
    /// The methods that it declares.
    pub methods: Vec<MethodInfo<'a>>,
    attributes: Attributes<'a>,
    pub(crate) bytes: &'a [u8],
    /// The offsets at which the pool ends, and the last attribute.
    pub(crate) pool_end: usize,
    pub(crate) end: usize,
}

/// A method's or a field's declaration.
pub struct MethodInfo<'a> {
    /// Its access flags.
    pub access: u16,
    /// Its own name.
    pub name: Text<'a>,
    /// Such as `(I)V`.
    pub descriptor: Text<'a>,
    attributes: Attributes<'a>,
}

/// A method's bytecode and tables. Positions are bytecode indices.
pub struct Code<'a> {
    /// The most values on its operand stack.
    pub max_stack: u16,
    /// The number of its slots.
    pub max_locals: u16,
    /// The instructions.
    pub bytes: &'a [u8],
    /// The exception table.
    pub handlers: Vec<Handler>,
    /// Each position at which a line starts, with that line, in the file's order.
    pub lines: Vec<(u16, u16)>,
    /// The local variable table.
    pub variables: Vec<Variable<'a>>,
    /// The body of its `StackMapTable`.
    pub stack_map: Option<&'a [u8]>,
    pub(crate) attributes: Attributes<'a>,
    /// Where the body of the `Code` attribute lies in the file.
    pub(crate) range: Range<usize>,
}

/// An entry of an exception table.
#[derive(Clone, Copy)]
pub struct Handler {
    /// Where the protected code starts.
    pub start: u16,
    /// Where it ends.
    pub end: u16,
    /// Where the handler's own code starts.
    pub target: u16,
    /// The constant of the class that it catches, or 0 for any.
    pub catch_type: u16,
}

/// An entry of a local variable table.
pub struct Variable<'a> {
    /// Where it comes into scope.
    pub start: u16,
    /// For how many bytes it stays there.
    pub length: u16,
    /// Its name.
    pub name: Text<'a>,
    /// Its type, such as `I`.
    pub descriptor: Text<'a>,
    /// Its index among the locals.
    pub slot: u16,
}

/// A table of attributes, from its count on.
#[derive(Clone, Copy)]
pub(crate) struct Attributes<'a>(Reader<'a>);

impl<'a> Attributes<'a> {
    fn read(reader: &mut Reader<'a>) -> Option<Self> {
        let start = *reader;
        for _ in 0..reader.short()? {
            reader.short()?;
            reader.block()?;
        }
        Some(Self(start))
    }

    /// The constant of each one's name, and its body.
    pub(crate) fn all(self) -> impl Iterator<Item = (u16, &'a [u8])> {
        let mut reader = self.0;
        (0..reader.short().unwrap_or(0))
            .map_while(move |_| Some((reader.short()?, reader.block()?)))
    }

    fn named(self, pool: &Pool<'a>, name: &str) -> impl Iterator<Item = Reader<'a>> {
        self.all()
            .filter(move |(index, _)| pool.text(*index).is_some_and(|found| found.is(name)))
            .map(|(_, body)| Reader(body))
    }

    fn annotation(self, pool: &Pool<'a>, descriptor: &str) -> Option<Annotation<'a>> {
        let mut reader = self.named(pool, "RuntimeVisibleAnnotations").next()?;
        (0..reader.short()?)
            .map_while(|_| Annotation::read(&mut reader, pool, 0))
            .find(|annotation| annotation.descriptor.is(descriptor))
    }
}

impl<'a> ClassFile<'a> {
    /// Finds the parts of a class file.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let mut file = Reader(bytes.strip_prefix(b"\xCA\xFE\xBA\xBE")?);
        let _version = file.take(4)?;
        let pool = Pool::read(&mut file)?;
        let pool_end = bytes.len() - file.0.len();
        let is_interface = file.short()? & crate::access::INTERFACE != 0;
        let (name, superclass) = (pool.name(file.short()?)?, pool.name(file.short()?));
        let interfaces =
            file.list(Reader::short)?.into_iter().filter_map(|it| pool.name(it)).collect();
        let member = |file: &mut Reader<'a>| {
            let access = file.short()?;
            let (name, descriptor) = (pool.text(file.short()?)?, pool.text(file.short()?)?);
            Some(MethodInfo { access, name, descriptor, attributes: Attributes::read(file)? })
        };
        let (fields, methods) = (file.list(member)?, file.list(member)?);
        let attributes = Attributes::read(&mut file)?;
        let end = bytes.len() - file.0.len();
        Some(Self {
            pool,
            name,
            is_interface,
            superclass,
            interfaces,
            fields,
            methods,
            attributes,
            bytes,
            pool_end,
            end,
        })
    }

    /// The `SourceFile` attribute.
    pub fn source_file(&self) -> Option<Text<'a>> {
        self.pool.text(self.attribute("SourceFile")?.short()?)
    }

    /// The `SourceDebugExtension` attribute, which may be a source map.
    pub fn debug_extension(&self) -> Option<Text<'a>> {
        self.attribute("SourceDebugExtension").map(|body| Text(body.0))
    }

    /// The class's run-time annotation of this type, such as `Ljava/lang/Deprecated;`.
    pub fn annotation(&self, descriptor: &str) -> Option<Annotation<'a>> {
        self.attributes.annotation(&self.pool, descriptor)
    }

    /// The same for one of its methods or fields.
    pub fn method_annotation(
        &self,
        method: &MethodInfo<'a>,
        descriptor: &str,
    ) -> Option<Annotation<'a>> {
        method.attributes.annotation(&self.pool, descriptor)
    }

    /// For each bootstrap method, the indices of the constants that are its arguments.
    pub fn bootstrap_arguments(&self) -> Option<Vec<Vec<u16>>> {
        let Some(mut table) = self.attribute("BootstrapMethods") else { return Some(Vec::new()) };
        table.list(|entry| entry.short().and_then(|_method| entry.list(Reader::short)))
    }

    /// The method of this name and descriptor.
    pub fn method(&self, name: &str, descriptor: &str) -> Option<&MethodInfo<'a>> {
        self.methods.iter().find(|method| method.name.is(name) && method.descriptor.is(descriptor))
    }

    /// The code of one of its methods, unless that is abstract or native.
    pub fn code(&self, method: &MethodInfo<'a>) -> Option<Code<'a>> {
        let mut body = method.attributes.named(&self.pool, "Code").next()?;
        let start = body.0.as_ptr().addr() - self.bytes.as_ptr().addr();
        let range = start..start + body.0.len();
        let (max_stack, max_locals) = (body.short()?, body.short()?);
        let bytes = body.block().filter(|bytes| bytes.len() <= u16::MAX.into())?;
        let handlers = body.list(|entry| {
            let [start, end, target, catch_type] = [(); 4].map(|()| entry.short());
            Some(Handler { start: start?, end: end?, target: target?, catch_type: catch_type? })
        })?;
        let attributes = Attributes::read(&mut body)?;

        let (mut lines, mut variables) = (Vec::new(), Vec::new());
        for mut table in attributes.named(&self.pool, "LineNumberTable") {
            lines.extend(table.list(|entry| Some((entry.short()?, entry.short()?)))?);
        }
        for mut table in attributes.named(&self.pool, "LocalVariableTable") {
            variables.extend(table.list(|entry| {
                let [start, length, name, descriptor, slot] = [(); 5].map(|()| entry.short());
                let (name, descriptor) = (self.pool.text(name?)?, self.pool.text(descriptor?)?);
                Some(Variable { start: start?, length: length?, name, descriptor, slot: slot? })
            })?);
        }
        let stack_map = attributes.named(&self.pool, "StackMapTable").next().map(|body| body.0);
        Some(Code {
            max_stack,
            max_locals,
            bytes,
            handlers,
            lines,
            variables,
            stack_map,
            attributes,
            range,
        })
    }

    /// The names in a method's `MethodParameters`, which may leave some out.
    pub(crate) fn parameter_names(&self, method: &MethodInfo<'a>) -> Option<Vec<Option<Text<'a>>>> {
        let mut table = method.attributes.named(&self.pool, "MethodParameters").next()?;
        let count = table.byte()?;
        let name = |_| Some(self.pool.text(Reader(table.take(4)?).short()?));
        (0..count).map(name).collect()
    }

    /// The class that one of its attributes starts with, such as `NestHost` or `EnclosingMethod`.
    pub fn class_in(&self, attribute: &str) -> Option<Text<'a>> {
        self.pool.name(self.attribute(attribute)?.short()?)
    }

    /// The classes that one lists, such as `NestMembers`.
    pub fn classes_in(&self, attribute: &str) -> Option<Vec<Text<'a>>> {
        self.attribute(attribute)?.list(|list| self.pool.name(list.short()?))
    }

    fn attribute(&self, name: &str) -> Option<Reader<'a>> {
        self.attributes.named(&self.pool, name).next()
    }
}
