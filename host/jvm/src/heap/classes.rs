//! Classes and their fields by name, for evaluating getters. Nothing is loaded or initialised.

use super::{HeapObject, JniHeap};
use stackglot_eval::Classes;
use stackglot_plan::{Heap, Value};
use std::ffi::CString;
use std::sync::Arc;

const MAX_LOADERS: usize = 16;

impl<'a> Classes for JniHeap<'a> {
    fn class_of(&self, object: &HeapObject<'a>) -> Option<HeapObject<'a>> {
        Some(self.adopt(self.env.class_of(object.get())?, false))
    }

    fn name_of(&self, class: &HeapObject<'a>) -> Option<String> {
        self.context.vm.jvmti.class_name(class.get()).ok()
    }

    /// A loader that has not been asked for it yet is taken to ask its parent.
    fn find_class(&self, name: &str, beside: &HeapObject<'a>) -> Option<HeapObject<'a>> {
        let (env, name) = (self.env, self.env.string(name)?);
        let own = self.context.vm.jvmti.class_loader(env, beside.get());
        // SAFETY: each is a loader.
        let parent = |it: &crate::Local<'a>| unsafe {
            env.declared_field(
                it.get(),
                c"java/lang/ClassLoader",
                c"parent",
                c"Ljava/lang/ClassLoader;",
            )
        };
        let loaders = std::iter::successors(own, parent).take(MAX_LOADERS).map(Some);
        let found = loaders.chain([None]).find_map(|loader| {
            // SAFETY: it is a loader or none, and the name is a string.
            let found = unsafe { env.loaded_class(loader.as_ref().map(|it| it.get()), name.get()) };
            env.checked("find a class", found).ok()
        });
        found.map(|class| self.adopt(class, false))
    }

    fn class_file(&self, class: &HeapObject<'a>) -> Option<Arc<[u8]>> {
        let files = self.context.class_files;
        let version = files.current(self.env, class.get())?;
        self.context.evaluated.get_or_insert_with(Arc::as_ptr(&version).addr(), || version.clone());
        files.file(Some(&version))
    }

    fn is_initialised(&self, class: &HeapObject<'a>) -> bool {
        self.context.vm.jvmti.is_initialised(class.get())
    }

    fn is_assignable(&self, class: &HeapObject<'a>, to: &HeapObject<'a>) -> bool {
        let is_class = |it| self.is_instance(it, "java.lang.Class");
        // SAFETY: both are classes.
        is_class(class) && is_class(to) && unsafe { self.env.is_assignable(class.get(), to.get()) }
    }

    fn field_of(
        &self,
        object: Option<&HeapObject<'a>>,
        class: &HeapObject<'a>,
        field: [&str; 2],
    ) -> Value<HeapObject<'a>> {
        let read = || {
            // JNI would initialise it, or wait for that.
            self.is_initialised(class).then_some(())?;
            let [name, descriptor] = field.map(CString::new);
            let (name, descriptor, kind) = (name.ok()?, descriptor.ok()?, field[1].bytes().next()?);
            let Some(object) = object else {
                return self.env.static_field(class.get(), &name, &descriptor).ok();
            };
            self.is_assignable(&Classes::class_of(self, object)?, class).then_some(())?;
            let id = self.env.field_id(class.get(), &name, &descriptor).ok()?;
            // SAFETY: the field is of a class of the object's, and of that kind.
            Some(unsafe { self.env.field(object.get(), id, kind) })
        };
        read().map_or(Value::Missing, |value| self.wrap(value, false))
    }

    fn null_pointer_message(&self, exception: &HeapObject<'a>) -> Value<HeapObject<'a>> {
        let call = || {
            let class = self
                .env
                .checked(
                    "find a class",
                    self.env.load_boot_class(c"java/lang/NullPointerException"),
                )
                .ok()?;
            let method = self
                .env
                .method_id(class.get(), c"getExtendedNPEMessage", c"()Ljava/lang/String;")
                .ok()?;
            self.is_instance(exception, "java.lang.NullPointerException").then_some(())?;
            // SAFETY: it is a private native method of that class, which takes nothing and reads only the backtrace.
            unsafe { self.env.invoke(exception.get(), method, &[]) }.ok()
        };
        call().map_or(Value::Missing, |value| self.wrap(value, true))
    }
}
