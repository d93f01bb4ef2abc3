//! The template interpreter's code, which is a queue of `InterpreterCodelet`s.

use super::Fields;
use crate::arch;
use crate::memory::Memory;
use stackglot_model::WalkEnd;
use std::ops::Range;

/// From `ireturn` to `return`.
const RETURNS: Range<i32> = 172..178;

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

pub(super) fn codelets(
    fields: &Fields<'_, impl Memory>,
    interpreter: &Range<usize>,
) -> Result<Vec<(Range<usize>, Codelet)>, &'static str> {
    let Fields(vm, memory) = *fields;
    let size = vm("InterpreterCodelet::_size")?;
    let (description, bytecode) =
        (vm("InterpreterCodelet::_description")?, vm("InterpreterCodelet::_bytecode")?);
    let used =
        fields.int(fields.word(0, "AbstractInterpreter::_code")?, "StubQueue::_queue_end")?;
    let read = || {
        let (mut found, mut start) = (Vec::new(), interpreter.start);
        while start - interpreter.start < used {
            let end = start + (memory.field::<u32>(start, size)? as usize).max(1);
            let text = memory.field(start, description)?;
            let is_named = |prefix: &[u8]| memory.starts_with(text, prefix);
            if is_named(b"method entry point")? || is_named(b"native method entry point")? {
                let Range { start: framed_from, end: framed_to } =
                    arch::framed_part(memory, start..end);
                found.push((start..end, Codelet::Entry { framed_from, framed_to }));
            } else if RETURNS.contains(&memory.field(start, bytecode)?)
                || is_named(b"return_register")?
            {
                found.push((start..end, Codelet::Return));
            } else if is_named(b"exception handling")? {
                found.push((start..end, Codelet::Unwind));
            }
            start = end;
        }
        Ok::<_, WalkEnd>(found)
    };
    read().ok().filter(|found| !found.is_empty()).ok_or("list of the interpreter's parts")
}
