//! Where the lines of a string start, so that a source text is scanned once.

use crate::jni::{Env, Object};
use crate::{Jvmti, ObjectMap};
use arc_swap::ArcSwap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// A longer string has no lines.
const MAX_UNITS: usize = 16 << 20;
/// Past this many lines in all, every string is forgotten.
const MAX_LINES: usize = 4 << 20;
const CHUNK: usize = 1 << 15;

#[derive(Default)]
pub(crate) struct Lines {
    /// The start of each line but the first, and then the string's length.
    starts: ArcSwap<ObjectMap<Vec<u32>>>,
    total: AtomicUsize,
}

impl Lines {
    /// The line, from 1, of a UTF-16 index.
    ///
    /// # Safety
    /// `text` is a `java.lang.String`.
    pub(crate) unsafe fn line_at(
        &self,
        jvmti: Jvmti,
        env: Env<'_>,
        text: Object<'_>,
        index: u32,
    ) -> Option<u32> {
        let scan = || {
            // SAFETY: by the contract.
            let starts = unsafe {
                line_starts(env.string_length(text), |from, units| {
                    env.string_region(text, from, units).ok()
                })
            }?;
            if self.total.fetch_add(starts.len(), Ordering::Relaxed) > MAX_LINES {
                self.total.store(starts.len(), Ordering::Relaxed);
                self.starts.store(Arc::default());
            }
            Some(starts)
        };
        let find = |starts: &Vec<u32>| line_in(starts, index);
        self.starts.load().with(env, text, jvmti.identity_hash(text)?, scan, find)?
    }
}

/// The line, from 1, of a UTF-16 index.
pub(super) fn line_in(starts: &[u32], index: u32) -> Option<u32> {
    let (length, starts) = starts.split_last()?;
    (index <= *length).then(|| starts.partition_point(|start| *start <= index) as u32 + 1)
}

/// `copy` gives the string's units from an index on.
pub(super) fn line_starts(
    length: usize,
    copy: impl Fn(usize, &mut [u16]) -> Option<()>,
) -> Option<Vec<u32>> {
    if length > MAX_UNITS {
        return None;
    }
    let (mut starts, mut buffer, mut previous) = (Vec::new(), vec![0; CHUNK.min(length)], 0);
    for from in (0..length).step_by(CHUNK) {
        let units = &mut buffer[..CHUNK.min(length - from)];
        copy(from, units)?;
        for (after, unit) in (from as u32 + 1..).zip(units) {
            match (previous, *unit) {
                (0x0d, 0x0a) => *starts.last_mut()? = after,
                (_, 0x0a | 0x0d) => starts.push(after),
                _ => {}
            }
            previous = *unit;
        }
    }
    starts.push(length as u32);
    Some(starts)
}
