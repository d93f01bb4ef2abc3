//! Carries out the instructions of aarch64 on a [`Machine`](crate::arch::Machine).
//!
//! Each has its destination in the same bits, so what is not understood can still be forgotten.

use super::{FP, LR, SP};
use crate::arch::registers::FLAGS;
use crate::arch::{Run, Step};
use crate::memory::Memory;

/// What a call to a stub or to native code leaves as it was: `x19` to `fp`, and `sp`.
pub(in crate::arch) const PRESERVED: u64 = ((1 << LR) - (1 << 19)) | 1 << SP;
/// The number of `sp` means this in most operands.
const ZERO: usize = 31;

/// What a run is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::arch) enum Follow {
    /// All values, along the way that the thread will go.
    Values,
    /// Only `sp`, `fp` and `lr`, which are the same along any way to a return.
    Frames,
}

#[derive(Clone, Copy)]
struct Instruction(u32);

impl Instruction {
    fn bits(self, lowest: u32, count: u32) -> u32 {
        self.0 >> lowest & ((1 << count) - 1)
    }

    fn has(self, bit: u32) -> bool {
        self.bits(bit, 1) == 1
    }

    fn signed(self, lowest: u32, count: u32) -> u64 {
        i64::from((self.0 << (32 - lowest - count)).cast_signed() >> (32 - count)).cast_unsigned()
    }

    /// The register that the five bits from there name.
    fn register(self, lowest: u32) -> usize {
        self.bits(lowest, 5) as usize
    }

    /// How many bits of its registers an arithmetic instruction uses.
    fn width(self) -> u32 {
        if self.has(31) { 64 } else { 32 }
    }

    fn target(self, pc: usize, lowest: u32, count: u32) -> usize {
        pc.wrapping_add((self.signed(lowest, count) << 2) as usize)
    }
}

pub(super) fn is_load_or_store(it: u32) -> bool {
    it & 0x0a00_0000 == 0x0800_0000
}

/// Where a `b`, with or without a condition, goes.
pub(super) fn jump_target(pc: usize, it: u32) -> Option<usize> {
    match it >> 24 {
        0x14..=0x17 => Some(Instruction(it).target(pc, 0, 26)),
        0x54 => Some(Instruction(it).target(pc, 5, 19)),
        _ => None,
    }
}

impl<M: Memory> Run<'_, M> {
    /// `None` at what it cannot follow. A `ret` leaves the machine where it returns to, or at 0.
    pub(in crate::arch) fn step_aarch64(&mut self, follow: Follow) -> Option<Step> {
        let pc = self.machine.pc;
        let it = Instruction(self.memory.read(pc).ok()?);
        self.machine.pc = pc.wrapping_add(4);
        match it.bits(25, 4) {
            0b1010 | 0b1011 => return self.branch(it, pc, follow),
            0b1000 | 0b1001 => self.with_immediate(it, pc),
            0b0101 | 0b1101 => self.with_registers(it),
            0b0111 | 0b1111 => self.with_vectors(it),
            // `addvl` moves `sp` by a length that is not known.
            0b0010 if it.0 & 0xffa0_f81f == 0x0420_501f => return None,
            0b0010 => {
                self.forget(it.register(0));
                self.machine.set(FLAGS, None);
                self.machine.has_written = true;
            }
            _ if it.0 & 0xffff_fc1f == 0xb940_001f => return Some(Step::Poll),
            _ if is_load_or_store(it.0) => self.load_or_store(it, pc, follow)?,
            _ => return None,
        }
        Some(Step::Next)
    }

    fn branch(&mut self, it: Instruction, pc: usize, follow: Follow) -> Option<Step> {
        let tested = self.operand(it.register(0));
        let (target, is_taken) = match it.0 >> 24 {
            0x14..=0x17 => (it.target(pc, 0, 26), Some(true)),
            0x94..=0x97 => return Some(self.call(Some(it.target(pc, 0, 26)))),
            0x54 if it.bits(1, 3) == 7 => (it.target(pc, 5, 19), Some(true)),
            0x54 => (it.target(pc, 5, 19), self.meets(it.bits(0, 4), follow)),
            0x34 | 0x35 | 0xb4 | 0xb5 => {
                let is_set = tested.map(|value| cut(value, it.width()) != 0);
                (it.target(pc, 5, 19), decided(is_set.map(|set| set == it.has(24)), follow))
            }
            0x36 | 0x37 | 0xb6 | 0xb7 => {
                let is_set =
                    tested.map(|value| value >> (it.bits(31, 1) << 5 | it.bits(19, 5)) & 1 == 1);
                (it.target(pc, 5, 14), decided(is_set.map(|set| set == it.has(24)), follow))
            }
            0xd6 => {
                // `retaa` has other bits where `ret` names `lr`.
                let register = if it.bits(21, 3) == 2 && it.has(11) { LR } else { it.register(5) };
                let target = self.operand(register).map(|target| target as usize);
                return match it.bits(21, 3) {
                    0 => Some(Step::Jump(target)),
                    1 => Some(self.call(target)),
                    2 => {
                        self.machine.pc = target.unwrap_or(0);
                        Some(Step::Return)
                    }
                    _ => None,
                };
            }
            0xd4 if it.0 == super::SVC => {
                self.forget(0);
                return Some(Step::Next);
            }
            0xd5 => {
                // Hints and barriers name no register, and `mrs` alone writes one.
                it.has(21).then(|| self.forget(it.register(0)));
                (it.register(0) != ZERO).then(|| self.machine.set(FLAGS, None));
                return Some(Step::Next);
            }
            _ => return None,
        };
        if is_taken == Some(true) {
            self.machine.pc = target;
        }
        Some(if is_taken.is_some() { Step::Next } else { Step::Branch(target) })
    }

    fn call(&mut self, target: Option<usize>) -> Step {
        self.forget(LR);
        Step::Call(target)
    }

    fn meets(&self, condition: u32, follow: Follow) -> Option<bool> {
        let flags = self.machine.get(FLAGS)?;
        let [negative, zero, carry, overflow] = [31, 30, 29, 28].map(|bit| flags >> bit & 1 == 1);
        let is_met = match condition >> 1 {
            0 => zero,
            1 => carry,
            2 => negative,
            3 => overflow,
            4 => carry && !zero,
            5 => negative == overflow,
            _ => negative == overflow && !zero,
        };
        decided(Some(is_met == (condition & 1 == 0)), follow)
    }

    fn with_immediate(&mut self, it: Instruction, pc: usize) {
        let (to, from, width) = (it.register(0), it.register(5), it.width());
        let [rotation, top] = [16, 10].map(|lowest| it.bits(lowest, 6));
        let (value, source) = match it.bits(23, 3) {
            0 | 1 => {
                let distance = it.signed(5, 19) << 2 | u64::from(it.bits(29, 2));
                let (base, shift) = if it.has(31) { (pc & !0xfff, 12) } else { (pc, 0) };
                return self.write(
                    to,
                    Some((base as u64).wrapping_add(distance << shift)),
                    64,
                    &[],
                );
            }
            2 => {
                let number = u64::from(it.bits(10, 12)) << (12 * it.bits(22, 1));
                return self.add(it, [self.machine.get(from), Some(number)], true, &[from]);
            }
            4 => {
                let operands = [self.operand(from), bitmask(it.has(22), rotation, top)];
                return self.combine(it, operands, true, &[from]);
            }
            5 => {
                let shift = 16 * it.bits(21, 2);
                let number = u64::from(it.bits(5, 16)) << shift;
                match it.bits(29, 2) {
                    0 => (Some(!number), ZERO),
                    2 => (Some(number), ZERO),
                    _ => (self.operand(to).map(|old| old & !(0xffff << shift) | number), to),
                }
            }
            // `sbfm` and `ubfm`, which shift and extend.
            6 if !it.has(29) => {
                let moved = |value: u64| {
                    let field = extend(value, top + 1, !it.has(30));
                    match top >= rotation {
                        true if it.has(30) => field >> rotation,
                        true => (field.cast_signed() >> rotation).cast_unsigned(),
                        false => field.wrapping_shl(width.wrapping_sub(rotation)),
                    }
                };
                (self.operand(from).map(moved), from)
            }
            _ => (None, ZERO),
        };
        self.write(to, value, width, &[source]);
    }

    fn with_registers(&mut self, it: Instruction) {
        let ([first, second], amount) = ([5, 16].map(|lowest| it.register(lowest)), it.bits(10, 6));
        let shifted = self.operand(second).and_then(|value| match it.bits(22, 2) {
            0 => Some(value << amount),
            1 => Some(cut(value, it.width()) >> amount),
            2 => Some((extend(value, it.width(), true).cast_signed() >> amount).cast_unsigned()),
            _ => None,
        });
        let sources = &[first, second];
        match (it.has(28), it.has(24), it.has(21)) {
            (false, false, is_inverted) => {
                let other = shifted.map(|value| if is_inverted { !value } else { value });
                self.combine(it, [self.operand(first), other], false, sources)
            }
            (false, true, false) => self.add(it, [self.operand(first), shifted], false, sources),
            (false, true, true) => {
                let other = self.extended(it).map(|value| value << it.bits(10, 3));
                self.add(it, [self.machine.get(first), other], true, sources)
            }
            _ => {
                // `ccmp` has flags where others have their destination.
                (it.bits(21, 8) != 0b1101_0010).then(|| self.forget(it.register(0)));
                it.has(29).then(|| self.machine.set(FLAGS, None));
            }
        }
    }

    fn with_vectors(&mut self, it: Instruction) {
        let is_scalar = it.0 & 0x5f00_0000 == 0x1e00_0000;
        let converts = is_scalar && (!it.has(21) || it.bits(10, 6) == 0);
        let takes_element = it.0 & 0x9fe0_ec00 == 0x0e00_2c00;
        if converts && !matches!(it.bits(16, 3), 2 | 3 | 7) || takes_element {
            self.forget(it.register(0));
        }
        is_scalar.then(|| self.machine.set(FLAGS, None));
    }

    /// `add`, `sub` and `cmp`. `may_write_sp` says what the last register's number means.
    fn add(
        &mut self,
        it: Instruction,
        [a, b]: [Option<u64>; 2],
        may_write_sp: bool,
        sources: &[usize],
    ) {
        let (both, subtracts) = (a.zip(b), it.has(30));
        let result =
            both.map(|(a, b)| if subtracts { a.wrapping_sub(b) } else { a.wrapping_add(b) });
        let flags = both.map(|(a, b)| flags_of(a, b, subtracts, it.width()));
        self.conclude(it, result, it.has(29).then_some(flags), may_write_sp, sources);
    }

    /// `and`, `orr`, `eor`, `tst` and `mov`.
    fn combine(
        &mut self,
        it: Instruction,
        [a, b]: [Option<u64>; 2],
        may_write_sp: bool,
        sources: &[usize],
    ) {
        let result = a.zip(b).map(|(a, b)| match it.bits(29, 2) {
            1 => a | b,
            2 => a ^ b,
            _ => a & b,
        });
        let flags = result.map(|result| flags_of(result, 0, false, it.width()));
        self.conclude(it, result, (it.bits(29, 2) == 3).then_some(flags), may_write_sp, sources);
    }

    fn conclude(
        &mut self,
        it: Instruction,
        result: Option<u64>,
        flags: Option<Option<u64>>,
        may_write_sp: bool,
        sources: &[usize],
    ) {
        match (flags, it.register(0)) {
            (None, SP) if may_write_sp => self.machine.set(SP, result),
            (_, to) => self.write(to, result, it.width(), sources),
        }
        flags.into_iter().for_each(|flags| self.machine.set(FLAGS, flags));
    }

    fn load_or_store(&mut self, it: Instruction, pc: usize, follow: Follow) -> Option<()> {
        let ([first, base, second], is_vector) = ([0, 5, 10].map(|at| it.register(at)), it.has(26));
        let (start, size) = (self.machine.get(base), it.bits(30, 2));
        // The registers, the size of each, whether it loads, its offset, and whether the base moves before or after.
        let (registers, bytes, loads, offset, mode) = match it.bits(27, 3) {
            0b101 => {
                let bytes = if is_vector { 4 << size } else { 4 << (size >> 1) };
                let offset = it.signed(15, 7).wrapping_mul(bytes);
                (&[first, second][..], bytes, it.has(22), Some(offset), it.bits(23, 2))
            }
            0b111 => {
                let scale = if is_vector && it.has(23) { 4 } else { size };
                let loads = it.has(22) || !is_vector && it.has(23);
                let (offset, mode) = match (it.has(24), it.has(21), it.bits(10, 2)) {
                    (true, ..) => (Some(u64::from(it.bits(10, 12)) << scale), 0),
                    (false, false, mode) => (Some(it.signed(12, 9)), mode),
                    (false, true, 2) => {
                        (self.extended(it).map(|index| index << (scale * it.bits(12, 1))), 0)
                    }
                    _ => return self.pass_atomic(start, &[first]),
                };
                // A prefetch has no register.
                if !is_vector && size == 3 && it.has(23) {
                    return Some(());
                }
                (&[first][..], 1 << scale, loads, offset, mode)
            }
            0b011 if !it.has(24) => {
                let value = self.load(it.target(pc, 5, 19) as u64, 4 << size).filter(|_| size < 2);
                (!is_vector && size < 3).then(|| self.fetch(first, value, true));
                return Some(());
            }
            // `ldar` and `stlr`.
            0b001 if !is_vector && it.has(23) && !it.has(21) => {
                (&[first][..], 1 << size, it.has(22), Some(0), 0)
            }
            0b001 if is_vector => {
                // `ld1` and its like, which save up to four whole registers on the stack.
                let count = match it.bits(12, 4) {
                    _ if it.has(24) => None,
                    0 | 2 => Some(4),
                    4 | 6 => Some(3),
                    7 => Some(1),
                    _ => Some(2),
                };
                let bytes = count.map_or(32, |count: u64| count << (3 + it.bits(30, 1)));
                let offset = match it.register(16) {
                    ZERO => count.map(|_| bytes),
                    register => self.machine.get(register),
                };
                (
                    &[first][..],
                    bytes,
                    it.has(22),
                    if it.has(23) { offset } else { Some(0) },
                    it.bits(23, 1),
                )
            }
            _ => return self.pass_atomic(start, &[first, second, it.register(16)]),
        };
        let moved = start.zip(offset).map(|(start, offset)| start.wrapping_add(offset));
        let address = if mode == 1 { start } else { moved };
        // Loads that extend the sign are not followed.
        let is_plain = !is_vector
            && (it.bits(27, 3) != 0b111 || !it.has(23))
            && (it.bits(27, 3) != 0b101 || size != 1);
        for (register, distance) in registers.iter().copied().zip([0, bytes]) {
            let address = address.map(|address| address.wrapping_add(distance));
            match (loads, address) {
                (true, _) if is_vector => {}
                (true, _) => {
                    let value =
                        address.filter(|_| is_plain).and_then(|it| self.load(it, bytes as usize));
                    self.fetch(register, value, base != SP);
                }
                (false, Some(address)) => {
                    let is_link = !is_vector && matches!(register, FP | LR);
                    if follow == Follow::Values || is_link || self.machine.has_stored(address) {
                        let own =
                            if register == ZERO { Some(0) } else { self.machine.own(register) };
                        self.store(address, bytes as usize, own.filter(|_| !is_vector));
                    }
                }
                (false, None) => self.machine.has_written = true,
            }
        }
        if mode & 1 == 1 {
            let fetched = self.machine.fetched & 1 << base;
            self.machine.set(base, moved);
            self.machine.fetched |= fetched;
        }
        Some(())
    }

    /// Exclusive and atomic accesses, which may write any register that they name.
    fn pass_atomic(&mut self, address: Option<u64>, registers: &[usize]) -> Option<()> {
        registers.iter().for_each(|register| self.forget(*register));
        address.into_iter().for_each(|address| self.store(address, 8, None));
        self.machine.has_written = true;
        Some(())
    }

    fn operand(&self, register: usize) -> Option<u64> {
        if register == ZERO { Some(0) } else { self.machine.get(register) }
    }

    /// The last operand, as wide as its instruction says.
    fn extended(&self, it: Instruction) -> Option<u64> {
        Some(extend(self.operand(it.register(16))?, 8 << it.bits(13, 2), it.has(15)))
    }

    fn forget(&mut self, register: usize) {
        self.fetch(register, None, false);
    }

    fn write(&mut self, register: usize, value: Option<u64>, width: u32, sources: &[usize]) {
        let is_fetched = sources.iter().any(|source| self.machine.fetched >> source & 1 == 1);
        self.fetch(register, value.map(|value| cut(value, width)), is_fetched);
    }

    fn fetch(&mut self, register: usize, value: Option<u64>, is_fetched: bool) {
        if register != ZERO {
            self.machine.set(register, value);
            self.machine.fetched |= u64::from(is_fetched) << register;
        }
    }
}

fn decided(is_taken: Option<bool>, follow: Follow) -> Option<bool> {
    is_taken.filter(|_| follow == Follow::Values)
}

fn cut(value: u64, bits: u32) -> u64 {
    extend(value, bits, false)
}

/// From its lowest 1 to 64 bits.
fn extend(value: u64, bits: u32, is_signed: bool) -> u64 {
    let raised = value << (64 - bits);
    if is_signed {
        (raised.cast_signed() >> (64 - bits)).cast_unsigned()
    } else {
        raised >> (64 - bits)
    }
}

/// The operand of a logical instruction: a run of ones, rotated and repeated.
fn bitmask(is_whole: bool, rotation: u32, top: u32) -> Option<u64> {
    let size = 1 << (u32::from(is_whole) << 6 | !top & 63).checked_ilog2()?;
    let run = cut(u64::MAX, (top & (size - 1)) + 1);
    let repeated = (0..64).step_by(size as usize).fold(0, |all, shift| all | run << shift);
    Some(repeated.rotate_right(rotation))
}

/// As `pstate` has them, after `a + b` or `a - b`.
fn flags_of(a: u64, b: u64, subtracts: bool, width: u32) -> u64 {
    let [a, b] = [a, b].map(|it| it << (64 - width));
    let ((result, overflow), carry) = match subtracts {
        true => (a.cast_signed().overflowing_sub(b.cast_signed()), a >= b),
        false => (a.cast_signed().overflowing_add(b.cast_signed()), a.overflowing_add(b).1),
    };
    [result < 0, result == 0, carry, overflow].iter().fold(0, |all, it| all << 1 | u64::from(*it))
        << 28
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arch::{Machine, Processor, Registers};
    use crate::memory::tests::Bytes;

    /// Runs `code` with each register holding 100 more than its place, and the stack at 256 holding 7.
    fn after(code: &[u32]) -> Machine {
        let mut memory = Bytes(bytemuck::cast_slice(code).to_vec());
        memory.0.resize(512, 0);
        memory.0[256] = 7;
        let registers = Registers(std::array::from_fn(|it| it as u64 + 100));
        let mut machine = Machine::new(Processor::Aarch64, 0, 256, Some(&registers));
        let mut run = Run::new(&mut machine, &memory, 0..0);
        code.iter()
            .for_each(|_| assert!(matches!(run.step_aarch64(Follow::Values), Some(Step::Next))));
        machine
    }

    #[test]
    fn a_value_is_followed_through_registers_and_the_stack() {
        let machine = after(&[
            0xf900_07e1, // str x1, [sp, #8]
            0xa9bf_0fe2, // stp x2, x3, [sp, #-16]!
            0xf940_0fe2, // ldr x2, [sp, #24]
            0xa8c1_13e1, // ldp x1, x4, [sp], #16
            0xb940_03e5, // ldr w5, [sp]
            0x1100_04a5, // add w5, w5, #0x1
            0xaa07_03e6, // mov x6, x7
        ]);
        assert_eq!(
            [1, 2, 4, 5, 6, SP].map(|it| machine.own(it)),
            [102, 101, 103, 8, 107, 256].map(Some)
        );
    }

    #[test]
    fn constants_and_addresses_are_worked_out() {
        let machine = after(&[
            0xd2a2_4688, // mov x8, #0x12340000
            0xf280_00a8, // movk x8, #0x5
            0xd37d_f129, // lsl x9, x9, #3
            0x8b2b_4f6a, // add x10, x27, w11, uxtw #3
            0x927c_ed8c, // and x12, x12, #-16
            0x4b0e_01ad, // sub w13, w13, w14
            0x9340_7dad, // sxtw x13, w13
            0x5301_7dce, // lsr w14, w14, #1
            0x9280_002f, // mov x15, #-2
            0x3200_f3f0, // mov w16, #0x55555555
        ]);
        assert_eq!(
            [8, 9, 10, 12, 13, 14, 15, 16].map(|it| machine.get(it)),
            [0x1234_0005, 872, 1015, 112, u64::MAX, 57, u64::MAX - 1, 0x5555_5555].map(Some)
        );
    }

    #[test]
    fn whatever_else_is_written_is_forgotten() {
        let machine = after(&[
            0x9ac2_0c20, // sdiv x0, x1, x2
            0xf940_0063, // ldr x3, [x3]
            0x9e66_0004, // fmov x4, d0
            0x9e67_0025, // fmov d5, x1
            0xb980_03e6, // ldrsw x6, [sp]
            0x9a82_0027, // csel x7, x1, x2, eq
            0xf8e1_0048, // ldaddal x1, x8, [x2]
            0x3900_03e1, // strb w1, [sp]
            0xb940_03e9, // ldr w9, [sp]
            0xfa42_002a, // ccmp x1, x2, #0xa, eq
            0x0e0c_3c0b, // mov w11, v0.s[1]
        ]);
        let known = (0..=11).chain([FLAGS]).filter(|it| machine.own(*it).is_some());
        assert_eq!(Vec::from_iter(known), [1, 2, 5, 10]);
    }

    #[test]
    fn saving_vectors_moves_the_stack_pointer() {
        let code = [
            0xd100_83ff, // sub sp, sp, #0x20
            0x0c00_2fe0, // st1 {v0.1d-v3.1d}, [sp]
            0x0cdf_2fe0, // ld1 {v0.1d-v3.1d}, [sp], #32
            0xadbf_07e0, // stp q0, q1, [sp, #-32]!
            0x3cc1_07e0, // ldr q0, [sp], #16
            0xd280_0208, // mov x8, #0x10
            0x8b28_63ff, // add sp, sp, x8
        ];
        let after_each = [1, 2, 3, 4, 5, 7].map(|count| after(&code[..count]).sp());
        assert_eq!(after_each, [224, 224, 256, 224, 240, 256].map(Some));
    }

    #[test]
    fn no_word_makes_it_panic_or_move_a_register_that_it_does_not_name() {
        let start = after(&[]);
        for word in (0..400_000_u32).map(|count| count.wrapping_mul(0x9e37_79b9)) {
            let (mut machine, memory) = (start, Bytes(word.to_le_bytes().to_vec()));
            let step = Run::new(&mut machine, &memory, 0..0).step_aarch64(Follow::Values);
            let named = [0, 5, 10, 16].map(|lowest| Instruction(word).register(lowest));
            let changed =
                (1..LR).find(|it| machine.get(*it) != start.get(*it) && !named.contains(it));
            assert!(step.is_none() || changed.is_none(), "{word:#x}");
        }
    }

    #[test]
    fn a_comparison_has_the_flags_of_the_processor() {
        let (less, less_or_equal, equal, lower, higher) = (11, 13, 0, 3, 8);
        for (a, b) in [(1_i32, 2_i32), (2, 2), (-1, 2), (i32::MIN, 1), (i32::MAX, -1)] {
            let (mut machine, memory) = (after(&[]), Bytes(Vec::new()));
            machine.set(FLAGS, Some(flags_of(a as u64, b as u64, true, 32)));
            let (run, x, y) =
                (Run::new(&mut machine, &memory, 0..0), a.cast_unsigned(), b.cast_unsigned());
            assert_eq!(
                [less, less_or_equal, equal, lower, higher].map(|it| run.meets(it, Follow::Values)),
                [a < b, a <= b, a == b, x < y, x > y].map(Some)
            );
        }
    }
}
