//! The `error` trigger: joins the hooks that see a throwable read to the pipeline, once for each throwable.

use super::Memory;
use super::exceptions::{KnownClass, Made, with_class};
use super::recent::Recent;
use super::unlinked;
use parking_lot::Mutex;
use stackglot_jvm::{CurrentThread, HookId, NewThrowable, Object};
use stackglot_model::{Fate, Stack, Trigger};
use stackglot_pipeline::{Origin, Published, Reading, Report, is_from_app, keep_origin};
use std::cell::Cell;
use std::time::{Duration, Instant, SystemTime};

/// The reads of a throwable that the JVM shares count as one error if they come within this time, until the
/// first one's stack comes again.
const SAME_REPORT: Duration = Duration::from_millis(2);

/// How many frames tell one such read from another.
const READER_DEPTH: usize = 32;
const MAX_WRAPPERS: u32 = 4;
/// As many as a record has.
const MAX_CAUSES: u32 = 8;

static ORIGINS: Recent<Mutex<Option<Origin>>> = Recent::new(1024, 16 << 20);
/// Errors, each with the time of its report until a wrapper has claimed that; their causes; and what they have suppressed.
static REPORTED: Recent<Mutex<Option<SystemTime>>> = Recent::new(512, usize::MAX);

thread_local! {
    static LAST_SHARED: Cell<Option<(Instant, u64)>> = const { Cell::new(None) };
}

/// The throwable is complete. `site` is what the `exception` trigger has found.
#[inline]
pub(super) fn constructed(published: &Published<Memory>, made: &Made<'_, '_>, site: Option<u64>) {
    if let Some(origin) = keep_origin(&published.rules, &made.class.as_error, &made.event(), site) {
        let bytes = origin.bytes();
        ORIGINS.keep(made.throwable, Mutex::new(Some(origin)), bytes);
    }
}

pub(crate) fn read(
    published: &Published<Memory>,
    current: &CurrentThread<'_>,
    object: Object<'_>,
    class_hash: u32,
    point: HookId,
) -> Option<()> {
    let offer =
        |reading| offer_object(published, current, object, Some(class_hash), point, reading);
    match point {
        HookId::GET_STACK_TRACE => offer(Reading::Get),
        HookId::PRINT_STACK_TRACE => offer(Reading::Print),
        HookId::UNCAUGHT => offer(Reading::Uncaught),
        _ => {
            let guests =
                published.rules.resolver.guests.iter().filter(|guest| guest.may_read_heap());
            let mut reports = guests.flat_map(|guest| &guest.manifest().reports);
            let report =
                reports.find(|it| HookId::of(it.point().0, it.point().1) == Some(point))?;
            let reading =
                Reading::Guest(if report.uncaught { Fate::Uncaught } else { Fate::Reported });
            if report.path.is_none() {
                return offer(reading);
            }
            let (heap, _) = current.heap()?;
            let offer =
                |other: Object<'_>| offer_object(published, current, other, None, point, reading);
            match report.throwable(&heap, &heap.object(object)?) {
                Some(throwable) => offer(throwable.get()),
                None => offer(unlinked::first_of(current, object)?.get()),
            }
        }
    }
}

fn offer_object(
    published: &Published<Memory>,
    current: &CurrentThread<'_>,
    object: Object<'_>,
    class_hash: Option<u32>,
    point: HookId,
    reading: Reading,
) -> Option<()> {
    NewThrowable::of(current, object, class_hash, point, |it| {
        with_class(published, it, |class| offer(published, it, class, reading))
    })
}

fn offer(
    published: &Published<Memory>,
    throwable: &NewThrowable<'_>,
    class: &KnownClass,
    reading: Reading,
) {
    let first = unlinked::first_beside(&published.rules, &class.as_error, throwable);
    if let Some(first) = first.filter(|it| !throwable.is(it.get())) {
        offer_object(published, &throwable.current, first.get(), None, throwable.point, reading);
        return;
    }
    let event = Made::new(throwable, class, Trigger::Error);
    let is_wanted = !class.as_error.is_ignored() || class.as_error.is_internal();
    if is_wanted
        && !is_known(throwable)
        && let Some(fate) = reading.fate(&published.rules, &class.as_error, &event.event())
    {
        // A runtime's control flow is no error unless Java code meets it.
        let is_control_flow = class.as_error.is_internal() && matches!(reading, Reading::Guest(_));
        if !is_control_flow || throwable.with_cause(|_| ()).is_some() {
            report(published, throwable, class, fate, MAX_WRAPPERS);
        }
    }
}

fn is_known(throwable: &NewThrowable<'_>) -> bool {
    match throwable.is_shared() {
        true => {
            let mut frames = Vec::new();
            if let Some(mut stack) = throwable.current.stack() {
                stack.fill(&mut frames, READER_DEPTH);
            }
            let reader = stackglot_resolve::hash(&frames);
            let last = LAST_SHARED
                .get()
                .filter(|(time, first)| time.elapsed() < SAME_REPORT && *first != reader);
            LAST_SHARED.set(Some((Instant::now(), last.map_or(reader, |(_, first)| first))));
            last.is_some()
        }
        false => REPORTED.of(throwable).is_some(),
    }
}

fn report(
    published: &Published<Memory>,
    throwable: &NewThrowable<'_>,
    class: &KnownClass,
    fate: Fate,
    wrappers: u32,
) {
    let made = Made::new(throwable, class, Trigger::Error);
    let guests = published.rules.resolver.guests.iter().filter(|guest| guest.may_read_heap());
    let mut tables = guests.flat_map(|it| &it.manifest().ignore).filter(|it| it.carries.is_some());
    let carried = tables.find_map(|table| {
        let (heap, _) = throwable.current.heap()?;
        table.carried_by(&heap, &heap.object(throwable.object())?)
    });
    let unwrap = |cause: &NewThrowable<'_>| {
        let mut stands_for_it = false;
        with_class(published, cause, |inner| {
            let (rules, inside) = (&published.rules, Made::new(cause, inner, Trigger::Error));
            stands_for_it = carried.is_some()
                || class.as_error.is_internal()
                || !class.as_error.may_lose_frames
                    && !is_from_app(rules, &made.event())
                    && is_from_app(rules, &inside.event());
            if stands_for_it && !is_known(cause) {
                report(published, cause, inner, fate, wrappers - 1);
            }
        });
        stands_for_it
    };
    // A runtime's own wrapper stands for what it carries. So does one that was made far from the application's code.
    let is_wrapper = || match &carried {
        Some(it) => NewThrowable::of(&throwable.current, it.get(), None, throwable.point, unwrap),
        None => throwable.with_cause(unwrap),
    };
    if wrappers > 0 && is_wrapper() == Some(true) {
        return REPORTED.keep(throwable, Mutex::default(), 0);
    }
    let origin = ORIGINS.of(throwable).and_then(|entry| entry.1.lock().take());
    let made_at = origin.as_ref().map(Origin::time).filter(|_| fate == Fate::Reported);
    let is_new =
        !made_at.is_some_and(|time| has_cause_reported_since(published, throwable, class, time));
    // A logger goes on to read each of those.
    throwable.for_each_companion(|companion| REPORTED.keep(companion, Mutex::default(), 0));
    REPORTED.keep(throwable, Mutex::new(is_new.then(SystemTime::now)), 0);
    let new = || Report::new(&published.rules, &class.as_error, &made.event(), fate, origin);
    let Some(mut report) = is_new.then(new).flatten() else { return };
    for_each_cause(published, throwable, class, MAX_CAUSES, &mut |cause, class| {
        let origin = ORIGINS.of(cause).and_then(|it| it.1.lock().as_ref().map(Origin::copy));
        report.add_cause(&class.as_error, &Made::new(cause, class, Trigger::Error).event(), origin);
    });
    published.report(report);
}

/// A server may log the root cause alone, and a tracer then the whole. That is one failure.
fn has_cause_reported_since(
    published: &Published<Memory>,
    throwable: &NewThrowable<'_>,
    class: &KnownClass,
    made_at: SystemTime,
) -> bool {
    let mut has_one = false;
    for_each_cause(published, throwable, class, MAX_CAUSES, &mut |cause, _| {
        let later = REPORTED.of(cause).and_then(|it| it.1.lock().take_if(|time| *time >= made_at));
        has_one |= later.is_some();
    });
    has_one
}

/// A guest's own cause comes before the JVM's.
fn for_each_cause(
    published: &Published<Memory>,
    throwable: &NewThrowable<'_>,
    class: &KnownClass,
    max: u32,
    visit: &mut dyn FnMut(&NewThrowable<'_>, &KnownClass),
) -> Option<()> {
    let (current, rest) = (&throwable.current, max.checked_sub(1)?);
    let mut next = |cause: &NewThrowable<'_>| {
        with_class(published, cause, |class| {
            visit(cause, class);
            for_each_cause(published, cause, class, rest, visit);
        });
    };
    let of_guest = class.as_error.guest_cause(&published.rules).and_then(|path| {
        let (heap, _) = current.heap()?;
        let cause = stackglot_plan::find(&heap, &heap.object(throwable.object())?, path)?;
        NewThrowable::of(current, cause.get(), None, throwable.point, &mut next)
    });
    of_guest.or_else(|| throwable.with_cause(next))
}
