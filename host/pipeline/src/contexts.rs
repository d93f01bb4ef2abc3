//! Frames that the application has pushed, and where they go in a later stack.

use foldhash::HashMap;
use parking_lot::Mutex;
use stackglot_model::{Context, Frame, HostFrame, Moment, PlacedContexts, notice};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

const MAX_OPEN_ON_A_THREAD: usize = 256;
const SHARDS: usize = 64;
/// Past this, the other thread with the oldest scope is forgotten: it has probably died with that open.
const MAX_SHARD_BYTES: usize = 4 << 20;

/// How many closed scopes a shard keeps for samples that are still on their way.
const MAX_CLOSED: usize = 256;

/// The open scopes of every thread.
pub struct Contexts {
    open: AtomicUsize,
    last_token: AtomicU64,
    has_overflowed: AtomicBool,
    shards: [Mutex<Shard>; SHARDS],
}

#[derive(Default)]
struct Shard {
    /// By thread id, oldest first.
    threads: HashMap<i64, Vec<Scope>>,
    bytes: usize,
    /// Scopes during which some sample was taken, each with its thread and its end.
    closed: VecDeque<(i64, Scope, Moment)>,
}

struct Scope {
    token: u64,
    opened: Moment,
    context: Arc<Context>,
}

impl Default for Contexts {
    fn default() -> Self {
        let (open, last_token, has_overflowed) = Default::default();
        Self { open, last_token, has_overflowed, shards: std::array::from_fn(|_| Mutex::default()) }
    }
}

/// Roughly, in bytes.
fn size(context: &Context) -> usize {
    let text = |frame: &Frame| {
        frame.function.name.len() + frame.function.file.as_deref().map_or(0, str::len)
    };
    context.frames.iter().map(|frame| 192 + text(frame)).sum::<usize>()
        + context.anchor.as_ref().map_or(0, |(_, frames)| size_of_val(&**frames))
}

/// The frames that have been there since the push lie below it. The last of them has moved on.
/// `None` if the methods have been numbered afresh since.
fn frames_below(context: &Context, table: u64, stack: &[HostFrame]) -> Option<usize> {
    let Some((anchored, then)) = &context.anchor else { return Some(0) };
    (*anchored == table).then_some(())?;
    let pairs = || then.iter().rev().zip(stack.iter().rev());
    let same = pairs().take_while(|(then, now)| then == now).count();
    Some(
        same + usize::from(
            pairs().nth(same).is_some_and(|(then, now)| then.method() == now.method()),
        ),
    )
}

impl Contexts {
    /// Whether no thread has an open scope.
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.open.load(Ordering::Relaxed) == 0
    }

    fn shard(&self, thread: i64) -> &Mutex<Shard> {
        &self.shards[thread as usize % SHARDS]
    }

    pub(crate) fn push(&self, thread: i64, context: Context) -> Option<u64> {
        let Shard { threads, bytes, .. } = &mut *self.shard(thread).lock();
        while *bytes > MAX_SHARD_BYTES {
            let (&oldest, _) = threads
                .iter()
                .filter(|(other, _)| **other != thread)
                .min_by_key(|(_, scopes)| scopes.first().map(|scope| scope.token))?;
            if !self.has_overflowed.swap(true, Ordering::Relaxed) {
                notice(
                    "too many context scopes are open, so the oldest are forgotten; close each one",
                );
            }
            for forgotten in threads.remove(&oldest)? {
                *bytes -= size(&forgotten.context);
                self.open.fetch_sub(1, Ordering::Relaxed);
            }
        }
        let scopes = Some(threads.entry(thread).or_default())
            .filter(|scopes| scopes.len() < MAX_OPEN_ON_A_THREAD)?;
        let token = self.last_token.fetch_add(1, Ordering::Relaxed) + 1;
        *bytes += size(&context);
        scopes.push(Scope { token, opened: Moment::now(), context: Arc::new(context) });
        self.open.fetch_add(1, Ordering::Relaxed);
        Some(token)
    }

    /// Closes a scope, if it is open.
    pub fn pop(&self, thread: i64, token: u64) {
        let Shard { threads, bytes, closed } = &mut *self.shard(thread).lock();
        let Some(scopes) = threads.get_mut(&thread) else { return };
        if let Some(place) = scopes.iter().rposition(|scope| scope.token == token) {
            let (scope, now) = (scopes.remove(place), Moment::now());
            *bytes -= size(&scope.context);
            if scope.opened < now {
                if closed.len() == MAX_CLOSED {
                    closed.pop_front();
                }
                closed.push_back((thread, scope, now));
            }
            self.open.fetch_sub(1, Ordering::Relaxed);
        }
        if scopes.is_empty() {
            threads.remove(&thread);
        }
    }

    /// A thread's contexts, oldest first.
    pub(crate) fn of(&self, thread: i64) -> Vec<Arc<Context>> {
        let shard = self.shard(thread).lock();
        shard
            .threads
            .get(&thread)
            .into_iter()
            .flatten()
            .map(|scope| scope.context.clone())
            .collect()
    }

    pub(crate) fn has(&self, thread: i64) -> bool {
        self.shard(thread).lock().threads.contains_key(&thread)
    }

    /// Whether the application has ever opened a scope.
    pub(crate) fn are_used(&self) -> bool {
        self.last_token.load(Ordering::Relaxed) > 0
    }

    /// The contexts that a thread had at a recent sample, oldest first.
    pub(crate) fn at(&self, thread: i64, moment: Moment) -> Vec<Arc<Context>> {
        if !self.are_used() {
            return Vec::new();
        }
        let shard = self.shard(thread).lock();
        let closed = shard.closed.iter().filter(|(own, _, end)| *own == thread && moment < *end);
        let all = closed
            .map(|(_, scope, _)| scope)
            .chain(shard.threads.get(&thread).into_iter().flatten());
        let mut scopes: Vec<_> = all.filter(|scope| scope.opened <= moment).collect();
        scopes.sort_by_key(|scope| scope.token);
        scopes.into_iter().map(|scope| scope.context.clone()).collect()
    }
}

/// Places contexts in a whole stack. None goes below an older one.
pub(crate) fn place(
    mut contexts: Vec<Arc<Context>>,
    table: u64,
    stack: &[HostFrame],
) -> PlacedContexts {
    contexts.sort_by_key(|context| context.anchor.is_some());
    let mut below = 0;
    let placed = contexts.into_iter().filter_map(|context| {
        below = below.max(frames_below(&context, table, stack)?);
        Some((below, context))
    });
    placed.collect()
}
