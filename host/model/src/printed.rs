//! How a language prints an exception with its stack.

use serde::{Deserialize, Serialize};

/// Each key is the template of a line, or is empty for none. `{class}`, `{message}`, `{function}`, `{file}` and
/// `{line}` are filled in, and a part in square brackets is left out if it lacks one of those. The default is Java's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PrintedForm {
    /// Above the frames.
    pub before: String,
    /// For the innermost frame, if it differs from the others.
    pub top: String,
    /// For each frame.
    pub frame: String,
    /// Below the frames.
    pub after: String,
    /// For each cause, at the end.
    pub cause: String,
    /// Whether the innermost frame is the last.
    pub outermost_first: bool,
}

impl Default for PrintedForm {
    fn default() -> Self {
        Self {
            before: "{class}[: {message}]".into(),
            top: String::new(),
            frame: "\tat {function}({file}[:{line}])".into(),
            after: String::new(),
            cause: "Caused by: {class}[: {message}]".into(),
            outermost_first: false,
        }
    }
}

impl PrintedForm {
    /// The names that can stand in braces.
    pub const PLACEHOLDERS: [&str; 5] = ["class", "message", "function", "file", "line"];
    const MAX_TEMPLATE: usize = 256;

    /// Checks what its syntax cannot.
    pub fn validate(&self) -> Result<(), String> {
        for template in [&self.before, &self.top, &self.frame, &self.after, &self.cause] {
            let is_known = |rest: &str| {
                rest.split_once('}').is_some_and(|(name, _)| Self::PLACEHOLDERS.contains(&name))
            };
            if template.len() > Self::MAX_TEMPLATE || !template.split('{').skip(1).all(is_known) {
                return Err(format!(
                    "a line of `printed` has at most {} bytes, and in braces only `{}`",
                    Self::MAX_TEMPLATE,
                    Self::PLACEHOLDERS.join("`, `")
                ));
            }
        }
        Ok(())
    }
}
