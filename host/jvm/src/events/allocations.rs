//! The JVM's samples of allocations.

use super::listener::{ThreadArgument, on_event};
use super::occurrence::Occurrence;
use crate::jni::{Env, Object};
use crate::jvmti::{Capabilities, is_wanted};
use crate::{CurrentThread, Error, Jvmti, Vm};
use jvmti_bindings::sys::jvmti::JVMTI_EVENT_SAMPLED_OBJECT_ALLOC;
use stackglot_model::Trigger;
use stackglot_unwind::release::TlabLayout;
use std::sync::OnceLock;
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
fn stands_for(current: &CurrentThread<'_>, size: u64) -> u64 {
    let interval = INTERVAL.load(Ordering::Relaxed);
    if interval == 0 {
        return size;
    }
    let counted = size + unused_bytes(current, size).unwrap_or(0);
    (size as f64 / -(-(counted as f64) / interval as f64).exp_m1()) as u64
}

/// A collection takes each thread's TLAB away, and the JVM may count what was unused as part of the next
/// object. For a thread that allocates little, that is nearly a whole TLAB each time.
fn unused_bytes(current: &CurrentThread<'_>, size: u64) -> Option<u64> {
    static TLAB: OnceLock<Option<TlabLayout>> = OnceLock::new();
    let jvm = Some(current.jvm).filter(|jvm| jvm.release().samples_unused_tlab())?;
    let (structs, memory) = (jvm.structs()?, jvm.memory()?);
    let layout = TLAB.get_or_init(|| TlabLayout::read(&|name| structs.get(name)).ok()).as_ref()?;
    let thread = jvm.walker()?.own_thread(current.env)?;
    layout.size_if_first_since_collection(&memory, thread, size as usize).map(|it| it as u64)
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
        listener.occurred(&Occurrence { value: stands_for(current, size), object, ..occurrence });
    });
}
