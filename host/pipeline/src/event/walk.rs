//! Walks no more of the stack than the policies need.

use crate::frames::{self, Frames};
use crate::guests::{Guest, Guests, Meanings};
use crate::scan::{Scan, Top};
use stackglot_model::{HostFrame, Methods, Stack, View, WalkEnd};
use std::sync::Arc;

/// A deeper stack is cut.
const MAX_HOST_FRAMES: usize = 1 << 16;
/// Enough for the constructors of most exceptions, and the frame that made one.
const FIRST_BATCH: usize = 6;

pub(super) struct Walk<S> {
    stack: S,
    frames: Vec<HostFrame>,
    /// How many of the frames are the hook's and the exception's own constructors.
    skipped: usize,
    progress: WalkEnd,
    pub(super) meanings: Option<Arc<Meanings>>,
}

impl<S: Stack> Walk<S> {
    /// Walks past the frames that made the exception, which the JVM's own trace leaves out too.
    pub(super) fn start(
        stack: S,
        guests: &Guests,
        hook_frames: usize,
        lineage: &[Arc<str>],
    ) -> Self {
        let meanings = (!guests.all.is_empty()).then(|| guests.meanings(stack.methods()));
        let frames = frames::take();
        let mut walk =
            Self { stack, frames, skipped: hook_frames, progress: WalkEnd::Limit, meanings };
        if !lineage.is_empty() {
            walk.skip("fillInStackTrace", lineage);
            walk.skip("<init>", lineage);
        }
        walk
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

    fn extend(&mut self) -> bool {
        self.extend_by(self.frames.len())
    }

    #[inline]
    pub(super) fn scan(&self) -> Scan<'_> {
        let frames = self.frames.get(self.skipped..).unwrap_or_default();
        Scan { frames, methods: self.stack.methods(), meanings: self.meanings.as_deref() }
    }

    pub(super) fn top(&mut self, view: View) -> Top {
        loop {
            let top = self.scan().top(view);
            if !matches!(top, Top::Deeper) || !self.extend() {
                return top;
            }
        }
    }

    /// Walks until `depth` frames are sure to be shown, and it is known whether more follow.
    pub(super) fn cover(&mut self, view: View, depth: u32) {
        self.extend_by((depth as usize + 1).saturating_sub(self.scan().frames.len()));
        while self.progress == WalkEnd::Limit
            && self.scan().covering(view, depth).is_none()
            && self.extend()
        {}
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

    pub(super) fn reach(&mut self, count: usize) {
        if let missing @ 1.. = count.saturating_sub(self.scan().frames.len()) {
            self.extend_by(missing);
        }
    }

    pub(super) fn reach_bottom(&mut self) {
        while self.extend_by(self.frames.len().max(1024)) {}
    }

    /// Walks to the bottom if a plugin with frames so far needs that.
    pub(super) fn deepen_for(&mut self, guests: &Guests) {
        let wants_bottom = |(index, guest): (usize, &Guest)| {
            guest.plugin.manifest().whole_stacks
                && guest.is_heeded()
                && self.scan().may_need(Some(index))
        };
        if !self.is_whole() && guests.all.iter().enumerate().any(wants_bottom) {
            self.reach_bottom();
        }
    }

    pub(super) fn skipped(&self) -> usize {
        self.skipped
    }

    pub(super) fn stack(&self) -> &S {
        &self.stack
    }

    pub(super) fn is_whole(&self) -> bool {
        self.progress == WalkEnd::Bottom
    }

    pub(super) fn take_frames(&mut self) -> Frames {
        Frames::new(std::mem::take(&mut self.frames), self.skipped)
    }

    pub(super) fn share_methods(&self) -> Arc<dyn Methods> {
        self.stack.share_methods()
    }
}

impl<S> Drop for Walk<S> {
    fn drop(&mut self) {
        frames::give_back(std::mem::take(&mut self.frames));
    }
}
