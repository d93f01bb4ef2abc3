//! The calls that go through the `jni` crate: Java methods, constructors, static fields and the like.
//!
//! Only its `_unchecked` forms are used. The others look up classes through the application's loaders.

use super::{BootClass, Env, FieldId, JavaMethod, Local, Object, jvalue};
use crate::Error;
use ::jni::ids::{JMethodID, JStaticFieldID, JStaticMethodID};
use ::jni::objects::{JClass, JObject, JThrowable};
use ::jni::signature::JavaType;
use ::jni::{AttachGuard, JValue, JValueOwned};
use stackglot_plan::Value;
use std::ffi::{CStr, c_void};
use std::ptr::NonNull;

type Outcome<'a> = ::jni::errors::Result<JValueOwned<'a>>;

impl<'a> Env<'a> {
    /// Lends `work` the crate's view of this environment.
    fn with_crate<T>(self, work: impl FnOnce(&mut ::jni::Env<'a>) -> T) -> T {
        // SAFETY: it is this thread's. Guards nest as these calls do, and `work` sees only the innermost.
        work(unsafe { AttachGuard::from_unowned(self.raw().cast()) }.borrow_env_mut())
    }

    /// Clears what a call has thrown, or takes over the reference that it has made.
    fn finish(self, what: &'static str, outcome: Outcome<'a>) -> Result<Value<Local<'a>>, Error> {
        let Ok(value) = outcome else {
            self.clear_exception();
            return Err(Error::Jni(what));
        };
        Ok(match value {
            JValueOwned::Object(object) => {
                // SAFETY: it is null or a new local reference.
                unsafe { self.own(object.into_raw().cast()) }.map_or(Value::Null, Value::Object)
            }
            JValueOwned::Bool(value) => Value::Int(value.into()),
            JValueOwned::Int(value) => Value::Int(value.into()),
            JValueOwned::Long(value) => Value::Int(value),
            JValueOwned::Byte(value) => Value::Int(value.into()),
            JValueOwned::Char(value) => Value::Int(value.into()),
            JValueOwned::Short(value) => Value::Int(value.into()),
            JValueOwned::Float(value) => Value::Float(value.into()),
            JValueOwned::Double(value) => Value::Float(value),
            JValueOwned::Void => Value::Missing,
        })
    }

    /// # Safety
    /// `method` is of `object`'s class, and takes `arguments`.
    pub(crate) unsafe fn invoke(
        self,
        object: Object<'_>,
        method: JavaMethod,
        arguments: &[jvalue],
    ) -> Result<Value<Local<'a>>, Error> {
        // SAFETY: by the contract.
        let outcome = self.with_crate(|env| unsafe {
            let object = JObject::from_raw(env, object.raw().cast());
            let id = JMethodID::from_raw(method.id as _);
            env.call_method_unchecked(object, id, method.returns, arguments)
        });
        self.finish("call a method", outcome)
    }

    /// # Safety
    /// `method` is a static one of `class`, and takes `arguments`.
    pub(crate) unsafe fn invoke_static(
        self,
        class: Object<'_>,
        method: JavaMethod,
        arguments: &[jvalue],
    ) -> Result<Value<Local<'a>>, Error> {
        // SAFETY: by the contract.
        let outcome = self.with_crate(|env| unsafe {
            let class = &JClass::from_raw(env, class.raw().cast());
            let id = JStaticMethodID::from_raw(method.id as _);
            env.call_static_method_unchecked(class, id, method.returns, arguments)
        });
        self.finish("call a method", outcome)
    }

    /// # Safety
    /// `constructor` is of `class`, and takes `arguments`.
    pub(crate) unsafe fn new_object(
        self,
        class: BootClass,
        constructor: JavaMethod,
        arguments: &[jvalue],
    ) -> Option<Local<'a>> {
        // SAFETY: by the contract.
        let object = self.with_crate(|env| unsafe {
            let class = &JClass::from_raw(env, class.get().raw().cast());
            env.new_object_unchecked(class, JMethodID::from_raw(constructor.id as _), arguments)
        });
        self.finish("make an object", object.map(Into::into)).ok()?.into_object()
    }

    /// # Safety
    /// `arguments` are those of `descriptor`.
    pub(crate) unsafe fn construct(
        self,
        class: BootClass,
        descriptor: &CStr,
        arguments: &[jvalue],
    ) -> Option<Local<'a>> {
        let constructor = self.method_id(class.get(), c"<init>", descriptor).ok()?;
        // SAFETY: by the contract.
        unsafe { self.new_object(class, constructor, arguments) }
    }

    /// The object that a method returns.
    ///
    /// # Safety
    /// `arguments` are those of `descriptor`.
    pub(crate) unsafe fn call(
        self,
        object: Object<'_>,
        name: &CStr,
        descriptor: &CStr,
        arguments: &[jvalue],
    ) -> Option<Local<'a>> {
        let method = self.method_id(self.class_of(object)?.get(), name, descriptor).ok()?;
        // SAFETY: by the contract; the method was looked up in the object's own class.
        unsafe { self.invoke(object, method, arguments) }.ok()?.into_object()
    }

    /// The same for a static method of a class of the boot loader.
    ///
    /// # Safety
    /// `arguments` are those of `descriptor`.
    pub(crate) unsafe fn call_static(
        self,
        class: &CStr,
        name: &CStr,
        descriptor: &CStr,
        arguments: &[jvalue],
    ) -> Option<Local<'a>> {
        let class = self.find_class(class)?;
        let method = self.static_method_id(class.get(), name, descriptor).ok()?;
        // SAFETY: by the contract.
        unsafe { self.invoke_static(class.get(), method, arguments) }.ok()?.into_object()
    }

    pub(crate) fn static_field(
        self,
        class: Object<'_>,
        name: &CStr,
        descriptor: &CStr,
    ) -> Result<Value<Local<'a>>, Error> {
        let field = self.static_field_id(class, name, descriptor)?;
        let of = match descriptor.to_bytes() {
            [b'L' | b'[', ..] => JavaType::Object,
            _ => descriptor
                .to_string_lossy()
                .parse()
                .map_err(|_| Error::Jni("read a field of that type"))?,
        };
        // SAFETY: it is a static field of that class, and of that type.
        unsafe { self.static_value(class, field, of) }
    }

    /// It does not initialise the class.
    ///
    /// # Safety
    /// It is a static field of that class, and of that type.
    pub(crate) unsafe fn static_value(
        self,
        class: Object<'_>,
        FieldId(field): FieldId,
        of: JavaType,
    ) -> Result<Value<Local<'a>>, Error> {
        // SAFETY: by the contract.
        let value = self.with_crate(|env| unsafe {
            let class = &JClass::from_raw(env, class.raw().cast());
            env.get_static_field_unchecked(class, JStaticFieldID::from_raw(field as _), of)
        });
        self.finish("read a static field", value)
    }

    pub(crate) fn static_field_id(
        self,
        class: Object<'_>,
        name: &CStr,
        descriptor: &CStr,
    ) -> Result<FieldId, Error> {
        self.look_up(|table| table.GetStaticFieldID, class, name, descriptor).map(FieldId)
    }

    pub(crate) fn set_static_flag(
        self,
        class: Object<'_>,
        name: &CStr,
        on: bool,
    ) -> Result<(), Error> {
        let FieldId(field) = self.static_field_id(class, name, c"Z")?;
        // SAFETY: it is a static boolean field of that class.
        let outcome = self.with_crate(|env| unsafe {
            let class = &JClass::from_raw(env, class.raw().cast());
            let id = JStaticFieldID::from_raw(field as _);
            env.set_static_field_unchecked(class, id, JValue::Bool(on))
        });
        outcome.map_err(|_| Error::Jni("set a static field"))
    }

    /// # Safety
    /// `class` is a `java.lang.Class`.
    pub(crate) unsafe fn superclass(self, class: Object<'_>) -> Option<Local<'a>> {
        // SAFETY: by the contract; the result is a new local reference.
        self.with_crate(|env| unsafe {
            let class = JClass::from_raw(env, class.raw().cast());
            self.own(env.get_superclass(class).ok()??.into_raw().cast())
        })
    }

    pub(super) fn new_global(self, object: Object<'_>) -> Option<NonNull<c_void>> {
        self.with_crate(|env| {
            // SAFETY: it is a live reference.
            let object = unsafe { JObject::from_raw(env, object.raw().cast()) };
            NonNull::new(env.new_global_ref(object).ok()?.into_raw().cast())
        })
    }

    #[cold]
    pub(super) fn clear_exception(self) {
        self.with_crate(|env| env.exception_clear());
    }

    /// Clears the pending exception, and gives it.
    #[cold]
    pub(super) fn take_exception(self) -> Option<Local<'a>> {
        let pending = self.with_crate(|env| env.exception_occurred())?;
        self.clear_exception();
        // SAFETY: it is a new local reference.
        unsafe { self.own(pending.into_raw().cast()) }
    }

    /// # Safety
    /// `throwable` is a `Throwable`.
    #[cold]
    pub(super) unsafe fn throw(self, throwable: Object<'_>) {
        // The crate throws nothing while another exception is pending.
        self.clear_exception();
        self.with_crate(|env| {
            // SAFETY: by the contract.
            let throwable = unsafe { JThrowable::from_raw(env, throwable.raw().cast()) };
            // Success is an error too, which says that an exception is now pending.
            env.throw(throwable).ok();
        });
    }
}
