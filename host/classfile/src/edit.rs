//! Replaces the code of methods. Every other byte of the file is copied, understood or not.

use crate::read::{ClassFile, Code};
use crate::write::{self, ConstantPool, TooLarge, encode_block};
use std::collections::BTreeMap;

/// Where `constant_pool_count` is.
const POOL_COUNT: usize = 8;

/// Changes to one class file.
pub struct Editor<'a> {
    /// The class as it was.
    pub class: &'a ClassFile<'a>,
    /// For new constants. Those that the class had are blank here.
    pub pool: ConstantPool,
    /// By where it starts: the end of what is replaced, and the new bytes.
    replaced: BTreeMap<usize, (usize, Vec<u8>)>,
}

impl<'a> Editor<'a> {
    /// Refuses a file that goes on after its attributes, since what follows may refer to code.
    pub fn new(class: &'a ClassFile<'a>) -> Option<Self> {
        let pool = ConstantPool::blank(class.pool.count().try_into().ok()?);
        (class.end == class.bytes.len()).then(|| Self { class, pool, replaced: BTreeMap::new() })
    }

    /// Has `change` edit a copy of `code`, which must be of this class. The tables of the copy are as
    /// they were, so if an instruction moves, `change` must correct them.
    pub fn change(
        &mut self,
        code: &Code<'_>,
        change: impl FnOnce(&mut write::Code),
    ) -> Result<(), TooLarge> {
        let handlers = code.handlers.iter().map(|it| [it.start, it.end, it.target, it.catch_type]);
        let attributes = code.attributes.all().map(|(name, body)| (name, body.to_vec()));
        let mut copy = write::Code {
            max_stack: code.max_stack,
            max_locals: code.max_locals,
            bytecodes: code.bytes.to_vec(),
            exception_table: handlers.collect(),
            attributes: attributes.collect(),
        };
        change(&mut copy);

        let length_start = code.range.start - size_of::<u32>();
        self.replaced.insert(length_start, (code.range.end, encode_block(&copy.encode()?)?));
        Ok(())
    }

    /// Puts `prologue` in front of a method's code, and corrects its tables. The prologue must leave the
    /// stack and the variables as they were, and be a multiple of four bytes long, as switches are aligned.
    /// `None` for a table that is damaged, or is newer than this code.
    pub fn prepend(&mut self, code: &Code<'_>, prologue: &[u8], stack: u16) -> Option<()> {
        let added = u16::try_from(prologue.len()).ok().filter(|added| added % 4 == 0)?;
        u16::try_from(code.bytes.len()).ok()?.checked_add(added)?;
        let mut attributes = Vec::new();
        for (name, body) in code.attributes.all() {
            let (mut table, title) = (body.to_vec(), self.class.pool.text(name)?);
            let (pairs, _) = table.get_mut(2..).unwrap_or_default().as_chunks_mut();
            let raise = |pair: &mut [u8; 2]| {
                *pair = u16::from_be_bytes(*pair).wrapping_add(added).to_be_bytes()
            };
            if title.is("LineNumberTable") {
                pairs.iter_mut().step_by(2).filter(|start| **start != [0, 0]).for_each(raise);
            } else if title.is("LocalVariableTable") || title.is("LocalVariableTypeTable") {
                // A parameter's scope grows, and any other moves.
                pairs
                    .chunks_exact_mut(5)
                    .for_each(|row| raise(&mut row[usize::from(row[0] == [0, 0])]));
            } else if title.is("StackMapTable") {
                table = move_stack_map(body, added)?;
            } else {
                continue;
            }
            attributes.push((name, table));
        }
        let changed = self.change(code, |new| {
            new.bytecodes.splice(..0, prologue.iter().copied());
            new.exception_table
                .iter_mut()
                .for_each(|row| row[..3].iter_mut().for_each(|at| *at = at.wrapping_add(added)));
            (new.max_stack, new.attributes) = (new.max_stack.max(stack), attributes);
        });
        changed.ok()
    }

    /// The changed file.
    pub fn finish(self) -> Vec<u8> {
        let (old, mut copied) = (self.class.bytes, self.class.pool_end);
        let count = self.pool.count().to_be_bytes();
        let constants = &old[POOL_COUNT + count.len()..copied];
        let mut new = [&old[..POOL_COUNT], &count, constants, &self.pool.into_bytes()].concat();
        for (start, (end, bytes)) in self.replaced {
            new.extend(&old[copied..start]);
            new.extend(bytes);
            copied = end;
        }
        new.extend(&old[copied..]);
        new
    }
}

/// Only the first frame's place is absolute, and that of each `new` whose object is not yet initialised.
fn move_stack_map(mut table: &[u8], added: u16) -> Option<Vec<u8>> {
    const UNINITIALISED: u8 = 8;
    fn short(table: &mut &[u8], added: u16, out: &mut Vec<u8>) -> Option<u16> {
        let value = u16::from_be_bytes(*table.split_off(..2)?.first_chunk()?);
        out.extend(value.checked_add(added)?.to_be_bytes());
        Some(value)
    }
    let (table, mut out) = (&mut table, Vec::new());
    let types = |table: &mut &[u8], count: u16, out: &mut Vec<u8>| {
        (0..count).try_for_each(|_| {
            let tag = *table.split_off_first().filter(|tag| **tag <= UNINITIALISED)?;
            out.push(tag);
            (tag < 7 || short(table, if tag == UNINITIALISED { added } else { 0 }, out).is_some())
                .then_some(())
        })
    };
    for index in 0..short(table, 0, &mut out)? {
        let (kind, moved) = (*table.split_off_first()?, if index == 0 { added } else { 0 });
        match kind {
            // The short forms become their extended ones.
            0..=127 => {
                out.push(if kind < 64 { 251 } else { 247 });
                out.extend(u16::from(kind % 64).checked_add(moved)?.to_be_bytes());
            }
            128..=246 => return None,
            _ => {
                out.push(kind);
                short(table, moved, &mut out)?;
            }
        }
        match kind {
            64..=127 | 247 => types(table, 1, &mut out)?,
            252..=254 => types(table, u16::from(kind - 251), &mut out)?,
            255 => (0..2).try_for_each(|_| {
                let count = short(table, 0, &mut out)?;
                types(table, count, &mut out)
            })?,
            _ => {}
        }
    }
    Some(out)
}
