//! An `InstanceKlass`, as a whole class.

use super::bytecodes::Linkage;
use super::fields::FieldInfo;
use super::{MAX_BYTES, ReadError, Reader, Result, WORD, filled, present};
use stackglot_classfile::write::{self, ClassFile, ConstantPool, Member, TooLarge, encode_shorts};

const CLASS_MODIFIERS: u16 = 0x7631;
const FIELD_MODIFIERS: u16 = 0x50df;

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

/// An attribute's name, and its body if the class has it.
type Named = (&'static str, Option<Vec<u8>>);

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
        self.symbol(self.get(klass, "Klass::_name")?)
    }

    /// The file of the class as it is now.
    pub(crate) fn class(&self, klass: usize) -> Result<Vec<u8>> {
        let (layout, address) = (&self.layout.klass, self.current_pool(klass)?);
        let (constants, cache) =
            (self.constants(address)?, || self.field(address, self.layout.pool.cache));
        let mut linkage = Linkage { klass, pool: address, constants, cache: cache()? };
        let mut methods = Vec::new();
        for method in self.methods(klass)? {
            methods.extend(self.method(&mut linkage, method)?);
        }
        if cache()? != linkage.cache {
            return Err(ReadError::Malformed("a class that is being linked"));
        }
        // The JVM's order is that of the addresses of their names, which differs from run to run.
        methods.sort_by_key(|method| (method.name, method.descriptor));

        let (mut pool, fields) = (linkage.constants, self.fields(klass)?);
        let mut index_of = |klass| Ok::<_, ReadError>(pool.intern_class(&self.class_name(klass)?)?);
        let (this_class, superclass) = (index_of(klass)?, self.get(klass, "Klass::_super")?);
        let super_class = if superclass == 0 { 0 } else { index_of(superclass)? };
        let interfaces = self
            .addresses(klass, self.offset("InstanceKlass::_local_interfaces")?)?
            .into_iter()
            .map(index_of);
        let interfaces = interfaces.collect::<Result<_>>()?;
        let is_record = superclass != 0 && self.class_name(superclass)? == b"java/lang/Record";
        let record = is_record.then(|| self.record(klass, &mut pool, &fields)).flatten();
        let attributes =
            self.class_attributes(klass, address)?.into_iter().chain([("Record", record)]);
        let class = ClassFile {
            minor_version: self.index(klass, address, self.layout.indices.minor_version)?,
            major_version: self.index(klass, address, self.layout.indices.major_version)?,
            access_flags: self.field::<u16>(klass, layout.access_flags)? & CLASS_MODIFIERS,
            this_class,
            super_class,
            interfaces,
            fields: self.annotated(klass, &mut pool, &fields)?,
            methods,
            attributes: pool.attributes(attributes)?,
            pool,
        };
        Ok(class.encode()?)
    }

    /// One of the layout's `Indices`.
    fn index(&self, klass: usize, pool: usize, offset: usize) -> Result<u16> {
        self.field(if self.layout.indices.are_in_pool { pool } else { klass }, offset)
    }

    fn class_attributes(&self, klass: usize, pool: usize) -> Result<Vec<Named>> {
        let (layout, indices) = (&self.layout.klass, &self.layout.indices);
        let inner_classes = self.shorts(klass, self.offset("InstanceKlass::_inner_classes")?)?;
        let (inner_classes, enclosing) = inner_classes.as_chunks::<4>();
        let classes = |offset: Option<usize>| {
            offset.map_or(Ok(None), |at| filled(self.shorts(klass, at)?.as_chunks::<1>().0))
        };
        let nest_host = layout.nest.map_or(Ok(0), |nest| self.field(klass, nest.host_index))?;
        let mut attributes = vec![
            ("Signature", present(self.index(klass, pool, indices.signature)?)),
            ("SourceFile", present(self.index(klass, pool, indices.source_file)?)),
            ("SourceDebugExtension", self.debug_extension(klass)?),
            (
                "EnclosingMethod",
                matches!(enclosing, [1..=u16::MAX, _]).then(|| encode_shorts(enclosing)),
            ),
            ("NestHost", present(nest_host)),
            ("NestMembers", classes(layout.nest.map(|nest| nest.members))?),
            ("PermittedSubclasses", classes(layout.permitted_subclasses)?),
            ("BootstrapMethods", self.bootstrap_methods(pool)?),
            ("InnerClasses", filled(inner_classes)?),
        ];
        if let all @ 1.. = self.get::<usize>(klass, "InstanceKlass::_annotations")? {
            let (plain, of_types) =
                (self.field(all, CLASS_ANNOTATIONS)?, self.field(all, CLASS_TYPE_ANNOTATIONS)?);
            attributes.extend(self.annotations(plain, of_types)?);
        }
        Ok(attributes)
    }

    /// It is a C string.
    fn debug_extension(&self, klass: usize) -> Result<Option<Vec<u8>>> {
        let text: usize = self.get(klass, "InstanceKlass::_source_debug_extension")?;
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

    fn annotated(
        &self,
        klass: usize,
        pool: &mut ConstantPool,
        fields: &[FieldInfo],
    ) -> Result<Vec<Member>> {
        let all: usize = self.get(klass, "InstanceKlass::_annotations")?;
        let arrays = |offset| if all == 0 { Ok(Vec::new()) } else { self.addresses(all, offset) };
        let (plain, of_types) = (arrays(FIELDS_ANNOTATIONS)?, arrays(FIELDS_TYPE_ANNOTATIONS)?);
        let member = |(index, field): (usize, &FieldInfo)| {
            let FieldInfo { access_flags, name, descriptor, value, signature } = *field;
            let own = |arrays: &[usize]| arrays.get(index).copied().unwrap_or(0);
            let indices = [("ConstantValue", present(value)), ("Signature", present(signature))];
            let attributes = pool.attributes(
                indices.into_iter().chain(self.annotations(own(&plain), own(&of_types))?),
            )?;
            Ok(Member {
                access_flags: access_flags & FIELD_MODIFIERS,
                name,
                descriptor,
                attributes,
            })
        };
        fields.iter().enumerate().map(member).collect()
    }

    fn annotations(&self, plain: usize, of_types: usize) -> Result<[Named; 2]> {
        Ok([
            ("RuntimeVisibleAnnotations", self.blob(plain)?),
            ("RuntimeVisibleTypeAnnotations", self.blob(of_types)?),
        ])
    }

    /// The JDK has no record that is sure to be loaded, so this layout is checked each time: every
    /// component must be a field too. That also gives its signature, whose place varies by release.
    fn record(
        &self,
        klass: usize,
        pool: &mut ConstantPool,
        fields: &[FieldInfo],
    ) -> Option<Vec<u8>> {
        let offset = self.layout.klass.record_components?;
        self.field::<usize>(klass, offset).ok().filter(|array| *array != 0)?;
        let component = |component: usize| {
            let text = |offset| Some(pool.get(self.field(component, offset).ok()?));
            let wanted = [text(COMPONENT_NAME)?, text(COMPONENT_DESCRIPTOR)?];
            let field = fields
                .iter()
                .find(|it| [it.name, it.descriptor].map(|at| pool.get(at)) == wanted)?;
            let array = |offset| self.field(component, offset).ok();
            let annotations = self
                .annotations(array(COMPONENT_ANNOTATIONS)?, array(COMPONENT_TYPE_ANNOTATIONS)?)
                .ok()?;
            let attributes =
                [("Signature", present(field.signature))].into_iter().chain(annotations);
            write::encode_with(&[field.name, field.descriptor], &pool.attributes(attributes).ok()?)
                .ok()
        };
        let components: Option<Vec<_>> =
            self.addresses(klass, offset).ok()?.into_iter().map(component).collect();
        write::encode_list(&components?, |it| Ok(it.clone())).ok()
    }
}
