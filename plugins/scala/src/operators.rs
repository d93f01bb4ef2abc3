//! The codes that stand for punctuation in a JVM name.

const CODES: [(&str, char); 18] = [
    ("$amp", '&'),
    ("$at", '@'),
    ("$bang", '!'),
    ("$bar", '|'),
    ("$bslash", '\\'),
    ("$colon", ':'),
    ("$div", '/'),
    ("$eq", '='),
    ("$greater", '>'),
    ("$hash", '#'),
    ("$less", '<'),
    ("$minus", '-'),
    ("$percent", '%'),
    ("$plus", '+'),
    ("$qmark", '?'),
    ("$tilde", '~'),
    ("$times", '*'),
    ("$up", '^'),
];

/// The character whose code, such as `$plus`, starts the text, and the text after it.
fn operator(text: &str) -> Option<(char, &str)> {
    CODES.iter().find_map(|(code, character)| Some((*character, text.strip_prefix(code)?)))
}

/// The same, if the code is not just the start of a word, as in `$update`.
pub(crate) fn whole_operator(text: &str) -> Option<(char, &str)> {
    operator(text).filter(|(_, rest)| rest.is_empty() || rest.starts_with('$'))
}

/// The same for a code such as `$u2192`. A character beyond 16 bits has two.
pub(crate) fn unicode(text: &str) -> Option<(char, &str)> {
    let unit = |text: &str| {
        let digits = text.strip_prefix("$u")?.get(..4)?;
        let is_code = digits.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'A'..=b'F'));
        u16::from_str_radix(digits, 16).ok().filter(|_| is_code)
    };
    let units = [Some(unit(text)?), unit(&text[6..])];
    let character = char::decode_utf16(units.into_iter().flatten()).next()?.ok()?;
    Some((character, &text[6 * character.len_utf16()..]))
}

/// A name as the source spells it.
pub(crate) fn decode(mut encoded: &str) -> String {
    let mut name = String::new();
    while let Some(first) = encoded.chars().next() {
        let plain = (first, &encoded[first.len_utf8()..]);
        let (character, rest) = operator(encoded).or_else(|| unicode(encoded)).unwrap_or(plain);
        name.push(character);
        encoded = rest;
    }
    name
}
