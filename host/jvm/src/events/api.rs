//! What the Java API asks of the agent.

use crate::{CurrentThread, Jvm, Local, WeakThrowable};

/// The objects that the application has passed as threads.
pub struct Threads<'a>(pub Vec<Local<'a>>);

/// Serves the Java API. A key stands for a frame, and is neither 0 nor -1. `None` makes the Java side
/// do without the agent.
pub trait Api: Sync {
    /// A copy of the API has been loaded.
    fn link(&self, jvm: &'static Jvm);
    /// Calls `give` with 1 if the stack goes on or else 0, followed by keys.
    fn capture(&self, current: &CurrentThread<'_>, depth: u32, give: &mut dyn FnMut(&[u64]));
    /// For each thread: -1 if it is not alive, or else how many keys it has and what `capture` gives.
    fn of(
        &self,
        current: &CurrentThread<'_>,
        threads: &Threads<'_>,
        depth: u32,
    ) -> Option<Vec<u64>>;
    /// The same with frames for keys, and what `locals_of` gives.
    fn of_with_locals(
        &self,
        current: &CurrentThread<'_>,
        threads: &Threads<'_>,
        depth: u32,
    ) -> Option<Vec<Option<String>>>;
    /// The key of the second frame, or 0.
    fn caller(&self, current: &CurrentThread<'_>) -> Option<u64>;
    /// The key of the first guest frame, or 0.
    fn nearest_guest(&self, current: &CurrentThread<'_>) -> Option<u64>;
    /// Language, function, file, line, owner and flags; nothing for a frame that is not shown.
    fn describe(&self, key: u64) -> Option<[Option<String>; 6]>;
    /// What `Native.localsOf` gives, for the throwable that `is_it` knows.
    fn locals_of(
        &self,
        current: &CurrentThread<'_>,
        is_it: &dyn Fn(&WeakThrowable) -> bool,
    ) -> Option<Vec<Option<String>>>;
    /// Fires the `mark` policies.
    fn mark(&self, current: &CurrentThread<'_>, tag: &str);
    /// Opens a scope of frames, each a language, function, file and line, and gives its token.
    fn push(
        &self,
        current: &CurrentThread<'_>,
        frames: &[[Option<String>; 4]],
        is_adopted: bool,
    ) -> Option<u64>;
    /// Closes a scope of the thread with this id.
    fn pop(&self, thread: i64, token: u64);
}
