//! A class's methods, and the methods that their code refers to.

use stackglot_sdk::classfile::{Member, MethodInfo, Pool};

/// A parsed class file. It borrows the bytes.
pub(crate) struct ClassFile<'a> {
    pool: Pool<'a>,
    /// The arguments of each bootstrap method.
    bootstraps: Vec<Vec<u16>>,
    /// With slashes.
    pub(crate) name: &'a [u8],
    pub(crate) methods: Vec<Body<'a>>,
}

/// A method that the class declares.
pub(crate) struct Body<'a> {
    pub(crate) name: &'a [u8],
    pub(crate) descriptor: &'a [u8],
    pub(crate) code: &'a [u8],
    pub(crate) lowest_line: Option<u16>,
}

/// A method that code refers to.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    /// With slashes.
    pub(crate) class: &'a [u8],
    pub(crate) name: &'a [u8],
    pub(crate) descriptor: &'a [u8],
}

impl<'a> From<Member<'a>> for Target<'a> {
    fn from(member: Member<'a>) -> Self {
        Self { class: member.class.0, name: member.name.0, descriptor: member.descriptor.0 }
    }
}

impl<'a> ClassFile<'a> {
    /// Nothing, if the bytes are not a class file.
    pub(crate) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let file = stackglot_sdk::classfile::ClassFile::parse(bytes)?;
        let body = |method: &MethodInfo<'a>| {
            let (code, lines) =
                file.code(method).map(|code| (code.bytes, code.lines)).unwrap_or_default();
            let lowest_line = lines.iter().map(|&(_, line)| line).min();
            Body { name: method.name.0, descriptor: method.descriptor.0, code, lowest_line }
        };
        let methods = file.methods.iter().map(body).collect();
        let bootstraps = file.bootstrap_arguments()?;
        Some(Self { pool: file.pool, bootstraps, name: file.name.0, methods })
    }

    pub(crate) fn method(&self, name: &str, descriptor: &str) -> Option<&Body<'a>> {
        let wanted = (name.as_bytes(), descriptor.as_bytes());
        self.methods.iter().find(|body| (body.name, body.descriptor) == wanted)
    }

    /// The method that an ordinary call's constant names.
    pub(crate) fn target(&self, index: u16) -> Option<Target<'a>> {
        self.pool.member(index).map(Target::from)
    }

    /// The body of the lambda that an `invokedynamic` constant makes.
    pub(crate) fn lambda(&self, index: u16) -> Option<Target<'a>> {
        let arguments = self.bootstraps.get(usize::from(self.pool.bootstrap(index)?))?;
        arguments.iter().find_map(|&argument| self.pool.handle(argument)).map(Target::from)
    }
}
