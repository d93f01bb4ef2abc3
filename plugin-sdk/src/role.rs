//! What a method means.

use crate::FunctionId;

/// What [`Plugin::classify`](crate::Plugin::classify) answers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// Leave it as a host frame.
    Keep,
    /// Plumbing: show nothing.
    Hide,
    /// Always one guest function. A stack with only such frames runs no Wasm.
    Rename(Rename),
    /// It depends on the stack or on the heap: call `transform`.
    NeedsMore,
    /// As `NeedsMore`, with a number of the plugin's choice that
    /// [`Frame::tag`](crate::Frame::tag) gives back.
    NeedsMoreTagged(u32),
}

/// A method that is always one guest function.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Rename {
    pub(crate) function: FunctionId,
    pub(crate) location: Location,
    pub(crate) forwards_to: Vec<String>,
}

/// Where a renamed frame's file and line come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Location {
    /// The function's file, and the JVM's line.
    Host,
    /// The file and line of the nearest calling frame of this plugin.
    Caller,
    /// The function's file, and no line.
    NoLine,
}

impl Role {
    /// This function, at the JVM's line. [`Rename`] has more choices.
    pub fn rename(function: impl Into<FunctionId>) -> Self {
        Rename::to(function).into()
    }
}

impl Rename {
    /// This function, at the JVM's line.
    pub fn to(function: impl Into<FunctionId>) -> Self {
        Self { function: function.into(), location: Location::Host, forwards_to: Vec::new() }
    }

    /// Sets where the file and line come from.
    pub fn location(self, location: Location) -> Self {
        Self { location, ..self }
    }

    /// Hides the frame when it has directly called this JVM method, so that a call which takes
    /// several JVM frames is shown once. It can be given more than once.
    pub fn forwards_to(mut self, class: &str, method: &str) -> Self {
        self.forwards_to.push([class, method].join("."));
        self
    }
}

impl From<Rename> for Role {
    fn from(rename: Rename) -> Self {
        Self::Rename(rename)
    }
}
