//! What a dump's threads have in common: their stacks, and the cycles in which they wait.

use foldhash::{HashMap, HashSet};
use stackglot_model::{Lock, LockState, Record, ThreadState};
use std::cmp::Reverse;
use std::hash::{Hash, Hasher};

/// Threads with one state, one stack and the same variables. Their locks may be different objects.
pub(super) struct Group<'a> {
    /// Those that others wait for come first, and then the busiest.
    pub(super) members: Vec<&'a Record>,
    /// Nanoseconds of CPU time.
    pub(super) busy: u64,
}

struct GroupKey<'a>(&'a Record);

impl PartialEq for GroupKey<'_> {
    fn eq(&self, Self(b): &Self) -> bool {
        let Self(a) = self;
        let kind = |each: &Record| {
            (each.thread.state, each.thread.is_virtual, each.thread.is_deadlocked, each.truncated)
        };
        let alike = |((a_at, a), (b_at, b)): (&(usize, Lock), &(usize, Lock))| {
            (a_at, a.state, &a.class) == (b_at, b.state, &b.class)
        };
        (kind(a), &a.frames, &a.locals, a.locks.len())
            == (kind(b), &b.frames, &b.locals, b.locks.len())
            && a.locks.iter().zip(&b.locks).all(alike)
    }
}

impl Eq for GroupKey<'_> {}

impl Hash for GroupKey<'_> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        for frame in &self.0.frames {
            (&frame.function.name, frame.line).hash(hasher);
        }
        self.0.locals.iter().flatten().flatten().for_each(|(_, local)| local.state().hash(hasher));
    }
}

/// Busiest first.
pub(super) fn groups(records: &[Record]) -> Vec<Group<'_>> {
    let mut alike: HashMap<GroupKey<'_>, Vec<&Record>> = HashMap::default();
    for record in records {
        alike.entry(GroupKey(record)).or_default().push(record);
    }
    let owners: HashSet<i64> = records.iter().filter_map(|each| Some(awaited(each)?.1)).collect();
    let busy = |record: &Record| record.value.unwrap_or(0);
    let mut groups = Vec::new();
    for mut members in alike.into_values() {
        members.sort_by_key(|each| {
            (!owners.contains(&each.thread.id), Reverse(busy(each)), each.thread.id)
        });
        groups.push(Group {
            busy: members.iter().copied().map(busy).fold(0, u64::saturating_add),
            members,
        });
    }
    groups.sort_by_key(|Group { members, busy }| {
        let Record { thread, frames, .. } = members[0];
        let is_blocked = thread.state == Some(ThreadState::Blocked);
        (frames.is_empty(), Reverse(*busy), !is_blocked, Reverse(members.len()), thread.id)
    });
    groups
}

/// The lock that a thread waits to get, and the id of its owner.
pub(super) fn awaited(record: &Record) -> Option<(&Lock, i64)> {
    let mut wanted = record.locks.iter().filter(|(_, lock)| lock.state != LockState::Held);
    wanted.find_map(|(_, lock)| Some((lock, lock.owner.as_ref()?.id)))
}

/// In each, a thread waits for the next, and the last for the first. Threads that the dump leaves
/// out are missing from their cycle.
pub(super) fn deadlocks(records: &[Record]) -> Vec<Vec<&Record>> {
    let stuck = records.iter().filter(|record| record.thread.is_deadlocked);
    let mut left: HashMap<i64, &Record> =
        stuck.clone().map(|each| (each.thread.id, each)).collect();
    let owners: HashSet<i64> = stuck.clone().filter_map(|each| Some(awaited(each)?.1)).collect();
    let mut starts: Vec<i64> = stuck.map(|each| each.thread.id).collect();
    // What is left of a cycle is followed from its beginning.
    starts.sort_by_key(|id| (owners.contains(id), *id));
    let follow = |start| {
        let first = left.remove(&start)?;
        let next = |record: &&Record| left.remove(&awaited(record)?.1);
        Some(std::iter::successors(Some(first), next).collect())
    };
    starts.into_iter().filter_map(follow).collect()
}
