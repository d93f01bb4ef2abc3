//! Decodes bytecode into what each instruction does to the slots and where it goes next.

use crate::Kind;
use crate::reader::Reader;

/// The order of the typed loads and stores.
const KINDS: [Kind; 5] = [Kind::Int, Kind::Long, Kind::Float, Kind::Double, Kind::Reference];

const ILOAD: u8 = 21;
const ALOAD: u8 = 25;
const ILOAD_0: u8 = 26;
const ALOAD_3: u8 = 45;
const ISTORE: u8 = 54;
const ASTORE: u8 = 58;
const ISTORE_0: u8 = 59;
const ASTORE_3: u8 = 78;
const IINC: u8 = 132;
const IFEQ: u8 = 153;
const GOTO: u8 = 167;
const TABLESWITCH: u8 = 170;
const LOOKUPSWITCH: u8 = 171;
const IRETURN: u8 = 172;
const RETURN: u8 = 177;
const INVOKEVIRTUAL: u8 = 182;
const INVOKEDYNAMIC: u8 = 186;
const ATHROW: u8 = 191;
const WIDE: u8 = 196;
const IFNULL: u8 = 198;
const IFNONNULL: u8 = 199;
const GOTO_W: u8 = 200;

#[derive(Clone, Copy)]
pub(crate) enum Access {
    Load(u16),
    Store(u16, Kind),
}

pub(crate) struct Instruction {
    pub offset: usize,
    pub access: Option<Access>,
    pub is_call: bool,
    /// The offsets at which the method may go on, if nothing is thrown.
    pub targets: Vec<usize>,
}

pub(crate) fn decode(code: &[u8]) -> Option<Vec<Instruction>> {
    let (mut reader, mut instructions) = (Reader(code), Vec::new());
    while !reader.0.is_empty() {
        let offset = code.len() - reader.0.len();
        let (mut access, mut jumps) = (None, Vec::new());
        let opcode = reader.u8()?;
        match opcode {
            ILOAD..=ALOAD | ISTORE..=ASTORE => access = Some(typed(opcode, reader.u8()?.into())?),
            ILOAD_0..=ALOAD_3 => access = Some(short(ILOAD, opcode - ILOAD_0)?),
            ISTORE_0..=ASTORE_3 => access = Some(short(ISTORE, opcode - ISTORE_0)?),
            WIDE => match reader.u8()? {
                IINC => _ = reader.take(4)?,
                opcode => access = Some(typed(opcode, reader.u16()?)?),
            },
            IFEQ..=GOTO | IFNULL | IFNONNULL => jumps.push(reader.i16()?.into()),
            GOTO_W => jumps.push(reader.i32()?),
            TABLESWITCH | LOOKUPSWITCH => jumps = switch(opcode, offset, &mut reader)?,
            _ => _ = reader.take(operand_bytes(opcode)?)?,
        }
        let targets = jumps.into_iter().map(|jump| offset.checked_add_signed(jump as isize));
        let mut targets = targets.collect::<Option<Vec<_>>>()?;
        if !matches!(opcode, GOTO | GOTO_W | TABLESWITCH | LOOKUPSWITCH | IRETURN..=RETURN | ATHROW)
        {
            targets.push(code.len() - reader.0.len());
        }
        let is_call = matches!(opcode, INVOKEVIRTUAL..=INVOKEDYNAMIC);
        instructions.push(Instruction { offset, access, is_call, targets });
    }
    Some(instructions)
}

fn typed(opcode: u8, slot: u16) -> Option<Access> {
    match opcode {
        ILOAD..=ALOAD => Some(Access::Load(slot)),
        ISTORE..=ASTORE => Some(Access::Store(slot, *KINDS.get(usize::from(opcode - ISTORE))?)),
        _ => None,
    }
}

/// The one-byte forms come in fours, for slots 0 to 3.
fn short(family: u8, index: u8) -> Option<Access> {
    typed(family + index / 4, (index % 4).into())
}

fn switch(opcode: u8, offset: usize, reader: &mut Reader<'_>) -> Option<Vec<i32>> {
    let _padding = reader.take(3 - offset % 4)?;
    let mut jumps = vec![reader.i32()?];
    if opcode == TABLESWITCH {
        for _case in reader.i32()?..=reader.i32()? {
            jumps.push(reader.i32()?);
        }
    } else {
        for _ in 0..reader.i32()? {
            let _case = reader.i32()?;
            jumps.push(reader.i32()?);
        }
    }
    Some(jumps)
}

/// For the instructions that neither jump nor count as an access. `iinc` is one: to HotSpot, a
/// counter that is only ever incremented is dead.
fn operand_bytes(opcode: u8) -> Option<usize> {
    match opcode {
        // jsr, ret, jsr_w, and what is no instruction
        168 | 169 | 201.. => None,
        // bipush, ldc, newarray
        16 | 18 | 188 => Some(1),
        // sipush, ldc_w, ldc2_w, fields, plain calls, new, anewarray, checkcast, instanceof
        17 | 19 | 20 | IINC | 178..=184 | 187 | 189 | 192 | 193 => Some(2),
        // multianewarray
        197 => Some(3),
        // invokeinterface, invokedynamic
        185 | 186 => Some(4),
        _ => Some(0),
    }
}
