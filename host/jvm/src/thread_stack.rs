//! How much of the current thread's stack is unused.

use std::cell::OnceCell;
use std::mem::MaybeUninit;
use std::ptr::null_mut;

thread_local! {
    static LOWEST: OnceCell<Option<usize>> = const { OnceCell::new() };
}

/// In bytes, the JVM's guard and shadow pages included.
pub(crate) fn room_left() -> Option<usize> {
    let lowest = LOWEST.with(|lowest| *lowest.get_or_init(lowest_address))?;
    (&raw const lowest as usize).checked_sub(lowest)
}

/// Whether the JDK's code can be called. A class whose initialiser overflows the stack is lost to the
/// application too.
pub(crate) fn has_room_for_java() -> bool {
    room_left() >= Some(160 << 10)
}

fn lowest_address() -> Option<usize> {
    let (mut attributes, mut address, mut size) = (MaybeUninit::uninit(), null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only if the first call has filled them in.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        let outcome = libc::pthread_attr_getstack(attributes.as_ptr(), &mut address, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        (outcome == 0).then_some(address as usize)
    }
}
