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
    /// The heap state that its `labels` name, which goes into records.
    pub labels: bool,
}

impl Grants {
    /// As `allow` spells them, in the order of the fields.
    pub const NAMES: [&str; 5] = ["heap", "class-files", "messages", "locals", "labels"];

    /// Those that are among `names`.
    pub fn named(names: &[&str]) -> Self {
        let [heap, class_files, messages, locals, labels] =
            Self::NAMES.map(|name| names.contains(&name));
        Self { heap, class_files, messages, locals, labels }
    }

    /// The names of those that are given.
    pub fn names(self) -> Vec<&'static str> {
        let given = [self.heap, self.class_files, self.messages, self.locals, self.labels];
        Self::NAMES.into_iter().zip(given).filter_map(|(name, is)| is.then_some(name)).collect()
    }
}
