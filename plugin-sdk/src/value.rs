//! Reads, in place, the heap state that a read plan copied.

use crate::ClassId;
use crate::bytes::same;
use std::fmt;

pub(crate) const MISSING: u8 = 0;
pub(crate) const NULL: u8 = 1;
pub(crate) const INT: u8 = 2;
pub(crate) const FLOAT: u8 = 3;
pub(crate) const TEXT: u8 = 4;
pub(crate) const BYTES: u8 = 5;
pub(crate) const OBJECT: u8 = 6;
pub(crate) const LIST: u8 = 7;
pub(crate) const RECORD: u8 = 8;
const KEY: u8 = 9;
pub(crate) const CUT: u8 = 0x80;

/// Part of a snapshot. Asking for what is not there gives a missing value, no items or `None`,
/// so lookups can be chained. `{:?}` prints the whole value.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    tag: u8,
    payload: &'a [u8],
    /// The snapshot's `@once`: each hash, and then the copy that it stands for.
    copies: &'a [u8],
}

/// The elements of a list.
#[derive(Clone)]
pub struct Items<'a>(&'a [u8], &'a [u8]);

/// The names and values of a record.
#[derive(Clone)]
pub struct Fields<'a>(&'a [u8], &'a [u8]);

/// Takes one value off the front.
#[inline(always)]
fn take<'a>(bytes: &mut &'a [u8]) -> Option<Value<'a>> {
    let (&tag, rest) = bytes.split_first()?;
    let (payload, rest) = match tag & !CUT {
        MISSING | NULL => rest.split_at(0),
        INT | FLOAT => rest.split_at_checked(8)?,
        _ => {
            let (size, rest) = rest.split_first_chunk()?;
            rest.split_at_checked(u32::from_le_bytes(*size) as usize)?
        }
    };
    *bytes = rest;
    Some(Value { tag, payload, copies: &[] })
}

#[inline(always)]
fn take_field<'a>(bytes: &mut &'a [u8]) -> Option<(&'a [u8], Value<'a>)> {
    let (&size, rest) = bytes.split_first()?;
    let (name, mut rest) = rest.split_at_checked(size.into())?;
    let value = take(&mut rest)?;
    *bytes = rest;
    Some((name, value))
}

impl<'a> Value<'a> {
    pub(crate) const MISSING: Self = Self { tag: MISSING, payload: &[], copies: &[] };

    pub(crate) fn new(mut snapshot: &'a [u8]) -> Self {
        let root = take(&mut snapshot).unwrap_or(Self::MISSING);
        Self { copies: root.get("@once").payload, ..root }
    }

    /// As part of the snapshot that has these copies.
    #[inline(always)]
    fn among(self, copies: &'a [u8]) -> Self {
        if self.tag == KEY { self.copy(copies) } else { Self { copies, ..self } }
    }

    fn copy(self, mut copies: &'a [u8]) -> Self {
        while let Some((hash, copy)) = take(&mut copies).zip(take(&mut copies)) {
            if hash.payload.first_chunk::<8>() == self.payload.first_chunk() {
                return copy;
            }
        }
        Self::MISSING
    }

    #[inline]
    fn payload_of(self, tag: u8) -> Option<&'a [u8]> {
        (self.tag & !CUT == tag).then_some(self.payload)
    }

    /// A record's field, by the name that the plan gave it.
    #[inline(always)]
    pub fn get(self, name: &str) -> Value<'a> {
        let mut fields = self.payload_of(RECORD).unwrap_or_default();
        while let Some((found, value)) = take_field(&mut fields) {
            if same(found, name.as_bytes()) {
                return value.among(self.copies);
            }
        }
        Self::MISSING
    }

    /// A record's fields.
    pub fn fields(self) -> Fields<'a> {
        Fields(self.payload_of(RECORD).unwrap_or_default(), self.copies)
    }

    /// The elements of a `chain` or a `slice`.
    pub fn items(self) -> Items<'a> {
        Items(self.payload_of(LIST).unwrap_or_default(), self.copies)
    }

    /// The integer at an index of a list that has only integers, with no look at those before it.
    pub fn int_at(self, index: usize) -> Option<i64> {
        take(&mut self.payload_of(LIST)?.get(index.checked_mul(9)?..)?)?.int()
    }

    /// A Java string.
    #[inline]
    pub fn text(self) -> Option<&'a str> {
        str::from_utf8(self.payload_of(TEXT)?).ok()
    }

    /// The contents of a `byte[]`.
    pub fn bytes(self) -> Option<&'a [u8]> {
        self.payload_of(BYTES)
    }

    /// An integer, a character, or a boolean as 0 or 1.
    #[inline]
    pub fn int(self) -> Option<i64> {
        Some(i64::from_le_bytes(*self.payload_of(INT)?.first_chunk()?))
    }

    /// An integer that can be a line counted from 1.
    pub fn line(self) -> Option<u32> {
        u32::try_from(self.int()?).ok().filter(|&line| line > 0)
    }

    /// What `@class-id` gave.
    pub fn class_id(self) -> Option<ClassId> {
        Some(ClassId(self.int()?.cast_unsigned()))
    }

    /// A boolean.
    pub fn bool(self) -> Option<bool> {
        Some(self.int()? != 0)
    }

    /// A `float` or a `double`.
    pub fn float(self) -> Option<f64> {
        Some(f64::from_le_bytes(*self.payload_of(FLOAT)?.first_chunk()?))
    }

    /// The class of an object that the plan does not look into.
    pub fn object_class(self) -> Option<&'a str> {
        str::from_utf8(self.payload_of(OBJECT)?).ok()
    }

    /// Whether there is no such field, or it is not the kind of thing that the plan expects.
    pub fn is_missing(self) -> bool {
        self.tag & !CUT == MISSING
    }

    /// Whether it is Java's `null`.
    pub fn is_null(self) -> bool {
        self.tag & !CUT == NULL
    }

    /// Whether this state, as `transform` gets it, is a sample's. Its thread was stopped at any
    /// instruction, so the top few frames may be a step ahead of the state, or behind it.
    pub fn is_sample(self) -> bool {
        self.get("@sample").int() == Some(1)
    }

    /// Whether a limit cut it short.
    pub fn is_cut(self) -> bool {
        self.tag & CUT != 0
    }
}

impl PartialEq for Value<'_> {
    fn eq(&self, other: &Self) -> bool {
        (self.tag, self.payload) == (other.tag, other.payload)
    }
}

impl Eq for Value<'_> {}

impl<'a> Iterator for Items<'a> {
    type Item = Value<'a>;

    #[inline]
    fn next(&mut self) -> Option<Value<'a>> {
        Some(take(&mut self.0)?.among(self.1))
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = (&'a str, Value<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let (name, value) = take_field(&mut self.0)?;
        Some((str::from_utf8(name).ok()?, value.among(self.1)))
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.tag & !CUT {
            NULL => f.write_str("null"),
            INT => self.int().unwrap_or_default().fmt(f),
            FLOAT => self.float().unwrap_or_default().fmt(f),
            TEXT => self.text().unwrap_or_default().fmt(f),
            BYTES => write!(f, "b\"{}\"", self.payload.escape_ascii()),
            OBJECT => write!(f, "<{}>", self.object_class().unwrap_or_default()),
            LIST => f.debug_list().entries(self.items()).finish(),
            RECORD => f.debug_map().entries(self.fields()).finish(),
            _ => f.write_str("missing"),
        }?;
        if self.is_cut() { f.write_str(" (cut)") } else { Ok(()) }
    }
}
