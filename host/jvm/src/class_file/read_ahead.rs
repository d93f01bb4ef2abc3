//! Reads a class that could be unloaded before anyone asks for it.
//!
//! The worker may come to a capture seconds late, and to keep loaders alive until then could exhaust
//! Metaspace. So the thread that captures takes only a reference, and a thread that has nothing else to do
//! reads the class at once and lets go.

use crate::Vm;
use crate::jni::{Env, Global, Object};
use parking_lot::{Condvar, Mutex};
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// Once a class has waited this long, a thread that adds one reads one, so that no more pile up.
const MAX_DELAY: Duration = Duration::from_millis(20);
/// The thread ends after this long without work.
const IDLE_TIMEOUT: Duration = Duration::from_millis(500);
const STACK_SIZE: usize = 512 << 10;

/// What to do with a class while it is kept loaded.
type Read = Box<dyn FnOnce(Env<'_>, Object<'_>) + Send>;

#[derive(Default)]
pub(super) struct ReadAhead {
    state: Mutex<State>,
    has_work: Condvar,
}

#[derive(Default)]
struct State {
    requests: VecDeque<Request>,
    has_thread: bool,
}

struct Request {
    read: Read,
    mirror: Global,
    since: Instant,
}

impl ReadAhead {
    pub(super) fn request(
        &'static self,
        vm: &'static Vm,
        env: Env<'_>,
        mirror: Object<'_>,
        read: Read,
    ) {
        let Some(mirror) = Global::new(env, mirror) else { return };
        let mut state = self.state.lock();
        let late = state.requests.pop_front_if(|first| first.since.elapsed() > MAX_DELAY);
        state.requests.push_back(Request { read, mirror, since: Instant::now() });
        let needs_thread = !std::mem::replace(&mut state.has_thread, true);
        drop(state);
        self.has_work.notify_one();
        if needs_thread && !self.start(vm) {
            self.serve(env, Duration::ZERO);
        }
        late.into_iter().for_each(|request| request.serve(env));
    }

    fn start(&'static self, vm: &'static Vm) -> bool {
        let run = move || {
            if vm.attached(|env| self.serve(env, IDLE_TIMEOUT)).is_err() {
                // The references are deleted when the next one is made.
                while self.next(Duration::ZERO).is_some() {}
            }
        };
        let thread = std::thread::Builder::new().name("stackglot-class".into());
        thread.stack_size(STACK_SIZE).spawn(run).is_ok()
    }

    fn serve(&self, env: Env<'_>, timeout: Duration) {
        while let Some(request) = self.next(timeout) {
            request.serve(env);
        }
    }

    /// If there is none, the next request starts another thread.
    fn next(&self, timeout: Duration) -> Option<Request> {
        let mut state = self.state.lock();
        self.has_work.wait_while_for(&mut state, |state| state.requests.is_empty(), timeout);
        state.has_thread = !state.requests.is_empty();
        state.requests.pop_front()
    }
}

impl Request {
    fn serve(self, env: Env<'_>) {
        let Self { read, mirror, .. } = self;
        // A panic must not leave the queue without a thread.
        crate::vm::catch_panic(|| read(env, mirror.get()));
        drop(mirror);
        env.release_dropped();
    }
}
