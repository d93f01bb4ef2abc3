//! Encodes a class.

use super::{Attribute, ClassFile, Code, ConstantPool, LocalVariable, Member, TooLarge};

const MAGIC: [u16; 2] = [0xCAFE, 0xBABE];

impl ClassFile {
    /// The file. The names of attributes are added to the pool where it lacks them.
    pub fn encode(mut self) -> Result<Vec<u8>, TooLarge> {
        let mut out = Encoder { pool: &mut self.pool, names: Vec::new(), bytes: Vec::new() };
        out.shorts(&[self.access_flags, self.this_class, self.super_class]);
        out.indices(&self.interfaces)?;
        for members in [&self.fields, &self.methods] {
            out.count(members)?;
            for member in members {
                out.shorts(&[member.access_flags]);
                out.member(member)?;
            }
        }
        out.attributes(&self.attributes)?;

        // The pool comes first, and is only now complete.
        let rest = std::mem::take(&mut out.bytes);
        let count = out.pool.0.len().try_into().map_err(|_| TooLarge)?;
        out.shorts(&MAGIC);
        out.shorts(&[self.minor_version, self.major_version, count]);
        Ok([out.bytes, out.pool.encode()?, rest].concat())
    }
}

/// A `Code` attribute, from its length on.
pub(crate) fn encode_code(code: Code, pool: &mut ConstantPool) -> Result<Vec<u8>, TooLarge> {
    let mut out = Encoder { pool, names: Vec::new(), bytes: Vec::new() };
    out.sized(|out| out.attribute(&Attribute::Code(code)))?;
    Ok(out.bytes)
}

struct Encoder<'a> {
    pool: &'a mut ConstantPool,
    /// Those of the attributes so far, with their places in the pool.
    names: Vec<(&'static str, u16)>,
    bytes: Vec<u8>,
}

impl Encoder<'_> {
    fn shorts(&mut self, values: &[u16]) {
        self.bytes.extend(values.iter().flat_map(|value| value.to_be_bytes()));
    }

    fn count<T>(&mut self, items: &[T]) -> Result<(), TooLarge> {
        self.shorts(&[items.len().try_into().map_err(|_| TooLarge)?]);
        Ok(())
    }

    fn indices(&mut self, indices: &[u16]) -> Result<(), TooLarge> {
        self.table(indices, |index| [*index])
    }

    fn table<T, const N: usize>(
        &mut self,
        rows: &[T],
        columns: impl Fn(&T) -> [u16; N],
    ) -> Result<(), TooLarge> {
        self.count(rows)?;
        rows.iter().for_each(|row| self.shorts(&columns(row)));
        Ok(())
    }

    /// Puts the size of what `write` writes before it.
    fn sized(
        &mut self,
        write: impl FnOnce(&mut Self) -> Result<(), TooLarge>,
    ) -> Result<(), TooLarge> {
        self.bytes.extend([0; 4]);
        let start = self.bytes.len();
        write(self)?;
        let size = u32::try_from(self.bytes.len() - start).map_err(|_| TooLarge)?;
        self.bytes[start - 4..start].copy_from_slice(&size.to_be_bytes());
        Ok(())
    }

    fn member(&mut self, member: &Member) -> Result<(), TooLarge> {
        self.shorts(&[member.name, member.descriptor]);
        self.attributes(&member.attributes)
    }

    fn attributes(&mut self, attributes: &[Attribute]) -> Result<(), TooLarge> {
        self.count(attributes)?;
        for attribute in attributes {
            let name = attribute.name().map_or_else(Ok, |name| self.name(name))?;
            self.shorts(&[name]);
            self.sized(|out| out.attribute(attribute))?;
        }
        Ok(())
    }

    fn name(&mut self, name: &'static str) -> Result<u16, TooLarge> {
        if let Some((_, index)) = self.names.iter().find(|(known, _)| *known == name) {
            return Ok(*index);
        }
        let index = self.pool.intern_utf8(name.as_bytes())?;
        self.names.push((name, index));
        Ok(index)
    }

    fn attribute(&mut self, attribute: &Attribute) -> Result<(), TooLarge> {
        use Attribute::*;
        match attribute {
            AnnotationDefault(bytes)
            | RuntimeVisibleAnnotations(bytes)
            | RuntimeVisibleParameterAnnotations(bytes)
            | RuntimeVisibleTypeAnnotations(bytes)
            | SourceDebugExtension(bytes)
            | StackMapTable(bytes)
            | Unchanged(_, bytes) => self.bytes.extend(bytes),
            ConstantValue(index) | NestHost(index) | Signature(index) | SourceFile(index) => {
                self.shorts(&[*index]);
            }
            Exceptions(classes) | NestMembers(classes) | PermittedSubclasses(classes) => {
                self.indices(classes)?;
            }
            EnclosingMethod { class, method } => self.shorts(&[*class, *method]),
            InnerClasses(classes) => self.table(classes, |row| *row)?,
            LineNumberTable(lines) => self.table(lines, |(start, line)| [*start, *line])?,
            LocalVariableTable(variables) | LocalVariableTypeTable(variables) => {
                self.table(
                    variables,
                    |&LocalVariable { start, length, name, descriptor, slot }| {
                        [start, length, name, descriptor, slot]
                    },
                )?;
            }
            MethodParameters(parameters) => {
                self.bytes.push(parameters.len().try_into().map_err(|_| TooLarge)?);
                self.shorts(parameters.as_flattened());
            }
            BootstrapMethods(methods) => {
                self.count(methods)?;
                for bootstrap in methods {
                    self.shorts(&[bootstrap.method]);
                    self.indices(&bootstrap.arguments)?;
                }
            }
            Record(components) => {
                self.count(components)?;
                components.iter().try_for_each(|component| self.member(component))?;
            }
            Code(code) => {
                self.shorts(&[code.max_stack, code.max_locals]);
                self.sized(|out| {
                    out.bytes.extend(&code.bytecodes);
                    Ok(())
                })?;
                self.table(&code.exception_table, |row| *row)?;
                self.attributes(&code.attributes)?;
            }
        }
        Ok(())
    }
}
