//! Opcodes, and the sizes of instructions.
#![expect(missing_docs, reason = "these are the specification's mnemonics")]

pub const NOP: u8 = 0;
pub const ACONST_NULL: u8 = 1;
pub const ICONST_M1: u8 = 2;
pub const ICONST_0: u8 = 3;
pub const ICONST_5: u8 = 8;
pub const LCONST_0: u8 = 9;
pub const FCONST_0: u8 = 11;
pub const DCONST_0: u8 = 14;
pub const BIPUSH: u8 = 16;
pub const SIPUSH: u8 = 17;
pub const LDC: u8 = 18;
pub const LDC_W: u8 = 19;
pub const LDC2_W: u8 = 20;
pub const ILOAD: u8 = 21;
pub const ALOAD: u8 = 25;
pub const ILOAD_0: u8 = 26;
pub const ALOAD_0: u8 = 42;
pub const ALOAD_1: u8 = 43;
pub const ALOAD_3: u8 = 45;
pub const IALOAD: u8 = 46;
pub const SALOAD: u8 = 53;
pub const ISTORE: u8 = 54;
pub const ASTORE: u8 = 58;
pub const ISTORE_0: u8 = 59;
pub const ASTORE_3: u8 = 78;
pub const IASTORE: u8 = 79;
pub const SASTORE: u8 = 86;
pub const POP: u8 = 87;
pub const POP2: u8 = 88;
pub const DUP: u8 = 89;
pub const DUP2_X2: u8 = 94;
pub const SWAP: u8 = 95;
pub const IADD: u8 = 96;
pub const INEG: u8 = 116;
pub const ISHL: u8 = 120;
pub const IINC: u8 = 132;
pub const I2L: u8 = 133;
pub const LCMP: u8 = 148;
pub const IFEQ: u8 = 153;
pub const IFNE: u8 = 154;
pub const IF_ICMPEQ: u8 = 159;
pub const IF_ACMPEQ: u8 = 165;
pub const IF_ACMPNE: u8 = 166;
pub const GOTO: u8 = 167;
pub const JSR: u8 = 168;
pub const RET: u8 = 169;
pub const TABLESWITCH: u8 = 170;
pub const LOOKUPSWITCH: u8 = 171;
pub const IRETURN: u8 = 172;
pub const ARETURN: u8 = 176;
pub const RETURN: u8 = 177;
pub const GETSTATIC: u8 = 178;
pub const GETFIELD: u8 = 180;
pub const PUTFIELD: u8 = 181;
pub const INVOKEVIRTUAL: u8 = 182;
pub const INVOKESPECIAL: u8 = 183;
pub const INVOKESTATIC: u8 = 184;
pub const INVOKEINTERFACE: u8 = 185;
pub const INVOKEDYNAMIC: u8 = 186;
pub const NEW: u8 = 187;
pub const NEWARRAY: u8 = 188;
pub const ANEWARRAY: u8 = 189;
pub const ARRAYLENGTH: u8 = 190;
pub const ATHROW: u8 = 191;
pub const CHECKCAST: u8 = 192;
pub const INSTANCEOF: u8 = 193;
pub const MONITORENTER: u8 = 194;
pub const MONITOREXIT: u8 = 195;
pub const WIDE: u8 = 196;
pub const MULTIANEWARRAY: u8 = 197;
pub const IFNULL: u8 = 198;
pub const IFNONNULL: u8 = 199;
pub const GOTO_W: u8 = 200;
pub const JSR_W: u8 = 201;
pub const BREAKPOINT: u8 = 202;

/// An instruction whose operand has 16 bits.
pub fn with_operand(opcode: u8, operand: u16) -> [u8; 3] {
    let [high, low] = operand.to_be_bytes();
    [opcode, high, low]
}

/// The size of the instruction at `bci`, unless there is none or it runs past the end of the code.
pub fn instruction_size(code: &[u8], bci: usize) -> Option<usize> {
    // The operands of a switch are aligned.
    let padded = 4 - bci % 4;
    let operand = |index: usize| {
        let bytes = code.get(bci + padded + 4 * index..)?.first_chunk()?;
        Some(i64::from(i32::from_be_bytes(*bytes)))
    };
    let switch = |words: i64| usize::try_from(4 * words).ok()?.checked_add(padded);
    let size = match *code.get(bci)? {
        BIPUSH | LDC | ILOAD..=ALOAD | ISTORE..=ASTORE | RET | NEWARRAY => 2,
        SIPUSH | LDC_W | LDC2_W | IINC | IFEQ..=JSR | IFNULL | IFNONNULL => 3,
        GETSTATIC..=INVOKESTATIC | NEW | ANEWARRAY | CHECKCAST | INSTANCEOF => 3,
        MULTIANEWARRAY => 4,
        INVOKEINTERFACE | INVOKEDYNAMIC | GOTO_W | JSR_W => 5,
        WIDE if *code.get(bci + 1)? == IINC => 6,
        WIDE => 4,
        TABLESWITCH => switch(4 + Some(operand(2)? - operand(1)?).filter(|span| *span >= 0)?)?,
        LOOKUPSWITCH => switch(2 + 2 * operand(1).filter(|cases| *cases >= 0)?)?,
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
