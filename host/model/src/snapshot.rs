//! The bytes that a read plan produces and a plugin receives.
//!
//! A value is a tag byte and a payload; numbers are little-endian. Plugins depend on this
//! encoding, so it only ever gains tags.
//!
//! | Tag | Value | Payload |
//! |---|---|---|
//! | 0 | missing: no such field, or not the kind of thing that the plan expects | none |
//! | 1 | null | none |
//! | 2 | integer, character or boolean | `i64` |
//! | 3 | float | `f64` |
//! | 4 | text | `u32` size, UTF-8 |
//! | 5 | bytes | `u32` size, bytes |
//! | 6 | an object that the plan does not look into | `u32` size, its class name |
//! | 7 | list | `u32` size, values |
//! | 8 | record | `u32` size, then for each field a `u8` size, its name and its value |
//!
//! The top bit of a tag says that a limit cut the value short.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

/// The tags of values that have a size.
#[derive(Clone, Copy)]
pub enum Block {
    /// UTF-8.
    Text = 4,
    /// A `byte[]`.
    Bytes = 5,
    /// A class name.
    Object = 6,
    /// Values.
    List = 7,
    /// Named values.
    Record = 8,
}

/// A way in which the heap was not what a plan expects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlanError {
    /// A chain led back to itself, and was cut there.
    Cycle,
    /// A value was of another type, and is missing.
    WrongType,
    /// The plan asked for more than the limits allow, and was cut.
    TooMuch,
}

const CUT: u8 = 0x80;
const HEADER: usize = 5;

/// A copy of some heap state, taken at one instant.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Snapshot(pub Vec<u8>);

impl Snapshot {
    /// One record with the fields of all of `records`.
    pub fn merge<'a>(records: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut merged = Self::default();
        let start = merged.open(Block::Record);
        for record in records {
            merged.0.extend(record.0.get(HEADER..).unwrap_or_default());
        }
        merged.close(start, false);
        merged
    }

    /// Tells the plugin that this record is from a thread that was stopped at any instruction.
    pub fn mark_as_sample(&mut self) {
        self.field_name("@sample");
        self.int(1);
        self.close(0, false);
    }

    /// Appends a missing value.
    #[inline]
    pub fn missing(&mut self) {
        self.0.push(0);
    }

    /// Appends a null.
    #[inline]
    pub fn null(&mut self) {
        self.0.push(1);
    }

    /// Appends an integer.
    #[inline]
    pub fn int(&mut self, value: i64) {
        self.0.push(2);
        self.0.extend(value.to_le_bytes());
    }

    /// Appends a float.
    pub fn float(&mut self, value: f64) {
        self.0.push(3);
        self.0.extend(value.to_le_bytes());
    }

    /// Starts a field. Plans refuse names that do not fit the size byte.
    #[inline]
    pub fn field_name(&mut self, name: &str) {
        self.0.push(name.len() as u8);
        self.0.extend(name.as_bytes());
    }

    /// Starts a sized value, and returns where it is, for `close`.
    #[inline]
    pub fn open(&mut self, block: Block) -> usize {
        self.0.extend([block as u8, 0, 0, 0, 0]);
        self.0.len() - HEADER
    }

    /// Drops all but the first `count` values of the open list at `start`.
    pub fn keep_items(&mut self, start: usize, count: usize) {
        let size_at = |at: usize| match self.0.get(at..)? {
            [0 | 1, ..] => Some(1),
            [2 | 3, ..] => Some(9),
            [_, size @ ..] => Some(HEADER + u32::from_le_bytes(*size.first_chunk()?) as usize),
            [] => None,
        };
        if let Some(end) = (0..count).try_fold(start + HEADER, |at, _| Some(at + size_at(at)?)) {
            self.0.truncate(end);
        }
    }

    /// Ends the sized value at `start`.
    #[inline]
    pub fn close(&mut self, start: usize, cut: bool) {
        let size = (self.0.len() - start - HEADER) as u32;
        if let Some([tag, place @ ..]) =
            self.0.get_mut(start..).and_then(<[u8]>::first_chunk_mut::<HEADER>)
        {
            *place = size.to_le_bytes();
            *tag |= if cut { CUT } else { 0 };
        }
    }
}
