//! A throwable at a hook, on the thread that is making or reporting it.

mod backtrace;
mod getters;
mod soft;
mod trace;

pub use soft::SoftObject;

use crate::jni::{BootClass, Env, FieldId, Local, Object};
use crate::stack_traces::StackTraces;
use crate::vm::has_room_for_java;
use crate::{CurrentThread, Error, HeapObject, HookId, JniHeap, ObjectMap, SyncWalk};
use backtrace::Backtraces;
use getters::{GETTERS, Getters};
use soft::SoftReferences;
use stackglot_eval::Contents;
use stackglot_model::{Exception, HostFrame};
use stackglot_plan::{Heap, Value};
use stackglot_unwind::release::Release;
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

/// The most causes that are followed.
const MAX_CAUSES: usize = 8;
/// By default, the JVM's own trace has no more.
const MAX_JVM_FRAMES: usize = 1024;

/// The most causes and suppressed throwables that are listed with one.
const MAX_COMPANIONS: usize = 32;
/// What the JVM makes with no constructor: always, or once the code that throws it is hot.
pub(crate) const PREALLOCATED: [&str; 7] = [
    "java.lang.StackOverflowError",
    "java.lang.OutOfMemoryError",
    "java.lang.NullPointerException",
    "java.lang.ArithmeticException",
    "java.lang.ArrayIndexOutOfBoundsException",
    "java.lang.ArrayStoreException",
    "java.lang.ClassCastException",
];

/// Whether JVMTI's `Exception` event shows those.
pub(crate) static HAS_EXCEPTION_EVENT: AtomicBool = AtomicBool::new(false);
static FIELDS: OnceLock<Result<ThrowableFields, Error>> = OnceLock::new();

/// What the agent reads and writes of `java.lang.Throwable`.
pub(crate) struct ThrowableFields {
    class: BootClass,
    /// The ids of its own `GETTERS`.
    getters: [usize; 2],
    array_list: BootClass,
    backtraces: Backtraces,
    message: FieldId,
    cause: FieldId,
    stack_trace: FieldId,
    /// JDK 8 has none.
    depth: Option<FieldId>,
    pub(crate) suppressed: FieldId,
    soft: SoftReferences,
    traces: StackTraces,
}

impl ThrowableFields {
    /// Looks them up, before any hook is placed.
    pub(crate) fn prepare(env: Env<'_>, release: Release) -> Result<(), Error> {
        let find = || {
            let class = env.boot_class(c"java/lang/Throwable")?;
            let field = |name, descriptor| env.field_id(class.get(), name, descriptor);
            let [message, cause] = GETTERS.map(|(name, of)| env.method_id(class.get(), name, of));
            Ok(Self {
                class,
                getters: [message?.id, cause?.id],
                array_list: env.boot_class(c"java/util/ArrayList")?,
                backtraces: Backtraces::find(env, class)?,
                message: field(c"detailMessage", c"Ljava/lang/String;")?,
                cause: field(c"cause", c"Ljava/lang/Throwable;")?,
                stack_trace: field(c"stackTrace", c"[Ljava/lang/StackTraceElement;")?,
                depth: field(c"depth", c"I").ok(),
                suppressed: field(c"suppressedExceptions", c"Ljava/util/List;")?,
                soft: SoftReferences::find(env, release)?,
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

/// As `String.hashCode` gives it to the hook class.
pub(crate) fn name_hash(name: &str) -> u32 {
    name.encode_utf16().fold(0, |hash: u32, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}

impl<'a> NewThrowable<'a> {
    /// Calls `visit` with an object that a hook has led to, if it is a throwable. `class_hash` is its
    /// [own](Self::class_hash), if the hook has given that.
    pub fn of<T>(
        current: &CurrentThread<'_>,
        object: Object<'_>,
        class_hash: Option<u32>,
        point: HookId,
        visit: impl FnOnce(&NewThrowable<'_>) -> T,
    ) -> Option<T> {
        let fields =
            ThrowableFields::get().filter(|it| current.env.is_instance(object, it.class))?;
        let class = current.env.class_of(object)?;
        let find_hash = || Some(name_hash(&current.jvm.jvmti.class_name(class.get()).ok()?));
        let name_hash = class_hash.or_else(find_hash)?;
        Some(visit(&NewThrowable {
            current: *current,
            fields,
            object,
            class: class.get(),
            name_hash,
            point,
        }))
    }

    /// The object.
    pub fn object(&self) -> Object<'a> {
        self.object
    }

    /// Whether it is this object.
    pub fn is(&self, other: Object<'_>) -> bool {
        self.current.env.same(self.object, other)
    }

    /// Equal for all of one class.
    pub fn class_hash(&self) -> u32 {
        self.name_hash
    }

    /// Whether its class overrides `getMessage` or `getCause`.
    pub fn is_computed(&self) -> bool {
        self.fields.is_computed(self.current.jvm.jvmti, self.current.env, self.class)
    }

    /// Whether the JVM has made it in advance, and throws it again and again.
    pub fn is_shared(&self) -> bool {
        PREALLOCATED.iter().any(|name| name_hash(name) == self.name_hash) && !self.has_backtrace()
    }

    /// Whether the JVM has made it at this frame of a walk, where it may come to throw without making one.
    pub fn may_be_omitted(&self, walk: &SyncWalk<'_>, frame: HostFrame) -> bool {
        !HAS_EXCEPTION_EVENT.load(Ordering::Relaxed) && walk.may_throw_fast(frame)
    }

    /// Calls `visit` with the cause that it was given.
    pub fn with_cause<T>(&self, visit: impl FnOnce(&NewThrowable<'_>) -> T) -> Option<T> {
        let env = self.current.env;
        // SAFETY: the hook passes a `Throwable`.
        let cause = unsafe { env.object_field(self.object, self.fields.cause) };
        Self::of(
            &self.current,
            cause.filter(|it| !env.same(it.get(), self.object))?.get(),
            None,
            self.point,
            visit,
        )
    }

    /// Calls `visit` with each of its causes and suppressed throwables, and theirs.
    pub fn for_each_companion(&self, mut visit: impl FnMut(&NewThrowable<'_>)) {
        let (CurrentThread { jvm, env, .. }, fields) = (self.current, self.fields);
        let getters = Getters { context: jvm.heap, fields, env, met_empty_field: Cell::new(false) };
        env.ensure_local_capacity(2 * MAX_COMPANIONS);
        let (mut all, mut next): (Vec<Local<'_>>, _) =
            (env.local(self.object).into_iter().collect(), 0);
        while let Some(object) = all.get(next).and_then(|it| env.local(it.get())) {
            next += 1;
            let cause = getters
                .cause(object.get(), has_room_for_java() && getters.is_computed(object.get()));
            // SAFETY: it is a `Throwable`.
            let list = unsafe { env.object_field(object.get(), fields.suppressed) };
            let suppressed = list
                .filter(|list| env.is_instance(list.get(), fields.array_list))
                .and_then(|list| {
                    let heap = JniHeap::new(jvm.heap, env);
                    let Contents::Elements(all, _) =
                        stackglot_eval::contents(&heap, &heap.object(list.get())?, MAX_COMPANIONS)?
                    else {
                        return None;
                    };
                    let all = all
                        .into_iter()
                        .filter_map(Value::into_object)
                        .filter(|it| heap.is_instance(it, "java.lang.Throwable"));
                    Some(all.filter_map(|it| env.local(it.get())).collect::<Vec<_>>())
                });
            for found in cause.into_iter().chain(suppressed.into_iter().flatten()) {
                if all.len() <= MAX_COMPANIONS
                    && !all.iter().any(|known| env.same(known.get(), found.get()))
                {
                    Self::of(&self.current, found.get(), None, self.point, &mut visit);
                    all.push(found);
                }
            }
        }
    }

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
            message: messages.then(message).flatten(),
            cause: self.cause_of(cause, messages, &[effects, &[effect]].concat()),
            ..Exception::of(jvm.jvmti.class_name(env.class_of(cause)?.get()).ok()?.into())
        }))
    }

    /// The throwable, for later.
    pub fn soft(&self) -> Option<SoftObject> {
        SoftObject::new(self.current.jvm.heap, self.fields, self.current.env, self.object)
    }

    /// The throwable, for as long as the JVM keeps a soft reference that is not used.
    pub fn ageing(&self) -> Option<SoftObject> {
        SoftObject::ageing(self.current.jvm.heap, self.fields, self.current.env, self.object)
    }

    /// A reader of the heap, and the throwable as an object of it.
    pub fn heap(&self) -> Option<(JniHeap<'a>, HeapObject<'a>)> {
        self.current.heap_with(self.object)
    }
}
