//! What a role does to a frame, and what follows for a stack with no plugin call and no allocation.

use crate::guest::Guest;
use crate::needs::StateNeeds;
use crate::role::{Entry, Location, Renamed, Role, RoleTable};
use foldhash::quality::FixedState;
use stackglot_model::{Frame, HostFrame, MethodId, Methods, View};
use std::hash::{BuildHasher, Hash};

/// Raw frames, and what is remembered about their methods.
#[derive(Clone, Copy)]
pub struct Scan<'a> {
    /// Innermost first.
    pub frames: &'a [HostFrame],
    /// The table that they refer to.
    pub methods: &'a dyn Methods,
    /// `None` where no plugin is awake, so that every method means itself.
    pub roles: Option<&'a RoleTable>,
}

/// What becomes of a frame, unless a transform edits it. Each number is a guest.
#[derive(Clone, Copy)]
pub(crate) enum Effect<'a> {
    /// No plugin has been asked yet.
    Unknown,
    /// Not shown: the JVM hides it, or the view does.
    Omitted,
    /// Not shown: it is the guest runtime's, or has only passed its call on.
    Hidden,
    /// Not shown: it is a dynamic proxy's, whose handler this guest hides.
    Proxy(usize),
    /// Shown as the JVM's, unless a guest's frame has called it.
    Reflection,
    /// Shown as the JVM's.
    Host,
    Renamed(usize, &'a Renamed),
    /// Only this guest's transform can tell.
    NeedsMore(usize),
}

/// A hash that is the same in every thread, for the life of the process.
#[inline]
pub fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

impl<'a> Scan<'a> {
    /// The one place that says what each role does.
    #[inline(always)]
    pub(crate) fn effect(&self, index: usize, view: View) -> Effect<'a> {
        let method = self.frames[index].method();
        // Most of a guest's stack, which takes no call.
        match self.roles.filter(|_| view != View::Host) {
            Some(roles) if roles.hidden_by(method).is_some() => Effect::Hidden,
            Some(roles) if roles.is_omitted(method) => Effect::Omitted,
            _ => self.other_effect(index, view),
        }
    }

    #[inline]
    fn other_effect(&self, index: usize, view: View) -> Effect<'a> {
        let method = self.frames[index].method();
        let effect = match self.roles.filter(|_| view != View::Host) {
            None if self.methods.get(method).is_none_or(|method| method.hidden) => Effect::Omitted,
            None => Effect::Host,
            Some(roles) => match roles.get(method) {
                None => Effect::Unknown,
                Some(entry @ Entry { guest: None, .. }) => self.host_effect(index, entry),
                Some(Entry { guest: Some(guest), role, .. }) => match role {
                    Role::Keep | Role::Hide => Effect::Hidden,
                    Role::NeedsMore => Effect::NeedsMore(*guest),
                    Role::Rename(renamed) => self.renamed_effect(index, *guest, renamed),
                },
            },
        };
        match effect {
            Effect::Host | Effect::Reflection if view == View::Guest => Effect::Omitted,
            effect => effect,
        }
    }

    /// The same for a frame that no plugin speaks for.
    #[inline]
    pub(crate) fn host_effect(&self, index: usize, entry: &Entry) -> Effect<'a> {
        match entry.is_proxy.then(|| self.callee(index)) {
            _ if entry.is_hidden => Effect::Omitted,
            Some(Err(unknown)) => unknown,
            Some(Ok(Some(Entry { role: Role::Hide, guest: Some(guest), .. }))) => {
                Effect::Proxy(*guest)
            }
            _ if entry.is_reflection => Effect::Reflection,
            _ => Effect::Host,
        }
    }

    #[inline]
    fn renamed_effect(&self, index: usize, guest: usize, renamed: &'a Renamed) -> Effect<'a> {
        let targets = &renamed.forwards_to;
        match (!targets.is_empty()).then(|| self.callee(index)) {
            Some(Err(unknown)) => unknown,
            Some(Ok(Some(callee))) if targets.iter().any(|name| **name == *callee.host.name) => {
                Effect::Hidden
            }
            _ => Effect::Renamed(guest, renamed),
        }
    }

    /// The entry of the method that a frame has called, unless plugins have yet to be asked about it.
    fn callee(&self, index: usize) -> Result<Option<&'a Entry>, Effect<'a>> {
        let Some(callee) = index.checked_sub(1).map(|callee| self.frames[callee].method()) else {
            return Ok(None);
        };
        match self.roles.and_then(|roles| roles.get(callee)) {
            None if self.methods.get(callee).is_some() => Err(Effect::Unknown),
            entry => Ok(entry),
        }
    }

    #[inline]
    pub(crate) fn line(&self, index: usize) -> Option<u32> {
        self.methods.get(self.frames[index].method())?.line_at(self.frames[index].bci())
    }

    /// How many of the frames settle the view's first `depth` frames and prove that more follow.
    pub fn covering(&self, view: View, depth: u32) -> Option<usize> {
        self.covering_with(view, depth, |_| false)
    }

    /// The same, if each frame that needs more comes to be one shown frame; with how many of those there are.
    /// `Some(None)` if these frames are too few, and `None` if one of them cannot be counted so.
    pub fn paired_prefix(
        &self,
        view: View,
        depth: u32,
        guests: &[Guest],
    ) -> Option<Option<(usize, u32)>> {
        let (count, mut rows) = (self.covering_with(view, depth, |it| guests[it].has_pairs), 0);
        for index in 0..count.unwrap_or(self.frames.len()) {
            match self.effect(index, view) {
                Effect::NeedsMore(guest) if guests[guest].has_pairs => rows += 1,
                Effect::NeedsMore(_) | Effect::Unknown => return None,
                _ => {}
            }
        }
        Some(count.map(|count| (count, rows)))
    }

    fn covering_with(
        &self,
        view: View,
        depth: u32,
        has_pairs: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        // The guest whose next frame gives its location to one that is shown.
        let (mut shown, mut owes_location) = (0, None);
        let is_last = |index: usize| {
            match self.effect(index, view) {
                Effect::Renamed(guest, renamed) if renamed.location == Location::Caller => {
                    owes_location = if shown < depth { Some(guest) } else { owes_location }
                }
                Effect::Renamed(guest, _) => owes_location = owes_location.filter(|g| *g != guest),
                Effect::NeedsMore(guest) if has_pairs(guest) => {
                    owes_location = owes_location.filter(|g| *g != guest)
                }
                Effect::Host => {}
                _ => return false,
            }
            shown += 1;
            shown > depth && owes_location.is_none()
        };
        (0..self.frames.len()).position(is_last).map(|index| index + 1)
    }

    /// How many of the frames hold a guest's first `depth` frames, and the caller that gives the last one its
    /// location. `Some(None)` if these do not, and `None` until plugins have been asked about them.
    pub fn guest_prefix(&self, guest: usize, depth: u32) -> Option<Option<usize>> {
        let mut shown = 0;
        for index in 0..self.frames.len() {
            let has_location = match self.effect(index, View::Guest) {
                Effect::Unknown => return None,
                Effect::Renamed(own, it) if own == guest => it.location != Location::Caller,
                Effect::NeedsMore(own) if own == guest => true,
                _ => continue,
            };
            shown += 1;
            if shown >= depth && has_location {
                return Some(Some(index + 1));
            }
        }
        Some(None)
    }

    /// The first frame of the guest view at or below `from`, or that these frames have none. `None` if
    /// only resolving can tell.
    pub fn first_guest(&self, from: usize, guests: &[Guest]) -> Option<Option<Frame>> {
        let Some(roles) = self.roles else { return Some(None) };
        for index in from..self.frames.len() {
            let method = self.frames[index].method();
            if roles.is_omitted(method) {
                continue;
            }
            let entry = roles.get(method).filter(|entry| !entry.failed)?;
            if !matches!(entry.role, Role::Keep | Role::Hide) {
                let Effect::Renamed(guest, it) = self.effect(index, View::Guest) else {
                    return None;
                };
                let is_plain = it.location == Location::Host && it.forwards_to.is_empty();
                return (is_plain && !guests[guest].plugin.is_set_aside())
                    .then(|| Some(it.frame(|| self.line(index), None)));
            }
        }
        Some(None)
    }

    /// A method's role in this view. `None` until plugins have been asked about it.
    pub fn role(&self, method: MethodId) -> Option<&'a Role> {
        self.roles.map_or(Some(&Role::Keep), |roles| Some(&roles.get(method)?.role))
    }

    /// Whether showing these frames may take a plugin call: this guest's, or anyone's.
    #[inline]
    pub fn may_call(&self, guest: Option<usize>) -> bool {
        self.roles.is_some_and(|roles| roles.may_call(self.frames, guest))
    }

    /// What they may need of their guests' state.
    #[inline]
    pub fn needs(&self) -> StateNeeds {
        self.roles.map_or_else(StateNeeds::default, |roles| roles.needs(self.frames))
    }
}
