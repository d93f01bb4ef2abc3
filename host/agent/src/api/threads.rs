//! `Stacks.of`.

use super::{Nullable, bounded, describe_with_locals};
use crate::agent::Agent;
use stackglot_jvm::events::natives::{self, ArrayArgument, longs, strings};
use stackglot_jvm::{Env, Object};
use stackglot_model::{Capture, notice};
use stackglot_pipeline::StackRequest;
use stackglot_resolve::Resolved;
use stackglot_threads::{ReadOptions, ThreadDumper};
use std::sync::Once;

const NOT_ALIVE: i64 = -1;

type Threads<'a> = ArrayArgument<'a, ()>;

#[unsafe(no_mangle)]
extern "system" fn Java_stackglot_Native_of<'a>(
    env: Env<'a>,
    _: Object<'_>,
    threads: Threads<'_>,
    depth: i32,
) -> Nullable<'a> {
    read(env, threads, depth, false, |agent, request, captures| {
        let mut keys = Vec::new();
        for capture in captures {
            match capture {
                None => keys.push(NOT_ALIVE.cast_unsigned()),
                Some(capture) if request.is_plain() => {
                    keys.extend([capture.frames.len() as u64, (!capture.is_whole).into()]);
                    let key = agent.keys.raw(&*capture.methods, || capture.methods.clone());
                    keys.extend(capture.frames.iter().map(key));
                }
                Some(mut capture) => {
                    let Resolved { frames, truncated, .. } = request.resolve(&mut capture);
                    keys.extend([frames.len() as u64, truncated.into()]);
                    keys.extend(frames.iter().map(|frame| agent.keys.named(frame)));
                }
            }
        }
        longs(env, &keys)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_stackglot_Native_ofWithLocals<'a>(
    env: Env<'a>,
    _: Object<'_>,
    threads: Threads<'_>,
    depth: i32,
) -> Nullable<'a> {
    read(env, threads, depth, true, |_, request, captures| {
        let mut texts = Vec::new();
        for capture in captures {
            let resolved = capture.map(|mut capture| request.resolve(&mut capture));
            let count = resolved.as_ref().map_or(NOT_ALIVE, |it| it.frames.len() as i64);
            texts.push(Some(count.to_string()));
            texts.extend(resolved.into_iter().flat_map(describe_with_locals));
        }
        strings(env, &texts)
    })
}

/// Gives `answer` a capture of each thread that is alive.
fn read<'a>(
    env: Env<'a>,
    threads: Threads<'_>,
    depth: i32,
    with_locals: bool,
    answer: impl FnOnce(&Agent, &StackRequest, Vec<Option<Capture>>) -> Nullable<'a>,
) -> Nullable<'a> {
    static TOLD: Once = Once::new();
    natives::serve_thread(env, None, |current| {
        let threads: Vec<_> = threads.get(env, u32::MAX)?.into_iter().collect::<Option<_>>()?;
        let agent = Agent::get()?;
        let rules = agent.pipeline.current().as_ref()?.rules.clone();
        rules.can_call_plugins(current.stack_room()).then_some(())?;
        let dumper = ThreadDumper::on_application_thread(current)?;
        let with_locals = with_locals && !agent.options.forbids_locals;
        let request = StackRequest::new(&rules, dumper.methods(), bounded(depth), with_locals);
        let is_secret = |name: &str| rules.is_secret(name);
        let options = ReadOptions { is_secret: with_locals.then_some(&is_secret), plans: &request };
        let captures = dumper.snapshot(&threads, &options)?;
        for text in dumper.shortfalls() {
            TOLD.call_once(|| notice(format_args!("Stacks.of: {text}")));
        }
        answer(agent, &request, captures)
    })
}
