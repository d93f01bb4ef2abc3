//! A raw stack, before any plugin has seen it.

use crate::Labels;
use crate::locals::{Slot, Slots};
use crate::{Frame, HostFrame, Lock, Methods, PlanError, Snapshot, Thread};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

/// Room for so many bytes is not worth giving back.
const SMALL_STATE: usize = 128;

/// Host frames, copied guest state and contexts, all from one instant. An exception, a sample, an API
/// call, a thread of a dump and a recording are each one of these.
#[derive(Clone)]
pub struct Capture {
    /// When it was taken.
    pub time: SystemTime,
    /// The same, among all samples.
    pub moment: Moment,
    /// Whose stack it is.
    pub thread: Thread,
    /// The table that the frames' ids refer to.
    pub methods: Arc<dyn Methods>,
    /// Innermost first.
    pub frames: Vec<HostFrame>,
    /// Whether they reach the bottom of the stack.
    pub is_whole: bool,
    /// What the JVM said of the event.
    pub message: Option<String>,
    /// What read plans gave.
    pub states: Vec<GuestState>,
    /// What plans for labels gave on the thread itself. What they gave elsewhere is among `states`.
    pub labels: Labels,
    /// The frames that the application had pushed.
    pub contexts: PlacedContexts,
    /// If locals were asked for: the slots of some frames, each with the frame's place.
    pub slots: Option<Arc<[(usize, Slots)]>>,
    /// Each with the place of its frame.
    pub locks: Vec<(usize, Lock)>,
    /// In place of a stack, for CPU time that is no application thread's.
    pub jvm_work: Option<JvmWork>,
}

/// What the JVM does for itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "UPPERCASE")]
pub enum JvmWork {
    /// The collector.
    Gc,
    /// The compilers.
    Jit,
    /// Everything else, such as starting up, and threads that run no Java code.
    Vm,
}

impl Capture {
    /// A sample of a thread, taken now, whose stack is not yet known.
    pub fn new(thread: Thread, methods: Arc<dyn Methods>) -> Self {
        let (time, moment) = (SystemTime::now(), Moment::next());
        Self { time, moment, thread, ..Self::of_frames(methods, Vec::new(), false) }
    }

    /// Frames alone, of no thread or time.
    #[inline]
    pub fn of_frames(methods: Arc<dyn Methods>, frames: Vec<HostFrame>, is_whole: bool) -> Self {
        Self {
            time: SystemTime::UNIX_EPOCH,
            moment: Moment(0),
            thread: Thread::default(),
            methods,
            frames,
            is_whole,
            message: None,
            states: Vec::new(),
            labels: Labels::default(),
            contexts: Vec::new(),
            slots: None,
            locks: Vec::new(),
            jvm_work: None,
        }
    }

    /// Roughly the memory that it has allocated.
    #[inline]
    pub fn heap_bytes(&self) -> usize {
        let Self { thread, frames, message, states, slots, .. } = self;
        let slots = slots.as_deref().unwrap_or_default().iter().flat_map(|(_, frame)| &frame.slots);
        let text = |slot: &Slot| if let Slot::Object(text) = slot { text.len() } else { 0 };
        frames.capacity() * size_of::<HostFrame>()
            + thread.name.len()
            + self.labels.heap_bytes()
            + message.as_ref().map_or(0, String::len)
            + slots.map(|slot| size_of::<Slot>() + text(slot)).sum::<usize>()
            + states.iter().map(|state| state.snapshot.0.capacity()).sum::<usize>()
    }

    /// Gives back the room that its read plans had in reserve, before it waits.
    #[inline]
    pub fn shrink(&mut self) {
        let all = self.states.iter_mut().map(|state| &mut state.snapshot.0);
        let is_roomy = |bytes: &&mut Vec<u8>| bytes.len().max(SMALL_STATE) < bytes.capacity() / 2;
        all.filter(is_roomy).for_each(Vec::shrink_to_fit);
    }

    /// What was copied of one guest for one purpose.
    pub fn state(&self, guest: usize, purpose: Purpose) -> Option<&Snapshot> {
        let is_it = |state: &&GuestState| (state.guest, state.purpose) == (guest, purpose);
        self.states.iter().find(is_it).map(|state| &state.snapshot)
    }
}

/// What one read plan gave.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GuestState {
    /// Its plugin's place among the language plugins that are awake, or among those that give labels.
    pub guest: usize,
    /// What it was read for.
    pub purpose: Purpose,
    /// The copy.
    pub snapshot: Snapshot,
    /// How the heap differed from what the plan expects.
    pub error: Option<PlanError>,
}

/// What guest state is read for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// For `transform`.
    Frames,
    /// The top of that alone, which tells apart the places at which an interpreter can be.
    Site,
    /// For `transform` too, where the frames go to a sink: what tells their functions' classes.
    Owners,
    /// For `variables`.
    Variables,
    /// For `name-exception`.
    Exception,
    /// For `transform`, in place of the whole stack: the backtrace that an exception was given.
    Backtrace,
    /// For the record's labels.
    Labels,
}

impl Purpose {
    /// Whether `transform` gets it.
    #[inline]
    pub fn shapes_frames(self) -> bool {
        matches!(self, Self::Frames | Self::Owners | Self::Backtrace)
    }
}

/// What one scope of the Java API adds to a stack.
pub struct Context {
    /// Innermost first.
    pub frames: Vec<Frame>,
    /// The method table and the whole stack at the push. With none, it goes below everything.
    pub anchor: Option<(u64, Box<[HostFrame]>)>,
}

/// Contexts, outermost first, each with the number of host frames below it.
pub type PlacedContexts = Vec<(usize, Arc<Context>)>;

/// A clock that advances with each sample, so that a thread can tell cheaply whether any has been
/// taken since it last looked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(u64);

static SAMPLES: AtomicU64 = AtomicU64::new(0);

impl Moment {
    /// Later than every sample so far, and no later than the next.
    #[inline]
    pub fn now() -> Self {
        Self(SAMPLES.load(Ordering::Acquire))
    }

    /// The moment of a new sample.
    #[inline]
    pub fn next() -> Self {
        Self(SAMPLES.fetch_add(1, Ordering::AcqRel))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct NoMethods;

    impl Methods for NoMethods {
        fn serial(&self) -> u64 {
            0
        }

        fn get(&self, _: crate::MethodId) -> Option<&crate::Method> {
            None
        }

        fn class_file(&self, _: crate::MethodId) -> Option<Arc<[u8]>> {
            None
        }
    }

    #[test]
    fn room_in_reserve_counts_until_it_is_given_back() {
        let mut snapshot = Snapshot(Vec::with_capacity(4096));
        snapshot.null();
        let mut capture = Capture::of_frames(Arc::new(NoMethods), Vec::new(), true);
        capture.states.push(GuestState {
            guest: 0,
            purpose: Purpose::Frames,
            snapshot,
            error: None,
        });
        assert_eq!(capture.heap_bytes(), 4096);
        capture.shrink();
        assert_eq!(capture.heap_bytes(), 1);
    }
}
