//! Tells real exceptions from throwables that only hold a stack, or that repeat an earlier one.

use super::probe::Probe;
use crate::event::EventThread;
use stackglot_model::{Method, Trigger, is_of_the_jdk};
use stackglot_plan::Heap;
use stackglot_resolve::{GuestExceptions, OncePer, Repeats};

/// How far below its constructors `internal_within` is looked for.
const INTERNAL_DEPTH: usize = 12;

#[inline]
pub(super) fn is_no_event(probe: &mut Probe<'_, impl EventThread>) -> bool {
    if probe.class.trigger == Trigger::Exception
        && !probe.rules.resolver.internal_methods.is_empty()
        && is_a_runtimes_own(probe)
    {
        return true;
    }
    match probe.class.family.as_ref().filter(|_| probe.kind.is_some()) {
        Some(family) => is_screened_by(probe, family.description(probe.rules)),
        None => is_made_to_read_the_stack(probe) || is_the_jvms_copy(probe),
    }
}

/// `Thread` makes one for that, which is never thrown.
#[inline]
pub(super) fn is_made_to_read_the_stack(probe: &mut Probe<'_, impl EventThread>) -> bool {
    probe.class.is_plain && maker(probe, 0).is_some_and(reads_the_stack)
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

/// Whether one of `internal_within` has made it, through none of the application's own methods.
fn is_a_runtimes_own(probe: &mut Probe<'_, impl EventThread>) -> bool {
    let resolver = &probe.rules.resolver;
    let Some(walk) = probe.walk() else { return false };
    walk.reach(INTERNAL_DEPTH);
    let scan = walk.scan();
    let frames = &scan.frames[..scan.frames.len().min(INTERNAL_DEPTH)];
    if scan.roles.is_some_and(|roles| !roles.needs(frames).may_be_internal()) {
        return false;
    }
    let methods = frames.iter().filter_map(|frame| scan.methods.get(frame.method()));
    methods.clone().enumerate().any(|(depth, method)| {
        resolver.internal_methods.iter().any(|(guest, class, name)| {
            let is_runtime = |callee: &Method| {
                is_of_the_jdk(&callee.class)
                    || resolver.guests[*guest].manifest().owns.method(callee)
            };
            **name == *method.name
                && **class == *method.class
                && resolver.guests[*guest].may_read_heap()
                && methods.clone().take(depth).all(is_runtime)
        })
    })
}

/// The method that called the throwable's constructor, or one so many calls further out.
fn maker<'p>(probe: &'p mut Probe<'_, impl EventThread>, further: usize) -> Option<&'p Method> {
    probe.walk()?.method_at(further)
}

fn is_screened_by(probe: &mut Probe<'_, impl EventThread>, family: &GuestExceptions) -> bool {
    let GuestExceptions { not_from, not_from_caller, only_if, once_per, repeats, .. } = family;
    for (further, globs) in [not_from, not_from_caller].into_iter().enumerate() {
        let is_listed = |maker: &Method| globs.matches(&format!("{}.{}", maker.class, maker.name));
        if !globs.is_empty() && maker(probe, further).is_some_and(is_listed) {
            return true;
        }
    }
    if only_if.is_none() && once_per.is_none() && repeats.is_none() {
        return false;
    }
    let Some(((heap, object), throwable)) = probe.heap.get().zip(probe.event.throwable) else {
        return false;
    };
    let was_carried = |OncePer { path, class }: &OncePer| {
        let value =
            stackglot_plan::find(heap, object, path).filter(|value| heap.is_instance(value, class));
        value.is_some_and(|value| !throwable.is_first_to_carry(heap, &value))
    };
    only_if.as_ref().is_some_and(|path| stackglot_plan::find(heap, object, path).is_none())
        || repeats.as_ref().is_some_and(|repeats| is_repeat(heap, object, repeats))
        || once_per.as_ref().is_some_and(was_carried)
}

fn is_repeat<H: Heap>(heap: &H, throwable: &H::Object, repeats: &Repeats) -> bool {
    let roots = heap.thread_locals(&repeats.thread_local).unwrap_or_default();
    let mut earlier =
        roots.iter().filter_map(|root| stackglot_plan::find(heap, root, &repeats.path));
    earlier.any(|earlier| {
        repeats.same.iter().all(|path| {
            let both = stackglot_plan::find(heap, &earlier, path)
                .zip(stackglot_plan::find(heap, throwable, path));
            both.is_some_and(|(old, new)| heap.same(&old, &new))
        })
    })
}
