//! Reads the parts of objects that JNI does not show, through the JDK's own `Unsafe`, whose methods
//! the collector waits for.

use crate::jni::{BootClass, Env, Object, jni};
use crate::vm_structs::VMStructs;
use jvmti_bindings::sys::jni::{jmethodID, jvalue};
use std::ffi::CStr;
use std::ptr::null_mut;
use std::sync::OnceLock;

pub(crate) struct Peek {
    /// The one `Unsafe`.
    instance: BootClass,
    pub(crate) get_long: usize,
    copy: usize,
    /// Where a `Class` points to the JVM's own `Klass`, and where that says how its objects are laid out.
    klass: i64,
    layout: usize,
    chunk_header: OnceLock<usize>,
}

impl Peek {
    pub(crate) fn find(env: Env<'_>, vm: &VMStructs) -> Option<Self> {
        let class = env.boot_class(c"jdk/internal/misc/Unsafe").ok()?.get().raw();
        let method = |name: &CStr, descriptor: &CStr| {
            // SAFETY: the class is live, and both names are C strings.
            let id = unsafe { jni!(env, GetMethodID, class, name.as_ptr(), descriptor.as_ptr()) };
            env.check("find a method").ok().map(|()| id as usize)
        };
        // SAFETY: likewise, and the field is a static reference, read into a new local one.
        let instance = unsafe {
            let field = jni!(
                env,
                GetStaticFieldID,
                class,
                c"theUnsafe".as_ptr(),
                c"Ljdk/internal/misc/Unsafe;".as_ptr()
            );
            env.check("find a field").ok()?;
            env.own(jni!(env, GetStaticObjectField, class, field))?
        };
        Some(Self {
            instance: env.keep(instance.get()).ok()?,
            get_long: method(c"getLong", c"(Ljava/lang/Object;J)J")?,
            copy: method(c"copyMemory0", c"(Ljava/lang/Object;JLjava/lang/Object;JJ)V")?,
            // SAFETY: it is an `int`.
            klass: unsafe { vm.value::<i32>("java_lang_Class::_klass_offset") }.ok()?.into(),
            layout: vm.get("Klass::_layout_helper").ok()?,
            chunk_header: OnceLock::new(),
        })
    }

    /// The address of the class's `Klass`, and that one's "layout helper": the size of an instance or,
    /// if negative, the form of an array.
    ///
    /// # Safety
    /// `class` is a `java.lang.Class`.
    pub(crate) unsafe fn klass(&self, env: Env<'_>, class: Object<'_>) -> Option<(usize, i32)> {
        let arguments = [jvalue { l: class.raw() }, jvalue { j: self.klass }];
        // SAFETY: the JVM has given the offset. The reference keeps the `Klass` alive.
        unsafe {
            let klass = jni!(
                env,
                CallLongMethodA,
                self.instance.get().raw(),
                self.get_long as jmethodID,
                arguments.as_ptr()
            ) as usize;
            env.check("call a method").ok().filter(|()| klass != 0)?;
            Some((klass, *((klass + self.layout) as *const i32)))
        }
    }

    /// Copies a chunk's stack, from this word on.
    ///
    /// # Safety
    /// `chunk` is a `StackChunk` that has so many words.
    pub(crate) unsafe fn copy_stack(
        &self,
        env: Env<'_>,
        chunk: Object<'_>,
        first: usize,
        words: &mut [usize],
    ) -> Option<()> {
        let header = match self.chunk_header.get() {
            Some(header) => *header,
            None => {
                // SAFETY: it is the class of an object.
                let (_, layout) = unsafe { self.klass(env, env.class_of(chunk)?.get()) }?;
                *self.chunk_header.get_or_init(|| instance_size(layout))
            }
        };
        let arguments = [
            jvalue { l: chunk.raw() },
            jvalue { j: (header + first * 8) as i64 },
            jvalue { l: null_mut() },
            jvalue { j: words.as_mut_ptr() as i64 },
            jvalue { j: size_of_val(words) as i64 },
        ];
        // SAFETY: by the contract; the stack follows the fields.
        unsafe {
            jni!(
                env,
                CallVoidMethodA,
                self.instance.get().raw(),
                self.copy as jmethodID,
                arguments.as_ptr()
            )
        };
        env.check("call a method").ok()
    }
}

/// In bytes, from a layout helper.
pub(crate) fn instance_size(layout: i32) -> usize {
    layout.cast_unsigned() as usize & !7
}
