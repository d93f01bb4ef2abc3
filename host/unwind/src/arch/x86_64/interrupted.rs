//! The first frames of an interrupted thread on x86-64. The instructions say how much of a frame exists; where
//! they leave a choice, each reading is tried.

use super::instructions::{self as x86, Framing, Stacking};
use super::{R13, RAX, RBX};
use crate::arch::search::{At, Search};
use crate::arch::{LAST_SP, SENDER_SP};
use crate::code_cache::{self, NATIVE_WRAPPER, NMETHOD};
use crate::memory::Memory;
use crate::release::Codelet;
use crate::scope_desc::Scopes;
use stackglot_model::WalkEnd;

/// How far below its frame pointer an interpreter frame's fixed part ends.
const FIXED_FRAME: usize = 72;
/// The most that a call adds below its caller's stack pointer, besides the callee's locals.
const MAX_LINKAGE: usize = 64;
/// How far a method handle's stub, or an intrinsic's entry, moves the stack pointer.
const MAX_SHUFFLE: usize = 16;
/// The most frames of native code that are followed back to Java.
const MAX_NATIVE_FRAMES: usize = 32;
/// The most words that a stub with no frame pushes, and the most bytes of code that it has.
const MAX_PUSHED_WORDS: usize = 10;
const MAX_FRAMELESS_STUB: usize = 1024;
/// How far below a return address stubs leave a copy of it.
const MAX_WORDS_TO_ORIGINAL: usize = 4;

pub(in crate::arch) struct X86_64;

impl<M: Memory + Copy> Search<'_, '_, M, X86_64> {
    /// `rax` has a return address while arguments are moved. `rbx` has the method that is being entered, or the
    /// stack pointer that is being returned to. During a call, `r13` has the caller's stack pointer.
    fn linkage(&self) -> [usize; 3] {
        [RAX, RBX, R13].map(|place| self.registers.get(place))
    }

    pub(in crate::arch) fn in_java(&mut self) -> Option<WalkEnd> {
        let At { pc, sp, fp } = self.at;
        let layout = self.layout;
        if layout.interpreter.contains(&pc) {
            return match layout.codelet_at(pc) {
                Some(Codelet::Entry { framed_from, .. }) if pc < framed_from => {
                    self.between_frames(true)
                }
                Some(Codelet::Entry { framed_to, .. }) if pc >= framed_to => None,
                Some(Codelet::Entry { .. }) if fp.wrapping_sub(sp) < FIXED_FRAME => {
                    self.attempt(Self::in_new_frame)
                }
                Some(Codelet::Return) if self.bci_in_register(fp).is_none() => self.after_return(),
                _ if self.has_left_frame(pc, fp) => None,
                _ => self.attempt(|search| search.in_interpreter(sp, fp)),
            };
        }
        let blob = self.unwinder.blob_at(pc).ok();
        let is_named = |prefix| blob.is_some_and(|blob| self.unwinder.is_named(blob, prefix));
        if is_named(NMETHOD) || is_named(NATIVE_WRAPPER) {
            return self.in_compiled_code(blob?);
        }
        if is_named(b"I2C") {
            return self.between_frames(false);
        }
        self.in_stub(blob)
    }

    /// Whether the interpreter frame at `fp` is making a call, with no room for a frame between it and `sp`.
    fn is_calling_at(&self, sp: usize, fp: usize) -> bool {
        self.word(fp.wrapping_sub(LAST_SP)).is_ok_and(|stored| {
            // Newer JDKs store the distance from `fp`, in words.
            let ways = [stored, fp.wrapping_add(stored.wrapping_mul(8))];
            ways.iter().any(|at_call| at_call.abs_diff(sp) <= MAX_SHUFFLE)
        })
    }

    fn in_new_frame(&mut self) -> Result<WalkEnd, WalkEnd> {
        let (At { sp, fp, .. }, [_, rbx, r13]) = (self.at, self.linkage());
        let caller_sp = if sp < fp { self.word(fp - SENDER_SP)? } else { r13 };
        self.push_entered(rbx)?;
        self.caller(self.word(fp + 8)?, caller_sp, self.word(fp)?)
    }

    /// As `caller`, for a word that may be an old return address. `callee` is the method that returns there.
    fn guessed_caller(
        &mut self,
        callee: Option<usize>,
        pc: usize,
        sp: usize,
        fp: usize,
    ) -> Result<WalkEnd, WalkEnd> {
        if self.unwinder.calls_agree(callee, pc, sp, |address| self.word(address)) {
            self.caller(pc, sp, fp)
        } else {
            Err(WalkEnd::UnknownFrame)
        }
    }

    /// A call is on its way into the interpreter or out of it, and its arguments are being moved.
    fn between_frames(&mut self, has_entered: bool) -> Option<WalkEnd> {
        let (At { sp, fp, .. }, [rax, callee, r13]) = (self.at, self.linkage());
        let extension = self.layout.method.slots(self.memory, callee).ok()? * 8 + MAX_LINKAGE;
        let saved = Some(r13).filter(|saved| saved.wrapping_sub(sp) <= extension);
        let next = x86::before_stacking_rax(self.memory, self.at.pc);
        // The caller's stack pointer is ours only while the return address is off the stack.
        let stacked = [0, 8].map(|offset| self.word(sp + offset).ok().filter(|_| r13 != sp));
        // With a return address at the top of the stack, `rax` and the next word may hold older ones.
        let is_stacked = stacked[0].is_some_and(|pc| self.layout.code.contains(&pc));
        let unless_stacked = |pc: Option<usize>| pc.filter(|_| !is_stacked);
        let readings = [
            (unless_stacked(Some(rax)), saved),
            (stacked[0], saved),
            (unless_stacked(stacked[1]), saved),
            (stacked[0].filter(|_| !self.top_is_a_copy()), Some(sp + 8)),
            (Some(rax), Some(sp)),
        ];
        let readings = match next {
            Some(Stacking::SavesSp) => &[(Some(rax), Some(sp))][..],
            Some(Stacking::Moves) => &[(Some(rax), saved)],
            None => &readings,
        };
        readings.iter().find_map(|(pc, sp)| {
            let (pc, sp) = pc.zip(*sp)?;
            self.attempt(|search| {
                has_entered.then(|| search.push_entered(callee)).transpose()?;
                search.guessed_caller(Some(callee), pc, sp, fp)
            })
        })
    }

    /// Whether the return address at the top of the stack has only been left there, and the true one follows.
    fn top_is_a_copy(&self) -> bool {
        let (sp, code) = (self.at.sp, &self.layout.code);
        let top = self.word(sp).ok().filter(|top| code.contains(top));
        top.is_some_and(|top| {
            (1..=MAX_WORDS_TO_ORIGINAL).any(|words| self.word(sp + words * 8) == Ok(top))
        })
    }

    /// `leave; pop r13; mov rsp, rbx; jmp r13`
    fn after_return(&mut self) -> Option<WalkEnd> {
        let (At { sp, fp, .. }, [_, rbx, r13]) = (self.at, self.linkage());
        [Ok(r13), self.word(sp)]
            .into_iter()
            .find_map(|pc| self.attempt(|search| search.guessed_caller(None, pc?, rbx, fp)))
    }

    fn in_compiled_code(&mut self, blob: usize) -> Option<WalkEnd> {
        let (At { pc, sp, fp }, memory, layout) = (self.at, self.memory, self.layout);
        let method = memory.field(blob, layout.blob.method).ok()?;
        // A method handle's intrinsic only jumps on.
        let Some(size) = code_cache::frame_size(memory, layout, blob).ok()? else {
            return self.in_stub(None);
        };
        if method == self.layout.continuation_entry {
            return None;
        }
        if x86::is_in_call_stub(memory, pc)
            && self.word(sp).and_then(|to| self.unwinder.blob_at(to)) == Ok(blob)
            && let Some(ending) = self.attempt(|search| search.caller(search.word(sp)?, sp + 8, fp))
        {
            return Some(ending);
        }
        let prologue = layout.blob.prologue(memory, blob).ok()?;
        let framing = match pc < prologue.end {
            true => x86::in_prologue(memory, prologue.start, pc, size).ok()?,
            false => x86::in_body(memory, pc).ok()?,
        };
        let mut partly_framed = |used: usize, has_link: bool| {
            self.attempt(|search| {
                search.push_scopes(blob, pc, sp, Scopes::Sole(method))?;
                let fp = if has_link { search.word(sp + used - 16)? } else { fp };
                search.caller(search.word(sp + used - 8)?, sp + used, fp)
            })
        };
        match framing {
            Framing::Bare => partly_framed(8, false),
            Framing::Linked => partly_framed(16, true),
            Framing::Sized => partly_framed(size, false),
            Framing::Whole => self.in_frame(blob, pc, sp),
        }
    }

    /// In a compiled frame that is whole, perhaps with a few words pushed onto it.
    fn in_frame(&mut self, blob: usize, pc: usize, sp: usize) -> Option<WalkEnd> {
        let (memory, layout) = (self.memory, self.layout);
        let size = code_cache::frame_size(memory, layout, blob).ok()??;
        let method = memory.field(blob, layout.blob.method).ok()?;
        let (saved, own_pc) = (x86::saved_bytes(memory, pc).ok()?, self.at.pc);
        // A return address on top means that the frame has gone, and its caller's would pass for it.
        let may_have_pushed = self.word(sp).is_ok_and(|top| !layout.code.contains(&top));
        // The code that the compiler describes keeps to its frame.
        let is_plain = || {
            pc == own_pc && matches!(Scopes::at_or_after(memory, layout, blob, pc + 1), Ok(Some(_)))
        };
        [saved, 0].into_iter().chain(may_have_pushed.then_some(8)).find_map(|pushed| {
            self.attempt(|search| {
                let end = sp + pushed + size;
                search.push_scopes(blob, pc, sp, search.scopes_near(blob, pc)?)?;
                let (to, fp) = (search.word(end - 8)?, search.word(end - 16)?);
                match pushed == 0 && is_plain() {
                    true => search.caller(to, end, fp),
                    false => search.guessed_caller(Some(method), to, end, fp),
                }
            })
        })
    }

    /// From the return address of a call to a stub or to native code, for which the JVM records nothing.
    fn after_leaf_call(&mut self, pc: usize, sp: usize, fp: usize) -> Option<WalkEnd> {
        if self.layout.interpreter.contains(&pc) {
            // An intrinsic has no frame, so `fp` is its caller's if that is interpreted.
            let is_frames_own = match self.layout.codelet_at(pc) {
                Some(Codelet::Entry { framed_from, .. }) if pc < framed_from => {
                    self.is_calling_at(sp, fp)
                }
                _ => !self.has_left_frame(pc, fp),
            };
            is_frames_own.then_some(())?;
            return self.attempt(|search| search.in_interpreter(sp, fp));
        }
        self.in_frame(self.unwinder.method_blob_at(pc)?, pc, sp)
    }

    /// In a stub, or in native code that Java code has called directly. The time goes to that caller.
    fn in_stub(&mut self, blob: Option<usize>) -> Option<WalkEnd> {
        let At { sp, mut fp, .. } = self.at;
        let (memory, layout) = (self.memory, self.layout);
        let size = blob.and_then(|blob| code_cache::frame_size(memory, layout, blob).ok()?);
        // The stub that rethrows copies its return address to the top of its frame.
        if size.is_some() && self.top_is_a_copy() || x86::jumps_after_pop(memory, self.at.pc) {
            return None;
        }
        // A method's entry barrier pushes this between its return address and its link.
        if self.word(fp.wrapping_add(8)) == Ok(usize::MAX)
            && let (Ok(link), Ok(pc)) = (self.word(fp), self.word(fp + 16))
            && self.unwinder.is_after_leaf_call(pc)
        {
            return self.after_leaf_call(pc, fp + 24, link);
        }
        let is_linking = self.word(sp) == Ok(fp);
        for sp in [Some(sp + 8), is_linking.then_some(sp + 16)].into_iter().flatten() {
            let pc = self.word(sp - 8).ok()?;
            let ending = match self.unwinder.is_after_leaf_call(pc) {
                true => self.after_leaf_call(pc, sp, fp),
                false if size.is_some() && !self.unwinder.is_passage(blob?) => None,
                false => self.stubs_caller(pc, sp, fp),
            };
            if ending.is_some() {
                return ending;
            }
        }
        // Java code uses the frame pointer for other things, so only a leaf call ends this chain.
        let mut lowest = sp;
        for _ in 0..MAX_NATIVE_FRAMES {
            let (Ok(link), Ok(pc), true) =
                (self.word(fp), self.word(fp.wrapping_add(8)), fp >= lowest)
            else {
                break;
            };
            if self.unwinder.is_after_leaf_call(pc)
                && let Some(ending) = self.after_leaf_call(pc, fp + 16, link)
            {
                return Some(ending);
            }
            if self.unwinder.blob_at(pc).is_ok_and(|blob| {
                self.unwinder.is_named(blob, NMETHOD)
                    || self.unwinder.is_named(blob, b"Interpreter")
            }) {
                break;
            }
            (lowest, fp) = (fp + 16, link);
        }
        // Some stubs push registers and make no frame. The word after those follows a call to this very blob.
        let pushed = (2..MAX_PUSHED_WORDS).map(|words| sp + words * 8).find_map(|sp| {
            let pc = self.word(sp - 8).ok().filter(|pc| self.unwinder.blob_at(*pc).is_ok())?;
            let target = x86::call_target(self.memory, pc)?;
            (self.unwinder.blob_at(target).ok()? == blob?
                && self.at.pc.wrapping_sub(target) < MAX_FRAMELESS_STUB)
                .then_some((pc, sp))
        });
        if let Some(ending) = pushed.and_then(|(pc, sp)| self.after_leaf_call(pc, sp, self.at.fp)) {
            return Some(ending);
        }
        // Above a large frame that is half built lie the return addresses of outer callers.
        let end = sp + size?;
        let pc = self.word(end - 8).ok()?;
        (self.at.fp == end - 16 || size == Some(16) && self.unwinder.is_after_leaf_call(pc))
            .then_some(())?;
        self.stubs_caller(pc, end, self.word(end - 16).ok()?)
    }

    /// From a word that may be a stub's return address, and that the JVM has recorded if so.
    fn stubs_caller(&mut self, pc: usize, sp: usize, fp: usize) -> Option<WalkEnd> {
        // An old address in the interpreter would pass with any outer `fp`.
        if self.layout.interpreter.contains(&pc) && !self.is_calling_at(sp, fp) {
            return None;
        }
        self.attempt(|search| search.guessed_caller(None, pc, sp, fp))
    }
}
