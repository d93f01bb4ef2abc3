//! Opcodes, and the sizes of instructions.
#![expect(missing_docs, reason = "these are the specification's mnemonics")]

pub const LDC: u8 = 18;
pub const LDC_W: u8 = 19;
pub const ILOAD: u8 = 21;
pub const ALOAD_0: u8 = 42;
pub const IINC: u8 = 132;
pub const TABLESWITCH: u8 = 170;
pub const LOOKUPSWITCH: u8 = 171;
pub const RETURN: u8 = 177;
pub const GETSTATIC: u8 = 178;
pub const GETFIELD: u8 = 180;
pub const PUTFIELD: u8 = 181;
pub const INVOKEVIRTUAL: u8 = 182;
pub const INVOKEINTERFACE: u8 = 185;
pub const INVOKEDYNAMIC: u8 = 186;
pub const MONITORENTER: u8 = 194;
pub const WIDE: u8 = 196;
pub const BREAKPOINT: u8 = 202;

/// The size of the instruction at `bci`, unless there is none or it runs past the end of the code.
pub fn instruction_size(code: &[u8], bci: usize) -> Option<usize> {
    // The operands of a switch are aligned.
    let padded = 4 - bci % 4;
    let operand = |index: usize| {
        let bytes = code.get(bci + padded + 4 * index..)?.first_chunk()?;
        Some(i64::from(i32::from_be_bytes(*bytes)))
    };
    let size = match *code.get(bci)? {
        // bipush, loads, stores, ret, newarray
        16 | LDC | ILOAD..=25 | 54..=58 | 169 | 188 => 2,
        // sipush, ldc2_w, jumps, fields, plain calls, new, anewarray, checkcast, instanceof
        17
        | LDC_W
        | 20
        | IINC
        | 153..=168
        | 198
        | 199
        | GETSTATIC..=184
        | 187
        | 189
        | 192
        | 193 => 3,
        // multianewarray
        197 => 4,
        // goto_w, jsr_w
        INVOKEINTERFACE | INVOKEDYNAMIC | 200 | 201 => 5,
        WIDE if *code.get(bci + 1)? == IINC => 6,
        WIDE => 4,
        TABLESWITCH => padded + 16 + 4 * usize::try_from(operand(2)? - operand(1)?).ok()?,
        LOOKUPSWITCH => padded + 8 + 8 * usize::try_from(operand(1)?).ok()?,
        BREAKPOINT.. => return None,
        _ => 1,
    };
    (size <= code.len() - bci).then_some(size)
}

/// Whether the code has an instruction with this opcode; `None` if it is damaged before any.
pub fn contains(code: &[u8], opcode: u8) -> Option<bool> {
    let mut bci = 0;
    while code.get(bci).is_some_and(|found| *found != opcode) {
        bci += instruction_size(code, bci)?;
    }
    Some(bci < code.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operand_is_not_taken_for_an_opcode() {
        let switch = [0, 7, 7, MONITORENTER.into()].map(i32::to_be_bytes).concat();
        let code = [&[ILOAD, MONITORENTER, TABLESWITCH, 0][..], &switch].concat();
        assert_eq!(contains(&code, MONITORENTER), Some(false));
        assert_eq!(contains(&[&code[..], &[MONITORENTER]].concat(), MONITORENTER), Some(true));
        assert_eq!(contains(&code[..code.len() - 1], MONITORENTER), None);
    }
}
