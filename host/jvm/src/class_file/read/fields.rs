//! The fields that a class declares. Those that the JVM injects come after them, and are left out.

use super::{ReadError, Reader, Result};
use stackglot_unwind::release::metaspace::FieldInfos;

const MALFORMED: ReadError = ReadError::Malformed("a field");

/// HotSpot's `FieldInfo`. Its indices are 0 where it has no such attribute.
pub(super) struct FieldInfo {
    pub(super) access_flags: u16,
    pub(super) name: u16,
    pub(super) descriptor: u16,
    pub(super) value: u16,
    pub(super) signature: u16,
}

impl Reader<'_> {
    pub(super) fn fields(&self, klass: usize) -> Result<Vec<FieldInfo>> {
        match self.layout.klass.fields {
            FieldInfos::Array { array, count } => {
                from_array(&self.shorts(klass, array)?, self.field(klass, count)?).ok_or(MALFORMED)
            }
            FieldInfos::Stream { stream, flags } => {
                self.field_stream(&self.array(self.field(klass, stream)?, 1)?, flags)
            }
        }
    }

    fn field_stream(
        &self,
        mut stream: &[u8],
        [initialized, generic, contended]: [u16; 3],
    ) -> Result<Vec<FieldInfo>> {
        let mut next = |is_there: bool| match is_there {
            true => self.varint(&mut stream).map(|value| value as u16),
            false => Ok(0),
        };
        let (declared, _injected) = (next(true)?, next(true)?);
        let field = |_| {
            let (name, descriptor, _offset) = (next(true)?, next(true)?, next(true)?);
            let (access_flags, flags) = (next(true)?, next(true)?);
            let (value, signature) = (next(flags & initialized != 0)?, next(flags & generic != 0)?);
            let _group = next(flags & contended != 0)?;
            Ok(FieldInfo { access_flags, name, descriptor, value, signature })
        };
        (0..declared).map(field).collect()
    }
}

/// The generic signatures follow the rows of all fields.
fn from_array(array: &[u16], declared: u16) -> Option<Vec<FieldInfo>> {
    const ROW: usize = 6;
    const GENERIC: u16 = 0x800;
    let (mut rows, mut end) = (0, array.len());
    while rows * ROW < end {
        end -= usize::from(array[rows * ROW] & GENERIC != 0);
        rows += 1;
    }
    let (rows, signatures) = array.split_at_checked(rows * ROW)?;
    let mut signatures = signatures.iter();
    let field = |&[access_flags, name, descriptor, value, ..]: &[u16; ROW]| {
        let signature = if access_flags & GENERIC == 0 { 0 } else { *signatures.next()? };
        Some(FieldInfo { access_flags, name, descriptor, value, signature })
    };
    rows.as_chunks().0.get(..declared.into())?.iter().map(field).collect()
}
