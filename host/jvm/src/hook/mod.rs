//! Hooks in the bytecode of `Throwable`, `Thread` and `LockSupport`, and of guest runtimes.
//!
//! JVMTI's exception event is used only on request: merely holding its capability slows every throw.

mod class;
mod fill_in_stack_trace;
mod parking;
mod reports;
mod rewrite;

use crate::jni::{BootClass, Env, JavaMethod, Object, jvalue};
use crate::{Error, Jvmti, ObjectMap};
use parking_lot::Mutex;
use stackglot_model::{HostFrame, Methods, notice};
use stackglot_plan::Value;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, OnceLock};

pub(crate) static HOOKS: LazyLock<Hooks> = LazyLock::new(Hooks::default);

/// The most hooks that are ever placed in one JVM.
const MAX_POINTS: usize = 256;
const THROWABLE: &str = "java.lang.Throwable";
const HOOK_CLASS: &str = "java.lang.StackglotHook";

/// The JDK's methods that make an error of a throwable.
const REPORTS: [(&str, &str, HookId); 3] = [
    (THROWABLE, "getStackTrace", HookId::GET_STACK_TRACE),
    (THROWABLE, "printStackTrace", HookId::PRINT_STACK_TRACE),
    ("java.lang.Thread", "dispatchUncaughtException", HookId::UNCAUGHT),
];

/// A method to hook.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HookPoint {
    /// The class that declares it, as `Class.getName` spells it.
    pub class: String,
    /// Its name. All overloads are hooked, but not constructors that delegate to another.
    pub method: String,
    /// What happens there.
    pub kind: HookKind,
}

/// What happens at a hook.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HookKind {
    /// At the method's return, a throwable is complete.
    Complete,
    /// At its start, one is reported. This is the class of the receiver or parameter that leads to it.
    Reported(String),
    /// At its start, its receiver is about to get a backtrace.
    Backtrace,
    /// At its start, its receiver is about to take a trace for itself.
    OwnTrace,
}

/// Tells hooks apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HookId(pub(crate) u16);

impl HookId {
    /// The end of `Throwable`'s own constructors.
    pub const THROWABLE: Self = Self(0);
    /// Where the JVM throws one that it has made with no constructor. The stack has no frame of ours.
    pub const PREALLOCATED: Self = Self(u16::MAX - 1);
    /// The start of `Throwable.getStackTrace`.
    pub const GET_STACK_TRACE: Self = Self(u16::MAX - 2);
    /// The start of `Throwable.printStackTrace`.
    pub const PRINT_STACK_TRACE: Self = Self(u16::MAX - 3);
    /// A throwable has ended its thread.
    pub const UNCAUGHT: Self = Self(u16::MAX - 4);
    /// Before the JVM's own walk.
    pub(crate) const FILL_IN_STACK_TRACE: Self = Self(u16::MAX);

    /// Whether it is that of a plugin's hook on this method.
    #[inline]
    pub fn is(self, class: &str, method: &str) -> bool {
        let placement = HOOKS.points.get(usize::from(self.0).wrapping_sub(1));
        placement.is_some_and(|it| it.point.method == method && it.point.class == class)
    }

    /// The id of a point, if every class of its name has the hook.
    pub fn of(class: &str, method: &str) -> Option<Self> {
        let (index, placement) = HOOKS.find(class, method)?;
        (!placement.failed.load(Ordering::Acquire)).then_some(placement.id(index))
    }
}

/// Which of the listener's methods the hooks call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Switches {
    /// `throwable_constructed`.
    pub constructors: bool,
    /// `fill_in_stack_trace`.
    pub fill_in_stack_trace: bool,
    /// `throwable_read`.
    pub reports: bool,
    /// `backtrace_starting`, for a guest's exceptions.
    pub backtraces: bool,
    /// The same for a runtime's own traces.
    pub own_traces: bool,
    /// `occurred`, for the locks of `java.util.concurrent`.
    pub parks: bool,
    /// Whether it will read local variables.
    pub locals: bool,
}

/// Hooks are never taken out again: the hook class is told to return at once instead.
#[derive(Default)]
pub(crate) struct Hooks {
    class: OnceLock<Result<BootClass, Error>>,
    pick: OnceLock<JavaMethod>,
    points: boxcar::Vec<Placement>,
    /// For each class that was retransformed: its count of redefinitions then, and how many hooks it got.
    placed_in: ObjectMap<Mutex<Option<(i32, usize)>>>,
}

struct Placement {
    point: HookPoint,
    /// Some class of that name could not be hooked.
    failed: AtomicBool,
    /// Every loaded class of that name has been seen.
    up_to_date: AtomicBool,
}

impl Hooks {
    /// Defines the class that hooks call, if any is switched on.
    pub(crate) fn define_class(&self, env: Env<'_>, switches: Switches) -> Result<(), Error> {
        if switches.constructors || switches.fill_in_stack_trace || switches.parks {
            let class = self.class.get_or_init(|| define_hook_class(env)).clone()?;
            let pick = env.static_method_id(class.get(), c"pick", class::PICK_DESCRIPTOR)?;
            self.pick.get_or_init(|| pick);
        }
        Ok(())
    }

    /// The hook class, and its method that picks elements from an array.
    pub(crate) fn picker(&self) -> Option<(BootClass, JavaMethod)> {
        Some((*self.class.get()?.as_ref().ok()?, *self.pick.get()?))
    }

    /// From now on, classes get the hooks that `switches` need as they are loaded.
    pub(crate) fn add(&self, env: Env<'_>, points: &[HookPoint], switches: Switches) {
        if switches.parks {
            self.add_point(parking::CLASS, parking::METHOD, HookKind::Complete);
        }
        if switches.constructors || switches.fill_in_stack_trace {
            self.add_point(THROWABLE, "<init>", HookKind::Complete);
            let wanted = points.iter().filter(|point| match point.kind {
                HookKind::Complete => true,
                HookKind::Reported(_) => switches.reports,
                HookKind::Backtrace => switches.backtraces,
                HookKind::OwnTrace => switches.own_traces,
            });
            wanted.for_each(|it| self.add_point(&it.class, &it.method, it.kind.clone()));
        }
        if switches.reports {
            REPORTS.iter().for_each(|(class, method, _)| {
                self.add_point(class, method, HookKind::Reported(THROWABLE.into()))
            });
        }
        if switches.fill_in_stack_trace {
            // `getStackTrace` needs it, and must not initialise it inside an exception's constructor.
            env.find_class(c"java/lang/StackTraceElement$HashedModules");
            self.add_point(THROWABLE, fill_in_stack_trace::METHOD, HookKind::Complete);
        }
    }

    fn add_point(&self, class: &str, method: &str, kind: HookKind) {
        if self.points.count() < MAX_POINTS && self.find(class, method).is_none() {
            let point = HookPoint { class: class.to_owned(), method: method.to_owned(), kind };
            let (failed, up_to_date) = Default::default();
            self.points.push(Placement { point, failed, up_to_date });
        }
    }

    fn find(&self, class: &str, method: &str) -> Option<(usize, &Placement)> {
        self.points.iter().find(|(_, p)| p.point.class == class && p.point.method == method)
    }

    /// Gives what retransforms a loaded class, if it may lack a hook. The caller shows that every loaded class.
    pub(crate) fn pending(&self, jvmti: Jvmti, env: Env<'_>) -> impl Fn(Object<'_>, String) {
        let all = self.points.iter().map(|(_, placement)| placement);
        let pending: Vec<_> = all.filter(|p| !p.up_to_date.swap(true, Ordering::AcqRel)).collect();
        move |class, name| {
            if let Some(placement) = pending.iter().find(|placement| placement.point.class == name)
                && let Err(error) = self.retransform(jvmti, env, class, &name)
            {
                placement.fail(&Error::Rewrite(name, error.to_string()));
            }
        }
    }

    /// For when classes are loaded unseen.
    pub(crate) fn set_all_pending(&self) {
        self.points.iter().for_each(|(_, p)| p.up_to_date.store(false, Ordering::Release));
    }

    pub(crate) fn switch(&self, env: Env<'_>, switches: Switches) -> Result<(), Error> {
        let Some(&Ok(class)) = self.class.get() else { return Ok(()) };
        env.set_static_flag(class.get(), c"armed", switches.constructors)?;
        env.set_static_flag(class.get(), c"tracing", switches.fill_in_stack_trace)?;
        env.set_static_flag(class.get(), c"reporting", switches.reports)?;
        env.set_static_flag(class.get(), c"cutting", switches.backtraces || switches.own_traces)?;
        env.set_static_flag(class.get(), c"parking", switches.parks)
    }

    /// Each retransformation costs the JVM memory for good, so a class that still has its hooks is spared.
    fn retransform(
        &self,
        jvmti: Jvmti,
        env: Env<'_>,
        class: Object<'_>,
        name: &str,
    ) -> Result<(), Error> {
        let state = || {
            let count = env.field_id(env.class_of(class)?.get(), c"classRedefinedCount", c"I");
            let hooks = self.points.iter().filter(|(_, placement)| placement.point.class == name);
            // SAFETY: it is an `int` field of the object's own class.
            Some((unsafe { env.int_field(class, count.ok()?) }, hooks.count()))
        };
        let place = |last: &Mutex<Option<(i32, usize)>>| {
            let known = *last.lock();
            if known.is_none() || known != state() {
                jvmti.retransform(class)?;
                let now = state();
                *last.lock() = now;
            }
            Ok(())
        };
        let hash = jvmti.name_hash(class)?;
        let placed = self.placed_in.with(env, class, hash, || Some(Mutex::default()), place);
        placed.unwrap_or(Err(Error::Jni("remember a class")))
    }

    /// The class with its hooks, if it has any. This runs again whenever another agent
    /// retransforms the class, since the JVM then starts from the original.
    pub(crate) fn rewrite(&self, class: &str, bytes: &[u8]) -> Option<Vec<u8>> {
        let mut rewritten: Option<Vec<u8>> = None;
        for (index, placement) in self.points.iter().filter(|(_, p)| p.point.class == class) {
            let current = rewritten.as_deref().unwrap_or(bytes);
            let hooked =
                rewrite::edit(current, |file| match (class, placement.point.method.as_str()) {
                    (THROWABLE, fill_in_stack_trace::METHOD) => fill_in_stack_trace::add_hook(file),
                    (parking::CLASS, parking::METHOD) => parking::add_hook(file),
                    _ if placement.point.kind != HookKind::Complete => {
                        reports::add_hook(file, &placement.point, placement.id(index))
                    }
                    (_, method) => rewrite::add_hook(file, method, placement.id(index)),
                });
            match hooked {
                Ok(bytes) => rewritten = Some(bytes),
                // A plugin lists the methods of all of its runtime's versions.
                Err(rewrite::Refusal::NoMethod(_))
                    if placement.point.kind != HookKind::Complete
                        && !class.starts_with("java.") => {}
                Err(reason) => {
                    placement.fail(&Error::Rewrite(class.to_owned(), reason.to_string()))
                }
            }
        }
        rewritten
    }
}

impl Placement {
    /// Whatever the order in which the policies have asked for hooks.
    fn id(&self, index: usize) -> HookId {
        let mut fixed = REPORTS.into_iter().chain([(THROWABLE, "<init>", HookId::THROWABLE)]);
        let fixed = fixed
            .find(|(class, method, _)| self.point.class == *class && self.point.method == *method);
        fixed.map_or(HookId(index as u16 + 1), |(_, _, id)| id)
    }

    fn fail(&self, error: &Error) {
        if !self.failed.swap(true, Ordering::AcqRel) {
            let consequence = match self.point.class.as_str() {
                _ if matches!(self.point.kind, HookKind::Backtrace | HookKind::OwnTrace) => {
                    "`trace` leaves its backtraces whole"
                }
                _ if self.point.kind != HookKind::Complete => "`error` misses what it reports",
                THROWABLE if self.point.method == fill_in_stack_trace::METHOD => {
                    "`trace` has no effect"
                }
                THROWABLE => "no exception will be captured",
                parking::CLASS => "`lock` sees only monitors",
                _ => "its exceptions keep their JVM names",
            };
            notice(format_args!("{error}; {consequence}"));
        }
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

    let class =
        env.pin_class(env.define_class(class::FILE).map_err(|_| Error::Jni(WHAT))?.get())?;
    // Linking a native method runs Java code. Do it now, not inside some exception's constructor.
    for (name, descriptor) in class::NATIVE_METHODS {
        let method = env.static_method_id(class.get(), name, descriptor)?;
        // SAFETY: none takes more than five arguments, and all ignore a call with nulls and zeros.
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
