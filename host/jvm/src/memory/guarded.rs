//! Calls `SafeFetchN` where the processor checks the targets of branches.
//!
//! HotSpot calls it directly, so it has no landing pad, and a call through a pointer would end the JVM. A return
//! needs none. That costs one mispredicted branch.

use super::Fetch;
use std::sync::atomic::{AtomicUsize, Ordering};

const HWCAP2_BTI: libc::c_ulong = 1 << 17;
/// `bti c` and `paciasp`, with which a compiler begins a function that may be called through a pointer.
const LANDING_PADS: [u32; 2] = [0xd503_245f, 0xd503_233f];

static TARGET: AtomicUsize = AtomicUsize::new(0);

/// # Safety
/// `exported` is the address of a function in the same library as `fetch`.
pub(super) unsafe fn callable(fetch: Fetch, exported: usize) -> Fetch {
    // SAFETY: the first call only reads what the kernel has told the process, and code can be read.
    let is_guarded = unsafe {
        libc::getauxval(libc::AT_HWCAP2) & HWCAP2_BTI != 0
            && LANDING_PADS.contains(&(exported as *const u32).read())
    };
    TARGET.store(fetch as usize, Ordering::Release);
    if is_guarded { by_return } else { fetch }
}

// SAFETY: it changes only the two registers that are kept for veneers, and leaves the rest to the target.
#[unsafe(naked)]
extern "C" fn by_return(_: usize, _: usize) -> usize {
    std::arch::naked_asm!(
        "hint 34",
        "adrp x16, {target}",
        "ldr x16, [x16, :lo12:{target}]",
        "mov x17, x30",
        // The processor's own stack of returns must stay in step.
        "bl 3f",
        "2: b 2b",
        "3: mov x30, x17",
        "ret x16",
        target = sym TARGET,
    )
}
