//! What a walk from outside needs to know of the JVM, beyond the walker's own layout.

use super::super::code::starts_with;
use super::super::layout::Layout;
use super::DISARMED;
use crate::Jvm;
use crate::jni::Env;
use crate::memory::{Memory, SafeFetch};
use crate::raw_heap::{self, Encoding};
use crate::vm_structs::VMStructs;
use stackglot_model::WalkEnd;
use std::ops::Range;
use std::time::Duration;

/// From `ireturn` to `return`.
const RETURNS: Range<i32> = 172..178;
/// `push rax; push rbp; mov rbp, rsp`, with which the interpreter starts a frame.
const FRAME_START: [u8; 5] = [0x50, 0x55, 0x48, 0x8b, 0xec];
/// `mov r11, [rbp - 8]; leave`, with which it ends a native method's frame.
const NATIVE_FRAME_END: [u8; 5] = [0x4c, 0x8b, 0x5d, 0xf8, 0xc9];

const POLL_TRIES: u32 = 64;

/// Offsets are in bytes.
pub(in crate::walker) struct Outside {
    pub(super) thread_state: usize,
    /// `None` if it was not found.
    pub(super) poll_word: Option<usize>,
    pub(super) thread_object: usize,
    pub(super) thread_stack_size: usize,
    /// Not null while the thread rebuilds a deoptimised frame.
    pub(super) unpacking: usize,
    pub(super) os_thread: usize,
    pub(super) kernel_id: usize,
    pub(super) code_size: usize,
    /// A method's counts of words for parameters and for locals. A native one has no locals.
    pub(super) slot_counts: [usize; 2],
    pub(super) entry: Entry,
    pub(super) frame_complete: usize,
    /// Since 21, an interpreter frame has the distance to its locals, and not their address.
    pub(super) has_relative_locals: bool,
    /// In order of address.
    pub(super) codelets: Vec<(Range<usize>, Codelet)>,
    /// The `Method` at which a virtual thread's stack ends, or 0.
    pub(super) continuation_entry: usize,
    pub(super) encoding: Option<Encoding>,
    /// The addresses of the heap's count of collections, and of its flag for one under way.
    pub(super) collections: Option<(usize, usize)>,
}

/// How compiled code says where a call enters it.
#[derive(Clone, Copy)]
pub(super) enum Entry {
    Address(usize),
    FromCode(usize),
}

/// The parts of the interpreter in which the frame pointer may not be the running method's.
#[derive(Clone, Copy)]
pub(super) enum Codelet {
    /// Enters a method. Its frame pointer is set between these addresses. An intrinsic's never is.
    Entry {
        framed_from: usize,
        framed_to: usize,
    },
    Return,
    /// Looks for an exception's handler, and removes the frame if it has none.
    Unwind,
}

impl Outside {
    /// The error names what is missing.
    pub(super) fn find(
        jvm: &'static Jvm,
        env: Env<'_>,
        layout: &Layout,
        memory: SafeFetch,
    ) -> Result<Self, &'static str> {
        let vm = jvm.structs().ok_or("description of itself")?;
        let release = jvm.jvmti.release().map_err(|_| "version")?;
        if !has_exact_cpu_clocks() {
            return Err("CPU clock for each thread");
        }
        let thread_state = vm.get("JavaThread::_thread_state")?;
        let collections = || {
            // SAFETY: it is an address.
            let heap: usize = unsafe { vm.value("Universe::_collectedHeap") }?;
            let is_active =
                vm.either("CollectedHeap::_is_gc_active", "CollectedHeap::_is_stw_gc_active")?;
            Ok::<_, &str>((heap + vm.get("CollectedHeap::_total_collections")?, heap + is_active))
        };
        Ok(Self {
            thread_state,
            poll_word: poll_word(
                memory,
                env.raw() as usize - layout.thread_env,
                thread_state,
                || drop(jvm.jvmti.current_thread(env)),
            ),
            thread_object: vm.get("JavaThread::_threadObj")?,
            thread_stack_size: vm.get("JavaThread::_stack_size")?,
            unpacking: vm.get("JavaThread::_vframe_array_head")?,
            os_thread: vm.either("JavaThread::_osthread", "Thread::_osthread")?,
            kernel_id: vm.get("OSThread::_thread_id")?,
            code_size: vm.get("ConstMethod::_code_size")?,
            slot_counts: [
                vm.get("ConstMethod::_size_of_parameters")?,
                vm.get("ConstMethod::_max_locals")?,
            ],
            entry: vm
                .get("nmethod::_verified_entry_point")
                .map(Entry::Address)
                .or_else(|_| vm.get("nmethod::_verified_entry_offset").map(Entry::FromCode))?,
            frame_complete: vm.get("CodeBlob::_frame_complete_offset")?,
            has_relative_locals: release >= 21,
            codelets: codelets(vm, &memory, layout)?,
            continuation_entry: (release >= 21)
                .then(|| memory.read(continuation_entry(env)?).ok())
                .flatten()
                .unwrap_or(0),
            encoding: Encoding::find(vm)
                .filter(|encoding| raw_heap::agrees_with_jni(jvm, env, *encoding)),
            collections: collections().ok(),
        })
    }

    pub(super) fn codelet_at(&self, pc: usize) -> Option<Codelet> {
        let (addresses, codelet) = self
            .codelets
            .get(self.codelets.partition_point(|(addresses, _)| addresses.end <= pc))?;
        addresses.contains(&pc).then_some(*codelet)
    }
}

/// The offset is not exported. It is that of the first word that is disarmed, and has the address of the
/// readable polling page after it. The unreadable page lies just below that one. `poll` is a call into the
/// JVM, after which the current thread's word is disarmed as a rule.
fn poll_word(
    memory: SafeFetch,
    own_thread: usize,
    thread_state: usize,
    poll: impl Fn(),
) -> Option<usize> {
    const PAGE: usize = 4096;
    let is_readable = |page: usize| memory.read::<u8>(page).is_ok();
    let is_page = |page: usize| {
        page.is_multiple_of(PAGE) && is_readable(page) && !is_readable(page.wrapping_sub(PAGE))
    };
    let is_disarmed = |offset: &usize| {
        memory.field(own_thread, *offset) == Ok(DISARMED)
            && memory.field(own_thread, offset + 8).is_ok_and(is_page)
    };
    (0..POLL_TRIES).find_map(|tries| {
        // A concurrent collector keeps it armed until it has scanned this stack.
        std::thread::sleep(Duration::from_micros(100) * tries);
        poll();
        // It follows the thread's state in JDK 17 and 21, and is near the start in 25.
        (0..=thread_state + 8).step_by(8).find(is_disarmed)
    })
}

/// A `jmethodID`.
fn continuation_entry(env: Env<'_>) -> Option<usize> {
    let class = env.find_class(c"jdk/internal/vm/Continuation")?;
    let descriptor = c"(Ljdk/internal/vm/Continuation;ZZ)V";
    Some(env.static_method_id(class.get(), c"enterSpecial", descriptor).ok()?.id)
}

fn codelets(
    vm: &VMStructs,
    memory: &impl Memory,
    layout: &Layout,
) -> Result<Vec<(Range<usize>, Codelet)>, &'static str> {
    let size = vm.get("InterpreterCodelet::_size")?;
    let (description, bytecode) =
        (vm.get("InterpreterCodelet::_description")?, vm.get("InterpreterCodelet::_bytecode")?);
    // SAFETY: it is an address.
    let (queue, used) =
        (unsafe { vm.value("AbstractInterpreter::_code") }?, vm.get("StubQueue::_queue_end")?);
    let read = || {
        let (mut found, mut start) = (Vec::new(), layout.interpreter.start);
        let last = start + memory.field::<u32>(queue, used)? as usize;
        while start < last {
            let end = start + (memory.field::<u32>(start, size)? as usize).max(1);
            let text = memory.field(start, description)?;
            if starts_with(memory, text, b"method entry point")?
                || starts_with(memory, text, b"native method entry point")?
            {
                let [framed_from, framed_to] = [FRAME_START, NATIVE_FRAME_END].map(|code| {
                    let place = (start..end).find(|at| memory.read(*at) == Ok(code));
                    place.map_or(end, |at| at + code.len())
                });
                found.push((start..end, Codelet::Entry { framed_from, framed_to }));
            } else if RETURNS.contains(&memory.field(start, bytecode)?)
                || starts_with(memory, text, b"return_register")?
            {
                found.push((start..end, Codelet::Return));
            } else if starts_with(memory, text, b"exception handling")? {
                found.push((start..end, Codelet::Unwind));
            }
            start = end;
        }
        Ok::<_, WalkEnd>(found)
    };
    read().ok().filter(|found| !found.is_empty()).ok_or("list of the interpreter's parts")
}

/// Not so in gVisor, whose threads' clocks move only at its ticks.
fn has_exact_cpu_clocks() -> bool {
    let read = || {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the call writes one struct.
        unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
        (time.tv_sec, time.tv_nsec)
    };
    (0..4).all(|_| read() != read())
}
