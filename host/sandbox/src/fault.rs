//! Why a plugin call failed, in words for the user.

use stackglot_policy::Limits;
use wasmtime::Trap;

/// The most bytes of a plugin's own text in one message.
const MAX_EXCERPT: usize = 1000;
/// The longest name of a function, file or class.
pub(crate) const MAX_NAME: usize = 4096;

/// A clause about the plugin, such as "it overflowed its stack".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Fault(pub String);

impl Fault {
    pub(crate) fn new(clause: impl Into<String>) -> Self {
        Self(clause.into())
    }

    pub(crate) fn too_much_output(limits: &Limits) -> Self {
        let limit = size(limits.output);
        Self(format!("it handed over more than its output limit of {limit} (`limits.output`)"))
    }

    /// `panic` is what the plugin logged just before it trapped.
    pub(crate) fn explain(error: &wasmtime::Error, panic: Option<&str>, limits: &Limits) -> Self {
        if let Some(fault) = error.downcast_ref::<Self>() {
            return fault.clone();
        }
        if let Some(panic) = panic {
            return Self(format!("it panicked: {panic}"));
        }
        if error.is::<std::str::Utf8Error>() {
            return Self::new("it gave a string that is not valid UTF-8");
        }
        match error.downcast_ref::<Trap>() {
            Some(Trap::StackOverflow) => Self::new("it overflowed its stack"),
            Some(trap) => Self(format!("it stopped with a {trap}")),
            None => match detail(error) {
                // Wasmtime does not export this error's type.
                text if text.contains("fuel allocated for hostcalls") => {
                    Self::too_much_output(limits)
                }
                text => Self(format!("it broke the plugin interface: {text}")),
            },
        }
    }
}

pub(crate) fn check_name(name: &str) -> Result<(), Fault> {
    match name.len() {
        0..=MAX_NAME => Ok(()),
        len => Err(Fault(format!("it gave a name of {len} bytes, and the limit is {MAX_NAME}"))),
    }
}

/// The start of `text`, in at most `limit` bytes.
pub(crate) fn prefix(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}

/// Text that a plugin had a hand in, as one short line, so that it cannot pass for another message.
pub(crate) fn excerpt(text: &str) -> String {
    let kept = prefix(text, MAX_EXCERPT);
    let mut line = kept.lines().map(str::trim).collect::<Vec<_>>().join(" ");
    if kept.len() < text.len() {
        line.push_str("...");
    }
    line
}

/// An error from Wasmtime, with its causes.
pub(crate) fn detail(error: &wasmtime::Error) -> String {
    excerpt(&format!("{error:#}"))
}

/// A size as a policy file spells it.
pub(crate) fn size(bytes: u64) -> String {
    match bytes.trailing_zeros() {
        20.. => format!("{}MiB", bytes >> 20),
        10.. => format!("{}KiB", bytes >> 10),
        _ => format!("{bytes}B"),
    }
}
