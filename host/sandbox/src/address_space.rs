//! The plugins' share of the address space, where `RLIMIT_AS` bounds it.
//!
//! What is only reserved counts against that limit too, and the JVM needs the rest to start threads.

use rustix::process::{Resource, getrlimit};
use std::fs::File;
use std::io::Read;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// All claims together get one part in this many of what would be free without them.
const PARTS: usize = 4;

static CLAIMED: AtomicUsize = AtomicUsize::new(0);

/// A clause about the plugin that has to do without.
#[derive(Debug, thiserror::Error)]
#[error(
    "it needs {} MiB of address space, and with {} MiB free under `ulimit -v` that is more than \
     plugins may take; raise the limit",
    .needed.div_ceil(1 << 20),
    .free >> 20
)]
pub(crate) struct NoRoom {
    needed: usize,
    free: usize,
}

impl From<NoRoom> for String {
    fn from(error: NoRoom) -> Self {
        error.to_string()
    }
}

/// The right to map so many bytes, until it is dropped.
#[derive(Default)]
pub(crate) struct Claim(usize);

impl Claim {
    pub(crate) fn new(bytes: usize) -> Result<Self, NoRoom> {
        let mut claim = Self::default();
        claim.grow_to(bytes).map(|()| claim)
    }

    pub(crate) fn grow_to(&mut self, bytes: usize) -> Result<(), NoRoom> {
        let needed = bytes.saturating_sub(self.0);
        if needed == 0 {
            return Ok(());
        }
        let before = CLAIMED.fetch_add(needed, Relaxed);
        if let Some(free) = free().filter(|free| before + needed > (free + before) / PARTS) {
            CLAIMED.fetch_sub(needed, Relaxed);
            return Err(NoRoom { needed, free });
        }
        self.0 = bytes;
        Ok(())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        CLAIMED.fetch_sub(self.0, Relaxed);
    }
}

/// An empty buffer for `len` bytes. Where `Vec::with_capacity` would abort the process, this fails.
pub(crate) fn buffer(len: usize) -> Result<Vec<u8>, NoRoom> {
    let (_claim, mut buffer) = (Claim::new(len)?, Vec::new());
    let no_room = |_| NoRoom { needed: len, free: free().unwrap_or(0) };
    buffer.try_reserve_exact(len).map_err(no_room)?;
    Ok(buffer)
}

/// How many more bytes this process may map. `None` if there is no limit.
pub fn free() -> Option<usize> {
    let limit = usize::try_from(getrlimit(Resource::As).current?).ok()?;
    Some(used().map_or(0, |used| limit.saturating_sub(used)))
}

/// The process's `VmSize`.
pub(crate) fn used() -> Option<usize> {
    let mut text = [0; 32];
    let len = File::open("/proc/self/statm").ok()?.read(&mut text).ok()?;
    let pages: usize = str::from_utf8(&text[..len]).ok()?.split(' ').next()?.parse().ok()?;
    Some(pages * rustix::param::page_size())
}
