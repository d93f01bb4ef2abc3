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
