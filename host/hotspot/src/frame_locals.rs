//! Reads the local variables of the current thread's frames.
//!
//! JVMTI can do that only with a capability that slows the whole JVM, and it stops every thread for
//! each slot. The JDK's own `LiveStackFrame` needs neither, and deoptimises nothing.

use crate::jni::{Env, Local, Object, jni};
use crate::{Jvm, thread_stack};
use jvmti_bindings::sys::jni::jvalue;
use stackglot_stack::{Progress, Stack};
use std::ffi::CStr;

/// `LiveStackFrame` visits every frame, at a few microseconds each, so a deeper stack is not read.
const MAX_DEPTH: usize = 4096;
/// A class whose initialiser overflows the stack is lost to the application too.
const STACK_NEEDED: usize = 160 << 10;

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
    if !is_whole || places.len() > most || thread_stack::room_left()? < STACK_NEEDED {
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
        unsafe { call(env, frame?.get(), c"getLocals", c"()[Ljava/lang/Object;", None) }
    };
    places.into_iter().map(locals).collect()
}

/// An `Object[]` of every frame, hidden ones too, so that places agree with the walker's.
fn live_frames(env: Env<'_>) -> Option<Local<'_>> {
    let nothing = None::<Object<'_>>;
    // SAFETY: each argument is of the type that its descriptor names.
    unsafe {
        let name = env.own(jni!(env, NewStringUTF, c"SHOW_HIDDEN_FRAMES".as_ptr()));
        env.check("make a string").ok()?;
        let of_name = c"(Ljava/lang/String;)Ljava/lang/StackWalker$Option;";
        let option = call_static(
            env,
            c"java/lang/StackWalker$Option",
            c"valueOf",
            of_name,
            Some(name?.get()),
        )?;
        let of_one = c"(Ljava/lang/Object;)Ljava/util/Set;";
        let options = call_static(env, c"java/util/Set", c"of", of_one, Some(option.get()))?;
        let walker = call_static(
            env,
            c"java/lang/LiveStackFrame",
            c"getStackWalker",
            c"(Ljava/util/Set;)Ljava/lang/StackWalker;",
            Some(options.get()),
        )?;
        // The JDK's one public `Consumer` that keeps what it is given.
        let of_builder = c"()Ljava/util/stream/Stream$Builder;";
        let builder =
            call_static(env, c"java/util/stream/Stream", c"builder", of_builder, nothing)?;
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
        let stream = call(env, builder.get(), c"build", c"()Ljava/util/stream/Stream;", nothing)?;
        call(env, stream.get(), c"toArray", c"()[Ljava/lang/Object;", nothing)
    }
}

/// # Safety
/// The method returns a reference, and takes just `argument`, if there is one.
unsafe fn call<'a>(
    env: Env<'a>,
    object: Object<'_>,
    name: &CStr,
    descriptor: &CStr,
    argument: Option<Object<'_>>,
) -> Option<Local<'a>> {
    let class = env.class_of(object)?;
    let argument = argument.map(|argument| jvalue { l: argument.raw() });
    // SAFETY: by the contract; the method is looked up in the object's own class.
    unsafe {
        let method = jni!(env, GetMethodID, class.get().raw(), name.as_ptr(), descriptor.as_ptr());
        env.check("find a method").ok()?;
        let result = env.own(jni!(
            env,
            CallObjectMethodA,
            object.raw(),
            method,
            argument.as_slice().as_ptr()
        ));
        env.check("call a method").ok().and(result)
    }
}

/// # Safety
/// As for [`call`].
unsafe fn call_static<'a>(
    env: Env<'a>,
    class: &CStr,
    name: &CStr,
    descriptor: &CStr,
    argument: Option<Object<'_>>,
) -> Option<Local<'a>> {
    let argument = argument.map(|argument| jvalue { l: argument.raw() });
    // SAFETY: by the contract; both results are new local references.
    unsafe {
        let class = env.own(jni!(env, FindClass, class.as_ptr()));
        let class = env.check("find a class").ok().and(class)?;
        let class = class.get().raw();
        let method = jni!(env, GetStaticMethodID, class, name.as_ptr(), descriptor.as_ptr());
        env.check("find a method").ok()?;
        let result = env.own(jni!(
            env,
            CallStaticObjectMethodA,
            class,
            method,
            argument.as_slice().as_ptr()
        ));
        env.check("call a method").ok().and(result)
    }
}
