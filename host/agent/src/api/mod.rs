//! The native methods of the Java API's class `stackglot.Native`, which says what each gives. The JVM finds
//! them by name, for a copy of that class in any loader.
#![allow(unsafe_code, reason = "exports native methods")]

mod keys;
mod threads;

pub(crate) use keys::Keys;

use crate::agent::Agent;
use crate::control;
use crate::triggers::thread::ThisThread;
use crate::triggers::{marks, recent};
use crate::watch::{Reader, WATCH};
use stackglot_jvm::events::natives::{
    self, ArrayArgument, StringArgument, ThreadArgument, longs, strings,
};
use stackglot_jvm::{CurrentThread, Env, Object};
use stackglot_model::{Frame, Function, Stack, View};
use stackglot_pipeline::{Event, RuleSet, TopFrames, push_context, take_frame, take_stack};
use stackglot_policy::MAX_DEPTH;
use stackglot_resolve::Resolved;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// Past this, the Java API does without the agent until that is ready.
const LINK_TIMEOUT: Duration = Duration::from_secs(3);
/// Keys of a stack up to this deep are gathered with no allocation.
const USUAL_DEPTH: usize = 256;

/// The one version of `stackglot.Native` so far.
const VERSION: i32 = 1;
/// What `caller` and `nearestGuest` give when the Java side must do without the agent.
const NO_ANSWER: u64 = u64::MAX;
const MAX_PUSHED_STRINGS: u32 = 4 * 128;

type Nullable<'a> = Option<Object<'a>>;

/// Runs `work` with the rules in force, and the call as an event.
#[inline]
fn serve<T>(
    env: Env<'_>,
    thread: ThreadArgument<'_>,
    work: impl FnOnce(&Agent, &RuleSet, &Event<'_, ThisThread>) -> Option<T>,
) -> Option<T> {
    natives::serve_thread(env, Some(thread), |current| {
        let agent = Agent::get()?;
        work(agent, &agent.pipeline.current().as_ref()?.rules, &call(current))
    })
}

#[inline]
fn call<'t, 'a>(current: &'t CurrentThread<'a>) -> Event<'t, ThisThread<'t, 'a>> {
    Event::new(ThisThread::new(current), CurrentThread::HOOK_FRAMES)
}

fn bounded(depth: i32) -> u32 {
    depth.max(1).cast_unsigned().min(MAX_DEPTH)
}

/// The key of one frame of a view, or 0.
#[inline]
fn key_at(env: Env<'_>, thread: ThreadArgument<'_>, view: View, place: u32) -> u64 {
    let key = serve(env, thread, |Agent { keys, .. }, rules, event| {
        take_frame(rules, event, view, place, |top| match top {
            TopFrames::Raw(stack, frames) => {
                frames.first().map_or(0, keys.raw(stack.methods(), || stack.share_methods()))
            }
            TopFrames::Shown(frames) => frames.first().map_or(0, |frame| keys.named(frame)),
        })
    });
    key.unwrap_or(NO_ANSWER)
}

/// Wakes plugins from now on, with or without a policy. The caller may be a virtual thread, or hold
/// a lock that a reload needs, so another thread does the work, and is not waited for long.
#[unsafe(no_mangle)]
extern "system" fn Java_stackglot_Native_link(_: Env<'_>, _: Object<'_>, version: i32) -> bool {
    static IS_ASKED: AtomicBool = AtomicBool::new(false);
    static IS_SERVED: AtomicBool = AtomicBool::new(false);
    let linked = natives::serve(|jvm| {
        let agent = Agent::get().filter(|_| version == VERSION)?;
        let serve = move || {
            WATCH.lock().serve(agent, jvm, Reader::Api);
            IS_SERVED.store(true, Ordering::Release);
        };
        if IS_ASKED.swap(true, Ordering::AcqRel)
            || control::thread("stackglot-link").spawn(serve).is_ok()
        {
            let start = Instant::now();
            while !IS_SERVED.load(Ordering::Acquire) && start.elapsed() < LINK_TIMEOUT {
                std::thread::sleep(Duration::from_micros(200));
            }
        }
        Some(())
    });
    linked.is_some()
}

#[unsafe(no_mangle)]
extern "system" fn Java_stackglot_Native_capture<'a>(
    env: Env<'a>,
    _: Object<'_>,
    thread: ThreadArgument<'_>,
    depth: i32,
) -> Nullable<'a> {
    serve(env, thread, |agent, rules, event| {
        take_stack(rules, event, bounded(depth), |top, is_cut| {
            let mut keys = smallvec::SmallVec::<[u64; USUAL_DEPTH]>::new();
            keys.push(is_cut.into());
            match top {
                TopFrames::Raw(stack, frames) => {
                    let key = agent.keys.raw(stack.methods(), || stack.share_methods());
                    keys.extend(frames.iter().map(key))
                }
                TopFrames::Shown(frames) => {
                    keys.extend(frames.iter().map(|it| agent.keys.named(it)))
                }
            }
            // Where neither walker could run, the JDK's own serves.
            (!is_cut || keys.len() > 1).then(|| longs(env, &keys))?
        })?
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_stackglot_Native_caller(
    env: Env<'_>,
    _: Object<'_>,
    thread: ThreadArgument<'_>,
) -> u64 {
    key_at(env, thread, View::Mixed, 1)
}

#[unsafe(no_mangle)]
extern "system" fn Java_stackglot_Native_nearestGuest(
    env: Env<'_>,
    _: Object<'_>,
    thread: ThreadArgument<'_>,
) -> u64 {
    key_at(env, thread, View::Guest, 0)
}

#[unsafe(no_mangle)]
extern "system" fn Java_stackglot_Native_describe<'a>(
    env: Env<'a>,
    _: Object<'_>,
    key: u64,
) -> Nullable<'a> {
    natives::serve(|_| strings(env, &describe(Agent::get()?.keys.frame(key)?)))
}

#[unsafe(no_mangle)]
extern "system" fn Java_stackglot_Native_localsOf<'a>(
    env: Env<'a>,
    _: Object<'_>,
    thread: ThreadArgument<'_>,
    throwable: Nullable<'_>,
) -> Nullable<'a> {
    natives::serve_thread(env, Some(thread), |current| {
        let resolved =
            recent::LOCALS.find(env, throwable?, None)?.1.resolve(current.stack_room())?;
        strings(env, &describe_with_locals(resolved))
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_stackglot_Native_mark(
    env: Env<'_>,
    _: Object<'_>,
    thread: ThreadArgument<'_>,
    tag: StringArgument<'_>,
) {
    natives::serve_thread(env, Some(thread), |current| {
        let (published, tag) = (Agent::get()?.pipeline.current(), tag.get(env)?);
        published.as_ref().map(|published| marks::offer(published, &tag, &call(current)))
    });
}

#[unsafe(no_mangle)]
extern "system" fn Java_stackglot_Native_push(
    env: Env<'_>,
    _: Object<'_>,
    thread: ThreadArgument<'_>,
    frames: ArrayArgument<'_, String>,
    is_adopted: bool,
) -> u64 {
    let frame = |[lang, name, file, line]: &[Option<String>; 4]| {
        let [lang, name, file] = [lang, name, file].map(|text| text.as_deref().map(Arc::from));
        let function = Function {
            lang: lang?,
            name: name?,
            file,
            is_async: is_adopted,
            is_context: true,
            ..Function::default()
        };
        let line = line.as_ref().and_then(|line| line.parse().ok()).filter(|line| *line > 0);
        Some(Frame { function: Arc::new(function), line, unresolved: false })
    };
    let token = serve(env, thread, |_, rules, event| {
        let texts = frames.texts(env, MAX_PUSHED_STRINGS)?;
        let frames = texts.as_chunks().0.iter().map(frame).collect::<Option<_>>()?;
        push_context(rules, event, frames, is_adopted)
    });
    token.unwrap_or(0)
}

/// `owner` need not be the current thread: only its id is read.
#[unsafe(no_mangle)]
extern "system" fn Java_stackglot_Native_pop(
    env: Env<'_>,
    _: Object<'_>,
    owner: ThreadArgument<'_>,
    token: u64,
) {
    natives::serve_thread(env, Some(owner), |owner| {
        Agent::get().map(|agent| agent.pipeline.contexts.pop(owner.thread.id(), token))
    });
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
    for frame in frames.iter().cloned() {
        let locals = locals.next().and_then(Result::ok).unwrap_or_default();
        texts.extend(describe(frame).into_iter().chain([Some(locals.len().to_string())]));
        for (name, local) in locals {
            let (state, value) = (local.state().err().unwrap_or_default(), local.state().ok());
            texts.extend([Some(name), Some(state.to_owned()), value.map(str::to_owned)]);
        }
    }
    texts
}
