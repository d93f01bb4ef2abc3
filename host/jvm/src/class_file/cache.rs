//! Bounds the memory of the class files that have been read.

use super::ClassVersion;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// Past this many bytes, the oldest files that no capture holds are dropped.
const USUAL_BYTES: usize = 8 << 20;
/// Past this many, so are those that are held.
const MAX_BYTES: usize = 32 << 20;
/// For the bookkeeping of each file.
const OVERHEAD: usize = 512;

#[derive(Default)]
pub(super) struct Cache(Mutex<State>);

#[derive(Default)]
struct State {
    /// Those that have a file, with its cost, oldest first.
    versions: VecDeque<(Arc<ClassVersion>, usize)>,
    bytes: usize,
}

impl Cache {
    pub(super) fn insert(&self, version: &Arc<ClassVersion>, file: &Arc<[u8]>) {
        let mut state = self.0.lock();
        if version.cached_file().is_none() {
            // The new file stays, whatever its size, since a plugin asks again for each method.
            let cost = file.len() + OVERHEAD;
            state.bytes += cost;
            state.trim();
            *version.file.lock() = Some(file.clone());
            state.versions.push_back((version.clone(), cost));
        }
    }

    /// For when a capture has let go of its files.
    pub(super) fn trim(&self) {
        self.0.lock().trim();
    }
}

impl State {
    fn trim(&mut self) {
        let mut index = 0;
        while self.bytes > USUAL_BYTES
            && let Some((version, cost)) = self.versions.get(index)
        {
            if self.bytes <= MAX_BYTES && version.holds.load(Ordering::Acquire) > 0 {
                index += 1;
                continue;
            }
            *version.file.lock() = None;
            self.bytes -= cost;
            self.versions.remove(index);
        }
    }
}
