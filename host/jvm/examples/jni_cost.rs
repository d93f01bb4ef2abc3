//! An agent that times JNI calls through the function table and through the `jni` crate. It shows which
//! calls belong in `src/jni/raw.rs`.
//!
//! ```sh
//! cargo build --profile agent -p stackglot-jvm --example jni_cost
//! java -agentpath:target/agent/examples/libjni_cost.so -version
//! ```
//!
//! The crate has its best case: one `Env` serves all its calls.
#![allow(unsafe_code, reason = "it compares raw calls with the crate's")]

use jni::objects::{JLongArray, JObject, JObjectArray, JValue};
use jni::signature::{JavaType, Primitive};
use jni::{AttachGuard, Env, jni_sig, jni_str, sys};
use jvmti_bindings::sys::jvmti;
use std::ffi::c_void;
use std::hint::black_box;
use std::ptr::null_mut;

const ROUNDS: usize = 31;
const CALLS: u32 = 20_000;

#[unsafe(no_mangle)]
unsafe extern "system" fn Agent_OnLoad(vm: *mut sys::JavaVM, _: usize, _: usize) -> sys::jint {
    let (mut env, mut callbacks) = (null_mut::<c_void>(), jvmti::jvmtiEventCallbacks::default());
    callbacks.VMInit = Some(vm_init);
    // SAFETY: the JVM passes itself, and the first call gives a JVMTI environment.
    unsafe {
        assert_eq!(((**vm).v1_2.GetEnv)(vm, &mut env, jvmti::JVMTI_VERSION_1_2), sys::JNI_OK);
        let env = env.cast::<jvmti::jvmtiEnv>();
        let (table, size) = (&*(*env).functions, size_of_val(&callbacks) as i32);
        table.SetEventCallbacks.unwrap()(env, &callbacks, size);
        let (mode, event) = (jvmti::JVMTI_ENABLE, jvmti::JVMTI_EVENT_VM_INIT);
        table.SetEventNotificationMode.unwrap()(env, mode, event, null_mut()).raw()
    }
}

unsafe extern "system" fn vm_init(
    _: *mut jvmti::jvmtiEnv,
    env: *mut jvmti_bindings::sys::jni::JNIEnv,
    thread: *mut c_void,
) {
    // SAFETY: the JVM passes this thread's environment and its `Thread`.
    unsafe { run(AttachGuard::from_unowned(env.cast()).borrow_env_mut(), thread.cast()) }.unwrap();
}

/// The thread's CPU time for one call, in nanoseconds.
fn time<T>(mut call: impl FnMut() -> T) -> f64 {
    let now = || {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the call writes one struct.
        unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
        time.tv_sec * 1_000_000_000 + time.tv_nsec
    };
    let start = now();
    (0..CALLS).for_each(|_| _ = black_box(call()));
    (now() - start) as f64 / f64::from(CALLS)
}

/// # Safety
/// `thread` is a `Thread`.
unsafe fn run(env: &mut Env<'_>, thread: sys::jobject) -> jni::errors::Result<()> {
    let raw = env.get_raw();
    macro_rules! raw {
        ($function:ident $(, $argument:expr)*) => { ((**raw).v1_2.$function)(raw $(, $argument)*) };
    }
    // The raw call is timed before and after the crate's, which shows the noise.
    macro_rules! compare {
        ($name:literal, $raw:expr, $through_crate:expr) => {{
            let round = |_| [time(|| $raw), time(|| $through_crate), time(|| $raw)];
            let mut rounds: [_; ROUNDS] = std::array::from_fn(round);
            let [first, theirs, again] = [0, 1, 2].map(|side| {
                rounds.sort_by(|a, b| a[side].total_cmp(&b[side]));
                rounds[ROUNDS / 2][side]
            });
            println!("{:24} raw {first:6.1} ns, again {again:6.1}, crate {theirs:6.1}", $name);
        }};
    }
    // SAFETY: each field, method and element is used as the type that it has.
    unsafe {
        let object = JObject::from_raw(env, thread);
        let class = env.get_object_class(&object)?;
        let id = env.get_field_id(&class, jni_str!("tid"), jni_sig!("J"))?;
        let name = env.get_field_id(&class, jni_str!("name"), jni_sig!("Ljava/lang/String;"))?;
        let text = env.get_field_unchecked(&object, name, JavaType::Object)?.l()?;
        let (objects, longs) =
            (JObjectArray::<JObject>::new(env, 1, &text)?, JLongArray::new(env, 8)?);
        let soft = env.find_class(jni_str!("java/lang/ref/SoftReference"))?;
        let new =
            env.get_method_id(&soft, jni_str!("<init>"), jni_sig!("(Ljava/lang/Object;)V"))?;
        let get_id = env.get_method_id(&class, jni_str!("getId"), jni_sig!("()J"))?;
        let (long, arguments) = (JavaType::Primitive(Primitive::Long), [sys::jvalue { l: thread }]);
        let mut buffer = [0; 8];

        compare!("(a new Env)", (), AttachGuard::from_unowned(raw).owns_attachment());
        compare!(
            "IsSameObject",
            raw!(IsSameObject, thread, text.as_raw()),
            env.is_same_object(&object, &text).is_ok()
        );
        compare!(
            "IsInstanceOf",
            raw!(IsInstanceOf, thread, class.as_raw()),
            env.is_instance_of(&object, &class).is_ok()
        );
        compare!(
            "GetLongField",
            raw!(GetLongField, thread, id.into_raw()),
            env.get_field_unchecked(&object, id, long).is_ok()
        );
        compare!(
            "GetObjectField",
            raw!(DeleteLocalRef, raw!(GetObjectField, thread, name.into_raw())),
            env.get_field_unchecked(&object, name, JavaType::Object)
                .and_then(|it| it.l())
                .map(|it| env.delete_local_ref(it))
                .is_ok()
        );
        compare!(
            "SetObjectField",
            raw!(SetObjectField, thread, name.into_raw(), text.as_raw()),
            env.set_field_unchecked(&object, name, JValue::Object(&text)).is_ok()
        );
        compare!(
            "GetObjectClass",
            raw!(DeleteLocalRef, raw!(GetObjectClass, thread)),
            env.get_object_class(&object).map(|it| env.delete_local_ref(it)).is_ok()
        );
        compare!(
            "NewLocalRef",
            raw!(DeleteLocalRef, raw!(NewLocalRef, thread)),
            env.new_local_ref(&object).map(|it| env.delete_local_ref(it)).is_ok()
        );
        compare!(
            "EnsureLocalCapacity",
            raw!(EnsureLocalCapacity, 64),
            env.ensure_local_capacity(64).is_ok()
        );
        compare!("GetArrayLength", raw!(GetArrayLength, longs.as_raw()), longs.len(env).is_ok());
        compare!(
            "GetObjectArrayElement",
            {
                let element = raw!(GetObjectArrayElement, objects.as_raw(), 0);
                (raw!(ExceptionCheck), raw!(DeleteLocalRef, element))
            },
            objects.get_element(env, 0).map(|it| env.delete_local_ref(it)).is_ok()
        );
        compare!(
            "SetObjectArrayElement",
            (raw!(SetObjectArrayElement, objects.as_raw(), 0, thread), raw!(ExceptionCheck)),
            objects.set_element(env, 0, &object).is_ok()
        );
        compare!(
            "GetLongArrayRegion",
            (
                raw!(GetLongArrayRegion, longs.as_raw(), 0, 8, buffer.as_mut_ptr()),
                raw!(ExceptionCheck)
            ),
            longs.get_region(env, 0, &mut buffer).is_ok()
        );
        compare!(
            "CallLongMethodA",
            (
                raw!(CallLongMethodA, thread, get_id.into_raw(), arguments.as_ptr()),
                raw!(ExceptionCheck)
            ),
            env.call_method_unchecked(&object, get_id, long, &[]).is_ok()
        );
        compare!(
            "NewObjectA",
            {
                let made = raw!(NewObjectA, soft.as_raw(), new.into_raw(), arguments.as_ptr());
                (raw!(ExceptionCheck), raw!(DeleteLocalRef, made))
            },
            env.new_object_unchecked(&soft, new, &arguments)
                .map(|it| env.delete_local_ref(it))
                .is_ok()
        );
    }
    Ok(())
}
