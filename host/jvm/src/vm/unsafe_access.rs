//! Reads the parts of objects that JNI does not show, through the JDK's own `Unsafe`, whose methods
//! the collector waits for.

use crate::jni::{Env, Global, JavaMethod, Object, jvalue};
use crate::vm_structs::VMStructs;
use stackglot_plan::Value;
use std::ptr::null_mut;
use std::sync::OnceLock;

pub(crate) struct UnsafeAccess {
    /// The one `Unsafe`.
    instance: Global,
    get_long: JavaMethod,
    copy: JavaMethod,
    /// Where a `Class` points to the JVM's own `Klass`, and where that says how its objects are laid out.
    klass: i64,
    layout: usize,
    chunk_header: OnceLock<usize>,
}

impl UnsafeAccess {
    pub(crate) fn find(env: Env<'_>, vm: &VMStructs) -> Option<Self> {
        let class = env.boot_class(c"jdk/internal/misc/Unsafe").ok()?;
        let method = |name, descriptor| env.method_id(class.get(), name, descriptor).ok();
        let instance = env
            .static_field(class.get(), c"theUnsafe", c"Ljdk/internal/misc/Unsafe;")
            .ok()?
            .into_object()?;
        Some(Self {
            instance: Global::new(env, instance.get())?,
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
        let arguments = [class.argument(), jvalue { j: self.klass }];
        // SAFETY: the JVM has given the offset.
        let klass = match unsafe { env.invoke(self.instance.get(), self.get_long, &arguments) } {
            Ok(Value::Int(klass)) if klass != 0 => klass as usize,
            _ => return None,
        };
        // SAFETY: the reference keeps the `Klass` alive.
        Some((klass, unsafe { *((klass + self.layout) as *const i32) }))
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
            chunk.argument(),
            jvalue { j: (header + first * 8) as i64 },
            jvalue { l: null_mut() },
            jvalue { j: words.as_mut_ptr() as i64 },
            jvalue { j: size_of_val(words) as i64 },
        ];
        // SAFETY: by the contract; the stack follows the fields.
        unsafe { env.invoke(self.instance.get(), self.copy, &arguments) }.ok().map(drop)
    }
}

/// In bytes, from a layout helper.
pub(crate) fn instance_size(layout: i32) -> usize {
    layout.cast_unsigned() as usize & !7
}
