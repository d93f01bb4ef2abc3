//! The JVM's samples of allocations.

use super::listener::{ThreadArgument, on_event};
use super::occurrence::Occurrence;
use crate::jni::{Env, Object};
use crate::jvmti::{Capabilities, is_wanted};
use crate::{Error, Jvmti, Vm};
use jvmti_bindings::sys::jvmti::JVMTI_EVENT_SAMPLED_OBJECT_ALLOC;
use stackglot_model::Trigger;
use std::sync::atomic::{AtomicU64, Ordering};

/// HotSpot's own.
const DEFAULT_INTERVAL: u64 = 512 << 10;

static INTERVAL: AtomicU64 = AtomicU64::new(0);

pub(super) fn set(vm: &Vm, interval: Option<u64>) -> Result<(), Error> {
    let (jvmti, capability) =
        (vm.jvmti, Capabilities::set_can_generate_sampled_object_alloc_events);
    let Some(interval) = interval else {
        jvmti.set_event(JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, false)?;
        // The event may have stayed on. New threads draw their first sample from this even while it is off.
        jvmti.set_sampling_interval(DEFAULT_INTERVAL)?;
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

pub(super) extern "system" fn sampled(
    _: Jvmti,
    env: Env<'_>,
    thread: ThreadArgument<'_>,
    object: Option<Object<'_>>,
    class: Option<Object<'_>>,
    size: u64,
) {
    if !is_wanted(JVMTI_EVENT_SAMPLED_OBJECT_ALLOC) {
        return;
    }
    on_event(env, thread, |current, listener| {
        let occurrence = Occurrence::new(*current, Trigger::Alloc, class, size);
        listener.occurred(&Occurrence { value: stands_for(size), object, ..occurrence });
    });
}
