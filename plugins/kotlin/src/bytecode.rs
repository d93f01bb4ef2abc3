//! As much of the instruction set as it takes to follow jumps, calls and stores.

use stackglot_source_map::{Handler, instruction_size};

pub(crate) const PUTFIELD: u8 = 0xB5;
pub(crate) const INVOKESTATIC: u8 = 0xB8;
const INVOKEVIRTUAL: u8 = 0xB6;
const INVOKEINTERFACE: u8 = 0xB9;
const BIPUSH: u8 = 0x10;
const SIPUSH: u8 = 0x11;
const ISTORE: u8 = 0x36;
const GOTO: u8 = 0xA7;
const TABLESWITCH: u8 = 0xAA;
const LOOKUPSWITCH: u8 = 0xAB;
const ATHROW: u8 = 0xBF;
const WIDE: u8 = 0xC4;
const GOTO_W: u8 = 0xC8;

const UNREACHED: u16 = u16::MAX;

/// One instruction of a method.
#[derive(Clone, Copy)]
pub(crate) struct Instruction<'a> {
    code: &'a [u8],
    pub(crate) bci: u16,
    pub(crate) opcode: u8,
}

/// The instructions of a method, up to the first that is malformed.
pub(crate) fn instructions(code: &[u8]) -> impl Iterator<Item = Instruction<'_>> {
    std::iter::successors(Instruction::at(code, 0), |last| Instruction::at(code, last.end()?))
}

impl<'a> Instruction<'a> {
    fn at(code: &'a [u8], bci: u16) -> Option<Self> {
        Some(Self { code, bci, opcode: *code.get(usize::from(bci))? })
    }

    fn operand<const N: usize>(self, offset: usize) -> Option<[u8; N]> {
        self.code.get(usize::from(self.bci).checked_add(offset)?..)?.first_chunk().copied()
    }

    /// The constant that a call or a field access refers to.
    pub(crate) fn constant(self) -> Option<u16> {
        self.operand(1).map(u16::from_be_bytes)
    }

    pub(crate) fn is_call(self) -> bool {
        (INVOKEVIRTUAL..=INVOKEINTERFACE).contains(&self.opcode)
    }

    /// The small integer that it pushes.
    pub(crate) fn pushed(self) -> Option<i32> {
        match self.opcode {
            iconst @ 0x02..=0x08 => Some(i32::from(iconst) - 3),
            BIPUSH => Some(i8::from_be_bytes(self.operand(1)?).into()),
            SIPUSH => Some(i16::from_be_bytes(self.operand(1)?).into()),
            _ => None,
        }
    }

    /// The local in which it stores an integer.
    pub(crate) fn stored_slot(self) -> Option<u16> {
        match self.opcode {
            istore_n @ 0x3B..=0x3E => Some((istore_n - 0x3B).into()),
            ISTORE => Some(u8::from_be_bytes(self.operand(1)?).into()),
            WIDE if self.operand(1) == Some([ISTORE]) => self.operand(2).map(u16::from_be_bytes),
            _ => None,
        }
    }

    /// One of a switch's aligned 32-bit operands.
    fn word(self, index: usize) -> Option<i32> {
        self.operand(self.word_offset(index)).map(i32::from_be_bytes)
    }

    fn word_offset(self, index: usize) -> usize {
        4 - usize::from(self.bci % 4) + 4 * index
    }

    /// How many operands a switch has.
    fn words(self) -> Option<usize> {
        let words = match self.opcode {
            TABLESWITCH => i64::from(self.word(2)?) - i64::from(self.word(1)?) + 4,
            _ => 2 * i64::from(self.word(1)?) + 2,
        };
        u16::try_from(words).ok().map(usize::from)
    }

    fn end(self) -> Option<u16> {
        let size = instruction_size(self.code, self.bci.into())?;
        self.bci.checked_add(size.try_into().ok()?)
    }

    /// Names each instruction that can run next. A switch's first case comes last.
    fn successors(self, mut visit: impl FnMut(u16)) -> Option<()> {
        let mut jump = |offset: i32| {
            u16::try_from(i64::from(self.bci) + i64::from(offset)).ok().map(&mut visit)
        };
        match self.opcode {
            0xAC..=0xB1 | ATHROW => Some(()),
            GOTO => jump(i16::from_be_bytes(self.operand(1)?).into()),
            GOTO_W => jump(i32::from_be_bytes(self.operand(1)?)),
            TABLESWITCH | LOOKUPSWITCH => {
                jump(self.word(0)?);
                let cases =
                    (3..self.words()?).step_by(1 + usize::from(self.opcode == LOOKUPSWITCH));
                cases.rev().try_for_each(|index| jump(self.word(index)?))
            }
            opcode => {
                if matches!(opcode, 0x99..=0xA6 | 0xC6 | 0xC7) {
                    jump(i16::from_be_bytes(self.operand(1)?).into());
                }
                jump((self.end()? - self.bci).into())
            }
        }
    }
}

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
        let routes = Routes::new(&[0x00, 0x00, 0xB1, ATHROW], &[Handler { start: 1, target: 3 }]);
        assert_eq!(route(&routes, 3), [1, 0]);
    }

    #[test]
    fn any_bytes_give_routes_that_end() {
        let mut state = 1_u64;
        let mut byte = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let byte = (state >> 56) as u8;
            if state >> 40 & 1 == 0 {
                byte
            } else {
                [0, 0xFF, GOTO, TABLESWITCH][byte as usize % 4]
            }
        };
        for _ in 0..5000 {
            let code: Vec<u8> = (0..40).map(|_| byte()).collect();
            let routes = Routes::new(&code, &[Handler { start: 0, target: byte().into() }]);
            assert!(instructions(&code).take(41).count() <= 40);
            assert!((0..42).all(|bci| routes.back_from(bci).take(41).count() <= 40));
        }
    }
}
