//! Other threads' frames from JVMTI, asked for in ways that cannot deadlock.

use super::{ReadOptions, StackReader, delegate};
use stackglot_jvm::{Env, Global, JavaThread, JvmtiStack, MethodCache, Object};
use stackglot_model::{Capture, WalkEnd};
use stackglot_unwind::MAX_FRAMES;

impl StackReader<'_> {
    /// Its frames alone, as the JVM gives them at some instant; `None` if it is not alive.
    pub fn read_with_jvmti(
        &self,
        thread: JavaThread<'_>,
        options: &ReadOptions<'_>,
    ) -> Option<Capture> {
        let Some(mut stacks) = self.ask_jvmti(&[thread], options.plans.depth()) else {
            self.shortfalls.has_gaps.set(true);
            return self.empty_capture(thread);
        };
        self.capture_of(thread, stacks.pop()??)
    }

    pub(crate) fn capture_of(&self, thread: JavaThread<'_>, stack: JvmtiStack) -> Option<Capture> {
        let (mut capture, walker) = (self.empty_capture(thread)?, self.jvm.walker()?);
        let cause = match self.walker {
            None => walker.why_not_native(),
            Some(_) if thread.is_carrying() => WalkEnd::Continuation,
            Some(_) => WalkEnd::Running,
        };
        walker.count(self.env, Some(cause));
        (capture.frames, capture.is_whole) = (stack.frames, stack.end == WalkEnd::Bottom);
        self.skip_api_frames(&mut capture);
        Some(capture)
    }

    /// Whether JVMTI, if asked about these, could wait for a transition that needs the current thread.
    pub(super) fn may_deadlock(&self, threads: &[JavaThread<'_>]) -> bool {
        let waits = || match threads {
            [only] => {
                only.is_virtual() && (self.own_id != Some(only.id()) || self.is_in_transition)
            }
            _ => true,
        };
        self.own_id.is_some()
            && self.jvm.release().runs_code_in_transitions()
            && self.jvm.has_virtual_threads()
            && waits()
    }

    /// Their stacks at one instant, with `None` for one that is not alive.
    pub(crate) fn ask_jvmti(
        &self,
        threads: &[JavaThread<'_>],
        limit: usize,
    ) -> Option<Vec<Option<JvmtiStack>>> {
        let (walker, limit) = (self.jvm.walker()?, limit.min(MAX_FRAMES));
        let ask = move |env: Env<'_>, methods: &MethodCache, threads: &[Object<'_>]| {
            walker.ask_jvmti(env, methods, threads, limit)
        };
        let objects = threads.iter().map(|thread| thread.object);
        if !self.may_deadlock(threads) {
            return ask(self.env, &self.methods, &objects.collect::<Vec<_>>());
        }
        (!self.is_in_transition).then_some(())?;
        let globals: Vec<_> =
            objects.map(|object| Global::new(self.env, object)).collect::<Option<_>>()?;
        let methods = self.methods.clone();
        delegate::call(self.jvm, move |env| {
            ask(env, &methods, &globals.iter().map(Global::get).collect::<Vec<_>>())
        })?
    }
}
