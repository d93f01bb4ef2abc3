//! What JVMTI says of classes.

use super::{Capabilities, Jvmti, source_map};
use crate::Error;
use crate::jni::{Env, FieldId, Local, Object};
use foldhash::fast::FixedState;
use stackglot_classfile::access;
use stackglot_model::Method;
use std::ffi::CStr;
use std::hash::BuildHasher;
use std::ptr::null_mut;
use std::sync::Arc;

/// An instance field, as its class declares it.
pub(crate) struct DeclaredField {
    pub(crate) id: FieldId,
    pub(crate) name: String,
    pub(crate) descriptor: String,
}

impl Jvmti {
    /// The name that `Class.getName` gives.
    pub(crate) fn class_name(self, class: Object<'_>) -> Result<String, Error> {
        let signature = self.with_signature(class, super::decode)?;
        let plain = signature.strip_prefix('L').and_then(|name| name.strip_suffix(';'));
        // A hidden class has a dot where its name has a slash.
        let swap = |c| match c {
            '/' => '.',
            '.' => '/',
            other => other,
        };
        Ok(plain.unwrap_or(&signature).chars().map(swap).collect())
    }

    #[inline]
    fn with_signature<T>(
        self,
        class: Object<'_>,
        visit: impl FnOnce(&CStr) -> T,
    ) -> Result<T, Error> {
        let mut signature = null_mut();
        // SAFETY: on success the call has allocated the string.
        unsafe {
            jvmti!(self, GetClassSignature, class.raw(), &mut signature, null_mut())?;
            let result = visit(CStr::from_ptr(signature));
            jvmti!(self, Deallocate, signature.cast()).map(|()| result)
        }
    }

    /// Calls `visit` with a class and each of its superclasses, nearest first, and gives their names.
    pub(crate) fn superclasses(
        self,
        env: Env<'_>,
        class: Object<'_>,
        mut visit: impl FnMut(Object<'_>, &str) -> Result<(), Error>,
    ) -> Result<Vec<Arc<str>>, Error> {
        let (mut names, mut current) = (Vec::new(), env.local(class));
        while let Some(class) = current {
            let name = self.class_name(class.get())?;
            visit(class.get(), &name)?;
            names.push(name.into());
            // SAFETY: JVMTI has just accepted it as a class.
            current = unsafe { env.superclass(class.get()) };
        }
        Ok(names)
    }

    /// What a class's methods have in common, as a method with no name.
    pub(crate) fn describe_class(self, env: Env<'_>, class: Object<'_>) -> Option<Method> {
        let name = self.class_name(class).ok()?;
        // SAFETY: JVMTI has just accepted it as a class.
        let superclass = unsafe { env.superclass(class) };
        Some(Method {
            class: name.into(),
            superclass: superclass.and_then(|it| self.class_name(it.get()).ok()).map(Arc::from),
            file: self.source_file(class).map(Arc::from),
            stratum: self.stratum(class).map(Arc::from),
            location: self.location(env, class).map(Arc::from),
            ..Method::default()
        })
    }

    /// The path of the class's `CodeSource`, read from fields so that no Java code runs.
    fn location(self, env: Env<'_>, class: Object<'_>) -> Option<String> {
        if self.class_loader(env, class).is_none() {
            return Some("jrt:".to_owned());
        }
        // SAFETY: JVMTI has accepted it as a class, and each field is of the class that its object was declared as.
        unsafe {
            let domain = env.protection_domain(class)?;
            let source = env.declared_field(
                domain.get(),
                c"java/security/ProtectionDomain",
                c"codesource",
                c"Ljava/security/CodeSource;",
            )?;
            let url = env.declared_field(
                source.get(),
                c"java/security/CodeSource",
                c"location",
                c"Ljava/net/URL;",
            )?;
            let text = |name| {
                env.text(
                    env.declared_field(url.get(), c"java/net/URL", name, c"Ljava/lang/String;")?
                        .get(),
                )
            };
            text(c"path").map(|path| {
                if text(c"protocol").is_some_and(|it| it == "jrt") {
                    format!("jrt:{path}")
                } else {
                    path
                }
            })
        }
    }

    /// A system property, as the JVM was started with it.
    pub(crate) fn property(self, name: &CStr) -> Option<String> {
        // SAFETY: on success the call has allocated the string.
        Some(unsafe { self.take_text(jvmti_get!(self, GetSystemProperty, name.as_ptr()).ok()?) })
    }

    pub(crate) fn source_file(self, class: Object<'_>) -> Option<String> {
        // SAFETY: on success the call has allocated the string.
        Some(unsafe { self.take_text(jvmti_get!(self, GetSourceFileName, class.raw()).ok()?) })
    }

    /// The default stratum of the class's source map.
    pub(crate) fn stratum(self, class: Object<'_>) -> Option<String> {
        // SAFETY: on success the call has allocated the string.
        let map =
            unsafe { self.take_text(jvmti_get!(self, GetSourceDebugExtension, class.raw()).ok()?) };
        source_map::stratum(map.as_bytes()).map(str::to_owned)
    }

    /// The loaded class of this name that has the same defining loader as `class`.
    pub(crate) fn sibling_class<'a>(
        self,
        env: Env<'a>,
        class: Object<'_>,
        name: &str,
    ) -> Option<Local<'a>> {
        if self.class_name(class).ok()? == name {
            return env.local(class);
        }
        let loader = self.class_loader(env, class)?;
        // SAFETY: the call gives new local references.
        let visible = unsafe {
            Self::own_all(env, jvmti_array!(self, GetClassLoaderClasses, loader.get().raw()).ok()?)
        };
        let named =
            visible.into_iter().find(|c| self.class_name(c.get()).is_ok_and(|n| n == name))?;
        env.same(self.class_loader(env, named.get())?.get(), loader.get()).then_some(named)
    }

    /// `None` for the JVM's own loader.
    pub(crate) fn class_loader<'a>(self, env: Env<'a>, class: Object<'_>) -> Option<Local<'a>> {
        // SAFETY: the result is null or a new local reference.
        unsafe { env.own(jvmti_get!(self, GetClassLoader, class.raw()).ok()?) }
    }

    /// Whether it is a class or an interface, and not an array, a primitive type or some other object.
    pub(crate) fn has_class_file(self, class: Object<'_>) -> bool {
        const ARRAY_OR_PRIMITIVE: i32 = 16 | 32;
        self.class_status(class).is_ok_and(|status| status & ARRAY_OR_PRIMITIVE == 0)
    }

    /// Its entries, as a class file has them.
    pub(crate) fn constant_pool(self, class: Object<'_>) -> Result<Vec<u8>, Error> {
        self.set_capability(Capabilities::set_can_get_constant_pool, true)?;
        // SAFETY: the call also writes a count of entries.
        unsafe { jvmti_array!(self, GetConstantPool, class.raw(), &mut 0) }
    }

    pub(crate) fn fields(
        self,
        class: Object<'_>,
        are_static: bool,
    ) -> Result<Vec<DeclaredField>, Error> {
        // SAFETY: it takes a reference.
        let ids = unsafe { jvmti_array!(self, GetClassFields, class.raw()) }?;
        let mut fields = Vec::new();
        for id in ids {
            let (class, mut name, mut descriptor) = (class.raw(), null_mut(), null_mut());
            // SAFETY: `id` is a field of `class`; on success the second call has allocated both strings.
            let (name, descriptor) = unsafe {
                if (jvmti_get!(self, GetFieldModifiers, class, id)? & i32::from(access::STATIC)
                    != 0)
                    != are_static
                {
                    continue;
                }
                jvmti!(self, GetFieldName, class, id, &mut name, &mut descriptor, null_mut())?;
                (self.take_text(name), self.take_text(descriptor))
            };
            fields.push(DeclaredField { id: FieldId(id as usize), name, descriptor });
        }
        Ok(fields)
    }

    pub(crate) fn loaded_classes(self, env: Env<'_>) -> Result<Vec<Local<'_>>, Error> {
        // SAFETY: the call gives new local references.
        Ok(unsafe { Self::own_all(env, jvmti_array!(self, GetLoadedClasses)?) })
    }

    /// Those of this name, in any loader, whose static initialiser has finished.
    pub(crate) fn initialised_classes<'a>(self, env: Env<'a>, name: &str) -> Vec<Local<'a>> {
        let mut all = self.loaded_classes(env).unwrap_or_default();
        all.retain(|it| self.class_name(it.get()).is_ok_and(|its| its == name));
        all.retain(|it| self.is_initialised(it.get()));
        all
    }

    /// Whether it is a class whose static initialiser has finished.
    pub(crate) fn is_initialised(self, class: Object<'_>) -> bool {
        const INITIALIZED: i32 = 4;
        self.class_status(class).is_ok_and(|status| status & INITIALIZED != 0)
    }

    fn class_status(self, class: Object<'_>) -> Result<i32, Error> {
        // SAFETY: the call writes one integer.
        unsafe { jvmti_get!(self, GetClassStatus, class.raw()) }
    }

    pub(crate) fn retransform(self, class: Object<'_>) -> Result<(), Error> {
        // SAFETY: the call reads one live reference.
        unsafe { jvmti!(self, RetransformClasses, 1, &class.raw()) }
    }

    /// Of a class's name. Its identity hash would shift the ones that the application sees.
    #[inline]
    pub(crate) fn name_hash(self, class: Object<'_>) -> Result<u32, Error> {
        self.with_signature(class, |it| FixedState::default().hash_one(it.to_bytes()) as u32)
    }
}
