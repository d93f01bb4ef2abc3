//! An agent with the walker alone, and JVMTI beside it. `tests/tests/walker.rs` uses it to compare
//! their answers, and `bench/` to compare their speed. It also records memory for the walker's own tests.
#![allow(unsafe_code, reason = "it calls JVMTI by itself, so as to share no code with the walker")]

mod class_file;
mod compare;
mod oracle;
mod race;
mod record;

use jvmti_bindings::sys::jni::{JNIEnv, jint};
use stackglot_jvm::{Env, Jvm, Listener, SyncWalk};
use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

static JVM: OnceLock<&'static Jvm> = OnceLock::new();

struct Probe;

impl Listener for Probe {
    fn started(&self, jvm: &'static Jvm, env: Env<'_>) {
        stackglot_jvm::events::watch_classes(jvm, env).expect("classes can be watched");
        JVM.set(jvm).ok();
        if record::PATH.get().is_some() {
            record::start(jvm, env);
        }
    }

    fn stopping(&self) {
        record::finish();
    }
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Agent_OnLoad(
    vm: *mut c_void,
    option: *const c_char,
    _: *mut c_void,
) -> jint {
    // SAFETY: the JVM passes itself and null or a C string, and is still loading.
    unsafe {
        let option = (!option.is_null()).then(|| CStr::from_ptr(option).to_string_lossy());
        if let Some(path) = option.as_ref().and_then(|option| option.strip_prefix("record=")) {
            record::PATH.set(path.to_owned()).ok();
        }
        oracle::connect(vm.cast());
        stackglot_jvm::events::connect(vm, &Probe).is_err().into()
    }
}

/// # Safety
/// `env` is this thread's, and the walk ends before the native method does.
unsafe fn sync_walk<'a>(env: *mut JNIEnv) -> SyncWalk<'a> {
    let walker = JVM.get().and_then(|jvm| jvm.walker()).expect("the JVM has started");
    // SAFETY: by the contract.
    walker.walk(unsafe { Env::from_raw(env) })
}
