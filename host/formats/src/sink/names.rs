//! The names of a sink's other files. Each keeps the extension, so that it opens as the first does.

use std::cmp::Reverse;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::time::SystemTime;

/// `captures.2.jsonl`, for the file before the one before `captures.jsonl`.
pub(super) fn numbered(name: &OsStr, number: u32) -> OsString {
    if number == 0 { name.to_owned() } else { with_infix(name, &format!(".{number}")) }
}

/// `cpu-20260102T030405Z.html`, for a window of `cpu.html`.
pub(super) fn timed(name: &OsStr, time: SystemTime, with_milliseconds: bool) -> OsString {
    let format = if with_milliseconds { "-%Y%m%dT%H%M%S.%3fZ" } else { "-%Y%m%dT%H%M%SZ" };
    let time = jiff::Timestamp::try_from(time).unwrap_or_default();
    with_infix(name, &time.strftime(format).to_string())
}

/// If [`timed`] could have made `other` of `name`, perhaps with [`numbered`] after it: a key that
/// sorts the oldest first.
pub(super) fn window_order(name: &OsStr, other: &OsStr) -> Option<(String, Reverse<u32>)> {
    let (stem, extension) = split(name);
    let infix = other.as_bytes().strip_prefix(stem)?.strip_suffix(extension)?;
    let (time, number) = str::from_utf8(infix).ok()?.split_once('Z')?;
    let number = if number.is_empty() { 0 } else { number.strip_prefix('.')?.parse().ok()? };
    let shape = time.replace(|c: char| c.is_ascii_digit(), "0");
    matches!(&*shape, "-00000000T000000" | "-00000000T000000.000")
        .then(|| (time.to_owned(), Reverse(number)))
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
