//! The `error` trigger: an exception has ended a thread, or the application has read its trace.
//!
//! By then its frames have returned. The JVM's own backtrace serves where frames are all that is needed.
//! Otherwise the stack is captured when the exception is made, for a few of each site and for all of a site
//! whose exceptions are being reported.

use super::makers::Usage;
use super::now::has_contexts;
use super::offer::{Needs, copy_stack};
use super::probe::Probe;
use super::screen;
use super::walk::Walk;
use crate::classes::ClassMatch;
use crate::event::{Event, EventThread};
use crate::gate::coarse_now;
use crate::rule_set::RuleSet;
use stackglot_model::{
    Cache, Capture, ClassFileHold, Code, Fate, HostFrame, Method, Purpose, Stack, View,
    is_of_the_jdk,
};
use stackglot_resolve::{Guest, Manifest, Resolver, Site, hash, hold_class_files};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};
use std::time::SystemTime;

const SECOND: u64 = 1_000_000_000;
/// How many origins a site may have in a second, beside those that turn out to be errors.
const ORIGINS_PER_SECOND: u64 = 32;
/// And how many at once, so that a program can pass over some bad input before it fails on the next.
const ORIGINS_AT_ONCE: u64 = 256;
/// For how long all of a class's origins are kept, after an error has lacked its own.
const AFTER_A_MISS: u64 = 60 * SECOND;
const SITE_BUCKETS: usize = 4096;
/// How many frames below a read are looked at: for a throwable that is being built, and for the end of a program.
const BUILDER_DEPTH: usize = 8;
const LAUNCHER_DEPTH: usize = 96;

/// What one rule set remembers for this trigger.
#[derive(Default)]
pub(crate) struct Reports {
    /// By method table and frame.
    pub(super) usages: Cache<(u64, HostFrame), Usage, 8192>,
    /// By site: the time until which its origins have used up their rate.
    kept: OnceLock<Box<[AtomicU64]>>,
}

/// The stack at which an exception was made.
pub struct Origin {
    capture: Capture,
    class_files: Option<ClassFileHold>,
    /// Its states mean nothing to another.
    resolver: Weak<Resolver>,
    bucket: usize,
}

/// What a thread is doing with a throwable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// `getStackTrace`.
    Get,
    /// `printStackTrace`.
    Print,
    /// It is ending because of it.
    Uncaught,
    /// It is in one of a plugin's `reports`.
    Guest(Fate),
}

impl Origin {
    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.capture.heap_bytes()
    }

    /// When the exception was made.
    pub fn time(&self) -> SystemTime {
        self.capture.time
    }

    /// For a cause, which may be that of more errors.
    pub fn copy(&self) -> Self {
        let (capture, resolver) = (self.capture.clone(), self.resolver.clone());
        Self { capture, class_files: None, resolver, bucket: self.bucket }
    }
}

impl Reports {
    fn bucket(&self, bucket: usize) -> &AtomicU64 {
        &self.kept.get_or_init(|| (0..SITE_BUCKETS).map(|_| AtomicU64::new(0)).collect())[bucket]
    }

    fn admit(&self, bucket: usize, now: u64) -> bool {
        let step = SECOND / ORIGINS_PER_SECOND;
        let count = |until: u64| {
            Some(until.max(now) + step).filter(|it| *it <= now + ORIGINS_AT_ONCE * step)
        };
        self.bucket(bucket).fetch_update(Relaxed, Relaxed, count).is_ok()
    }
}

/// Whether the JVM's backtrace would lack something that a policy may want.
#[inline]
fn needs_origin<T: EventThread>(rules: &RuleSet, class: &ClassMatch, event: &Event<'_, T>) -> bool {
    rules.has_error_locals
        || class.is_traced()
        || rules.resolver.plans(|purpose| purpose == Purpose::Frames).next().is_some()
        || !rules.resolver.label_plans().is_empty()
        || has_contexts(rules, &event.thread)
        || event.throwable.is_some_and(|it| !it.has_backtrace())
}

/// Captures the stack of an exception that is being made, in case it turns out to be an error. `site` is its
/// own in the mixed view, if that is known.
#[inline]
pub fn keep_origin<T: EventThread>(
    rules: &Arc<RuleSet>,
    class: &ClassMatch,
    event: &Event<'_, T>,
    site: Option<u64>,
) -> Option<Origin> {
    needs_origin(rules, class, event).then(|| capture_origin(rules, class, event, site))?
}

#[inline(never)]
fn capture_origin<T: EventThread>(
    rules: &Arc<RuleSet>,
    class: &ClassMatch,
    event: &Event<'_, T>,
    site: Option<u64>,
) -> Option<Origin> {
    (!class.is_internal()).then_some(())?;
    let admit = |site: u64| {
        let (bucket, now) = (hash((class.host.hash, site)) as usize % SITE_BUCKETS, coarse_now());
        (rules.reports.admit(bucket, now) || now < class.keeps_origins_until.load(Relaxed))
            .then_some(bucket)
    };
    let known_bucket = match site {
        Some(site) => Some(admit(site)?),
        None => None,
    };
    let (mut probe, resolver) = (Probe::new(rules, class, event), &rules.resolver);
    // Another thread may report it.
    let policies = probe
        .name()
        .map_or_else(|| rules.select(|it| it.captures(class.trigger)), |it| it.policies);
    (!policies.is_empty() && !screen::is_made_to_read_the_stack(&mut probe)).then_some(())?;
    let bucket = known_bucket.or_else(|| {
        admit(match probe.walk()?.site(resolver, View::Mixed) {
            Site::Known(site) | Site::SoFar(site) => site,
            Site::InState(start, guest) => {
                hash((start, probe.heap.state_top(resolver, guest, probe.walk.as_mut())))
            }
            Site::Unknown => hash(probe.walk()?.scan().frames),
        })
    })?;

    let mut needs = Needs::default();
    policies.iter().for_each(|policy| needs.add(&rules.gates[policy].policy));
    probe.walk()?.reach_bottom();
    let (capture, class_files) = copy_stack(rules, &mut probe, needs)?;
    Some(Origin { capture, class_files, resolver: Arc::downgrade(resolver), bucket })
}

impl Reading {
    /// What it makes of the throwable. `None` if the trace is read to build or trim the throwable, or
    /// because that was made only to hold a stack.
    pub fn fate<T: EventThread>(
        self,
        rules: &RuleSet,
        class: &ClassMatch,
        event: &Event<'_, T>,
    ) -> Option<Fate> {
        if matches!(self, Self::Uncaught | Self::Guest(Fate::Uncaught)) {
            return Some(Fate::Uncaught);
        }
        // A logger makes one of these for each line, to find its caller.
        (self != Self::Get || class.lineage.len() > 2).then_some(())?;
        let mut walk = Walk::start(event, &rules.resolver, &[])?;
        // Each backtrace of a runtime that calls `Thread.getStackTrace` comes this way, so two frames tell it.
        if class.is_plain
            && self == Self::Get
            && walk.method_at(1).is_some_and(screen::reads_the_stack)
        {
            return None;
        }
        walk.reach(LAUNCHER_DEPTH);
        let scan = walk.scan();
        let frames = scan
            .frames
            .iter()
            .filter_map(|frame| Some((*frame, scan.methods.get(frame.method())?)));
        let is_own = |method: &Method| {
            method.name.ends_with("StackTrace") && class.lineage.contains(&method.class)
        };
        let readers = frames.skip_while(|(_, method)| is_own(method));
        let builds = |(_, method): (_, &Method)| {
            let parent = method.superclass.as_deref().unwrap_or_default();
            matches!(&*method.name, "<init>" | "fillInStackTrace")
                && (class.lineage.contains(&method.class)
                    || ["Exception", "Error", "Throwable"].iter().any(|end| parent.ends_with(end)))
        };
        (!readers.clone().take(BUILDER_DEPTH).any(builds)).then_some(())?;
        if !matches!(self, Self::Guest(_)) {
            self.is_report(rules, class, event, &walk, readers.clone()).then_some(())?;
        }
        // The program's own reads are below its launcher too.
        let is_launcher = |guest: &Guest| {
            let Manifest { ends_program, library, .. } = guest.manifest();
            let mut names = readers.clone().filter(|(_, it)| !it.hidden).map(|(_, it)| name(it));
            !ends_program.is_empty()
                && names
                    .find(|it| ends_program.matches(it) || !library.matches(it))
                    .is_some_and(|it| ends_program.matches(&it))
        };
        Some(if rules.resolver.guests.iter().any(is_launcher) {
            Fate::Uncaught
        } else {
            Fate::Reported
        })
    }

    fn is_report<'m, T: EventThread>(
        self,
        rules: &RuleSet,
        class: &ClassMatch,
        event: &Event<'_, T>,
        walk: &Walk<T::Stack>,
        readers: impl Iterator<Item = (HostFrame, &'m Method)> + Clone,
    ) -> bool {
        let (methods, room) = (walk.stack.methods(), event.thread.stack_room());
        let (Some((frame, reader)), Some(throwable)) = (readers.clone().next(), event.throwable)
        else {
            // Native code has called it.
            return true;
        };
        if let Some(&maker) = throwable.backtrace(&walk.stack, 1).0.first() {
            let usage = Usage::at(rules, methods, maker, room);
            let is_unthrown =
                usage.keeps && usage.next_throw.is_none_or(|at| i32::from(at) > frame.bci());
            let is_blank = class.is_general && throwable.message().is_none();
            let is_a_holder =
                (class.is_bare || is_blank && self == Self::Get) && usage.next_throw.is_none();
            if is_unthrown && maker.method() == frame.method() || usage.keeps && is_a_holder {
                return false;
            }
        }
        if self == Self::Print {
            return true;
        }
        // The JVM itself reads the trace of what has failed a class's initialisation.
        if &*reader.name == "<clinit>"
            || !reader.hidden && Usage::at(rules, methods, frame, room).is_no_read
        {
            return false;
        }
        let (name, guests) = (name(reader), &rules.resolver.guests);
        let any = |has: &dyn Fn(&Guest) -> bool| guests.iter().any(has);
        // The application's own code has asked, through its runtime.
        let is_indirect = reader.hidden || reader.class.starts_with("jdk.internal.reflect.");
        let is_platform =
            is_of_the_jdk(&reader.class) || any(&|it| it.manifest().library.matches(&name));
        let is_reporter = name.starts_with("java.util.logging.")
            || any(&|it| it.manifest().reporters.matches(&name));
        let trims = |(frame, _)| Usage::at(rules, methods, frame, room).sets_trace;
        (is_indirect || is_reporter || !is_platform)
            && !readers.filter(|(_, it)| !it.hidden).take(2).any(trims)
    }
}

/// Whether the JVM's backtrace of a throwable has a frame of the application's.
pub fn is_from_app<T: EventThread>(rules: &RuleSet, event: &Event<'_, T>) -> bool {
    let Some((stack, throwable)) = event.thread.stack().zip(event.throwable) else { return false };
    let (frames, resolver) = (throwable.backtrace(&stack, usize::MAX).0, &rules.resolver);
    let (methods, roles) = (stack.methods(), resolver.roles(stack.methods()));
    frames.iter().any(|frame| {
        resolver
            .identify(methods, &roles, frame.method(), true)
            .is_some_and(|(_, code)| code == Code::App)
    })
}

fn name(method: &Method) -> String {
    format!("{}.{}", method.class, method.name)
}

/// Where the event's throwable was made: its origin if that still serves, and otherwise the JVM's backtrace.
pub(super) fn stack_of<T: EventThread>(
    rules: &Arc<RuleSet>,
    class: &ClassMatch,
    event: &Event<'_, T>,
    origin: Option<Origin>,
) -> Option<(Capture, Option<ClassFileHold>)> {
    let usable = origin.filter(|it| it.resolver.as_ptr() == Arc::as_ptr(&rules.resolver));
    if let Some(Origin { capture, class_files, bucket, .. }) = usable {
        rules.reports.bucket(bucket).store(0, Relaxed);
        return Some((capture, class_files));
    }
    if needs_origin(rules, class, event) {
        class.keeps_origins_until.store(coarse_now() + AFTER_A_MISS, Relaxed);
    }
    let stack = event.thread.stack()?;
    let (frames, is_whole) = event.throwable?.backtrace(&stack, usize::MAX);
    let mut capture = Capture::of_frames(stack.share_methods(), frames, is_whole);
    capture.slots = rules.has_error_locals.then(Arc::default);
    let roles = rules.resolver.roles(&*capture.methods);
    let class_files = hold_class_files(&rules.resolver, Some(&roles), &capture);
    Some((capture, class_files))
}
