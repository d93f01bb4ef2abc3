//! A stack of our own, for running Wasm on a thread whose stack may be nearly full.
//!
//! Code on it must not call the JVM, which would misjudge how much stack is left.
#![allow(unsafe_code, reason = "maps memory and switches stacks")]

use crate::address_space::Claim;
use crate::engine::WASM_STACK;
use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};
use std::cell::Cell;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{ptr, thread};

/// Beyond Wasm's share: host calls, and any signal handler that interrupts them.
const SIZE: usize = WASM_STACK + (256 << 10);
/// A multiple of every page size.
const GUARD: usize = 64 << 10;

thread_local!(static INTRODUCED: Cell<bool> = const { Cell::new(false) });

/// Comes before Wasm runs on a thread's own stack. The error is a clause about the plugin.
#[inline]
pub(crate) fn prepare_thread() -> Result<(), String> {
    if !INTRODUCED.get() {
        SideStack::new()?.prepare_thread();
    }
    Ok(())
}

pub(crate) struct SideStack {
    mapping: *mut c_void,
    _claim: Claim,
}

// SAFETY: the value owns its mapping, and nothing is kept there between calls of `run`.
unsafe impl Send for SideStack {}

impl SideStack {
    /// The error is a clause about the plugin.
    pub(crate) fn new() -> Result<Self, String> {
        let claim = Claim::new(GUARD + SIZE)?;
        Self::map(claim).map_err(|error| format!("it cannot be given a stack: {error}"))
    }

    fn map(claim: Claim) -> rustix::io::Result<Self> {
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE | MapFlags::STACK;
        // SAFETY: a new mapping, at an address that the kernel chooses.
        let mapping = unsafe {
            mm::mmap_anonymous(ptr::null_mut(), GUARD + SIZE, ProtFlags::empty(), flags)
        }?;
        let stack = Self { mapping, _claim: claim };
        // SAFETY: the range is the upper part of that mapping.
        unsafe { mm::mprotect(stack.base(), SIZE, MprotectFlags::READ | MprotectFlags::WRITE) }?;
        Ok(stack)
    }

    /// Runs `work` on this stack. The error is a panic.
    #[inline]
    pub(crate) fn run<R>(&mut self, work: impl FnOnce() -> R) -> thread::Result<R> {
        if !INTRODUCED.get() {
            self.prepare_thread();
        }
        // SAFETY: the range is page-aligned and writable, has a guard below it, and is borrowed
        // exclusively. No panic unwinds out of the callback.
        unsafe { psm::on_stack(self.base().cast(), SIZE, || catch_unwind(AssertUnwindSafe(work))) }
    }

    /// At a thread's first call, Wasmtime gives it a 256 KiB signal stack for life, even with signals
    /// off, unless it finds one as large. So this stack poses as one for that moment, and the thread
    /// is left as it was.
    #[cold]
    fn prepare_thread(&mut self) {
        INTRODUCED.set(true);
        let ours = libc::stack_t { ss_sp: self.base(), ss_flags: 0, ss_size: SIZE };
        let mut theirs = ours;
        // SAFETY: the memory is writable and idle, so a signal handler may use it until the
        // thread's own setting is put back below.
        if unsafe { libc::sigaltstack(&ours, &mut theirs) } == 0 {
            wasmtime::Engine::tls_eager_initialize();
            // SAFETY: this is the setting that the kernel has just reported.
            unsafe { libc::sigaltstack(&theirs, ptr::null_mut()) };
        }
    }

    fn base(&self) -> *mut c_void {
        self.mapping.wrapping_byte_add(GUARD)
    }
}

impl Drop for SideStack {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and nothing runs on it.
        let _ = unsafe { mm::munmap(self.mapping, GUARD + SIZE) };
    }
}
