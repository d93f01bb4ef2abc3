//! A record for every thread, with the owners of locks and the deadlocks.

use super::connection::Connection;
use crate::agent::Agent;
use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use stackglot_jvm::Jvm;
use stackglot_model::{Capture, Lock, LockState, Patterns};
use stackglot_pipeline::StackRequest;
use stackglot_policy::MAX_DEPTH;
use stackglot_threads::{Others, Reading};
use std::ops::ControlFlow;
use std::sync::Arc;

pub(super) fn write(
    agent: &Agent,
    jvm: &'static Jvm,
    (thread, with_locals): (Option<String>, bool),
    connection: &mut Connection,
) -> Result<()> {
    ensure!(
        !(with_locals && agent.options.forbids_locals),
        "this JVM was started with `locals=off`"
    );
    let patterns =
        thread.map(|glob| Patterns::new(vec![glob])).transpose().map_err(anyhow::Error::msg)?;
    let rules = agent.pipeline.current().as_ref().context("the JVM is exiting")?.rules.clone();
    rules.resolver.wake();
    jvm.attached(|env| {
        let others = Others::new(jvm, env).context("the agent cannot read this JVM's threads")?;
        let (request, is_secret) =
            (StackRequest::new(&rules, others.methods(), MAX_DEPTH, with_locals), |name: &str| {
                rules.is_secret(name)
            });
        let reading =
            Reading { plans: &request, is_secret: with_locals.then_some(&is_secret), locks: true };
        let mut send =
            |(sample, cpu_time)| match connection.record(&request.record(sample, cpu_time)) {
                true => ControlFlow::Continue(()),
                false => ControlFlow::Break(()),
            };
        let (is_wanted, mut waits) = (
            |name: &str| patterns.as_ref().is_none_or(|patterns| patterns.accepts([name])),
            Waits::default(),
        );
        let _ = others.dump(&is_wanted, &reading, &mut |sample, cpu_time| {
            waits.keep(sample, cpu_time).map_or(ControlFlow::Continue(()), &mut send)
        });
        // Threads that take turns at a lock can seem to wait for each other, if they are read one by one.
        let (suspects, mut again) = (waits.cycles(), Waits::default());
        for sample in others.read_again(&suspects, &Reading { is_secret: None, ..reading }) {
            again.keep(sample, 0);
        }
        let deadlocked = again.cycles();
        let _ = waits.waiting.into_iter().try_for_each(|(mut sample, cpu_time)| {
            sample.thread.is_deadlocked = deadlocked.contains(&sample.thread.id);
            send((sample, cpu_time))
        });
        others.shortfalls().for_each(|text| connection.notice(&text));
        Ok(())
    })?
}

/// The threads that wait for another, which are written once all are known.
#[derive(Default)]
struct Waits {
    waiting: Vec<(Capture, u64)>,
    /// The JVM does not say so where a virtual thread holds a monitor, or waits for one.
    owners: HashMap<(Arc<str>, u32), (i64, String)>,
}

impl Waits {
    /// Gives back a thread that waits for no other.
    fn keep(&mut self, sample: Capture, cpu_time: u64) -> Option<(Capture, u64)> {
        let locks = || sample.locks.iter().map(|(_, lock)| lock);
        let is_released =
            |held: &Lock| locks().any(|lock| lock.state != LockState::Held && lock.id == held.id);
        for lock in locks().filter(|lock| lock.state == LockState::Held && !is_released(lock)) {
            self.owners.insert(
                (lock.class.clone(), lock.id),
                (sample.thread.id, sample.thread.name.clone()),
            );
        }
        if !locks().any(Lock::is_contended) {
            return Some((sample, cpu_time));
        }
        self.waiting.push((sample, cpu_time));
        None
    }

    /// Gives each lock its owner, and gives the threads that wait for themselves.
    fn cycles(&mut self) -> Vec<i64> {
        let mut awaited = HashMap::default();
        for (sample, _) in &mut self.waiting {
            for (_, lock) in sample.locks.iter_mut().filter(|(_, lock)| lock.is_contended()) {
                lock.owner = lock
                    .owner
                    .take()
                    .or_else(|| self.owners.get(&(lock.class.clone(), lock.id)).cloned());
                awaited.extend(lock.owner.as_ref().map(|(owner, _)| (sample.thread.id, *owner)));
            }
        }
        cycles(awaited)
    }
}

/// The threads that wait, in the end, for themselves.
fn cycles(mut awaited: HashMap<i64, i64>) -> Vec<i64> {
    let mut found = Vec::new();
    for start in awaited.keys().copied().collect::<Vec<_>>() {
        let (mut path, mut next) = (Vec::new(), start);
        while let Some(owner) = awaited.remove(&next) {
            path.push(std::mem::replace(&mut next, owner));
        }
        found.extend(path.into_iter().skip_while(|thread| *thread != next));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_that_only_waits_for_a_deadlock_is_not_part_of_it() {
        let mut found =
            cycles([(1, 2), (2, 3), (3, 2), (4, 1), (5, 6), (7, 7)].into_iter().collect());
        found.sort_unstable();
        assert_eq!(found, [2, 3, 7]);
    }
}
