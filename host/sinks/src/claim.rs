//! Giving a new file a name that others may want too, without overwriting anything.
//!
//! A file that is still being rewritten is locked by its writer, and stays where it is. A finished
//! one makes way: `cpu.html` becomes `cpu.1.html`, that one `cpu.2.html`, and so on.

use crate::folder::Folder;
use crate::names::numbered;
use std::ffi::OsStr;
use std::io;

/// Renames `scratch` to `name` or, while that is in use, to the first numbered name that is not.
/// Returns the number.
pub(crate) fn claim(folder: &Folder, scratch: &OsStr, name: &OsStr) -> io::Result<u32> {
    for number in 0..u32::MAX {
        let wanted = numbered(name, number);
        if folder.rename_if_free(scratch, &wanted)? {
            return Ok(number);
        }
        // One that cannot be moved, such as another user's, is as good as in use.
        if make_way(folder, name, number).is_ok() && folder.rename_if_free(scratch, &wanted)? {
            return Ok(number);
        }
    }
    Err(io::ErrorKind::AlreadyExists.into())
}

/// Moves our own file from its numbered name to `name`, if the writer of that one has finished.
pub(crate) fn promote(folder: &Folder, name: &OsStr, number: u32) -> bool {
    let own = numbered(name, number);
    match folder.lock_if_unused(name) {
        Ok(Some(_lock)) => folder.exchange(&own, name).is_ok(),
        Ok(None) => false,
        Err(_) => folder.rename_if_free(&own, name).unwrap_or(false),
    }
}

/// Frees the name with this number, unless its file is in use.
fn make_way(folder: &Folder, name: &OsStr, number: u32) -> io::Result<()> {
    let wanted = numbered(name, number);
    let Some(file) = folder.lock_if_unused(&wanted)? else { return Ok(()) };
    if file.metadata()?.len() == 0 {
        return folder.remove(&wanted);
    }
    let is_free = |later: &u32| folder.stat(&numbered(name, *later)).is_err();
    let mut free = (number + 1..u32::MAX).find(is_free).unwrap_or(number);
    for later in (number + 1..free).rev() {
        let from = numbered(name, later);
        if let Ok(Some(_lock)) = folder.lock_if_unused(&from)
            && folder.rename_if_free(&from, &numbered(name, free)).unwrap_or(false)
        {
            free = later;
        }
    }
    folder.rename_if_free(&wanted, &numbered(name, free)).map(drop)
}
