//! Where this library starts when the sandbox runs it as a program, to compile a plugin.
#![allow(unsafe_code, reason = "a process's entry point")]

use std::arch::naked_asm;

/// The ELF entry point, by `build.rs`. Nothing has called it, so the stack is not yet as a function
/// expects it.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn stackglot_compiler() -> ! {
    #[cfg(target_arch = "x86_64")]
    naked_asm!("and rsp, -16", "call {}", sym main);
    #[cfg(target_arch = "aarch64")]
    naked_asm!("bl {}", sym main);
}

unsafe extern "C" fn main() -> ! {
    // SAFETY: the process has only just started.
    unsafe { stackglot_sandbox::run_compiler() }
}
