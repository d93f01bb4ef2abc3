//! The first frames of an interrupted thread on aarch64.
//!
//! A return address may be in `lr` or on the stack, and a stale one can stay in either. So nothing is guessed:
//! the instructions are followed until they return, or reach a place where a compiled frame is whole.

use super::{
    FP, Follow, LEAVE, LR, METHOD_REGISTER, RET, SECOND_REGISTER, SET_FP, SP, instructions,
};
use crate::arch::search::{At, Search};
use crate::arch::{LAST_SP, LINK, Machine, Processor, RETURN_ADDRESS, Run, Step};
use crate::code_cache::{self, CodeFrame, FrameKind, NMETHOD};
use crate::memory::Memory;
use crate::release::Codelet;
use crate::scope_desc::Scopes;
use stackglot_model::WalkEnd;

/// The most frames of stubs and native code that are followed back to Java.
const MAX_NATIVE_FRAMES: usize = 16;
/// The most instructions along one way through a function, and the most ways that are tried.
const MAX_INSTRUCTIONS: usize = 600;
const MAX_WAYS: u64 = 4;
/// A compiled method moves `sp` again within so many instructions, unless its frame is whole.
const SETTLED_AFTER: usize = 48;
/// The most bytes from where the interpreter removes a frame to where it goes on elsewhere.
const MAX_EXIT: usize = 28;
/// The registers through which native code makes a tail call. With any other it is a `switch`.
const VENEERS: [u32; 2] = [16, 17];

pub(in crate::arch) struct Aarch64;

/// The code that is being followed.
#[derive(Clone, Copy)]
enum Code {
    /// The blob of a compiled method.
    Method(usize),
    /// Any other blob, the interpreter's too.
    Stub(usize),
    Native,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Exit {
    /// The machine is at the return address.
    Returns,
    /// The same, but it would go there only after the code to which it jumps.
    Jumps { is_known: bool },
    /// The machine is in the method's whole frame.
    Whole,
}

impl<M: Memory + Copy> Search<'_, '_, M, Aarch64> {
    pub(in crate::arch) fn in_java(&mut self) -> Option<WalkEnd> {
        let At { pc, sp, fp } = self.at;
        if self.layout.interpreter.contains(&pc) && !self.is_in_intrinsic(pc) {
            match (self.layout.codelet_at(pc), self.returns_after_leave(pc)) {
                (Some(Codelet::Entry { framed_from, .. }), _) if pc < framed_from => {
                    return self.attempt(|search| search.in_entry(framed_from));
                }
                (_, None) => return self.in_method(pc, sp, fp),
                (_, Some(false)) => return None,
                (_, Some(true)) => {}
            }
        }
        let mut machine = Machine::new(Processor::Aarch64, pc, sp, Some(self.registers));
        // What lies outside the stack decides nothing here.
        machine.has_written = true;
        self.return_to_java(&mut machine)
    }

    /// Whether it is one of the interpreter's entries that make no frame.
    fn is_in_intrinsic(&self, pc: usize) -> bool {
        matches!(self.layout.codelet_at(pc), Some(Codelet::Entry { framed_from, framed_to }) if framed_from == framed_to)
    }

    /// If the interpreter is about to remove a frame's link, or has just done so: whether it then returns.
    fn returns_after_leave(&self, pc: usize) -> Option<bool> {
        let mut left = None;
        for (at, it) in instructions(self.memory, pc.wrapping_sub(MAX_EXIT)..pc + 4) {
            // Nothing falls through `b`, `br` or `ret`.
            let ends = at < pc && (it >> 26 == 0b000101 || it >> 24 == 0xd6);
            left = if it == LEAVE { Some(at) } else { left.filter(|_| !ends) };
        }
        Some(instructions(self.memory, left?..left? + MAX_EXIT + 4).any(|(_, it)| it == RET))
    }

    /// The register in which a call to the interpreter passes the caller's stack pointer. It differs between JDKs.
    fn sender_sp_register(&self) -> Option<usize> {
        let store: u32 = self.memory.read(self.layout.first_framed_pc()? - 4).ok()?;
        Some(((store & SECOND_REGISTER) >> SECOND_REGISTER.trailing_zeros()) as usize)
    }

    /// The interpreter is building a frame, and its caller is still in registers.
    fn in_entry(&mut self, framed_from: usize) -> Result<WalkEnd, WalkEnd> {
        let At { pc, sp, fp } = self.at;
        let is_linked = instructions(self.memory, pc..framed_from).all(|(_, it)| it != SET_FP);
        let fp = if is_linked { self.word(fp)? } else { fp };
        let sender_sp = self.sender_sp_register().ok_or(WalkEnd::UnknownFrame)?;
        let [lr, method, sender_sp] =
            [LR, METHOD_REGISTER, sender_sp].map(|it| self.registers.get(it));
        self.push_entered(method)?;
        self.caller(lr, sender_sp.max(sp), fp)
    }

    /// In the interpreter's code, with a whole frame.
    fn in_method(&mut self, pc: usize, sp: usize, fp: usize) -> Option<WalkEnd> {
        // A collector's barrier puts a link of its own on top of that.
        let is_running = |link: &usize| {
            self.bci_in_register(fp).is_none()
                && self.word(link.wrapping_sub(LAST_SP)) == Ok(0)
                && self.bci_in_register(*link).is_some()
        };
        let fp = self.word(fp).ok().filter(is_running).unwrap_or(fp);
        (!self.has_left_frame(pc, fp)).then_some(())?;
        self.attempt(|search| search.in_interpreter(sp, fp))
    }

    /// Follows stubs and native code, whose time goes to their caller, and then the Java method's own code.
    fn return_to_java(&mut self, machine: &mut Machine) -> Option<WalkEnd> {
        let (layout, unwinder) = (self.layout, self.unwinder);
        for depth in 0..MAX_NATIVE_FRAMES {
            // An interpreted caller's stack pointer may be below its callee's.
            let (pc, sp) = (machine.pc, machine.sp()?.max(self.at.sp));
            let fp = machine.get(FP).unwrap_or(0) as usize;
            if depth > 0 && layout.interpreter.contains(&pc) && !self.is_in_intrinsic(pc) {
                return self.in_method(pc, sp, fp);
            }
            if depth > 0 && self.is_recorded(pc, sp) {
                return self.attempt(|search| search.caller(pc, sp, fp));
            }
            let method = unwinder.method_blob_at(pc);
            let size =
                method.and_then(|it| code_cache::frame_size(self.memory, layout, it).ok()?);
            let code = match unwinder.blob_at(pc) {
                Ok(blob) if size.is_some() => Code::Method(blob),
                Ok(blob) => Code::Stub(blob),
                Err(_) => Code::Native,
            };
            let exit = self.follow(machine, code)?;
            match (code, exit) {
                // A stub at the method's end passes on a call that the method has made.
                (Code::Method(blob), Exit::Jumps { .. })
                    if unwinder.blob_at(machine.pc) == Ok(blob) && machine.sp() == Some(sp) => {}
                (Code::Method(blob), _) => {
                    let left = (exit != Exit::Whole).then_some(machine.pc);
                    return self.attempt(|it| it.in_compiled_code(blob, [pc, sp], machine, left));
                }
                // An adapter has put a compiled caller's arguments below that one's stack pointer.
                (Code::Stub(blob), Exit::Jumps { is_known: false })
                    if unwinder.is_named(blob, b"I2C")
                        && unwinder.method_blob_at(machine.pc).is_some() =>
                {
                    machine.set(SP, machine.get(self.sender_sp_register()?));
                }
                _ => {}
            }
        }
        None
    }

    /// Whether a walk can go on from this return address.
    fn is_recorded(&self, pc: usize, sp: usize) -> bool {
        let is_call = |it: u32| it >> 26 == 0b100101 || it >> 10 == 0xd63f_0000 >> 10;
        match CodeFrame::read(self.memory, self.layout, pc, sp, true) {
            Ok(CodeFrame { scopes: Scopes::Sole(method), .. }) => {
                method == self.layout.continuation_entry
            }
            Ok(frame) => frame.kind != FrameKind::Stub,
            // The stubs that thaw a continuation are beside the barrier.
            Err(WalkEnd::ReturnBarrier) => !self.memory.read(pc - 4).is_ok_and(is_call),
            Err(end) => end == WalkEnd::Upcall || pc == self.layout.call_stub_return,
        }
    }

    /// The method was at `pc` and `sp`. Now `machine` is in its whole frame, or has left it for this return address.
    fn in_compiled_code(
        &mut self,
        blob: usize,
        [pc, sp]: [usize; 2],
        machine: &Machine,
        left: Option<usize>,
    ) -> Result<WalkEnd, WalkEnd> {
        let (memory, layout, unknown) = (self.memory, self.layout, WalkEnd::UnknownFrame);
        let size = code_cache::frame_size(memory, layout, blob)?.ok_or(unknown)?;
        let method = memory.field(blob, layout.blob.method)?;
        let end = machine.sp().ok_or(unknown)?.wrapping_add(if left.is_some() { 0 } else { size });
        let saved = |below: usize| machine.load(memory, end.wrapping_sub(below) as u64, 8);
        let (to, fp) = match left {
            Some(to) => (Some(to as u64), machine.get(FP)),
            None => (saved(RETURN_ADDRESS), saved(LINK)),
        };
        let is_framed =
            pc >= layout.blob.prologue(memory, blob)?.end && end.wrapping_sub(sp) >= size;
        (method != layout.continuation_entry).then_some(()).ok_or(unknown)?;
        let scopes = if is_framed { self.scopes_near(blob, pc)? } else { Scopes::Sole(method) };
        self.push_scopes(blob, pc, sp, scopes)?;
        self.caller(to.ok_or(unknown)? as usize, end, fp.ok_or(unknown)? as usize)
    }

    /// Takes the machine out of this code, by any way that it finds.
    fn follow(&self, machine: &mut Machine, code: Code) -> Option<Exit> {
        (0..MAX_WAYS).find_map(|way| {
            let mut trial = *machine;
            let exit = self.follow_way(&mut trial, code, way)?;
            if exit != Exit::Whole {
                trial.pc = self.layout.unsigned::<M>(trial.pc);
                trial.set(LR, None);
            }
            *machine = trial;
            Some(exit)
        })
    }

    fn follow_way(&self, machine: &mut Machine, code: Code, way: u64) -> Option<Exit> {
        let (memory, layout) = (self.memory, self.layout);
        let is_described = |pc: usize| {
            matches!(code, Code::Method(blob) if self.unwinder.is_named(blob, NMETHOD)
                && matches!(Scopes::at_or_after(memory, layout, blob, pc), Ok(Some((_, 0)))))
        };
        let is_inside = |pc: usize| match code {
            Code::Method(blob) | Code::Stub(blob) => self.unwinder.blob_at(pc) == Ok(blob),
            Code::Native => !layout.code.contains(&pc),
        };
        let mut run = Run::new(machine, memory, 0..0);
        let (mut random, mut furthest, mut settled) = (way + 1, 0, 0);
        for _ in 0..MAX_INSTRUCTIONS {
            let (pc, sp) = (run.machine.pc, run.machine.sp()?);
            let target = match run.step_aarch64(Follow::Frames)? {
                Step::Return => return (run.machine.pc != 0).then_some(Exit::Returns),
                Step::Poll if is_described(pc) => return Some(Exit::Whole),
                Step::Call(_) if is_described(run.machine.pc) => return Some(Exit::Whole),
                Step::Call(_) => {
                    run.machine.pass_leaf_call();
                    None
                }
                // The first way falls through, until it finds itself in a loop.
                Step::Branch(target) => {
                    random = random.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(1);
                    if (way > 0 || pc <= furthest) && random >> 63 == 1 {
                        run.machine.pc = target;
                    }
                    furthest = furthest.max(pc);
                    None
                }
                Step::Jump(target) => Some(target),
                Step::Next if run.machine.pc != pc + 4 && !is_inside(run.machine.pc) => {
                    Some(Some(run.machine.pc))
                }
                Step::Next | Step::Poll => None,
            };
            if let Some(target) = target {
                let lr = run.machine.get(LR).map(|lr| layout.unsigned::<M>(lr as usize));
                let register = memory.read::<u32>(pc).ok()? >> 5 & 31;
                run.machine.pc = match code {
                    Code::Method(_) => lr?,
                    Code::Native => lr.filter(|_| VENEERS.contains(&register))?,
                    // After a call of its own, a stub keeps its return address elsewhere.
                    Code::Stub(_) if layout.interpreter.contains(&pc) => {
                        lr.filter(|lr| !self.is_in_intrinsic(*lr)).or(target)?
                    }
                    Code::Stub(_) => lr.filter(|lr| !is_inside(*lr))?,
                };
                return Some(Exit::Jumps { is_known: target.is_some() });
            }
            settled = if run.machine.sp() == Some(sp) { settled + 1 } else { 0 };
            if settled == SETTLED_AFTER && matches!(code, Code::Method(_)) {
                return Some(Exit::Whole);
            }
        }
        None
    }
}
