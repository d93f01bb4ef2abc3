//! The JVM's samples of allocations.

use super::Occurrence;
use crate::Error;
use crate::events::on_thread;
use crate::jni::Object;
use crate::jvmti::{Capabilities, Jvmti};
use jvmti_bindings::sys::jni::{JNIEnv, jclass, jlong, jobject};
use jvmti_bindings::sys::jvmti::{JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, jvmtiEnv};
use stackglot_model::Trigger;
use std::sync::atomic::{AtomicU64, Ordering};

const CAPABILITY: Capabilities =
    |wanted, on| wanted.set_can_generate_sampled_object_alloc_events(on);

#[derive(Default)]
pub(super) struct Allocations {
    interval: AtomicU64,
}

impl Allocations {
    pub(super) fn set(&self, jvmti: Jvmti, interval: Option<u64>) -> Result<(), Error> {
        let Some(interval) = interval else {
            jvmti.set_event(JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, false)?;
            return jvmti.hold(CAPABILITY, false);
        };
        if jvmti.release()? < 11 {
            return Err(Error::Jni("sample allocations, which needs JDK 11 or later"));
        }
        jvmti.hold(CAPABILITY, true).map_err(|_| Error::Taken("samples allocations"))?;
        self.interval.store(interval, Ordering::Relaxed);
        jvmti.set_sampling_interval(interval)?;
        jvmti.set_event(JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, true)
    }

    /// The JVM picks bytes at random, so an object stands for itself divided by its chance.
    #[inline]
    fn stands_for(&self, size: u64) -> u64 {
        match self.interval.load(Ordering::Relaxed) {
            0 => size,
            interval => (size as f64 / -(-(size as f64) / interval as f64).exp_m1()) as u64,
        }
    }
}

pub(crate) unsafe extern "system" fn sampled(
    _: *mut jvmtiEnv,
    env: *mut JNIEnv,
    thread: jobject,
    _: jobject,
    class: jclass,
    size: jlong,
) {
    // SAFETY: the JVM passes this thread's environment, its `Thread` and a class, which last for this call.
    unsafe {
        on_thread(env, thread, |here| {
            let occurrence = Occurrence::new(
                here,
                Trigger::Alloc,
                Object::from_raw(class),
                size.cast_unsigned(),
            );
            Occurrence {
                value: here.jvm.watching.allocations.stands_for(occurrence.size),
                ..occurrence
            }
            .report();
        });
    }
}
