//! A `TruffleString`: part of a byte array, in Latin-1 or UTF-16.

use stackglot_sdk::Value;
use std::borrow::Cow;

/// `None` if it is no such string, or one whose parts have not been joined yet.
pub(crate) fn text(string: Value<'_>) -> Option<Cow<'_, str>> {
    let number = |name| usize::try_from(string.get(name).int()?).ok();
    let (offset, length) = (number("offset")?, number("length")?);
    let bytes = string.get("data").bytes()?.get(offset..)?;
    match number("stride")? {
        0 => {
            let bytes = bytes.get(..length)?;
            let ascii = str::from_utf8(bytes).ok().filter(|text| text.is_ascii());
            Some(ascii.map_or_else(|| bytes.iter().copied().map(char::from).collect(), Cow::from))
        }
        1 => {
            let units = bytes.as_chunks().0.get(..length)?.iter().copied().map(u16::from_le_bytes);
            let characters = char::decode_utf16(units);
            Some(characters.map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)).collect())
        }
        _ => None,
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
