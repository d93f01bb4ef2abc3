//! Gets the current thread's `LiveStackFrame`s from the JDK.
//!
//! The JDK's first walk loads and initialises classes, links a lambda and consults the security manager.
//! Inside an exception's constructor, that could meet the JDK's own linking halfway, and leave a class
//! broken for the application. So the first walk is made on a thread with no Java frames. Later ones do
//! none of that.

use crate::jni::{BootClass, Env, Global, Local};
use crate::management::list_stream;
use crate::vm::has_room_for_java;
use crate::vm::{Vm, security};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Once, OnceLock};
use std::time::{Duration, Instant};

/// The first walk may need a class that the waiting thread is initialising, so the wait has an end.
const PREPARE_TIMEOUT: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_micros(500);
/// Newer JDKs make frames through a method handle, for which they define a class at its 128th call. Even
/// a walk of no frames makes several.
const WARM_UP_WALKS: usize = 48;

static WALKER: OnceLock<LiveWalker> = OnceLock::new();

struct LiveWalker {
    /// A `StackWalker` that shows hidden frames and locals.
    walker: Global,
    /// The class of `Stream.builder()`, the JDK's one public `Consumer` that keeps what it is given.
    /// It is kept because `FindClass` would call the class loader of the native method that is running.
    builder: BootClass,
}

/// An `Object[]` of every frame, hidden ones too, so that places agree with the walker's.
pub(super) fn live_frames<'a>(jvm: &'static Vm, env: Env<'a>) -> Option<Local<'a>> {
    has_room_for_java().then_some(())?;
    WALKER.get().or_else(|| prepare_on_another_thread(jvm))?.walk(env)
}

/// Makes the first walk. The current thread must have no Java frames.
pub(crate) fn prepare(jvm: &Vm, env: Env<'_>) {
    if WALKER.get().is_some() {
        return;
    }
    let obstacle = if !jvm.release().has_live_stack_frames() {
        "JDK 8 has no `LiveStackFrame`"
    } else if security::has_custom_manager(env) {
        "setting that up would call the application's security manager; \
         start the JVM with a policy that has `locals = true`"
    } else if let Some(walker) = LiveWalker::new(env).filter(|walker| walker.warm_up(env).is_some())
    {
        WALKER.set(walker).ok();
        return;
    } else {
        "the JDK's `LiveStackFrame` has failed"
    };
    static TOLD: Once = Once::new();
    TOLD.call_once(|| {
        stackglot_model::notice(format!("local variables cannot be read: {obstacle}"))
    });
}

/// For a plugin or the Java API, which need frames although no policy has asked for locals.
#[cold]
fn prepare_on_another_thread(jvm: &'static Vm) -> Option<&'static LiveWalker> {
    static ASKED: OnceLock<Instant> = OnceLock::new();
    static IS_OVER: AtomicBool = AtomicBool::new(false);
    let asked = ASKED.get_or_init(|| {
        let work = move || {
            jvm.attached(|env| prepare(jvm, env)).ok();
            IS_OVER.store(true, Ordering::Release);
        };
        if std::thread::Builder::new().name("stackglot-locals".to_owned()).spawn(work).is_err() {
            IS_OVER.store(true, Ordering::Release);
        }
        Instant::now()
    });
    while !IS_OVER.load(Ordering::Acquire) && asked.elapsed() < PREPARE_TIMEOUT {
        std::thread::sleep(POLL_INTERVAL);
    }
    WALKER.get()
}

impl LiveWalker {
    fn new(env: Env<'_>) -> Option<Self> {
        // SAFETY: each argument is of the type that its descriptor names.
        let (walker, builder) = unsafe {
            let option = env.call_static(
                c"java/lang/StackWalker$Option",
                c"valueOf",
                c"(Ljava/lang/String;)Ljava/lang/StackWalker$Option;",
                &[env.string("SHOW_HIDDEN_FRAMES")?.get().argument()],
            )?;
            let of_one = c"(Ljava/lang/Object;)Ljava/util/Set;";
            let options =
                env.call_static(c"java/util/Set", c"of", of_one, &[option.get().argument()])?;
            let walker = env.call_static(
                c"java/lang/LiveStackFrame",
                c"getStackWalker",
                c"(Ljava/util/Set;)Ljava/lang/StackWalker;",
                &[options.get().argument()],
            )?;
            let of_builder = c"()Ljava/util/stream/Stream$Builder;";
            (walker, env.call_static(c"java/util/stream/Stream", c"builder", of_builder, &[])?)
        };
        let builder = env.class_of(builder.get())?;
        Some(Self {
            walker: Global::new(env, walker.get())?,
            builder: env.pin_class(builder.get()).ok()?,
        })
    }

    /// Runs what a walk of many frames does, on a thread that has none.
    fn warm_up(&self, env: Env<'_>) -> Option<()> {
        env.find_class(c"java/lang/LiveStackFrameInfo$PrimitiveSlot64")?;
        (0..WARM_UP_WALKS).try_for_each(|_| self.walk(env).map(drop))?;
        let add = c"(Ljava/lang/Object;)Ljava/util/stream/Stream$Builder;";
        let builder = self.new_builder(env)?;
        for _ in 0..2 {
            // SAFETY: the method takes any object.
            unsafe { env.call(builder.get(), c"add", add, &[self.walker.get().argument()]) }?;
        }
        list_stream(env, builder.get(), c"build").map(drop)
    }

    fn walk<'a>(&self, env: Env<'a>) -> Option<Local<'a>> {
        let (walker, builder) = (self.walker.get(), self.new_builder(env)?);
        let of_consumer = c"(Ljava/util/function/Consumer;)V";
        let for_each = env.method_id(env.class_of(walker)?.get(), c"forEach", of_consumer).ok()?;
        // SAFETY: the method was looked up in the walker's own class, and the builder is a `Consumer`.
        unsafe { env.invoke(walker, for_each, &[builder.get().argument()]) }.ok()?;
        list_stream(env, builder.get(), c"build")
    }

    fn new_builder<'a>(&self, env: Env<'a>) -> Option<Local<'a>> {
        // SAFETY: the constructor takes nothing.
        unsafe { env.construct(self.builder, c"()V", &[]) }
    }
}
