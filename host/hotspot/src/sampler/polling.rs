//! Samples through JVMTI, where signals or the native walker cannot be used. Such samples land only on
//! safepoints, and have no interpreter's state.

use super::{BELL, Schedule, count};
use crate::jni::Env;
use crate::{Jvm, Others, Reading, hook};
use foldhash::HashMap;
use stackglot_stack::{Sample, Thread, ThreadState, Trigger};
use std::time::{Duration, Instant};

/// It sleeps at least this many times as long as it works.
const IDLE_SHARE: u32 = 20;

pub(super) fn run(jvm: &'static Jvm, env: Env<'_>, schedule: Schedule, is_over: &dyn Fn() -> bool) {
    let interval = Duration::from_nanos(
        schedule.cpu.into_iter().chain(schedule.wall).min().unwrap_or_default(),
    );
    let (mut cpu_times, mut last_wall) = (HashMap::default(), Instant::now());
    loop {
        let (start, rung) = (Instant::now(), BELL.get());
        if is_over() {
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
    let (others, mut after) = (Others::through_jvmti(jvm, env)?, HashMap::default());
    let audience = jvm.listener.audience(&[Trigger::Cpu, Trigger::Wall], others.methods())?;
    for thread in jvm.jvmti.all_threads(env).ok()? {
        let thread = others.thread(thread.get())?;
        let now = jvm.jvmti.cpu_time(thread.object).unwrap_or_default();
        let last = before.get(&thread.id()).map_or(now, |last| now.min(*last));
        let cpu = interval.and_then(|interval| Some(now - last).filter(|used| *used >= interval));
        let mounted = cpu.or(wall).and_then(|_| others.mounted_on(thread));
        let shown = mounted.as_ref().and_then(|mounted| others.thread(mounted.get()));
        let sample = (cpu.or(wall).filter(|_| !thread.is_the_agents())).and_then(|_| {
            others.trace(shown.unwrap_or(thread), &Reading::frames(audience.plans()))
        });
        // The time of a thread that is waiting by now is kept for when it is next seen to run.
        let state = sample.as_ref().and_then(|sample| sample.thread.state);
        let cpu = cpu.filter(|_| state == Some(ThreadState::Runnable));
        after.insert(thread.id(), if cpu.is_some() { now } else { last });
        if let Some(mut sample) = sample.filter(|sample| !sample.frames.is_empty())
            && cpu.or(wall).is_some()
        {
            count(true);
            hook::leave_out(&mut sample.frames, &*sample.methods);
            wall.inspect(|wall| audience.hear(Trigger::Wall, *wall, sample.clone()));
            let sample = Sample { thread: Thread { state: None, ..sample.thread }, ..sample };
            cpu.into_iter()
                .zip([sample])
                .for_each(|(cpu, sample)| audience.hear(Trigger::Cpu, cpu, sample));
        }
    }
    Some(after)
}
