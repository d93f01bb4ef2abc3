//! The self-checks. What is read of the JDK's own classes must agree with JVMTI, or with what is known of them.

use super::Metaspace;
use super::read::{ReadError, Reader};
use crate::jni::{BootClass, Env};
use crate::jvmti::Jvmti;
use stackglot_classfile::{Attribute, ClassFile, Member};

const ACC_STATIC: u16 = 0x8;

/// What disagrees.
#[derive(Debug, thiserror::Error)]
pub(super) enum Mismatch {
    #[error("{0} are not where they should be")]
    In(&'static str),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Jvm(#[from] crate::Error),
}

fn require(holds: bool, what: &'static str) -> Result<(), Mismatch> {
    if holds { Ok(()) } else { Err(Mismatch::In(what)) }
}

impl Metaspace {
    /// Whether the flag for `@Hidden` is set on a method that has that, and clear on one that has not.
    pub(super) fn check_hidden_flag(&self, env: Env<'_>) -> bool {
        let (class, hidden, shown) = match self.layout.method.own_flags {
            Some(_) => (c"java/security/AccessController", "executePrivileged", "checkPermission"),
            None => (c"java/lang/Thread", "runWith", "getName"),
        };
        let klass = env.find_class(class).and_then(|class| self.klass(env, class.get()));
        let reader = self.reader();
        let is_hidden = |name| reader.is_hidden(reader.method_named(klass?, name).ok()?).ok();
        (is_hidden(hidden), is_hidden(shown)) == (Some(true), Some(false))
    }

    /// `String` has instructions and constants of nearly every kind, and so many methods that the
    /// interpreter has rewritten some.
    pub(super) fn check_classes(&self, jvmti: Jvmti, env: Env<'_>) -> Result<(), Mismatch> {
        let (mirror, reader) = (self.string.get(), self.reader());
        let klass = self.klass(env, mirror).ok_or(Mismatch::In("classes"))?;
        let string = reader.class(klass)?;
        compare_with_jvmti(jvmti, self.string, &string)?;
        self.check_attributes(&reader, klass, &string)?;

        let runnable = self.klass(env, self.runnable.get()).ok_or(Mismatch::In("classes"))?;
        let runnable = reader.class(runnable)?;
        let annotation = first_annotation(&runnable, &runnable.attributes);
        require(annotation == Some(b"Ljava/lang/FunctionalInterface;"), "annotations")
    }

    /// Those of which JVMTI tells nothing.
    fn check_attributes(
        &self,
        reader: &Reader<'_>,
        klass: usize,
        string: &ClassFile,
    ) -> Result<(), Mismatch> {
        let (layout, pool) = (&self.layout.klass, &string.pool);
        let value = string.fields.iter().find(|field| pool.utf8(field.name) == Some(b"value"));
        let annotation = value.and_then(|field| first_annotation(string, &field.attributes));
        require(
            annotation.is_some_and(|name| name.starts_with(b"Ljdk/internal/")),
            "fields' annotations",
        )?;

        // The index of the nest's host, which `String` has none of, lies beside that of the class itself.
        let own_name = pool.class_name(reader.field(klass, layout.this_class_index)?);
        require(own_name == Some(b"java/lang/String"), "nests")?;
        let is_own = |class: &u16| {
            pool.class_name(*class).is_some_and(|name| name.starts_with(b"java/lang/String$"))
        };
        let is_nest =
            |it: &Attribute| matches!(it, Attribute::NestMembers(all) if all.iter().all(is_own));
        require(string.attributes.iter().any(is_nest), "nests")?;

        let mut is_permitted = false;
        for interface in reader.addresses(klass, layout.interfaces)? {
            let ClassFile { pool, attributes, .. } = reader.class(interface)?;
            let is_string = |class: &u16| pool.class_name(*class) == own_name;
            is_permitted |= attributes.iter().any(
                |it| matches!(it, Attribute::PermittedSubclasses(all) if all.iter().any(is_string)),
            );
        }
        require(is_permitted, "the subclasses of sealed classes")
    }
}

fn compare_with_jvmti(jvmti: Jvmti, boot: BootClass, class: &ClassFile) -> Result<(), Mismatch> {
    let (mirror, pool) = (boot.get(), &class.pool);
    require(pool.encode().ok() == Some(jvmti.constant_pool(mirror)?), "constants")?;
    let is_named = |member: &Member, name: &str, descriptor: &str| {
        pool.utf8(member.name) == Some(name.as_bytes())
            && pool.utf8(member.descriptor) == Some(descriptor.as_bytes())
    };

    let mut fields = class.fields.iter().filter(|field| field.access_flags & ACC_STATIC == 0);
    for field in jvmti.instance_fields(mirror)? {
        require(
            fields.next().is_some_and(|own| is_named(own, &field.name, &field.descriptor)),
            "fields",
        )?;
    }
    require(fields.next().is_none(), "fields")?;

    let methods = jvmti.class_methods(boot)?;
    require(methods.len() == class.methods.len(), "methods")?;
    for method in methods {
        let (name, descriptor) = jvmti.method_name(method)?;
        let own = class.methods.iter().find(|own| is_named(own, &name, &descriptor));
        let own = own.ok_or(Mismatch::In("methods"))?;
        require(own.access_flags == jvmti.method_access(method)?, "methods' flags")?;
        let (bytecodes, lines) =
            own.code().map(|code| (&*code.bytecodes, code.lines())).unwrap_or_default();
        require(jvmti.bytecode(method).as_deref() == Some(bytecodes), "bytecodes")?;
        require(*jvmti.method_lines(method) == *lines, "line numbers")?;
    }
    Ok(())
}

/// Its type's descriptor.
fn first_annotation<'a>(class: &'a ClassFile, attributes: &[Attribute]) -> Option<&'a [u8]> {
    attributes.iter().find_map(|attribute| {
        let Attribute::RuntimeVisibleAnnotations(bytes) = attribute else { return None };
        class.pool.utf8(u16::from_be_bytes(*bytes.get(2..)?.first_chunk()?))
    })
}
