//! Raw frames and a copy of the interpreters' state, taken at one instant.

use crate::classes::{ClassMatch, Kind};
use crate::contexts::Placed;
use crate::event::KeptThrowable;
use crate::frames::Frames;
use crate::gate::Stage;
use crate::live::Live;
use crate::locals::Copied;
use crate::weight::Weight;
use smallvec::SmallVec;
use stackglot_model::{ClassFileHold, Exception, Lock, Methods, Snapshot, Surprise, Thread};
use std::sync::Arc;
use std::time::SystemTime;

/// One event, for every policy that may want it.
pub(crate) struct Capture {
    pub(crate) live: Arc<Live>,
    pub(crate) tickets: Tickets,
    pub(crate) time: SystemTime,
    /// The same moment on the coarse monotonic clock.
    pub(crate) tick: u64,
    /// Its name is in `thread_name`.
    pub(crate) thread: Thread,
    pub(crate) thread_name: Text,
    pub(crate) class: Arc<ClassMatch>,
    pub(crate) message: Option<Text>,
    pub(crate) cause: Option<Box<Exception>>,
    pub(crate) guest: Option<Box<GuestParts>>,
    pub(crate) methods: Arc<dyn Methods>,
    pub(crate) frames: Frames,
    /// Whether the frames reach the bottom of the stack.
    pub(crate) is_whole: bool,
    pub(crate) states: Vec<State>,
    pub(crate) contexts: Placed,
    pub(crate) locals: Option<Arc<Copied>>,
    pub(crate) _class_files: Option<ClassFileHold>,
    /// Each with the place of its host frame.
    pub(crate) locks: Vec<(usize, Lock)>,
    /// Its own bytes or nanoseconds.
    pub(crate) size: u64,
}

/// Text that needs no allocation while it is short. One that another thread will free is slow.
pub(crate) struct Text(SmallVec<[u8; 32]>);

impl Text {
    #[inline]
    pub(crate) fn new(text: String) -> Self {
        Self(if text.len() <= 32 { text.as_bytes().into() } else { text.into_bytes().into() })
    }

    pub(crate) fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }
}

pub(crate) type Tickets = SmallVec<[Ticket; 1]>;

/// One policy's claim on a capture.
#[derive(Clone, Copy)]
pub(crate) struct Ticket {
    pub(crate) policy: usize,
    pub(crate) stage: Stage,
    /// Of this event alone.
    pub(crate) own: Weight,
}

/// What a plugin needs to name a guest exception.
pub(crate) struct GuestParts {
    pub(crate) kind: Arc<Kind>,
    pub(crate) state: Snapshot,
    pub(crate) surprise: Option<Surprise>,
    pub(crate) kept: Option<Box<dyn KeptThrowable>>,
}

/// One guest's interpreter state.
pub(crate) struct State {
    pub(crate) guest: usize,
    pub(crate) snapshot: Snapshot,
    pub(crate) surprise: Option<Surprise>,
    /// A hash of its top alone, if the worker may have to find the site.
    pub(crate) top: u64,
}

impl Capture {
    /// Roughly the memory that it holds.
    pub(crate) fn size(&self) -> usize {
        let causes = std::iter::successors(self.cause.as_deref(), |cause| cause.cause.as_deref());
        let messages = causes.filter_map(|cause| cause.message.as_ref());
        size_of::<Self>()
            + self.frames.size()
            + self.locals.as_ref().map_or(0, |locals| locals.size())
            + self.thread_name.0.len()
            + self.message.as_ref().map_or(0, |message| message.0.len())
            + messages.map(String::len).sum::<usize>()
            + self.states.iter().map(|state| state.snapshot.0.len()).sum::<usize>()
            + self.guest.as_ref().map_or(0, |guest| guest.state.0.len())
    }

    pub(crate) fn message(&self) -> Option<String> {
        self.message.as_ref().map(|message| message.as_str().to_owned())
    }

    pub(crate) fn state_of(&self, guest: usize) -> Option<&State> {
        self.states.iter().find(|state| state.guest == guest)
    }

    /// Whether the worker will call the JVM again and again.
    pub(crate) fn needs_the_jvm(&self) -> bool {
        self.reads_later() || self.locals.is_some()
    }

    /// Whether the worker must read the throwable again.
    pub(crate) fn reads_later(&self) -> bool {
        self.guest.as_ref().is_some_and(|guest| guest.kept.is_some())
    }
}

impl Live {
    pub(crate) fn drop_tickets(&self, tickets: &[Ticket]) {
        tickets.iter().for_each(|ticket| self.gates[ticket.policy].drop_event(ticket.stage));
    }
}
