//! The `exception` trigger: joins the JVM's hooks to the pipeline.

use super::Memory;
use super::thread::ThisThread;
use super::{backtraces, errors, recent, unlinked};
use stackglot_jvm::{
    CurrentThread, HeapObject, HookId, HookKind, HookPoint, JniHeap, NewThrowable, ObjectMap,
    SoftObject, SyncWalk,
};
use stackglot_model::{Exception, HostFrame, PlanError, Snapshot, Trigger};
use stackglot_pipeline::{
    ClassMatch, Event, KeptThrowable, Kind, Late, NewTrace, PendingLocals, Published, Throwable,
    replace_trace,
};
use stackglot_plan::{Extent, Path, Plan};
use stackglot_resolve::Plugin;
use std::sync::{Arc, LazyLock};

/// The guest objects that throwables have carried, under any rules.
static CARRIED: LazyLock<ObjectMap<()>> = LazyLock::new(ObjectMap::default);

pub(super) struct KnownClass {
    matched: Arc<ClassMatch>,
    pub(super) as_error: Arc<ClassMatch>,
    /// The hooks at which its exceptions are complete.
    complete: Vec<HookId>,
    /// As exceptions, and as errors.
    kinds: [ObjectMap<Arc<Kind>>; 2],
}

/// Where guest runtimes finish their exceptions, report them, and give them backtraces.
pub(crate) fn points(plugins: &[Arc<dyn Plugin>]) -> Vec<HookPoint> {
    let granted = plugins.iter().filter(|plugin| plugin.grants().heap);
    let families = granted.clone().flat_map(|plugin| &plugin.manifest().exceptions);
    let completions =
        families.flat_map(|family| family.points()).map(|it| (it, HookKind::Complete));
    let reports = granted.clone().flat_map(|plugin| &plugin.manifest().reports);
    let reports = reports.map(|it| (it.point(), HookKind::Reported(it.argument.clone())));
    let manifests = granted.map(|plugin| plugin.manifest());
    let backtraces =
        manifests.clone().filter_map(|it| Some((it.backtrace_point()?, HookKind::Backtrace)));
    let own = manifests.filter_map(|it| Some((it.own_trace.as_ref()?.point(), HookKind::OwnTrace)));
    let point = |((class, method), kind): ((&str, &str), _)| HookPoint {
        class: class.to_owned(),
        method: method.to_owned(),
        kind,
    };
    completions.chain(reports).chain(backtraces).chain(own).map(point).collect()
}

#[inline]
pub(crate) fn offer(published: &Published<Memory>, throwable: &NewThrowable<'_>) {
    with_class(published, throwable, |class| {
        let (made, is_preallocated) = (
            Made::new(throwable, class, Trigger::Exception),
            throwable.point == HookId::PREALLOCATED,
        );
        // The JVM shares a preallocated one among throws.
        if !is_preallocated {
            replace_trace(&published.rules, &class.matched, &made.event());
        }
        let is_complete = || class.complete.contains(&throwable.point);
        let is_wanted = !class.matched.is_ignored() || !class.as_error.is_ignored();
        if is_wanted
            && is_complete()
            && unlinked::is_repeat(&published.rules, &class.matched, throwable)
        {
            return;
        }
        let is_event = !class.matched.is_ignored() && (is_preallocated || is_complete());
        let site = is_event.then(|| published.offer(&class.matched, &made.event())).flatten();
        if !class.as_error.is_ignored() && is_complete() {
            errors::constructed(published, &Made::new(throwable, class, Trigger::Error), site);
        }
    });
}

/// Says whether the JVM's own walk can be left out.
#[inline]
pub(crate) fn fill_trace(published: &Published<Memory>, throwable: &NewThrowable<'_>) -> bool {
    let mut is_filled = false;
    with_class(published, throwable, |class| {
        let (rules, made) = (&published.rules, Made::new(throwable, class, Trigger::Exception));
        let backtraces::Pending { exception, own } =
            backtraces::take(published, &throwable.current);
        is_filled = exception
            .is_some_and(|it| it.cut(rules, &class.matched, &made.event()).is_some())
            || class.matched.is_traced()
                && stackglot_pipeline::fill_trace(rules, &class.matched, &made.event(), own);
    });
    is_filled
}

#[inline]
pub(super) fn with_class(
    published: &Published<Memory>,
    throwable: &NewThrowable<'_>,
    visit: impl FnOnce(&KnownClass),
) {
    let meet = |lineage| {
        let (rules, is_computed) = (&published.rules, throwable.is_computed());
        let [(matched, hook), (as_error, _)] =
            [Trigger::Exception, Trigger::Error].map(|trigger| {
                ClassMatch::of_exception(
                    rules,
                    trigger,
                    Vec::clone(&lineage),
                    is_computed,
                    HookId::of,
                )
            });
        let (complete, kinds) =
            (hook.unwrap_or_else(|| vec![HookId::THROWABLE]), Default::default());
        KnownClass { matched: Arc::new(matched), as_error: Arc::new(as_error), complete, kinds }
    };
    throwable.with_class(&published.memory.exceptions, meet, visit);
}

pub(super) struct Made<'e, 'a> {
    pub(super) throwable: &'e NewThrowable<'a>,
    pub(super) class: &'e KnownClass,
    trigger: Trigger,
}

struct Kept(SoftObject);

impl<'e, 'a> Made<'e, 'a> {
    #[inline]
    pub(super) fn new(
        throwable: &'e NewThrowable<'a>,
        class: &'e KnownClass,
        trigger: Trigger,
    ) -> Self {
        Self { throwable, class, trigger }
    }

    #[inline]
    pub(super) fn event(&self) -> Event<'_, ThisThread<'e, 'a>> {
        // A preallocated throwable comes from no hook, and with no stack or heap to spare.
        let is_preallocated = self.throwable.point == HookId::PREALLOCATED;
        let thread = ThisThread {
            throwable: Some(self.throwable.object()),
            reads_slots: !is_preallocated,
            ..ThisThread::new(&self.throwable.current)
        };
        let hook_frames = if is_preallocated { 0 } else { CurrentThread::HOOK_FRAMES };
        Event { throwable: Some(self), ..Event::new(thread, hook_frames) }
    }
}

impl<'a> Throwable<ThisThread<'_, 'a>> for Made<'_, 'a> {
    fn message(&self) -> Option<String> {
        self.throwable.message()
    }

    fn cause(&self, with_messages: bool) -> Option<Box<Exception>> {
        self.throwable.cause(with_messages)
    }

    fn heap(&self) -> Option<(JniHeap<'a>, HeapObject<'a>)> {
        self.throwable.heap()
    }

    fn kind(&self, heap: &JniHeap<'a>, object: &HeapObject<'a>) -> Option<Arc<Kind>> {
        heap.get_or_insert(
            &self.class.kinds[usize::from(self.trigger == Trigger::Error)],
            object,
            Arc::default,
        )
    }

    fn is_first_to_carry(&self, heap: &JniHeap<'a>, object: &HeapObject<'a>) -> bool {
        let mut is_first = false;
        heap.get_or_insert(&CARRIED, object, || is_first = true).is_none() || is_first
    }

    fn set_trace(&self, trace: NewTrace<'_, SyncWalk<'a>>) -> bool {
        match trace {
            NewTrace::Empty => self.throwable.clear_trace(),
            NewTrace::Host(stack, frames) => self.throwable.set_host_trace(stack, frames),
            NewTrace::Whole(stack, frames) => self.throwable.set_whole_trace(stack, frames),
            NewTrace::Shown(frames) => self.throwable.set_trace(frames),
        }
    }

    #[inline]
    fn exact_depth(&self) -> Option<usize> {
        self.throwable.exact_depth()
    }

    fn keep_locals(&self, locals: PendingLocals) {
        recent::LOCALS.keep(self.throwable, locals, 0);
    }

    #[inline]
    fn keep(&self) -> Option<Box<dyn KeptThrowable>> {
        Some(Box::new(Kept(self.throwable.soft()?)))
    }

    #[inline]
    fn has_backtrace(&self) -> bool {
        self.throwable.has_backtrace()
    }

    fn backtrace(&self, stack: &SyncWalk<'a>, limit: usize) -> (Vec<HostFrame>, bool) {
        self.throwable.backtrace(stack, limit)
    }

    fn may_be_omitted(&self, stack: &SyncWalk<'a>, frame: HostFrame) -> bool {
        self.throwable.may_be_omitted(stack, frame)
    }
}

impl KeptThrowable for Kept {
    fn read(&self, plan: &Plan) -> Option<(Snapshot, Option<PlanError>)> {
        self.0.read(|heap, it| stackglot_plan::copy(heap, plan, Some(it), Extent::Whole))
    }

    fn describe(&self, is_computed: bool, with_messages: bool) -> Option<Late> {
        self.0
            .describe(is_computed, with_messages)
            .map(|(exception, may_be_early)| Late { exception, may_be_early })
    }

    fn data(&self, path: &Path, is_secret: &dyn Fn(&str) -> bool) -> Option<Vec<(String, String)>> {
        self.0.entries(path, is_secret)
    }
}
