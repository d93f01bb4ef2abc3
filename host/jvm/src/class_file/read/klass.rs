//! An `InstanceKlass`, as a whole class.

use super::bytecodes::Linkage;
use super::{MAX_BYTES, ReadError, Reader, Result, WORD, present};
use stackglot_classfile::write::{Attribute, ClassFile, ConstantPool, Member, TooLarge};

const CLASS_MODIFIERS: u16 = 0x7631;

/// The fields of HotSpot's `Annotations`.
const CLASS_ANNOTATIONS: usize = 0;
const FIELDS_ANNOTATIONS: usize = WORD;
const CLASS_TYPE_ANNOTATIONS: usize = 2 * WORD;
const FIELDS_TYPE_ANNOTATIONS: usize = 3 * WORD;

/// Those of its `RecordComponent`.
const COMPONENT_ANNOTATIONS: usize = 0;
const COMPONENT_TYPE_ANNOTATIONS: usize = WORD;
const COMPONENT_NAME: usize = 2 * WORD;
const COMPONENT_DESCRIPTOR: usize = 2 * WORD + 2;

impl Reader<'_> {
    /// The address of the class's `ConstantPool`. Each redefinition gives it another.
    pub(crate) fn current_pool(&self, klass: usize) -> Result<usize> {
        self.field(klass, self.layout.klass.constants)
    }

    /// Until it is, none of its code can have run.
    pub(crate) fn is_linked(&self, klass: usize) -> Result<bool> {
        Ok(self.field::<usize>(self.current_pool(klass)?, self.layout.pool.cache)? != 0)
    }

    /// With slashes.
    pub(crate) fn class_name(&self, klass: usize) -> Result<Vec<u8>> {
        self.symbol(self.field(klass, self.layout.klass.name)?)
    }

    /// The class as it is now.
    pub(crate) fn class(&self, klass: usize) -> Result<ClassFile> {
        let (layout, address) = (&self.layout.klass, self.current_pool(klass)?);
        let mut pool = self.constants(address)?;
        let cache = || self.field(address, self.layout.pool.cache);
        let linkage = Linkage { klass, pool: address, constants: &pool, cache: cache()? };
        let mut methods = Vec::new();
        for method in self.addresses(klass, layout.methods)? {
            methods.extend(self.method(&linkage, method)?);
        }
        if cache()? != linkage.cache {
            return Err(ReadError::Malformed("a class that is being linked"));
        }
        // The JVM's order is that of the addresses of their names, which differs from run to run.
        methods.sort_by_key(|method| (method.name, method.descriptor));

        let mut index_of = |klass| Ok::<_, ReadError>(pool.intern_class(&self.class_name(klass)?)?);
        let this_class = index_of(klass)?;
        let super_class = match self.field(klass, layout.superclass)? {
            0 => 0,
            superclass => index_of(superclass)?,
        };
        let interfaces = self.addresses(klass, layout.interfaces)?.into_iter().map(index_of);
        let mut class = ClassFile {
            minor_version: self.index(klass, address, self.layout.indices.minor_version)?,
            major_version: self.index(klass, address, self.layout.indices.major_version)?,
            access_flags: self.field::<u16>(klass, layout.access_flags)? & CLASS_MODIFIERS,
            this_class,
            super_class,
            interfaces: interfaces.collect::<Result<_>>()?,
            pool,
            fields: self.fields(klass)?,
            methods,
            attributes: self.class_attributes(klass, address)?,
        };
        self.annotate(klass, &mut class)?;
        if class.pool.class_name(super_class) == Some(b"java/lang/Record") {
            class.attributes.extend(self.record(klass, &class.pool, &class.fields));
        }
        Ok(class)
    }

    /// One of the layout's `Indices`.
    fn index(&self, klass: usize, pool: usize, offset: usize) -> Result<u16> {
        self.field(if self.layout.indices.are_in_pool { pool } else { klass }, offset)
    }

    fn class_attributes(&self, klass: usize, pool: usize) -> Result<Vec<Attribute>> {
        fn filled<T>(items: Vec<T>) -> Option<Vec<T>> {
            (!items.is_empty()).then_some(items)
        }
        let layout = &self.layout.klass;
        let inner_classes = self.shorts(klass, layout.inner_classes)?;
        let (inner_classes, enclosing_method) = inner_classes.as_chunks();
        let classes =
            |offset: Option<usize>| offset.map_or(Ok(Vec::new()), |at| self.shorts(klass, at));
        let nest_host = layout.nest.map_or(Ok(0), |nest| self.field(klass, nest.host_index))?;
        let attributes = [
            present(self.index(klass, pool, self.layout.indices.signature)?)
                .map(Attribute::Signature),
            present(self.index(klass, pool, self.layout.indices.source_file)?)
                .map(Attribute::SourceFile),
            self.debug_extension(klass)?.map(Attribute::SourceDebugExtension),
            match *enclosing_method {
                [class @ 1..=u16::MAX, method] => {
                    Some(Attribute::EnclosingMethod { class, method })
                }
                _ => None,
            },
            present(nest_host).map(Attribute::NestHost),
            filled(classes(layout.nest.map(|nest| nest.members))?).map(Attribute::NestMembers),
            filled(classes(layout.permitted_subclasses)?).map(Attribute::PermittedSubclasses),
            filled(self.bootstrap_methods(pool)?).map(Attribute::BootstrapMethods),
            filled(inner_classes.to_vec()).map(Attribute::InnerClasses),
        ];
        Ok(attributes.into_iter().flatten().collect())
    }

    /// It is a C string.
    fn debug_extension(&self, klass: usize) -> Result<Option<Vec<u8>>> {
        let text: usize = self.field(klass, self.layout.klass.debug_extension)?;
        if text == 0 {
            return Ok(None);
        }
        for length in 0..MAX_BYTES {
            if self.field::<u8>(text, length)? == 0 {
                return self.bytes(text, 0, length).map(Some);
            }
        }
        Err(TooLarge.into())
    }

    /// Adds the annotations of the class and of its fields.
    fn annotate(&self, klass: usize, class: &mut ClassFile) -> Result<()> {
        let all: usize = self.field(klass, self.layout.klass.annotations)?;
        if all == 0 {
            return Ok(());
        }
        let (plain, of_types) =
            (self.field(all, CLASS_ANNOTATIONS)?, self.field(all, CLASS_TYPE_ANNOTATIONS)?);
        class.attributes.extend(self.annotations(plain, of_types)?);
        let plain = self.addresses(all, FIELDS_ANNOTATIONS)?;
        let of_types = self.addresses(all, FIELDS_TYPE_ANNOTATIONS)?;
        for (index, field) in class.fields.iter_mut().enumerate() {
            let own = |arrays: &[usize]| arrays.get(index).copied().unwrap_or(0);
            field.attributes.extend(self.annotations(own(&plain), own(&of_types))?);
        }
        Ok(())
    }

    fn annotations(&self, plain: usize, of_types: usize) -> Result<Vec<Attribute>> {
        let plain = self.blob(plain)?.map(Attribute::RuntimeVisibleAnnotations);
        let of_types = self.blob(of_types)?.map(Attribute::RuntimeVisibleTypeAnnotations);
        Ok(plain.into_iter().chain(of_types).collect())
    }

    /// The JDK has no record that is sure to be loaded, so this layout is checked each time: every
    /// component must be a field too. That also gives its signature, whose place varies by release.
    fn record(&self, klass: usize, pool: &ConstantPool, fields: &[Member]) -> Option<Attribute> {
        let offset = self.layout.klass.record_components?;
        self.field::<usize>(klass, offset).ok().filter(|array| *array != 0)?;
        let component = |component: usize| {
            let text = |offset| pool.utf8(self.field(component, offset).ok()?);
            let wanted = [Some(text(COMPONENT_NAME)?), Some(text(COMPONENT_DESCRIPTOR)?)];
            let is_wanted =
                |field: &&Member| [field.name, field.descriptor].map(|at| pool.utf8(at)) == wanted;
            let mut member = fields.iter().find(is_wanted)?.clone();
            member.attributes.retain(|attribute| matches!(attribute, Attribute::Signature(_)));
            let array = |offset| self.field(component, offset).ok();
            let (plain, of_types) =
                (array(COMPONENT_ANNOTATIONS)?, array(COMPONENT_TYPE_ANNOTATIONS)?);
            member.attributes.extend(self.annotations(plain, of_types).ok()?);
            Some(member)
        };
        let components = self.addresses(klass, offset).ok()?.into_iter().map(component);
        components.collect::<Option<_>>().map(Attribute::Record)
    }
}
