//! Checks what a language plugin returns, and turns it into the resolver's types.

use crate::abi;
use crate::fault::{Fault, check_name, excerpt, prefix};
use crate::symbols::Symbols;
use stackglot_model::{Frame, HostFrame};
use stackglot_resolve::{Edit, GuestException, GuestVariable, Location, Owns, Renamed, Role, Show};
use std::sync::Arc;

const NOTHING: u32 = u32::MAX;
const HOST: u32 = u32::MAX - 1;
const UNRESOLVED: u32 = u32::MAX - 2;

/// The most frames by which one call may lengthen a stack.
const MAX_ADDED_FRAMES: usize = 1 << 16;
const MAX_VARIABLES: usize = 16_384;
const MAX_VALUE: usize = 1024;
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

pub(crate) fn variables(
    given: Vec<abi::Variable>,
    frames: &[HostFrame],
    symbols: &mut Symbols,
    owns: &Owns,
) -> Result<Vec<GuestVariable>, Fault> {
    check_count(given.len(), MAX_VARIABLES, "variables")?;
    let check = |abi::Variable { frame, nth, name, value }| {
        check_name(&name)?;
        let method = frames.get(frame as usize).map(|frame| frame.method().0);
        if !method.map_or(Ok(false), |method| symbols.is_owned(method, owns))? {
            return Err(Fault(format!(
                "it gave a variable to frame {frame}, which it does not own"
            )));
        }
        let cut = |value: String| {
            if value.len() > MAX_VALUE {
                format!("{}…", prefix(&value, MAX_VALUE))
            } else {
                value
            }
        };
        Ok(GuestVariable { index: frame as usize, nth: nth as usize, name, value: value.map(cut) })
    };
    given.into_iter().map(check).collect()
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

pub(crate) fn class_names(names: Vec<String>) -> Result<Vec<String>, Fault> {
    check_count(names.len(), MAX_RELATIVES, "names of a class")?;
    names.iter().try_for_each(|name| check_name(name))?;
    Ok(names)
}

fn check_count(count: usize, limit: usize, what: &str) -> Result<(), Fault> {
    if count > limit {
        return Err(Fault(format!("it returned {count} {what}, and the limit is {limit}")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::{RngSeed, TestRunner};
    use stackglot_model::{Method, MethodId, Methods};
    use stackglot_resolve::Manifest;
    use std::cell::Cell;

    const METHODS: u32 = 6;
    const FUNCTIONS: u32 = 3;

    /// Even methods are the plugin's.
    struct Table(Vec<Method>);

    impl Methods for Table {
        fn serial(&self) -> u64 {
            1
        }

        fn get(&self, id: MethodId) -> Option<&Method> {
            self.0.get(id.0 as usize)
        }

        fn class_file(&self, _: MethodId) -> Option<Arc<[u8]>> {
            None
        }
    }

    fn fixture() -> (Arc<dyn Methods>, Symbols, Owns) {
        let class = |id: u32| if id.is_multiple_of(2) { "Mine" } else { "Other" };
        let method = |id| Method { class: class(id).into(), ..Method::default() };
        let mut symbols = Symbols::default();
        for name in (0..FUNCTIONS).map(|handle| handle.to_string()) {
            let function = abi::Function { name, file: None, owner: None, builtin: false };
            symbols.intern(&"toy".into(), function).unwrap();
        }
        let manifest = Manifest::parse("name = 'p'\nlanguage = 'toy'\nowns.classes = ['Mine']");
        (Arc::new(Table((0..METHODS).map(method).collect())), symbols, manifest.unwrap().owns)
    }

    /// The inverse of `edits`.
    fn encode(edit: &Edit) -> [u32; 3] {
        let (function, line) = match &edit.show {
            Show::Nothing => (0xFFFF_FFFF, None),
            Show::Host => (0xFFFF_FFFE, None),
            Show::Unresolved => (0xFFFF_FFFD, None),
            Show::Guest(frame) => (frame.function.name.parse().unwrap(), frame.line),
        };
        [edit.index as u32, function, line.unwrap_or(0)]
    }

    #[test]
    fn output_is_accepted_exactly_when_it_keeps_every_rule() {
        // For each frame: its method, and the function and line of what is shown in its place.
        let frames = vec((0..METHODS, vec((-3..FUNCTIONS as i32, 0..3_u32), 0..3)), 0..8);
        let spoiling = (0..5, any::<Index>(), -5..9);
        let config = ProptestConfig {
            cases: 20_000,
            rng_seed: RngSeed::Fixed(0),
            failure_persistence: None,
            ..Default::default()
        };
        let (accepted, refused) = (Cell::new(0), Cell::new(0));
        let checked =
            TestRunner::new(config).run(&(frames, spoiling), |(shown, (how, place, word))| {
                let (table, mut symbols, owns) = fixture();
                let ids: Vec<_> = shown.iter().map(|(id, _)| *id).collect();
                let frames: Vec<_> =
                    ids.iter().map(|&id| HostFrame::new(MethodId(id), 0)).collect();
                symbols.show(&table, frames.iter().map(|frame| frame.method()));

                // Start from a right answer, and then spoil most of them in one place.
                let mut words = Vec::new();
                for (index, (_, shown)) in
                    (0..).zip(&shown).filter(|(_, (id, _))| id.is_multiple_of(2))
                {
                    words.extend(
                        shown.iter().flat_map(|&(function, line)| [index, function as u32, line]),
                    );
                }
                let place = place.index(words.len().max(1));
                match how {
                    0 => words.truncate(place),
                    1..=3 if !words.is_empty() => words[place] = i32::cast_unsigned(word),
                    _ => {}
                }

                let (triples, rest) = words.as_chunks::<3>();
                let owned =
                    |index: u32| ids.get(index as usize).is_some_and(|id| id.is_multiple_of(2));
                let valid = rest.is_empty()
                    && triples.is_sorted_by_key(|[index, ..]| index)
                    && triples.iter().all(|&[index, ..]| owned(index))
                    && triples
                        .iter()
                        .all(|[_, function, _]| !(FUNCTIONS..0xFFFF_FFFD).contains(function));
                let outcome = edits(&words, &frames, &mut symbols, &owns);
                assert_eq!(outcome.is_ok(), valid, "{words:?} for {ids:?}: {outcome:?}");
                let Ok(edits) = outcome else {
                    refused.update(|count| count + 1);
                    return Ok(());
                };
                let without_idle_line = |&[index, function, line]: &[u32; 3]| {
                    [index, function, if function < FUNCTIONS { line } else { 0 }]
                };
                assert!(
                    edits.iter().map(encode).eq(triples.iter().map(without_idle_line)),
                    "{words:?}"
                );
                accepted.update(|count| count + usize::from(!edits.is_empty()));
                Ok(())
            });
        checked.unwrap();
        assert!(
            accepted.get() > 2000 && refused.get() > 2000,
            "{accepted:?} accepted, {refused:?} refused"
        );
    }

    #[test]
    fn a_stack_can_grow_only_so_far() {
        let (table, mut symbols, owns) = fixture();
        symbols.show(&table, [MethodId(0)]);
        let mut grow =
            |by: usize| edits(&[0; 3].repeat(1 + by), &[HostFrame(0)], &mut symbols, &owns);
        assert!(grow(MAX_ADDED_FRAMES).is_ok());
        assert!(grow(MAX_ADDED_FRAMES + 1).is_err());
    }
}
