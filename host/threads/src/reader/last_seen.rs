//! Each platform thread's frames when it was last read, which hold until it runs again. Most threads of
//! a server have not run since someone last asked.

use super::Clock;
use parking_lot::Mutex;
use stackglot_model::{Cache, Capture, HostFrame};
use std::sync::LazyLock;

/// A deeper stack is walked each time.
const MAX_FRAMES: usize = 512;

/// By thread id.
static LAST_SEEN: LazyLock<Mutex<Cache<i64, Option<Seen>, 8192>>> = LazyLock::new(Mutex::default);

#[derive(Clone)]
struct Seen {
    clock: Clock,
    /// The serial number of the frames' table of methods.
    methods: u64,
    frames: Vec<HostFrame>,
    is_whole: bool,
}

pub(super) fn clock(thread: i64) -> Option<Clock> {
    LAST_SEEN.lock().entry(thread).as_ref().map(|seen| seen.clock)
}

pub(super) fn forget_all() {
    *LAST_SEEN.lock() = Cache::default();
}

/// Gives the capture its frames, if at least `limit` of them, or all, are known.
pub(super) fn restore(capture: &mut Capture, clock: Clock, limit: usize) -> bool {
    let mut all = LAST_SEEN.lock();
    let Some(seen) = all.entry(capture.thread.id).as_ref().filter(|seen| {
        (seen.clock, seen.methods) == (clock, capture.methods.serial())
            && (seen.is_whole || seen.frames.len() >= limit)
    }) else {
        return false;
    };
    capture.frames = seen.frames[..seen.frames.len().min(limit)].to_vec();
    capture.is_whole = seen.is_whole && seen.frames.len() <= limit;
    true
}

pub(super) fn save(capture: &Capture, clock: Clock) {
    let Capture { thread, methods, frames, is_whole, .. } = capture;
    *LAST_SEEN.lock().entry(thread.id) = (frames.len() <= MAX_FRAMES).then(|| Seen {
        clock,
        methods: methods.serial(),
        frames: frames.clone(),
        is_whole: *is_whole,
    });
}
