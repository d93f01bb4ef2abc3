//! The ways in which the walker reads the JVM's memory.

use std::cell::Cell;
use std::io::{PipeReader, PipeWriter, Read};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::fd::AsRawFd;

/// Why a native walk stopped short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stuck {
    /// An address could not be read, or a frame lay outside the thread's stack.
    Fault,
    /// An address that no Java frame returns to.
    UnknownFrame,
    /// A continuation's return barrier: the frames that follow are on the heap.
    Barrier,
    /// A call from foreign code, which the walker does not follow.
    Upcall,
    /// A method has no `jmethodID` yet. JVMTI makes one as it walks.
    NoMethodId,
    /// The walker has not yet been checked against JVMTI on this kind of frame.
    Unproven,
}

/// An integer: any bytes are a value.
pub(crate) trait Word: Copy {}
impl Word for u8 {}
impl Word for u16 {}
impl Word for u32 {}
impl Word for i32 {}
impl Word for usize {}
impl<const N: usize> Word for [u8; N] {}

/// A source of the JVM's memory.
pub(crate) trait Memory {
    /// Whether it is never used in a signal handler.
    const MAY_ALLOCATE: bool = false;

    fn read<T: Word>(&self, address: usize) -> Result<T, Stuck>;

    /// The field at `offset` in the structure at `base`.
    #[inline(always)]
    fn field<T: Word>(&self, base: usize, offset: usize) -> Result<T, Stuck> {
        self.read(base.wrapping_add(offset))
    }
}

/// Plain loads.
pub(crate) struct Direct(());

impl Direct {
    /// # Safety
    /// Every address given to it must be readable. The walker ensures that by reading only the
    /// current thread's stack, within its bounds, and what the JVM keeps alive for the frames on
    /// it, through a layout that [`Guarded`] reads have proven; and the heap reader, by following only
    /// typed references while no collection can begin.
    pub(crate) unsafe fn new() -> Self {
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

const PAGE: usize = 4096;
const REMEMBERED_PAGES: usize = 16;

/// Asks the kernel about each page before the first load from it, which a signal handler can do. It
/// suits memory that is not being unmapped just then: what live frames point to, and any wild address.
pub(super) struct Probed<'a> {
    /// Known to be readable.
    trusted: [Range<usize>; 4],
    /// A copy of another thread's stack, and the address that it was taken from.
    copy: (usize, &'a [usize]),
    pages: [Cell<usize>; REMEMBERED_PAGES],
}

impl<'a> Probed<'a> {
    /// # Safety
    /// Every address in `trusted` stays readable while the result is used.
    pub(super) unsafe fn new(trusted: [Range<usize>; 4]) -> Self {
        Self { trusted, copy: (0, &[]), pages: [const { Cell::new(usize::MAX) }; REMEMBERED_PAGES] }
    }

    /// Serves the addresses from `origin` on out of `words`.
    pub(super) fn with_copy(self, origin: usize, words: &'a [usize]) -> Self {
        Self { copy: (origin, words), ..self }
    }

    fn is_readable(&self, address: usize) -> bool {
        let page = address / PAGE;
        let known = &self.pages[page % REMEMBERED_PAGES];
        if known.get() != page {
            // The kernel reads the signal set before it refuses the invalid first argument.
            // SAFETY: the call changes nothing, and checks the address.
            let outcome = unsafe { libc::syscall(libc::SYS_rt_sigprocmask, -1, page * PAGE, 0, 8) };
            if outcome == 0 || std::io::Error::last_os_error().raw_os_error() != Some(libc::EINVAL)
            {
                return false;
            }
            known.set(page);
        }
        true
    }
}

impl Memory for Probed<'_> {
    #[inline]
    fn read<T: Word>(&self, address: usize) -> Result<T, Stuck> {
        let last = address.checked_add(size_of::<T>() - 1).ok_or(Stuck::Fault)?;
        let (origin, words) = self.copy;
        let source = if address >= origin && last - origin < size_of_val(words) {
            words.as_ptr() as usize + (address - origin)
        } else if self.trusted.iter().any(|range| range.start <= address && last < range.end)
            || (address >= PAGE && self.is_readable(address) && self.is_readable(last))
        {
            address
        } else {
            return Err(Stuck::Fault);
        };
        // SAFETY: it has just been found readable, and any bytes are a `Word`.
        Ok(unsafe { (source as *const T).read_unaligned() })
    }
}

/// Has the kernel copy each value, which suits memory that can be unmapped at any moment.
pub(crate) struct Copying;

impl Copying {
    pub(crate) fn fill<T: Word>(address: usize, values: &mut [T]) -> Result<(), Stuck> {
        static PID: std::sync::LazyLock<i32> =
            std::sync::LazyLock::new(|| std::process::id() as i32);
        let size = size_of_val(values);
        let to = libc::iovec { iov_base: values.as_mut_ptr().cast(), iov_len: size };
        let from = libc::iovec { iov_base: address as *mut _, iov_len: size };
        // SAFETY: the kernel checks the source, `values` has room, and any bytes are a `Word`.
        let copied = unsafe { libc::process_vm_readv(*PID, &to, 1, &from, 1, 0) };
        if copied == size as isize { Ok(()) } else { Err(Stuck::Fault) }
    }
}

impl Memory for Copying {
    const MAY_ALLOCATE: bool = true;

    fn read<T: Word>(&self, address: usize) -> Result<T, Stuck> {
        // SAFETY: any bytes are a `Word`.
        let mut value = [unsafe { MaybeUninit::<T>::zeroed().assume_init() }];
        Self::fill(address, &mut value).map(|()| value[0])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn probed_and_copying_reads_survive_bad_addresses() {
        // SAFETY: nothing is trusted.
        let probed = unsafe { Probed::new(Default::default()) };
        // SAFETY: a fresh mapping, which nothing else uses.
        let closed = unsafe {
            libc::mmap(
                std::ptr::null_mut(),
                PAGE,
                0,
                libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
                -1,
                0,
            )
        };
        for address in [0, 8, closed as usize, 1 << 62, usize::MAX - 3] {
            assert_eq!(probed.read::<usize>(address), Err(Stuck::Fault));
            assert_eq!(Copying.read::<usize>(address), Err(Stuck::Fault));
        }
        let word = std::hint::black_box([0x1234_5678_usize]);
        assert_eq!(probed.read(word.as_ptr() as usize), Ok(word[0]));
        assert_eq!(Copying.read(word.as_ptr() as usize), Ok(word[0]));
        assert_eq!(probed.with_copy(8, &word).read(8), Ok(word[0]));
    }

    #[test]
    fn a_guarded_read_survives_a_bad_address() {
        let memory = Guarded::new().unwrap();
        let word = std::hint::black_box(0x1234_5678_usize);
        assert_eq!(memory.read::<usize>(8), Err(Stuck::Fault));
        assert_eq!(memory.read::<usize>(usize::MAX - 7), Err(Stuck::Fault));
        assert_eq!(memory.read(&raw const word as usize), Ok(word));
    }
}
