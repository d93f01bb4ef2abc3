//! What only the JDK's own Java code can tell of threads: their monitors, and the virtual ones.

use crate::jni::{Env, Local, Object, jvalue};
use crate::vm::{JavaThread, Vm, security};
use std::ffi::CStr;

const THREAD_SNAPSHOT: &CStr = c"jdk/internal/vm/ThreadSnapshot";
const THREAD_LOCK: &CStr = c"jdk/internal/vm/ThreadSnapshot$ThreadLock";

/// The class `ThreadImpl`, which gives `ThreadInfo`s.
pub struct ThreadImpl<'a>(Env<'a>, Local<'a>);

impl<'a> ThreadImpl<'a> {
    /// The error says what a dump lacks without it, and why.
    pub fn load(vm: &Vm, env: Env<'a>) -> Result<Self, &'static str> {
        if !security::may_initialise(vm.jvmti, env, "java.lang.management.ManagementFactory") {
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
    pub fn link(&self, vm: &'static Vm) -> Option<()> {
        let env = self.0;
        if vm.release().has_thread_snapshots() {
            env.find_class(THREAD_SNAPSHOT);
            env.find_class(THREAD_LOCK);
        }
        let own = vm.jvmti.current_thread(env)?;
        self.dump(&[vm.thread(env, own.get())?.id().cast_unsigned()])?;
        env.find_class(c"java/lang/management/MonitorInfo").map(drop)
    }

    /// A `ThreadInfo[]` with monitors, from one pause of the JVM.
    pub fn dump(&self, ids: &[u64]) -> Option<Local<'a>> {
        let (env, class) = (self.0, self.1.get());
        let ids =
            env.checked("make an array", (!ids.is_empty()).then(|| env.new_longs(ids))?).ok()?;
        let descriptor = c"([JZZI)[Ljava/lang/management/ThreadInfo;";
        let method = env.static_method_id(class, c"dumpThreads0", descriptor).ok()?;
        let arguments =
            [ids.get().argument(), jvalue { z: true }, jvalue { z: false }, jvalue { i: i32::MAX }];
        // SAFETY: the arguments are those of the descriptor.
        unsafe { env.invoke_static(class, method, &arguments) }.ok()?.into_object()
    }
}

/// The `ThreadSnapshot` of one thread, from JDK 25 on.
pub fn thread_snapshot<'a>(env: Env<'a>, thread: JavaThread<'_>) -> Option<Local<'a>> {
    // The JVM makes instances of it without linking it, and JVMTI lists no fields until then.
    env.find_class(THREAD_LOCK)?;
    let descriptor = c"(Ljava/lang/Thread;)Ljdk/internal/vm/ThreadSnapshot;";
    // The JDK's wrapper of this native method would link lambdas.
    // SAFETY: the method takes a thread.
    unsafe { env.call_static(THREAD_SNAPSHOT, c"create", descriptor, &[thread.object.argument()]) }
}

/// The root `ThreadContainer`, in a JDK that has virtual threads.
pub fn root_container<'a>(vm: &Vm, env: Env<'a>) -> Option<Local<'a>> {
    vm.threads().filter(|threads| threads.has_virtual())?;
    // The first virtual thread initialises it.
    security::may_initialise(vm.jvmti, env, "jdk.internal.vm.ThreadContainers").then_some(())?;
    let descriptor = c"()Ljdk/internal/vm/ThreadContainer;";
    // SAFETY: the method takes nothing.
    unsafe { env.call_static(c"jdk/internal/vm/ThreadContainers", c"root", descriptor, &[]) }
}

/// An array of the stream that a method gives, such as a container's `threads` or `children`.
pub fn list_stream<'a>(env: Env<'a>, object: Object<'_>, method: &CStr) -> Option<Local<'a>> {
    // SAFETY: neither method takes anything.
    unsafe {
        let stream = env.call(object, method, c"()Ljava/util/stream/Stream;", &[])?;
        env.call(stream.get(), c"toArray", c"()[Ljava/lang/Object;", &[])
    }
}
