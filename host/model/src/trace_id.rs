//! The ids of W3C Trace Context, which tie a record to a request.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use std::fmt;
use std::num::NonZeroU128;

/// A request's, in every service that it passes through.
pub type TraceId = Id<16>;
/// That of one step of a request.
pub type SpanId = Id<8>;

/// An id of so many bytes, not all of which are zero. It is written in hexadecimal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id<const BYTES: usize>(NonZeroU128);

impl<const BYTES: usize> Id<BYTES> {
    /// From all of its digits, in either letter case.
    pub fn parse(text: &str) -> Option<Self> {
        (text.len() == 2 * BYTES && !text.starts_with('+')).then_some(())?;
        NonZeroU128::new(u128::from_str_radix(text, 16).ok()?).map(Self)
    }

    /// The first is the most significant.
    pub fn to_bytes(self) -> Vec<u8> {
        self.0.get().to_be_bytes()[size_of::<u128>() - BYTES..].to_vec()
    }
}

impl<const BYTES: usize> fmt::Display for Id<BYTES> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:0digits$x}", self.0, digits = 2 * BYTES)
    }
}

impl<const BYTES: usize> Serialize for Id<BYTES> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de, const BYTES: usize> Deserialize<'de> for Id<BYTES> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?).ok_or_else(|| {
            de::Error::custom(format_args!("an id is not of {} hexadecimal digits", 2 * BYTES))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_keeps_its_leading_zeros_and_is_never_all_zero() {
        let id = SpanId::parse("00F067aa0ba902b7").unwrap();
        assert_eq!(id.to_string(), "00f067aa0ba902b7");
        assert_eq!(id.to_bytes(), [0, 0xf0, 0x67, 0xaa, 0x0b, 0xa9, 2, 0xb7]);
        for bad in ["0000000000000000", "f067aa0ba902b7", "+0f067aa0ba902b7", "00f067aa0ba902bg"] {
            assert_eq!(SpanId::parse(bad), None, "{bad}");
        }
    }
}
