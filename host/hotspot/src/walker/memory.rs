//! The two ways in which the walker reads the JVM's memory.

use std::io::{PipeReader, PipeWriter, Read};
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;

/// Why a native walk stopped short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stuck {
    /// An address could not be read, or a frame lay outside the thread's stack.
    Fault,
    /// A frame that the walker does not follow: a continuation's return barrier, a foreign upcall.
    UnknownFrame,
    /// A method has no `jmethodID` yet. JVMTI makes one as it walks.
    NoMethodId,
    /// The walker has not yet been checked against JVMTI on this kind of frame.
    Unproven,
}

/// An integer: any bytes are a value.
pub(super) trait Word: Copy {}
impl Word for u8 {}
impl Word for u16 {}
impl Word for u32 {}
impl Word for i32 {}
impl Word for usize {}

/// A source of the JVM's memory.
pub(super) trait Memory {
    fn read<T: Word>(&self, address: usize) -> Result<T, Stuck>;

    /// The field at `offset` in the structure at `base`.
    #[inline(always)]
    fn field<T: Word>(&self, base: usize, offset: usize) -> Result<T, Stuck> {
        self.read(base.wrapping_add(offset))
    }
}

/// Plain loads.
pub(super) struct Direct(());

impl Direct {
    /// # Safety
    /// Every address given to it must be readable. The walker ensures that by reading only the
    /// current thread's stack, within its bounds, and what the JVM keeps alive for the frames on
    /// it, through a layout that [`Guarded`] reads have proven.
    pub(super) unsafe fn new() -> Self {
        Self(())
    }
}

impl Memory for Direct {
    #[inline(always)]
    fn read<T: Word>(&self, address: usize) -> Result<T, Stuck> {
        // SAFETY: by the contract of `new`. The JVM aligns its fields, and may be changing them.
        Ok(unsafe { (address as *const T).read_volatile() })
    }
}

/// Reads through a pipe, so that the kernel reports a bad address instead of raising a signal.
pub(super) struct Guarded(PipeReader, PipeWriter);

impl Guarded {
    pub(super) fn new() -> std::io::Result<Self> {
        std::io::pipe().map(|(reader, writer)| Self(reader, writer))
    }
}

impl Memory for Guarded {
    fn read<T: Word>(&self, address: usize) -> Result<T, Stuck> {
        let size = size_of::<T>();
        // An aligned word lies within one page, so it is written whole or not at all.
        // SAFETY: the kernel checks the address.
        let write = || unsafe { libc::write(self.1.as_raw_fd(), address as *const _, size) };
        if !address.is_multiple_of(size) || write() != size as isize {
            return Err(Stuck::Fault);
        }
        let mut value = MaybeUninit::<T>::zeroed();
        // SAFETY: the value is `size` initialised bytes, and any bytes are a `Word`.
        unsafe {
            let bytes = std::slice::from_raw_parts_mut(value.as_mut_ptr().cast(), size);
            (&self.0).read_exact(bytes).map_err(|_| Stuck::Fault)?;
            Ok(value.assume_init())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guarded_read_survives_a_bad_address() {
        let memory = Guarded::new().unwrap();
        let word = std::hint::black_box(0x1234_5678_usize);
        assert_eq!(memory.read::<usize>(8), Err(Stuck::Fault));
        assert_eq!(memory.read::<usize>(usize::MAX - 7), Err(Stuck::Fault));
        assert_eq!(memory.read(&raw const word as usize), Ok(word));
    }
}
