//! A `ConstantPool`, whose entries keep their indices when they are resolved.

use super::{ReadError, Reader, Result, WORD, words};
use foldhash::HashMap;
use stackglot_classfile::write::{BootstrapMethod, Constant, ConstantPool};
use stackglot_unwind::release::metaspace::BootstrapMethods;

/// The tags of the specification, and then HotSpot's own.
const UTF8: u8 = 1;
const INTEGER: u8 = 3;
const FLOAT: u8 = 4;
const LONG: u8 = 5;
const DOUBLE: u8 = 6;
const CLASS: u8 = 7;
const STRING: u8 = 8;
const FIELDREF: u8 = 9;
const METHODREF: u8 = 10;
const INTERFACE_METHODREF: u8 = 11;
const NAME_AND_TYPE: u8 = 12;
const METHOD_HANDLE: u8 = 15;
const METHOD_TYPE: u8 = 16;
const DYNAMIC: u8 = 17;
const INVOKE_DYNAMIC: u8 = 18;
const INVALID: u8 = 0;
const UNRESOLVED_CLASS: u8 = 100;
const UNRESOLVED_CLASS_IN_ERROR: u8 = 103;
const METHOD_HANDLE_IN_ERROR: u8 = 104;
const METHOD_TYPE_IN_ERROR: u8 = 105;
const DYNAMIC_IN_ERROR: u8 = 106;

/// Set in the address of a `Symbol`: on 8 for a class that is not resolved, and on 11 for a string that
/// stands for another object in an anonymous class.
const MARK: usize = 1;

const MALFORMED: ReadError = ReadError::Malformed("a constant");

impl Reader<'_> {
    pub(super) fn constants(&self, pool: usize) -> Result<ConstantPool> {
        let layout = &self.layout.pool;
        let length = self.field::<u32>(pool, layout.length)? as usize;
        let tags = self.array(self.field(pool, layout.tags)?, 1)?;
        let tags = tags.get(..length).filter(|_| length <= u16::MAX.into()).ok_or(MALFORMED)?;
        let slots = words(&self.bytes(pool, layout.slots, length * WORD)?);
        let entries = || (0..=u16::MAX).zip(tags.iter().copied().zip(slots.iter().copied()));

        // A string has the address of its `Symbol` in place of an index. As in JVMTI, the first entry counts.
        let mut texts = HashMap::default();
        for (index, (_, symbol)) in entries().filter(|(_, (tag, _))| *tag == UTF8) {
            texts.entry(symbol).or_insert(index);
        }
        let text = |symbol: usize| texts.get(&(symbol & !MARK)).copied().ok_or(MALFORMED);

        let mut constants = Vec::with_capacity(length);
        for (_, (tag, slot)) in entries() {
            let (low, high) = (slot as u16, (slot >> 16) as u16);
            constants.push(match tag {
                UTF8 => Constant::Utf8(self.symbol(slot)?),
                INTEGER => Constant::Integer(slot as u32),
                FLOAT => Constant::Float(slot as u32),
                LONG => Constant::Long(slot as u64),
                DOUBLE => Constant::Double(slot as u64),
                CLASS | UNRESOLVED_CLASS | UNRESOLVED_CLASS_IN_ERROR => {
                    Constant::Class(text(match layout.has_class_addresses {
                        false => *slots.get(usize::from(high)).ok_or(MALFORMED)?,
                        // The tag may be older than the slot.
                        true if slot & MARK != 0 => slot,
                        true => self.field(slot, self.layout.klass.name)?,
                    })?)
                }
                STRING => Constant::String(text(slot)?),
                FIELDREF => Constant::Fieldref(low, high),
                METHODREF => Constant::Methodref(low, high),
                INTERFACE_METHODREF => Constant::InterfaceMethodref(low, high),
                NAME_AND_TYPE => Constant::NameAndType(low, high),
                METHOD_HANDLE | METHOD_HANDLE_IN_ERROR => Constant::MethodHandle(low as u8, high),
                METHOD_TYPE | METHOD_TYPE_IN_ERROR => Constant::MethodType(low),
                DYNAMIC | DYNAMIC_IN_ERROR => Constant::Dynamic(low, high),
                INVOKE_DYNAMIC => Constant::InvokeDynamic(low, high),
                INVALID => match constants.last() {
                    None | Some(Constant::Long(_) | Constant::Double(_)) => Constant::Unusable,
                    // A spare slot of the JVM's. A file can have no gap.
                    Some(_) => Constant::Utf8(Vec::new()),
                },
                _ => return Err(MALFORMED),
            });
        }
        Ok(ConstantPool(constants))
    }

    pub(super) fn bootstrap_methods(&self, pool: usize) -> Result<Vec<BootstrapMethod>> {
        let (starts, entries) = match self.layout.pool.bootstrap_methods {
            BootstrapMethods::Operands(operands) => {
                let entries = self.shorts(pool, operands)?;
                let starts = entries.as_chunks().0.iter();
                let starts = starts.map(|[low, high]| u32::from(*high) << 16 | u32::from(*low));
                // The first entry follows the last start.
                let count = starts.clone().next().unwrap_or(0) as usize / 2;
                (starts.take(count).collect::<Vec<_>>(), entries)
            }
            BootstrapMethods::Entries { starts, entries } => {
                let starts = self.array(self.field(pool, starts)?, 4)?;
                let starts = starts.as_chunks().0.iter().copied().map(u32::from_ne_bytes);
                (starts.collect(), self.shorts(pool, entries)?)
            }
        };
        // Entries do not overlap, which bounds what is copied.
        let mut end = 0;
        let entry = |start: u32| {
            let start = Some(start as usize).filter(|start| *start >= end)?;
            let ([method, count], rest) = entries.get(start..)?.split_first_chunk()?;
            let arguments = rest.get(..usize::from(*count))?.to_vec();
            end = start + 2 + arguments.len();
            Some(BootstrapMethod { method: *method, arguments })
        };
        let methods = starts.into_iter().map(entry).collect::<Option<_>>();
        methods.ok_or(ReadError::Malformed("a bootstrap method"))
    }

    /// The text of one `Utf8` entry.
    pub(super) fn utf8(&self, pool: usize, index: u16) -> Result<Vec<u8>> {
        self.symbol(self.field(pool, self.layout.pool.slots + usize::from(index) * WORD)?)
    }
}
