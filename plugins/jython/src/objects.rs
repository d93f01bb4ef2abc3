//! `str` and `repr`, for the objects that need no Python code to be printed.

use stackglot_sdk::Value;

#[derive(Clone)]
pub(crate) enum Object<'a> {
    None,
    Bool(bool),
    Int(i64),
    Long(i128),
    /// A `str`, with one character for each byte.
    Bytes(Text<'a>),
    Unicode(Text<'a>),
    Tuple(Vec<Object<'a>>),
    /// Any other, and any that was not copied in full.
    Opaque,
}

#[derive(Clone, Copy)]
pub(crate) struct Text<'a> {
    pub(crate) start: &'a str,
    /// There is more than `start`.
    pub(crate) is_cut: bool,
}

impl<'a> Object<'a> {
    pub(crate) fn read(object: Value<'a>) -> Self {
        let (text, number) = (object.get("text"), object.get("number"));
        let text = text.text().map(|start| Text { start, is_cut: text.is_cut() });
        let class = object.get("class").text().and_then(|c| c.strip_prefix("org.python.core."));
        let known = match class.unwrap_or_default() {
            "PyNone" => Some(Self::None),
            "PyBoolean" => number.bool().map(Self::Bool),
            "PyInteger" => number.int().map(Self::Int),
            "PyLong" => long(number, object.get("digits")).map(Self::Long),
            "PyString" => text.map(Self::Bytes),
            "PyUnicode" => text.map(Self::Unicode),
            "PyTuple" => Self::read_all(object.get("items")).map(Self::Tuple),
            _ => None,
        };
        known.unwrap_or(Self::Opaque)
    }

    /// `None` if the list is not all there.
    pub(crate) fn read_all(list: Value<'a>) -> Option<Vec<Self>> {
        let is_whole = !(list.is_missing() || list.is_null() || list.is_cut());
        is_whole.then(|| list.items().map(Self::read).collect())
    }

    pub(crate) fn is_true(&self) -> Option<bool> {
        Some(match self {
            Self::None => false,
            Self::Bool(truth) => *truth,
            Self::Int(number) => *number != 0,
            Self::Long(number) => *number != 0,
            Self::Bytes(text) | Self::Unicode(text) => !text.start.is_empty(),
            Self::Tuple(items) => !items.is_empty(),
            Self::Opaque => return None,
        })
    }

    pub(crate) fn str(&self) -> Option<String> {
        let ending = |text: &Text| if text.is_cut { "…" } else { "" };
        match self {
            Self::Long(number) => Some(number.to_string()),
            Self::Bytes(text) => Some(decode(text.start) + ending(text)),
            Self::Unicode(text) => Some([text.start, ending(text)].concat()),
            _ => self.repr(),
        }
    }

    pub(crate) fn repr(&self) -> Option<String> {
        Some(match self {
            Self::None => "None".to_owned(),
            Self::Bool(truth) => if *truth { "True" } else { "False" }.to_owned(),
            Self::Int(number) => number.to_string(),
            Self::Long(number) => format!("{number}L"),
            Self::Bytes(text) if !text.is_cut => quote(text.start),
            Self::Unicode(text) if !text.is_cut => format!("u{}", quote(text.start)),
            Self::Tuple(items) => {
                let items = items.iter().map(Self::repr).collect::<Option<Vec<_>>>()?;
                format!("({}{})", items.join(", "), if items.len() == 1 { "," } else { "" })
            }
            _ => return None,
        })
    }
}

/// A `BigInteger` is a sign and 32-bit digits, the largest first.
fn long(sign: Value, digits: Value) -> Option<i128> {
    let add =
        |sum: i128, digit: Value| Some(sum.checked_mul(1 << 32)? + i128::from(digit.int()? as u32));
    let size = digits.items().try_fold(0, add).filter(|_| !digits.is_cut())?;
    size.checked_mul(sign.int()?.into())
}

/// Bytes are shown as UTF-8 if they can be, and otherwise as Latin-1.
fn decode(text: &str) -> String {
    let bytes: Option<Vec<u8>> = text.chars().map(|c| c.try_into().ok()).collect();
    bytes.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_else(|| text.to_owned())
}

pub(crate) fn quote(text: &str) -> String {
    let mark = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let mut quoted = String::from(mark);
    for character in text.chars() {
        match character {
            '\t' | '\n' | '\r' | '\\' => quoted.extend(character.escape_default()),
            _ if character == mark => quoted.extend(['\\', mark]),
            ' '..='~' => quoted.push(character),
            _ => quoted += &escape(character),
        }
    }
    quoted.push(mark);
    quoted
}

pub(crate) fn escape(character: char) -> String {
    match u32::from(character) {
        code @ ..0x100 => format!("\\x{code:02x}"),
        code @ ..0x10000 => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    }
}
