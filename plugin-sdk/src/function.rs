//! Guest functions and their handles.

use crate::bytes::same;
use crate::cache::Cache;
use crate::host;
use foldhash::fast::FixedState;
use std::hash::BuildHasher;

/// A guest function. It borrows its text, so making one costs nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Function<'a> {
    pub(crate) name: &'a str,
    pub(crate) file: Option<&'a str>,
    pub(crate) owner: Option<&'a str>,
    pub(crate) qualified: Option<&'a str>,
    pub(crate) language: Option<&'a str>,
    pub(crate) builtin: bool,
    pub(crate) is_async: bool,
}

/// The host's handle for a [`Function`]. It holds for the life of the plugin's instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FunctionId(pub(crate) u32);

#[derive(Clone)]
pub(crate) struct OwnedFunction {
    name: Box<str>,
    file: Option<Box<str>>,
    owner: Option<Box<str>>,
    qualified: Option<Box<str>>,
    language: Option<Box<str>>,
    builtin: bool,
    is_async: bool,
}

thread_local! {
    /// By the function's hash.
    static HANDLES: Cache<(OwnedFunction, FunctionId)> = const { Cache::new() };
}

impl<'a> Function<'a> {
    /// A function with the name that the language's own users know.
    pub fn named(name: &'a str) -> Self {
        let (file, owner, qualified, language, builtin, is_async) = Default::default();
        Self { name, file, owner, qualified, language, builtin, is_async }
    }

    /// Sets its source file.
    pub fn file(self, file: impl Into<Option<&'a str>>) -> Self {
        Self { file: file.into(), ..self }
    }

    /// Sets its class or module.
    pub fn owner(self, owner: impl Into<Option<&'a str>>) -> Self {
        Self { owner: owner.into(), ..self }
    }

    /// Sets its name with its owner, as the language spells the two together. Profiles show that.
    pub fn qualified(self, name: impl Into<Option<&'a str>>) -> Self {
        Self { qualified: name.into(), ..self }
    }

    /// Sets its `lang`, in place of the manifest's `language`. It is spelled by the same rule.
    pub fn language(self, language: &'a str) -> Self {
        Self { language: Some(language), ..self }
    }

    /// Says that the runtime implements it in Java.
    pub fn builtin(self) -> Self {
        Self { builtin: true, ..self }
    }

    /// Says that it is a suspended caller, which is not on the thread's stack.
    pub fn asynchronous(self) -> Self {
        Self { is_async: true, ..self }
    }

    /// Its handle. Only the first use of a function calls the host or allocates.
    pub fn id(self) -> FunctionId {
        let hash = FixedState::with_seed(0).hash_one(self);
        HANDLES.with(|handles| {
            let known = handles.find(hash, |(known, id)| known.is(self).then_some(*id));
            known.unwrap_or_else(|| {
                let id = FunctionId(host::intern(self));
                handles.insert(hash, (self.owned(), id));
                id
            })
        })
    }

    pub(crate) fn owned(self) -> OwnedFunction {
        OwnedFunction {
            name: self.name.into(),
            file: self.file.map(Box::from),
            owner: self.owner.map(Box::from),
            qualified: self.qualified.map(Box::from),
            language: self.language.map(Box::from),
            builtin: self.builtin,
            is_async: self.is_async,
        }
    }
}

impl OwnedFunction {
    fn is(&self, other: Function) -> bool {
        let same = |a: Option<&str>, b: Option<&str>| match (a, b) {
            (Some(a), Some(b)) => same(a.as_bytes(), b.as_bytes()),
            (a, b) => a.is_none() && b.is_none(),
        };
        same(Some(&self.name), Some(other.name))
            && same(self.file.as_deref(), other.file)
            && same(self.owner.as_deref(), other.owner)
            && same(self.qualified.as_deref(), other.qualified)
            && same(self.language.as_deref(), other.language)
            && self.builtin == other.builtin
            && self.is_async == other.is_async
    }

    #[cfg(not(target_arch = "wasm32"))]
    pub(crate) fn borrowed(&self) -> Function<'_> {
        Function {
            name: &self.name,
            file: self.file.as_deref(),
            owner: self.owner.as_deref(),
            qualified: self.qualified.as_deref(),
            language: self.language.as_deref(),
            builtin: self.builtin,
            is_async: self.is_async,
        }
    }
}

impl From<Function<'_>> for FunctionId {
    fn from(function: Function<'_>) -> Self {
        function.id()
    }
}
