//! What the JVM offers of something that has just happened on the current thread. Each call costs
//! something, so the pipeline asks only for what it needs.

use crate::classes::Kind;
use crate::objects::EventObject;
use crate::rule_set::RuleSet;
use crate::weight::Amount;
use stackglot_model::locals::Slots;
use stackglot_model::{
    Capture, Exception, Frame, GuestState, HostFrame, Labels, Lock, PlanError, Snapshot, Stack,
    Thread, View,
};
use stackglot_plan::{AttachedFrames, GuestPlan, Heap, Path, Plan};
use stackglot_resolve::Resolved;
use std::sync::Arc;

/// An exception, an allocation, a lock wait, a JNI error or a call of the Java API.
pub struct Event<'a, T: EventThread> {
    /// The current thread.
    pub thread: T,
    /// How many frames at the top of its stack are the agent's.
    pub hook_frames: usize,
    /// What the trigger has measured.
    pub amount: Amount,
    /// What the JVM said of an event that is no exception.
    pub message: Option<&'a str>,
    /// Of an exception.
    pub throwable: Option<&'a dyn Throwable<T>>,
    /// Of an allocation or a lock.
    pub object: Option<&'a dyn EventObject>,
}

pub(crate) type Object<T> = <<T as EventThread>::Heap as Heap>::Object;

/// The current thread.
pub trait EventThread {
    /// A walk of its stack.
    type Stack: Stack;
    /// A reader of the heap.
    type Heap: Heap;

    /// Its name.
    fn name(&self) -> String;
    /// All else about it.
    fn identity(&self) -> Thread;
    /// Starts a walk.
    fn stack(&self) -> Option<Self::Stack>;
    /// How many bytes of its stack are unused.
    fn stack_room(&self) -> usize;
    /// A reader, and the thread as one of its objects.
    fn heap(&self) -> Option<(Self::Heap, Object<Self>)>;
    /// Carries out plans from the event's throwable, or else from the thread. `heap` gives a reader with that
    /// object, for where there is no faster way. `frames` are those of a walk, if reads are attached to any.
    fn read_state<'h>(
        &self,
        heap: impl FnOnce() -> Option<&'h (Self::Heap, Object<Self>)>,
        plans: &[&GuestPlan],
        rows: Option<u32>,
        frames: Option<(AttachedFrames<'_>, &Self::Stack)>,
    ) -> Vec<GuestState>
    where
        Self: 'h,
    {
        let Some((heap, start)) = heap() else { return Vec::new() };
        plans
            .iter()
            .map(|plan| plan.read(heap, Some(start), frames.map(|(it, _)| (it, None)), rows))
            .collect()
    }
    /// What plans for labels give, if there is a faster way than [`read_state`](Self::read_state).
    fn read_labels(&self, _plans: &[GuestPlan]) -> Option<Labels> {
        None
    }
    /// The slots of the frames at `places` of a whole walk, for as many as can be read.
    fn slots(&self, places: &[usize], is_secret: &dyn Fn(&str) -> bool) -> Vec<Slots>;
    /// The locks that the frames of a whole walk hold, each with its frame's place.
    fn locks(&self) -> Vec<(usize, Lock)>;
}

/// A throwable that the current thread is making, or reporting.
pub trait Throwable<T: EventThread> {
    /// Its message.
    fn message(&self) -> Option<String>;
    /// Its causes.
    fn cause(&self, with_messages: bool) -> Option<Box<Exception>>;
    /// A reader, and the throwable as one of its objects.
    fn heap(&self) -> Option<(T::Heap, Object<T>)>;
    /// The same value each time for one object and JVM class, while the rule set stays.
    fn kind(&self, heap: &T::Heap, object: &Object<T>) -> Option<Arc<Kind>>;
    /// Notes that it carries an object, and says whether no earlier throwable has.
    fn is_first_to_carry(&self, heap: &T::Heap, object: &Object<T>) -> bool;
    /// Sets its own Java trace, and says whether that worked.
    fn set_trace(&self, trace: NewTrace<'_, T::Stack>) -> bool;
    /// The most frames of the JVM's own trace, if a walk can give exactly that trace.
    fn exact_depth(&self) -> Option<usize>;
    /// Keeps a capture, for when the application asks for the locals of this throwable.
    fn keep_locals(&self, locals: PendingLocals);
    /// A reference for the worker.
    fn keep(&self) -> Option<Box<dyn KeptThrowable>>;
    /// Whether the JVM has recorded where it was made.
    fn has_backtrace(&self) -> bool;
    /// At most so many frames of that record, with the methods of a walk, and whether those are all.
    fn backtrace(&self, stack: &T::Stack, limit: usize) -> (Vec<HostFrame>, bool);
    /// Whether the JVM has made it at this frame of a walk, where it may come to throw without making one.
    fn may_be_omitted(&self, stack: &T::Stack, frame: HostFrame) -> bool;
}

/// What a throwable's own Java trace is to hold.
pub enum NewTrace<'a, S> {
    /// No frames.
    Empty,
    /// These frames of a walk, less the hidden ones.
    Host(&'a S, &'a [HostFrame]),
    /// The same, where they are all that the JVM would give. It fails unless they are sure to be.
    Whole(&'a S, &'a [HostFrame]),
    /// Frames of any language.
    Shown(&'a [Frame]),
}

/// What `Stacks.localsOf` needs of an exception.
pub struct PendingLocals {
    pub(crate) rules: Arc<RuleSet>,
    pub(crate) capture: Capture,
    pub(crate) view: View,
    pub(crate) depth: u32,
}

impl PendingLocals {
    /// `None` if the current thread, with so much of its stack unused, cannot call the plugins.
    pub fn resolve(&self, stack_room: usize) -> Option<Resolved> {
        let Self { rules, capture, view, depth } = self;
        rules
            .can_call_plugins(stack_room)
            .then(|| rules.resolve_with_locals(capture, *view, *depth))
    }
}

/// A throwable that the worker reads. Each method gives `None` once it has been collected.
pub trait KeptThrowable: Send {
    /// Carries out a plan on it.
    fn read(&self, plan: &Plan) -> Option<(Snapshot, Option<PlanError>)>;
    /// What its `getMessage` and `getCause` give now. Unless `is_computed`, they are taken to be `Throwable`'s.
    fn describe(&self, is_computed: bool, with_messages: bool) -> Option<Late>;
    /// The entries of the map at the end of a path, as text.
    fn data(&self, path: &Path, is_secret: &dyn Fn(&str) -> bool) -> Option<Vec<(String, String)>>;
}

/// A throwable, some time after it was made.
pub struct Late {
    /// Under its JVM name.
    pub exception: Exception,
    /// A field that was read is still empty, so its constructor may not have finished.
    pub may_be_early: bool,
}

impl<T: EventThread> Event<'_, T> {
    /// One with no amount, message, throwable or object.
    #[inline]
    pub fn new(thread: T, hook_frames: usize) -> Self {
        Self {
            thread,
            hook_frames,
            amount: Amount::default(),
            message: None,
            throwable: None,
            object: None,
        }
    }

    pub(crate) fn read_message(&self) -> Option<String> {
        self.throwable.map_or_else(|| self.message.map(str::to_owned), Throwable::message)
    }
}
