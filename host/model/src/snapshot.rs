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
//! | 9 | a key, in place of what a read with `once` has copied | `u32` size, a `u64` hash, more bytes |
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
    /// Stands for a copy that is remembered elsewhere.
    Key = 9,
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
const SAMPLE: &[u8] = b"\x07@sample\x02\x01\0\0\0\0\0\0\0";

/// A copy of some heap state, taken at one instant.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Snapshot(pub Vec<u8>);

/// A field's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    name: Box<str>,
    /// A short one's size and text. Bytes of a fixed number are copied with no call.
    padded: Option<[u8; 16]>,
}

impl Label {
    /// Plans refuse names that do not fit the size byte.
    pub fn new(name: String) -> Self {
        let mut encoded = Snapshot::default();
        encoded.field_name(&name);
        encoded.0.resize(encoded.0.len().max(16), 0);
        Self { name: name.into(), padded: encoded.0.try_into().ok() }
    }

    /// Its text.
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// One value of a snapshot.
#[derive(Clone, Copy)]
pub struct Encoded<'a>(&'a [u8]);

impl<'a> Encoded<'a> {
    /// Takes the first value off `bytes`.
    #[inline]
    fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        let size = match bytes {
            [0 | 1, ..] => 1,
            [2 | 3, ..] => 9,
            [_, size @ ..] => HEADER + u32::from_le_bytes(*size.first_chunk()?) as usize,
            [] => return None,
        };
        bytes.split_off(..size).map(Self)
    }

    /// The first value of these bytes.
    #[inline]
    pub fn of(mut bytes: &'a [u8]) -> Option<Self> {
        Self::take(&mut bytes)
    }

    /// Whether it is more than missing or null, or a list of such.
    pub fn has_content(self) -> bool {
        match self.payload(Block::List) {
            Some(_) => self.items().any(Self::has_content),
            None => self.0.len() > 1,
        }
    }

    /// What follows its size, if it is of this kind.
    #[inline]
    pub fn payload(self, block: Block) -> Option<&'a [u8]> {
        self.0.get(HEADER..).filter(|_| self.0.first().map(|tag| tag & !CUT) == Some(block as u8))
    }

    /// With its tag.
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    /// Whether a limit has cut it short.
    #[inline]
    pub fn is_cut(self) -> bool {
        self.0.first().is_some_and(|tag| tag & CUT != 0)
    }

    /// Whether it has fields.
    #[inline]
    pub fn is_record(self) -> bool {
        self.payload(Block::Record).is_some()
    }

    /// Those of a list.
    #[inline]
    pub fn items(self) -> impl Iterator<Item = Self> {
        let mut rest = self.payload(Block::List).unwrap_or_default();
        std::iter::from_fn(move || Self::take(&mut rest))
    }

    /// The values of a record, in order.
    #[inline]
    pub fn fields(self) -> impl Iterator<Item = Self> {
        self.named_fields().map(|(_, value)| value)
    }

    /// The same, each after its name.
    #[inline]
    pub fn named_fields(self) -> impl Iterator<Item = (&'a [u8], Self)> {
        let mut rest = self.payload(Block::Record).unwrap_or_default();
        std::iter::from_fn(move || {
            let size = *rest.split_off_first()?;
            Some((rest.split_off(..size.into())?, Self::take(&mut rest)?))
        })
    }

    /// One field of a record.
    pub fn get(self, name: &str) -> Option<Self> {
        self.named_fields().find(|(own, _)| *own == name.as_bytes()).map(|(_, value)| value)
    }
}

impl Snapshot {
    /// The bytes before a sized value's payload.
    pub const HEADER: usize = HEADER;

    /// Its record.
    #[inline]
    pub fn root(&self) -> Option<Encoded<'_>> {
        Encoded::of(&self.0)
    }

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
        self.add_field("@sample", |out| out.int(1));
    }

    /// Adds to its record a field whose value `append` writes. A sample's mark stays last.
    pub fn add_field(&mut self, name: &str, append: impl FnOnce(&mut Self)) {
        let mark = if self.is_sample() { SAMPLE } else { &[] };
        self.0.truncate(self.0.len() - mark.len());
        self.field_name(name);
        append(self);
        self.0.extend(mark);
        self.close(0, false);
    }

    /// Whether it has been [marked](Self::mark_as_sample) so.
    #[inline]
    pub fn is_sample(&self) -> bool {
        self.0.ends_with(SAMPLE)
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
        let [a, b, c, d, e, f, g, h] = value.to_le_bytes();
        self.0.extend_from_slice(&[2, a, b, c, d, e, f, g, h]);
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

    /// The same. It needs room for 16 bytes.
    #[inline(always)]
    pub fn label(&mut self, Label { name, padded }: &Label) {
        let Some(padded) = padded else { return self.field_name(name) };
        let end = self.0.len() + 1 + name.len();
        self.0.extend_from_slice(padded);
        self.0.truncate(end);
    }

    /// Starts a sized value, and returns where it is, for `close`.
    #[inline]
    pub fn open(&mut self, block: Block) -> usize {
        self.0.extend_from_slice(&[block as u8, 0, 0, 0, 0]);
        self.0.len() - HEADER
    }

    /// Drops all but the first `count` values of the open list at `start`.
    pub fn keep_items(&mut self, start: usize, count: usize) {
        let mut rest = self.0.get(start + HEADER..).unwrap_or_default();
        if (0..count).all(|_| Encoded::take(&mut rest).is_some()) {
            self.0.truncate(self.0.len() - rest.len());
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
