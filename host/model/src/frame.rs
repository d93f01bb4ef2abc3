//! Frames as users see them.

use std::sync::{Arc, LazyLock};

/// A function in any language. Frames share it, so a name is built once.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    /// The language, such as `java`.
    pub lang: Arc<str>,
    /// The name that the language's own users know.
    pub name: Arc<str>,
    /// The source file.
    pub file: Option<Arc<str>>,
    /// The class or module, where the name does not carry it.
    pub owner: Option<Arc<str>>,
    /// A guest function that its runtime implements in Java.
    pub builtin: bool,
    /// A caller that is suspended, and so not on the thread's stack.
    pub is_async: bool,
    /// The application has pushed or adopted it.
    pub is_context: bool,
}

impl Function {
    /// A function of the JVM's own language.
    pub fn java(name: Arc<str>, file: Option<Arc<str>>) -> Arc<Self> {
        static JAVA: LazyLock<Arc<str>> = LazyLock::new(|| "java".into());
        Arc::new(Self {
            lang: JAVA.clone(),
            name,
            file,
            owner: None,
            builtin: false,
            is_async: false,
            is_context: false,
        })
    }
}

/// One frame of a finished stack.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    /// What is running.
    pub function: Arc<Function>,
    /// The line, counted from 1.
    pub line: Option<u32>,
    /// A host frame that stands for guest frames which could not be read.
    pub unresolved: bool,
}

/// Which frames a policy shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum View {
    /// Guest frames in place of their runtime's, among the other Java frames.
    #[default]
    Mixed,
    /// Guest frames alone.
    Guest,
    /// What the JVM's own stack trace holds.
    Host,
}
