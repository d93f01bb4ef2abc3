//! Reads the local variables and the monitors of the current thread's frames.
//!
//! JVMTI can do that only with a capability that slows the whole JVM, and it stops every thread for
//! each slot. The JDK's own `LiveStackFrame` needs neither, and deoptimises nothing.

use crate::heap::{FrameLocals, Renderer};
use crate::jni::{Env, Local, Object};
use crate::{CurrentThread, JniHeap, Jvm, live_frames};
use stackglot_model::locals::{MAX_TEXT_OF_SLOTS, Slot, Slots, Tier};
use stackglot_model::{Lock, LockState, Stack, WalkEnd};
use stackglot_plan::{Heap, MAX_ROOTS, Shape, Value};
use stackglot_unwind::FrameKind;

/// `LiveStackFrame` visits every frame, at a few microseconds each, so a deeper stack is not read.
const MAX_DEPTH: usize = 4096;
const PRIMITIVE_SLOT: &str = "java.lang.LiveStackFrame$PrimitiveSlot";

impl CurrentThread<'_> {
    /// The monitors that its frames hold, each with the place of its frame.
    pub fn locks(&self) -> Vec<(usize, Lock)> {
        self.may_run_java.then(|| monitors(self)).flatten().unwrap_or_default()
    }

    /// The slots of the frames at `places`, for as many as can be read. The values of fields whose names
    /// are secret are left out.
    pub fn slots(&self, places: &[usize], is_secret: &dyn Fn(&str) -> bool) -> Vec<Slots> {
        self.may_run_java.then(|| slots(self, places, is_secret)).flatten().unwrap_or_default()
    }
}

impl FrameLocals for Jvm {
    fn read<'a>(&'static self, env: Env<'a>, class: &str, method: &str) -> Option<Vec<Local<'a>>> {
        read(self, env, (class, method), MAX_ROOTS)
    }
}

/// For each frame of the method, innermost first, an `Object[]` of its local variables. A dead or
/// primitive slot holds a placeholder of the JDK's.
fn read<'a>(
    jvm: &'static Jvm,
    env: Env<'a>,
    (class, name): (&str, &str),
    most: usize,
) -> Option<Vec<Local<'a>>> {
    let (mut walk, mut frames) = (jvm.walker()?.walk(env), Vec::new());
    let is_whole = walk.fill(&mut frames, MAX_DEPTH) == WalkEnd::Bottom;
    let is_wanted = |index: &usize| {
        let method = walk.methods().get(frames[*index].method());
        method.is_some_and(|method| &*method.name == name && &*method.class == class)
    };
    let places: Vec<usize> = (0..frames.len()).filter(is_wanted).collect();
    if is_whole && places.is_empty() {
        return Some(Vec::new());
    }
    (is_whole && places.len() <= most)
        .then(|| at(jvm, env, &places, frames.len())?.map(|frame| Some(frame?.0)).collect())?
}

/// The slots of the frames at `places`, in order, for as many as can be read.
fn slots(
    current: &CurrentThread<'_>,
    places: &[usize],
    is_secret: &dyn Fn(&str) -> bool,
) -> Option<Vec<Slots>> {
    let (tiers, (heap, _)) = (tiers(current)?, current.heap()?);
    let (renderer, mut text) = (Renderer { heap: &heap, is_secret }, 0);
    let read = |(frame, place): (Option<(Local<'_>, bool)>, &usize)| {
        let (locals, is_interpreted) = frame?;
        let locals = heap.object(locals.get()).filter(|_| text < MAX_TEXT_OF_SLOTS)?;
        let Shape::Array(count) = heap.shape(&locals) else { return None };
        let slot = |index| {
            let Value::Object(object) = heap.element(&locals, index) else { return Slot::Null };
            match (heap.is_instance(&object, PRIMITIVE_SLOT), text < MAX_TEXT_OF_SLOTS) {
                (true, _) if let Value::Int(bits) = heap.field(&object, "value") => {
                    Slot::Bits(bits)
                }
                (false, true) => {
                    let shown = renderer.object(&object);
                    text += shown.len();
                    Slot::Object(shown)
                }
                _ => Slot::Gone,
            }
        };
        Some(Slots {
            tier: if is_interpreted { Tier::Interpreted } else { *tiers.get(*place)? },
            slots: (0..count).map(slot).collect(),
        })
    };
    Some(at(current.jvm, current.env, places, tiers.len())?.zip(places).map_while(read).collect())
}

/// The monitors that the frames hold, each with the place of its frame.
fn monitors(current: &CurrentThread<'_>) -> Option<Vec<(usize, Lock)>> {
    let frames = live_frames::all(current.jvm, current.env)?;
    let heap = &JniHeap::new(current.jvm.heap, current.env);
    let of_frame = |(place, frame)| {
        let monitors = heap.elements(heap.reference(&frame, "monitors"));
        monitors.filter_map(move |monitor| Some((place, heap.lock(&monitor, LockState::Held)?)))
    };
    Some(heap.elements(Some(heap.adopt(frames, false))).enumerate().flat_map(of_frame).collect())
}

/// Which compiler made each frame, if one did; `None` for a stack that is too deep. One step of the
/// walker is one physical frame.
fn tiers(current: &CurrentThread<'_>) -> Option<Vec<Tier>> {
    let (mut walk, mut frames, mut tiers) = (current.stack()?, Vec::new(), Vec::new());
    while tiers.len() < MAX_DEPTH {
        let mut tier = Tier::C2;
        let mut progress = walk.fill_observed(&mut frames, tiers.len() + 1, |met| {
            if let Some((FrameKind::Compiled(..4), _)) = met {
                tier = Tier::C1;
            }
        });
        if walk.has_fallen_back() {
            (progress, tier) = (walk.fill(&mut frames, MAX_DEPTH), Tier::C2);
        }
        tiers.resize(frames.len(), tier);
        if progress != WalkEnd::Limit {
            return (progress == WalkEnd::Bottom).then_some(tiers);
        }
    }
    None
}

/// For each of `places` in a stack of `depth` frames, an `Object[]` of its slots, and whether it is
/// interpreted.
fn at<'a>(
    jvm: &'static Jvm,
    env: Env<'a>,
    places: &[usize],
    depth: usize,
) -> Option<impl Iterator<Item = Option<(Local<'a>, bool)>>> {
    if places.iter().any(|place| *place >= depth) {
        return None;
    }
    let live_frames = live_frames::all(jvm, env)?;
    // SAFETY: it is an `Object[]`.
    if unsafe { env.array_length(live_frames.get()) } as usize != depth {
        return None;
    }
    let locals = move |&place: &usize| {
        // SAFETY: it is an `Object[]`.
        let frame = unsafe { env.object_element(live_frames.get(), place as u32) }?;
        // SAFETY: the method takes nothing.
        let locals = unsafe { env.call(frame.get(), c"getLocals", c"()[Ljava/lang/Object;", &[]) }?;
        Some((locals, is_interpreted(env, frame.get()) == Some(true)))
    };
    Some(places.iter().map(locals))
}

fn is_interpreted(env: Env<'_>, frame: Object<'_>) -> Option<bool> {
    const INTERPRETED: i32 = 1;
    let mode = env.field_id(env.class_of(frame)?.get(), c"mode", c"I").ok()?;
    // SAFETY: the field was looked up, as an `int`, in the object's own class.
    Some(unsafe { env.int_field(frame, mode) } == INTERPRETED)
}
