use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::ptr::{null, null_mut};

pub(crate) type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// The address of the signal's handler.
pub fn handler_of(signal: c_int) -> usize {
    // SAFETY: zero bytes are a `sigaction`, and the call only fills it.
    unsafe {
        let mut current: libc::sigaction = zeroed();
        libc::sigaction(signal, null(), &mut current);
        current.sa_sigaction
    }
}

pub(crate) fn blocked_signals() -> libc::sigset_t {
    // SAFETY: zero bytes are a set, and the call only fills it.
    unsafe {
        let mut mask = zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, null(), &mut mask);
        mask
    }
}

pub(crate) fn has_signal(set: &libc::sigset_t, signal: c_int) -> bool {
    // SAFETY: the call reads one set.
    unsafe { libc::sigismember(set, signal) == 1 }
}

/// Installs a handler for good, unless someone else has one. Says whether it is in place. It runs on the
/// thread's alternate stack if there is one, since Go code, for one, has no room on its own.
pub fn install_handler(signal: c_int, handler: Handler) -> bool {
    if handler_of(signal) == libc::SIG_DFL {
        // SAFETY: zero bytes are a `sigaction`, and the handler has the form that the flags name.
        unsafe {
            let mut action: libc::sigaction = zeroed();
            (action.sa_sigaction, action.sa_flags) =
                (handler as usize, libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK);
            // Another profiler's signal waits, and so finds the application's code and not ours.
            libc::sigfillset(&mut action.sa_mask);
            for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE] {
                libc::sigdelset(&mut action.sa_mask, fault);
            }
            libc::sigaction(signal, &action, null_mut());
        }
    }
    handler_of(signal) == handler as usize
}
