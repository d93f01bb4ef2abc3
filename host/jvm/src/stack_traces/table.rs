//! The JVM's own `StackTraceElement`s for the frames of one method table.
//!
//! They are taken from a real trace, so that they have their modules and loaders, and equal those of any
//! other. They hold only strings, and so keep no class loaded.

use super::places::{CAPACITY, HIDDEN, Places};
use super::{Elements, StackTraces};
use crate::hook::HOOKS;
use crate::jni::{Env, Global, Object, jvalue};
use crate::vm::has_room_for_java;
use foldhash::HashMap;
use foldhash::fast::FixedState;
use parking_lot::Mutex;
use stackglot_model::{Cache, HostFrame, Methods};
use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

/// The most whole arrays that are shared, and the most elements in them all.
const MAX_ARRAYS: usize = 4096;
const MAX_SHARED_ELEMENTS: usize = 1 << 17;
/// Learning a stack costs about as much as so many of the JVM's walks.
const LEARNING_COST: u8 = 8;

pub(super) struct Table {
    /// A `StackTraceElement[]`.
    elements: Global,
    places: Places,
    /// The way back: by a hash of an element's class, method and line.
    frames: Mutex<HashMap<u64, Vec<(u16, HostFrame)>>>,
    arrays: Cache<Box<[HostFrame]>, (Arc<Global>, u32), MAX_ARRAYS>,
    shared_elements: AtomicUsize,
    /// The hashes of recent stacks. Only one that comes again gets a shared array.
    recent: Box<[AtomicU32]>,
}

/// Some frame has no element yet.
pub(super) struct Unknown {
    /// One such has been met often enough to pay for learning it.
    pub(super) is_common: bool,
}

/// Tells a trace from the same one trimmed or reordered.
fn checksum(places: &[u16]) -> u32 {
    FixedState::default().hash_one(places) as u32
}

impl Table {
    pub(super) fn new(env: Env<'_>, traces: &StackTraces) -> Option<Self> {
        let array = env.checked("make an array", env.new_array(traces.element_class, CAPACITY));
        Some(Self {
            elements: Global::new(env, array.ok()?.get())?,
            places: Places::default(),
            frames: Mutex::default(),
            arrays: Cache::default(),
            shared_elements: AtomicUsize::new(0),
            recent: bytemuck::zeroed_slice_box(MAX_ARRAYS),
        })
    }

    pub(super) fn is_full(&self) -> bool {
        self.places.is_full()
    }

    /// The array that these very frames have had before, and its checksum.
    #[inline]
    pub(super) fn shared<'a>(&self, frames: &[HostFrame]) -> Option<(Elements<'a>, u32)> {
        self.arrays.get(frames).map(|(array, checksum)| (Elements::Shared(array), checksum))
    }

    /// Of the frames that the JVM does not hide.
    pub(super) fn places(
        &self,
        methods: &dyn Methods,
        frames: &[HostFrame],
    ) -> Result<Vec<u16>, Unknown> {
        let (mut places, mut unknown) = (Vec::with_capacity(frames.len()), None);
        for &frame in frames {
            match self.places.get(frame) {
                Some(HIDDEN) => {}
                Some(place) => places.push(place),
                None if methods.get(frame.method()).is_some_and(|method| method.hidden) => {
                    self.places.take().inspect(|_| self.places.insert(frame, HIDDEN));
                }
                None => {
                    unknown.get_or_insert(Unknown { is_common: false }).is_common |=
                        self.places.is_missed(frame, LEARNING_COST);
                }
            }
        }
        unknown.map_or(Ok(places), Err)
    }

    /// Has Java code fill the array, since JNI takes two calls for each element.
    pub(super) fn array<'a>(
        &self,
        env: Env<'a>,
        frames: &[HostFrame],
        places: &[u16],
    ) -> Option<(Elements<'a>, u32)> {
        let (class, pick) = HOOKS.picker().filter(|_| has_room_for_java())?;
        let pack = |four: &[u16]| four.iter().rfold(0, |word, it| word << 16 | u64::from(*it));
        let packed = env.new_longs(&Vec::from_iter(places.chunks(4).map(pack)));
        let packed = env.checked("make an array", packed).ok()?;
        let arguments = [
            self.elements.get().argument(),
            packed.get().argument(),
            jvalue { i: places.len() as i32 },
        ];
        // SAFETY: those are the method's arguments.
        let array = unsafe { env.invoke_static(class.get(), pick, &arguments) };
        let (array, checksum) = (array.ok()?.into_object()?, checksum(places));
        if self.recent[checksum as usize % MAX_ARRAYS].swap(checksum, Relaxed) == checksum {
            self.share(env, frames, array.get(), checksum);
        }
        Some((Elements::New(array), checksum))
    }

    fn share(&self, env: Env<'_>, frames: &[HostFrame], array: Object<'_>, checksum: u32) {
        if self.shared_elements.fetch_add(frames.len(), Relaxed) > MAX_SHARED_ELEMENTS {
            self.shared_elements.store(0, Relaxed);
            self.arrays.clear();
        }
        if let Some(array) = Global::new(env, array) {
            self.arrays.insert(frames.into(), (Arc::new(array), checksum));
        }
    }

    /// Takes the elements of `frames`, the whole current stack, from a trace of the JVM's.
    #[cold]
    pub(super) fn learn(
        &self,
        env: Env<'_>,
        traces: &StackTraces,
        methods: &dyn Methods,
        frames: &[HostFrame],
    ) -> Option<()> {
        has_room_for_java().then_some(())?;
        // SAFETY: the constructor takes nothing, and nor does the method, which gives an array.
        let (count, elements) = unsafe {
            let throwable = env.construct(traces.throwable_class, c"()V", &[])?;
            let descriptor = c"()[Ljava/lang/StackTraceElement;";
            let elements = env.call(throwable.get(), c"getStackTrace", descriptor, &[])?;
            (env.array_length(elements.get()), elements)
        };
        let shown = frames
            .iter()
            .filter_map(|frame| Some((*frame, methods.get(frame.method()).filter(|m| !m.hidden)?)));
        for (index, (frame, method)) in (0..count).zip(shown) {
            if self.places.get(frame).is_some() {
                continue;
            }
            // SAFETY: the index is within the array, which is of elements.
            let (element, names) = unsafe {
                let element = env.object_element(elements.get(), index)?;
                let names = traces.names(env, element.get())?;
                (element, names)
            };
            // The JVM may have been told to show hidden frames.
            if (&*names.class, &*names.method) != (&*method.class, &*method.name) {
                break;
            }
            // A frame that was running when its class was retransformed may have lost its line.
            if names.line == method.line_at(frame.bci()) {
                let place = self.places.take()?;
                // SAFETY: every place is within the table.
                unsafe { env.store(self.elements.get(), place.into(), Some(element.get())) };
                let hash = FixedState::default().hash_one(names);
                self.frames.lock().entry(hash).or_default().push((place, frame));
                self.places.insert(frame, place);
            }
        }
        Some(())
    }

    /// The frames of an array that this table has made, unless it has been changed since.
    ///
    /// # Safety
    /// `array` is a `StackTraceElement[]`.
    pub(super) unsafe fn frames_of(
        &self,
        env: Env<'_>,
        traces: &StackTraces,
        array: Object<'_>,
        is_its_checksum: impl FnOnce(u32) -> bool,
    ) -> Option<Vec<HostFrame>> {
        // SAFETY: by the contract, and every index and place is within its array.
        let find = |index| unsafe {
            let element = env.object_element(array, index)?;
            let hash = FixedState::default().hash_one(traces.names(env, element.get())?);
            let alike = self.frames.lock().get(&hash)?.clone();
            alike.into_iter().find(|(place, _)| {
                let own = env.object_element(self.elements.get(), (*place).into());
                own.is_some_and(|own| env.same(own.get(), element.get()))
            })
        };
        // SAFETY: by the contract.
        let count = unsafe { env.array_length(array) };
        let (places, frames): (Vec<_>, _) = (0..count).map(find).collect::<Option<_>>()?;
        is_its_checksum(checksum(&places)).then_some(frames)
    }
}
