//! A file that is given as `jsonl`: it may be in gzip, or in another format altogether.

use flate2::bufread::MultiGzDecoder;
use prost::encoding::decode_varint;
use stackglot_policy::Format;
use std::io::{self, BufRead, BufReader, Read};

const BUFFER_SIZE: usize = 256 << 10;
const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

/// A file's content, with any gzip undone.
pub struct Input<'a> {
    /// From its first byte.
    pub content: Box<dyn BufRead + 'a>,
    /// What it looks like, if that is a format other than `jsonl`.
    pub other_format: Option<Format>,
}

impl<'a> Input<'a> {
    /// Waits for no more than the first bytes that a pipe gives.
    pub fn new(file: impl Read + 'a) -> io::Result<Self> {
        let mut content: Box<dyn BufRead> = Box::new(BufReader::with_capacity(BUFFER_SIZE, file));
        if content.fill_buf()?.starts_with(GZIP_MAGIC) {
            content = Box::new(BufReader::with_capacity(BUFFER_SIZE, MultiGzDecoder::new(content)));
        }
        let other_format = identify(content.fill_buf()?);
        Ok(Self { content, other_format })
    }
}

fn identify(head: &[u8]) -> Option<Format> {
    let text = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head).trim_ascii_start();
    let starts_with = |start: &str| {
        text.get(..start.len()).is_some_and(|found| found.eq_ignore_ascii_case(start.as_bytes()))
    };
    if head.starts_with(b"FLR\0") {
        Some(Format::Jfr)
    } else if starts_with("<!doctype html") || starts_with("<html") {
        Some(Format::Flame)
    } else if is_pprof(head) {
        Some(Format::Pprof)
    } else {
        is_folded(text).then_some(Format::Folded)
    }
}

/// It has no magic number, so this looks for bytes that no text has, in fields that a profile has.
fn is_pprof(head: &[u8]) -> bool {
    let mut rest = head;
    let mut skip_field = || {
        let tag = decode_varint(&mut rest).ok()?;
        match (tag >> 3, tag & 7) {
            (1..=6 | 11 | 13, 2) => {
                let length = decode_varint(&mut rest).ok()?.try_into().ok()?;
                rest.split_off(..length).map(drop)
            }
            (7..=10 | 12..=15, 0) => decode_varint(&mut rest).ok().map(drop),
            _ => None,
        }
    };
    (0..3).all(|_| skip_field().is_some()) && head.iter().any(|&byte| byte < b'\t')
}

fn is_folded(text: &[u8]) -> bool {
    let line = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let parts = str::from_utf8(line).ok().and_then(|line| line.trim_end().rsplit_once(' '));
    parts.is_some_and(|(stack, count)| stack.contains(';') && count.parse::<u64>().is_ok())
}
