//! What can be told about raw frames from memory alone, with no plugin call and no allocation.

use crate::guests::{Gist, Meaning, Meanings};
use foldhash::quality::FixedState;
use stackglot_model::{HostFrame, Method, Methods, View};
use stackglot_resolve::{Location, Renamed, Role};
use std::hash::{BuildHasher, Hash};

/// Raw frames, and what is remembered about their methods.
#[derive(Clone, Copy)]
pub(crate) struct Scan<'a> {
    pub(crate) frames: &'a [HostFrame],
    pub(crate) methods: &'a dyn Methods,
    /// `None` where no plugin is awake, so that every method means itself.
    pub(crate) meanings: Option<&'a Meanings>,
}

/// What a view does with a frame.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    /// No plugin has been asked yet.
    Unknown,
    /// The JVM hides it, or the view does.
    Unseen,
    Plumbing,
    /// Shown unless a plugin's frame has called it.
    Reflection,
    Host,
    Guest(usize),
    /// Shown, with its caller's location.
    Borrowing(usize),
    NeedsMore(usize),
}

/// The top frame that a view shows.
pub(crate) enum Top {
    /// A hash of its method and line.
    Known(u64),
    /// Only this guest's state can tell.
    InState { guest: usize, frame: HostFrame },
    /// A plugin has yet to be asked about a method.
    Unknown,
    /// None of these frames is shown.
    Deeper,
}

impl Top {
    /// The site of an event of some class. `state_top` hashes the top of a guest's state.
    pub(crate) fn site(
        self,
        class: u64,
        state_top: impl FnOnce(usize) -> Option<u64>,
    ) -> Option<u64> {
        let top = match self {
            Self::Known(top) => top,
            Self::InState { guest, frame } => hash((frame, state_top(guest))),
            Self::Deeper => 0,
            Self::Unknown => return None,
        };
        Some(hash((class, top)))
    }
}

/// The same in every thread, for the life of the process.
#[inline]
pub(crate) fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// Whether a renamed frame has only passed its call on to `callee`.
pub(crate) fn forwards(renamed: &Renamed, callee: Option<&Meaning>) -> bool {
    callee.is_some_and(|callee| renamed.forwards_to.iter().any(|name| **name == *callee.host.name))
}

impl Scan<'_> {
    #[inline]
    fn method(&self, index: usize) -> Option<&Method> {
        self.methods.get(self.frames[index].method())
    }

    #[inline]
    fn fate(&self, index: usize, view: View) -> Fate {
        match self.meanings.map(|meanings| meanings.gist(self.frames[index].method())) {
            Some(Gist::Hidden(_)) if view != View::Host => Fate::Plumbing,
            _ => self.rarer_fate(index, view),
        }
    }

    fn rarer_fate(&self, index: usize, view: View) -> Fate {
        let as_host = |fate| match view {
            View::Guest => Fate::Unseen,
            _ if self.method(index).is_none_or(|method| method.hidden) => Fate::Unseen,
            _ => fate,
        };
        let Some(meanings) = self.meanings.filter(|_| view != View::Host) else {
            return as_host(Fate::Host);
        };
        let meaning = |index: usize| meanings.get(self.frames[index].method());
        let Some(own) = meaning(index) else { return Fate::Unknown };
        let guest = own.guest.unwrap_or_default();
        match &own.role {
            Role::Keep if own.is_proxy => match index.checked_sub(1).map(meaning) {
                Some(None) => Fate::Unknown,
                Some(Some(handler)) if handler.role == Role::Hide => Fate::Unseen,
                _ => as_host(Fate::Host),
            },
            Role::Keep => as_host(if own.is_reflection { Fate::Reflection } else { Fate::Host }),
            Role::Hide => Fate::Plumbing,
            Role::NeedsMore => Fate::NeedsMore(guest),
            Role::Rename(renamed) => match index.checked_sub(1).map(meaning) {
                Some(None) => Fate::Unknown,
                Some(callee) if forwards(renamed, callee) => Fate::Plumbing,
                _ if renamed.location == Location::Caller => Fate::Borrowing(guest),
                _ => Fate::Guest(guest),
            },
        }
    }

    /// How many of the frames settle the view's first `depth` frames and prove that more follow.
    pub(crate) fn covering(&self, view: View, depth: u32) -> Option<usize> {
        let (mut shown, mut owed_location) = (0, None);
        (0..self.frames.len())
            .map(|index| self.fate(index, view))
            .position(|fate| {
                match fate {
                    Fate::Borrowing(guest) if shown < depth => owed_location = Some(guest),
                    Fate::Guest(guest) if owed_location == Some(guest) => owed_location = None,
                    _ => {}
                }
                shown +=
                    u32::from(matches!(fate, Fate::Host | Fate::Guest(_) | Fate::Borrowing(_)));
                shown > depth && owed_location.is_none()
            })
            .map(|index| index + 1)
    }

    pub(crate) fn top(&self, view: View) -> Top {
        let known = |index: usize| {
            let frame = self.frames[index];
            let line = self.method(index).and_then(|method| method.line_at(frame.bci()));
            Top::Known(hash((frame.method(), line)))
        };
        let mut reflection = None;
        for index in 0..self.frames.len() {
            match self.fate(index, view) {
                Fate::Unseen => {}
                Fate::Plumbing | Fate::Borrowing(_) => reflection = None,
                Fate::Reflection => reflection = reflection.or(Some(index)),
                Fate::Host => return known(reflection.unwrap_or(index)),
                Fate::Guest(_) => return known(index),
                Fate::NeedsMore(guest) => return Top::InState { guest, frame: self.frames[index] },
                Fate::Unknown => return Top::Unknown,
            }
        }
        Top::Deeper
    }

    /// Whether this guest may have taken one of these frames.
    pub(crate) fn may_have(&self, guest: usize) -> bool {
        self.meanings.is_some_and(|meanings| meanings.may_have(self.frames, guest))
    }

    /// Whether showing these frames may need a plugin call: this guest's, or anyone's.
    pub(crate) fn may_need(&self, guest: Option<usize>) -> bool {
        self.meanings.is_some_and(|meanings| meanings.may_need(self.frames, guest))
    }
}
