//! A `TruffleString`: part of a byte array, with one, two or four bytes to a unit.

use stackglot_sdk::Value;
use std::borrow::Cow;

/// `None` if it is no such string, or one whose parts have not been joined yet.
pub(crate) fn text(string: Value<'_>) -> Option<Cow<'_, str>> {
    start(string).filter(|(_, is_whole)| *is_whole).map(|(text, _)| text)
}

/// As much of it as has been copied, and whether that is all.
pub(crate) fn start(string: Value<'_>) -> Option<(Cow<'_, str>, bool)> {
    let number = |name| usize::try_from(string.get(name).int()?).ok();
    let (offset, stride) = (number("offset")?, number("stride").filter(|it| *it <= 2)?);
    let (bytes, size) =
        (string.get("data").bytes()?.get(offset..)?, number("length")?.checked_mul(1 << stride)?);
    Some((decode(&bytes[..size.min(bytes.len())], stride), size <= bytes.len()))
}

/// Each unit has `1 << stride` bytes.
pub(crate) fn decode(bytes: &[u8], stride: usize) -> Cow<'_, str> {
    let or_replacement = |it: Option<char>| it.unwrap_or(char::REPLACEMENT_CHARACTER);
    match stride {
        0 if bytes.is_ascii() => String::from_utf8_lossy(bytes),
        0 => bytes.iter().copied().map(char::from).collect(),
        1 => char::decode_utf16(bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes))
            .map(|it| or_replacement(it.ok()))
            .collect(),
        _ => bytes
            .as_chunks()
            .0
            .iter()
            .map(|unit| or_replacement(char::from_u32(u32::from_le_bytes(*unit))))
            .collect(),
    }
}

#[cfg(test)]
mod tests {
    use stackglot_sdk::testing::State;

    fn text(data: State, offset: i32, length: i32, stride: i32) -> Option<String> {
        let numbers = [("offset", offset), ("length", length), ("stride", stride)];
        let fields = numbers.into_iter().map(|(name, number)| (name, number.into()));
        super::text(State::record(fields.chain([("data", data)])).value()).map(String::from)
    }

    #[test]
    fn both_encodings_are_read_from_their_offset() {
        assert_eq!(text(State::bytes(b"a.pay()"), 2, 3, 0).unwrap(), "pay");
        assert_eq!(text(State::bytes(b"\xC3\xA9"), 0, 2, 0).unwrap(), "Ã©");
        assert_eq!(text(State::bytes(b"..\xC0\x03\x35\xD8\x65\xDC.."), 2, 3, 1).unwrap(), "π𝑥");
    }

    #[test]
    fn part_of_a_string_is_not_given_for_the_whole() {
        assert_eq!(text(State::bytes(b"pa").cut(), 0, 3, 0), None);
        assert_eq!(text(State::object("LazyConcat"), 0, 3, 0), None);
    }
}
