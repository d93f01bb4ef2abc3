//! `malloc`, with a reserve behind it.
//!
//! An application can use up its address space, catch the error and go on. Rust would abort the
//! process at the agent's next allocation, so that comes from the reserve.
#![allow(unsafe_code, reason = "implements an allocator")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

const RESERVE: usize = 16 << 20;
const MAX_ALIGN: usize = 4096;
/// Where no allocation can be.
const NOWHERE: usize = usize::MAX - RESERVE;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator::new();

/// Sets the reserve aside. It takes address space, and no memory until it is used.
pub(super) fn reserve() {
    ALLOCATOR.reserve();
}

struct Allocator {
    start: AtomicUsize,
    /// This lock, unlike `parking_lot`'s, never allocates.
    blocks: Mutex<Blocks>,
}

/// The size of each is a power of two.
struct Blocks {
    /// The bytes of the reserve that have been made into blocks.
    used: usize,
    /// For each power, the first free block or 0. A free block starts with the address of the next.
    free: [usize; RESERVE.ilog2() as usize + 1],
}

fn power(layout: Layout) -> usize {
    layout.size().max(layout.align()).max(size_of::<usize>()).next_power_of_two().ilog2() as usize
}

impl Allocator {
    const fn new() -> Self {
        Self {
            start: AtomicUsize::new(NOWHERE),
            blocks: Mutex::new(Blocks { used: 0, free: [0; _] }),
        }
    }

    fn reserve(&self) {
        let _blocks = self.blocks.lock();
        if self.start.load(Relaxed) == NOWHERE {
            // SAFETY: the size is not zero, and the alignment is a power of two.
            let start =
                unsafe { System.alloc(Layout::from_size_align_unchecked(RESERVE, MAX_ALIGN)) };
            self.start.store(if start.is_null() { NOWHERE } else { start as usize }, Relaxed);
        }
    }

    #[inline]
    fn is_reserved(&self, block: *mut u8) -> bool {
        (block as usize).wrapping_sub(self.start.load(Relaxed)) < RESERVE
    }

    #[cold]
    fn take(&self, layout: Layout) -> *mut u8 {
        let blocks = &mut *self.blocks.lock().unwrap_or_else(PoisonError::into_inner);
        let (start, power) = (self.start.load(Relaxed), power(layout));
        if start == NOWHERE || layout.align() > MAX_ALIGN || power >= blocks.free.len() {
            return ptr::null_mut();
        }
        if let block @ 1.. = blocks.free[power] {
            // SAFETY: `give_back` wrote this word, and nobody has had the block since.
            blocks.free[power] = unsafe { *(block as *const usize) };
            return block as *mut u8;
        }
        let offset = blocks.used.next_multiple_of(MAX_ALIGN.min(1 << power));
        if offset + (1 << power) > RESERVE {
            return ptr::null_mut();
        }
        blocks.used = offset + (1 << power);
        (start + offset) as *mut u8
    }

    /// # Safety
    /// `take` gave the block for this layout, and it is no longer used.
    #[cold]
    unsafe fn give_back(&self, block: *mut u8, layout: Layout) {
        let mut blocks = self.blocks.lock().unwrap_or_else(PoisonError::into_inner);
        let first = &mut blocks.free[power(layout)];
        // SAFETY: every block has the size and the alignment of a word, at least.
        unsafe { block.cast::<usize>().write(*first) };
        *first = block as usize;
    }
}

// SAFETY: a block comes from `System` or from the reserve, and its address says which gets it back.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the contract is the same.
        let block = unsafe { System.alloc(layout) };
        if block.is_null() { self.take(layout) } else { block }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the contract is the same, and a block from `take` has the layout's size.
        unsafe {
            let mut block = System.alloc_zeroed(layout);
            if block.is_null() {
                block = self.take(layout);
                if !block.is_null() {
                    block.write_bytes(0, layout.size());
                }
            }
            block
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block goes back where it came from.
        unsafe {
            if self.is_reserved(block) {
                self.give_back(block, layout)
            } else {
                System.dealloc(block, layout)
            }
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: by the contract, the new layout is valid. A failure leaves the block as it was.
        unsafe {
            if !self.is_reserved(block) {
                let resized = System.realloc(block, layout, size);
                if !resized.is_null() {
                    return resized;
                }
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}
