//! The names of a sink's other files. Each keeps the extension, so that it opens as the first does.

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

/// Whether [`timed`] could have made `other` of `name`.
pub(super) fn is_timed(name: &OsStr, other: &OsStr) -> bool {
    let (stem, extension) = split(name);
    let infix = other.as_bytes().strip_prefix(stem).and_then(|rest| rest.strip_suffix(extension));
    let shape = infix.into_iter().flatten().map(|&c| if c.is_ascii_digit() { b'0' } else { c });
    matches!(&shape.collect::<Vec<_>>()[..], b"-00000000T000000Z" | b"-00000000T000000.000Z")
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
