//! The template interpreter's code, which is a queue of `InterpreterCodelet`s.

use super::Fields;
use crate::arch;
use crate::memory::Memory;
use stackglot_classfile::opcode::BREAKPOINT;
use stackglot_model::WalkEnd;
use std::ops::Range;

/// From `ireturn` to `return`.
const RETURNS: Range<i32> = 172..178;
const MAX_NAME: usize = 64;
const CODELETS: &str = "list of the interpreter's parts";

/// The codelets in which the frame pointer may not be the running method's.
#[derive(Clone, Copy)]
pub(crate) enum Codelet {
    /// Enters a method. Its frame pointer is set between these addresses. An intrinsic's never is.
    Entry {
        framed_from: usize,
        framed_to: usize,
    },
    Return,
    /// Looks for an exception's handler, and removes the frame if it has none.
    Unwind,
}

pub(super) fn addresses(fields: &Fields<'_, impl Memory>) -> Result<Range<usize>, &'static str> {
    let queue = fields.word(0, "AbstractInterpreter::_code")?;
    let start = fields.word(queue, "StubQueue::_stub_buffer")?;
    Ok(start..start.saturating_add(fields.int(queue, "StubQueue::_buffer_limit")?))
}

/// Calls `visit` with each codelet's addresses, its bytecode or -1, and the address of its name.
fn each(
    fields: &Fields<'_, impl Memory>,
    mut visit: impl FnMut(Range<usize>, i32, usize) -> Result<(), WalkEnd>,
) -> Result<(), &'static str> {
    let Fields(vm, memory) = *fields;
    let size = vm("InterpreterCodelet::_size")?;
    let (description, bytecode) =
        (vm("InterpreterCodelet::_description")?, vm("InterpreterCodelet::_bytecode")?);
    let used =
        fields.int(fields.word(0, "AbstractInterpreter::_code")?, "StubQueue::_queue_end")?;
    let first = addresses(fields)?.start;
    let mut read = || {
        let mut start = first;
        while start - first < used {
            let end = start + (memory.field::<u32>(start, size)? as usize).max(1);
            visit(start..end, memory.field(start, bytecode)?, memory.field(start, description)?)?;
            start = end;
        }
        Ok::<_, WalkEnd>(())
    };
    read().map_err(|_| CODELETS)
}

pub(super) fn codelets(
    fields: &Fields<'_, impl Memory>,
) -> Result<Vec<(Range<usize>, Codelet)>, &'static str> {
    let (memory, mut found) = (fields.1, Vec::new());
    each(fields, |addresses, bytecode, name| {
        let is_named = |prefix: &[u8]| memory.starts_with(name, prefix);
        if is_named(b"method entry point")? || is_named(b"native method entry point")? {
            let framed = arch::framed_part(memory, addresses.clone());
            found.push((
                addresses,
                Codelet::Entry { framed_from: framed.start, framed_to: framed.end },
            ));
        } else if RETURNS.contains(&bytecode) || is_named(b"return_register")? {
            found.push((addresses, Codelet::Return));
        } else if is_named(b"exception handling")? {
            found.push((addresses, Codelet::Unwind));
        }
        Ok(())
    })?;
    Some(found).filter(|found| !found.is_empty()).ok_or(CODELETS)
}

/// The opcodes that only HotSpot has, with their names. Their numbers change between releases.
pub(super) fn own_opcodes(
    fields: &Fields<'_, impl Memory>,
) -> Result<Vec<(u8, String)>, &'static str> {
    let (memory, mut found) = (fields.1, Vec::new());
    each(fields, |_, bytecode, name| {
        let letters =
            (0..MAX_NAME).map_while(|at| memory.field::<u8>(name, at).ok().filter(|it| *it != 0));
        let own = u8::try_from(bytecode).ok().filter(|it| *it > BREAKPOINT);
        found.extend(own.map(|opcode| (opcode, letters.map(char::from).collect())));
        Ok(())
    })?;
    Ok(found)
}
