//! Buffers of raw frames, which go round between the application's threads and the worker.
//!
//! Fresh memory costs a capture more than its walk does, in page faults and in the allocator.

use crossbeam_queue::ArrayQueue;
use stackglot_model::HostFrame;
use std::cell::Cell;
use std::sync::LazyLock;

/// How many buffers wait for their next use.
pub(crate) const SPARES: usize = 4096;
/// In frames: what a new buffer holds, and the most that is kept.
const FIRST_CAPACITY: usize = 128;
const MAX_CAPACITY: usize = 512;

static POOL: LazyLock<ArrayQueue<Vec<HostFrame>>> = LazyLock::new(|| ArrayQueue::new(SPARES));

thread_local! {
    /// From this thread's last walk, if that was not captured.
    static OWN: Cell<Vec<HostFrame>> = const { Cell::new(Vec::new()) };
}

/// An empty buffer.
#[inline]
pub(crate) fn take() -> Vec<HostFrame> {
    let own = OWN.try_with(Cell::take).ok().filter(|own| own.capacity() > 0);
    own.or_else(|| POOL.pop()).unwrap_or_else(|| Vec::with_capacity(FIRST_CAPACITY))
}

/// Keeps a buffer for this thread's next walk.
#[inline]
pub(crate) fn give_back(mut buffer: Vec<HostFrame>) {
    if (1..=MAX_CAPACITY).contains(&buffer.capacity()) {
        buffer.clear();
        OWN.try_with(|own| own.set(buffer)).ok();
    }
}

/// Frees the spares, once captures have stopped.
pub(crate) fn shrink() {
    if let Some(pool) = LazyLock::get(&POOL) {
        while pool.pop().is_some() {}
    }
}

/// Keeps a capture's buffer for any thread's walk.
pub(crate) fn recycle(mut buffer: Vec<HostFrame>) {
    if (1..=MAX_CAPACITY).contains(&buffer.capacity()) {
        buffer.clear();
        POOL.push(buffer).ok();
    }
}
