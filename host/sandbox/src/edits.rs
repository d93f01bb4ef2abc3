//! Checks what a language plugin returns, and turns it into the pipeline's types.

use crate::abi;
use crate::fault::{Fault, check_name, excerpt, prefix};
use crate::symbols::Symbols;
use stackglot_pipeline::manifest::Owns;
use stackglot_pipeline::plugin::{Edit, GuestException, Location, Renamed, Role, Show};
use stackglot_stack::{Frame, HostFrame};
use std::sync::Arc;

const NOTHING: u32 = u32::MAX;
const HOST: u32 = u32::MAX - 1;
const UNRESOLVED: u32 = u32::MAX - 2;

/// The most frames by which one call may lengthen a stack.
const MAX_ADDED_FRAMES: usize = 1 << 16;
const MAX_FORWARDS: usize = 64;
/// The most ancestors, and the most causes.
const MAX_RELATIVES: usize = 1024;
/// A longer message is cut rather than refused, since the application chose it.
const MAX_MESSAGE: usize = 16 << 10;

pub(crate) fn role(role: abi::Role, symbols: &Symbols) -> Result<Role, Fault> {
    let renamed = match role {
        abi::Role::Keep => return Ok(Role::Keep),
        abi::Role::Hide => return Ok(Role::Hide),
        abi::Role::NeedsMore => return Ok(Role::NeedsMore),
        abi::Role::Rename(renamed) => renamed,
    };
    check_count(renamed.forwards_to.len(), MAX_FORWARDS, "methods to forward to")?;
    renamed.forwards_to.iter().try_for_each(|name| check_name(name))?;
    Ok(Role::Rename(Renamed {
        function: Arc::clone(symbols.function(renamed.function)?),
        location: match renamed.location {
            abi::Location::Host => Location::Host,
            abi::Location::Caller => Location::Caller,
            abi::Location::NoLine => Location::NoLine,
        },
        forwards_to: renamed.forwards_to,
    }))
}

pub(crate) fn edits(
    words: &[u32],
    frames: &[HostFrame],
    symbols: &mut Symbols,
    owns: &Owns,
) -> Result<Vec<Edit>, Fault> {
    let (triples, []) = words.as_chunks::<3>() else {
        return Err(Fault(format!("it returned {} numbers, which are not triples", words.len())));
    };
    check_count(triples.len(), frames.len() + MAX_ADDED_FRAMES, "frames")?;
    let mut edits = Vec::with_capacity(triples.len());
    let mut previous = 0;
    for &[index, function, line] in triples {
        let index = index as usize;
        let Some(frame) = frames.get(index) else {
            return Err(Fault(format!("it changed frame {index} of a stack of {}", frames.len())));
        };
        if index < previous {
            return Err(Fault(format!("it returned frame {index} after frame {previous}")));
        }
        previous = index;
        if !symbols.is_owned(frame.method().0, owns)? {
            let method = symbols.method(frame.method().0)?;
            let name = excerpt(&format!("{}.{}", method.class, method.name));
            return Err(Fault(format!("it changed a frame of {name}, which it does not own")));
        }
        let show = match function {
            NOTHING => Show::Nothing,
            HOST => Show::Host,
            UNRESOLVED => Show::Unresolved,
            handle => Show::Guest(Frame {
                function: Arc::clone(symbols.function(handle)?),
                line: (line != 0).then_some(line),
                unresolved: false,
            }),
        };
        edits.push(Edit { index, show });
    }
    Ok(edits)
}

pub(crate) fn exception(given: abi::GuestException) -> Result<GuestException, Fault> {
    check_count(given.ancestors.len(), MAX_RELATIVES, "ancestors")?;
    check_count(given.causes.len(), MAX_RELATIVES, "causes")?;
    let causes = given.causes.iter().map(|cause| &cause.class);
    causes.chain(&given.ancestors).chain([&given.class]).try_for_each(|name| check_name(name))?;
    let cut = |message: String| match message.len() {
        ..=MAX_MESSAGE => message,
        _ => format!("{}...", prefix(&message, MAX_MESSAGE)),
    };
    Ok(GuestException {
        class: given.class,
        ancestors: given.ancestors,
        message: given.message.map(cut),
        causes: given
            .causes
            .into_iter()
            .map(|cause| (cause.class, cause.message.map(cut)))
            .collect(),
    })
}

fn check_count(count: usize, limit: usize, what: &str) -> Result<(), Fault> {
    if count > limit {
        return Err(Fault(format!("it returned {count} {what}, and the limit is {limit}")));
    }
    Ok(())
}
