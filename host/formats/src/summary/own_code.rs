//! The application's functions: where in each the time goes, and what it calls there.

use crate::profile::{Amount, SymbolId, Symbols};
use foldhash::HashMap;
use stackglot_model::Record;
use std::cmp::Reverse;

/// A line of a function, and the function outside the application that it was calling.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Call {
    pub(super) function: SymbolId,
    pub(super) line: Option<u32>,
    pub(super) library: Option<SymbolId>,
}

impl Call {
    /// Of the frame at this place in a record.
    pub(super) fn at(
        record: &Record,
        index: usize,
        function: SymbolId,
        symbols: &mut Symbols,
    ) -> Self {
        let callee = record.frames[..index].iter().rev().find(|frame| !frame.function.is_context);
        let library = callee.filter(|frame| !frame.is_app()).map(|frame| symbols.of_frame(frame));
        Self { function, line: record.frames[index].line, library }
    }
}

/// A function's hottest line, and the library function that has most of that line's time, if one has.
pub(super) fn hottest(
    calls: &HashMap<Call, Amount>,
    function: SymbolId,
    size: impl Fn(Amount) -> u64,
) -> Option<Call> {
    let own = || {
        calls
            .iter()
            .filter(|(call, _)| call.function == function)
            .map(|(call, amount)| (call, size(*amount)))
    };
    let mut lines = HashMap::<Option<u32>, u64>::default();
    for (call, size) in own() {
        let sum = lines.entry(call.line).or_default();
        *sum = sum.saturating_add(size);
    }
    let (line, total) = lines.into_iter().max_by_key(|&(line, size)| (size, Reverse(line)))?;
    let library = own()
        .find(|(call, size)| call.line == line && *size > total / 2)
        .and_then(|(call, _)| call.library);
    Some(Call { function, line, library })
}
