//! One instruction: its operands, what it does to the slots, and where the method goes next.

use crate::opcode::*;

/// The type of a variable, as the first letter of its descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "these are the JVM's types")]
#[repr(u8)]
pub enum Kind {
    Boolean = b'Z',
    Byte = b'B',
    Char = b'C',
    Short = b'S',
    Int = b'I',
    Long = b'J',
    Float = b'F',
    Double = b'D',
    Reference = b'L',
}

impl Kind {
    /// The kind of a field descriptor that begins with `letter`.
    pub(crate) fn of(letter: u8) -> Option<Self> {
        use Kind::*;
        let all = [Boolean, Byte, Char, Short, Int, Long, Float, Double, Reference];
        all.into_iter().find(|kind| *kind as u8 == if letter == b'[' { b'L' } else { letter })
    }

    /// The kind as instructions know it.
    pub(crate) fn stored(self) -> Self {
        match self {
            Self::Boolean | Self::Byte | Self::Char | Self::Short => Self::Int,
            other => other,
        }
    }

    pub(crate) fn slots(self) -> u16 {
        if matches!(self, Self::Long | Self::Double) { 2 } else { 1 }
    }
}

/// The descriptors of a method descriptor's parameters.
pub fn parameters(descriptor: &str) -> impl Iterator<Item = &str> + Clone {
    let mut rest = descriptor.get(1..).and_then(|it| it.split(')').next()).unwrap_or_default();
    std::iter::from_fn(move || {
        let element = rest.find(|letter| letter != '[')?;
        let end = if rest[element..].starts_with('L') { rest.find(';')? } else { element };
        let first;
        (first, rest) = rest.split_at_checked(end + 1)?;
        Some(first)
    })
}

/// What an instruction does to a slot. `iinc` counts as neither: to HotSpot, a counter that is only
/// ever incremented is dead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Reads it.
    Load(u16),
    /// Writes a value of this type to it.
    Store(u16, Kind),
}

/// An instruction that lies wholly within its method's code.
#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    /// Where it starts.
    pub bci: u16,
    /// Its first byte.
    pub opcode: u8,
    operands: &'a [u8],
}

/// The instructions of a method, up to the first that is malformed.
pub fn instructions(code: &[u8]) -> impl Iterator<Item = Instruction<'_>> + Clone {
    let next = |last: &Instruction| Instruction::at(code, last.end().try_into().ok()?);
    std::iter::successors(Instruction::at(code, 0), next)
}

impl<'a> Instruction<'a> {
    /// The one that starts at `bci`.
    #[inline]
    pub fn at(code: &'a [u8], bci: u16) -> Option<Self> {
        let start = usize::from(bci);
        let end = start + instruction_size(code, start)?;
        Some(Self { bci, opcode: code[start], operands: &code[start + 1..end] })
    }

    /// Where the next one starts.
    pub fn end(self) -> usize {
        usize::from(self.bci) + 1 + self.operands.len()
    }

    /// Its operands' bytes from an offset on.
    pub fn operand<const N: usize>(self, offset: usize) -> Option<[u8; N]> {
        self.operands.get(offset..)?.first_chunk().copied()
    }

    /// Its first 16-bit operand, such as the constant that a call or a field access refers to.
    pub fn constant(self) -> Option<u16> {
        self.operand(0).map(u16::from_be_bytes)
    }

    /// Whether it is one of the five `invoke` instructions.
    pub fn is_call(self) -> bool {
        (INVOKEVIRTUAL..=INVOKEDYNAMIC).contains(&self.opcode)
    }

    /// Whether it returns, with or without a value.
    pub fn is_return(self) -> bool {
        (IRETURN..=RETURN).contains(&self.opcode)
    }

    /// The small integer that it pushes.
    pub fn pushed(self) -> Option<i32> {
        match self.opcode {
            ICONST_M1..=ICONST_5 => Some(i32::from(self.opcode) - i32::from(ICONST_0)),
            BIPUSH => Some(i8::from_be_bytes(self.operand(0)?).into()),
            SIPUSH => Some(i16::from_be_bytes(self.operand(0)?).into()),
            _ => None,
        }
    }

    /// The slot that it reads or writes.
    pub fn access(self) -> Option<Access> {
        use Kind::*;
        // The one-byte forms come in fours, for slots 0 to 3.
        let short = |family: u8, index: u8| (family + index / 4, u16::from(index % 4));
        let (opcode, slot) = match (self.opcode, self.operands) {
            (ILOAD_0..=ALOAD_3, _) => short(ILOAD, self.opcode - ILOAD_0),
            (ISTORE_0..=ASTORE_3, _) => short(ISTORE, self.opcode - ISTORE_0),
            (WIDE, &[opcode, high, low]) => (opcode, u16::from_be_bytes([high, low])),
            (opcode, &[slot]) => (opcode, slot.into()),
            _ => return None,
        };
        let stored = |index: u8| [Int, Long, Float, Double, Reference][usize::from(index)];
        match opcode {
            ILOAD..=ALOAD => Some(Access::Load(slot)),
            ISTORE..=ASTORE => Some(Access::Store(slot, stored(opcode - ISTORE))),
            _ => None,
        }
    }

    /// The slot that it adds a constant to.
    pub(crate) fn incremented(self) -> Option<u16> {
        match (self.opcode, self.operands) {
            (IINC, &[slot, _]) => Some(slot.into()),
            (WIDE, &[IINC, high, low, ..]) => Some(u16::from_be_bytes([high, low])),
            _ => None,
        }
    }

    /// Gives `visit` each place at which the method can go on, if nothing is thrown. A switch's first
    /// case comes last, as does the next instruction. It stops with `None` at a jump out of any method,
    /// and at a subroutine's `jsr` or `ret`.
    pub fn successors(self, mut visit: impl FnMut(u16)) -> Option<()> {
        let mut jump = |offset: i32| {
            u16::try_from(i64::from(self.bci) + i64::from(offset)).ok().map(&mut visit)
        };
        match self.opcode {
            IRETURN..=RETURN | ATHROW => Some(()),
            JSR | JSR_W | RET => None,
            WIDE if self.operand(0) == Some([RET]) => None,
            GOTO => jump(i16::from_be_bytes(self.operand(0)?).into()),
            GOTO_W => jump(i32::from_be_bytes(self.operand(0)?)),
            TABLESWITCH | LOOKUPSWITCH => {
                let (_padding, words) = self.operands.as_rchunks();
                let cases =
                    words.iter().skip(3).step_by(1 + usize::from(self.opcode == LOOKUPSWITCH));
                let mut targets = words.first().into_iter().chain(cases.rev());
                targets.try_for_each(|offset| jump(i32::from_be_bytes(*offset)))
            }
            opcode => {
                if matches!(opcode, IFEQ..GOTO | IFNULL | IFNONNULL) {
                    jump(i16::from_be_bytes(self.operand(0)?).into())?;
                }
                jump(1 + self.operands.len() as i32)
            }
        }
    }
}
