//! `JavaThread` and `JavaFrameAnchor`.

use super::{Exports, Release};
use crate::arch::PAGE_SIZE;
use crate::memory::Memory;

/// A thread's poll word while the JVM wants nothing of it. The low bit is set when it does.
pub(crate) const DISARMED: usize = !1;

/// The bit that marks the polling page which traps.
const ARMED_PAGE: usize = 8;

/// Offsets in a `JavaThread`, and in what it points to.
#[derive(Clone)]
pub struct ThreadLayout {
    /// The size of the whole.
    pub size: usize,
    /// It is not exported: see [`find_poll_word`](Self::find_poll_word).
    pub poll_word: Option<usize>,
    pub(crate) state: usize,
    /// The values of that in Java code, and in the JVM's own.
    pub(crate) in_java: u32,
    pub(crate) in_vm: u32,
    /// On 11 a thread that is suspended keeps its state. These are the field and the bit that tell of it.
    pub(crate) suspended: Option<(usize, u32)>,
    pub(crate) object: usize,
    /// Before 16, `object` is no handle, and the poll word is the address of a page that traps or does not.
    pub(crate) is_before_watermarks: bool,
    pub(crate) stack_base: usize,
    pub(crate) stack_size: usize,
    /// Not null while the thread rebuilds a deoptimised frame.
    pub(crate) vframe_array: usize,
    pub(crate) os_thread: usize,
    pub(crate) kernel_id: usize,
    pub(crate) anchor: usize,
    pub(crate) call_wrapper_anchor: usize,
    pub(crate) last_java_sp: usize,
    pub(crate) last_java_pc: usize,
    pub(crate) last_java_fp: usize,
    /// The start and the end of its allocation buffer.
    pub(crate) tlab: Option<[usize; 2]>,
}

impl ThreadLayout {
    pub(super) fn read(vm: Exports<'_>, Release(release): Release) -> Result<Self, &'static str> {
        let tlab = |name| Some(vm("Thread::_tlab").ok()? + vm(name).ok()?);
        Ok(Self {
            tlab: tlab("ThreadLocalAllocBuffer::_start")
                .zip(tlab("ThreadLocalAllocBuffer::_end"))
                .map(Into::into),
            size: vm("JavaThread")?,
            poll_word: None,
            state: vm("JavaThread::_thread_state")?,
            in_java: vm("_thread_in_Java")? as u32,
            in_vm: vm("_thread_in_vm")? as u32,
            suspended: vm("Thread::_suspend_flags")
                .ok()
                .zip(vm("Thread::_ext_suspended").ok().map(|bit| bit as u32)),
            is_before_watermarks: release < 16,
            object: vm("JavaThread::_threadObj")?,
            stack_base: vm("JavaThread::_stack_base")?,
            stack_size: vm("JavaThread::_stack_size")?,
            vframe_array: vm("JavaThread::_vframe_array_head")?,
            os_thread: vm("JavaThread::_osthread").or(vm("Thread::_osthread"))?,
            kernel_id: vm("OSThread::_thread_id")?,
            anchor: vm("JavaThread::_anchor")?,
            call_wrapper_anchor: vm("JavaCallWrapper::_anchor")?,
            last_java_sp: vm("JavaFrameAnchor::_last_Java_sp")?,
            last_java_pc: vm("JavaFrameAnchor::_last_Java_pc")?,
            last_java_fp: vm("JavaFrameAnchor::_last_Java_fp")?,
        })
    }

    /// The poll word at this offset, as recent releases have it.
    #[inline]
    pub fn read_poll_word(
        &self,
        memory: &impl Memory,
        thread: usize,
        offset: usize,
    ) -> Option<usize> {
        let word: usize = memory.field(thread, offset).ok()?;
        Some(if self.is_before_watermarks {
            DISARMED | usize::from(word & ARMED_PAGE != 0)
        } else {
            word
        })
    }

    /// The offset of this thread's first word that is disarmed, and has the address of the readable
    /// polling page after it. The unreadable page lies just below that one.
    pub fn find_poll_word(&self, memory: &impl Memory, thread: usize) -> Option<usize> {
        let is_readable = |page: usize| memory.read::<u8>(page).is_ok();
        let is_page = |page: usize| {
            page.is_multiple_of(PAGE_SIZE)
                && is_readable(page)
                && !is_readable(page.wrapping_sub(PAGE_SIZE))
        };
        // A concurrent collector's stack watermark can stay there long after its scan.
        let [base, size] = [self.stack_base, self.stack_size]
            .map(|it| memory.field(thread, it).unwrap_or(0_usize));
        let is_disarmed = |word: usize| {
            word == DISARMED || word.is_multiple_of(8) && base.wrapping_sub(word) < size
        };
        // It follows the thread's state in JDK 17 and 21, and is near the start in others.
        (0..=self.state + 8).step_by(8).find(|offset| {
            let [first, second] = [*offset, offset + 8].map(|it| memory.field(thread, it));
            match self.is_before_watermarks {
                true => first.is_ok_and(is_page) && first != Ok(base.wrapping_sub(size)),
                false => first.is_ok_and(is_disarmed) && second.is_ok_and(is_page),
            }
        })
    }
}
