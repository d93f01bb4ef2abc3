//! The JVM's samples of allocations.

use super::listener::on_event;
use super::occurrence::Occurrence;
use crate::jni::Object;
use crate::jvmti::Capabilities;
use crate::{Error, Vm};
use jvmti_bindings::sys::jni::{JNIEnv, jclass, jlong, jobject};
use jvmti_bindings::sys::jvmti::{JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, jvmtiEnv};
use stackglot_model::Trigger;
use std::sync::atomic::{AtomicU64, Ordering};

static INTERVAL: AtomicU64 = AtomicU64::new(0);

pub(super) fn set(vm: &Vm, interval: Option<u64>) -> Result<(), Error> {
    let (jvmti, capability) =
        (vm.jvmti, Capabilities::set_can_generate_sampled_object_alloc_events);
    let Some(interval) = interval else {
        jvmti.set_event(JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, false)?;
        return jvmti.set_capability(capability, false);
    };
    if !vm.release().samples_allocations() {
        return Err(Error::Jni("sample allocations, which needs JDK 11 or later"));
    }
    jvmti.set_capability(capability, true).map_err(|_| Error::Taken("samples allocations"))?;
    INTERVAL.store(interval, Ordering::Relaxed);
    jvmti.set_sampling_interval(interval)?;
    jvmti.set_event(JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, true)
}

/// The JVM picks bytes at random, so an object stands for itself divided by its chance.
#[inline]
fn stands_for(size: u64) -> u64 {
    match INTERVAL.load(Ordering::Relaxed) {
        0 => size,
        interval => (size as f64 / -(-(size as f64) / interval as f64).exp_m1()) as u64,
    }
}

pub(super) unsafe extern "system" fn sampled(
    _: *mut jvmtiEnv,
    env: *mut JNIEnv,
    thread: jobject,
    _: jobject,
    class: jclass,
    size: jlong,
) {
    // SAFETY: the JVM passes this thread's environment, its `Thread` and a class, which last for this call.
    unsafe {
        on_event(env, thread, |here, listener| {
            let (class, size) = (Object::from_raw(class), size.cast_unsigned());
            let occurrence = Occurrence::new(here, Trigger::Alloc, class, size);
            listener.occurred(&Occurrence { value: stands_for(size), ..occurrence });
        });
    }
}
