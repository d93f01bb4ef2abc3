//! HotSpot's frames, registers and machine code on x86-64.

mod calls;
mod instructions;
mod interrupted;
mod machine;

pub use machine::RegisterFile;
pub(crate) use machine::{Machine, Run, Step};

/// Where a call leaves its return address and the caller's frame pointer, in bytes below the caller's
/// stack pointer. An interpreted callee's frame pointer points to the second.
pub(crate) const RETURN_ADDRESS: usize = 8;
pub(crate) const LINK: usize = 16;
/// Slots of an interpreter frame, in bytes below its frame pointer.
pub(crate) const SENDER_SP: usize = 8;
const LAST_SP: usize = 16;
pub(crate) const METHOD: usize = 24;
pub(crate) const LOCALS: usize = 56;
pub(crate) const BCP: usize = 64;
/// The slot of an entry frame that points to its `JavaCallWrapper`.
pub(crate) const CALL_WRAPPER: usize = 48;
/// The `VMReg` of `rbp`, the one register in which C2 keeps a value across a call.
pub(crate) const FP_REGISTER: usize = 10;
pub(crate) const PAGE_SIZE: usize = 4096;

/// `push rax; push rbp; mov rbp, rsp`, with which the interpreter starts a frame.
pub(crate) const FRAME_START: [u8; 5] = [0x50, 0x55, 0x48, 0x8b, 0xec];
/// `mov r11, [rbp - 8]; leave`, with which it ends a native method's frame.
pub(crate) const NATIVE_FRAME_END: [u8; 5] = [0x4c, 0x8b, 0x5d, 0xf8, 0xc9];

/// `SafeFetch32` and `SafeFetchN`, which follows it: `mov rax, [rdi]; ret`, and where a fault goes on.
pub const SAFE_FETCH_CODE: &[u8] = b"\x8b\x07\xc3\x89\xf0\xc3\x48\x8b\x07\xc3\x48\x89\xf0\xc3";
/// The same pair as stubs, in JDK 8, 11 and early updates of 17: `mov rsi, [rdi]; mov rax, rsi; ret`.
pub const SAFE_FETCH_STUBS: &[u8] = b"\x8b\x37\x48\x8b\xc6\xc3\x48\x8b\x37\x48\x8b\xc6\xc3";
/// Where `SafeFetchN` starts in either.
pub const SAFE_FETCH_N: usize = 6;

/// How far below the end of its frame a stub of this size has saved the general register with this `VMReg`: the
/// stub of a safepoint's poll, which saves the flags first, or one of C1's. A small one saves none.
pub(crate) fn saved_register(number: usize, is_poll: bool, size: usize) -> Option<usize> {
    (number < 32 && size > 256).then(|| LINK + if is_poll { 24 } else { 8 } + number / 2 * 8)
}

/// The registers that tell where an interrupted thread is.
#[derive(Clone, Copy, Debug)]
pub struct Registers {
    pc: usize,
    sp: usize,
    fp: usize,
    /// A return address, while arguments are moved.
    rax: usize,
    /// The method that is being entered, or the stack pointer that is being returned to.
    rbx: usize,
    /// The interpreter's bytecode pointer or, during a call, the caller's stack pointer.
    r13: usize,
    rcx: usize,
}

/// Whether the interrupted instruction is to be run again: after a page fault, or in the middle of a `rep`.
#[inline]
pub fn is_resumed(context: &libc::ucontext_t) -> bool {
    const RESUME_FLAG: i64 = 1 << 16;
    context
        .uc_mcontext
        .gregs
        .get(libc::REG_EFL as usize)
        .is_some_and(|flags| flags & RESUME_FLAG != 0)
}

impl Registers {
    /// How many words they are.
    pub const COUNT: usize = 7;

    /// Those of the code that a signal has interrupted.
    #[inline]
    pub fn of_signal(context: &libc::ucontext_t) -> Self {
        use libc::{REG_R13, REG_RAX, REG_RBP, REG_RBX, REG_RCX, REG_RIP, REG_RSP};
        let value = |index| context.uc_mcontext.gregs.get(index as usize).map_or(0, |it| *it as _);
        Self::of_words([REG_RIP, REG_RSP, REG_RBP, REG_RAX, REG_RBX, REG_R13, REG_RCX].map(value))
    }

    /// The reverse of [`words`](Self::words).
    #[inline]
    pub fn of_words([pc, sp, fp, rax, rbx, r13, rcx]: [usize; Self::COUNT]) -> Self {
        Self { pc, sp, fp, rax, rbx, r13, rcx }
    }

    /// For storing them.
    #[inline]
    pub fn words(&self) -> [usize; Self::COUNT] {
        [self.pc, self.sp, self.fp, self.rax, self.rbx, self.r13, self.rcx]
    }

    /// Whether the thread has just left a system call.
    #[inline]
    pub fn was_in_kernel(&self) -> bool {
        // `syscall` leaves its return address there. A call that will be restarted is two bytes back.
        matches!(self.rcx.wrapping_sub(self.pc), 0 | 2)
    }
}
