//! Finds the threads that wait, through any number of others, for themselves.

use foldhash::HashMap;
use stackglot_model::{Lock, LockOwner, LockState, Thread};
use std::sync::Arc;

/// Who holds each monitor, by its class and identity hash. The JVM does not say so where a virtual thread
/// holds one, or waits for one.
#[derive(Default)]
pub(crate) struct Owners(HashMap<(Arc<str>, u32), LockOwner>);

/// By a thread's id, that of the thread which it waits for.
#[derive(Default)]
pub(crate) struct WaitGraph(HashMap<i64, i64>);

impl Owners {
    pub(crate) fn add(&mut self, thread: &Thread, locks: &[(usize, Lock)]) {
        let locks = || locks.iter().map(|(_, lock)| lock);
        // In `Object.wait`, a frame still lists the monitor.
        let is_released = |id| locks().any(|lock| lock.state != LockState::Held && lock.id == id);
        for lock in locks().filter(|lock| lock.state == LockState::Held && !is_released(lock.id)) {
            self.0.insert(
                (lock.class.clone(), lock.id),
                LockOwner { id: thread.id, name: thread.name.clone() },
            );
        }
    }
}

impl WaitGraph {
    /// Adds a thread, and gives the lock that it waits for an owner if it has none.
    pub(crate) fn add(&mut self, thread: i64, locks: &mut [(usize, Lock)], owners: &Owners) {
        for (_, lock) in locks.iter_mut().filter(|(_, lock)| lock.is_contended()) {
            let known = || owners.0.get(&(lock.class.clone(), lock.id)).cloned();
            lock.owner = lock.owner.take().or_else(known);
            self.0.extend(lock.owner.as_ref().map(|owner| (thread, owner.id)));
        }
    }

    /// The threads that are on a cycle.
    pub(crate) fn deadlocked(mut self) -> Vec<i64> {
        let mut found = Vec::new();
        for start in self.0.keys().copied().collect::<Vec<_>>() {
            let (mut path, mut next) = (Vec::new(), start);
            while let Some(owner) = self.0.remove(&next) {
                path.push(std::mem::replace(&mut next, owner));
            }
            found.extend(path.into_iter().skip_while(|thread| *thread != next));
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use LockState::{Entering, Held, Waiting};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    /// Each thread's id is its place, and it has these states on the monitors with these hashes.
    fn deadlocked(threads: &[&[(LockState, u32)]]) -> Vec<i64> {
        let lock = |&(state, id)| (0, Lock { state, class: "Monitor".into(), id, owner: None });
        let mut all: Vec<Vec<_>> = threads.iter().map(|it| it.iter().map(lock).collect()).collect();
        let (mut owners, mut graph) = (Owners::default(), WaitGraph::default());
        for (id, locks) in (0..).zip(&all) {
            owners.add(&Thread { id, ..Thread::default() }, locks);
        }
        (0..).zip(&mut all).for_each(|(id, locks)| graph.add(id, locks, &owners));
        let mut found = graph.deadlocked();
        found.sort_unstable();
        found
    }

    #[test]
    fn a_thread_that_only_waits_for_a_deadlock_is_not_part_of_it() {
        let (first, second) = ([(Entering, 2), (Held, 1)], [(Entering, 1), (Held, 2)]);
        assert_eq!(deadlocked(&[&[(Entering, 1)], &first, &second]), [1, 2]);
    }

    #[test]
    fn a_thread_does_not_own_the_monitor_that_it_has_released_in_wait() {
        let entering = [(Entering, 1), (Held, 2)];
        assert!(deadlocked(&[&entering, &[(Waiting, 1), (Held, 1)]]).is_empty());
        // Notified, it has to enter again.
        assert!(deadlocked(&[&[(Entering, 1), (Held, 1)]]).is_empty());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_thread_is_deadlocked_if_following_its_waits_leads_back_to_it(
            waits in prop::collection::btree_map(0..12_i64, 0..12_i64, 0..12),
        ) {
            let leads_back = |start: &i64| {
                let path = std::iter::successors(waits.get(start), |thread| waits.get(thread));
                path.take(waits.len()).any(|thread| thread == start)
            };
            let mut found = WaitGraph(waits.clone().into_iter().collect()).deadlocked();
            found.sort_unstable();
            prop_assert_eq!(found, waits.keys().copied().filter(leads_back).collect::<Vec<_>>());
        }
    }
}
