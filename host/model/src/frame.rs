//! Frames as users see them.

use crate::Escaped;
use std::fmt::Display;
use std::sync::{Arc, LazyLock};

/// A function in any language. Frames share it, so a name is built once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Function {
    /// The language, such as `java`.
    pub lang: Arc<str>,
    /// The name that the language's own users know.
    pub name: Arc<str>,
    /// The source file.
    pub file: Option<Arc<str>>,
    /// The class or module, where the name does not carry it.
    pub owner: Option<Arc<str>>,
    /// The name with its owner, as the language spells the two together.
    pub qualified: Option<Arc<str>>,
    /// A guest function that its runtime implements in Java.
    pub builtin: bool,
    /// A caller that is suspended, and so not on the thread's stack.
    pub is_async: bool,
    /// The application has pushed or adopted it.
    pub is_context: bool,
    /// Whose it is.
    pub code: Code,
}

/// Whose code a function is. A record tells only the application's from the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Code {
    /// The user's own.
    App,
    /// Any other's.
    #[default]
    Dependency,
    /// The JDK's, or that of a language's own library.
    Platform,
}

impl Function {
    /// A function of the JVM's own language.
    pub fn java(name: Arc<str>, file: Option<Arc<str>>) -> Arc<Self> {
        static JAVA: LazyLock<Arc<str>> = LazyLock::new(|| "java".into());
        Arc::new(Self { lang: JAVA.clone(), name, file, ..Self::default() })
    }

    /// What tells it from another class's function of the same name.
    pub fn label(&self) -> Arc<str> {
        match (&self.qualified, &self.owner) {
            (Some(qualified), _) => qualified.clone(),
            (None, Some(owner)) => format!("{owner}.{}", self.name).into(),
            (None, None) => self.name.clone(),
        }
    }

    /// The names by which `within` knows it.
    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        let file = self.file.as_deref();
        // Runtimes spell one file as a name, a relative path or an absolute one.
        let base_name = file.and_then(|file| file.rsplit_once('/')).map(|(_, name)| name);
        [Some(&*self.name), self.qualified.as_deref(), file, base_name].into_iter().flatten()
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum View {
    /// Guest frames in place of their runtime's, among the other Java frames.
    #[default]
    Mixed,
    /// Guest frames alone.
    Guest,
    /// What the JVM's own stack trace holds.
    Host,
}

impl Frame {
    /// One that stands for no code of the program's.
    pub fn of_the_jvm(name: &str) -> Self {
        let function = Function {
            lang: "jvm".into(),
            name: name.into(),
            builtin: true,
            ..Function::default()
        };
        Self { function: Arc::new(function), line: None, unresolved: false }
    }

    /// Whether it is the user's own code.
    pub fn is_app(&self) -> bool {
        self.function.code == Code::App
    }

    /// What follows its name when it is printed, such as ` (shop.rb:12)`.
    pub fn place(&self) -> String {
        place(self.function.file.as_deref().map(Escaped), self.line)
    }

    /// What follows that, such as ` [builtin]`.
    pub fn marks(&self) -> String {
        let Function { builtin, is_async, .. } = *self.function;
        let marks =
            [(builtin, " [builtin]"), (is_async, " [async]"), (self.unresolved, " [unresolved]")];
        marks.into_iter().filter_map(|(is_set, mark)| is_set.then_some(mark)).collect()
    }
}

/// A file and a line, as they follow a function's name.
pub fn place(file: Option<impl Display>, line: Option<u32>) -> String {
    match (file, line) {
        (Some(file), Some(line)) => format!(" ({file}:{line})"),
        (Some(file), None) => format!(" ({file})"),
        (None, Some(line)) => format!(" (line {line})"),
        (None, None) => String::new(),
    }
}
