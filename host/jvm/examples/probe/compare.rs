//! The native methods of `tests/programs/walker`: each capture is compared with JVMTI's.

use crate::{oracle, record, sync_walk};
use foldhash::fast::FixedState;
use foldhash::{HashSet, HashSetExt};
use jvmti_bindings::sys::jni::{JNIEnv, jbyteArray, jclass, jint, jobject};
use jvmti_bindings::sys::jvmti::jvmtiFrameInfo;
use parking_lot::Mutex;
use stackglot_model::{HostFrame, Method, Methods, Stack, WalkEnd};
use stackglot_unwind::FrameKind;
use std::cell::RefCell;
use std::hash::BuildHasher;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

const KINDS: [&str; 8] =
    ["interpreted", "c1", "c2", "inlined", "native", "deoptimised", "stubs", "stale_entries"];

/// Odd while a class is being redefined.
static REDEFINITIONS: AtomicU64 = AtomicU64::new(0);
static TOTALS: LazyLock<Mutex<Totals>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Totals {
    captures: u64,
    frames: u64,
    fallbacks: u64,
    mismatches: u64,
    stacks: HashSet<u64>,
    kinds: [u64; KINDS.len()],
}

/// Our table and id, JVMTI's id and the redefinition count.
type Key = (u64, u32, usize, u64);

thread_local! {
    /// The methods that were found equal.
    static EQUAL: RefCell<HashSet<Key>> = RefCell::new(HashSet::new());
}

/// Walks `first` frames and then the rest, as a capture does that needs more than it thought.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_Probe_compare(env: *mut JNIEnv, _: jclass, first: jint) {
    let before = REDEFINITIONS.load(Ordering::SeqCst);
    // SAFETY: the JVM passes this thread's environment.
    let mut walk = unsafe { sync_walk(env) };
    let (mut ours, mut theirs, mut kinds) = (Vec::new(), Vec::new(), [0; KINDS.len()]);
    let mut observe = |frame: Option<(FrameKind, usize)>| {
        let mut add =
            |name, count| kinds[KINDS.iter().position(|it| *it == name).unwrap()] += count;
        let Some((kind, methods)) = frame else { return add("stale_entries", 1) };
        add("inlined", methods.saturating_sub(1) as u64);
        let name = match kind {
            FrameKind::Interpreted => "interpreted",
            FrameKind::Stub => "stubs",
            FrameKind::NativeWrapper => "native",
            FrameKind::Compiled(4) => "c2",
            FrameKind::Compiled(_) => "c1",
            FrameKind::Deoptimised(_) => "deoptimised",
        };
        add(name, 1);
    };
    let mut end = walk.fill_observed(&mut ours, first as usize, &mut observe);
    if end == WalkEnd::Limit {
        end = walk.fill_observed(&mut ours, oracle::MAX_FRAMES, &mut observe);
    }
    oracle::stack_trace(&mut theirs);

    let methods = walk.methods();
    if !ours.iter().zip(&theirs).all(|(ours, theirs)| {
        EQUAL.with_borrow(|equal| equal.contains(&key(methods, *ours, theirs, before)))
    }) {
        oracle::settle(&mut theirs);
    }
    let is_equal = |(ours, theirs): (&HostFrame, &jvmtiFrameInfo)| {
        // SAFETY: JVMTI has just found the method on this stack.
        i64::from(ours.bci()) == theirs.location
            && unsafe { is_same_method(methods, *ours, theirs, before) }
    };
    let differing = ours.iter().zip(&theirs).position(|pair| !is_equal(pair));
    let is_wrong = end != WalkEnd::Bottom || ours.len() != theirs.len() || differing.is_some();

    if record::PATH.get().is_some() && !walk.has_fallen_back() {
        // SAFETY: the JVM passes this thread's environment.
        unsafe { record::capture(env, &theirs, &kinds) };
    }

    let mut totals = TOTALS.lock();
    if is_wrong && totals.mismatches < 5 {
        let named =
            ours.iter().map(|frame| (methods.get(frame.method()).map(|m| &m.name), frame.bci()));
        let (named, count) = (named.collect::<Vec<_>>(), theirs.len());
        eprintln!("mismatch at {differing:?} of JVMTI's {count}, {end:?}: {named:?}");
    }
    totals.captures += 1;
    totals.frames += ours.len() as u64;
    totals.mismatches += u64::from(is_wrong);
    totals.fallbacks += u64::from(walk.has_fallen_back());
    totals.stacks.insert(FixedState::default().hash_one(&ours));
    totals.kinds.iter_mut().zip(kinds).for_each(|(total, met)| *total += met);
}

fn key(methods: &dyn Methods, ours: HostFrame, theirs: &jvmtiFrameInfo, before: u64) -> Key {
    (methods.serial(), ours.method().0, theirs.method as usize, before)
}

/// # Safety
/// JVMTI's method is on this thread's stack.
unsafe fn is_same_method(
    methods: &dyn Methods,
    ours: HostFrame,
    theirs: &jvmtiFrameInfo,
    before: u64,
) -> bool {
    let key = key(methods, ours, theirs, before);
    if EQUAL.with_borrow(|equal| equal.contains(&key)) {
        return true;
    }
    let Some(Method { class, name, descriptor, lines, .. }) = methods.get(ours.method()) else {
        return false;
    };
    // SAFETY: by the contract.
    let ([signature, their_name, their_descriptor], their_lines) =
        unsafe { (oracle::names(theirs.method), oracle::lines(theirs.method)) };
    // During a redefinition, JVMTI's own id may have moved on to the other version's lines.
    let is_settled = before.is_multiple_of(2) && REDEFINITIONS.load(Ordering::SeqCst) == before;
    let is_same = signature.replace('/', ".") == format!("L{};", class.replace('/', "."))
        && (&**name, &**descriptor) == (&*their_name, &*their_descriptor)
        && (**lines == their_lines || !is_settled);
    if is_same {
        EQUAL.with_borrow_mut(|equal| equal.insert(key));
    } else {
        eprintln!("{class}.{name} has {lines:?}; {signature}{their_name} has {their_lines:?}");
    }
    is_same
}

/// Calls `work.run()` through JNI.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_Probe_callBack(env: *mut JNIEnv, _: jclass, work: jobject) {
    // SAFETY: the JVM passes this thread's environment, and a `Runnable`.
    unsafe {
        let class = ((**env).GetObjectClass)(env, work);
        let run = ((**env).GetMethodID)(env, class, c"run".as_ptr(), c"()V".as_ptr());
        ((**env).CallVoidMethodA)(env, work, run, std::ptr::null());
    }
}

/// One thread at a time may call it.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_Probe_redefine(
    env: *mut JNIEnv,
    _: jclass,
    class: jclass,
    file: jbyteArray,
) {
    // SAFETY: the JVM passes this thread's environment, a class and a `byte[]`.
    unsafe {
        let mut bytes = vec![0_u8; ((**env).GetArrayLength)(env, file) as usize];
        ((**env).GetByteArrayRegion)(env, file, 0, bytes.len() as jint, bytes.as_mut_ptr().cast());
        REDEFINITIONS.fetch_add(1, Ordering::SeqCst);
        oracle::redefine(class, &bytes);
        REDEFINITIONS.fetch_add(1, Ordering::SeqCst);
    }
}

/// Prints the totals as one line of JSON, and starts them again.
#[unsafe(no_mangle)]
extern "system" fn Java_Probe_report(_: *mut JNIEnv, _: jclass) {
    let Totals { captures, frames, fallbacks, mismatches, stacks, kinds } =
        std::mem::take(&mut *TOTALS.lock());
    let counts = [
        ("captures", captures),
        ("frames", frames),
        ("fallbacks", fallbacks),
        ("mismatches", mismatches),
        ("stacks", stacks.len() as u64),
    ];
    let fields = counts.into_iter().chain(KINDS.into_iter().zip(kinds));
    println!(
        "{{{}}}",
        fields.map(|(name, count)| format!("{name:?}:{count}")).collect::<Vec<_>>().join(",")
    );
}
