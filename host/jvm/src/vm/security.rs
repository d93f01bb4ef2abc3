//! Keeps the agent's calls into the JDK away from a security manager, which is application code.
//!
//! The JDK consults the manager as it initialises many of its classes, even in privileged code. If the
//! manager refuses, that class is lost to the application too.

use crate::Jvmti;
use crate::jni::{Env, Global};

/// Whether a subclass of `SecurityManager` is installed. The JDK's own allows a thread with no
/// application frames everything.
pub(crate) fn has_custom_manager(env: Env<'_>) -> bool {
    let descriptor = c"()Ljava/lang/SecurityManager;";
    // SAFETY: the method takes nothing.
    let manager =
        unsafe { env.call_static(c"java/lang/System", c"getSecurityManager", descriptor, &[]) };
    manager.is_some_and(|manager| {
        let classes = env.class_of(manager.get()).zip(env.find_class(c"java/lang/SecurityManager"));
        classes.is_none_or(|(its, jdks)| !env.same(its.get(), jdks.get()))
    })
}

/// Whether using this class of the JDK cannot reach such a manager through its static initialiser.
pub(crate) fn may_initialise(jvmti: Jvmti, env: Env<'_>, name: &str) -> bool {
    !has_custom_manager(env) || !jvmti.initialised_classes(env, name).is_empty()
}

/// A `ThreadGroup` for the agent's threads. It has no parent, so the application does not count them,
/// and it is not the system's group, which a thread needs the manager's permission to join.
pub(crate) fn agent_thread_group(env: Env<'_>) -> Option<Global> {
    let class = env.boot_class(c"java/lang/ThreadGroup").ok()?;
    // SAFETY: the constructor takes nothing. It is the one with which the JVM makes the system's group.
    Global::new(env, unsafe { env.construct(class, c"()V", &[]) }?.get())
}
