//! What only the JDK's own Java code can tell of threads: their monitors, and the virtual ones.

use crate::jni::{Env, Local, Object, jni};
use crate::{JavaThread, Jvm, security};
use jvmti_bindings::sys::jni::jvalue;
use std::ffi::CStr;

const THREAD_SNAPSHOT: &CStr = c"jdk/internal/vm/ThreadSnapshot";
const THREAD_LOCK: &CStr = c"jdk/internal/vm/ThreadSnapshot$ThreadLock";

/// The class `ThreadImpl`, which gives `ThreadInfo`s.
pub struct ThreadImpl<'a>(Env<'a>, Local<'a>);

impl<'a> ThreadImpl<'a> {
    /// The error says what a dump lacks without it, and why.
    pub fn load(jvm: &Jvm, env: Env<'a>) -> Result<Self, &'static str> {
        if !security::may_initialise(jvm, env, "java.lang.management.ManagementFactory") {
            return Err(
                "monitors are not shown, since loading java.management would call the application's security manager",
            );
        }
        // The first loads the library that the second needs.
        env.find_class(c"java/lang/management/ManagementFactory")
            .and_then(|_| Some(Self(env, env.find_class(c"sun/management/ThreadImpl")?)))
            .ok_or("locks are not shown, since this JVM lacks the module java.management")
    }

    /// Has the JDK load and link all that [`dump`](Self::dump) and [`thread_snapshot`] need.
    pub fn link(&self, jvm: &'static Jvm) -> Option<()> {
        let env = self.0;
        if jvm.release() >= Some(25) {
            env.find_class(THREAD_SNAPSHOT);
            env.find_class(THREAD_LOCK);
        }
        let own = jvm.jvmti.current_thread(env)?;
        self.dump(&[jvm.thread(env, own.get())?.id().cast_unsigned()])?;
        env.find_class(c"java/lang/management/MonitorInfo").map(drop)
    }

    /// A `ThreadInfo[]` with monitors, from one pause of the JVM.
    pub fn dump(&self, ids: &[u64]) -> Option<Local<'a>> {
        let (env, class) = (self.0, self.1.get().raw());
        let ids = (!ids.is_empty()).then(|| env.longs(ids))?;
        let ids = env.check("make an array").ok().and(ids)?;
        let descriptor = c"([JZZI)[Ljava/lang/management/ThreadInfo;".as_ptr();
        let arguments = [
            jvalue { l: ids.get().raw() },
            jvalue { z: 1 },
            jvalue { z: 0 },
            jvalue { i: i32::MAX },
        ];
        // SAFETY: the arguments are those of the descriptor, and the result is a new local reference.
        unsafe {
            let method = jni!(env, GetStaticMethodID, class, c"dumpThreads0".as_ptr(), descriptor);
            env.check("find a method").ok()?;
            let infos =
                env.own(jni!(env, CallStaticObjectMethodA, class, method, arguments.as_ptr()));
            env.check("call a method").ok().and(infos)
        }
    }
}

/// The `ThreadSnapshot` of one thread, from JDK 25 on.
pub fn thread_snapshot<'a>(env: Env<'a>, thread: JavaThread<'_>) -> Option<Local<'a>> {
    // The JVM makes instances of it without linking it, and JVMTI lists no fields until then.
    env.find_class(THREAD_LOCK)?;
    let descriptor = c"(Ljava/lang/Thread;)Ljdk/internal/vm/ThreadSnapshot;";
    // The JDK's wrapper of this native method would link lambdas.
    // SAFETY: the method takes a thread.
    unsafe { env.call_static(THREAD_SNAPSHOT, c"create", descriptor, Some(thread.object)) }
}

/// The root `ThreadContainer`, in a JDK that has virtual threads.
pub fn root_container<'a>(jvm: &Jvm, env: Env<'a>) -> Option<Local<'a>> {
    jvm.jdk().filter(|jdk| jdk.threads.has_virtual())?;
    let descriptor = c"()Ljdk/internal/vm/ThreadContainer;";
    // SAFETY: the method takes nothing.
    unsafe { env.call_static(c"jdk/internal/vm/ThreadContainers", c"root", descriptor, None) }
}

/// An array of the stream that a container's method gives: `threads` or `children`.
pub fn list_container<'a>(env: Env<'a>, container: Object<'_>, method: &CStr) -> Option<Local<'a>> {
    // SAFETY: neither method takes anything.
    unsafe {
        let stream = env.call(container, method, c"()Ljava/util/stream/Stream;", None)?;
        env.call(stream.get(), c"toArray", c"()[Ljava/lang/Object;", None)
    }
}
