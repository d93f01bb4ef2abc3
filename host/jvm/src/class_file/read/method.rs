//! A `Method` and its `ConstMethod`. The bytecodes and the lines follow the header of that, and its other
//! tables are stacked from its end backwards.

use super::bytecodes::Linkage;
use super::{ReadError, Reader, Result, WORD, filled, present, shorts, words};
use stackglot_classfile::write::{Code, ConstantPool, Member, encode_shorts, encode_table};
use stackglot_unwind::Word;

const METHOD_MODIFIERS: u16 = 0x1dff;

/// The flags of a `ConstMethod`.
const HAS_LINE_NUMBERS: u16 = 1 << 0;
const HAS_CHECKED_EXCEPTIONS: u16 = 1 << 1;
const HAS_LOCAL_VARIABLES: u16 = 1 << 2;
const HAS_EXCEPTION_TABLE: u16 = 1 << 3;
const HAS_GENERIC_SIGNATURE: u16 = 1 << 4;
const HAS_METHOD_PARAMETERS: u16 = 1 << 5;
const IS_OVERPASS: u16 = 1 << 6;
const HAS_ANNOTATIONS: u16 = 1 << 7;
const HAS_PARAMETER_ANNOTATIONS: u16 = 1 << 8;
const HAS_TYPE_ANNOTATIONS: u16 = 1 << 9;
const HAS_DEFAULT_ANNOTATION: u16 = 1 << 10;

const MALFORMED: ReadError = ReadError::Malformed("a method");

/// What is left of a `ConstMethod` after its bytecodes.
struct Tail<'a> {
    bytes: &'a [u8],
    flags: u16,
}

impl Tail<'_> {
    /// Takes the last `N` bytes, if the flag says that they are there.
    fn take<const N: usize>(&mut self, flag: u16) -> Result<Option<[u8; N]>> {
        if self.flags & flag == 0 {
            return Ok(None);
        }
        let (rest, last) = self.bytes.split_last_chunk().ok_or(MALFORMED)?;
        self.bytes = rest;
        Ok(Some(*last))
    }

    /// The same for rows of `N` shorts, which end with their count.
    fn table<const N: usize>(&mut self, flag: u16) -> Result<Option<Vec<[u16; N]>>> {
        let Some(count) = self.take(flag)?.map(u16::from_ne_bytes) else { return Ok(None) };
        let start = self.bytes.len().checked_sub(usize::from(count) * N * 2).ok_or(MALFORMED)?;
        let (rest, rows) = self.bytes.split_at(start);
        self.bytes = rest;
        Ok(Some(shorts(rows).as_chunks().0.to_vec()))
    }
}

impl Reader<'_> {
    /// `None` for an overpass, which the JVM has made itself.
    pub(super) fn method(&self, class: &mut Linkage, method: usize) -> Result<Option<Member>> {
        let layout = &self.layout.method;
        let header: usize = self.field(method, layout.const_method)?;
        let short = |offset| self.field::<u16>(header, offset);
        let flags = short(self.layout.const_method_flags)?;
        if flags & IS_OVERPASS != 0 {
            return Ok(None);
        }
        if self.field::<usize>(header, layout.constants)? != class.pool {
            return Err(MALFORMED);
        }
        let name = self.get(header, "ConstMethod::_name_index")?;
        let descriptor = self.get(header, "ConstMethod::_signature_index")?;
        let size = self.get::<u32>(header, "ConstMethod::_constMethod_size")? as usize * WORD;
        let body =
            self.bytes(header, layout.code, size.checked_sub(layout.code).ok_or(MALFORMED)?)?;
        let (bytecodes, bytes) =
            body.split_at_checked(short(layout.code_size)?.into()).ok_or(MALFORMED)?;

        let mut tail = Tail { bytes, flags };
        let mut blob = |flag| self.blob(tail.take(flag)?.map_or(0, usize::from_ne_bytes));
        let parameters = |rows: Vec<[u16; 2]>| {
            [vec![rows.len() as u8], encode_shorts(rows.as_flattened())].concat()
        };
        let mut attributes = vec![
            ("RuntimeVisibleAnnotations", blob(HAS_ANNOTATIONS)?),
            ("RuntimeVisibleParameterAnnotations", blob(HAS_PARAMETER_ANNOTATIONS)?),
            ("RuntimeVisibleTypeAnnotations", blob(HAS_TYPE_ANNOTATIONS)?),
            ("AnnotationDefault", blob(HAS_DEFAULT_ANNOTATION)?),
            (
                "Signature",
                tail.take(HAS_GENERIC_SIGNATURE)?.map(u16::from_ne_bytes).and_then(present),
            ),
            ("MethodParameters", tail.table(HAS_METHOD_PARAMETERS)?.map(parameters)),
            ("Exceptions", filled::<1>(&tail.table(HAS_CHECKED_EXCEPTIONS)?.unwrap_or_default())?),
        ];
        if !bytecodes.is_empty() {
            let mut code = self.code(&mut class.constants, header, bytecodes, tail)?;
            self.restore(class, [name, descriptor], &mut code.bytecodes)?;
            attributes.push(("Code", Some(code.encode()?)));
        }
        Ok(Some(Member {
            access_flags: self.field::<u16>(method, layout.access_flags)? & METHOD_MODIFIERS,
            name,
            descriptor,
            attributes: class.constants.attributes(attributes.into_iter().rev())?,
        }))
    }

    fn code(
        &self,
        pool: &mut ConstantPool,
        header: usize,
        bytecodes: &[u8],
        mut tail: Tail<'_>,
    ) -> Result<Code> {
        let exception_table = tail.table(HAS_EXCEPTION_TABLE)?.unwrap_or_default();
        let (mut variables, mut generic) = (Vec::new(), Vec::new());
        for [start, length, name, descriptor, signature, slot] in
            tail.table(HAS_LOCAL_VARIABLES)?.unwrap_or_default()
        {
            variables.push([start, length, name, descriptor, slot]);
            generic.extend((signature != 0).then_some([start, length, name, signature, slot]));
        }
        let lines = (tail.flags & HAS_LINE_NUMBERS != 0).then(|| self.lines(tail.bytes));
        let attributes = [
            ("LineNumberTable", lines.transpose()?),
            ("LocalVariableTable", filled(&variables)?),
            ("LocalVariableTypeTable", filled(&generic)?),
            ("StackMapTable", self.blob(self.get(header, "ConstMethod::_stackmap_data")?)?),
        ];
        Ok(Code {
            max_stack: self.get(header, "ConstMethod::_max_stack")?,
            max_locals: self.get(header, "ConstMethod::_max_locals")?,
            bytecodes: bytecodes.to_vec(),
            exception_table,
            attributes: pool.attributes(attributes)?,
        })
    }

    /// Each entry is its distance from the last: in one byte, or after an escape as two signed integers.
    fn lines(&self, mut stream: &[u8]) -> Result<Vec<u8>> {
        const END: u8 = 0;
        const ESCAPE: u8 = 0xff;
        let signed = |value: u32| (value >> 1 ^ (value & 1).wrapping_neg()) as u16;
        let (mut lines, mut bci, mut line) = (Vec::new(), 0_u16, 0_u16);
        loop {
            let (bci_step, line_step) = match *stream.split_off_first().ok_or(MALFORMED)? {
                END => return Ok(encode_table(&lines)?),
                ESCAPE => (signed(self.varint(&mut stream)?), signed(self.varint(&mut stream)?)),
                both => ((both >> 3).into(), (both & 7).into()),
            };
            (bci, line) = (bci.wrapping_add(bci_step), line.wrapping_add(line_step));
            lines.push([bci, line]);
        }
    }

    /// The address of the `ConstantPool` of the version of its class to which a `Method` belongs.
    pub(crate) fn pool_of_method(&self, method: usize) -> Result<usize> {
        self.const_field(method, self.layout.method.constants)
    }

    /// Whether the JVM heeds a `@Hidden` on this `Method`.
    pub(crate) fn is_hidden(&self, method: usize) -> bool {
        self.layout.method.is_hidden(&self.memory, method)
    }

    /// The `Method` of the class's current version that has this `jmethodID`. An obsolete one is in none.
    pub(crate) fn method_with_id(&self, klass: usize, id: usize) -> Result<Option<usize>> {
        let table: usize = self.field(klass, self.layout.method.jmethod_ids)?;
        // The table starts with its length, and is indexed by idnum.
        let count = self.field::<usize>(table, 0)?.min(1 << 16);
        let ids = words(&self.bytes(table, WORD, count * WORD)?);
        let Some(idnum) = ids.iter().position(|known| *known == id) else { return Ok(None) };
        Ok(self.layout.method.numbered(&self.memory, klass, idnum as u16)?)
    }

    /// The `jmethodID` of the class's method with this number, if it has one yet.
    pub(crate) fn id_of_method(&self, klass: usize, idnum: u16) -> Result<usize> {
        Ok(self.layout.method.id_in(&self.memory, klass, idnum)?)
    }

    /// The number that a backtrace notes of the class. It follows the pool's length, and rises with each redefinition.
    pub(crate) fn version(&self, klass: usize) -> Result<u16> {
        let version: i32 =
            self.field(self.current_pool(klass)?, self.offset("ConstantPool::_length")? + 4)?;
        Ok(version.try_into().unwrap_or(u16::MAX))
    }

    /// One of the class's methods of this name.
    pub(crate) fn method_named(&self, klass: usize, name: &str) -> Result<usize> {
        let pool = self.current_pool(klass)?;
        let name_of = |method| {
            self.utf8(pool, self.const_field(method, self.offset("ConstMethod::_name_index")?)?)
        };
        let mut methods = self.methods(klass)?.into_iter();
        methods
            .find(|method| name_of(*method).is_ok_and(|own| own == name.as_bytes()))
            .ok_or(MALFORMED)
    }

    pub(super) fn methods(&self, klass: usize) -> Result<Vec<usize>> {
        self.addresses(klass, self.offset("InstanceKlass::_methods")?)
    }

    fn const_field<T: Word>(&self, method: usize, offset: usize) -> Result<T> {
        Ok(self.layout.method.constant(&self.memory, method, offset)?)
    }
}
