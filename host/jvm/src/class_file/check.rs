//! The self-checks. What is read of the JDK's own classes must agree with JVMTI, or with what is known of them.

use super::Metaspace;
use crate::jni::{BootClass, Env};
use crate::jvmti::Jvmti;
use anyhow::Result;
use stackglot_classfile::{ClassFile, MethodInfo, Text, access};
use stackglot_unwind::release::Release;

/// The first versions of class files that have these.
const NESTS: u8 = 55;
const SEALED_CLASSES: u8 = 61;
const STRING: Text<'_> = Text(b"java/lang/String");

fn misplaced(what: &str) -> anyhow::Error {
    anyhow::anyhow!("{what} are not where they should be")
}

fn require(holds: bool, what: &str) -> Result<()> {
    holds.then_some(()).ok_or_else(|| misplaced(what))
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
    ) -> Result<()> {
        let reader = self.reader();
        let klass =
            |class: BootClass| self.klass(env, class.get()).ok_or_else(|| misplaced("classes"));
        let named = |name| anyhow::Ok(reader.class(klass(env.boot_class(name)?)?)?);
        let file = reader.class(klass(mirror)?)?;
        let (string, version) = (parse(&file)?, file[7]);
        require(file[10..].starts_with(&jvmti.constant_pool(mirror.get())?), "constants")?;
        compare_with_jvmti(jvmti, mirror, &string)?;

        // Of the rest, JVMTI tells nothing.
        let runnable = named(c"java/lang/Runnable")?;
        require(
            parse(&runnable)?.annotation("Ljava/lang/FunctionalInterface;").is_some(),
            "annotations",
        )?;
        if self.layout.klass.nest.is_some() {
            check_field(&string, "value", "Ljdk/internal/vm/annotation/Stable;")?;
            let member = named(c"java/lang/String$CaseInsensitiveComparator")?;
            let is_own = |class: &Text<'_>| class.0.starts_with(b"java/lang/String$");
            require(
                string.classes_in("NestMembers").is_some_and(|all| all.iter().all(is_own)),
                "nests",
            )?;
            require(parse(&member)?.class_in("NestHost") == Some(STRING), "nests")?;
        } else {
            let thread = named(c"java/lang/Thread")?;
            check_field(&parse(&thread)?, "threadLocalRandomSeed", "Lsun/misc/Contended;")?;
            require(version < NESTS, "nests")?;
        }

        // One of its interfaces is sealed.
        let mut is_right =
            self.layout.klass.permitted_subclasses.is_none() && version < SEALED_CLASSES;
        for interface in
            reader.addresses(klass(mirror)?, reader.offset("InstanceKlass::_local_interfaces")?)?
        {
            let file = reader.class(interface)?;
            is_right |= parse(&file)?
                .classes_in("PermittedSubclasses")
                .is_some_and(|all| all.contains(&STRING));
        }
        require(is_right, "the subclasses of sealed classes")
    }
}

fn parse(file: &[u8]) -> Result<ClassFile<'_>> {
    ClassFile::parse(file).ok_or_else(|| misplaced("the parts of classes"))
}

fn check_field(class: &ClassFile<'_>, name: &str, annotation: &str) -> Result<()> {
    let field = class.fields.iter().find(|field| field.name.is(name));
    require(
        field.and_then(|it| class.method_annotation(it, annotation)).is_some(),
        "fields' annotations",
    )
}

fn compare_with_jvmti(jvmti: Jvmti, mirror: BootClass, class: &ClassFile<'_>) -> Result<()> {
    let texts =
        |it: &MethodInfo<'_>| [it.name, it.descriptor].map(|text| text.decode().into_owned());
    let fields = class.fields.iter().filter(|field| field.access & access::STATIC == 0).map(texts);
    let expected =
        jvmti.fields(mirror.get(), false)?.into_iter().map(|it| [it.name, it.descriptor]);
    require(fields.eq(expected), "fields")?;

    let methods = jvmti.class_methods(mirror)?;
    require(methods.len() == class.methods.len(), "methods")?;
    for method in methods {
        let (name, descriptor) = jvmti.method_name(method)?;
        let own = class.method(&name, &descriptor).ok_or_else(|| misplaced("methods"))?;
        require(own.access == jvmti.method_access(method)?, "methods' flags")?;
        let (bytecodes, lines) =
            class.code(own).map(|code| (code.bytes, code.lines)).unwrap_or_default();
        require(jvmti.bytecode(method).as_deref() == Some(bytecodes), "bytecodes")?;
        require(*jvmti.method_lines(method) == *lines, "line numbers")?;
    }
    Ok(())
}
