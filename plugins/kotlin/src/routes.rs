//! The ways through a method's code.

use stackglot_sdk::classfile::{Handler, Instruction};

const UNREACHED: u16 = u16::MAX;

/// For each instruction of a method, one way to get there from its start.
///
/// A suspend function starts with a switch, whose first case is a fresh call and whose others are
/// resumptions. All that the first case leads to is explored first, so a route is the one that the
/// source would take if nothing suspended.
pub(crate) struct Routes {
    code: Box<[u8]>,
    reached_from: Box<[u16]>,
}

impl Routes {
    pub(crate) fn new(code: &[u8], handlers: &[Handler]) -> Self {
        let mut is_protected_from = vec![false; code.len()];
        for handler in handlers {
            is_protected_from
                .get_mut(usize::from(handler.start))
                .into_iter()
                .for_each(|x| *x = true);
        }
        let mut reached_from = vec![UNREACHED; code.len()];
        let mut pending = vec![(0, 0)];
        while let Some((from, bci)) = pending.pop() {
            let Some(instruction) = Instruction::at(code, bci) else { continue };
            let index = usize::from(bci);
            if reached_from[index] != UNREACHED {
                continue;
            }
            reached_from[index] = from;
            if is_protected_from[index] {
                let own = handlers.iter().filter(|handler| handler.start == bci);
                pending.extend(own.map(|handler| (bci, handler.target)));
            }
            instruction.successors(|next| pending.push((bci, next)));
        }
        Self { code: code.into(), reached_from: reached_from.into() }
    }

    /// The instructions that lead to one, nearest first.
    pub(crate) fn back_from(&self, bci: u16) -> impl Iterator<Item = Instruction<'_>> + Clone {
        let before = |bci: u16| {
            let from = *self.reached_from.get(usize::from(bci)).filter(|_| bci > 0)?;
            Instruction::at(&self.code, from)
        };
        std::iter::successors(before(bci), move |last| before(last.bci))
    }

    pub(crate) fn size(&self) -> usize {
        3 * self.code.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use stackglot_fuzz::strategy::one_of;
    use stackglot_sdk::classfile::instructions;
    use stackglot_sdk::classfile::opcode::{ATHROW, GOTO, TABLESWITCH};

    fn handler(start: u16, target: u16) -> Handler {
        Handler { start, end: start + 1, target, catch_type: 0 }
    }

    fn route(routes: &Routes, bci: u16) -> Vec<u16> {
        routes.back_from(bci).map(|instruction| instruction.bci).collect()
    }

    #[test]
    fn a_route_takes_the_first_case_of_a_switch_where_it_can() {
        let words = [27, 0, 1, 23, 26].map(i32::to_be_bytes).concat();
        // The first case jumps over the second, which falls into the same `return`.
        let code = [&[0x03, TABLESWITCH, 0, 0][..], &words, &[GOTO, 0, 4, 0x00, 0xB1]].concat();
        let routes = Routes::new(&code, &[]);
        assert_eq!(route(&routes, 28), [24, 1, 0]);
        assert_eq!(route(&routes, 27), [1, 0]);
    }

    #[test]
    fn a_handler_is_reached_from_the_start_of_what_it_protects() {
        let routes = Routes::new(&[0x00, 0x00, 0xB1, ATHROW], &[handler(1, 3)]);
        assert_eq!(route(&routes, 3), [1, 0]);
    }

    #[test]
    fn any_bytes_give_routes_that_end() {
        let byte = prop_oneof![any::<u8>(), one_of(&[0, 0xFF, GOTO, TABLESWITCH])];
        stackglot_fuzz::cases(
            5000,
            (prop::collection::vec(byte, 40), 0..64_u16),
            |(code, target)| {
                let routes = Routes::new(&code, &[handler(0, target)]);
                assert!(instructions(&code).take(41).count() <= 40);
                assert!((0..42).all(|bci| routes.back_from(bci).take(41).count() <= 40));
                true
            },
        );
    }
}
