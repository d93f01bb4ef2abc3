//! The Java API: joins its native methods to the pipeline.

mod keys;
mod others;
pub(crate) mod recent;

pub(crate) use keys::Keys;

use crate::agent::Agent;
use crate::control;
use crate::watch::Reader;
use stackglot_jvm::{Api, HeapObject, Here, JniHeap, Jvm, SyncWalk, Threads, WeakThrowable};
use stackglot_model::locals::{Locals, Slots};
use stackglot_model::{Frame, Function, Thread, View};
use stackglot_pipeline::{Event, Taken};
use stackglot_policy::MAX_DEPTH;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// Past this, the Java API does without the agent until that is ready.
const LINK_PATIENCE: Duration = Duration::from_secs(3);
/// Keys of a stack up to this deep are gathered with no allocation.
const USUAL_DEPTH: usize = 256;

struct Call<'c, 'a>(&'c Here<'a>);

impl<'a> Event for Call<'_, 'a> {
    type Stack = SyncWalk<'a>;
    type Heap = JniHeap<'a>;

    #[inline]
    fn hook_frames(&self) -> usize {
        Here::HOOK_FRAMES
    }

    fn thread_name(&self) -> String {
        self.0.thread_name()
    }

    fn thread(&self) -> Thread {
        self.0.thread()
    }

    #[inline]
    fn stack(&self) -> Option<SyncWalk<'a>> {
        self.0.stack()
    }

    fn heap(&self) -> Option<(JniHeap<'a>, HeapObject<'a>)> {
        self.0.heap()
    }

    fn slots(&self, places: &[usize], is_secret: &dyn Fn(&str) -> bool) -> Vec<Slots> {
        self.0.slots(places, is_secret)
    }

    fn stack_room(&self) -> usize {
        self.0.stack_room()
    }
}

impl Agent {
    /// The key of one frame of a view, or 0.
    #[inline]
    fn key_at(&self, here: &Here<'_>, view: View, place: u32) -> Option<u64> {
        let rules = self.pipeline.current();
        rules.as_ref()?.live.take_frame(&Call(here), (view, place), |taken| match taken {
            Taken::Raw(stack, frames) => frames.first().map_or(0, self.keys.raw(stack)),
            Taken::Shown(frames) => frames.first().map_or(0, |frame| self.keys.named(frame)),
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
            agent.watch.lock().serve(agent, jvm, Reader::Api);
            IS_SERVED.store(true, Ordering::Release);
        };
        if !IS_ASKED.swap(true, Ordering::AcqRel)
            && control::thread("stackglot-link").spawn(serve).is_err()
        {
            return;
        }
        let start = Instant::now();
        while !IS_SERVED.load(Ordering::Acquire) && start.elapsed() < LINK_PATIENCE {
            std::thread::sleep(Duration::from_micros(200));
        }
    }

    fn of(&self, here: &Here<'_>, threads: &Threads<'_>, depth: u32) -> Option<Vec<u64>> {
        others::keys(self, here, threads, depth.min(MAX_DEPTH))
    }

    fn of_with_locals(
        &self,
        here: &Here<'_>,
        threads: &Threads<'_>,
        depth: u32,
    ) -> Option<Vec<Option<String>>> {
        others::texts(self, here, threads, depth.min(MAX_DEPTH))
    }

    fn capture(&self, here: &Here<'_>, depth: u32, give: &mut dyn FnMut(&[u64])) {
        let rules = self.pipeline.current();
        let Some(rules) = rules.as_ref() else { return };
        rules.live.take_stack(&Call(here), depth.min(MAX_DEPTH), |taken, is_cut| {
            let mut keys = smallvec::SmallVec::<[u64; USUAL_DEPTH]>::new();
            keys.push(is_cut.into());
            match taken {
                Taken::Raw(stack, frames) => keys.extend(frames.iter().map(self.keys.raw(stack))),
                Taken::Shown(frames) => {
                    keys.extend(frames.iter().map(|frame| self.keys.named(frame)))
                }
            }
            // Where neither walker could run, the JDK's own serves.
            if !is_cut || keys.len() > 1 {
                give(&keys);
            }
        });
    }

    fn caller(&self, here: &Here<'_>) -> Option<u64> {
        self.key_at(here, View::Mixed, 1)
    }

    fn nearest_guest(&self, here: &Here<'_>) -> Option<u64> {
        self.key_at(here, View::Guest, 0)
    }

    fn describe(&self, key: u64) -> Option<[Option<String>; 6]> {
        self.keys.frame(key).map(describe)
    }

    fn locals_of(
        &self,
        here: &Here<'_>,
        is_it: &dyn Fn(&WeakThrowable) -> bool,
    ) -> Option<Vec<Option<String>>> {
        let (frames, is_cut) = recent::find(is_it)?.1.finish(&Call(here))?;
        Some(describe_with_locals(frames, is_cut))
    }

    fn mark(&self, here: &Here<'_>, tag: &str) {
        if let Some(rules) = &*self.pipeline.current() {
            rules.live.mark(tag, &Call(here));
        }
    }

    fn push(
        &self,
        here: &Here<'_>,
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
        self.pipeline.current().as_ref()?.live.push_context(&Call(here), frames, is_adopted)
    }

    fn pop(&self, thread: i64, token: u64) {
        self.pipeline.contexts().pop(thread, token);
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
fn describe_with_locals(
    frames: impl IntoIterator<Item = (Frame, Locals)>,
    is_cut: bool,
) -> Vec<Option<String>> {
    let mut texts = vec![Some(u8::from(is_cut).to_string())];
    for (frame, locals) in frames {
        texts.extend(describe(frame).into_iter().chain([Some(locals.len().to_string())]));
        for (name, local) in locals {
            let (state, value) = (local.state().err().unwrap_or_default(), local.state().ok());
            texts.extend([Some(name), Some(state.to_owned()), value.map(str::to_owned)]);
        }
    }
    texts
}
