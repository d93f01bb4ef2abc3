//! What JVMTI says of threads, and does to them.

use super::{Capabilities, Jvmti, LiveMethod};
use crate::Error;
use crate::jni::{Env, Local, Object};
use jvmti_bindings::sys::jvmti::{self as sys, jvmtiError, jvmtiFrameInfo};
use stackglot_model::ThreadState;
use std::ptr::null_mut;

/// Frames, innermost first, each with its bytecode index.
pub(crate) type Trace = Vec<(LiveMethod, i32)>;

/// The state of a thread that is alive.
#[derive(Clone, Copy)]
pub struct RawState(i32);

impl RawState {
    /// As `Thread.getState` gives it.
    pub fn get(self) -> ThreadState {
        match self.0 {
            bits if bits & sys::JVMTI_THREAD_STATE_BLOCKED_ON_MONITOR_ENTER != 0 => {
                ThreadState::Blocked
            }
            bits if bits & sys::JVMTI_THREAD_STATE_WAITING_WITH_TIMEOUT != 0 => {
                ThreadState::TimedWaiting
            }
            bits if bits & sys::JVMTI_THREAD_STATE_WAITING != 0 => ThreadState::Waiting,
            _ => ThreadState::Runnable,
        }
    }

    /// Whether it is in `Object.wait`.
    pub fn is_in_wait(self) -> bool {
        self.0 & sys::JVMTI_THREAD_STATE_IN_OBJECT_WAIT != 0
    }
}

impl Jvmti {
    /// The `Thread` of the caller, which may be a virtual one.
    pub fn current_thread(self, env: Env<'_>) -> Option<Local<'_>> {
        // SAFETY: the result is a new local reference.
        unsafe { env.own(jvmti_get!(self, GetCurrentThread).ok()?) }
    }

    /// The platform threads, but for the JVM's hidden ones.
    pub fn all_threads(self, env: Env<'_>) -> Result<Vec<Local<'_>>, Error> {
        // SAFETY: the call gives new local references.
        Ok(unsafe { Self::own_all(env, jvmti_array!(self, GetAllThreads)?) })
    }

    /// `None` if it has not started, or has ended.
    pub fn thread_state(self, thread: Object<'_>) -> Option<RawState> {
        // SAFETY: the call writes one integer.
        let state = unsafe { jvmti_get!(self, GetThreadState, thread.raw()) }.ok()?;
        (state & sys::JVMTI_THREAD_STATE_ALIVE != 0).then_some(RawState(state))
    }

    /// Has generational ZGC bring all the frames of a platform thread up to date, as counting them does.
    pub fn process_frames(self, thread: Object<'_>) -> bool {
        // SAFETY: the call writes one integer.
        unsafe { jvmti_get!(self, GetFrameCount, thread.raw()) }.is_ok_and(|_: i32| true)
    }

    /// In nanoseconds. It needs its capability.
    pub fn cpu_time(self, thread: Object<'_>) -> Option<u64> {
        // SAFETY: the call writes one integer.
        unsafe { jvmti_get!(self, GetThreadCpuTime, thread.raw()) }.ok()?.try_into().ok()
    }

    /// Switches [`Listener::thread_started`](crate::Listener::thread_started).
    pub fn report_thread_starts(self, on: bool) -> Result<(), Error> {
        self.set_event(sys::JVMTI_EVENT_THREAD_START, on)
    }

    /// Switches [`Listener::thread_ending`](crate::Listener::thread_ending).
    pub fn report_thread_ends(self, on: bool) -> Result<(), Error> {
        self.set_event(sys::JVMTI_EVENT_THREAD_END, on)
    }

    /// Takes or gives up `can_suspend`. Only one agent can have it, and a debugger needs it.
    pub fn hold_can_suspend(self, on: bool) -> Result<(), Error> {
        self.set_capability(Capabilities::set_can_suspend, on)
    }

    /// Says whether the thread is now still, and whether that is this call's doing.
    pub fn suspend(self, thread: Object<'_>) -> (bool, bool) {
        // SAFETY: it takes a reference.
        match unsafe { jvmti!(self, SuspendThread, thread.raw()) } {
            Ok(()) => (true, true),
            Err(error) => (
                matches!(error, Error::Jvmti(_, code) if code == jvmtiError::THREAD_SUSPENDED.raw()),
                false,
            ),
        }
    }

    /// Undoes [`suspend`](Self::suspend).
    pub fn resume(self, thread: Object<'_>) {
        // SAFETY: it takes a reference. It fails only for a thread that is not suspended.
        unsafe { jvmti!(self, ResumeThread, thread.raw()) }.ok();
    }

    /// At most `max` frames. For a virtual thread, it waits while that is mounting or unmounting.
    pub(crate) fn stack_trace(self, thread: Object<'_>, max: usize) -> Result<Trace, Error> {
        let (mut frames, mut count) = (Vec::<jvmtiFrameInfo>::with_capacity(max), 0);
        let to = frames.as_mut_ptr();
        // SAFETY: the call fills `count` frames, and no more than there is room for.
        unsafe {
            jvmti!(self, GetStackTrace, thread.raw(), 0, max as i32, to, &mut count)?;
            Ok(trace(to, count))
        }
    }

    /// The same for several threads at one instant, with `None` for one that is not alive. It waits until
    /// no virtual thread is mounting or unmounting.
    pub(crate) fn stack_traces(
        self,
        threads: &[Object<'_>],
        max: usize,
    ) -> Result<Vec<Option<Trace>>, Error> {
        let raw: Vec<_> = threads.iter().map(|thread| thread.raw()).collect();
        let (count, mut stacks) = (raw.len() as i32, null_mut());
        // SAFETY: on success the call has allocated one block, with an entry and the frames of each thread.
        unsafe {
            jvmti!(self, GetThreadListStackTraces, count, raw.as_ptr(), max as i32, &mut stacks)?;
            let traces = std::slice::from_raw_parts(stacks, raw.len()).iter().map(|stack| {
                let is_alive = stack.state & sys::JVMTI_THREAD_STATE_ALIVE != 0;
                is_alive.then(|| trace(stack.frame_buffer, stack.frame_count))
            });
            let traces = traces.collect();
            jvmti!(self, Deallocate, stacks.cast()).map(|()| traces)
        }
    }
}

/// # Safety
/// JVMTI has filled `count` frames at `frames`.
unsafe fn trace(frames: *const jvmtiFrameInfo, count: i32) -> Trace {
    // SAFETY: by the contract; each has an id.
    let frame = |index| unsafe {
        let frame = &*frames.add(index);
        (LiveMethod::new(frame.method as usize), frame.location as i32)
    };
    (0..count as usize).map(frame).collect()
}
