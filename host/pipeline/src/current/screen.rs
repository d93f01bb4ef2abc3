//! Tells real exceptions from throwables that only hold a stack, or that repeat an earlier one.

use super::probe::Probe;
use crate::event::EventThread;
use stackglot_model::{Method, Trigger, is_of_the_jdk};
use stackglot_plan::Heap;
use stackglot_resolve::{Ignore, MAX_MAKERS, Scan, Seen};

#[inline]
pub(super) fn is_no_event(probe: &mut Probe<'_, impl EventThread>) -> bool {
    let (class, general) = (probe.class, &probe.rules.resolver.general_ignores);
    let has_general =
        class.trigger == Trigger::Exception && !general.is_empty() && may_be_a_runtimes_own(probe);
    has_general && general.iter().any(|table| is_ignored(probe, *table))
        || class.ignores.iter().any(|table| is_ignored(probe, *table))
        || probe.kind.is_none() && (is_made_to_read_the_stack(probe) || is_the_jvms_copy(probe))
}

/// `Thread` makes one for that, which is never thrown.
#[inline]
pub(super) fn is_made_to_read_the_stack(probe: &mut Probe<'_, impl EventThread>) -> bool {
    probe.class.is_plain
        && probe.walk().and_then(|walk| walk.method_at(0)).is_some_and(reads_the_stack)
}

pub(super) fn reads_the_stack(method: &Method) -> bool {
    matches!(&*method.name, "getStackTrace" | "dumpStack") && &*method.class == "java.lang.Thread"
}

/// The JVM keeps a second `ExceptionInInitializerError`, for the later uses of the class that has failed.
#[inline]
fn is_the_jvms_copy(probe: &Probe<'_, impl EventThread>) -> bool {
    &*probe.class.host.name == "java.lang.ExceptionInInitializerError"
        && probe
            .event
            .read_message()
            .is_some_and(|it| it.starts_with("Exception ") && it.contains(" [in thread \""))
}

fn may_be_a_runtimes_own(probe: &mut Probe<'_, impl EventThread>) -> bool {
    let Some(walk) = probe.walk() else { return false };
    walk.reach(MAX_MAKERS);
    let Scan { frames, roles, .. } = walk.scan();
    roles.is_none_or(|roles| roles.needs(&frames[..frames.len().min(MAX_MAKERS)]).may_be_internal())
}

/// By one [[ignore]] table that is for its class.
fn is_ignored(probe: &mut Probe<'_, impl EventThread>, (guest, place): (usize, usize)) -> bool {
    let guest = &probe.rules.resolver.guests[guest];
    let (owns, table) = (&guest.manifest().owns, &guest.manifest().ignore[place]);
    let mut is_made_there = || {
        for further in 0..table.frames.unwrap_or(1) {
            let Some(method) = probe.walk().and_then(|walk| walk.method_at(further)) else { break };
            if table.is_made_in(method) {
                // No plugin can silence what another's code throws.
                return !table.is_for_any_class()
                    || owns.method(method) && !method.class.starts_with("java.");
            } else if !is_of_the_jdk(&method.class) && !owns.method(method) {
                break;
            }
        }
        false
    };
    guest.may_read_heap()
        && (table.made_in.is_empty() || is_made_there())
        && (!table.reads_heap() || holds_for_its_fields(probe, table))
}

fn holds_for_its_fields(
    probe: &Probe<'_, impl EventThread>,
    Ignore { without, seen, handled, .. }: &Ignore,
) -> bool {
    // Only a guest exception is complete by now.
    let heap = probe.kind.as_ref().and_then(|_| probe.heap.get());
    let Some(((heap, object), throwable)) = heap.zip(probe.event.throwable) else { return false };
    let was_carried = |Seen { path, class }: &Seen| {
        let value =
            stackglot_plan::find(heap, object, path).filter(|value| heap.is_instance(value, class));
        value.is_some_and(|value| !throwable.is_first_to_carry(heap, &value))
    };
    without.as_ref().is_none_or(|path| stackglot_plan::find(heap, object, path).is_none())
        && handled.as_ref().is_none_or(|it| it.is_repeated_by(heap, object))
        && seen.as_ref().is_none_or(was_carried)
}
