//! Settles `within` for most stacks on the application's thread, before they take room in the queue.

use arc_swap::ArcSwapOption;
use stackglot_model::{Context, Frame, Function, MAX_METHODS, MethodId, Patterns, View};
use stackglot_policy::Policy;
use stackglot_resolve::{Resolution, Role, Scan};
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

/// The bits of a method's verdict. It has none until plugins have said what the method means.
const JUDGED: u8 = 1;
const MAY_BE_INCLUDED: u8 = 2;
const MAY_BE_EXCLUDED: u8 = 4;
const MAY_BE_EITHER: u8 = MAY_BE_INCLUDED | MAY_BE_EXCLUDED;

/// What one policy's patterns make of each method, under one set of plugins.
#[derive(Default)]
pub(crate) struct WithinFilter(ArcSwapOption<Verdicts>);

struct Verdicts {
    table: u64,
    by_method: Box<[AtomicU8]>,
}

/// Judges by the resolved frames. It sees the mixed view too, so that it can name a guest or a Java
/// function whichever frames are shown.
pub(crate) fn accepts(policy: &Policy, resolution: &mut Resolution<'_>) -> bool {
    let Some(patterns) = &policy.within else { return true };
    let views =
        [View::Mixed].into_iter().chain((policy.frames == View::Host).then_some(View::Host));
    let mut is_included = patterns.only_excludes();
    for view in views {
        let functions = resolution.frames(view).iter().map(|frame| &frame.function);
        for name in functions.flat_map(|function| function.names()) {
            if patterns.excludes(name) {
                return false;
            }
            is_included = is_included || patterns.includes(name);
        }
    }
    is_included
}

impl WithinFilter {
    /// Whether a whole stack with these contexts matches; `None` if only its finished frames can tell.
    /// It calls no plugin.
    pub(crate) fn matches(
        &self,
        patterns: &Patterns,
        scan: Scan<'_>,
        contexts: &[Arc<Context>],
    ) -> Option<bool> {
        let (table, current) = (scan.methods.serial(), self.0.load());
        let Some(verdicts) = current.as_ref().filter(|verdicts| verdicts.table == table) else {
            let by_method = (0..MAX_METHODS).map(|_| AtomicU8::new(0)).collect();
            self.0.store(Some(Arc::new(Verdicts { table, by_method })));
            return None;
        };
        let mut met = 0;
        for Frame { function, .. } in contexts.iter().flat_map(|context| &context.frames) {
            met |= bits(patterns, function);
        }
        for frame in scan.frames {
            let verdict = &verdicts.by_method[frame.method().0 as usize % MAX_METHODS];
            if verdict.load(Ordering::Relaxed) == 0 {
                verdict.store(judge(patterns, scan, frame.method())?, Ordering::Relaxed);
            }
            met |= verdict.load(Ordering::Relaxed);
        }
        match patterns.only_excludes() {
            true => (met & MAY_BE_EXCLUDED == 0).then_some(true),
            false => (met & MAY_BE_INCLUDED == 0).then_some(false),
        }
    }
}

/// The verdict on one function.
fn bits(patterns: &Patterns, function: &Function) -> u8 {
    let includes = function.names().any(|name| patterns.includes(name));
    let excludes = function.names().any(|name| patterns.excludes(name));
    (u8::from(includes) * MAY_BE_INCLUDED) | (u8::from(excludes) * MAY_BE_EXCLUDED)
}

#[cold]
fn judge(patterns: &Patterns, scan: Scan<'_>, id: MethodId) -> Option<u8> {
    let as_guest = match scan.role(id)? {
        Role::Keep | Role::Hide => 0,
        Role::Rename(it) => bits(patterns, &it.function),
        Role::NeedsMore => MAY_BE_EITHER,
    };
    Some(JUDGED | bits(patterns, &scan.methods.get(id)?.function()) | as_guest)
}
