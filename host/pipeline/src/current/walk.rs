//! Walks no more of the stack than the policies need.

use crate::event::{Event, EventThread};
use crate::frames;
use stackglot_model::{Capture, HostFrame, Method, Methods, Stack, View, WalkEnd};
use stackglot_plan::AttachedFrames;
use stackglot_resolve::{Guest, Resolver, RoleTable, Scan, Site};
use std::borrow::Cow;
use std::sync::Arc;

/// A deeper stack is cut.
const MAX_HOST_FRAMES: usize = 1 << 16;
/// Enough for the constructors of most exceptions, and the frame that made one.
const FIRST_BATCH: usize = 6;

/// About as many frames as a runtime has for each of its guest's.
const GUEST_FRAME: usize = 4;

pub(super) struct Walk<S> {
    pub(super) stack: S,
    frames: Vec<HostFrame>,
    /// How many of the frames are the hook's and the exception's own constructors.
    pub(super) skipped: usize,
    progress: WalkEnd,
    /// Its frames are still the top of the stack, with none left out.
    is_intact: bool,
    /// `None` where no plugin is awake.
    roles: Option<Arc<RoleTable>>,
}

impl<S: Stack> Walk<S> {
    /// Walks past the frames that made the exception, which the JVM's own trace leaves out too.
    #[inline]
    pub(super) fn start<T: EventThread<Stack = S>>(
        event: &Event<'_, T>,
        resolver: &Resolver,
        lineage: &[Arc<str>],
    ) -> Option<Self> {
        let stack = event.thread.stack()?;
        let roles = (!resolver.guests.is_empty()).then(|| resolver.roles(stack.methods()));
        let (frames, skipped) = (frames::take(), event.hook_frames);
        let mut walk =
            Self { stack, frames, skipped, progress: WalkEnd::Limit, is_intact: true, roles };
        walk.skip_constructors(lineage);
        Some(walk)
    }

    #[inline]
    pub(super) fn skip_constructors(&mut self, lineage: &[Arc<str>]) {
        if !lineage.is_empty() {
            self.skip("fillInStackTrace", lineage);
            self.skip("<init>", lineage);
        }
    }

    /// Those so far, with the skipped ones.
    pub(super) fn all_frames(&self) -> &[HostFrame] {
        &self.frames
    }

    /// The first `count` frames or all so far, if any plan has reads that are attached to frames.
    #[inline]
    pub(super) fn attached(
        &self,
        resolver: &Resolver,
        count: Option<usize>,
    ) -> Option<(AttachedFrames<'_>, &S)> {
        let frames =
            self.frames.get(..count.map_or(self.frames.len(), |count| self.skipped + count))?;
        let attachments = resolver.attach(self.roles.as_ref()?, self.stack.methods(), frames)?;
        self.is_intact
            .then_some((AttachedFrames { frames, skipped: self.skipped, attachments }, &self.stack))
    }

    /// For a walk that has just begun.
    #[inline]
    pub(super) fn starts_with(&mut self, frames: &[HostFrame]) -> bool {
        self.extend_by(frames.len().saturating_sub(self.skipped));
        self.frames == frames
    }

    #[inline]
    fn skip(&mut self, name: &str, lineage: &[Arc<str>]) {
        while self.frames.len() > self.skipped || self.extend_by(FIRST_BATCH) {
            let Some(frame) = self.frames.get(self.skipped) else { continue };
            let method = self.stack.methods().get(frame.method());
            if !method
                .is_some_and(|method| &*method.name == name && lineage.contains(&method.class))
            {
                break;
            }
            self.skipped += 1;
        }
    }

    /// False if there are no more frames to be had.
    fn extend_by(&mut self, count: usize) -> bool {
        let wanted = (self.frames.len().max(self.skipped) + count).min(MAX_HOST_FRAMES);
        if self.progress != WalkEnd::Limit || self.frames.len() >= wanted {
            return false;
        }
        self.progress = self.stack.fill(&mut self.frames, wanted);
        true
    }

    #[inline]
    pub(super) fn scan(&self) -> Scan<'_> {
        let frames = self.frames.get(self.skipped..).unwrap_or_default();
        Scan { frames, methods: self.stack.methods(), roles: self.roles.as_deref() }
    }

    /// Walks until the site is complete, or only a plugin can tell more.
    #[inline]
    pub(super) fn site(&mut self, resolver: &Resolver, view: View) -> Site {
        let unshared = self.roles.is_none().then(|| resolver.roles(self.stack.methods()));
        loop {
            let Some(roles) = self.roles.as_ref().or(unshared.as_ref()) else {
                return Site::Unknown;
            };
            match resolver.site(&self.scan(), roles, view, false) {
                Site::SoFar(_) if self.extend_by(self.frames.len().max(FIRST_BATCH)) => {}
                site => return site,
            }
        }
    }

    /// Walks until `depth` frames are sure to be shown, and it is known whether more follow.
    pub(super) fn cover(&mut self, view: View, depth: u32) {
        self.extend_by((depth as usize + 1).saturating_sub(self.scan().frames.len()));
        while self.progress == WalkEnd::Limit
            && self.scan().covering(view, depth).is_none()
            && self.extend_by(self.frames.len())
        {}
    }

    /// Walks until [`Scan::paired_prefix`] has an answer. `None` if the stack ends first.
    pub(super) fn paired_prefix(
        &mut self,
        view: View,
        depth: u32,
        guests: &[Guest],
    ) -> Option<(usize, u32)> {
        self.reach(GUEST_FRAME * (depth as usize + 1));
        loop {
            match self.scan().paired_prefix(view, depth, guests)? {
                None if self.extend_by(self.frames.len()) => {}
                found => return found,
            }
        }
    }

    /// Ends the walk where the top `depth` frames are settled, and says how many records they are paired with.
    /// `None` if it takes the whole stack to tell.
    #[inline]
    pub(super) fn cut_at_pairs(&mut self, view: View, depth: u32, guests: &[Guest]) -> Option<u32> {
        (view != View::Host && guests.iter().any(|it| it.has_pairs)).then_some(())?;
        self.reach(GUEST_FRAME * (depth as usize + 1));
        (!self.is_whole()).then_some(())?;
        let (count, rows) = self.paired_prefix(view, depth, guests)?;
        let scan = self.scan();
        (rows == 0 || scan.roles?.has_settled_top(scan.frames)).then_some(())?;
        self.frames.truncate(self.skipped + count);
        self.progress = WalkEnd::NoCaller;
        Some(rows)
    }

    /// Visits the first `count` frames that the JVM does not hide, and walks no further.
    #[inline]
    pub(super) fn each_unhidden(&mut self, count: usize, mut visit: impl FnMut(HostFrame)) {
        let (mut next, mut left) = (self.skipped, count);
        while left > 0 && (next < self.frames.len() || self.extend_by(left)) {
            let Some(&frame) = self.frames.get(next) else { continue };
            next += 1;
            if self.stack.methods().get(frame.method()).is_some_and(|method| !method.hidden) {
                visit(frame);
                left -= 1;
            }
        }
    }

    /// Ends the walk with just those frames. `None` if it can neither get so many nor reach the bottom.
    pub(super) fn keep_unhidden(&mut self, count: usize) -> Option<()> {
        let mut shown = Vec::new();
        self.each_unhidden(count, |frame| shown.push(frame));
        (self.is_whole() || shown.len() == count).then(|| self.retain(|_, all| *all = shown))
    }

    /// Ends the walk with the frames that `change` leaves.
    pub(super) fn retain(&mut self, change: impl FnOnce(&dyn Methods, &mut Vec<HostFrame>)) {
        self.frames.drain(..std::mem::take(&mut self.skipped).min(self.frames.len()));
        (self.progress, self.is_intact) = (WalkEnd::NoCaller, false);
        change(self.stack.methods(), &mut self.frames);
    }

    pub(super) fn reach(&mut self, count: usize) {
        if let missing @ 1.. = count.saturating_sub(self.scan().frames.len()) {
            self.extend_by(missing);
        }
    }

    /// Walks as far as this frame, and gives its method.
    pub(super) fn method_at(&mut self, index: usize) -> Option<&Method> {
        self.reach(index + 1);
        let Scan { frames, methods, .. } = self.scan();
        methods.get(frames.get(index)?.method())
    }

    pub(super) fn reach_bottom(&mut self) {
        while self.extend_by(self.frames.len().max(1024)) {}
    }

    /// Walks to the bottom if a plugin with frames so far needs that.
    pub(super) fn deepen_for(&mut self, resolver: &Resolver) {
        let wants_bottom = |(index, guest): (usize, &Guest)| {
            guest.manifest().whole_stacks
                && guest.may_read_heap()
                && self.scan().may_call(Some(index))
        };
        if !self.is_whole() && resolver.guests.iter().enumerate().any(wants_bottom) {
            self.reach_bottom();
        }
    }

    pub(super) fn is_whole(&self) -> bool {
        self.progress == WalkEnd::Bottom
    }

    /// The very table by which its frames have been judged, if there is one.
    pub(super) fn roles(&self, resolver: &Resolver) -> Cow<'_, Arc<RoleTable>> {
        self.roles
            .as_ref()
            .map_or_else(|| Cow::Owned(resolver.roles(self.stack.methods())), Cow::Borrowed)
    }

    /// A copy of the frames so far, or of the first `count`.
    pub(super) fn copy(&self, count: Option<usize>) -> Capture {
        let frames = self.scan().frames;
        let frames = &frames[..count.unwrap_or(frames.len())];
        Capture::of_frames(self.stack.share_methods(), frames.to_vec(), self.is_whole())
    }

    /// Moves the frames out, which ends the walk.
    #[inline]
    pub(super) fn take(&mut self) -> Capture {
        let mut frames = std::mem::take(&mut self.frames);
        frames.drain(..self.skipped.min(frames.len()));
        Capture::of_frames(self.stack.share_methods(), frames, self.is_whole())
    }
}

impl<S> Drop for Walk<S> {
    fn drop(&mut self) {
        frames::give_back(std::mem::take(&mut self.frames));
    }
}
