//! The native methods of `Walks.java` and `Profiled.java`, in `bench/programs`.

use crate::{oracle, sync_walk};
use foldhash::quality::FixedState;
use jvmti_bindings::sys::jni::{JNIEnv, jboolean, jclass, jint, jlong, jobject};
use jvmti_bindings::sys::jvmti::{jvmtiEnv, jvmtiFrameInfo};
use stackglot_model::{HostFrame, Stack};
use std::cell::RefCell;
use std::hash::BuildHasher;
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

/// The second is the first again, as a control.
const SIDES: [&str; 3] = ["jvmti", "jvmti-again", "walker"];

#[derive(Default)]
struct Buffers {
    ours: Vec<HostFrame>,
    theirs: Vec<jvmtiFrameInfo>,
    /// For each side, the nanoseconds and the depth of each sample.
    sampled: [Vec<(u128, usize)>; 3],
}

thread_local! {
    static BUFFERS: RefCell<Buffers> = RefCell::default();
}

impl Buffers {
    /// # Safety
    /// `env` is this thread's.
    #[inline]
    unsafe fn walk(&mut self, env: *mut JNIEnv, natively: bool) -> usize {
        if natively {
            self.ours.clear();
            // SAFETY: by the contract.
            unsafe { sync_walk(env) }.fill(&mut self.ours, oracle::MAX_FRAMES);
            black_box(&self.ours).len()
        } else {
            oracle::stack_trace(&mut self.theirs);
            black_box(&self.theirs).len()
        }
    }
}

/// Walks this stack so many times, and gives its depth.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_Walks_walk(
    env: *mut JNIEnv,
    _: jclass,
    natively: jboolean,
    times: jint,
) -> jint {
    BUFFERS.with_borrow_mut(|buffers| {
        // SAFETY: the JVM passes this thread's environment.
        (0..times).fold(0, |_, _| unsafe { buffers.walk(env, natively != 0) }) as jint
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_Walks_sampleAllocations(_: *mut JNIEnv, _: jclass, interval: jint) {
    oracle::sample_allocations(interval, sampled);
}

/// Only one side walks each sample, so that neither warms the processor's cache for the other.
unsafe extern "system" fn sampled(
    _: *mut jvmtiEnv,
    env: *mut JNIEnv,
    _: jobject,
    _: jobject,
    _: jclass,
    _: jlong,
) {
    static TURN: AtomicUsize = AtomicUsize::new(0);
    let side =
        FixedState::default().hash_one(TURN.fetch_add(1, Ordering::Relaxed)) as usize % SIDES.len();
    BUFFERS.with_borrow_mut(|buffers| {
        let start = Instant::now();
        // SAFETY: the JVM passes this thread's environment.
        let depth = unsafe { buffers.walk(env, SIDES[side] == "walker") };
        let nanos = start.elapsed().as_nanos();
        buffers.sampled[side].push((nanos, depth));
    });
}

/// Ends a round: prints each side's median, if the round counts.
#[unsafe(no_mangle)]
extern "system" fn Java_Walks_endRound(_: *mut JNIEnv, _: jclass, counts: jboolean) {
    let sampled = BUFFERS.with_borrow_mut(|buffers| std::mem::take(&mut buffers.sampled));
    for (side, mut samples) in SIDES.iter().zip(sampled).filter(|_| counts != 0) {
        samples.sort_unstable();
        println!("sample {side} {}", samples[samples.len() / 2].0);
        println!(
            "sample depth {}",
            samples.iter().map(|(_, depth)| depth).sum::<usize>() / samples.len()
        );
    }
}

#[unsafe(no_mangle)]
extern "system" fn Java_Profiled_traceAllocations(_: *mut JNIEnv, _: jclass, is_on: jboolean) {
    unsafe extern "system" fn trace(
        _: *mut jvmtiEnv,
        env: *mut JNIEnv,
        _: jobject,
        _: jobject,
        _: jclass,
        _: jlong,
    ) {
        // SAFETY: the JVM passes this thread's environment.
        BUFFERS.with_borrow_mut(|buffers| unsafe { buffers.walk(env, false) });
    }
    oracle::sample_allocations(0, trace);
    oracle::switch_sampling(is_on != 0);
}
