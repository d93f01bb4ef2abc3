//! From a capture to shown frames, for every kind of capture.

use crate::locals;
use crate::resolver::Resolver;
use crate::role::RoleTable;
use crate::scan::{Scan, Top};
use crate::view::{Builder, Shown, Transform};
use smallvec::SmallVec;
use stackglot_model::locals::Locals;
use stackglot_model::{Capture, Frame, Lock, Purpose, Snapshot, View};

/// The top `depth` frames of a capture, as a view shows them.
///
/// It calls plugins for methods whose role is not yet known, and for frames that need a transform.
pub fn resolve(resolver: &Resolver, capture: &Capture, view: View, depth: u32) -> Resolved {
    Resolution::new(resolver, &resolver.roles(&*capture.methods), capture).resolve(view, depth)
}

/// What [`resolve`] gives.
pub struct Resolved {
    /// Innermost first.
    pub frames: Vec<Frame>,
    /// Whether the stack goes on.
    pub truncated: bool,
    /// Each with the place of its frame.
    pub locks: Vec<(usize, Lock)>,
    /// The guests that shaped the frames, in order.
    pub guests: SmallVec<[usize; 4]>,
    /// Whether some plugin call failed.
    pub failed: bool,
    origins: Vec<Option<usize>>,
}

/// One capture while it is being resolved, for a caller that has several questions. A plugin is called
/// only when its answer is needed, and only once.
pub struct Resolution<'a> {
    resolver: &'a Resolver,
    roles: &'a RoleTable,
    capture: &'a Capture,
    transforms: Option<Vec<Transform>>,
    views: Vec<(View, Shown)>,
}

impl<'a> Resolution<'a> {
    /// `roles` is the resolver's table for the capture's methods.
    #[inline]
    pub fn new(resolver: &'a Resolver, roles: &'a RoleTable, capture: &'a Capture) -> Self {
        Self { resolver, roles, capture, transforms: None, views: Vec::new() }
    }

    /// See [`resolve`].
    pub fn resolve(&mut self, view: View, depth: u32) -> Resolved {
        let Shown { mut frames, guests, origins, failed } = match self.known(view) {
            Some(index) => self.views.swap_remove(index).1,
            None => self.show(view),
        };
        // A lock of a frame that is not shown goes to the nearest caller that is.
        let place = |(host, lock): &(usize, Lock)| {
            let at = origins.iter().position(|origin| *origin >= Some(*host));
            let at = at.or(frames.len().checked_sub(1)).filter(|at| *at < depth as usize)?;
            Some((at, lock.clone()))
        };
        let locks = self.capture.locks.iter().filter_map(place).collect();
        let truncated = frames.len() > depth as usize || !self.capture.is_whole;
        frames.truncate(depth as usize);
        Resolved { frames, truncated, locks, guests, failed, origins }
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

    /// The top frame of a view, with no transform.
    pub fn top(&self, view: View) -> Top {
        let Capture { frames, methods, .. } = self.capture;
        if view != View::Host {
            self.resolver.classify(self.roles, self.capture);
        }
        let roles = (!self.resolver.guests.is_empty()).then_some(self.roles);
        Scan { frames, methods: &**methods, roles }.top(view)
    }

    /// The variables of each resolved frame, or none at all if the capture has no locals.
    pub fn locals(
        &self,
        resolved: &Resolved,
        is_secret: &dyn Fn(&str) -> bool,
    ) -> Vec<Option<Locals>> {
        let Some(slots) = &self.capture.slots else { return Vec::new() };
        let mut naming = locals::Naming {
            capture: self.capture,
            roles: self.roles,
            guests: &self.resolver.guests,
            frames: &resolved.frames,
            origins: &resolved.origins,
            locals: vec![None; resolved.frames.len()],
        };
        for (index, slots) in &**slots {
            naming.add_slots(
                *index,
                slots,
                &self.resolver.variables,
                self.resolver.locals.are_exact,
            );
        }
        resolved.guests.iter().for_each(|guest| naming.add_guest(*guest));
        naming.finish(is_secret)
    }

    fn known(&self, view: View) -> Option<usize> {
        self.views.iter().position(|(known, _)| *known == view)
    }

    fn show(&mut self, view: View) -> Shown {
        let guests = &self.resolver.guests;
        // With no plugin to call, classifying costs nothing and saves making each method's name again.
        if self.transforms.is_none() && (view != View::Host || guests.is_empty()) {
            let needed = self.resolver.classify(self.roles, self.capture);
            self.transforms = Some(needed.into_iter().filter_map(|g| self.transform(g)).collect());
        }
        let transforms = self.transforms.as_deref().unwrap_or_default();
        Builder::show(self.capture, view, self.roles, guests, transforms)
    }

    /// `None` without the state that the plugin asks for, since it could only guess.
    fn transform(&self, guest: usize) -> Option<Transform> {
        let (plugin, capture) = (&self.resolver.guests[guest].plugin, self.capture);
        let state = match capture.state(guest, Purpose::Frames) {
            Some(state) => state,
            // A sample has no state for reads that start at a frame's variables.
            None if plugin.manifest().read.values().all(|read| read.frame.is_some()) => {
                &Snapshot::merge([])
            }
            None => return None,
        };
        Some((guest, plugin.transform(&capture.methods, &capture.frames, state)))
    }
}
