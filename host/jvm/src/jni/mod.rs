//! JNI, behind references that are never null. What Java code throws at the agent is cleared.
//!
//! `calls` goes through the `jni` crate. `raw` has the calls for which the crate is too slow or does too
//! much, and says which.
//!
//! `Env` and `Option<Object>` have the layout of JNI's own types, so a function that the JVM calls takes them
//! as they are.

mod calls;
mod global;
mod object_map;
mod raw;

pub(crate) use ::jni::sys::jvalue;
pub use global::{Global, Weak};

pub use object_map::ObjectMap;
pub(crate) use raw::JavaVm;

use crate::Error;
use ::jni::signature::{JavaType, Primitive};
use jvmti_bindings::sys::jni::{JNIEnv, jobject};
use stackglot_unwind::release::Release;
use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::OnceLock;

/// The most characters of a message or a name. A longer one ends in `…`.
pub(crate) const MAX_TEXT: u32 = 16_384;

/// The current thread's JNI environment, for as long as its local references last.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Env<'a>(*mut JNIEnv, PhantomData<&'a ()>);

/// A borrowed reference to an object, never null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Object<'a>(NonNull<c_void>, PhantomData<&'a ()>);

/// A local reference that is deleted when dropped, so that long reads hold few of them.
pub struct Local<'a>(Env<'a>, NonNull<c_void>);

/// A global reference to a class of the boot loader. It is never deleted.
#[derive(Clone, Copy)]
pub(crate) struct BootClass(&'static Global);

/// A `jfieldID`. It is valid while its class is loaded.
#[derive(Clone, Copy)]
pub(crate) struct FieldId(pub(crate) usize);

/// A `jmethodID`, and what its method returns. It is valid while its class is loaded.
#[derive(Clone, Copy)]
pub(crate) struct JavaMethod {
    pub(crate) id: usize,
    returns: JavaType,
}

/// Like `get_or_init`, for a `make` that calls the JVM, during which no lock may be held. Several
/// threads may run it.
#[inline]
pub(crate) fn get_or_make<T>(cell: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let made = make();
        cell.get_or_init(|| made)
    })
}

impl<'a> Env<'a> {
    /// # Safety
    /// `raw` is the current thread's environment, and the thread stays in this native frame for `'a`.
    #[inline]
    pub unsafe fn from_raw(raw: *mut JNIEnv) -> Self {
        Self(raw, PhantomData)
    }

    #[inline]
    pub(crate) fn raw(self) -> *mut JNIEnv {
        self.0
    }

    /// # Safety
    /// `raw` is null, or a local reference of this frame that nothing else deletes.
    #[inline]
    pub(crate) unsafe fn own(self, raw: jobject) -> Option<Local<'a>> {
        NonNull::new(raw).map(|raw| Local(self, raw))
    }

    /// Turns a pending exception into an error, so that it never reaches the application.
    #[inline]
    pub(crate) fn check(self, what: &'static str) -> Result<(), Error> {
        if !self.has_exception() {
            return Ok(());
        }
        self.clear_exception();
        Err(Error::Jni(what))
    }

    /// The result of a call that leaves its exception pending.
    pub(crate) fn checked<T>(self, what: &'static str, made: Option<T>) -> Result<T, Error> {
        self.check(what)?;
        made.ok_or(Error::Jni(what))
    }

    /// Runs `work` with no exception pending, and then puts back the one that was.
    pub(crate) fn preserving_exception(self, work: impl FnOnce()) {
        // In an event, JDK 17's `-Xcheck:jni` counts the references of the frames around it too.
        self.ensure_local_capacity(64);
        let pending = self.has_exception().then(|| self.take_exception()).flatten();
        work();
        if let Some(pending) = pending {
            // SAFETY: it has been thrown before.
            unsafe { self.throw(pending.get()) };
        }
    }

    /// A class of the boot loader, initialised.
    pub(crate) fn find_class(self, name: &CStr) -> Option<Local<'a>> {
        let class = self.checked("find a class", self.load_boot_class(name)).ok()?;
        // Looking up a method initialises its class, and every class has this one.
        self.method_id(class.get(), c"hashCode", c"()I").ok().map(|_| class)
    }

    pub(crate) fn boot_class(self, name: &CStr) -> Result<BootClass, Error> {
        self.pin_class(self.find_class(name).ok_or(Error::Jni("find a class of the JDK"))?.get())
    }

    /// `class` is of the boot loader.
    pub(crate) fn pin_class(self, class: Object<'_>) -> Result<BootClass, Error> {
        let global = Global::new(self, class).ok_or(Error::Jni("keep a class"))?;
        Ok(BootClass(Box::leak(Box::new(global))))
    }

    /// A reference field that is seldom read.
    ///
    /// # Safety
    /// `object` is an instance of `class`, which is of the boot loader, and `of` is a reference's descriptor.
    pub(crate) unsafe fn declared_field(
        self,
        object: Object<'_>,
        class: &CStr,
        name: &CStr,
        of: &CStr,
    ) -> Option<Local<'a>> {
        let field = self
            .field_id(
                self.checked("find a class", self.load_boot_class(class)).ok()?.get(),
                name,
                of,
            )
            .ok()?;
        // SAFETY: by the contract.
        unsafe { self.object_field(object, field) }
    }

    pub(crate) fn string(self, text: &str) -> Option<Local<'a>> {
        self.checked("make a string", self.new_string(text)).ok()
    }

    /// Appends at most `max` UTF-16 units of a string as UTF-8, and says whether it has more.
    ///
    /// # Safety
    /// `string` is a `java.lang.String`.
    pub(crate) unsafe fn append_text(
        self,
        string: Object<'_>,
        max: u32,
        out: &mut Vec<u8>,
    ) -> bool {
        // SAFETY: by the contract.
        let length = unsafe { self.string_length(string) };
        let count = length.min(max as usize);
        let (mut short, mut long) = ([0; 64], Vec::new());
        let units = short.get_mut(..count).unwrap_or_else(|| {
            long.resize(count, 0);
            &mut long
        });
        // SAFETY: by the contract. The region lies within the string, so this cannot fail.
        unsafe { self.string_region(string, 0, units) }.ok();
        if units.iter().fold(0, |all, unit| all | unit) < 0x80 {
            out.extend(units.iter().map(|unit| *unit as u8));
        } else {
            out.extend(String::from_utf16_lossy(units).bytes());
        }
        count < length
    }

    /// # Safety
    /// `string` is a `java.lang.String`.
    pub(crate) unsafe fn text(self, string: Object<'_>) -> Option<String> {
        let mut text = Vec::new();
        // SAFETY: by the contract.
        if unsafe { self.append_text(string, MAX_TEXT, &mut text) } {
            text.extend("…".bytes());
        }
        String::from_utf8(text).ok()
    }

    /// # Safety
    /// `field` is a `String` field of `object`'s class.
    pub(crate) unsafe fn text_field(self, object: Object<'_>, field: FieldId) -> Option<String> {
        // SAFETY: by the contract.
        unsafe { self.text(self.object_field(object, field)?.get()) }
    }
}

impl Object<'_> {
    /// # Safety
    /// `raw` is null, or a reference that stays valid for the lifetime of the result.
    #[inline]
    pub unsafe fn from_raw(raw: jobject) -> Option<Self> {
        NonNull::new(raw).map(|raw| Self(raw, PhantomData))
    }

    #[inline]
    pub(crate) fn raw(self) -> jobject {
        self.0.as_ptr()
    }

    /// As an argument of a Java method.
    pub(crate) fn argument(self) -> jvalue {
        jvalue { l: self.raw().cast() }
    }
}

impl<'a> Local<'a> {
    /// Leaves it to be freed with its frame.
    #[inline]
    pub(crate) fn leak(self) -> Object<'a> {
        Object(std::mem::ManuallyDrop::new(self).1, PhantomData)
    }

    /// The object.
    #[inline]
    pub fn get(&self) -> Object<'_> {
        Object(self.1, PhantomData)
    }
}

impl BootClass {
    #[inline]
    pub(crate) fn get(self) -> Object<'static> {
        self.0.get()
    }
}

impl FieldId {
    /// Of an instance field, in its object.
    #[inline]
    pub(crate) fn offset(self, release: Release) -> usize {
        let offset = self.0 >> release.field_id_flags();
        // An id that `-Xcheck:jni` can verify has a hash of its class above a short offset.
        if self.0 & 1 == 1 { offset & 0x7f } else { offset }
    }
}

impl JavaMethod {
    /// The agent calls no method that returns any other primitive.
    fn new(id: usize, descriptor: &CStr) -> Result<Self, Error> {
        let returns = match descriptor.to_bytes() {
            [.., b')', b'V'] => JavaType::Primitive(Primitive::Void),
            [.., b')', b'Z'] => JavaType::Primitive(Primitive::Boolean),
            [.., b')', b'I'] => JavaType::Primitive(Primitive::Int),
            [.., b')', b'J'] => JavaType::Primitive(Primitive::Long),
            [.., b')', _] => return Err(Error::Jni("call a method of that type")),
            _ => JavaType::Object,
        };
        Ok(Self { id, returns })
    }
}
