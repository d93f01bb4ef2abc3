//! Reads the local variables of the current thread's frames.
//!
//! JVMTI can do that only with a capability that slows the whole JVM, and it stops every thread for
//! each slot. The JDK's own `LiveStackFrame` needs neither, and deoptimises nothing.

use crate::jni::{Env, Local, Object, jni};
use crate::{Jvm, thread_stack};
use jvmti_bindings::sys::jni::jvalue;
use stackglot_stack::{Progress, Stack};

/// `LiveStackFrame` visits every frame, at a few microseconds each, so a deeper stack is not read.
const MAX_DEPTH: usize = 4096;

/// For each frame of the method, innermost first, an `Object[]` of its local variables. A dead or
/// primitive slot holds a placeholder of the JDK's.
pub(crate) fn read<'a>(
    jvm: &Jvm,
    env: Env<'a>,
    (class, name): (&str, &str),
    most: usize,
) -> Option<Vec<Local<'a>>> {
    let (mut walk, mut frames) = (jvm.walker()?.cursor(env), Vec::new());
    let is_whole = walk.fill(&mut frames, MAX_DEPTH) == Progress::Ended;
    let is_wanted = |index: &usize| {
        let method = walk.methods().get(frames[*index].method());
        method.is_some_and(|method| &*method.name == name && &*method.class == class)
    };
    let places: Vec<usize> = (0..frames.len()).filter(is_wanted).collect();
    if is_whole && places.is_empty() {
        return Some(Vec::new());
    }
    if !is_whole || places.len() > most || !thread_stack::has_room_for_java() {
        return None;
    }

    let live_frames = live_frames(env)?;
    // SAFETY: it is an `Object[]`.
    if unsafe { jni!(env, GetArrayLength, live_frames.get().raw()) } as usize != frames.len() {
        return None;
    }
    let locals = |place: usize| {
        // SAFETY: the index is within the array; the result is a new local reference.
        let frame = unsafe {
            env.own(jni!(env, GetObjectArrayElement, live_frames.get().raw(), place as i32))
        };
        env.check("read an array").ok()?;
        // SAFETY: the method takes nothing.
        unsafe { env.call(frame?.get(), c"getLocals", c"()[Ljava/lang/Object;", None) }
    };
    places.into_iter().map(locals).collect()
}

/// An `Object[]` of every frame, hidden ones too, so that places agree with the walker's.
fn live_frames(env: Env<'_>) -> Option<Local<'_>> {
    let nothing = None::<Object<'_>>;
    // SAFETY: each argument is of the type that its descriptor names.
    unsafe {
        let name = env.string("SHOW_HIDDEN_FRAMES");
        let of_name = c"(Ljava/lang/String;)Ljava/lang/StackWalker$Option;";
        let option = env.call_static(
            c"java/lang/StackWalker$Option",
            c"valueOf",
            of_name,
            Some(name?.get()),
        )?;
        let of_one = c"(Ljava/lang/Object;)Ljava/util/Set;";
        let options = env.call_static(c"java/util/Set", c"of", of_one, Some(option.get()))?;
        let walker = env.call_static(
            c"java/lang/LiveStackFrame",
            c"getStackWalker",
            c"(Ljava/util/Set;)Ljava/lang/StackWalker;",
            Some(options.get()),
        )?;
        // The JDK's one public `Consumer` that keeps what it is given.
        let of_builder = c"()Ljava/util/stream/Stream$Builder;";
        let builder =
            env.call_static(c"java/util/stream/Stream", c"builder", of_builder, nothing)?;
        let class = env.class_of(walker.get())?;
        let of_consumer = c"(Ljava/util/function/Consumer;)V".as_ptr();
        let for_each = jni!(env, GetMethodID, class.get().raw(), c"forEach".as_ptr(), of_consumer);
        env.check("find a method").ok()?;
        jni!(
            env,
            CallVoidMethodA,
            walker.get().raw(),
            for_each,
            &jvalue { l: builder.get().raw() }
        );
        env.check("walk the stack").ok()?;
        let stream = env.call(builder.get(), c"build", c"()Ljava/util/stream/Stream;", nothing)?;
        env.call(stream.get(), c"toArray", c"()[Ljava/lang/Object;", nothing)
    }
}
