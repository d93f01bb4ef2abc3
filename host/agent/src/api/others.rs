//! `Stacks.of`.

use super::describe_with_locals;
use crate::agent::Agent;
use stackglot_jvm::{CurrentThread, Threads};
use stackglot_model::{Capture, notice};
use stackglot_pipeline::StackRequest;
use stackglot_resolve::Resolved;
use stackglot_threads::{ReadOptions, ThreadDumper};
use std::sync::Once;

const NOT_ALIVE: i64 = -1;

pub(super) fn keys(
    agent: &Agent,
    current: &CurrentThread<'_>,
    threads: &Threads<'_>,
    depth: u32,
) -> Option<Vec<u64>> {
    let ((request, samples), mut keys) = (read(agent, current, threads, depth, false)?, Vec::new());
    for sample in samples {
        match sample {
            None => keys.push(NOT_ALIVE.cast_unsigned()),
            Some(sample) if request.is_plain() => {
                keys.extend([sample.frames.len() as u64, (!sample.is_whole).into()]);
                keys.extend(agent.keys.of_sample(&sample));
            }
            Some(mut sample) => {
                let Resolved { frames, truncated, .. } = request.resolve(&mut sample);
                keys.extend([frames.len() as u64, truncated.into()]);
                keys.extend(frames.iter().map(|frame| agent.keys.named(frame)));
            }
        }
    }
    Some(keys)
}

pub(super) fn texts(
    agent: &Agent,
    current: &CurrentThread<'_>,
    threads: &Threads<'_>,
    depth: u32,
) -> Option<Vec<Option<String>>> {
    let ((request, samples), mut texts) =
        (read(agent, current, threads, depth, !agent.options.forbids_locals)?, Vec::new());
    for sample in samples {
        let resolved = sample.map(|mut sample| request.resolve(&mut sample));
        let count = resolved.as_ref().map_or(NOT_ALIVE, |resolved| resolved.frames.len() as i64);
        texts.push(Some(count.to_string()));
        texts.extend(resolved.into_iter().flat_map(describe_with_locals));
    }
    Some(texts)
}

fn read(
    agent: &Agent,
    current: &CurrentThread<'_>,
    threads: &Threads<'_>,
    depth: u32,
    with_locals: bool,
) -> Option<(StackRequest, Vec<Option<Capture>>)> {
    static TOLD: Once = Once::new();
    let rules = agent.pipeline.current().as_ref()?.rules.clone();
    let dumper = rules
        .can_call_plugins(current.stack_room())
        .then(|| ThreadDumper::on_application_thread(current))??;
    let (request, is_secret) =
        (StackRequest::new(&rules, dumper.methods(), depth, with_locals), |name: &str| {
            rules.is_secret(name)
        });
    let samples = dumper.snapshot(
        threads,
        &ReadOptions { is_secret: with_locals.then_some(&is_secret), plans: &request },
    )?;
    dumper
        .shortfalls()
        .for_each(|text| TOLD.call_once(|| notice(format_args!("Stacks.of: {text}"))));
    Some((request, samples))
}
