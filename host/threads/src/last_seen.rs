//! Each platform thread's frames when it was last read, which hold until it runs again. Most threads of
//! a server have not run since someone last asked.

use crate::Stamp;
use foldhash::HashMap;
use parking_lot::Mutex;
use stackglot_model::{Capture, HostFrame};

/// Past this many frames, all are forgotten.
const MAX_FRAMES: usize = 1 << 18;
/// What an entry counts as, beside its frames.
const ENTRY: usize = 16;

static LAST_SEEN: Mutex<Option<LastSeen>> = Mutex::new(None);

#[derive(Default)]
struct LastSeen {
    by_thread: HashMap<i64, Seen>,
    size: usize,
}

struct Seen {
    stamp: Stamp,
    /// The serial number of the table of methods.
    methods: u64,
    frames: Vec<HostFrame>,
    is_whole: bool,
}

/// Gives the sample its frames, if at least `limit` of them, or all, are known.
pub(crate) fn recall(sample: &mut Capture, stamp: Stamp, limit: usize) -> Option<()> {
    let all = LAST_SEEN.lock();
    let Seen { frames, is_whole, .. } = all
        .as_ref()?
        .by_thread
        .get(&sample.thread.id)
        .filter(|seen| (seen.stamp, seen.methods) == (stamp, sample.methods.serial()))?;
    (*is_whole || frames.len() >= limit).then_some(())?;
    (sample.frames, sample.is_whole) =
        (frames[..frames.len().min(limit)].to_vec(), *is_whole && frames.len() <= limit);
    Some(())
}

pub(crate) fn note(sample: &Capture, stamp: Stamp) {
    let mut all = LAST_SEEN.lock();
    let LastSeen { by_thread: all, size } = all.get_or_insert_default();
    if *size > MAX_FRAMES {
        (*all, *size) = Default::default();
    }
    let earlier = all.insert(
        sample.thread.id,
        Seen {
            stamp,
            methods: sample.methods.serial(),
            frames: sample.frames.clone(),
            is_whole: sample.is_whole,
        },
    );
    *size =
        *size + sample.frames.len() + ENTRY - earlier.map_or(0, |seen| seen.frames.len() + ENTRY);
}
