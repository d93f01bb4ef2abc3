//! Carries out the instructions of x86-64 on a [`Machine`].

use crate::arch::registers::FLAGS;
use crate::arch::{Machine, Processor, Run, Step};
use crate::memory::Memory;
use yaxpeax_x86::long_mode::behavior::AccessVisitor;
use yaxpeax_x86::long_mode::{
    ConditionCode, InstDecoder, Instruction, Opcode, Operand, RegSpec, register_class,
};

const RSP: usize = Processor::X86_64.sp();
/// The first vector register's place.
const XMM: usize = 16;
/// What a call to a stub or to native code leaves as it was: `rsp`, `rbp`, the heap's base and the thread.
pub(in crate::arch) const PRESERVED: u64 = 1 << RSP | 1 << 5 | 1 << 12 | 1 << 15;
/// The start of a far `ja`, which compiled code has after a shift only in a load barrier.
const JUMP_IF_ABOVE: [u8; 2] = [0x0f, 0x87];

fn place(register: RegSpec) -> Option<usize> {
    use register_class::*;
    let number = usize::from(register.num());
    match register.class() {
        Q | D | W | RB => Some(number),
        // From 4, these are `ah` and its like.
        B => Some(number % 4),
        X | Y | Z => Some(XMM + number).filter(|place| *place < FLAGS),
        RFLAGS | EFLAGS => Some(FLAGS),
        _ => None,
    }
}

impl Machine {
    /// Whether the jump is taken, if the flags are known.
    fn meets(&self, condition: ConditionCode) -> Option<bool> {
        use ConditionCode::*;
        let flags = self.get(FLAGS)?;
        let [carry, parity, zero, sign, overflow] =
            [0, 2, 6, 7, 11].map(|bit| flags >> bit & 1 == 1);
        let is_met = match condition {
            O | NO => overflow,
            B | AE => carry,
            Z | NZ => zero,
            BE | A => carry || zero,
            S | NS => sign,
            P | NP => parity,
            L | GE => sign != overflow,
            LE | G => zero || sign != overflow,
        };
        Some(is_met == matches!(condition, O | B | Z | BE | S | P | L | LE))
    }
}

impl<M: Memory> Run<'_, M> {
    /// `None` at what it cannot follow.
    pub(in crate::arch) fn step_x86_64(&mut self) -> Option<Step> {
        let start = self.machine.pc;
        let bytes: [u8; 16] = self.memory.read(start).ok()?;
        let it = InstDecoder::default().decode_slice(&bytes).ok()?;
        let next = start + yaxpeax_arch::LengthedInstruction::len(&it).to_const() as usize;
        self.machine.pc = next;
        let operand =
            |index| if index < it.operand_count() { it.operand(index) } else { Operand::Nothing };
        let [first, second] = [0, 1].map(operand);
        let target = || {
            immediate(&first)
                .map(|it| (next as u64).wrapping_add(it))
                .or_else(|| self.value(&first, 8))
                .map(|it| it as usize)
        };
        match it.opcode() {
            Opcode::RETURN => return Some(Step::Return),
            Opcode::CALL => return Some(Step::Call(target())),
            Opcode::JMP => self.machine.pc = target()?,
            opcode if opcode.is_jcc() => match self.machine.meets(opcode.condition()?) {
                Some(is_taken) => self.machine.pc = if is_taken { target()? } else { next },
                None => return target().map(Step::Branch),
            },
            Opcode::HLT | Opcode::INT | Opcode::UD2 => return None,
            Opcode::NOP | Opcode::VZEROUPPER => {}
            Opcode::TEST
                if matches!(first, Operand::MemDeref { .. })
                    && second == Operand::Register { reg: RegSpec::eax() } =>
            {
                self.machine.set(FLAGS, None);
                return Some(Step::Poll);
            }
            Opcode::SHR if self.memory.read(next) == Ok(JUMP_IF_ABOVE) => {
                self.pass_load_barrier(&it, &first, &second)?
            }
            _ => self.carry_out(&it, &first, &second)?,
        }
        Some(Step::Next)
    }

    /// Generational ZGC shifts a reference's colour out, and jumps if that was bad. Its slow path comes back with
    /// nothing changed but that register, and is too long to follow.
    fn pass_load_barrier(
        &mut self,
        it: &Instruction,
        first: &Operand,
        second: &Operand,
    ) -> Option<()> {
        let Operand::Register { reg } = *first else { return None };
        let last_out = immediate(second)?.checked_sub(1)?;
        let is_good =
            self.register(reg).is_some_and(|it| it.wrapping_shr(last_out as u32) & 1 == 1);
        if is_good {
            self.carry_out(it, first, second)?
        } else {
            self.register_write(reg)
        }
        self.machine.set(FLAGS, Some(flags_of_difference(0, 0, 8)));
        Some(())
    }

    fn carry_out(&mut self, it: &Instruction, first: &Operand, second: &Operand) -> Option<()> {
        use Opcode::*;
        let memory_bytes = it.mem_size().and_then(|size| size.bytes_size()).map_or(0, usize::from);
        let (value, sp) = (|operand| self.value(operand, memory_bytes), self.machine.get(RSP)?);
        let both = |combine: fn(u64, u64) -> u64| {
            value(first).zip(value(second)).map(|(a, b)| combine(a, b))
        };
        let result = match it.opcode() {
            MOV | MOVQ | VMOVQ => value(second),
            MOVD | VMOVD => value(second).map(|it| u64::from(it as u32)),
            MOVSXD => value(second).map(|it| i64::from(it as i32).cast_unsigned()),
            LEA => self.address(second),
            ADD => both(u64::wrapping_add),
            SUB => both(u64::wrapping_sub),
            AND => both(|a, b| a & b),
            SHL if immediate(second).is_some() => both(|a, b| a.wrapping_shl(b as u32)),
            SHR if immediate(second).is_some() => both(|a, b| a.wrapping_shr(b as u32)),
            INC => value(first).map(|it| it.wrapping_add(1)),
            DEC => value(first).map(|it| it.wrapping_sub(1)),
            XOR if first == second => Some(0),
            POP => self.machine.load(self.memory, sp, 8),
            PUSH => {
                self.store(
                    sp.wrapping_sub(8),
                    8,
                    self.value(first, 8).filter(|_| !self.is_fetched(first)),
                );
                self.machine.set(RSP, Some(sp.wrapping_sub(8)));
                return Some(());
            }
            _ => None,
        };
        let is_moved = matches!(it.opcode(), MOV | MOVQ | VMOVQ | MOVD | VMOVD | MOVSXD | LEA);
        let is_fetched = match (it.opcode(), second) {
            (POP, _) => false,
            (LEA, Operand::Disp { base, .. }) => self.is_fetched(&Operand::Register { reg: *base }),
            _ => self.is_fetched(second) || !is_moved && self.is_fetched(first),
        };
        let bytes =
            if let Operand::Register { reg } = first { reg.width().into() } else { memory_bytes };
        let flags = value(first).zip(value(second)).filter(|_| matches!(bytes, 4 | 8)).and_then(
            |(a, b)| match it.opcode() {
                CMP => Some(flags_of_difference(a, b, bytes)),
                TEST => Some(flags_of_difference(a & b, 0, bytes)),
                _ => None,
            },
        );
        // The address of a `pop` is worked out after the stack pointer has moved.
        if it.opcode() == POP {
            self.machine.set(RSP, Some(sp.wrapping_add(8)));
        }
        let address = self.address(first);
        match (it.opcode(), first) {
            (POP, Operand::Register { reg }) => self.register_write(*reg),
            (POP, _) => self.store(address?, 8, None),
            _ => it.behavior().visit_accesses(self).ok()?,
        }
        flags.into_iter().for_each(|flags| self.machine.set(FLAGS, Some(flags)));
        match (result, first, address) {
            (Some(result), Operand::Register { reg }, _) if reg.width() >= 4 => {
                let value = if reg.width() == 4 { u64::from(result as u32) } else { result };
                let place = place(*reg)?;
                self.machine.set(place, Some(value));
                self.machine.fetched |= u64::from(is_fetched) << place;
            }
            (Some(_), _, Some(address)) if !is_fetched => {
                self.store(address, if it.opcode() == POP { 8 } else { memory_bytes }, result)
            }
            _ => {}
        }
        Some(())
    }

    fn register(&self, register: RegSpec) -> Option<u64> {
        let value = self.machine.get(place(register)?).filter(|_| register.width() >= 4)?;
        Some(if register.width() == 4 { u64::from(value as u32) } else { value })
    }

    fn value(&self, operand: &Operand, bytes: usize) -> Option<u64> {
        match operand {
            Operand::Register { reg } => self.register(*reg),
            _ => immediate(operand).or_else(|| self.load(self.address(operand)?, bytes)),
        }
    }

    fn is_fetched(&self, operand: &Operand) -> bool {
        match operand {
            Operand::Register { reg } => {
                place(*reg).is_some_and(|place| self.machine.own(place).is_none())
            }
            Operand::MemDeref { base } | Operand::Disp { base, .. } => place(*base) != Some(RSP),
            _ => operand.is_memory(),
        }
    }

    fn address(&self, operand: &Operand) -> Option<u64> {
        let (base, index, distance) = match *operand {
            Operand::Disp { base, disp } if base == RegSpec::rip() => {
                return Some((self.machine.pc as u64).wrapping_add_signed(disp.into()));
            }
            Operand::MemDeref { base } => (Some(base), None, 0),
            Operand::Disp { base, disp } => (Some(base), None, disp),
            Operand::MemIndexScale { index, scale } => (None, Some((index, scale)), 0),
            Operand::MemIndexScaleDisp { index, scale, disp } => (None, Some((index, scale)), disp),
            Operand::MemBaseIndexScale { base, index, scale } => {
                (Some(base), Some((index, scale)), 0)
            }
            Operand::MemBaseIndexScaleDisp { base, index, scale, disp } => {
                (Some(base), Some((index, scale)), disp)
            }
            _ => return None,
        };
        let scaled = index.map_or(Some(0), |(index, scale)| {
            Some(self.register(index)?.wrapping_mul(scale.into()))
        })?;
        Some(
            base.map_or(Some(0), |base| self.register(base))?
                .wrapping_add(scaled)
                .wrapping_add_signed(distance.into()),
        )
    }
}

/// What `cmp` leaves, but for the parity, which compiled code reads only after it has compared floats.
fn flags_of_difference(a: u64, b: u64, bytes: usize) -> u64 {
    let [a, b] = [a, b].map(|it| it << (64 - 8 * bytes));
    let (difference, overflows) = a.cast_signed().overflowing_sub(b.cast_signed());
    u64::from(a < b)
        | u64::from(a == b) << 6
        | u64::from(difference < 0) << 7
        | u64::from(overflows) << 11
}

fn immediate(operand: &Operand) -> Option<u64> {
    let value = match *operand {
        Operand::ImmediateI8 { imm } => imm.into(),
        Operand::ImmediateU8 { imm } => imm.into(),
        Operand::ImmediateI32 { imm } => imm.into(),
        Operand::ImmediateI64 { imm } => imm,
        _ => return None,
    };
    Some(value.cast_unsigned())
}

impl<M: Memory> AccessVisitor for Run<'_, M> {
    fn register_read(&mut self, _: RegSpec) {}

    fn register_write(&mut self, register: RegSpec) {
        place(register).into_iter().for_each(|place| self.machine.set(place, None));
    }

    fn get_register(&mut self, register: RegSpec) -> Option<u64> {
        self.register(register)
    }

    fn memory_read(&mut self, _: Option<u64>, _: u32) {}

    /// Compiled code reaches its frame only through the stack pointer, which is always known.
    fn memory_write(&mut self, address: Option<u64>, bytes: u32) {
        match address {
            Some(address) => self.store(address, bytes as usize, None),
            None => self.machine.has_written = true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arch::Registers;
    use crate::memory::tests::Bytes;

    /// Runs `code` with each register holding 100 more than its place, and the stack at 256 holding 7.
    fn after(code: &[&[u8]]) -> Machine {
        let mut memory = Bytes(vec![0; 512]);
        memory.0[..code.concat().len()].copy_from_slice(&code.concat());
        memory.0[256] = 7;
        let mut machine = Machine::new(
            Processor::X86_64,
            0,
            256,
            Some(&Registers(std::array::from_fn(|it| it as u64 + 100))),
        );
        let mut run = Run::new(&mut machine, &memory, 0..0);
        code.iter().for_each(|_| assert!(matches!(run.step_x86_64(), Some(Step::Next))));
        machine
    }

    #[test]
    fn a_value_is_followed_through_registers_and_the_stack() {
        let machine = after(&[
            &[0x48, 0x89, 0x4c, 0x24, 0x08], // mov [rsp+8], rcx
            &[0xc4, 0xe1, 0xf9, 0x6e, 0xc2], // vmovq xmm0, rdx
            &[0x48, 0x8b, 0x54, 0x24, 0x08], // mov rdx, [rsp+8]
            &[0xc4, 0xe1, 0xf9, 0x7e, 0xc1], // vmovq rcx, xmm0
            &[0x8b, 0x1c, 0x24],             // mov ebx, [rsp]
            &[0xff, 0xc3],                   // inc ebx
            &[0x56],                         // push rsi
            &[0x5f],                         // pop rdi
        ]);
        assert_eq!([1, 2, 3, RSP, 7].map(|it| machine.get(it)), [102, 101, 8, 256, 106].map(Some));
    }

    #[test]
    fn a_slot_is_moved_through_the_stack() {
        let machine = after(&[
            &[0xff, 0x34, 0x24],             // push [rsp]
            &[0x48, 0x8f, 0x44, 0x24, 0x10], // pop [rsp+16]
            &[0x48, 0x8b, 0x4c, 0x24, 0x10], // mov rcx, [rsp+16]
        ]);
        assert_eq!([1, RSP].map(|it| machine.own(it)), [7, 256].map(Some));
    }

    #[test]
    fn a_comparison_has_the_flags_of_the_processor() {
        use ConditionCode::*;
        for (a, b) in [(1_i32, 2_i32), (2, 2), (-1, 2), (i32::MIN, 1), (i32::MAX, -1)] {
            let mut machine = Machine::new(Processor::X86_64, 0, 0, None);
            machine.set(FLAGS, Some(flags_of_difference(a as u64, b as u64, 4)));
            let (x, y) = (a.cast_unsigned(), b.cast_unsigned());
            assert_eq!(
                [L, LE, Z, B, A].map(|it| machine.meets(it)),
                [a < b, a <= b, a == b, x < y, x > y].map(Some)
            );
        }
    }

    #[test]
    fn a_load_barrier_is_passed_and_keeps_only_a_good_reference() {
        let machine = after(&[
            &[0x48, 0xc1, 0xe8, 0x03],    // shr rax, 3
            &[0x0f, 0x87, 0x40, 0, 0, 0], // ja
            &[0x48, 0xc1, 0xe9, 0x02],    // shr rcx, 2
            &[0x0f, 0x87, 0x40, 0, 0, 0], // ja
        ]);
        assert_eq!((machine.pc, machine.get(0), machine.get(1)), (20, Some(12), None));
    }

    #[test]
    fn whatever_else_is_written_is_forgotten() {
        let machine = after(&[
            &[0x48, 0xf7, 0xf9], // idiv rcx
            &[0x48, 0x8b, 0x1b], // mov rbx, [rbx]: below the stack pointer
            &[0x40, 0xb6, 0x01], // mov sil, 1
            &[0x31, 0x0c, 0x24], // xor [rsp], ecx
            &[0x8b, 0x3c, 0x24], // mov edi, [rsp]
        ]);
        assert_eq!(
            [0, 2, 3, 6, 7, FLAGS, 1].map(|it| machine.get(it).is_some()),
            [false, false, false, false, false, false, true]
        );
    }
}
