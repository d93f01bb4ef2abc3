//! A `ConstantPool`, whose entries keep their indices when they are resolved.

use super::{ReadError, Reader, Result, WORD, words};
use foldhash::HashMap;
use stackglot_classfile::tag::*;
use stackglot_classfile::write::{ConstantPool, encode_list, encode_shorts};
use stackglot_unwind::release::metaspace::BootstrapMethods;

/// HotSpot's own tags.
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
        let length = self.get::<u32>(pool, "ConstantPool::_length")? as usize;
        let tags = self.array(self.get(pool, "ConstantPool::_tags")?, 1)?;
        let tags = tags.get(..length).filter(|_| length <= u16::MAX.into()).ok_or(MALFORMED)?;
        let slots = words(&self.bytes(pool, layout.slots, length * WORD)?);
        let entries = || (0..=u16::MAX).zip(tags.iter().copied().zip(slots.iter().copied()));

        // A string has the address of its `Symbol` in place of an index. As in JVMTI, the first entry counts.
        let mut texts = HashMap::default();
        for (index, (_, symbol)) in entries().filter(|(_, (tag, _))| *tag == UTF8) {
            texts.entry(symbol).or_insert(index);
        }
        let text = |symbol: usize| texts.get(&(symbol & !MARK)).copied().ok_or(MALFORMED);

        let (mut constants, mut is_wide) = (ConstantPool::blank(1), false);
        for (_, (tag, slot)) in entries().skip(1) {
            let (low, high) = (slot as u16, (slot >> 16) as u16);
            let refer = ConstantPool::reference;
            constants.push(&match tag {
                UTF8 => ConstantPool::utf8(&self.symbol(slot)?)?,
                INTEGER | FLOAT => refer(tag, &[high, low]),
                LONG | DOUBLE => [&[tag][..], &slot.to_be_bytes()].concat(),
                CLASS | UNRESOLVED_CLASS | UNRESOLVED_CLASS_IN_ERROR => {
                    let name = match layout.has_class_addresses {
                        false => *slots.get(usize::from(high)).ok_or(MALFORMED)?,
                        // The tag may be older than the slot.
                        true if slot & MARK != 0 => slot,
                        true => self.get(slot, "Klass::_name")?,
                    };
                    refer(CLASS, &[text(name)?])
                }
                STRING => refer(tag, &[text(slot)?]),
                FIELDREF..=NAME_AND_TYPE | INVOKE_DYNAMIC => refer(tag, &[low, high]),
                DYNAMIC | DYNAMIC_IN_ERROR => refer(DYNAMIC, &[low, high]),
                METHOD_HANDLE | METHOD_HANDLE_IN_ERROR => {
                    [[METHOD_HANDLE, low as u8], high.to_be_bytes()].concat()
                }
                METHOD_TYPE | METHOD_TYPE_IN_ERROR => refer(METHOD_TYPE, &[low]),
                INVALID if is_wide => Vec::new(),
                // A spare slot of the JVM's. A file can have no gap.
                INVALID => ConstantPool::utf8(&[])?,
                _ => return Err(MALFORMED),
            })?;
            is_wide = matches!(tag, LONG | DOUBLE);
        }
        Ok(constants)
    }

    /// The body of the attribute, if there are any.
    pub(super) fn bootstrap_methods(&self, pool: usize) -> Result<Option<Vec<u8>>> {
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
            end = start + 2 + usize::from(*entries.get(start + 1)?);
            entries.get(start..end)
        };
        let methods: Option<Vec<_>> = starts.into_iter().map(entry).collect();
        let methods = methods.ok_or(ReadError::Malformed("a bootstrap method"))?;
        let encode = || encode_list(&methods, |method| Ok(encode_shorts(method)));
        Ok((!methods.is_empty()).then(encode).transpose()?)
    }

    /// The text of one `Utf8` entry.
    pub(super) fn utf8(&self, pool: usize, index: u16) -> Result<Vec<u8>> {
        self.symbol(self.field(pool, self.layout.pool.slots + usize::from(index) * WORD)?)
    }
}
