//! Gives bytecodes back the form that they have in a class file.
//!
//! Linking makes their operands indices into the `ConstantPoolCache`, the interpreter then puts faster
//! opcodes of its own in their place, and a debugger adds breakpoints. No instruction changes its size.

use super::{ReadError, Reader, Result};
use stackglot_classfile::opcode::*;
use stackglot_classfile::tag;
use stackglot_classfile::write::ConstantPool;
use stackglot_unwind::release::metaspace::{Entries, ReferenceMap};

const MAX_BREAKPOINTS: usize = 4096;
const MALFORMED: ReadError = ReadError::Malformed("an instruction");

/// One version of a class, as its instructions need it.
pub(super) struct Linkage {
    pub(super) klass: usize,
    /// The address of its `ConstantPool`.
    pub(super) pool: usize,
    pub(super) constants: ConstantPool,
    /// That of its `ConstantPoolCache`, or 0 until it is linked.
    pub(super) cache: usize,
}

/// Whether an instruction may refer to this constant.
fn fits(opcode: u8, constant: &[u8]) -> bool {
    let tags: &[u8] = match opcode {
        GETSTATIC..=PUTFIELD => &[tag::FIELDREF],
        INVOKEVIRTUAL..=INVOKEINTERFACE => &[tag::METHODREF, tag::INTERFACE_METHODREF],
        INVOKEDYNAMIC => &[tag::INVOKE_DYNAMIC],
        _ => &[tag::STRING, tag::METHOD_HANDLE, tag::METHOD_TYPE, tag::DYNAMIC],
    };
    constant.first().is_some_and(|tag| tags.contains(tag))
}

impl Reader<'_> {
    fn java_code(&self, own: u8) -> u8 {
        self.layout.java_opcodes[usize::from(own)]
    }

    /// `method` is the indices of its name and descriptor.
    pub(super) fn restore(&self, class: &Linkage, method: [u16; 2], code: &mut [u8]) -> Result<()> {
        let mut bci = 0;
        while let Some(&found) = code.get(bci) {
            let own = match found {
                BREAKPOINT => self.under_breakpoint(class.klass, method, bci)?,
                _ => found,
            };
            code[bci] = self.java_code(own);
            let size = instruction_size(code, bci).ok_or(MALFORMED)?;
            let operands = &mut code[bci + 1..bci + size];
            if let Some(index) = self.pool_index(class, own, operands)? {
                if !fits(self.java_code(own), class.constants.get(index)) {
                    return Err(MALFORMED);
                }
                match operands {
                    [only] => *only = index.try_into().map_err(|_| MALFORMED)?,
                    _ if own == INVOKEDYNAMIC => {
                        operands.copy_from_slice(&(u32::from(index) << 16).to_be_bytes());
                    }
                    _ => operands[..2].copy_from_slice(&index.to_be_bytes()),
                }
            }
            bci += size;
        }
        Ok(())
    }

    /// The constant that an instruction refers to, if it is of a kind that linking rewrites.
    fn pool_index(&self, class: &Linkage, own: u8, operands: &[u8]) -> Result<Option<u16>> {
        let (layout, cache) = (&self.layout.pool, class.cache);
        let native = |a: u8, b: u8| usize::from(u16::from_ne_bytes([a, b]));
        let reference = |index: usize| {
            let map = match layout.reference_map {
                ReferenceMap::InPool(map) => self.field(class.pool, map)?,
                ReferenceMap::InCache(map) => self.field(cache, map)?,
            };
            self.field(map, self.layout.narrow_items + 2 * index)
        };
        let entry = |entries: Entries, index: usize| {
            let base = entries.array.map_or(Ok(cache), |array| self.field(cache, array))?;
            self.field(base, entries.first + index * entries.size + entries.pool_index)
        };
        let index = match (self.java_code(own), operands) {
            (GETSTATIC..=INVOKEDYNAMIC, &[a, b, ..]) if cache == 0 => u16::from_be_bytes([a, b]),
            (GETSTATIC..=PUTFIELD, &[a, b]) => entry(layout.field_entries, native(a, b))?,
            (INVOKEVIRTUAL..=INVOKEINTERFACE, &[a, b, ..]) => {
                entry(layout.method_entries, native(a, b))?
            }
            (INVOKEDYNAMIC, &[a, b, c, d]) => {
                // Up to JDK 22 the index is stored as its complement.
                let index = i32::from_ne_bytes([a, b, c, d]);
                entry(layout.indy_entries, index.max(!index) as usize)?
            }
            (LDC, &[index]) if own != LDC => reference(index.into())?,
            (LDC_W, &[a, b]) if own != LDC_W => reference(native(a, b))?,
            _ => return Ok(None),
        };
        Ok(Some(index))
    }

    fn under_breakpoint(&self, klass: usize, method: [u16; 2], bci: usize) -> Result<u8> {
        let mut info: usize = self.get(klass, "InstanceKlass::_breakpoints")?;
        for _ in 0..MAX_BREAKPOINTS {
            let name = self.get(info, "BreakpointInfo::_name_index")?;
            if method == [name, self.get(info, "BreakpointInfo::_signature_index")?]
                && self.get::<u32>(info, "BreakpointInfo::_bci")? as usize == bci
            {
                return Ok(self.get::<u32>(info, "BreakpointInfo::_orig_bytecode")? as u8);
            }
            info = self.get(info, "BreakpointInfo::_next")?;
        }
        Err(MALFORMED)
    }
}
