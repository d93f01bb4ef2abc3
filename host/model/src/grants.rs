//! What the operator lets a plugin see.

/// What a plugin may see beyond frames.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Grants {
    /// The heap state that its read plans name.
    pub heap: bool,
    /// The class files of the methods that it owns.
    pub class_files: bool,
    /// Exception messages.
    pub messages: bool,
    /// Local variables.
    pub locals: bool,
}
