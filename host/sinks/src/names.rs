//! The names of a sink's other files. Each keeps the extension, so that it opens as the first does.

use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, RandomState};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// `captures.2.jsonl`, for the file before the one before `captures.jsonl`.
pub(crate) fn numbered(name: &OsStr, number: u32) -> OsString {
    if number == 0 { name.to_owned() } else { with_infix(name, &format!(".{number}")) }
}

/// Where the file with this number is. Those of a link are beside its target.
pub(crate) fn numbered_path(path: &Path, number: u32) -> PathBuf {
    let target = (number > 0 && path.is_symlink()).then(|| path.canonicalize().ok()).flatten();
    let path = target.as_deref().unwrap_or(path);
    path.with_file_name(numbered(path.file_name().unwrap_or_default(), number))
}

/// `cpu-20260102T030405Z.html`, for a window of `cpu.html`.
pub(crate) fn timed(name: &OsStr, time: SystemTime, with_milliseconds: bool) -> OsString {
    let format = if with_milliseconds { "-%Y%m%dT%H%M%S.%3fZ" } else { "-%Y%m%dT%H%M%SZ" };
    let time = jiff::Timestamp::try_from(time).unwrap_or_default();
    with_infix(name, &time.strftime(format).to_string())
}

/// What [`timed`] and [`numbered`] have added to a name.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    /// It sorts the oldest first, and is empty without windows.
    pub(crate) time: String,
    pub(crate) number: u32,
}

/// Nothing if `other` is not a name that a sink makes of `name`.
pub(crate) fn position(name: &OsStr, other: &OsStr, has_windows: bool) -> Option<Position> {
    let (stem, extension) = split(name);
    let infix = other.as_bytes().strip_prefix(stem)?.strip_suffix(extension)?;
    let infix = str::from_utf8(infix).ok()?;
    let (time, suffix) = if has_windows { infix.split_once('Z')? } else { ("", infix) };
    let number = match suffix {
        "" => 0,
        _ => suffix.strip_prefix('.').filter(|n| !n.starts_with(['0', '+']))?.parse().ok()?,
    };
    let shape = time.replace(|c: char| c.is_ascii_digit(), "0");
    (!has_windows || matches!(&*shape, "-00000000T000000" | "-00000000T000000.000"))
        .then(|| Position { time: time.to_owned(), number })
}

/// What all the names that are made of `name` start with.
pub(crate) fn stem(name: &OsStr) -> &[u8] {
    split(name).0
}

/// A new name for a file that is not whole yet.
pub(crate) fn scratch() -> OsString {
    format!(".stackglot-{:016x}.tmp", RandomState::new().hash_one(())).into()
}

pub(crate) fn is_scratch(name: &OsStr) -> bool {
    let digits = name.to_str().and_then(|n| n.strip_prefix(".stackglot-")?.strip_suffix(".tmp"));
    digits.is_some_and(|digits| digits.len() == 16 && u64::from_str_radix(digits, 16).is_ok())
}

fn with_infix(name: &OsStr, infix: &str) -> OsString {
    let (stem, extension) = split(name);
    OsString::from_vec([stem, infix.as_bytes(), extension].concat())
}

fn split(name: &OsStr) -> (&[u8], &[u8]) {
    let name = name.as_bytes();
    let last_dot = name.iter().rposition(|&byte| byte == b'.').filter(|&dot| dot > 0);
    let end = name.strip_suffix(b".pb.gz").map(<[u8]>::len).or(last_dot);
    name.split_at(end.unwrap_or(name.len()))
}
