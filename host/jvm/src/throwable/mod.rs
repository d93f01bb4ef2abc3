//! A throwable that has just been made, on the thread that made it.

mod soft;

pub use soft::SoftObject;

use crate::jni::{Env, FieldId, Object, Weak};
use crate::stack_traces::{Elements, StackTraces};
use crate::{CurrentThread, Error, HeapObject, HookId, JniHeap, ObjectMap, SyncWalk};
use soft::SoftReferences;
use stackglot_model::{Exception, Frame, HostFrame, Stack};
use std::sync::{Arc, OnceLock};

/// The most causes that are followed.
const MAX_CAUSES: usize = 8;
/// By default, the JVM's own trace has no more.
const MAX_JVM_FRAMES: usize = 1024;

static FIELDS: OnceLock<Result<ThrowableFields, Error>> = OnceLock::new();

/// What the agent reads and writes of `java.lang.Throwable`.
pub(crate) struct ThrowableFields {
    message: FieldId,
    cause: FieldId,
    stack_trace: FieldId,
    pub(crate) suppressed: FieldId,
    soft: SoftReferences,
    traces: StackTraces,
}

impl ThrowableFields {
    /// Looks them up, before any hook is placed.
    pub(crate) fn prepare(env: Env<'_>) -> Result<(), Error> {
        let find = || {
            let class = env.boot_class(c"java/lang/Throwable")?;
            let field = |name, descriptor| env.field_id(class.get(), name, descriptor);
            Ok(Self {
                message: field(c"detailMessage", c"Ljava/lang/String;")?,
                cause: field(c"cause", c"Ljava/lang/Throwable;")?,
                stack_trace: field(c"stackTrace", c"[Ljava/lang/StackTraceElement;")?,
                suppressed: field(c"suppressedExceptions", c"Ljava/util/List;")?,
                soft: SoftReferences::find(env)?,
                traces: StackTraces::find(env, class)?,
            })
        };
        FIELDS.get_or_init(find).as_ref().map(drop).map_err(Clone::clone)
    }

    #[inline]
    pub(crate) fn get() -> Option<&'static Self> {
        FIELDS.get()?.as_ref().ok()
    }
}

/// A throwable at a hook. The top frames of the thread's stack are the hook's own.
pub struct NewThrowable<'a> {
    /// Its thread.
    pub current: CurrentThread<'a>,
    pub(crate) fields: &'static ThrowableFields,
    pub(crate) object: Object<'a>,
    pub(crate) class: Object<'a>,
    /// Of the class's name. Its identity hash would shift the ones that the application sees.
    pub(crate) name_hash: u32,
    /// The hook that it has reached.
    pub point: HookId,
}

impl<'a> NewThrowable<'a> {
    /// Calls `visit` with what `map` remembers of the throwable's class. The first time, `make`
    /// supplies that from the names of the class and its superclasses.
    #[inline]
    pub fn with_class<V>(
        &self,
        map: &ObjectMap<V>,
        make: impl FnOnce(Vec<Arc<str>>) -> V,
        visit: impl FnOnce(&V),
    ) {
        let CurrentThread { jvm, env, .. } = self.current;
        let make = || jvm.jvmti.superclasses(env, self.class, |_, _| Ok(())).ok().map(make);
        map.with(self.current.env, self.class, self.name_hash, make, visit);
    }

    /// The message that the constructor was given. `getMessage` is application code.
    pub fn message(&self) -> Option<String> {
        // SAFETY: the hook passes a `Throwable`, whose message is a `String`.
        unsafe { self.current.env.text_field(self.object, self.fields.message) }
    }

    /// The chain of causes.
    pub fn cause(&self, with_messages: bool) -> Option<Box<Exception>> {
        self.cause_of(self.object, with_messages, &[])
    }

    /// `effects` holds the throwables above `effect`, so that a loop is listed once.
    fn cause_of(
        &self,
        effect: Object<'_>,
        messages: bool,
        effects: &[Object<'_>],
    ) -> Option<Box<Exception>> {
        let CurrentThread { jvm, env, .. } = self.current;
        // SAFETY: `effect` is a `Throwable`.
        let cause = unsafe { env.object_field(effect, self.fields.cause) }?;
        let cause = cause.get();
        // A throwable with no cause yet has itself in that field.
        let is_seen = [effect].iter().chain(effects).any(|effect| env.same(cause, *effect));
        if is_seen || effects.len() == MAX_CAUSES {
            return None;
        }
        // SAFETY: a cause is a `Throwable`, whose message is a `String`.
        let message = || unsafe { env.text_field(cause, self.fields.message) };
        Some(Box::new(Exception {
            class: jvm.jvmti.class_name(env.class_of(cause)?.get()).ok()?.into(),
            host_class: None,
            message: messages.then(message).flatten(),
            cause: self.cause_of(cause, messages, &[effects, &[effect]].concat()),
        }))
    }

    /// Makes these frames of `walk` its own trace, and says whether that worked.
    #[inline]
    pub fn set_host_trace(&self, walk: &SyncWalk<'_>, frames: &[HostFrame]) -> bool {
        let (env, traces, methods) = (self.current.env, &self.fields.traces, walk.methods());
        let learn = || {
            let (mut whole, mut all) = (self.current.stack()?, Vec::new());
            whole.fill(&mut all, 4 * MAX_JVM_FRAMES);
            (whole.methods().serial() == methods.serial()).then_some(())?;
            traces.learn(env, methods, walk.traces(), &all)
        };
        self.set_elements(traces.of_host_frames(env, walk.traces(), frames, learn))
    }

    /// Makes its own trace empty, and says whether that worked.
    #[inline]
    pub fn clear_trace(&self) -> bool {
        self.set_array(self.fields.traces.empty.get())
    }

    /// Makes these frames its own trace, and says whether that worked.
    pub fn set_trace(&self, frames: &[Frame]) -> bool {
        self.set_elements(self.fields.traces.of_frames(self.current.env, frames))
    }

    #[inline]
    fn set_elements(&self, elements: Option<Elements<'_>>) -> bool {
        match &elements {
            Some(Elements::Shared(array)) => self.set_array(array.get()),
            Some(Elements::New(array)) => self.set_array(array.get()),
            None => false,
        }
    }

    #[inline]
    fn set_array(&self, array: Object<'_>) -> bool {
        // SAFETY: the hook passes a `Throwable`, and it is an array of elements.
        unsafe { self.current.env.set_field(self.object, self.fields.stack_trace, array) };
        true
    }

    /// A way to know it again.
    pub fn weak(&self) -> Option<Weak> {
        Weak::new(self.current.env, self.object)
    }

    /// The throwable, for later.
    pub fn soft(&self) -> Option<SoftObject> {
        SoftObject::new(self.current.jvm.heap, &self.fields.soft, self.current.env, self.object)
    }

    /// A reader of the heap, and the throwable as an object of it.
    pub fn heap(&self) -> Option<(JniHeap<'a>, HeapObject<'a>)> {
        self.current.heap_with(self.object)
    }
}
