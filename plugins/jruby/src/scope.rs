//! The labels of Ruby frames. Compiled and interpreted frames share them, so they cannot differ.

use std::borrow::Cow;

/// What a Ruby frame runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    Method,
    Block,
    Class,
    Module,
    SingletonClass,
    Script,
    Eval,
}

const SINGLETON_CLASS: &str = "singleton class";

impl Scope {
    /// The label that a backtrace prints, given JRuby's name for the scope. It is built in `buffer`.
    pub(crate) fn label<'a>(self, id: &str, buffer: &'a mut String) -> &'a str {
        let name = identifier(id);
        let parts = match self {
            Self::Script => ["<main>", "", ""],
            Self::Eval if name.is_empty() => ["<main>", "", ""],
            Self::Method | Self::Eval => [&name, "", ""],
            // The compiler numbers a singleton class's body, and differently in each run.
            Self::Block if name.starts_with("<DUMMY_MC") => ["block in ", SINGLETON_CLASS, ""],
            Self::Block => ["block in ", &name, ""],
            Self::Class => ["<class:", &name, ">"],
            Self::Module => ["<module:", &name, ">"],
            Self::SingletonClass => [SINGLETON_CLASS, "", ""],
        };
        buffer.clear();
        buffer.extend(parts);
        buffer
    }
}

/// JRuby keeps a name as a Java string with one character for each of its bytes.
pub(crate) fn identifier(id: &str) -> Cow<'_, str> {
    if id.is_ascii() {
        return id.into();
    }
    let bytes: Option<Vec<u8>> = id.chars().map(|c| u8::try_from(c).ok()).collect();
    bytes.and_then(|bytes| String::from_utf8(bytes).ok()).map_or(id.into(), Cow::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_as_the_bytes_that_they_stand_for() {
        assert_eq!(identifier("voil\u{c3}\u{a0}"), "voilà");
        assert_eq!(identifier("voilà"), "voilà");
        assert_eq!(identifier("合計"), "合計");
    }
}
