//! Finds a copy of this library that the process has loaded earlier. Only the first one runs: two would
//! clash over the hook class, and each would take the other's exceptions and threads for the application's.
#![allow(unsafe_code, reason = "it asks the dynamic linker")]

use std::ffi::{CStr, CString, c_char, c_int, c_void};

/// `Agent_OnLoad` or `Agent_OnAttach`.
pub(crate) type Entry = unsafe extern "system" fn(*mut c_void, *const c_char, *mut c_void) -> c_int;

/// Every version of the library exports this, and no other library does.
const MARK: &CStr = c"stackglot_tool";

/// That entry point of the first copy, unless this is the first.
pub(crate) fn entry(name: &CStr) -> Option<Entry> {
    let mut paths: Vec<CString> = Vec::new();
    // SAFETY: the callback is given this vector.
    unsafe { libc::dl_iterate_phdr(Some(add_until_own), (&raw mut paths).cast()) };
    paths.iter().find_map(|path| {
        // SAFETY: `RTLD_NOLOAD` runs no code. The handle of a copy stays open, and its symbol is an `Entry`.
        unsafe {
            let library = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            (!library.is_null()).then_some(())?;
            if libc::dlsym(library, MARK.as_ptr()).is_null() {
                libc::dlclose(library);
                return None;
            }
            std::mem::transmute::<*mut c_void, Option<Entry>>(libc::dlsym(library, name.as_ptr()))
        }
    })
}

/// Libraries come in the order in which they were loaded.
unsafe extern "C" fn add_until_own(
    library: *mut libc::dl_phdr_info,
    _: usize,
    paths: *mut c_void,
) -> c_int {
    // SAFETY: the linker passes a library with its name and headers, and the vector that it was given.
    unsafe {
        let library = &*library;
        let own = (MARK.as_ptr() as u64).wrapping_sub(library.dlpi_addr);
        let headers = std::slice::from_raw_parts(library.dlpi_phdr, library.dlpi_phnum.into());
        if headers.iter().any(|header| own.wrapping_sub(header.p_vaddr) < header.p_memsz) {
            return 1;
        }
        let path = CStr::from_ptr(library.dlpi_name);
        // The program itself has none.
        if !path.is_empty() {
            (*paths.cast::<Vec<CString>>()).push(path.to_owned());
        }
    }
    0
}
