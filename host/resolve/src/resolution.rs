//! From a capture to shown frames, for every kind of capture.

use crate::guest::is_optional;
use crate::locals::Naming;
use crate::pairing::Pairing;
use crate::plugin::Show;
use crate::repeats::{RepeatedStack, RepeatedStacks};
use crate::resolver::Resolver;
use crate::role::RoleTable;
use crate::scan::Scan;
use crate::site::Site;
use crate::view::{Builder, Resolved, Transform};
use stackglot_model::{Capture, Frame, GuestState, Lock, Purpose, Snapshot, View};
use std::borrow::Cow;

/// The top `depth` frames of a capture, as a view shows them.
///
/// It calls plugins for methods whose role is not yet known, and for frames that need a transform.
pub fn resolve(resolver: &Resolver, capture: &Capture, view: View, depth: u32) -> Resolved {
    Resolution::new(resolver, &resolver.roles(&*capture.methods), capture).resolve(view, depth)
}

/// One capture while it is being resolved, for a caller that has several questions. A plugin is called
/// only when its answer is needed, and only once.
pub struct Resolution<'a> {
    resolver: &'a Resolver,
    roles: &'a RoleTable,
    capture: &'a Capture,
    /// Whether a hidden top frame is shown after all if Java code has called it, as for the runtime's own exception.
    pub keeps_top_frame: bool,
    /// What [`repeated`](Self::repeated) has given for the capture, which need have no frames since.
    pub given: Option<&'a (View, RepeatedStack)>,
    transforms: Option<Vec<Transform>>,
    views: Vec<(View, Resolved)>,
}

impl<'a> Resolution<'a> {
    /// `roles` is the resolver's table for the capture's methods.
    #[inline]
    pub fn new(resolver: &'a Resolver, roles: &'a RoleTable, capture: &'a Capture) -> Self {
        Self {
            resolver,
            roles,
            capture,
            keeps_top_frame: false,
            given: None,
            transforms: None,
            views: Vec::new(),
        }
    }

    /// See [`resolve`].
    pub fn resolve(&mut self, view: View, depth: u32) -> Resolved {
        let mut resolved = match self.known(view) {
            Some(index) => self.views.swap_remove(index).1,
            None => self.show(view),
        };
        let Resolved { frames, origins, .. } = &resolved;
        // A lock of a frame that is not shown goes to the nearest caller that is.
        let place = |(host, lock): &(usize, Lock)| {
            let at = origins.iter().position(|origin| *origin >= Some(*host));
            let at = at.or(frames.len().checked_sub(1)).filter(|at| *at < depth as usize)?;
            Some((at, lock.clone()))
        };
        resolved.locks = self.capture.locks.iter().filter_map(place).collect();
        resolved.truncated = resolved.frames.len() > depth as usize || !self.capture.is_whole;
        resolved.frames.truncate(depth as usize);
        resolved
    }

    /// All the frames of a view, which are kept for a later [`resolve`](Self::resolve).
    pub fn frames(&mut self, view: View) -> &[Frame] {
        let index = self.known(view).unwrap_or_else(|| {
            let shown = self.show(view);
            self.views.push((view, shown));
            self.views.len() - 1
        });
        &self.views[index].1.frames
    }

    /// What the raw frames tell of the capture's site, with no transform.
    pub fn site(&self, view: View) -> Site {
        let Capture { frames, methods, .. } = self.capture;
        if view != View::Host {
            self.resolver.classify(self.roles, self.capture);
            if self.capture.states.iter().any(|state| state.purpose == Purpose::Backtrace) {
                return Site::Unknown;
            }
        }
        let roles = (!self.resolver.guests.is_empty()).then_some(self.roles);
        self.resolver.site(&Scan { frames, methods: &**methods, roles }, self.roles, view, true)
    }

    /// Names the variables of frames that it has resolved, if the capture has any.
    pub fn add_locals(&self, resolved: &mut Resolved, is_secret: &dyn Fn(&str) -> bool) {
        let Self { resolver, roles, capture, .. } = *self;
        Naming { capture, roles, resolver, resolved }.run(is_secret);
    }

    fn known(&self, view: View) -> Option<usize> {
        self.views.iter().position(|(known, _)| *known == view)
    }

    /// What a view has shown for this very stack, if that has come before. It calls no plugin.
    #[inline]
    pub fn repeated(&self, view: View) -> Option<RepeatedStack> {
        self.recall(RepeatedStacks::key(self.capture, view, self.keeps_top_frame)?)
    }

    #[inline]
    fn recall(&self, key: u64) -> Option<RepeatedStack> {
        let is_in_use = |guest: &usize| !self.resolver.guests[*guest].plugin.is_set_aside();
        self.roles.repeats.get(key).filter(|it| it.guests.iter().all(is_in_use))
    }

    fn show(&mut self, view: View) -> Resolved {
        if let Some((_, given)) = self.given.filter(|(own, _)| *own == view) {
            return given.clone().into();
        }
        let key = RepeatedStacks::key(self.capture, view, self.keeps_top_frame);
        key.and_then(|key| self.recall(key)).map(Resolved::from).unwrap_or_else(|| {
            let shown = self.build(view);
            key.inspect(|key| self.roles.repeats.offer(*key, &shown));
            shown
        })
    }

    fn build(&mut self, view: View) -> Resolved {
        if let Some(own) = (view != View::Host).then(|| self.show_backtrace(view)).flatten() {
            return own;
        }
        let guests = &self.resolver.guests;
        // With no plugin to call, classifying costs nothing and saves making each method's name again.
        if self.transforms.is_none() && (view != View::Host || guests.is_empty()) {
            let needed = self.resolver.classify(self.roles, self.capture);
            self.transforms = Some(needed.into_iter().filter_map(|g| self.transform(g)).collect());
        }
        let transforms = self.transforms.as_deref().unwrap_or_default();
        Builder::show(
            self.capture,
            view,
            self.roles,
            self.resolver,
            transforms,
            self.keeps_top_frame,
        )
    }

    /// The backtrace that the capture's exception was given, if it has one that its plugin can read.
    fn show_backtrace(&self, view: View) -> Option<Resolved> {
        let Self { resolver, roles, capture, .. } = *self;
        let state = capture.states.iter().find(|state| state.purpose == Purpose::Backtrace)?;
        resolver.classify(roles, capture);
        let frame =
            capture.frames.iter().find(|it| roles.hidden_by(it.method()) == Some(state.guest))?;
        let mut own = Capture::of_frames(capture.methods.clone(), vec![*frame], true);
        own.states.push(GuestState { purpose: Purpose::Frames, ..state.clone() });
        let transform = Resolution::new(resolver, roles, &own).transform(state.guest)?;
        let shown = Builder::show(&own, view, roles, resolver, &[transform], false);
        Some(shown).filter(|shown| !shown.failed && !shown.frames.is_empty())
    }

    /// `None` without the state that the plugin asks for, since it could only guess.
    fn transform(&self, guest: usize) -> Option<Transform> {
        let (plugin, capture) = (&self.resolver.guests[guest].plugin, self.capture);
        let state = match capture.state(guest, Purpose::Frames) {
            Some(state) => state,
            None if plugin.manifest().read.values().all(is_optional) => &Snapshot::merge([]),
            None => return None,
        };
        let pairing = Pairing::of((guest, &self.resolver.guests[guest]), self.roles, capture);
        if let Some(edits) = pairing.as_ref().and_then(Pairing::recall) {
            return Some((guest, Ok(edits)));
        }
        let merged = capture.state(guest, Purpose::Owners).map(|it| Snapshot::merge([state, it]));
        let (state, stack) = (
            merged.map_or(Cow::Borrowed(state), Cow::Owned),
            (&*capture.methods, &capture.frames[..]),
        );
        let state =
            self.resolver.for_plugin((guest, &[&plugin.manifest().read]), self.roles, stack, state);
        let mut edits = plugin.transform(&capture.methods, &capture.frames, &state);
        for edit in edits.iter_mut().flatten() {
            if let Show::Guest(Frame { function, .. }) = &mut edit.show {
                let host = self.roles.get(capture.frames[edit.index].method());
                let host = host.map(|entry| entry.host.code).unwrap_or_default();
                let Resolver { application, guests, .. } = self.resolver;
                *function = application.mark_shown(&guests[guest], function, host);
            }
        }
        if let (Some(pairing), Ok(edits)) = (pairing, &edits) {
            pairing.learn(edits);
        }
        Some((guest, edits))
    }
}
