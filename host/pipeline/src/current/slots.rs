//! Copies the slots of the current thread's frames.

use super::walk::Walk;
use crate::classes::ClassMatch;
use crate::event::EventThread;
use crate::rule_set::RuleSet;
use stackglot_model::locals::{Slot, Slots, Tier, places_with_slots};
use stackglot_model::{Code, HostFrame};
use std::sync::Arc;

const THROWN_BY_THE_JVM: [&str; 6] = [
    "java.lang.NullPointerException",
    "java.lang.ArithmeticException",
    "java.lang.ArrayIndexOutOfBoundsException",
    "java.lang.ClassCastException",
    "java.lang.ArrayStoreException",
    "java.lang.NegativeArraySizeException",
];

/// Of the frames that may be shown, each with its place.
pub(super) fn copy<T: EventThread>(
    rules: &RuleSet,
    class: &ClassMatch,
    thread: &T,
    walk: &Walk<T::Stack>,
) -> Arc<[(usize, Slots)]> {
    let scan = walk.scan();
    let (resolver, roles) = (&rules.resolver, walk.roles(&rules.resolver));
    let is_shown = |frame: HostFrame| roles.hidden_by(frame.method()).is_none();
    let is_app = |frame: HostFrame| {
        resolver
            .identify(scan.methods, &roles, frame.method(), true)
            .is_some_and(|(_, code)| code == Code::App)
    };
    let places = places_with_slots(scan.frames, scan.methods, is_shown, is_app);
    let whole_places: Vec<_> = places.iter().map(|place| place + walk.skipped).collect();
    let mut slots: Vec<_> = places
        .into_iter()
        .zip(thread.slots(&whole_places, &|name| rules.is_secret(name)))
        .collect();
    slots.sort_by_key(|(place, _)| *place);
    // Where the JVM itself throws, compiled code drops every variable that no handler needs, even in
    // the callers that it has inlined. Once it has been deoptimised, only their emptiness shows that.
    if !rules.resolver.locals.are_exact
        && class.lineage.first().is_some_and(|name| THROWN_BY_THE_JVM.contains(&&**name))
    {
        let is_empty = |frame: &&mut Slots| {
            frame.tier != Tier::Interpreted
                && frame.slots.iter().all(|slot| matches!(slot, Slot::Bits(0) | Slot::Null))
        };
        slots
            .iter_mut()
            .map(|(_, frame)| frame)
            .take_while(is_empty)
            .for_each(|frame| frame.slots.clear());
    }
    slots.into()
}
