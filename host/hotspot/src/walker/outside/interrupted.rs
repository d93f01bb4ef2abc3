//! Finds the first frames of a thread that a signal has stopped at any instruction.
//!
//! The JVM describes a frame only where it makes a call. Elsewhere the instructions say how much of it
//! exists; where they leave a choice, each reading is tried until one leads to the thread's entry.

use super::super::code::{self, COMPILED, NATIVE_WRAPPER, Scopes};
use super::super::frames::{BYTECODE_POINTER, CALLER_SP, METHOD, Position};
use super::super::memory::{Memory, Stuck};
use super::layout::{Codelet, Entry};
use super::trail::{Ending, Reader, Trail};
use super::x86::{self, Framing};
use super::{IN_JAVA, OwnThread, Sight};

/// How far below its frame pointer an interpreter frame's fixed part ends.
const FIXED_FRAME: usize = 72;
/// The most that an adapter or a method's entry adds below its caller's stack pointer.
const MAX_EXTENSION: usize = 8192;
/// The most frames of native code that are followed back to Java.
const MAX_NATIVE_FRAMES: usize = 32;
/// The most words that a stub with no frame pushes, and the most bytes of code that it has.
const MAX_PUSHED_WORDS: usize = 10;
const MAX_FRAMELESS_STUB: usize = 1024;
/// Blobs that a Java call passes through, and which leave no frame.
const PASSAGES: [&[u8]; 6] =
    [COMPILED, NATIVE_WRAPPER, b"I2C", b"vtable", b"InlineCache", b"MethodHandles"];

/// The registers that tell where HotSpot's code is.
#[derive(Clone, Copy)]
pub(crate) struct Registers {
    pub(crate) pc: usize,
    pub(crate) sp: usize,
    pub(crate) fp: usize,
    /// A return address, while arguments are moved.
    pub(crate) rax: usize,
    /// The method that is being entered, or the stack pointer that is being returned to.
    pub(crate) rbx: usize,
    /// The interpreter's bytecode pointer or, during a call, the caller's stack pointer.
    pub(crate) r13: usize,
}

struct Search<'r, 't, M> {
    reader: Reader<'r, 't, M>,
    at: Registers,
    stack_base: usize,
}

impl Sight {
    /// Walks the current thread, from inside a signal handler.
    pub(crate) fn walk_interrupted(
        &self,
        thread: OwnThread,
        at: Registers,
        trail: &mut Trail<'_>,
    ) -> Ending {
        let (layout, outside) = (self.layout, self.outside);
        let stack_base: usize = thread.field(layout.thread_stack_base);
        let stack = stack_base - thread.field::<usize>(outside.thread_stack_size)..stack_base;
        let last_java_sp: usize = thread.field(layout.thread_anchor + layout.anchor_sp);
        let is_in_java = thread.field::<u32>(outside.thread_state) == IN_JAVA;
        let is_in_code = layout.code.contains(&at.pc);
        // A decider runs on a stack of its own.
        let sp = if stack.contains(&at.sp) { at.sp } else { last_java_sp.wrapping_sub(16) };
        if !stack.contains(&sp) || thread.field::<usize>(outside.unpacking) != 0 {
            return Ending::Lost;
        }

        let memory = &self.memory(sp..stack_base);
        let mut search = Search { reader: Reader::new(self, memory, trail), at, stack_base };
        let from_anchor = |search: &mut Search<'_, '_, _>| {
            let here = search.position(0, sp - 8, 0);
            search.attempt(|search| {
                let top = here.anchor(memory, layout, thread.0 + layout.thread_anchor)?;
                search.reader.finish(top)
            })
        };
        let ending = match (is_in_java, last_java_sp) {
            (true, 0) => search.in_java(),
            (true, _) if is_in_code => search.in_java().or_else(|| from_anchor(&mut search)),
            _ => from_anchor(&mut search),
        };
        ending.or_else(|| search.top_alone()).unwrap_or(Ending::Lost)
    }
}

impl<M: Memory> Search<'_, '_, M> {
    fn position(&self, pc: usize, sp: usize, fp: usize) -> Position {
        Position { pc, sp, fp, stack_base: self.stack_base }
    }

    fn word(&self, address: usize) -> Result<usize, Stuck> {
        if (self.at.sp..self.stack_base - 8).contains(&address) {
            self.reader.memory.read(address)
        } else {
            Err(Stuck::Fault)
        }
    }

    /// Tries one reading, and leaves nothing of it if it fails.
    fn attempt(&mut self, read: impl FnOnce(&mut Self) -> Result<Ending, Stuck>) -> Option<Ending> {
        read(self).inspect_err(|_| self.reader.trail.truncate(0)).ok()
    }

    fn blob_at(&self, pc: usize) -> Result<usize, Stuck> {
        Ok(code::find_block(self.reader.memory, self.reader.sight.layout, pc)?.blob)
    }

    fn is_named(&self, blob: usize, prefix: &[u8]) -> bool {
        let memory = self.reader.memory;
        let name = memory.field(blob, self.reader.sight.layout.blob.name);
        name.and_then(|name| code::starts_with(memory, name, prefix)) == Ok(true)
    }

    fn in_java(&mut self) -> Option<Ending> {
        let Registers { pc, sp, fp, .. } = self.at;
        let Sight { layout, outside, .. } = self.reader.sight;
        if layout.interpreter.contains(&pc) {
            return match outside.codelet_at(pc) {
                Some(Codelet::Entry { framed_from }) if pc < framed_from => {
                    self.between_frames(Some(self.at.rbx))
                }
                Some(Codelet::Entry { .. }) if fp.wrapping_sub(sp) < FIXED_FRAME => {
                    self.attempt(Self::in_new_frame)
                }
                Some(Codelet::Return) if self.bci_in_register(fp).is_none() => self.after_return(),
                _ => self.attempt(|search| search.in_interpreter(sp, fp)),
            };
        }
        let blob = self.blob_at(pc).ok();
        let is_named = |prefix| blob.is_some_and(|blob| self.is_named(blob, prefix));
        if is_named(COMPILED) || is_named(NATIVE_WRAPPER) {
            return self.in_compiled_code(blob?);
        }
        if is_named(b"I2C") {
            return self.between_frames(None);
        }
        self.in_stub(blob)
    }

    /// The place in the frame's method that `r13` points to, if it does.
    fn bci_in_register(&self, fp: usize) -> Option<usize> {
        let (memory, Sight { layout, outside, .. }) = (self.reader.memory, self.reader.sight);
        let method = self.word(fp.wrapping_sub(METHOD)).ok()?;
        let start = layout.method.bytecode(memory, method).ok()??;
        let size: u16 =
            memory.field(start.wrapping_sub(layout.method.bytecode), outside.code_size).ok()?;
        Some(self.at.r13.wrapping_sub(start)).filter(|bci| *bci < size.into())
    }

    fn in_interpreter(&mut self, sp: usize, fp: usize) -> Result<Ending, Stuck> {
        if fp < sp + BYTECODE_POINTER {
            return Err(Stuck::Fault);
        }
        let ending = self.reader.finish(self.position(
            self.reader.sight.layout.interpreter.start,
            sp,
            fp,
        ))?;
        // The frame has the place of its last call.
        if let Some(bci) = self.bci_in_register(fp) {
            self.reader.trail.move_top(bci as i32);
        }
        Ok(ending)
    }

    fn in_new_frame(&mut self) -> Result<Ending, Stuck> {
        let Registers { sp, fp, rbx, r13, .. } = self.at;
        let caller_sp = if sp < fp { self.word(fp - CALLER_SP)? } else { r13 };
        self.reader.push(rbx, |_| Ok(0))?;
        self.caller(self.word(fp + 8)?, caller_sp, self.word(fp)?)
    }

    fn caller(&mut self, pc: usize, sp: usize, fp: usize) -> Result<Ending, Stuck> {
        self.word(sp)?;
        self.reader.finish(self.position(pc, sp, fp))
    }

    /// A call is on its way into the interpreter or out of it, and its arguments are being moved.
    fn between_frames(&mut self, callee: Option<usize>) -> Option<Ending> {
        let Registers { sp, fp, rax, r13, .. } = self.at;
        let saved = Some(r13).filter(|saved| saved.wrapping_sub(sp) < MAX_EXTENSION);
        let stacked = [0, 8].map(|offset| self.word(sp + offset).ok());
        let readings = [
            (Some(rax), saved),
            (stacked[0], saved),
            (stacked[1], saved),
            (stacked[0], Some(sp + 8)),
            (Some(rax), Some(sp)),
        ];
        // With the return address at the top of the stack, `rax` may still hold an older one.
        let is_stacked = stacked[0].is_some_and(|pc| self.reader.sight.layout.code.contains(&pc));
        readings.into_iter().skip(is_stacked.into()).find_map(|(pc, sp)| {
            let (pc, sp) = pc.zip(sp)?;
            self.attempt(|search| {
                callee.map(|method| search.reader.push(method, |_| Ok(0))).transpose()?;
                search.caller(pc, sp, fp)
            })
        })
    }

    /// `leave; pop r13; mov rsp, rbx; jmp r13`
    fn after_return(&mut self) -> Option<Ending> {
        let Registers { sp, fp, rbx, r13, .. } = self.at;
        [Ok(r13), self.word(sp)]
            .into_iter()
            .find_map(|pc| self.attempt(|search| search.caller(pc?, rbx, fp)))
    }

    fn scopes_near(&self, blob: usize, pc: usize) -> Result<Scopes, Stuck> {
        let (memory, layout) = (self.reader.memory, self.reader.sight.layout);
        let recorded = if self.is_named(blob, COMPILED) {
            // A barrier's slow path lies after all that is described, and belongs where it returns to.
            let origin =
                || Some(x86::jumps_back(memory, layout.blob.code.of(memory, blob).ok()?..pc));
            let near = |pc| code::scopes_from(memory, layout, blob, pc).ok()?;
            // A description stands at the end of its instructions, and the interrupted one has yet to run.
            near(pc + usize::from(pc == self.at.pc))
                .or_else(|| origin()?.find_map(|target| near(target + 1)))
        } else {
            None
        };
        recorded.map_or_else(
            || memory.field(blob, layout.blob.method).map(Scopes::Sole),
            |(scopes, _)| Ok(scopes),
        )
    }

    fn framing(&self, blob: usize, size: usize) -> Result<Framing, Stuck> {
        let (memory, Sight { layout, outside, .. }, pc) =
            (self.reader.memory, self.reader.sight, self.at.pc);
        let code = layout.blob.code.of(memory, blob)?;
        let entry = match outside.entry {
            Entry::Address(field) => memory.field(blob, field)?,
            Entry::FromCode(field) => code + usize::from(memory.field::<u16>(blob, field)?),
        };
        // The field has four bytes before 25, and two since. No prologue is that long.
        let complete = memory.field::<u16>(blob, outside.frame_complete)?.cast_signed().max(0);
        if pc < code + complete as usize {
            x86::in_prologue(memory, entry, pc, size)
        } else {
            x86::in_body(memory, pc)
        }
    }

    fn in_compiled_code(&mut self, blob: usize) -> Option<Ending> {
        let (Registers { pc, sp, fp, .. }, memory, layout) =
            (self.at, self.reader.memory, self.reader.sight.layout);
        let method = memory.field(blob, layout.blob.method).ok()?;
        // A method handle's intrinsic only jumps on.
        let Some(size) = code::frame_size(memory, layout, blob).ok()? else {
            return self.in_stub(None);
        };
        if method == self.reader.sight.outside.continuation_entry {
            return None;
        }
        let framing = self.framing(blob, size).ok()?;
        let mut partly_framed = |used: usize, has_link: bool| {
            self.attempt(|search| {
                search.reader.push_scopes(Scopes::Sole(method))?;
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
    fn in_frame(&mut self, blob: usize, pc: usize, sp: usize) -> Option<Ending> {
        let memory = self.reader.memory;
        let size = code::frame_size(memory, self.reader.sight.layout, blob).ok()??;
        let saved = x86::saved_bytes(memory, pc).ok()?;
        [saved, 0, 8].into_iter().find_map(|pushed| {
            self.attempt(|search| {
                let end = sp + pushed + size;
                search.reader.push_scopes(search.scopes_near(blob, pc)?)?;
                search.caller(search.word(end - 8)?, end, search.word(end - 16)?)
            })
        })
    }

    /// Whether a call to this address runs no Java method.
    fn is_leaf(&self, target: usize) -> bool {
        match self.blob_at(target) {
            Ok(blob) => {
                !self.reader.sight.layout.interpreter.contains(&target)
                    && !PASSAGES.iter().any(|name| self.is_named(blob, name))
            }
            Err(_) => true,
        }
    }

    /// From the return address of a call to a stub or to native code, for which the JVM records nothing.
    fn after_leaf_call(&mut self, pc: usize, sp: usize, fp: usize) -> Option<Ending> {
        if self.reader.sight.layout.interpreter.contains(&pc) {
            return self.attempt(|search| search.in_interpreter(sp, fp));
        }
        let blob = self.blob_at(pc).ok().filter(|blob| {
            self.is_named(*blob, COMPILED) || self.is_named(*blob, NATIVE_WRAPPER)
        })?;
        self.in_frame(blob, pc, sp)
    }

    fn is_after_leaf_call(&self, pc: usize) -> bool {
        let is_in_code = self.reader.sight.layout.code.contains(&pc);
        is_in_code
            && x86::call_target(self.reader.memory, pc).is_some_and(|target| self.is_leaf(target))
    }

    /// In a stub, or in native code that Java code has called directly. The time goes to that caller.
    fn in_stub(&mut self, blob: Option<usize>) -> Option<Ending> {
        let Registers { sp, mut fp, .. } = self.at;
        let is_linking = self.word(sp) == Ok(fp);
        for sp in [Some(sp + 8), is_linking.then_some(sp + 16)].into_iter().flatten() {
            let pc = self.word(sp - 8).ok()?;
            let ending = match self.is_after_leaf_call(pc) {
                true => self.after_leaf_call(pc, sp, fp),
                false => self.attempt(|search| search.caller(pc, sp, fp)),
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
            if self.is_after_leaf_call(pc)
                && let Some(ending) = self.after_leaf_call(pc, fp + 16, link)
            {
                return Some(ending);
            }
            if self.blob_at(pc).is_ok_and(|blob| {
                self.is_named(blob, COMPILED) || self.is_named(blob, b"Interpreter")
            }) {
                break;
            }
            (lowest, fp) = (fp + 16, link);
        }
        // Some stubs push registers and make no frame. The word after those follows a call to this very blob.
        let pushed = (2..MAX_PUSHED_WORDS).map(|words| sp + words * 8).find_map(|sp| {
            let pc = self.word(sp - 8).ok().filter(|pc| self.blob_at(*pc).is_ok())?;
            let target = x86::call_target(self.reader.memory, pc)?;
            (self.blob_at(target).ok()? == blob?
                && self.at.pc.wrapping_sub(target) < MAX_FRAMELESS_STUB)
                .then_some((pc, sp))
        });
        if let Some(ending) = pushed.and_then(|(pc, sp)| self.after_leaf_call(pc, sp, self.at.fp)) {
            return Some(ending);
        }
        let size = code::frame_size(self.reader.memory, self.reader.sight.layout, blob?).ok()??;
        self.attempt(|search| {
            search.caller(search.word(sp + size - 8)?, sp + size, search.word(sp + size - 16)?)
        })
    }

    /// The compiled method that is running is certain, even where its callers are not.
    fn top_alone(&mut self) -> Option<Ending> {
        let blob = self.blob_at(self.at.pc).ok().filter(|blob| self.is_named(*blob, COMPILED))?;
        self.attempt(|search| {
            search.reader.push_scopes(search.scopes_near(blob, search.at.pc)?).map(|()| Ending::Cut)
        })
    }
}
