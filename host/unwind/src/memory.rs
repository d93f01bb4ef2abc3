//! The one interface through which the JVM's memory is read.

use crate::arch::Processor;
use stackglot_model::WalkEnd;
use std::ops::Range;

/// Where a stack or code can lie. Adding a frame's size to such an address cannot overflow.
pub(crate) const USER_SPACE: Range<usize> = 4096..1 << 57;

/// A type of which any bytes are a value.
pub trait Word: bytemuck::Pod {}
impl<T: bytemuck::Pod> Word for T {}

/// An address that has been read before, and that the JVM never unmaps: in the code cache or its
/// segment map, or a [`Witness`](crate::Witness).
#[derive(Clone, Copy)]
pub struct Mapped(pub(crate) usize);

impl Mapped {
    /// It is aligned for the type that is read there.
    #[inline(always)]
    pub fn address(self) -> usize {
        self.0
    }
}

/// A source of the JVM's memory.
pub trait Memory {
    /// The one that the JVM runs on.
    const PROCESSOR: Processor = Processor::OWN;

    /// Reads any address. The error is [`WalkEnd::Fault`].
    fn read<T: Word>(&self, address: usize) -> Result<T, WalkEnd>;

    /// The same, where a plain load will do. Cached frames are checked so.
    #[inline(always)]
    fn reread<T: Word>(&self, address: Mapped) -> Result<T, WalkEnd> {
        self.read(address.0)
    }

    /// The field at `offset` in the structure at `base`.
    #[inline(always)]
    fn field<T: Word>(&self, base: usize, offset: usize) -> Result<T, WalkEnd> {
        self.read(base.wrapping_add(offset))
    }

    /// Whether the bytes at `text` begin with `prefix`. It reads no further than the first that differs.
    fn starts_with(&self, text: usize, prefix: &[u8]) -> Result<bool, WalkEnd> {
        for (index, expected) in prefix.iter().enumerate() {
            if self.field::<u8>(text, index)? != *expected {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// Memory that starts at the address 0.
    pub(crate) struct Bytes(pub(crate) Vec<u8>);

    impl Memory for Bytes {
        fn read<T: Word>(&self, address: usize) -> Result<T, WalkEnd> {
            let bytes = self.0.get(address..).and_then(|rest| rest.get(..size_of::<T>()));
            bytes.map(bytemuck::pod_read_unaligned).ok_or(WalkEnd::Fault)
        }
    }
}
