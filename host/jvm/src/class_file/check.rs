//! The self-checks. What is read of the JDK's own classes must agree with JVMTI, or with what is known of them.

use super::Metaspace;
use super::read::{ReadError, Reader};
use crate::jni::{BootClass, Env};
use crate::jvmti::Jvmti;
use stackglot_classfile::write::{Attribute, ClassFile, Member};
use stackglot_unwind::release::Release;

const ACC_STATIC: u16 = 0x8;
/// The first versions of class files that have these.
const NESTS: u16 = 55;
const SEALED_CLASSES: u16 = 61;
const STRING: &[u8] = b"java/lang/String";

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
    pub(super) fn check_hidden_flag(&self, env: Env<'_>, release: Release) -> bool {
        let (class, hidden, shown) = release.hidden_method_example();
        let klass = env.find_class(class).and_then(|class| self.klass(env, class.get()));
        let reader = self.reader();
        let is_hidden = |name| Some(reader.is_hidden(reader.method_named(klass?, name).ok()?));
        (is_hidden(hidden), is_hidden(shown)) == (Some(true), Some(false))
    }

    /// `String` has instructions and constants of nearly every kind, and so many methods that the
    /// interpreter has rewritten some.
    pub(super) fn check_classes(
        &self,
        jvmti: Jvmti,
        env: Env<'_>,
        mirror: BootClass,
    ) -> Result<(), Mismatch> {
        let reader = self.reader();
        let klass = |class: BootClass| self.klass(env, class.get()).ok_or(Mismatch::In("classes"));
        let read = |class| Ok::<_, Mismatch>(reader.class(klass(class)?)?);
        let named = |name| read(env.boot_class(name)?);
        let string = read(mirror)?;
        compare_with_jvmti(jvmti, mirror, &string)?;

        // Of the rest, JVMTI tells nothing.
        let runnable = named(c"java/lang/Runnable")?;
        if self.layout.klass.nest.is_some() {
            check_annotations(&runnable, &string)?;
            check_nest(&string, &named(c"java/lang/String$CaseInsensitiveComparator")?)?;
        } else {
            check_annotations(&runnable, &named(c"java/lang/Thread")?)?;
            require(string.major_version < NESTS, "nests")?;
        }
        let is_right = match self.layout.klass.permitted_subclasses {
            Some(_) => self.is_permitted(&reader, klass(mirror)?)?,
            None => string.major_version < SEALED_CLASSES,
        };
        require(is_right, "the subclasses of sealed classes")
    }

    /// Whether one of `String`'s interfaces is sealed, and permits it.
    fn is_permitted(&self, reader: &Reader<'_>, string: usize) -> Result<bool, ReadError> {
        let mut is_permitted = false;
        for interface in reader.addresses(string, self.layout.klass.interfaces)? {
            let ClassFile { pool, attributes, .. } = reader.class(interface)?;
            let is_string = |class: &u16| pool.class_name(*class) == Some(STRING);
            is_permitted |= attributes.iter().any(
                |it| matches!(it, Attribute::PermittedSubclasses(all) if all.iter().any(is_string)),
            );
        }
        Ok(is_permitted)
    }
}

fn check_annotations(runnable: &ClassFile, annotated: &ClassFile) -> Result<(), Mismatch> {
    let annotation = first_annotation(runnable, &runnable.attributes);
    require(annotation == Some(b"Ljava/lang/FunctionalInterface;"), "annotations")?;
    let is_known = |field: &Member| {
        let annotation = first_annotation(annotated, &field.attributes).unwrap_or_default();
        match annotated.pool.utf8(field.name) {
            Some(b"value") => annotation.starts_with(b"Ljdk/internal/"),
            Some(b"threadLocalRandomSeed") => annotation.ends_with(b"/Contended;"),
            _ => false,
        }
    };
    require(annotated.fields.iter().any(is_known), "fields' annotations")
}

fn check_nest(string: &ClassFile, member: &ClassFile) -> Result<(), Mismatch> {
    let is_own = |class: &u16| {
        string.pool.class_name(*class).is_some_and(|name| name.starts_with(b"java/lang/String$"))
    };
    let is_nest =
        |it: &Attribute| matches!(it, Attribute::NestMembers(all) if all.iter().all(is_own));
    let is_host = |it: &Attribute| matches!(it, Attribute::NestHost(host) if member.pool.class_name(*host) == Some(STRING));
    require(string.attributes.iter().any(is_nest) && member.attributes.iter().any(is_host), "nests")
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
