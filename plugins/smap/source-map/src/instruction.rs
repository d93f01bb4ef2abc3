//! The lengths of instructions.

const IINC: u8 = 0x84;
const TABLE_SWITCH: u8 = 0xAA;
const LOOKUP_SWITCH: u8 = 0xAB;
const WIDE: u8 = 0xC4;

/// How many bytes the instruction at an offset has, unless that cannot be read.
pub fn instruction_size(code: &[u8], offset: usize) -> Option<usize> {
    // A switch's operands start at a multiple of four.
    let padded = 4 - offset % 4;
    let operand = |index: usize| {
        Some(i32::from_be_bytes(*code.get(offset + padded + 4 * index..)?.first_chunk()?))
    };
    let words = |count: i64| usize::try_from(count * 4).ok()?.checked_add(padded);
    match *code.get(offset)? {
        TABLE_SWITCH => words(4 + i64::from(operand(2)?) - i64::from(operand(1)?)),
        LOOKUP_SWITCH => words(2 + 2 * i64::from(operand(1)?)),
        WIDE => Some(if *code.get(offset + 1)? == IINC { 6 } else { 4 }),
        0x10 | 0x12 | 0x15..=0x19 | 0x36..=0x3A | 0xA9 | 0xBC => Some(2),
        0x11 | 0x13 | 0x14 | IINC | 0x99..=0xA8 | 0xB2..=0xB8 => Some(3),
        0xBB | 0xBD | 0xC0 | 0xC1 | 0xC6 | 0xC7 => Some(3),
        0xC5 => Some(4),
        0xB9 | 0xBA | 0xC8 | 0xC9 => Some(5),
        _ => Some(1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_switch_is_as_long_as_its_padding_and_cases() {
        let switch = |start: &[u8], operands: &[i32]| {
            let operands = operands.iter().flat_map(|operand| operand.to_be_bytes());
            start.iter().copied().chain(operands).collect::<Vec<u8>>()
        };
        assert_eq!(
            instruction_size(&switch(&[0, TABLE_SWITCH, 0, 0], &[9, -1, 1]), 1),
            Some(3 + 12 + 12)
        );
        assert_eq!(
            instruction_size(&switch(&[0, 0, 0, LOOKUP_SWITCH], &[9, 2]), 3),
            Some(1 + 8 + 16)
        );
        assert_eq!(instruction_size(&switch(&[0, 0, 0, LOOKUP_SWITCH], &[9, -5]), 3), None);
        assert_eq!(instruction_size(&[TABLE_SWITCH, 0], 0), None);
    }
}
