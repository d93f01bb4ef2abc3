//! Finds the first frames of a thread that a signal has stopped at any instruction.
//!
//! The JVM describes a frame only where it makes a call. Elsewhere each processor's module reads the instructions.
//! A reading counts only if it leads, by return addresses that the JVM has recorded, to the thread's entry.

use super::aarch64::{self, Aarch64};
use super::x86_64::{self, X86_64};
use super::{LAST_SP, METHOD, Processor, Registers};
use crate::code_cache::NMETHOD;
use crate::frame::Frame;
use crate::frame_buffer::FrameBuffer;
use crate::lookahead::InCode;
use crate::memory::{Memory, USER_SPACE};
use crate::release::{Codelet, Layout};
use crate::scope_desc::Scopes;
use crate::unwinder::{Running, Start, Unwinder};
use stackglot_model::WalkEnd;
use std::marker::PhantomData;

#[derive(Clone, Copy)]
pub(super) struct At {
    pub(super) pc: usize,
    pub(super) sp: usize,
    pub(super) fp: usize,
}

/// `P` names the processor, whose module adds to it.
pub(super) struct Search<'s, 'b, M, P> {
    pub(super) unwinder: &'s Unwinder<'s, M>,
    pub(super) memory: &'s M,
    pub(super) layout: &'s Layout,
    buffer: &'s mut FrameBuffer<'b>,
    pub(super) registers: &'s Registers,
    pub(super) at: At,
    stack_base: usize,
    /// Where the last reading went on from, and how many frames it had by then.
    first_caller: Option<(Frame, usize)>,
    /// What that reading takes the top frame to be doing.
    running: Running,
    processor: PhantomData<P>,
}

impl<M: Memory + Copy> Unwinder<'_, M> {
    /// Walks the `JavaThread` at this address, which is inside a signal handler.
    pub(crate) fn search(
        &self,
        thread: usize,
        registers: &Registers,
        buffer: &mut FrameBuffer<'_>,
    ) -> Result<(WalkEnd, Option<Start>), WalkEnd> {
        match M::PROCESSOR {
            Processor::X86_64 => {
                self.search_with::<X86_64>(thread, registers, buffer, |it| it.in_java())
            }
            Processor::Aarch64 => {
                self.search_with::<Aarch64>(thread, registers, buffer, |it| it.in_java())
            }
        }
    }

    fn search_with<P>(
        &self,
        thread: usize,
        registers: &Registers,
        buffer: &mut FrameBuffer<'_>,
        in_java: impl Fn(&mut Search<'_, '_, M, P>) -> Option<WalkEnd>,
    ) -> Result<(WalkEnd, Option<Start>), WalkEnd> {
        let [sp, fp] = [M::PROCESSOR.sp(), M::PROCESSOR.fp()].map(|place| registers.get(place));
        let at = At { pc: registers.pc(), sp, fp };
        let (memory, layout, thread) = (&self.memory, self.layout, self.thread(thread));
        let stack_base: usize = thread.field(layout.thread.stack_base)?;
        let stack = stack_base.saturating_sub(thread.field(layout.thread.stack_size)?)..stack_base;
        let anchor = thread.address + layout.thread.anchor;
        let last_java_sp: usize = memory.field(anchor, layout.thread.last_java_sp)?;
        let has_pc = memory.field::<usize>(anchor, layout.thread.last_java_pc)? != 0;
        let is_in_code = layout.code.contains(&at.pc);
        // A decider runs on a stack of its own.
        let sp = if stack.contains(&at.sp) { at.sp } else { last_java_sp.wrapping_sub(16) };
        let is_plausible = [sp, stack_base, at.sp, at.pc].iter().all(|it| USER_SPACE.contains(it));
        if !stack.contains(&sp) || !is_plausible {
            return Err(WalkEnd::Fault);
        }
        if thread.is_deoptimising()? {
            return Err(WalkEnd::Running);
        }

        let (first_caller, running) = Default::default();
        let mut search = Search {
            unwinder: self,
            memory,
            layout,
            buffer,
            registers,
            at,
            stack_base,
            first_caller,
            running,
            processor: PhantomData,
        };
        let from_anchor = |search: &mut Search<'_, '_, _, P>| {
            search.attempt(|search| {
                let mut top = search.frame(0, sp - 8, 0).anchored(memory, layout, anchor)?;
                // Until a stub makes its call, an older word lies where the return address will.
                if is_in_code && !has_pc && at.sp >= last_java_sp {
                    top.pc = at.pc;
                }
                search.finish(top)
            })
        };
        let end = match (thread.is_in_java(), last_java_sp) {
            (true, 0) => in_java(&mut search),
            (true, _) if is_in_code => in_java(&mut search).or_else(|| from_anchor(&mut search)),
            _ => from_anchor(&mut search),
        };
        let (thread, running) = (thread.address, search.running);
        let start = end.and(search.first_caller).map(|(caller, place)| Start {
            thread,
            caller,
            place,
            running,
        });
        let end = end.or_else(|| search.top_alone()).ok_or(WalkEnd::UnknownFrame)?;
        Ok((end, start))
    }
}

impl<M: Memory + Copy, P> Search<'_, '_, M, P> {
    fn frame(&self, pc: usize, sp: usize, fp: usize) -> Frame {
        Frame { pc, sp, fp, stack_base: self.stack_base }
    }

    /// Walks on from a frame that has made a call.
    fn finish(&mut self, mut frame: Frame) -> Result<WalkEnd, WalkEnd> {
        self.first_caller = Some((frame, self.buffer.frames().len()));
        let end = self.unwinder.walk(self.memory, &mut frame, self.buffer);
        if end.is_failure() { Err(end) } else { Ok(end) }
    }

    /// Adds the frame of a method that is being entered.
    pub(super) fn push_entered(&mut self, method: usize) -> Result<(), WalkEnd> {
        self.unwinder.collector(self.buffer).push(method, 0)
    }

    /// Adds the frames of compiled code that is at `pc`, or that a stub returns to there.
    pub(super) fn push_scopes(
        &mut self,
        blob: usize,
        pc: usize,
        sp: usize,
        scopes: Scopes,
    ) -> Result<(), WalkEnd> {
        self.running =
            Running::Code(InCode { blob, pc, sp, has_registers: pc == self.at.pc, scopes });
        self.unwinder.collector(self.buffer).push_scopes(scopes)
    }

    pub(super) fn word(&self, address: usize) -> Result<usize, WalkEnd> {
        if (self.at.sp..self.stack_base - 8).contains(&address) {
            self.memory.read(address)
        } else {
            Err(WalkEnd::Fault)
        }
    }

    /// Tries one reading, and leaves nothing of it if it fails.
    pub(super) fn attempt(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<WalkEnd, WalkEnd>,
    ) -> Option<WalkEnd> {
        self.running = Running::Calling;
        read(self).inspect_err(|_| self.buffer.truncate(0)).ok()
    }

    /// Whether `fp` is already that of a frame which is making a call. Compiled frames may lie in between.
    pub(super) fn has_left_frame(&self, pc: usize, fp: usize) -> bool {
        matches!(self.layout.codelet_at(pc), Some(Codelet::Entry { .. } | Codelet::Unwind))
            && self.word(fp.wrapping_sub(LAST_SP)) != Ok(0)
    }

    /// The place in the frame's method that the interpreter's register points to, if it does.
    pub(super) fn bci_in_register(&self, fp: usize) -> Option<usize> {
        let (method, layout) = (self.word(fp.wrapping_sub(METHOD)).ok()?, &self.layout.method);
        let start @ 1.. = layout.bytecode(self.memory, method).ok()? else { return None };
        let size: u16 = layout.constant(self.memory, method, layout.code_size).ok()?;
        Some(self.registers.get(M::PROCESSOR.bcp_register()).wrapping_sub(start))
            .filter(|bci| *bci < size.into())
    }

    pub(super) fn in_interpreter(&mut self, sp: usize, fp: usize) -> Result<WalkEnd, WalkEnd> {
        if fp < sp + M::PROCESSOR.bcp() {
            return Err(WalkEnd::Fault);
        }
        let ending = self.finish(self.frame(self.layout.interpreter.start, sp, fp))?;
        // The frame has the place of its last call.
        let bci = self.bci_in_register(fp).inspect(|bci| self.buffer.set_top_bci(*bci as i32));
        self.running = Running::Interpreter { has_bci: bci.is_some() };
        Ok(ending)
    }

    pub(super) fn caller(&mut self, pc: usize, sp: usize, fp: usize) -> Result<WalkEnd, WalkEnd> {
        self.word(sp)?;
        self.finish(self.frame(self.layout.unsigned::<M>(pc), sp, fp))
    }

    pub(super) fn scopes_near(&self, blob: usize, pc: usize) -> Result<Scopes, WalkEnd> {
        let (memory, layout) = (self.memory, self.layout);
        let recorded = if self.unwinder.is_named(blob, NMETHOD) {
            let near = |pc| Scopes::at_or_after(memory, layout, blob, pc).ok()?;
            // A description stands at the end of its instructions, and the interrupted one has yet to run.
            near(pc + usize::from(pc == self.at.pc)).or_else(|| {
                // A barrier's slow path lies after all that is described, and belongs where it returns to.
                let (earlier, after) =
                    (layout.blob.code.of(memory, blob).ok()?..pc, |target| near(target + 1));
                match M::PROCESSOR {
                    Processor::X86_64 => x86_64::jumps_back(memory, earlier).find_map(after),
                    Processor::Aarch64 => aarch64::jumps_back(memory, earlier).find_map(after),
                }
            })
        } else {
            None
        };
        recorded.map_or_else(
            || memory.field(blob, layout.blob.method).map(Scopes::Sole),
            |(scopes, _)| Ok(scopes),
        )
    }

    /// The compiled method that is running is certain, even where its callers are not.
    fn top_alone(&mut self) -> Option<WalkEnd> {
        let blob = self
            .unwinder
            .blob_at(self.at.pc)
            .ok()
            .filter(|blob| self.unwinder.is_named(*blob, NMETHOD))?;
        self.attempt(|search| {
            let At { pc, sp, .. } = search.at;
            search
                .push_scopes(blob, pc, sp, search.scopes_near(blob, pc)?)
                .map(|()| WalkEnd::NoCaller)
        })
    }
}
