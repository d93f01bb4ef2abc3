//! The current thread's slots and monitors, from the JDK's `LiveStackFrame`s.

use super::stack_walker::live_frames;
use super::{IsSecret, SlotSource, read};
use crate::heap::Renderer;
use crate::{CurrentThread, Env, HeapObject, JniHeap, Jvm};
use stackglot_classfile::Kind;
use stackglot_model::locals::{Slot, Slots, Tier};
use stackglot_model::{HostFrame, Lock, LockState, Stack, WalkEnd};
use stackglot_plan::{FrameSlots, FrameVisitor, Heap, StackSlots, Value, Wanted, primitive};
use stackglot_unwind::FrameKind;
use std::cell::OnceCell;

/// `LiveStackFrame` visits every frame, at a few microseconds each, so a deeper stack is not read.
const MAX_DEPTH: usize = 4096;
const PRIMITIVE_SLOT: &str = "java.lang.LiveStackFrame$PrimitiveSlot";
const MODE_INTERPRETED: i64 = 1;

pub(crate) struct LiveSlots<'a> {
    heap: JniHeap<'a>,
    /// An `Object[]` of `LiveStackFrameInfo`s.
    frames: HeapObject<'a>,
    /// For each: what it is if it is compiled, and what if it is not.
    tiers: Vec<[Tier; 2]>,
}

impl<'a> SlotSource for LiveSlots<'a> {
    type Object = HeapObject<'a>;
    const GOES_PAST_LIMIT: bool = false;

    fn frame(&self, place: usize) -> Option<(Tier, impl Iterator<Item = Slot<HeapObject<'a>>>)> {
        let (heap, [compiled, interpreted]) = (&self.heap, *self.tiers.get(place)?);
        let frame = heap.element(&self.frames, place as u32).into_object()?;
        let is_interpreted = heap.integer(&frame, "mode") == Some(MODE_INTERPRETED);
        let locals = heap.reference(&frame, "locals")?;
        let slots = (0..heap.length(Some(&locals)) as u32).map(move |index| {
            match heap.element(&locals, index) {
                Value::Object(slot) if heap.is_instance(&slot, PRIMITIVE_SLOT) => {
                    heap.integer(&slot, "value").map_or(Slot::Gone, Slot::Bits)
                }
                Value::Object(object) => Slot::Object(object),
                _ => Slot::Null,
            }
        });
        Some((if is_interpreted { interpreted } else { compiled }, slots))
    }

    fn render(&self, object: &HeapObject<'a>, is_secret: IsSecret<'_>) -> Option<String> {
        Some(Renderer { heap: &self.heap, is_secret }.object(object))
    }
}

impl<'a> CurrentThread<'a> {
    /// The slots of the frames at `places`, for as many as can be read.
    pub fn slots(&self, places: &[usize], is_secret: IsSecret<'_>) -> Vec<Slots> {
        self.live_slots().map_or_else(Vec::new, |source| read(&source, places, is_secret))
    }

    fn live_slots(&self) -> Option<LiveSlots<'a>> {
        let (tiers, (heap, _)) = (self.may_run_java.then(|| self.tiers())??, self.heap()?);
        let frames = frames_of_depth(self.jvm, self.env, &heap, tiers.len())?;
        Some(LiveSlots { heap, frames, tiers })
    }

    /// The monitors that its frames hold, each with the place of its frame.
    pub fn locks(&self) -> Vec<(usize, Lock)> {
        let frames = self.may_run_java.then(|| live_frames(self.jvm, self.env)).flatten();
        let heap = &JniHeap::new(self.jvm.heap, self.env);
        let of_frame = |(place, frame)| {
            let monitors = heap.elements(heap.reference(&frame, "monitors"));
            monitors.filter_map(move |monitor| Some((place, heap.lock(&monitor, LockState::Held)?)))
        };
        heap.elements(frames.map(|all| heap.adopt(all, false)))
            .enumerate()
            .flat_map(of_frame)
            .collect()
    }

    /// `None` for a stack that is too deep. One step of the walker is one physical frame.
    fn tiers(&self) -> Option<Vec<[Tier; 2]>> {
        let (mut walk, mut frames, mut tiers) = (self.stack()?, Vec::new(), Vec::new());
        while tiers.len() < MAX_DEPTH {
            let (mut tier, mut is_interpreted) = (Tier::C2, false);
            let mut end = walk.fill_observed(&mut frames, tiers.len() + 1, |met| match met {
                Some((FrameKind::Compiled(..4), _)) => tier = Tier::C1,
                Some((FrameKind::Interpreted, _)) => is_interpreted = true,
                _ => {}
            });
            if walk.has_fallen_back() {
                (end, tier) = (walk.fill(&mut frames, MAX_DEPTH), Tier::C2);
            }
            // One that is compiled now may be deoptimised before its slots are read.
            tiers.resize(
                frames.len(),
                [tier, if is_interpreted { Tier::Interpreted } else { Tier::Deoptimised }],
            );
            if end != WalkEnd::Limit {
                let mut may_be_inlined = false;
                for (frame, [_, tier]) in frames.iter().zip(&mut tiers).rev() {
                    may_be_inlined = *tier == Tier::Interpreted
                        && walk.may_be_deoptimised(*frame, may_be_inlined);
                    *tier = if may_be_inlined { Tier::Deoptimised } else { *tier };
                }
                return (end == WalkEnd::Bottom).then_some(tiers);
            }
        }
        None
    }
}

/// The same for read plans, where the native walker cannot give them.
pub(crate) struct LiveVariables<'v, 'a> {
    pub(crate) current: &'v CurrentThread<'a>,
    pub(crate) heap: &'v JniHeap<'a>,
    /// The top of its stack.
    pub(crate) frames: &'v [HostFrame],
    /// They are fetched when they are first needed.
    pub(crate) slots: OnceCell<Option<LiveSlots<'a>>>,
}

struct LiveFrame<'a>(Vec<Slot<HeapObject<'a>>>, i32);

impl<'a> StackSlots<HeapObject<'a>> for LiveVariables<'_, 'a> {
    fn visit(&self, first: usize, visitor: FrameVisitor<'_, HeapObject<'a>>) {
        let Some(source) = self.slots.get_or_init(|| self.current.live_slots()) else { return };
        let mut visit = |place: usize| {
            let slots = source.frame(place)?.1.map(|slot| match slot {
                // It is of another reader's.
                Slot::Object(object) => {
                    self.heap.object(object.get()).map_or(Slot::Gone, Slot::Object)
                }
                other => other,
            });
            visitor(place, &LiveFrame(slots.collect(), self.frames.get(place)?.bci()))
        };
        std::iter::successors(Some(first), |place| visit(*place)).count();
    }
}

impl<'a> FrameSlots<HeapObject<'a>> for LiveFrame<'a> {
    /// What the JIT has dropped reads as null or zero there.
    fn get(&self, wanted: Wanted<'_>) -> Value<HeapObject<'a>> {
        let Some(held) = wanted.at(self.1) else { return Value::Missing };
        match self.0.get(held.index()) {
            Some(Slot::Object(object)) if held.kind == Kind::Reference => {
                Value::Object(object.clone())
            }
            Some(Slot::Bits(bits)) if held.is_live || *bits as i32 != 0 => {
                primitive(held.kind, *bits)
            }
            _ => Value::Missing,
        }
    }

    fn each_object(&self, visit: &mut dyn FnMut(HeapObject<'a>)) -> bool {
        for slot in &self.0 {
            if let Slot::Object(object) = slot {
                visit(object.clone());
            }
        }
        true
    }
}

/// `None` unless the JDK finds as many frames as the walker has, so that their places agree.
fn frames_of_depth<'a>(
    jvm: &'static Jvm,
    env: Env<'a>,
    heap: &JniHeap<'a>,
    depth: usize,
) -> Option<HeapObject<'a>> {
    Some(heap.adopt(live_frames(jvm, env)?, false)).filter(|all| heap.length(Some(all)) == depth)
}
