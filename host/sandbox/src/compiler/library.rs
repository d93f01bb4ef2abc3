//! The command that runs this very library as a program: the dynamic loader, given its file.
#![allow(unsafe_code, reason = "asks the dynamic loader where libraries are")]

use super::process::{Command, above_stdio};
use std::ffi::{CStr, CString, OsStr};
use std::fs::{self, File};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

static LIBRARY: OnceLock<OwnedFd> = OnceLock::new();

/// Opens the library's file for good, since an upgrade may replace it before a plugin is compiled.
pub(crate) fn keep_open() -> io::Result<&'static OwnedFd> {
    if let Some(library) = LIBRARY.get() {
        return Ok(library);
    }
    let path = mapped_path()?;
    let file = File::open(&path);
    // The kernel marks the path of a file that has been replaced, so this shows that it was not.
    if path.as_os_str().as_bytes().ends_with(b" (deleted)") || mapped_path()? != path {
        return Err(io::Error::other("the agent library has been deleted or replaced"));
    }
    let file = above_stdio(file?.into())?;
    Ok(LIBRARY.get_or_init(|| file))
}

pub(super) fn command() -> io::Result<Command> {
    let library = keep_open()?.as_fd();
    // The JVM's launcher may have found these by a search path of its own.
    let folders = [c"gnu_get_libc_version", c"_Unwind_Resume"].into_iter().filter_map(|symbol| {
        let file = Path::new(OsStr::from_bytes(file_defining(symbol)?.to_bytes()));
        Some(file.parent()?.as_os_str().as_bytes())
    });
    let folders = folders.collect::<Vec<_>>().join(&b':');
    let loader = file_defining(c"__tls_get_addr");
    Ok(Command {
        program: loader.ok_or_else(|| io::Error::other("there is no dynamic loader"))?,
        arguments: vec![
            c"stackglot-compiler".into(),
            c"--library-path".into(),
            CString::new(folders)?,
            CString::new(format!("/proc/self/fd/{}", library.as_raw_fd()))?,
        ],
        inherited: library,
    })
}

fn mapped_path() -> io::Result<PathBuf> {
    let here = mapped_path as *const () as usize;
    let path_if_here = |line: &[u8]| {
        let mut columns = line.splitn(6, |byte| *byte == b' ');
        let (start, end) = str::from_utf8(columns.next()?).ok()?.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        let path = OsStr::from_bytes(columns.nth(4)?.trim_ascii_start());
        range.contains(&here).then(|| PathBuf::from(path))
    };
    let path = fs::read("/proc/self/maps")?.split(|byte| *byte == b'\n').find_map(path_if_here);
    path.ok_or_else(|| io::Error::other("the agent library is not in /proc/self/maps"))
}

/// For a symbol of a library that this one needs.
fn file_defining(symbol: &CStr) -> Option<&'static CStr> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` fills `info` when it succeeds, and the name lasts while that library is
    // loaded, which is as long as this one is.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, symbol.as_ptr());
        let is_found = libc::dladdr(address, info.as_mut_ptr()) != 0;
        is_found.then(|| CStr::from_ptr(info.assume_init().dli_fname))
    }
}
