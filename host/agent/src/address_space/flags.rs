//! The JVM's `-XX` flags, from VMStructs, before the agent is connected to it.
#![allow(unsafe_code, reason = "reads the JVM's table of flags")]

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr;

unsafe extern "C" {
    fn dlsym(library: *mut c_void, name: *const c_char) -> *const usize;
}

/// For a flag whose type is `size_t` or `uintx`.
pub(super) fn size(name: &str) -> Option<usize> {
    // SAFETY: the JVM has given the address, and such a flag is one word.
    address_of(name).map(|address| unsafe { word(address) })
}

pub(super) fn is_on(name: &str) -> bool {
    // SAFETY: the JVM has given the address, and every flag has at least one byte.
    address_of(name).is_some_and(|address| unsafe { *(address as *const u8) } != 0)
}

fn address_of(name: &str) -> Option<usize> {
    let field = |name, column| flag_column("Struct", Some(name), column);
    let (name_offset, value_offset) = (field("_name", "Offset")?, field("_addr", "Offset")?);
    let size = flag_column("Type", None, "Size")?;
    // SAFETY: the JVM has said where its table of flags is, how long, and where its columns are.
    unsafe {
        let (first, count) =
            (word(field("flags", "Address")?), word(field("numFlags", "Address")?));
        let mut flags = (first..).step_by(size).take(count);
        Some(word(flags.find(|flag| text(flag + name_offset) == Some(name))? + value_offset))
    }
}

/// One column of what a table says about the type `JVMFlag`, or about a field of it.
fn flag_column(table: &str, field: Option<&str>, column: &str) -> Option<usize> {
    let offset = |column: &str| variable(&format!("{table}Entry{column}Offset"));
    let first = variable(&format!("{table}s")).filter(|address| *address != 0)?;
    let (type_name, column) = (offset("TypeName")?, offset(column)?);
    for entry in (first..).step_by(variable(&format!("{table}EntryArrayStride"))?) {
        // SAFETY: the JVM has said where these columns are, and a null name ends the table.
        unsafe {
            if text(entry + type_name)? == "JVMFlag"
                && (field.is_none() || text(entry + offset("FieldName")?) == field)
            {
                return Some(word(entry + column));
            }
        }
    }
    None
}

fn variable(name: &str) -> Option<usize> {
    let name = CString::new(format!("gHotSpotVM{name}")).ok()?;
    // SAFETY: null stands for all global libraries, and every `gHotSpotVM` symbol is one word.
    unsafe { dlsym(ptr::null_mut(), name.as_ptr()).as_ref().copied() }
}

/// # Safety
/// `address` holds a word.
unsafe fn word(address: usize) -> usize {
    // SAFETY: by the contract.
    unsafe { *(address as *const usize) }
}

/// # Safety
/// `address` holds null or a pointer to a static C string.
unsafe fn text(address: usize) -> Option<&'static str> {
    // SAFETY: by the contract.
    unsafe {
        let text = word(address) as *const c_char;
        if text.is_null() { None } else { CStr::from_ptr(text).to_str().ok() }
    }
}
