//! A thread's walk of its own stack, from inside a native method or an event.

use super::method_cache::MethodCache;
use super::resolver::{CONTINUATION, Resolver};
use super::{Native, Walker};
use crate::JniHeap;
use crate::jni::{Env, Local, Object};
use crate::memory::{Resident, SafeFetch};
use crate::stack_traces::HostTraces;
use crate::vm::has_room_for_java;
use arc_swap::Guard;
use stackglot_classfile::access;
use stackglot_model::{HostFrame, Methods, Stack, WalkEnd};
use stackglot_plan::Heap;
use stackglot_unwind::{Frame, FrameBuffer, FrameKind, MethodResolver, Start, Unwinder};
use std::cell::Cell;
use std::sync::Arc;

/// A walk that can stop and go on.
pub struct SyncWalk<'a> {
    walker: &'a Walker,
    env: Env<'a>,
    methods: Guard<Arc<MethodCache>>,
    state: State,
    met_old: Cell<bool>,
}

#[derive(Clone, Copy)]
enum State {
    Fresh,
    Paused(Frame),
    Ended,
    Fallback(WalkEnd),
}

impl Walker {
    /// A walk of the current thread, from its innermost Java frame.
    #[inline]
    pub fn walk<'a>(&'a self, env: Env<'a>) -> SyncWalk<'a> {
        self.count(env, None);
        let (methods, met_old) = (self.methods(), Cell::new(false));
        SyncWalk { walker: self, env, methods, state: State::Fresh, met_old }
    }
}

impl Stack for SyncWalk<'_> {
    #[inline]
    fn methods(&self) -> &dyn Methods {
        &**self.methods
    }

    fn share_methods(&self) -> Arc<dyn Methods> {
        Arc::<MethodCache>::clone(&self.methods)
    }

    #[inline]
    fn fill(&mut self, frames: &mut Vec<HostFrame>, wanted: usize) -> WalkEnd {
        self.fill_observed(frames, wanted, |_| ())
    }
}

impl SyncWalk<'_> {
    #[inline]
    pub(crate) fn traces(&self) -> &HostTraces {
        &self.methods.traces
    }

    /// A frame of a throwable's backtrace. One whose class has been redefined since has no line.
    pub(crate) fn recorded_frame(
        &self,
        class: Object<'_>,
        idnum: u16,
        version: u16,
        bci: u16,
    ) -> Option<HostFrame> {
        let (live, is_current) =
            self.methods.class_files.numbered_method(self.env, class, idnum, version)?;
        let id = self.walker.method_id(self.env, &self.methods, live, None)?;
        let is_native = self.methods.get(id)?.access & access::NATIVE != 0;
        Some(HostFrame::new(id, if is_current && !is_native { bci.into() } else { -1 }))
    }

    pub(crate) fn may_throw_fast(&self, frame: HostFrame) -> bool {
        self.walker.may_throw_fast(&self.methods, frame)
    }

    pub(crate) fn may_be_deoptimised(&self, frame: HostFrame, may_be_inlined: bool) -> bool {
        self.walker.may_be_deoptimised(&self.methods, frame, may_be_inlined)
    }

    /// Where the variables of its frames are read from, if a native walk would give the same frames.
    #[inline]
    pub(crate) fn start(&self) -> Option<(Unwinder<'_, SafeFetch>, Start)> {
        if let State::Fallback(cause) = self.state {
            (matches!(cause, WalkEnd::NoMethodId | WalkEnd::Unchecked) && self.walker.is_native())
                .then_some(())?;
        }
        let Native { layout, memory, thread_env } = self.walker.checked()?;
        let top = Frame::last_java(memory, layout, self.env.raw() as usize - thread_env).ok()?;
        let (cache, epoch) = (&self.methods.frames, self.walker.vm.epoch());
        Some((Unwinder { memory: *memory, layout, cache, epoch }, top.into()))
    }

    /// Whether JVMTI has taken over this walk.
    pub fn has_fallen_back(&self) -> bool {
        matches!(self.state, State::Fallback(_))
    }

    /// Whether a frame so far was running when its class was redefined.
    pub(crate) fn has_met_old_method(&self) -> bool {
        self.met_old.get()
    }

    /// Like `fill`, with a [`MethodResolver::observe`], so that a test can show what it has covered.
    #[inline(always)]
    pub fn fill_observed(
        &mut self,
        frames: &mut Vec<HostFrame>,
        wanted: usize,
        observe: impl FnMut(Option<(FrameKind, usize)>),
    ) -> WalkEnd {
        match self.walk_natively(frames, wanted, observe) {
            Ok(state) => {
                self.state = state;
                if let State::Ended = state { WalkEnd::Bottom } else { WalkEnd::Limit }
            }
            Err(cause) => self.fall_back(frames, wanted, cause),
        }
    }

    #[inline(always)]
    fn walk_natively(
        &self,
        frames: &mut Vec<HostFrame>,
        wanted: usize,
        observe: impl FnMut(Option<(FrameKind, usize)>),
    ) -> Result<State, WalkEnd> {
        let Self { walker, env, ref methods, state, ref met_old } = *self;
        let native = || walker.checked().ok_or_else(|| walker.why_not_native());
        let (native, mut frame) = match state {
            State::Fallback(_) => return Err(WalkEnd::UnknownFrame),
            State::Ended => return Ok(state),
            State::Paused(frame) => (native()?, frame),
            State::Fresh => {
                let native = native()?;
                let (thread, layout) = (env.raw() as usize - native.thread_env, &native.layout);
                // SAFETY: it is the current thread's `JavaThread`.
                let fields =
                    unsafe { Resident::new(thread..thread + layout.thread.size, native.memory) };
                (native, Frame::last_java(&fields, layout, thread)?)
            }
        };
        let (memory, epoch) = (native.memory, walker.vm.epoch());
        // SAFETY: they are the frames of this thread's callers.
        let stack = unsafe { Resident::new(frame.stack(), memory) };
        let unwinder = Unwinder { memory, layout: &native.layout, cache: &methods.frames, epoch };
        let may_decode = walker.self_check.covers_compiled_code();
        let resolver = Resolver { env, methods, epoch, may_decode, met_old, observe };
        let mut buffer = FrameBuffer::with_resolver(frames, resolver, wanted);
        match unwinder.walk(&stack, &mut frame, &mut buffer) {
            WalkEnd::Limit => Ok(State::Paused(frame)),
            WalkEnd::Bottom => Ok(State::Ended),
            end => self.finish_continuation(unwinder, buffer, end).map(|()| State::Ended),
        }
    }

    /// Adds all the frames that a virtual thread has not needed since it last parked. Any other use of a
    /// continuation is left to JVMTI.
    #[cold]
    #[inline(never)]
    fn finish_continuation(
        &self,
        unwinder: Unwinder<'_, SafeFetch>,
        mut buffer: FrameBuffer<'_, impl MethodResolver>,
        mut end: WalkEnd,
    ) -> Result<(), WalkEnd> {
        if end == WalkEnd::ReturnBarrier {
            let vm = self.walker.vm;
            let thread = vm.jvmti.current_thread(self.env).filter(|_| has_room_for_java());
            let thread = thread.ok_or(end)?;
            let heap = JniHeap::of(self.walker.heap, self.env, thread.get());
            buffer.limit = usize::MAX;
            end = unwinder.walk_chunks(&heap, &heap.thread().ok_or(end)?, &mut buffer, |_| ());
        }
        let bottom = buffer.frames().iter().rev().take(4);
        let mut bottom = bottom.filter_map(|frame| self.methods.get(frame.method()));
        let is_virtual_thread = end == WalkEnd::Continuation
            && bottom.any(|method| method.class.starts_with("java.lang.VirtualThread"));
        if is_virtual_thread { Ok(()) } else { Err(end) }
    }

    #[cold]
    #[inline(never)]
    fn fall_back(&mut self, frames: &mut Vec<HostFrame>, wanted: usize, cause: WalkEnd) -> WalkEnd {
        let (walker, env, wanted) = (self.walker, self.env, wanted.max(frames.len()));
        if !self.has_fallen_back() {
            self.state = State::Fallback(cause);
            walker.fallbacks.add(cause);
        }
        if cause == WalkEnd::Unchecked {
            walker.compare_with_jvmti(env);
        }
        let ask = |thread: Local<'_>| {
            walker.ask_jvmti(env, &self.methods, &[thread.get()], wanted)?.pop()?
        };
        // The frames so far are right, and stay if JVMTI has no answer.
        let Some(stack) = walker.own_subject(env).and_then(ask) else { return cause };
        frames.clear();
        frames.extend(&stack.frames);
        // JVMTI ends a virtual thread just above the continuation's entry, and so never gives it an id.
        if matches!(cause, WalkEnd::NoMethodId | WalkEnd::ReturnBarrier)
            && let Some((bottom, frame)) = stack.bottom.zip(frames.last())
            && self.methods.get(frame.method()).is_some_and(|method| &*method.class == CONTINUATION)
            && let Ok(class) = walker.vm.jvmti.method_class(env, bottom)
        {
            walker.vm.jvmti.make_method_ids(class.get());
        }
        stack.end
    }
}
