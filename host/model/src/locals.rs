//! Local variables, as they are copied and as they are shown.

use crate::{HostFrame, Methods};
use serde::{Deserialize, Serialize};

/// The most JVM frames of one stack whose slots are read.
const MAX_FRAMES_WITH_SLOTS: usize = 128;
/// The most bytes of text for the objects in those.
pub const MAX_TEXT_OF_SLOTS: usize = 256 << 10;

/// What made a frame, which says how far its slots can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    /// Every slot is as the program left it.
    Interpreted,
    /// It is interpreted, but may have been compiled, so a dead slot may read as zero.
    Deoptimised,
    /// A dead slot reads as zero.
    C1,
    /// And an object that was never allocated reads as null.
    C2,
}

/// One slot of a JVM frame. `O` is how it has an object: as text, once that has been rendered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Slot<O = String> {
    /// Anything but a live reference.
    Bits(i64),
    /// A null reference.
    Null,
    /// Nothing that can be shown.
    Gone,
    /// An object.
    Object(O),
    /// A word of an interpreter's frame, whose type only its variable can tell, and the object at that
    /// address if there is one. The collector keeps it up to date only while the variable is live.
    Word(i64, Option<O>),
}

/// The slots of one JVM frame.
#[derive(Clone, Debug)]
pub struct Slots<O = String> {
    /// What made it.
    pub tier: Tier,
    /// A `long` or `double` is in the second of its two.
    pub slots: Vec<Slot<O>>,
}

/// The places of the frames whose slots are read, among those that `is_shown` accepts. Those that `is_app`
/// accepts come first, for the limits.
pub fn places_with_slots(
    frames: &[HostFrame],
    methods: &dyn Methods,
    is_shown: impl Fn(HostFrame) -> bool,
    is_app: impl Fn(HostFrame) -> bool,
) -> Vec<usize> {
    let is_wanted = |frame: HostFrame| {
        methods.get(frame.method()).is_some_and(|method| !method.hidden) && is_shown(frame)
    };
    let mut places: Vec<_> = (0..frames.len()).filter(|place| is_wanted(frames[*place])).collect();
    places.sort_by_cached_key(|place| !is_app(frames[*place]));
    places.truncate(MAX_FRAMES_WITH_SLOTS);
    places
}

/// A variable's value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Local {
    /// As text.
    Value(String),
    /// The JIT has dropped it, or it cannot be read.
    Unavailable,
    /// Its name marks it as secret, or it is text and has no name.
    Redacted,
}

/// One frame's variables, by name.
pub type Locals = Vec<(String, Local)>;

/// Why a frame has no variables to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NoLocals {
    /// It is a native method, or a builtin.
    Native,
    /// It is a suspended caller or a context, and so not on the stack.
    NotOnStack,
    /// It is past a limit, or the stack could not be read.
    NotRead,
    /// Its class file is not at hand, to name them by.
    NoClassFile,
    /// Its language's plugin gives none for it.
    Unsupported,
    /// A record of an earlier release does not say.
    #[serde(other)]
    Unknown,
}

impl Local {
    /// The word for a variable that has no value to show.
    pub fn state(&self) -> Result<&str, &'static str> {
        match self {
            Self::Value(text) => Ok(text),
            Self::Unavailable => Err("unavailable"),
            Self::Redacted => Err("redacted"),
        }
    }
}

/// A number as Java prints it. `plain` and `scientific` are Rust's `{:?}` and `{:e}` of it.
fn as_java(value: f64, plain: String, scientific: String) -> String {
    if value.is_infinite() {
        return plain.replace("inf", "Infinity");
    }
    match scientific.split_once('e').filter(|_| value != 0.0 && !(1e-3..1e7).contains(&value.abs()))
    {
        Some((digits, power)) if digits.contains('.') => format!("{digits}E{power}"),
        Some((digits, power)) => format!("{digits}.0E{power}"),
        None => plain,
    }
}

/// A primitive as Java prints it. `kind` is its descriptor, and a narrow one is in the low bits.
pub fn primitive(kind: u8, bits: i64) -> String {
    match kind {
        b'Z' => (bits as u8 != 0).to_string(),
        b'C' => match char::from_u32((bits as u16).into()).filter(|c| !c.is_control()) {
            Some(c) => format!("'{c}'"),
            None => format!("'\\u{:04x}'", bits as u16),
        },
        b'J' => bits.to_string(),
        b'F' => {
            let value = f32::from_bits(bits as u32);
            as_java(value.into(), format!("{value:?}"), format!("{value:e}"))
        }
        b'D' => {
            let value = f64::from_bits(bits.cast_unsigned());
            as_java(value, format!("{value:?}"), format!("{value:e}"))
        }
        _ => (bits as i32).to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_are_printed_as_by_java() {
        let values = [0.0, -2.5, 1e7, 1.25e-4, f64::NEG_INFINITY, f64::NAN];
        let printed = values.map(|value| primitive(b'D', value.to_bits().cast_signed()));
        assert_eq!(printed, ["0.0", "-2.5", "1.0E7", "1.25E-4", "-Infinity", "NaN"]);
    }
}
