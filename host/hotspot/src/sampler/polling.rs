//! Samples through JVMTI, on a JVM that the native walker does not know. Such samples land only on
//! safepoints, and have no interpreter's state.

use super::{BELL, Schedule, count};
use crate::jni::Env;
use crate::{Jvm, Others, Reading};
use foldhash::HashMap;
use stackglot_stack::{Sample, Thread, Trigger};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// It sleeps at least this many times as long as it works.
const IDLE_SHARE: u32 = 20;

pub(super) fn run(jvm: &'static Jvm, env: Env<'_>, schedule: Schedule, is_stopped: &AtomicBool) {
    let interval = Duration::from_nanos(
        schedule.cpu.into_iter().chain(schedule.wall).min().unwrap_or_default(),
    );
    let (mut cpu_times, mut last_wall) = (HashMap::default(), Instant::now());
    loop {
        let (start, rung) = (Instant::now(), BELL.get());
        if is_stopped.load(Ordering::Acquire) {
            return;
        }
        let wall = schedule.wall.and_then(|wall| {
            Some(last_wall.elapsed().as_nanos() as u64).filter(|elapsed| *elapsed >= wall)
        });
        last_wall = if wall.is_some() { start } else { last_wall };
        cpu_times = poll(jvm, env, (schedule.cpu, wall), &cpu_times).unwrap_or_default();
        BELL.wait(rung, interval.max(start.elapsed() * IDLE_SHARE));
    }
}

/// Gives each thread's CPU time at its last sample.
fn poll(
    jvm: &'static Jvm,
    env: Env<'_>,
    (interval, wall): (Option<u64>, Option<u64>),
    before: &HashMap<i64, u64>,
) -> Option<HashMap<i64, u64>> {
    let (others, mut after) = (Others::new(jvm, env)?, HashMap::default());
    let audience = jvm.listener.audience(&[Trigger::Cpu, Trigger::Wall], others.methods())?;
    for thread in jvm.jvmti.all_threads(env).ok()? {
        let thread = others.thread(thread.get())?;
        let now = jvm.jvmti.cpu_time(thread.object).unwrap_or_default();
        let last = before.get(&thread.id()).map_or(now, |last| now.min(*last));
        let cpu = interval.and_then(|interval| Some(now - last).filter(|used| *used >= interval));
        after.insert(thread.id(), if cpu.is_some() { now } else { last });
        let sample =
            cpu.or(wall).and_then(|_| others.trace(thread, &Reading::frames(audience.plans())));
        if let Some(sample) = sample.filter(|sample| !sample.frames.is_empty()) {
            count(true);
            wall.inspect(|wall| audience.hear(Trigger::Wall, *wall, sample.clone()));
            let sample = Sample { thread: Thread { state: None, ..sample.thread }, ..sample };
            cpu.into_iter()
                .zip([sample])
                .for_each(|(cpu, sample)| audience.hear(Trigger::Cpu, cpu, sample));
        }
    }
    Some(after)
}
