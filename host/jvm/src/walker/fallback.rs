//! Stacks from JVMTI, asked for in ways that cannot hang, and with each method id checked.
//!
//! After a redefinition, HotSpot 17 and 21 can free a class's table of ids while another thread is reading
//! it. `GetStackTrace` then gives whatever lay there, and any use of that would crash the JVM.

use super::Walker;
use super::method_cache::MethodCache;
use crate::class_file;
use crate::jni::{Env, Local, Object};
use crate::jvmti::{LiveMethod, Trace};
use crate::transitions::{self, Transitions};
use stackglot_model::{HostFrame, WalkEnd};
use stackglot_unwind::release::is_safe_method_id;
use std::time::Duration;

const TRIES: usize = 8;
/// How many frames are asked for in one call, of all threads together: at first, and at most.
const FIRST_LIST_FRAMES: usize = 1 << 16;
const MAX_LIST_FRAMES: usize = 1 << 21;
const TRANSITIONS_TIMEOUT: Duration = Duration::from_millis(500);

/// JVMTI's answer, with its methods named.
pub struct JvmtiStack {
    /// Innermost first.
    pub frames: Vec<HostFrame>,
    /// `NoMethodId` if a method could not be named, and `Limit` if there may be more frames than were asked for.
    pub end: WalkEnd,
    pub(super) bottom: Option<LiveMethod>,
}

impl Walker {
    /// The current thread, unless JVMTI must not be asked about it just now. It is always named, since
    /// with no thread the JVM waits until no virtual thread is mounting or unmounting, and one of those
    /// may need a lock that this thread holds.
    pub(super) fn own_subject<'a>(&self, env: Env<'a>) -> Option<Local<'a>> {
        self.vm.jvmti.current_thread(env).filter(|_| !self.is_in_transition(env))
    }

    /// Whether the current thread may be halfway through mounting or unmounting a virtual thread. JVMTI
    /// waits for the end of that, even if it is the same thread that asks.
    pub fn is_in_transition(&self, env: Env<'_>) -> bool {
        let vm = self.vm;
        let flag = || Transitions::of(vm.jvmti.address_in_jvm())?.include(self.own_thread(env)?);
        let is_virtual = || {
            let thread = vm.jvmti.current_thread(env)?;
            Some(vm.threads()?.checked(env, thread.get())?.is_virtual())
        };
        vm.release().runs_code_in_transitions()
            && vm.has_virtual_threads()
            && flag().unwrap_or_else(|| is_virtual() != Some(false))
    }

    /// Not so where that could stop every virtual thread for good.
    pub fn can_ask_for_several(&self) -> bool {
        self.vm.note_pin_tracing();
        !(self.vm.has_virtual_threads() && transitions::can_deadlock())
    }

    /// At most `max` frames of each thread, all from one instant. One that is not alive has `None`.
    pub fn ask_jvmti(
        &self,
        env: Env<'_>,
        methods: &MethodCache,
        threads: &[Object<'_>],
        max: usize,
    ) -> Option<Vec<Option<JvmtiStack>>> {
        if let [thread] = *threads {
            let ask = || Some(vec![self.vm.jvmti.stack_trace(thread, max).ok()]);
            return self.name_traces(env, methods, max, ask).or_else(|| Some(vec![None]));
        }
        self.can_ask_for_several().then_some(())?;
        // The JVM allocates the most frames for each thread, and aborts if it cannot.
        let mut depth = (FIRST_LIST_FRAMES / threads.len().max(1)).max(64).min(max);
        loop {
            (depth * threads.len() <= MAX_LIST_FRAMES).then_some(())?;
            let stacks = self.name_traces(env, methods, depth, || {
                transitions::await_prompt(self.vm.jvmti.address_in_jvm(), TRANSITIONS_TIMEOUT)
                    .then_some(())?;
                self.vm.jvmti.stack_traces(threads, depth).ok()
            })?;
            let goes_on = |stack: &JvmtiStack| stack.end == WalkEnd::Limit;
            if depth == max || !stacks.iter().flatten().any(goes_on) {
                return Some(stacks);
            }
            depth = (depth * 4).min(max);
        }
    }

    /// It asks again if a class is redefined meanwhile, since that hands an id on to the new code.
    fn name_traces(
        &self,
        env: Env<'_>,
        methods: &MethodCache,
        max: usize,
        ask: impl Fn() -> Option<Vec<Option<Trace>>>,
    ) -> Option<Vec<Option<JvmtiStack>>> {
        let frame = |(method, bci): &(_, i32)| {
            Some(HostFrame::new(
                methods.any_version(self.method_id(env, methods, *method, None)?)?,
                *bci,
            ))
        };
        let stack = |trace: Trace| {
            let frames: Vec<_> = trace.iter().map_while(frame).collect();
            let end = match trace.len() {
                length if frames.len() < length => WalkEnd::NoMethodId,
                length if length < max => WalkEnd::Bottom,
                _ => WalkEnd::Limit,
            };
            JvmtiStack { frames, end, bottom: trace.last().map(|(method, _)| *method) }
        };
        for _ in 0..TRIES {
            let (replacements, traces) = (class_file::replacements(), ask()?);
            if traces.iter().flatten().all(|trace| self.has_sound_ids(methods, trace)) {
                let stacks = traces.into_iter().map(|trace| trace.map(stack)).collect();
                if class_file::replacements() == replacements {
                    return Some(stacks);
                }
            }
        }
        None
    }

    fn has_sound_ids(&self, methods: &MethodCache, trace: &Trace) -> bool {
        let is_pointer = self.vm.release().method_ids_are_pointers();
        let Some(memory) = self.vm.memory().filter(|_| is_pointer) else { return true };
        let layout = self.checked().map(|native| &native.layout.method);
        trace.iter().all(|(method, _)| {
            methods.contains(*method) || is_safe_method_id(&memory, layout, method.address())
        })
    }
}
