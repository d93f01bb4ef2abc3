//! Copies a class out of Metaspace, and undoes what linking has done to it.
//!
//! JVMTI would need a `jmethodID` for every method, which is never freed, and tells nothing of
//! annotations, handlers or variables. A redefinition can free what is being read, so any address may be
//! bad and any value wild; the caller finds out afterwards whether there has been one.

mod bytecodes;
mod fields;
mod klass;
mod method;
mod pool;

use crate::memory::SafeFetch;
use crate::vm_structs::VMStructs;
use stackglot_classfile::write::{TooLarge, encode_shorts, encode_table};
use stackglot_model::WalkEnd;
use stackglot_unwind::release::metaspace::MetaspaceLayout;
use stackglot_unwind::{Memory, Word, unsigned5};
use std::cell::Cell;

/// The most bytes that one reader copies, which bounds the cost of a wild length.
const MAX_BYTES: usize = 64 << 20;
/// A length that was read as its array was freed can be anything, and must not use up the address space.
const MAX_ARRAY_BYTES: usize = 4 << 20;
const WORD: usize = size_of::<usize>();

/// Why a class could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum ReadError {
    #[error("an address cannot be read")]
    Fault,
    #[error("{0} cannot be understood")]
    Malformed(&'static str),
    #[error(transparent)]
    TooLarge(#[from] TooLarge),
}

impl From<WalkEnd> for ReadError {
    fn from(_: WalkEnd) -> Self {
        Self::Fault
    }
}

type Result<T> = std::result::Result<T, ReadError>;

pub(super) struct Reader<'a> {
    memory: SafeFetch,
    structs: &'a VMStructs,
    layout: &'a MetaspaceLayout,
    bytes_left: Cell<usize>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(
        memory: SafeFetch,
        structs: &'a VMStructs,
        layout: &'a MetaspaceLayout,
    ) -> Self {
        Self { memory, structs, layout, bytes_left: Cell::new(MAX_BYTES) }
    }

    pub(super) fn field<T: Word>(&self, base: usize, offset: usize) -> Result<T> {
        Ok(self.memory.field(base, offset)?)
    }

    /// The offset of a field that has one name in every release.
    pub(super) fn offset(&self, name: &'static str) -> Result<usize> {
        self.structs.get(name).map_err(ReadError::Malformed)
    }

    fn get<T: Word>(&self, base: usize, name: &'static str) -> Result<T> {
        self.field(base, self.offset(name)?)
    }

    fn bytes(&self, base: usize, offset: usize, count: usize) -> Result<Vec<u8>> {
        self.bytes_left.set(self.bytes_left.get().checked_sub(count).ok_or(TooLarge)?);
        (count <= MAX_ARRAY_BYTES).then_some(()).ok_or(TooLarge)?;
        let mut bytes = vec![0; count];
        self.memory.fill(base.wrapping_add(offset), &mut bytes)?;
        Ok(bytes)
    }

    /// The bytes of an `Array` whose items have this size. A null one is empty.
    fn array(&self, array: usize, size: usize) -> Result<Vec<u8>> {
        if array == 0 {
            return Ok(Vec::new());
        }
        let items = if size < WORD { self.layout.narrow_items } else { self.layout.wide_items };
        self.bytes(array, items, self.field::<u32>(array, 0)? as usize * size)
    }

    /// The items of the `Array<u2>` to which a field points.
    fn shorts(&self, base: usize, offset: usize) -> Result<Vec<u16>> {
        Ok(shorts(&self.array(self.field(base, offset)?, 2)?))
    }

    /// The same for an array of addresses.
    pub(super) fn addresses(&self, base: usize, offset: usize) -> Result<Vec<usize>> {
        Ok(words(&self.array(self.field(base, offset)?, WORD)?))
    }

    /// The bytes of an `Array<u1>`, unless it is null.
    fn blob(&self, array: usize) -> Result<Option<Vec<u8>>> {
        (array != 0).then(|| self.array(array, 1)).transpose()
    }

    fn symbol(&self, symbol: usize) -> Result<Vec<u8>> {
        let length: u16 = self.field(symbol, self.layout.symbol_length)?;
        self.bytes(symbol, self.layout.symbol_body, length.into())
    }

    /// Takes one of HotSpot's compressed integers from the front of `bytes`.
    fn varint(&self, bytes: &mut &[u8]) -> Result<u32> {
        let next = || bytes.split_off_first().copied().ok_or(ReadError::Malformed("an integer"));
        unsigned5(self.layout.varint_bias, next)
    }
}

fn shorts(bytes: &[u8]) -> Vec<u16> {
    bytes.as_chunks().0.iter().copied().map(u16::from_ne_bytes).collect()
}

fn words(bytes: &[u8]) -> Vec<usize> {
    bytes.as_chunks().0.iter().copied().map(usize::from_ne_bytes).collect()
}

/// The body of an attribute that is one index, unless that is 0, which stands for none.
fn present(index: u16) -> Option<Vec<u8>> {
    (index != 0).then(|| encode_shorts(&[index]))
}

/// The body of one that is a table, unless that is empty.
fn filled<const N: usize>(rows: &[[u16; N]]) -> Result<Option<Vec<u8>>> {
    Ok((!rows.is_empty()).then(|| encode_table(rows)).transpose()?)
}
