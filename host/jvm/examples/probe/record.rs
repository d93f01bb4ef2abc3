//! With the option `record=FILE`, keeps the memory that some walks read, for `host/unwind/tests/replay`.
//! The walks are those of `Probe.compare`, or those at each step of `tests/programs/profile/stepper.c`.

#[path = "../../../unwind/tests/replay/recording.rs"]
mod recording;

use crate::oracle;
use flate2::{Compression, write::GzEncoder};
use jvmti_bindings::sys::jni::JNIEnv;
use jvmti_bindings::sys::jvmti::jvmtiFrameInfo;
use parking_lot::Mutex;
use recording::{Recording, Stack, Target, Walker, Words};
use stackglot_jvm::{Env, JniHeap, Jvm, SafeFetch, VMStructs, continuation_entry};
use stackglot_plan::Heap;
use stackglot_unwind::{Memory, Registers, chunks};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::sync::OnceLock;

/// Of captures, it keeps the first few that have each kind of frame, and then one in so many.
const OF_EACH_KIND: usize = 2;
const ONE_IN: usize = 4000;

pub static PATH: OnceLock<String> = OnceLock::new();
static RECORDER: Mutex<Option<Recorder>> = Mutex::new(None);

struct Recorder {
    recording: Recording,
    memory: Observed,
    layout: Target,
    main_thread: usize,
    /// All steps share its cache, as samples do.
    stepper: Walker,
    stepped_methods: BTreeSet<usize>,
    captures: usize,
    kept: BTreeMap<(usize, bool), usize>,
}

struct Observed {
    live: SafeFetch,
    last_values: BTreeMap<usize, usize>,
}

impl Observed {
    /// Runs `work` on memory in which a word keeps its first value, and gives the words that are new.
    fn during(&mut self, work: impl FnOnce(Words<'_>)) -> Vec<(usize, usize)> {
        let read = RefCell::new(BTreeMap::new());
        work(Words(&|at| *read.borrow_mut().entry(at).or_insert_with(|| self.live.read(at).ok())));
        let words = read.into_inner().into_iter().filter_map(|(at, value)| Some((at, value?)));
        words.filter(|(at, value)| self.last_values.insert(*at, *value) != Some(*value)).collect()
    }
}

/// On the main thread, before the application.
pub fn start(jvm: &'static Jvm, env: Env<'_>) {
    let vm = VMStructs::load(oracle::address_in_jvm()).expect("it is HotSpot");
    let live = SafeFetch::find(&vm).expect("it has SafeFetch");
    let continuation_entry = continuation_entry(jvm.heap, env).unwrap();
    let release = jvm.release().0;
    let mut recording = Recording {
        release,
        is_aarch64: cfg!(target_arch = "aarch64"),
        continuation_entry,
        ..Recording::default()
    };
    let (exports, mut layout) = (RefCell::new(BTreeMap::new()), None);
    let export =
        |name| vm.get(name).inspect(|it| _ = exports.borrow_mut().insert(name.into(), *it));
    let mut memory = Observed { live, last_values: BTreeMap::new() };
    recording.words = memory.during(|memory| layout = Some(recording.layout(&export, memory)));
    recording.exports = exports.into_inner();
    *RECORDER.lock() = Some(Recorder {
        recording,
        memory,
        layout: layout.unwrap().unwrap(),
        main_thread: jvm.walker().and_then(|walker| walker.own_thread(env)).unwrap(),
        stepper: Walker::default(),
        stepped_methods: BTreeSet::new(),
        captures: 0,
        kept: BTreeMap::new(),
    });
    oracle::make_all_method_ids();

    // The stepper waits for one signal, and then calls its handler by itself.
    // SAFETY: zeroes are an empty set and an action with no flags, and the handler has that signature.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (step as *const () as usize, libc::SA_SIGINFO);
        libc::sigaddset(&mut action.sa_mask, libc::SIGURG);
        libc::sigaction(libc::SIGURG, &action, std::ptr::null_mut());
        libc::pthread_sigmask(libc::SIG_BLOCK, &action.sa_mask, std::ptr::null_mut());
        libc::raise(libc::SIGURG);
    }
}

/// It may allocate, since the stepper calls it only for code that the JVM has generated.
extern "C" fn step(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the stepper passes on the kernel's context.
    let context = unsafe { &*context.cast() };
    let registers = Registers::of_signal(
        context,
        #[cfg(target_arch = "x86_64")]
        None,
    )
    .0
    .to_vec();
    // With no stepper, the signal is delivered as the thread ends.
    let mut recorder = RECORDER.lock();
    let Some(it) = recorder.as_mut().filter(|it| it.captures == 0) else { return };
    let stack = Stack { thread: it.main_thread, registers, ..Stack::default() };
    let words = it.memory.during(|memory| {
        let frames = it.stepper.walk_async(memory, &it.layout, &stack).frames;
        it.stepped_methods.extend(frames.iter().map(|(id, _)| *id));
    });
    it.recording.stacks.push(Stack { words, ..stack });
}

/// `kinds` counts the frames of each kind that the current thread has.
///
/// # Safety
/// `env` is this thread's.
pub unsafe fn capture(env: *mut JNIEnv, jvmti: &[jvmtiFrameInfo], kinds: &[u64]) {
    // SAFETY: by the contract.
    let (jvm, env) = (*crate::JVM.get().unwrap(), unsafe { Env::from_raw(env) });
    let (thread, mut copies) = (jvm.jvmti.current_thread(env).unwrap(), Vec::new());
    let heap = JniHeap::of(jvm.heap, env, thread.get());
    // A platform thread has no continuation.
    let is_virtual = chunks::each(&heap, &heap.thread().unwrap(), |_, words| {
        copies.push(words.copy.to_vec());
        Ok(())
    })
    .is_ok();

    let Some(it) = &mut *RECORDER.lock() else { return };
    let met = || (0..kinds.len()).filter(|kind| kinds[*kind] > 0).map(|it| (it, copies.is_empty()));
    it.captures += 1;
    if !it.captures.is_multiple_of(ONE_IN)
        && met().all(|kind| it.kept.get(&kind) >= Some(&OF_EACH_KIND))
    {
        return;
    }
    met().for_each(|kind| *it.kept.entry(kind).or_default() += 1);
    let stack = Stack {
        thread: jvm.walker().and_then(|walker| walker.own_thread(env)).unwrap(),
        is_virtual,
        chunks: copies.iter().map(|copy| chunks::Words::of_copy(copy).frames).collect(),
        expected: jvmti
            .iter()
            .map(|frame| (frame.method as usize, frame.location as i32))
            .collect(),
        ..Stack::default()
    };
    let words = it.memory.during(|memory| {
        let mut walker = Walker::default();
        for _ in 0..3 {
            walker.walk_async(memory, &it.layout, &stack);
        }
        walker.walk_in_steps(memory, &it.layout, &stack, it.recording.continuation_entry);
        walker.count_slots(memory, &it.layout, &stack);
        it.layout.compare(memory, stack.thread, &stack.expected);
    });
    it.recording.stacks.push(Stack { words, ..stack });
}

/// Writes the file.
pub fn finish() {
    let Some(Recorder { mut recording, stepped_methods, .. }) = RECORDER.lock().take() else {
        return;
    };
    for id in stepped_methods {
        // SAFETY: the stepped program unloads no class.
        let [class, name, _] = unsafe { oracle::names(id as _) };
        recording.names.insert(id, format!("{}.{name}", &class[1..class.len() - 1]));
    }
    let mut file = GzEncoder::new(File::create(PATH.get().unwrap()).unwrap(), Compression::best());
    serde_json::to_writer(&mut file, &recording).unwrap();
    file.finish().unwrap();
}
