//! A class file, with what the Kotlin compiler has noted in it.

use stackglot_sdk::classfile::{ClassFile, Code, Element, MethodInfo, Text};
use stackglot_sdk::source_map::SourceMap;

/// The first number of the newest metadata version whose code this plugin understands.
const NEWEST_VERSION: i32 = 2;

/// The `k` of `@Metadata`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Class,
    /// A lambda, a reference, or the bodies of an interface's methods.
    Synthetic,
    /// Passes calls on to the files that share its `@JvmName`.
    Facade,
    /// A file's top level, or a class with no metadata.
    Other,
}

pub(crate) struct Class<'a> {
    pub(crate) file: ClassFile<'a>,
    /// As `Class.getName` spells it.
    pub(crate) name: String,
    pub(crate) kind: Kind,
    version: Option<i32>,
    /// The names that its source mentions.
    strings: Vec<Text<'a>>,
}

impl<'a> Class<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let file = ClassFile::parse(bytes)?;
        let metadata = file.annotation("Lkotlin/Metadata;");
        let list = |name| match metadata.as_ref().and_then(|metadata| metadata.get(name)) {
            Some(Element::List(items)) => &items[..],
            _ => &[],
        };
        let kind = match metadata.as_ref().map(|metadata| metadata.get("k")) {
            Some(None | Some(Element::Int(1))) => Kind::Class,
            Some(Some(Element::Int(3))) => Kind::Synthetic,
            Some(Some(Element::Int(4))) => Kind::Facade,
            _ => Kind::Other,
        };
        let version = if let [Element::Int(major), ..] = list("mv") { Some(*major) } else { None };
        let text =
            |item: &Element<'a>| if let Element::Text(text) = item { Some(*text) } else { None };
        let strings = list("d2").iter().filter_map(text).collect();
        Some(Self { name: file.name.decode().replace('/', "."), file, kind, version, strings })
    }

    /// A method's code, with its lines ordered by position.
    pub(crate) fn code(&self, method: &MethodInfo<'a>) -> Option<Code<'a>> {
        let mut code = self.file.code(method)?;
        code.lines.sort_by_key(|&(start, _)| start);
        Some(code)
    }

    pub(crate) fn is_kotlin(&self) -> bool {
        self.version.is_some()
    }

    /// The version of Kotlin that compiled it, if that is too new.
    pub(crate) fn unknown_version(&self) -> Option<i32> {
        self.version.filter(|&version| version > NEWEST_VERSION)
    }

    /// Whether its source mentions a name, where the metadata can tell.
    pub(crate) fn mentions(&self, name: &str) -> Option<bool> {
        (!self.strings.is_empty()).then(|| self.strings.iter().any(|text| text.is(name)))
    }

    /// The simple name of its superclass, if that is in a package of the runtime.
    pub(crate) fn extends(&self, package: &str) -> Option<&'a [u8]> {
        self.file.superclass?.0.strip_prefix(package.as_bytes())
    }

    /// The text of its source map. A JVM drops the attribute of a class that was loaded before the
    /// agent, but keeps the copy that the compiler puts in an annotation.
    pub(crate) fn source_map(&self) -> Result<Option<SourceMap>, Unreadable> {
        let texts = || self.file.pool.texts();
        let text = match self.file.debug_extension() {
            Some(text) => Some(text),
            None if texts().any(|text| text.is("Lkotlin/jvm/internal/SourceDebugExtension;")) => {
                texts().find(|text| text.0.starts_with(b"SMAP\n"))
            }
            None => None,
        };
        text.map(|text| SourceMap::parse(&text.decode()).ok_or(Unreadable)).transpose()
    }
}

/// There is a source map, but it is damaged or incomplete.
pub(crate) struct Unreadable;
