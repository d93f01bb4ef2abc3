//! Gives read plans the variables of frames, one at a time. It allocates nothing and deoptimises nothing.

use crate::arch::{LINK, Registers};
use crate::chunks::{self, Chunks, Words};
use crate::code_cache::{CodeFrame, FrameKind};
use crate::frame::{self, Visitor};
use crate::frame_cache::VariableKey;
use crate::lookahead::Lookahead;
use crate::memory::Memory;
use crate::scope_value::{Oop, ScopeValue};
use crate::storage::{Calling, Locals, Saved};
use crate::unwinder::{Running, Start, Unwinder};
use stackglot_classfile::Kind;
use stackglot_classfile::variables::Held;
use stackglot_model::locals::Slot;
use stackglot_model::{HostFrame, WalkEnd};
use stackglot_plan::{FrameSlots, FrameVisitor, StackSlots, Value, Wanted, primitive};

/// The flags of a `StackChunk` that a collector has visited, and whose references it has compressed if it can.
const GC_MODE: i64 = 1 << 3;
const HAS_BITMAP: i64 = 1 << 4;

/// Where a reference was found, which says how far a concurrent collector has dealt with it.
#[derive(Clone, Copy)]
pub enum Found {
    /// In the frame with this stack pointer.
    OnStack(usize),
    /// In a chunk, with whether a collector has visited that.
    InChunk(bool),
}

/// Turns what a frame has into an object of a heap.
pub trait Roots<O> {
    /// Missing if it may be out of date.
    fn object(&self, oop: Oop, found: Found) -> Value<O>;
    /// The address that it stands for.
    fn widen(&self, oop: Oop) -> Option<usize>;
}

/// The variables of a stack that stands still.
pub struct StackVariables<'a, M, H: Chunks> {
    /// For the table of `frames`.
    pub unwinder: Unwinder<'a, M>,
    /// `None` for a virtual thread that has all its frames on the heap.
    pub start: Option<&'a Start>,
    /// Those of a thread that a signal has stopped.
    pub registers: Option<&'a Registers>,
    /// What the walk has given. A frame that differs now has no variables.
    pub frames: &'a [HostFrame],
    /// The thread's view, for its frames on the heap.
    pub heap: &'a H,
    /// For that heap.
    pub roots: &'a dyn Roots<H::Object>,
}

/// The slots of a frame, as a function.
struct Slots<F>(F, bool);

impl<O, F: Fn(Wanted<'_>) -> Option<Value<O>>> FrameSlots<O> for Slots<F> {
    fn get(&self, wanted: Wanted<'_>) -> Value<O> {
        self.0(wanted).unwrap_or(Value::Missing)
    }

    fn is_passing(&self) -> bool {
        self.1
    }
}

fn slots<O>(is_passing: bool, get: impl Fn(Wanted<'_>) -> Option<Value<O>>) -> impl FrameSlots<O> {
    Slots(get, is_passing)
}

struct Pass<'p, 'a, M, H: Chunks> {
    stack: &'p StackVariables<'a, M, H>,
    visitor: FrameVisitor<'p, H::Object>,
    /// The place of the next frame, and of the next that is wanted.
    place: usize,
    wanted: Option<usize>,
    saved: Saved,
    /// The flags of the chunk that it is in.
    chunk: Option<i64>,
    /// What the next frame is doing, if that is the top one.
    running: Running,
}

impl<M: Memory + Copy, H: Chunks> StackSlots<H::Object> for StackVariables<'_, M, H> {
    fn visit(&self, first: usize, visitor: FrameVisitor<'_, H::Object>) {
        let Unwinder { memory, layout, .. } = &self.unwinder;
        let (saved, running) = Default::default();
        let mut pass = Pass {
            stack: self,
            visitor,
            place: 0,
            wanted: Some(first),
            saved,
            chunk: None,
            running,
        };
        if let Some(start @ Start { caller, place, running, .. }) = self.start {
            if first < *place {
                pass.visit_top(start);
            }
            (pass.place, pass.saved, pass.running) = (*place, Saved::Link(caller.fp), *running);
            if caller.visit(memory, layout, &mut pass).err() != Some(WalkEnd::ReturnBarrier) {
                return;
            }
        }
        let Some(thread) = self.heap.thread() else { return };
        let visit = |chunk: &H::Object, words: Words<'_>| {
            (pass.chunk, pass.saved) =
                (self.heap.integer(chunk, "flags"), Saved::LinkAt(words.frames.start - LINK));
            pass.chunk.ok_or(WalkEnd::Fault)?;
            frame::visit_chunk(memory, layout, words.frames, &mut pass)
        };
        chunks::each(self.heap, &thread, visit).ok();
    }
}

impl<M: Memory + Copy, H: Chunks> Pass<'_, '_, M, H> {
    /// The frames that are not making a call.
    #[inline(never)]
    fn visit_top(&mut self, &Start { thread, caller, place: count, running }: &Start) {
        let StackVariables { unwinder, registers, roots, .. } = self.stack;
        let mut lookahead = None;
        if let Running::Code(at) = running {
            lookahead.insert(Lookahead::new(unwinder, thread, at, caller.sp)).follow(*registers);
        }
        while let Some(place) = self.wanted.filter(|place| *place < count) {
            let (outer, ahead) = (count - 1 - place, lookahead.as_ref());
            let get =
                |wanted: Wanted<'_>| match ahead?.slot(outer, wanted, &|oop| roots.widen(oop))? {
                    Slot::Bits(bits) => Some(primitive(
                        wanted.at(self.stack.frames.get(place)?.bci().max(0))?.kind,
                        bits,
                    )),
                    Slot::Object(oop) => Some(roots.object(oop, Found::OnStack(0))),
                    Slot::Null => Some(Value::Null),
                    _ => None,
                };
            self.wanted =
                (self.visitor)(place, &slots(ahead.is_none_or(|it| it.is_passing(outer)), get));
        }
    }
}

impl<M, H: Chunks> StackVariables<'_, M, H> {
    #[inline]
    fn value(
        &self,
        held: Held,
        slot: Slot<Oop>,
        sp: usize,
        chunk: Option<i64>,
    ) -> Option<Value<H::Object>> {
        let found = chunk.map_or(Found::OnStack(sp), |flags| Found::InChunk(flags & GC_MODE != 0));
        let is_compressed = || {
            chunk.is_some_and(|it| it & HAS_BITMAP != 0)
                && self.roots.widen(Oop::Narrow(1)).is_some()
        };
        match (slot, held.kind) {
            (Slot::Null, Kind::Reference) => Some(Value::Null),
            (Slot::Object(Oop::Wide(word)), Kind::Reference) if is_compressed() => {
                Some(match word as u32 {
                    0 => Value::Null,
                    narrow => self.roots.object(Oop::Narrow(narrow), found),
                })
            }
            (Slot::Object(oop), Kind::Reference) => Some(self.roots.object(oop, found)),
            (Slot::Bits(bits), kind) => Some(primitive(kind, bits)),
            _ => None,
        }
    }
}

impl<M: Memory + Copy, H: Chunks> Visitor for Pass<'_, '_, M, H> {
    #[inline]
    fn wants_more(&self) -> bool {
        self.wanted.is_some()
    }

    fn interpreted(&mut self, method: usize, bcp: usize, fp: usize) -> Result<(), WalkEnd> {
        let (stack, chunk, place, running) =
            (self.stack, self.chunk, self.place, std::mem::take(&mut self.running));
        (self.place, self.saved) = (place + 1, Saved::LinkAt(fp));
        if self.wanted != Some(place) {
            return Ok(());
        }
        let Unwinder { memory, layout, cache, epoch } = &stack.unwinder;
        let (frame, known) =
            (stack.frames.get(place).ok_or(WalkEnd::Fault)?, cache.method(memory, method, *epoch));
        let start =
            known.map_or_else(|| layout.method.bytecode(memory, method), |it| Ok(it.bytecode))?;
        // A running frame has the place of its last call.
        let (saved_bci, locals) = (bcp.wrapping_sub(start) as i32, Locals::of(memory, layout, fp)?);
        let is_running = matches!(running, Running::Interpreter { .. });
        if known.is_some_and(|it| it.id != frame.method())
            || !is_running && start != 0 && saved_bci != frame.bci()
        {
            return Err(WalkEnd::Fault);
        }
        let get = |wanted: Wanted<'_>| {
            let held = wanted.at(frame.bci())?;
            if let (Running::Interpreter { has_bci }, false) = (running, held.is_fixed) {
                wanted
                    .at(saved_bci)
                    .filter(|it| has_bci && (it.slot, it.kind) == (held.slot, held.kind))?;
            }
            let word = locals.word(memory, held.index()).ok()?;
            // Deoptimising leaves zeros for what was dead, and where the JVM itself throws, for everything.
            let is_zero = if matches!(held.kind, Kind::Int | Kind::Float) {
                word as u32 == 0
            } else {
                word == 0
            };
            let has_any = || {
                (0..locals.count)
                    .any(|index| locals.word(memory, index).is_ok_and(|it| it as u32 != 0))
            };
            (!is_zero || held.is_live && has_any()).then_some(())?;
            let slot = match held.kind {
                Kind::Reference if is_zero => Slot::Null,
                Kind::Reference => Slot::Object(Oop::Wide(word)),
                _ => Slot::Bits(word as i64),
            };
            stack.value(held, slot, fp - M::PROCESSOR.bcp(), chunk)
        };
        self.wanted = (self.visitor)(place, &slots(false, get));
        Ok(())
    }

    fn compiled(&mut self, pc: usize, sp: usize) -> Result<usize, WalkEnd> {
        let (stack, chunk, first, saved) = (self.stack, self.chunk, self.place, self.saved);
        let Unwinder { memory, layout, cache, .. } = &stack.unwinder;
        let decode = || CodeFrame::read(memory, layout, pc, sp, true);
        let (blob, compile_id, kind, size, count) = match cache
            .frame(pc)
            .filter(|it| it.is_current(memory, layout))
        {
            Some(cached) => {
                self.saved = Saved::LinkAt((sp + cached.size()).wrapping_sub(LINK));
                (cached.blob(), cached.compile_id(), cached.kind(), cached.size(), cached.count())
            }
            None => {
                let frame = decode()?;
                self.saved = Saved::by(&frame, sp);
                (
                    frame.block.blob,
                    frame.compile_id,
                    frame.kind,
                    frame.size,
                    frame.scopes.count(memory)?,
                )
            }
        };
        (self.place, self.running) = (first + count, Running::Calling);
        let storage = Calling { memory, layout, sp, kind, saved };
        while let Some(place) = self.wanted.filter(|place| (first..self.place).contains(place)) {
            let bci = stack.frames.get(place).ok_or(WalkEnd::Fault)?.bci();
            let get = |wanted: Wanted<'_>| {
                let held = wanted.at(bci)?;
                let key =
                    VariableKey { pc, compile_id, scope: place - first, bci, slot: held.index() };
                let value = cache.variable(key).or_else(|| {
                    let scope =
                        decode().ok()?.scopes.nth(memory, key.scope).filter(|it| it.bci == bci)?;
                    let value =
                        scope.values(memory, layout).nth(key.slot).unwrap_or(ScopeValue::Gone);
                    // A deoptimised frame's address is shared by the whole method.
                    matches!(kind, FrameKind::Compiled(_))
                        .then(|| cache.insert_variable(key, value));
                    Some(value)
                })?;
                // A constant is no part of a chunk.
                let chunk = chunk
                    .map(|flags| if let ScopeValue::ConstantOop(_) = value { 0 } else { flags });
                stack.value(held, value.load(memory, layout, blob, &storage), sp, chunk)
            };
            self.wanted = (self.visitor)(place, &slots(false, get));
        }
        Ok(size)
    }
}
