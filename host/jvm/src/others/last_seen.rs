//! Each platform thread's frames when it was last read, which hold until it runs again. Most threads of
//! a server have not run since someone last asked.

use super::Stamp;
use foldhash::HashMap;
use parking_lot::Mutex;
use stackglot_model::{Capture, HostFrame};

/// Past this many frames, all are forgotten.
const MAX_FRAMES: usize = 1 << 18;
/// What an entry counts as, beside its frames.
const ENTRY: usize = 16;

#[derive(Default)]
pub(crate) struct LastSeen(Mutex<(HashMap<i64, Seen>, usize)>);

struct Seen {
    stamp: Stamp,
    frames: Vec<HostFrame>,
    is_whole: bool,
}

impl LastSeen {
    /// Gives the sample its frames, if at least `limit` of them, or all, are known.
    pub(super) fn recall(&self, sample: &mut Capture, stamp: Stamp, limit: usize) -> Option<()> {
        let all = self.0.lock();
        let Seen { frames, is_whole, .. } =
            all.0.get(&sample.thread.id).filter(|seen| seen.stamp == stamp)?;
        (*is_whole || frames.len() >= limit).then_some(())?;
        (sample.frames, sample.is_whole) =
            (frames[..frames.len().min(limit)].to_vec(), *is_whole && frames.len() <= limit);
        Some(())
    }

    pub(super) fn note(&self, sample: &Capture, stamp: Stamp) {
        let (all, size) = &mut *self.0.lock();
        if *size > MAX_FRAMES {
            (*all, *size) = Default::default();
        }
        let earlier = all.insert(
            sample.thread.id,
            Seen { stamp, frames: sample.frames.clone(), is_whole: sample.is_whole },
        );
        *size = *size + sample.frames.len() + ENTRY
            - earlier.map_or(0, |seen| seen.frames.len() + ENTRY);
    }
}
