//! Hooks in the bytecode of `Throwable`, of `LockSupport`, and of guest runtimes' exception classes.
//!
//! JVMTI's exception event is used only on request: merely holding its capability slows every throw.

mod class;
mod filling;
mod parking;
mod rewrite;

use crate::jni::jvalue;
use crate::jni::{BootClass, Env, Object};
use crate::{Error, JniHeap, Jvm, ObjectMap, live_frames};
use jvmti_bindings::sys::jvmti::{
    JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, JVMTI_EVENT_CLASS_PREPARE, JVMTI_EVENT_EXCEPTION,
};
use parking_lot::Mutex;
use stackglot_model::{HostFrame, Methods};
use stackglot_plan::{Heap, Value};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

/// The most hooks that are ever placed in one JVM.
const MAX_POINTS: usize = 256;
const THROWABLE: &str = "java.lang.Throwable";
const HOOK_CLASS: &str = "java.lang.StackglotHook";

/// A method at whose return a throwable is complete.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Point {
    /// The class that declares it, as `Class.getName` spells it.
    pub class: String,
    /// Its name. All overloads are hooked, but not constructors that delegate to another.
    pub method: String,
}

/// Tells hooks apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PointId(pub(crate) u16);

impl PointId {
    /// The end of `Throwable`'s own constructors.
    pub const THROWABLE: Self = Self(0);
    /// Where the JVM throws one that it has made with no constructor. The stack has no frame of ours.
    pub const THROWN: Self = Self(u16::MAX - 1);
    /// Before the JVM's own walk.
    pub(crate) const FILLING: Self = Self(u16::MAX);
}

/// Which of the listener's methods the hooks call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Switches {
    /// `throwable_made`.
    pub made: bool,
    /// `trace_filling`.
    pub filling: bool,
    /// `occurred`, for the locks of `java.util.concurrent`.
    pub parks: bool,
    /// Whether it will read local variables.
    pub locals: bool,
}

/// Hooks are never taken out again: the hook class is told to return at once instead.
#[derive(Default)]
pub(crate) struct Hooks {
    class: OnceLock<Result<BootClass, Error>>,
    points: boxcar::Vec<Placement>,
    watching: AtomicBool,
    /// For each class that was retransformed: its count of redefinitions then, and how many hooks it got.
    placed_in: ObjectMap<Mutex<Option<(i64, usize)>>>,
    pub(crate) reports_bare: AtomicBool,
}

struct Placement {
    point: Point,
    /// Some class of that name could not be hooked.
    failed: AtomicBool,
    /// Every loaded class of that name has been seen.
    up_to_date: AtomicBool,
}

impl Hooks {
    pub(crate) fn is_watching(&self) -> bool {
        self.watching.load(Ordering::Acquire)
    }

    fn add(&self, point: &Point) {
        if self.points.count() < MAX_POINTS && self.points.iter().all(|(_, p)| p.point != *point) {
            let (failed, up_to_date) = Default::default();
            self.points.push(Placement { point: point.clone(), failed, up_to_date });
        }
    }

    /// Each retransformation costs the JVM memory for good, so a class that still has its hooks is spared.
    fn place_in(
        &self,
        jvm: &'static Jvm,
        env: Env<'_>,
        class: Object<'_>,
        name: &str,
    ) -> Result<(), Error> {
        let state = || {
            let heap = JniHeap::new(jvm, env);
            let redefinitions = heap.integer(&heap.object(class)?, "classRedefinedCount")?;
            Some((
                redefinitions,
                self.points.iter().filter(|(_, placement)| placement.point.class == name).count(),
            ))
        };
        let place = |last: &Mutex<Option<(i64, usize)>>| {
            let known = *last.lock();
            if known.is_none() || known != state() {
                jvm.jvmti.retransform(class)?;
                let now = state();
                *last.lock() = now;
            }
            Ok(())
        };
        let placed = self.placed_in.with(
            env,
            class,
            jvm.jvmti.name_hash(class)?,
            || Some(Mutex::default()),
            place,
        );
        placed.unwrap_or(Err(Error::Jni("remember a class")))
    }

    /// The class with its hooks, if it has any. This runs again whenever another agent
    /// retransforms the class, since the JVM then starts from the original.
    pub(crate) fn rewrite(&self, jvm: &Jvm, class: &str, bytes: &[u8]) -> Option<Vec<u8>> {
        let mut rewritten: Option<Vec<u8>> = None;
        for (index, placement) in self.points.iter().filter(|(_, p)| p.point.class == class) {
            let current = rewritten.as_deref().unwrap_or(bytes);
            let hooked =
                rewrite::edit(current, |file| match (class, placement.point.method.as_str()) {
                    (THROWABLE, filling::METHOD) => filling::add_hook(file),
                    (parking::CLASS, parking::METHOD) => parking::add_hook(file),
                    (_, method) => rewrite::add_hook(file, method, placement.id(index)),
                });
            match hooked {
                Ok(bytes) => rewritten = Some(bytes),
                Err(reason) => {
                    placement.fail(jvm, &Error::Rewrite(class.to_owned(), reason.to_string()))
                }
            }
        }
        rewritten
    }
}

impl Placement {
    /// Whatever the order in which the policies have asked for hooks.
    fn id(&self, index: usize) -> PointId {
        if self.point.class == THROWABLE && self.point.method == "<init>" {
            PointId::THROWABLE
        } else {
            PointId(index as u16 + 1)
        }
    }

    fn fail(&self, jvm: &Jvm, error: &Error) {
        if !self.failed.swap(true, Ordering::AcqRel) {
            let consequence = match self.point.class.as_str() {
                THROWABLE if self.point.method == filling::METHOD => "`trace` has no effect",
                THROWABLE => "no exception will be captured",
                parking::CLASS => "`lock` sees only monitors",
                _ => "its exceptions keep their JVM names",
            };
            jvm.listener.warn(format!("{error}; {consequence}"));
        }
    }
}

impl Jvm {
    /// Starts to follow class loading and redefinition, which the walker relies on.
    pub fn watch_classes(&'static self, env: Env<'_>) -> Result<(), Error> {
        self.prepare(env)?;
        if !self.hooks.is_watching() {
            self.jvmti.set_event(JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, true)?;
            // Switching an event can wait for virtual threads, so `Stacks.of` must not have to.
            self.jvmti.set_event(JVMTI_EVENT_CLASS_PREPARE, true)?;
            self.next_epoch();
            self.hooks.watching.store(true, Ordering::Release);
            self.walker().inspect(|walker| walker.start_self_check());
        }
        Ok(())
    }

    /// Hooks `Throwable` and each of `points`, in classes loaded now or later, and tells the
    /// listener of every class that is already loaded. With no hook switched on, it only does the latter.
    pub fn hook(
        &'static self,
        env: Env<'_>,
        points: &[Point],
        switches: Switches,
    ) -> Result<(), Error> {
        if (switches.made || switches.filling || switches.parks)
            && let Err(error) = self.hooks.class.get_or_init(|| define_hook_class(env))
        {
            // The other triggers need no hook.
            return self.hook(env, &[], Switches::default()).and(Err(error.clone()));
        }
        if switches.parks {
            self.watching.locks.prepare(env)?;
            self.hooks.add(&Point {
                class: parking::CLASS.to_owned(),
                method: parking::METHOD.to_owned(),
            });
        }
        if switches.made || switches.filling {
            self.hooks.add(&Point { class: THROWABLE.to_owned(), method: "<init>".to_owned() });
            points.iter().for_each(|point| self.hooks.add(point));
        }
        if switches.locals {
            live_frames::prepare(self, env);
        }
        if switches.filling {
            // `getStackTrace` needs it, and must not initialise it inside an exception's constructor.
            env.find_class(c"java/lang/StackTraceElement$HashedModules");
            self.hooks
                .add(&Point { class: THROWABLE.to_owned(), method: filling::METHOD.to_owned() });
        }
        self.watch_classes(env)?;
        // Inside a native method of the API, `FindClass` would call the application's class loader.
        self.peek(env);

        let all = self.hooks.points.iter().map(|(_, placement)| placement);
        let stale: Vec<_> = all.filter(|p| !p.up_to_date.swap(true, Ordering::AcqRel)).collect();
        for class in self.jvmti.loaded_classes(env)? {
            let name = self.jvmti.class_name(class.get())?;
            self.note_class(&name);
            crate::transitions::note_class(env, class.get(), || Some(name.clone()));
            if let Some(stratum) = self.jvmti.stratum(class.get()) {
                self.listener.stratum_loading(&stratum);
            }
            if let Some(placement) = stale.iter().find(|placement| placement.point.class == name)
                && let Err(error) = self.hooks.place_in(self, env, class.get(), &name)
            {
                placement.fail(self, &Error::Rewrite(name, error.to_string()));
            }
        }
        self.switch_hooks(env, switches)
    }

    fn switch_hooks(&self, env: Env<'_>, switches: Switches) -> Result<(), Error> {
        if self.hooks.reports_bare.load(Ordering::Relaxed) {
            self.jvmti.set_event(JVMTI_EVENT_EXCEPTION, switches.made)?;
        }
        match self.hooks.class.get() {
            Some(Ok(class)) => switch(env, *class, switches),
            _ => Ok(()),
        }
    }

    /// Makes every hook return at once, and stops watching classes.
    pub fn unhook(&self, env: Env<'_>) -> Result<(), Error> {
        self.switch_hooks(env, Switches::default())?;
        self.jvmti.set_event(JVMTI_EVENT_CLASS_PREPARE, false)?;
        self.forget_class_index(env);
        self.hooks.watching.store(false, Ordering::Release);
        for (_, placement) in &self.hooks.points {
            placement.up_to_date.store(false, Ordering::Release);
        }
        self.jvmti.set_event(JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, false)
    }

    /// The id of a point, if every class of its name has the hook.
    pub fn placed(&self, class: &str, method: &str) -> Option<PointId> {
        let mut points = self.hooks.points.iter();
        let (index, placement) =
            points.find(|(_, p)| p.point.class == class && p.point.method == method)?;
        (!placement.failed.load(Ordering::Acquire)).then_some(placement.id(index))
    }
}

/// Takes the hook class's frames, and those that it has called, off the top of a sample.
pub fn leave_out_hook_frames(frames: &mut Vec<HostFrame>, methods: &dyn Methods) {
    /// Reading variables goes that deep into the JDK.
    const REACH: usize = 24;
    let is_hook = |frame: &HostFrame| {
        methods.get(frame.method()).is_some_and(|method| &*method.class == HOOK_CLASS)
    };
    if let Some(last) = frames[..frames.len().min(REACH)].iter().rposition(is_hook) {
        frames.drain(..=last);
    }
}

fn define_hook_class(env: Env<'_>) -> Result<BootClass, Error> {
    const WHAT: &str = "define the hook class (is another copy of the agent loaded?)";
    if is_archiving(env) {
        return Err(Error::Archiving);
    }
    let bytes = class::hook_class().map_err(|_| Error::Jni(WHAT))?;
    let class = env.pin_class(env.define_class(&bytes).map_err(|_| Error::Jni(WHAT))?.get())?;
    // Linking a native method runs Java code. Do it now, not inside some exception's constructor.
    for (name, descriptor) in
        [(class::CAPTURE, class::CAPTURE_DESCRIPTOR), (class::PARKED, class::PARK_DESCRIPTOR)]
    {
        let method = env.static_method_id(class.get(), name, descriptor)?;
        // SAFETY: neither takes more than five arguments, and both ignore a call with nulls and zeros.
        unsafe { env.invoke_static(class.get(), method, &[jvalue { j: 0 }; 5]) }
            .map_err(|_| Error::Jni("link the hook class"))?;
    }
    Ok(class)
}

fn is_archiving(env: Env<'_>) -> bool {
    let Some(class) = env.find_class(c"jdk/internal/misc/CDS") else { return false };
    let method = env.static_method_id(class.get(), c"isDumpingArchive", c"()Z");
    // SAFETY: it is a static method of that class, which takes nothing.
    let answer = method.and_then(|method| unsafe { env.invoke_static(class.get(), method, &[]) });
    matches!(answer, Ok(Value::Int(1)))
}

fn switch(env: Env<'_>, class: BootClass, switches: Switches) -> Result<(), Error> {
    env.set_static_flag(class, class::ARMED, switches.made)?;
    env.set_static_flag(class, class::TRACING, switches.filling)?;
    env.set_static_flag(class, class::PARKING, switches.parks)
}
