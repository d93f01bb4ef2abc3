//! A throwable or a new object that an agent thread reads a moment later.
//!
//! All of them lie in one array, which is softly reachable, so the JVM lets go of them before it runs out of
//! memory. Storing an element costs far less than making a reference.

use super::ThrowableFields;
use crate::heap::HeapContext;
use crate::jni::{BootClass, Env, FieldId, Global, JavaMethod, Local, Object, Weak};
use crate::{Error, HeapObject, JniHeap};
use arc_swap::ArcSwapOption;
use crossbeam_queue::ArrayQueue;
use stackglot_unwind::release::Release;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// The most objects that are held softly at once, so that a backlog does not burden the collector.
const MAX_HELD: u32 = 4096;
/// For so long after the JVM has let go of them, they are only held weakly.
const RENEWAL_DELAY: Duration = Duration::from_secs(10);
/// In a heap with so many bytes free, it has done so only because none had been held for long.
const AMPLE_ROOM: i64 = 8 << 20;

/// `java.lang.ref.SoftReference`, and the array that is in use.
pub(crate) struct SoftReferences {
    class: BootClass,
    object_class: BootClass,
    constructor: JavaMethod,
    referent: FieldId,
    timestamp: FieldId,
    /// Present where a reference must be kept in use, and cannot be dated ahead.
    clock: Option<FieldId>,
    table: ArcSwapOption<Table>,
}

struct Table {
    /// A `SoftReference` to an `Object[]`.
    soft: Global,
    referent: FieldId,
    free: ArrayQueue<u32>,
    seen_cleared: OnceLock<Instant>,
}

/// An object for later. It is let go if the heap runs short, or while many are waiting.
pub struct SoftObject {
    heap: &'static HeapContext,
    pub(super) fields: &'static ThrowableFields,
    place: Place,
}

enum Place {
    Soft(Arc<Table>, u32),
    /// A `SoftReference` of its own.
    Ageing(Global),
    Weak(Weak),
}

impl Table {
    #[inline]
    fn array<'a>(&self, env: Env<'a>) -> Option<Local<'a>> {
        // SAFETY: the field is of its class.
        unsafe { env.object_field(self.soft.get(), self.referent) }
    }
}

impl SoftReferences {
    pub(crate) fn find(env: Env<'_>, release: Release) -> Result<Self, Error> {
        let class = env.boot_class(c"java/lang/ref/SoftReference")?;
        Ok(Self {
            class,
            object_class: env.boot_class(c"java/lang/Object")?,
            constructor: env.method_id(class.get(), c"<init>", c"(Ljava/lang/Object;)V")?,
            referent: env.field_id(class.get(), c"referent", c"Ljava/lang/Object;")?,
            timestamp: env.field_id(class.get(), c"timestamp", c"J")?,
            clock: match release.keeps_references_dated_ahead() {
                true => None,
                false => Some(env.static_field_id(class.get(), c"clock", c"J")?),
            },
            table: ArcSwapOption::empty(),
        })
    }

    #[inline]
    fn hold(&self, env: Env<'_>, object: Object<'_>) -> Option<Place> {
        let current = self.table.load_full().and_then(|table| Some((table.array(env)?, table)));
        let (array, table) = current.or_else(|| self.renew(env))?;
        let index = table.free.pop()?;
        if let Some(clock) = self.clock {
            // SAFETY: both are `long` fields of that class, the first a static one.
            unsafe {
                env.set_long_field(
                    table.soft.get(),
                    self.timestamp,
                    env.static_long_field(self.class, clock),
                )
            };
        }
        // SAFETY: it is an `Object[]` with an element for each index.
        unsafe { env.store(array.get(), index, Some(object)) };
        Some(Place::Soft(table, index))
    }

    #[cold]
    fn renew<'a>(&self, env: Env<'a>) -> Option<(Local<'a>, Arc<Table>)> {
        // In a full heap this could be the allocation that fails, and the JVM may be set to exit on that.
        if let Some(cleared) = &*self.table.load() {
            let may_have_aged = || self.clock.is_some() && env.heap_room() > Some(AMPLE_ROOM);
            let mut is_news = false;
            let since = cleared.seen_cleared.get_or_init(|| {
                is_news = true;
                Instant::now()
            });
            (since.elapsed() > RENEWAL_DELAY || is_news && may_have_aged()).then_some(())?;
        }
        let array = env
            .checked("make an array", env.new_array(self.object_class, MAX_HELD as usize))
            .ok()?;
        // SAFETY: the constructor and the field are of that class.
        let soft = unsafe {
            let soft = env.new_object(self.class, self.constructor, &[array.get().argument()])?;
            // The collector also clears those that have not been used lately.
            if self.clock.is_none() {
                env.set_long_field(soft.get(), self.timestamp, i64::MAX / 2);
            }
            Global::new(env, soft.get())?
        };
        let free = ArrayQueue::new(MAX_HELD as usize);
        (0..MAX_HELD).try_for_each(|index| free.push(index)).ok()?;
        let table =
            Arc::new(Table { soft, referent: self.referent, free, seen_cleared: OnceLock::new() });
        self.table.store(Some(table.clone()));
        Some((array, table))
    }
}

impl SoftObject {
    #[inline]
    pub(crate) fn new(
        heap: &'static HeapContext,
        fields: &'static ThrowableFields,
        env: Env<'_>,
        object: Object<'_>,
    ) -> Option<Self> {
        let place =
            fields.soft.hold(env, object).or_else(|| Weak::new(env, object).map(Place::Weak))?;
        Some(Self { heap, fields, place })
    }

    /// For one that may never be asked for. The JVM also lets go of it after a while.
    pub(crate) fn ageing(
        heap: &'static HeapContext,
        fields: &'static ThrowableFields,
        env: Env<'_>,
        object: Object<'_>,
    ) -> Option<Self> {
        let SoftReferences { class, constructor, .. } = fields.soft;
        // SAFETY: the constructor is of that class.
        let soft = unsafe { env.new_object(class, constructor, &[object.argument()]) }?;
        Some(Self { heap, fields, place: Place::Ageing(Global::new(env, soft.get())?) })
    }

    /// The object, if it is still there.
    pub fn get<'a>(&self, env: Env<'a>) -> Option<Local<'a>> {
        match &self.place {
            // SAFETY: it is an array of objects.
            Place::Soft(table, index) => unsafe {
                env.object_element(table.array(env)?.get(), *index)
            },
            // SAFETY: the field is of its class.
            Place::Ageing(soft) => unsafe {
                env.object_field(soft.get(), self.fields.soft.referent)
            },
            Place::Weak(weak) => weak.upgrade(env),
        }
    }

    /// Calls `visit` with the object, if it is still there.
    pub(super) fn with<T>(
        &self,
        visit: impl FnOnce(&'static HeapContext, Env<'_>, Local<'_>) -> T,
    ) -> Option<T> {
        self.heap.vm.attached(|env| Some(visit(self.heap, env, self.get(env)?))).ok()?
    }

    /// The same with a reader of the heap.
    pub fn read<T>(
        &self,
        read: impl for<'a> FnOnce(&JniHeap<'a>, &HeapObject<'a>) -> T,
    ) -> Option<T> {
        self.with(|context, env, object| {
            let heap = JniHeap::new(context, env);
            Some(read(&heap, &heap.object(object.get())?))
        })?
    }
}

impl Drop for SoftObject {
    fn drop(&mut self) {
        let Place::Soft(table, index) = &self.place else { return };
        let clear = |env: Env<'_>| {
            // SAFETY: it is an `Object[]` with this index.
            table.array(env).inspect(|array| unsafe { env.store(array.get(), *index, None) });
        };
        self.heap.vm.attached(clear).ok();
        table.free.push(*index).ok();
    }
}
