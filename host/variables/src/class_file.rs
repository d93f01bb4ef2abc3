//! Finds one method in a class file. The others are skipped, not parsed, and offsets stay in bytes.

use crate::Kind;
use crate::reader::Reader;
use std::ops::Range;

const MAGIC: [u8; 4] = [0xCA, 0xFE, 0xBA, 0xBE];
const ACC_STATIC: u16 = 0x0008;

/// The most bytes of names that are decoded for one method. Many entries can share one long name.
const MAX_NAME_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(crate) struct Method<'a> {
    pub is_static: bool,
    pub max_locals: u16,
    pub code: &'a [u8],
    pub handlers: Vec<Handler>,
    /// The `LocalVariableTable`.
    pub scopes: Vec<Scope>,
    /// The `LineNumberTable`: offsets and lines.
    pub lines: Vec<(u16, u16)>,
    /// From `MethodParameters`.
    pub parameter_names: Vec<Option<String>>,
}

pub(crate) struct Handler {
    pub range: Range<usize>,
    pub target: usize,
    pub catches_all: bool,
}

pub(crate) struct Scope {
    start: u16,
    length: u16,
    pub name: String,
    pub kind: Kind,
    pub slot: u16,
}

impl Scope {
    pub fn covers(&self, bci: u16) -> bool {
        bci.checked_sub(self.start).is_some_and(|offset| offset < self.length)
    }
}

impl<'a> Method<'a> {
    pub fn find(class_file: &'a [u8], name: &str, descriptor: &str) -> Option<Self> {
        let mut reader = Reader(class_file.strip_prefix(&MAGIC)?);
        let _version = reader.take(4)?;
        let mut pool = Pool::read(&mut reader)?;
        let _flags_class_and_superclass = reader.take(6)?;
        let interfaces = usize::from(reader.u16()?);
        reader.take(2 * interfaces)?;
        for _field in 0..reader.u16()? {
            reader.take(6)?;
            pool.attributes(&mut reader)?;
        }
        let wanted = [name, descriptor].map(simd_cesu8::mutf8::encode);
        for _method in 0..reader.u16()? {
            let flags = reader.u16()?;
            let found = [pool.bytes(reader.u16()?)?, pool.bytes(reader.u16()?)?];
            let attributes = pool.attributes(&mut reader)?;
            if wanted == found {
                return Self::read(flags, attributes, &mut pool);
            }
        }
        None
    }

    fn read(flags: u16, attributes: Vec<Attribute<'a>>, pool: &mut Pool<'a>) -> Option<Self> {
        let mut method = Self { is_static: flags & ACC_STATIC != 0, ..Self::default() };
        for (name, mut body) in attributes {
            match name {
                b"Code" => method.read_code(&mut body, pool)?,
                b"MethodParameters" => {
                    for _ in 0..body.u8()? {
                        let (name, _flags) = (body.u16()?, body.u16()?);
                        method.parameter_names.push(pool.name(name));
                    }
                }
                _ => {}
            }
        }
        Some(method)
    }

    fn read_code(&mut self, reader: &mut Reader<'a>, pool: &mut Pool<'a>) -> Option<()> {
        let _max_stack = reader.u16()?;
        self.max_locals = reader.u16()?;
        self.code = reader.block().filter(|code| code.len() <= u16::MAX.into())?;
        for _ in 0..reader.u16()? {
            self.handlers.push(Handler {
                range: reader.u16()?.into()..reader.u16()?.into(),
                target: reader.u16()?.into(),
                catches_all: reader.u16()? == 0,
            });
        }
        for (name, mut body) in pool.attributes(reader)? {
            if name == b"LineNumberTable" {
                for _ in 0..body.u16()? {
                    self.lines.push((body.u16()?, body.u16()?));
                }
            } else if name == b"LocalVariableTable" {
                for _ in 0..body.u16()? {
                    self.scopes.push(Scope {
                        start: body.u16()?,
                        length: body.u16()?,
                        name: pool.name(body.u16()?)?,
                        kind: Kind::of(*pool.bytes(body.u16()?)?.first()?)?,
                        slot: body.u16()?,
                    });
                }
            }
        }
        Some(())
    }
}

/// A name and a body.
type Attribute<'a> = (&'a [u8], Reader<'a>);

/// The texts of the constant pool.
struct Pool<'a> {
    texts: Vec<Option<&'a [u8]>>,
    name_bytes_left: usize,
}

impl<'a> Pool<'a> {
    fn read(reader: &mut Reader<'a>) -> Option<Self> {
        let (count, mut texts) = (usize::from(reader.u16()?), vec![None]);
        while texts.len() < count {
            let tag = reader.u8()?;
            let size = match tag {
                1 => reader.u16()?.into(),
                7 | 8 | 16 | 19 | 20 => 2,
                15 => 3,
                3 | 4 | 9..=12 | 17 | 18 => 4,
                5 | 6 => 8,
                _ => return None,
            };
            let body = reader.take(size)?;
            texts.push((tag == 1).then_some(body));
            // A long or a double counts as two entries.
            if matches!(tag, 5 | 6) {
                texts.push(None);
            }
        }
        Some(Self { texts, name_bytes_left: MAX_NAME_BYTES })
    }

    fn bytes(&self, index: u16) -> Option<&'a [u8]> {
        *self.texts.get(usize::from(index))?
    }

    fn name(&mut self, index: u16) -> Option<String> {
        let bytes = self.bytes(index)?;
        self.name_bytes_left = self.name_bytes_left.checked_sub(bytes.len())?;
        Some(simd_cesu8::mutf8::decode_lossy(bytes).into_owned())
    }

    fn attributes(&self, reader: &mut Reader<'a>) -> Option<Vec<Attribute<'a>>> {
        let count = reader.u16()?;
        (0..count).map(|_| Some((self.bytes(reader.u16()?)?, Reader(reader.block()?)))).collect()
    }
}
