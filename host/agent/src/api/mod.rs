//! The Java API: joins its native methods to the pipeline.

mod keys;
mod others;
pub(crate) mod recent;

pub(crate) use keys::Keys;

use crate::agent::Agent;
use crate::control;
use crate::triggers::marks;
use crate::triggers::thread::ThisThread;
use crate::watch::{Reader, WATCH};
use stackglot_jvm::{Api, CurrentThread, Jvm, Threads, WeakThrowable};
use stackglot_model::{Frame, Function, View};
use stackglot_pipeline::{Event, TopFrames, push_context, take_frame, take_stack};
use stackglot_policy::MAX_DEPTH;
use stackglot_resolve::Resolved;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// Past this, the Java API does without the agent until that is ready.
const LINK_TIMEOUT: Duration = Duration::from_secs(3);
/// Keys of a stack up to this deep are gathered with no allocation.
const USUAL_DEPTH: usize = 256;

#[inline]
fn call<'t, 'a>(current: &'t CurrentThread<'a>) -> Event<'t, ThisThread<'t, 'a>> {
    Event::new(ThisThread::new(current), CurrentThread::HOOK_FRAMES)
}

impl Agent {
    /// The key of one frame of a view, or 0.
    #[inline]
    fn key_at(&self, current: &CurrentThread<'_>, view: View, place: u32) -> Option<u64> {
        let published = self.pipeline.current();
        take_frame(&published.as_ref()?.rules, &call(current), view, place, |top| match top {
            TopFrames::Raw(stack, frames) => frames.first().map_or(0, self.keys.raw(stack)),
            TopFrames::Shown(frames) => frames.first().map_or(0, |frame| self.keys.named(frame)),
        })
    }
}

impl Api for Agent {
    /// Wakes plugins from now on, with or without a policy. The caller may be a virtual thread, or hold
    /// a lock that a reload needs, so another thread does the work, and is not waited for long.
    fn link(&self, jvm: &'static Jvm) {
        static IS_ASKED: AtomicBool = AtomicBool::new(false);
        static IS_SERVED: AtomicBool = AtomicBool::new(false);
        let Some(agent) = Self::get() else { return };
        let serve = move || {
            WATCH.lock().serve(agent, jvm, Reader::Api);
            IS_SERVED.store(true, Ordering::Release);
        };
        if !IS_ASKED.swap(true, Ordering::AcqRel)
            && control::thread("stackglot-link").spawn(serve).is_err()
        {
            return;
        }
        let start = Instant::now();
        while !IS_SERVED.load(Ordering::Acquire) && start.elapsed() < LINK_TIMEOUT {
            std::thread::sleep(Duration::from_micros(200));
        }
    }

    fn of(
        &self,
        current: &CurrentThread<'_>,
        threads: &Threads<'_>,
        depth: u32,
    ) -> Option<Vec<u64>> {
        others::keys(self, current, threads, depth.min(MAX_DEPTH))
    }

    fn of_with_locals(
        &self,
        current: &CurrentThread<'_>,
        threads: &Threads<'_>,
        depth: u32,
    ) -> Option<Vec<Option<String>>> {
        others::texts(self, current, threads, depth.min(MAX_DEPTH))
    }

    fn capture(&self, current: &CurrentThread<'_>, depth: u32, give: &mut dyn FnMut(&[u64])) {
        let Some(published) = &*self.pipeline.current() else { return };
        take_stack(&published.rules, &call(current), depth.min(MAX_DEPTH), |top, is_cut| {
            let mut keys = smallvec::SmallVec::<[u64; USUAL_DEPTH]>::new();
            keys.push(is_cut.into());
            match top {
                TopFrames::Raw(stack, frames) => {
                    keys.extend(frames.iter().map(self.keys.raw(stack)))
                }
                TopFrames::Shown(frames) => {
                    keys.extend(frames.iter().map(|frame| self.keys.named(frame)))
                }
            }
            // Where neither walker could run, the JDK's own serves.
            if !is_cut || keys.len() > 1 {
                give(&keys);
            }
        });
    }

    fn caller(&self, current: &CurrentThread<'_>) -> Option<u64> {
        self.key_at(current, View::Mixed, 1)
    }

    fn nearest_guest(&self, current: &CurrentThread<'_>) -> Option<u64> {
        self.key_at(current, View::Guest, 0)
    }

    fn describe(&self, key: u64) -> Option<[Option<String>; 6]> {
        self.keys.frame(key).map(describe)
    }

    fn locals_of(
        &self,
        current: &CurrentThread<'_>,
        is_it: &dyn Fn(&WeakThrowable) -> bool,
    ) -> Option<Vec<Option<String>>> {
        recent::find(is_it)?.1.resolve(current.stack_room()).map(describe_with_locals)
    }

    fn mark(&self, current: &CurrentThread<'_>, tag: &str) {
        if let Some(published) = &*self.pipeline.current() {
            marks::offer(published, tag, &call(current));
        }
    }

    fn push(
        &self,
        current: &CurrentThread<'_>,
        frames: &[[Option<String>; 4]],
        is_adopted: bool,
    ) -> Option<u64> {
        let frame = |[lang, name, file, line]: &[Option<String>; 4]| {
            let [lang, name, file] = [lang, name, file].map(|text| text.as_deref().map(Arc::from));
            let function = Function {
                lang: lang?,
                name: name?,
                file,
                owner: None,
                builtin: false,
                is_async: is_adopted,
                is_context: true,
            };
            let line = line.as_ref().and_then(|line| line.parse().ok()).filter(|line| *line > 0);
            Some(Frame { function: Arc::new(function), line, unresolved: false })
        };
        let frames = frames.iter().map(frame).collect::<Option<_>>()?;
        push_context(&self.pipeline.current().as_ref()?.rules, &call(current), frames, is_adopted)
    }

    fn pop(&self, thread: i64, token: u64) {
        self.pipeline.contexts.pop(thread, token);
    }
}

fn describe(Frame { function, line, unresolved }: Frame) -> [Option<String>; 6] {
    let flags = [
        ('b', function.builtin),
        ('a', function.is_async),
        ('u', unresolved),
        ('c', function.is_context),
    ];
    [
        Some(function.lang.to_string()),
        Some(function.name.to_string()),
        function.file.as_deref().map(str::to_owned),
        line.map(|line| line.to_string()),
        function.owner.as_deref().map(str::to_owned),
        Some(flags.into_iter().filter_map(|(flag, is_set)| is_set.then_some(flag)).collect()),
    ]
}

/// Whether the stack goes on; then each frame, its number of variables, and each one's name, state and value.
fn describe_with_locals(resolved: Resolved) -> Vec<Option<String>> {
    let Resolved { frames, locals, truncated, .. } = resolved;
    let mut texts = vec![Some(u8::from(truncated).to_string())];
    let mut locals = locals.into_iter();
    for frame in frames {
        let locals = locals.next().flatten().unwrap_or_default();
        texts.extend(describe(frame).into_iter().chain([Some(locals.len().to_string())]));
        for (name, local) in locals {
            let (state, value) = (local.state().err().unwrap_or_default(), local.state().ok());
            texts.extend([Some(name), Some(state.to_owned()), value.map(str::to_owned)]);
        }
    }
    texts
}
