//! What JVMTI says, in an environment of its own.

use jvmti_bindings::sys::jni::{JNIEnv, JavaVM, jclass, jmethodID, jobject};
use jvmti_bindings::sys::jvmti::{self as sys, jvmtiEnv, jvmtiError, jvmtiFrameInfo};
use std::ffi::{CStr, c_char};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

/// More frames than any stack of the test programs has.
pub const MAX_FRAMES: usize = 2048;

static ENV: AtomicPtr<jvmtiEnv> = AtomicPtr::new(null_mut());

macro_rules! jvmti {
    ($function:ident $(, $argument:expr)*) => {{
        let env = ENV.load(Ordering::Relaxed);
        (*(*env).functions).$function.unwrap()(env $(, $argument)*) == jvmtiError::NONE
    }};
}

/// # Safety
/// `vm` is the JVM, which is loading agents.
pub unsafe fn connect(vm: *mut JavaVM) {
    let (mut env, mut wanted) = (null_mut(), sys::jvmtiCapabilities::default());
    wanted.set_can_get_line_numbers(true);
    wanted.set_can_redefine_classes(true);
    // SAFETY: by the contract.
    unsafe {
        assert_eq!(((**vm).GetEnv)(vm, &mut env, sys::JVMTI_VERSION_1_2), 0);
        ENV.store(env.cast(), Ordering::Relaxed);
        assert!(jvmti!(AddCapabilities, &wanted));
        // JDK 8 lacks this one.
        wanted.set_can_generate_sampled_object_alloc_events(true);
        _ = jvmti!(AddCapabilities, &wanted);
    }
}

pub fn stack_trace(frames: &mut Vec<jvmtiFrameInfo>) {
    let mut count = 0;
    frames.clear();
    frames.reserve(MAX_FRAMES);
    // SAFETY: the call fills `count` frames, and no more than there is room for.
    unsafe {
        assert!(jvmti!(
            GetStackTrace,
            null_mut(),
            0,
            MAX_FRAMES as i32,
            frames.as_mut_ptr(),
            &mut count
        ));
        frames.set_len(count as usize);
    }
}

/// The class's signature, the name and the descriptor.
///
/// # Safety
/// The method is on this thread's stack.
pub unsafe fn names(method: jmethodID) -> [String; 3] {
    let (mut class, mut signature, mut name, mut descriptor) =
        (null_mut(), null_mut(), null_mut(), null_mut());
    // SAFETY: by the contract; each string is allocated by its call, and freed once.
    unsafe {
        assert!(jvmti!(GetMethodDeclaringClass, method, &mut class));
        assert!(jvmti!(GetClassSignature, class, &mut signature, null_mut()));
        assert!(jvmti!(GetMethodName, method, &mut name, &mut descriptor, null_mut()));
        [signature, name, descriptor].map(|text: *mut c_char| {
            let copy = CStr::from_ptr(text).to_string_lossy().into_owned();
            assert!(jvmti!(Deallocate, text.cast()));
            copy
        })
    }
}

/// # Safety
/// The method is on this thread's stack.
pub unsafe fn lines(method: jmethodID) -> Vec<(u16, u16)> {
    let (mut count, mut table) = (0, null_mut());
    // SAFETY: by the contract; on success the call has allocated `count` entries.
    unsafe {
        if !jvmti!(GetLineNumberTable, method, &mut count, &mut table) {
            return Vec::new();
        }
        let entries = std::slice::from_raw_parts(table, count as usize).iter();
        let lines =
            entries.map(|entry| (entry.start_location as u16, entry.line_number as u16)).collect();
        assert!(jvmti!(Deallocate, table.cast()));
        lines
    }
}

/// # Safety
/// `klass` is a reference to a class.
pub unsafe fn redefine(klass: jclass, bytes: &[u8]) {
    let (class_byte_count, class_bytes) = (bytes.len() as i32, bytes.as_ptr());
    // SAFETY: by the contract; the call reads one definition.
    assert!(unsafe {
        jvmti!(
            RedefineClasses,
            1,
            &sys::jvmtiClassDefinition { klass, class_byte_count, class_bytes }
        )
    });
}

pub fn sample_allocations(interval: i32, callback: sys::JvmtiSampledObjectAllocFn) {
    let mut callbacks = sys::jvmtiEventCallbacks::default();
    callbacks.SampledObjectAlloc = Some(callback);
    // SAFETY: the first call copies the struct.
    unsafe {
        assert!(jvmti!(SetEventCallbacks, &callbacks, size_of_val(&callbacks) as i32));
        assert!(jvmti!(SetHeapSamplingInterval, interval));
    }
    switch_sampling(true);
}

pub fn switch_sampling(is_on: bool) {
    let mode = if is_on { sys::JVMTI_ENABLE } else { sys::JVMTI_DISABLE };
    // SAFETY: a null thread means every thread.
    assert!(unsafe {
        jvmti!(SetEventNotificationMode, mode, sys::JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, null_mut())
    });
}

/// Asks again until two answers agree. Just after a redefinition, HotSpot 17 and 21 can give a wild id.
pub fn settle(frames: &mut Vec<jvmtiFrameInfo>) {
    let mut earlier = Vec::new();
    while !earlier
        .iter()
        .map(|frame: &jvmtiFrameInfo| frame.method)
        .eq(frames.iter().map(|frame| frame.method))
    {
        std::mem::swap(&mut earlier, frames);
        stack_trace(frames);
    }
}

pub fn address_in_jvm() -> usize {
    // SAFETY: it is connected.
    unsafe { (*ENV.load(Ordering::Relaxed)).functions as usize }
}

/// Gives a `jmethodID` to every method, now and as classes are loaded.
pub fn make_all_method_ids() {
    unsafe extern "system" fn prepared(
        _: *mut jvmtiEnv,
        _: *mut JNIEnv,
        _: jobject,
        class: jclass,
    ) {
        let (mut count, mut methods) = (0, null_mut());
        // SAFETY: it is a class, and on success the call has allocated the list.
        _ = unsafe {
            jvmti!(GetClassMethods, class, &mut count, &mut methods)
                && jvmti!(Deallocate, methods.cast())
        };
    }
    let (mut callbacks, mut count, mut classes) =
        (sys::jvmtiEventCallbacks::default(), 0, null_mut());
    callbacks.ClassPrepare = Some(prepared);
    // SAFETY: the first call copies the struct, and the third allocates `count` classes.
    unsafe {
        assert!(jvmti!(SetEventCallbacks, &callbacks, size_of_val(&callbacks) as i32));
        assert!(jvmti!(
            SetEventNotificationMode,
            sys::JVMTI_ENABLE,
            sys::JVMTI_EVENT_CLASS_PREPARE,
            null_mut()
        ));
        assert!(jvmti!(GetLoadedClasses, &mut count, &mut classes));
        for class in std::slice::from_raw_parts(classes, count as usize) {
            prepared(null_mut(), null_mut(), null_mut(), *class);
        }
    }
}
