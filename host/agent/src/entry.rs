//! The library's exported functions. No panic passes them.
#![allow(unsafe_code, reason = "exported entry points take C arguments")]

use crate::{first_copy, lifecycle, remote, tool};
use stackglot_model::notice;
use stackglot_threads::signal::is_in_signal_handler;
use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::panic::{PanicHookInfo, catch_unwind};
use std::sync::Once;

const JNI_OK: c_int = 0;
const JNI_ERR: c_int = -1;

/// Called by the JVM for `-agentpath`.
#[unsafe(no_mangle)]
unsafe extern "system" fn Agent_OnLoad(
    vm: *mut c_void,
    options: *const c_char,
    reserved: *mut c_void,
) -> c_int {
    if let Some(first) = first_copy::entry(c"Agent_OnLoad") {
        // SAFETY: it is this same function, in another copy of the library.
        return unsafe { first(vm, options, reserved) };
    }
    // SAFETY: these are this call's arguments, and the closure runs before it returns.
    let load = || unsafe {
        lifecycle::load(&enter(options), |agent| stackglot_jvm::events::connect(vm, agent))
    };
    if catch_unwind(load).unwrap_or(true) { JNI_OK } else { JNI_ERR }
}

/// Called by a running JVM, each time that it is asked to load this library.
#[unsafe(no_mangle)]
unsafe extern "system" fn Agent_OnAttach(
    vm: *mut c_void,
    options: *const c_char,
    reserved: *mut c_void,
) -> c_int {
    if let Some(first) = first_copy::entry(c"Agent_OnAttach") {
        // SAFETY: it is this same function, in another copy of the library.
        return unsafe { first(vm, options, reserved) };
    }
    // SAFETY: these are this call's arguments, and the closure runs before it returns.
    let attach = || unsafe {
        remote::attach(&enter(options), |agent| stackglot_jvm::events::connect(vm, agent))
    };
    catch_unwind(attach).ok();
    // After an error the JVM would unload the library, which may have threads by now.
    JNI_OK
}

/// # Safety
/// `options` is null or a C string.
unsafe fn enter(options: *const c_char) -> String {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| std::panic::set_hook(Box::new(report)));
    // SAFETY: by the contract.
    let options = if options.is_null() { c"" } else { unsafe { CStr::from_ptr(options) } };
    options.to_string_lossy().into_owned()
}

/// The code that signal handlers run is written not to panic. Should it, the report takes no lock.
fn report(panic: &PanicHookInfo<'_>) {
    if is_in_signal_handler() {
        let text = b"stackglot: internal error while taking a sample\n";
        rustix::io::write(rustix::stdio::stderr(), text).ok();
    } else {
        notice(format_args!("internal error: {panic}"));
    }
}

/// Called by the `stackglot` command, for work that needs the sandbox. Gives the exit code.
#[unsafe(no_mangle)]
unsafe extern "C" fn stackglot_tool(count: c_int, arguments: *const *const c_char) -> c_int {
    // SAFETY: the command passes `count` C strings.
    let argument =
        |index| OsStr::from_bytes(unsafe { CStr::from_ptr(*arguments.add(index)) }.to_bytes());
    let arguments = (0..count as usize).map(|index| argument(index).to_owned()).collect();
    catch_unwind(|| tool::run(arguments)).unwrap_or(1)
}
