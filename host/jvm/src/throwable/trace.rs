//! A throwable's own trace: setting it, and reading back where it was made.
//!
//! `Throwable.depth` is not used while there is no `backtrace`. A whole trace of the agent's leaves its
//! checksum there, below zero, so that it can stand for the JVM's record until the application replaces it.

use super::{MAX_JVM_FRAMES, NewThrowable, name_hash};
use crate::SyncWalk;
use crate::jni::Object;
use stackglot_model::{Frame, HostFrame, Stack};

fn as_depth(checksum: u32) -> i32 {
    checksum.cast_signed() | i32::MIN
}

impl NewThrowable<'_> {
    /// Whether there is a record of where it was made.
    #[inline]
    pub fn has_backtrace(&self) -> bool {
        // SAFETY: the hook passes a `Throwable`.
        unsafe { self.fields.backtraces.head(self.current.env, self.object) }.is_some()
            || self.depth() < 0
    }

    #[inline]
    fn depth(&self) -> i32 {
        let Some(depth) = self.fields.depth else { return 0 };
        // SAFETY: the hook passes a `Throwable`.
        unsafe { self.current.env.int_field(self.object, depth) }
    }

    /// At most so many frames of that record, with the methods of a walk, and whether those are all.
    pub fn backtrace(&self, walk: &SyncWalk<'_>, limit: usize) -> (Vec<HostFrame>, bool) {
        let (env, backtraces, mut frames) = (self.current.env, &self.fields.backtraces, Vec::new());
        // SAFETY: the hook passes a `Throwable`.
        let is_whole = match unsafe { backtraces.head(env, self.object) } {
            Some(head) => backtraces.read(env, head, walk, &mut frames, limit).is_some(),
            None => {
                frames = self.own_frames(walk).unwrap_or_default();
                let most = self.current.jvm.max_trace_depth().unwrap_or(MAX_JVM_FRAMES);
                let is_whole = frames.len() < most && frames.len() <= limit;
                frames.truncate(limit);
                is_whole
            }
        };
        let is_whole = is_whole && !frames.is_empty();
        (frames, is_whole)
    }

    fn own_frames(&self, walk: &SyncWalk<'_>) -> Option<Vec<HostFrame>> {
        let (env, depth) = (self.current.env, Some(self.depth()).filter(|depth| *depth < 0)?);
        // SAFETY: the hook passes a `Throwable`, whose trace is an array of elements.
        unsafe {
            let array = env.object_field(self.object, self.fields.stack_trace)?;
            self.fields.traces.frames_of(env, walk, array.get(), |it| as_depth(it) == depth)
        }
    }

    /// The most frames of the JVM's trace, if the native walker can give exactly that trace now.
    #[inline]
    pub fn exact_depth(&self) -> Option<usize> {
        let jvm = self.current.jvm;
        // A record of the JVM's is replaced by another.
        jvm.max_trace_depth()
            .filter(|_| jvm.walker().is_some_and(|it| it.is_native()) && self.depth() <= 0)
    }

    /// Makes these frames of `walk`, which are all that the JVM would give, its own trace. Says whether that
    /// worked.
    #[inline]
    pub fn set_whole_trace(&self, walk: &SyncWalk<'_>, frames: &[HostFrame]) -> bool {
        let top = || walk.methods().get(frames.first()?.method());
        // The JVM skips such a frame of any supertype, and the walk only those of superclasses.
        if walk.has_fallen_back()
            || walk.has_met_old_method()
            || top().is_none_or(|top| &*top.name == "fillInStackTrace")
        {
            return false;
        }
        // These are read at once, so learning costs no more than the JVM's own naming would.
        let is_read = || {
            self.name_hash == name_hash("java.lang.Throwable")
                || top().is_some_and(|top| &*top.class == "java.lang.Thread")
        };
        let elements = self.fields.traces.of_host_frames(&self.current, walk, frames, is_read);
        elements.is_some_and(|(array, checksum)| {
            if let Some(depth) = self.fields.depth {
                // SAFETY: the hook passes a `Throwable`.
                unsafe { self.current.env.set_int_field(self.object, depth, as_depth(checksum)) };
            }
            self.set_array(array.get())
        })
    }

    /// The same for some of the top frames.
    #[inline]
    pub fn set_host_trace(&self, walk: &SyncWalk<'_>, frames: &[HostFrame]) -> bool {
        let elements = self.fields.traces.of_host_frames(&self.current, walk, frames, || true);
        elements.is_some_and(|(array, _)| self.set_array(array.get()))
    }

    /// Makes its own trace empty, and says whether that worked.
    #[inline]
    pub fn clear_trace(&self) -> bool {
        self.set_array(self.fields.traces.empty.get())
    }

    /// Makes these frames its own trace, and says whether that worked.
    pub fn set_trace(&self, frames: &[Frame]) -> bool {
        let elements = self.fields.traces.of_frames(self.current.env, frames);
        elements.is_some_and(|array| self.set_array(array.get()))
    }

    #[inline]
    fn set_array(&self, array: Object<'_>) -> bool {
        // SAFETY: the hook passes a `Throwable`, and it is an array of elements.
        unsafe { self.current.env.set_field(self.object, self.fields.stack_trace, array) };
        true
    }
}
