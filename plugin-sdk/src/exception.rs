//! Exceptions, as a guest language names them.

/// What [`Plugin::name_exception`](crate::Plugin::name_exception) answers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GuestException {
    /// Its class.
    pub class: String,
    /// Every other name that `class` in a policy should match.
    pub ancestors: Vec<String>,
    /// Its message.
    pub message: Option<String>,
    /// The class and message of each cause, nearest first.
    pub causes: Vec<(String, Option<String>)>,
}

impl GuestException {
    /// An exception of this class, with nothing else known.
    pub fn new(class: impl Into<String>) -> Self {
        Self { class: class.into(), ancestors: Vec::new(), message: None, causes: Vec::new() }
    }

    /// Adds names that a policy can match.
    pub fn ancestors(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.ancestors.extend(names.into_iter().map(Into::into));
        self
    }

    /// Sets the message.
    pub fn message<'a>(mut self, message: impl Into<Option<&'a str>>) -> Self {
        self.message = message.into().map(str::to_owned);
        self
    }

    /// Adds a cause, further away than those before it.
    pub fn cause<'a>(
        mut self,
        class: impl Into<String>,
        message: impl Into<Option<&'a str>>,
    ) -> Self {
        self.causes.push((class.into(), message.into().map(str::to_owned)));
        self
    }
}
