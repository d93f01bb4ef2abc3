//! `malloc`, with a reserve behind it.
//!
//! An application can use up its address space, catch the error and go on. Rust would abort the
//! process at the agent's next allocation, so that comes from the reserve.
#![allow(unsafe_code, reason = "implements an allocator")]

use linked_list_allocator::Heap;
use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

const RESERVE: usize = 16 << 20;

/// Where no allocation can be.
const NOWHERE: usize = usize::MAX - RESERVE;

#[global_allocator]
static ALLOCATOR: Allocator =
    Allocator { start: AtomicUsize::new(NOWHERE), reserve: Mutex::new(Heap::empty()) };

/// Sets the reserve aside. It takes address space, and no memory until it is used.
pub(super) fn reserve() {
    let mut reserve = ALLOCATOR.reserve();
    // SAFETY: the size is not zero, and the heap is given the block once, for good.
    unsafe {
        if reserve.size() == 0
            && let Some(start) = NonNull::new(System.alloc(Layout::new::<[u8; RESERVE]>()))
        {
            reserve.init(start.as_ptr(), RESERVE);
            ALLOCATOR.start.store(start.addr().get(), Relaxed);
        }
    }
}

struct Allocator {
    start: AtomicUsize,
    /// This lock, unlike `parking_lot`'s, never allocates.
    reserve: Mutex<Heap>,
}

impl Allocator {
    #[cold]
    fn reserve(&self) -> MutexGuard<'_, Heap> {
        self.reserve.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    fn is_reserved(&self, block: *mut u8) -> bool {
        (block as usize).wrapping_sub(self.start.load(Relaxed)) < RESERVE
    }

    #[cold]
    fn take(&self, layout: Layout) -> *mut u8 {
        self.reserve().allocate_first_fit(layout).map_or(ptr::null_mut(), NonNull::as_ptr)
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
                self.reserve().deallocate(NonNull::new_unchecked(block), layout)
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
