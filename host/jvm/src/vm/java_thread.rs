//! What a `Thread` object says of itself.

use crate::jni::{BootClass, Env, FieldId, Local, Object, get_or_make};
use crate::{Error, Jvmti};
use stackglot_model::Thread;
use stackglot_unwind::release::Release;
use std::ffi::CStr;
use std::sync::OnceLock;

/// The name that the agent's threads have while they are attached to the JVM.
pub(crate) const AGENT_THREAD: &CStr = c"stackglot";

pub(crate) struct ThreadFields {
    class: BootClass,
    name: FieldId,
    id: FieldId,
    /// The address of a platform thread's `JavaThread`.
    pub(crate) address: Option<FieldId>,
    continuation: Option<FieldId>,
    virtual_class: Option<BootClass>,
    /// Looked up in the first virtual thread, since initialising their class starts a scheduler.
    carrier: OnceLock<Option<FieldId>>,
}

/// A `java.lang.Thread`.
#[derive(Clone, Copy)]
pub struct JavaThread<'a> {
    fields: &'static ThreadFields,
    env: Env<'a>,
    /// The `Thread`.
    pub object: Object<'a>,
}

impl ThreadFields {
    pub(crate) fn find(env: Env<'_>, release: Release) -> Result<Self, Error> {
        let thread = env.boot_class(c"java/lang/Thread")?;
        let has_virtual = release.has_virtual_threads();
        Ok(Self {
            class: thread,
            name: env.field_id(thread.get(), c"name", c"Ljava/lang/String;")?,
            id: env.field_id(thread.get(), c"tid", c"J")?,
            address: env.field_id(thread.get(), c"eetop", c"J").ok(),
            continuation: has_virtual
                .then(|| {
                    env.field_id(thread.get(), c"cont", c"Ljdk/internal/vm/Continuation;").ok()
                })
                .flatten(),
            virtual_class: has_virtual
                .then(|| env.boot_class(c"java/lang/BaseVirtualThread").ok())
                .flatten(),
            carrier: OnceLock::new(),
        })
    }

    pub(crate) fn has_virtual(&self) -> bool {
        self.virtual_class.is_some()
    }

    /// `None` if it is no thread.
    pub(crate) fn checked<'a>(
        &'static self,
        env: Env<'a>,
        object: Object<'a>,
    ) -> Option<JavaThread<'a>> {
        env.is_instance(object, self.class).then_some(JavaThread { fields: self, env, object })
    }

    /// # Safety
    /// `object` is a `Thread`.
    #[inline]
    pub(crate) unsafe fn of<'a>(&'static self, env: Env<'a>, object: Object<'a>) -> JavaThread<'a> {
        JavaThread { fields: self, env, object }
    }
}

impl<'a> JavaThread<'a> {
    /// Empty if it has none.
    pub fn name(self) -> String {
        // SAFETY: a thread's name is a `String`.
        unsafe { self.env.text_field(self.object, self.fields.name) }.unwrap_or_default()
    }

    /// Whether the agent has attached it.
    pub fn is_the_agents(self) -> bool {
        self.name().as_bytes() == AGENT_THREAD.to_bytes()
    }

    /// As `Thread.threadId` gives it.
    #[inline]
    pub fn id(self) -> i64 {
        // SAFETY: it is a `long` field of `Thread`.
        unsafe { self.env.long_field(self.object, self.fields.id) }
    }

    /// As `Thread.isVirtual` gives it.
    #[inline]
    pub fn is_virtual(self) -> bool {
        self.fields.virtual_class.is_some_and(|class| self.env.is_instance(self.object, class))
    }

    /// The thread, but for its name and state.
    pub fn identity(self) -> Thread {
        let is_virtual = self.is_virtual();
        let carrier =
            is_virtual.then(|| self.on_carrier(|carrier| carrier.name().into())).flatten();
        Thread { id: self.id(), is_virtual, carrier, ..Thread::default() }
    }

    /// Its `JavaThread`, unless it is virtual, has not started or has ended.
    pub fn address(self) -> Option<usize> {
        // SAFETY: it is a `long` field of `Thread`.
        Some(unsafe { self.env.long_field(self.object, self.fields.address?) } as usize)
            .filter(|address| *address != 0)
    }

    /// Whether it belongs to the scheduler of virtual threads.
    pub fn is_carrier(self, jvmti: Jvmti) -> bool {
        let class_name = || jvmti.class_name(self.env.class_of(self.object)?.get()).ok();
        self.fields.has_virtual()
            && class_name().is_some_and(|name| name == "jdk.internal.misc.CarrierThread")
    }

    /// Whether it is a platform thread that is running a virtual one.
    pub fn is_carrying(self) -> bool {
        // SAFETY: it is a reference field of `Thread`.
        self.fields
            .continuation
            .is_some_and(|field| unsafe { self.env.object_field(self.object, field) }.is_some())
    }

    /// Calls `visit` with the platform thread that this virtual one is mounted on.
    pub fn on_carrier<T>(self, visit: impl FnOnce(JavaThread<'_>) -> T) -> Option<T> {
        let carrier = self.carrier()?;
        Some(visit(JavaThread { object: carrier.get(), ..self }))
    }

    fn carrier(self) -> Option<Local<'a>> {
        self.is_virtual().then_some(())?;
        let field = get_or_make(&self.fields.carrier, || {
            let class = self.env.class_of(self.object)?;
            self.env.field_id(class.get(), c"carrierThread", c"Ljava/lang/Thread;").ok()
        });
        // SAFETY: all the virtual threads of one JVM are of one class, whose field this is.
        unsafe { self.env.object_field(self.object, (*field)?) }
    }
}
