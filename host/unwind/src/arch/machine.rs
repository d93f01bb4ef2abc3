//! Follows a thread's registers and stack slots through the instructions that it is about to run.
//!
//! It carries out moves, comparisons and the arithmetic of addresses, and forgets whatever else an instruction
//! writes. It changes nothing.

use super::registers::FLAGS;
use super::{Processor, Registers, aarch64, x86_64};
use crate::memory::Memory;
use crate::scope_value::Storage;
use std::ops::Range;

/// How many ints of the stack it can take to have been written.
const MAX_STORES: usize = 40;

/// What has become of one instruction.
pub(crate) enum Step {
    /// It has been carried out.
    Next,
    /// It may be a safepoint's poll, and has been passed.
    Poll,
    /// It calls this address, if that is known. The machine is where the call returns.
    Call(Option<usize>),
    /// It may jump to this address. The machine is at the next instruction.
    Branch(usize),
    /// It jumps to what a register holds, if that is known. Only aarch64 has this step.
    Jump(Option<usize>),
    Return,
}

#[derive(Clone, Copy)]
pub(crate) struct Machine {
    pub(crate) pc: usize,
    processor: Processor,
    registers: [u64; FLAGS + 1],
    /// A bit for each of those whose value is known.
    known: u64,
    /// Of those, the ones that come from outside the stack. They choose a path, and are never a variable's value.
    pub(super) fetched: u64,
    /// Whether it may have written outside the stack, so that what is there no longer counts.
    pub(super) has_written: bool,
    /// The stack pointer at the start. Nothing is known of what lies below it.
    origin: usize,
    /// The ints that have been written, by their distance from there.
    stores: [(i16, Option<u32>); MAX_STORES],
    store_count: u8,
    /// Whether it may have written to an object that the thread has just allocated.
    pub(crate) may_initialise: bool,
}

/// One machine with the memory that it reads.
pub(crate) struct Run<'a, M> {
    pub(crate) machine: &'a mut Machine,
    pub(super) memory: &'a M,
    /// Where the thread allocates.
    tlab: Range<usize>,
    /// It has written more of the stack than it can follow.
    is_lost: bool,
}

impl Machine {
    /// With no `registers`, it is where a call to a stub or to native code returns.
    pub(crate) fn new(
        processor: Processor,
        pc: usize,
        sp: usize,
        registers: Option<&Registers>,
    ) -> Self {
        let known = registers.and_then(|it| it.0.first_chunk());
        let (known, registers) = known.map_or((0, [0; _]), |it| (u64::MAX, *it));
        let (stores, may_initialise) = ([(0, None); _], known == 0);
        let mut machine = Self {
            pc,
            processor,
            registers,
            known,
            fetched: 0,
            has_written: known == 0,
            origin: sp,
            stores,
            store_count: 0,
            may_initialise,
        };
        machine.set(processor.sp(), Some(sp as u64));
        machine
    }

    pub(crate) fn sp(&self) -> Option<usize> {
        self.get(self.processor.sp()).map(|it| it as usize)
    }

    pub(super) fn get(&self, place: usize) -> Option<u64> {
        self.registers.get(place).copied().filter(|_| self.known >> place & 1 == 1)
    }

    /// The same, unless it was fetched.
    pub(super) fn own(&self, place: usize) -> Option<u64> {
        self.get(place).filter(|_| self.fetched >> place & 1 == 0)
    }

    pub(super) fn set(&mut self, place: usize, value: Option<u64>) {
        if let Some(register) = self.registers.get_mut(place) {
            (*register, self.known) = (
                value.unwrap_or(0),
                self.known & !(1 << place) | u64::from(value.is_some()) << place,
            );
            self.fetched &= !(1 << place);
        }
    }

    /// Passes a call that the JVM does not describe.
    pub(crate) fn pass_leaf_call(&mut self) {
        let preserved = match self.processor {
            Processor::X86_64 => x86_64::PRESERVED,
            Processor::Aarch64 => aarch64::PRESERVED,
        };
        (self.known, self.may_initialise, self.has_written) = (self.known & preserved, true, true);
    }

    pub(super) fn distance(&self, address: u64) -> Option<i16> {
        (address.wrapping_sub(self.origin as u64).cast_signed() >> 2).try_into().ok()
    }

    /// Whether it has written to this word of the stack.
    pub(super) fn has_stored(&self, address: u64) -> bool {
        self.stores
            .iter()
            .take(self.store_count.into())
            .any(|it| Some(it.0) == self.distance(address))
    }

    pub(super) fn load(&self, memory: &impl Memory, address: u64, bytes: usize) -> Option<u64> {
        let int = |address: u64| {
            let distance = self.distance(address).filter(|_| address.is_multiple_of(4))?;
            let mut stores = self.stores.iter().take(self.store_count.into());
            let untouched = || memory.read::<u32>(address as usize).ok().filter(|_| distance >= 0);
            stores.find(|it| it.0 == distance).map_or_else(untouched, |it| it.1).map(u64::from)
        };
        match bytes {
            4 => int(address),
            8 => Some(int(address.wrapping_add(4))? << 32 | int(address)?),
            _ => None,
        }
    }

    /// Whether all that the other knows is so here too.
    pub(crate) fn agrees_with(&self, other: &Self) -> bool {
        let own = || self.stores.iter().take(self.store_count.into());
        let others = || other.stores.iter().take(other.store_count.into());
        // What lies below the stack pointer is of no more use.
        let is_used = |it: &&(i16, _)| {
            self.sp().and_then(|sp| self.distance(sp as u64)).is_none_or(|sp| it.0 >= sp)
        };
        (0..FLAGS).all(|place| other.get(place).is_none_or(|value| self.get(place) == Some(value)))
            && self.fetched & !other.fetched & other.known == 0
            && others().filter(is_used).all(|it| it.1.is_none() || own().any(|own| own == it))
            && own().filter(is_used).all(|it| others().any(|other| other.0 == it.0))
    }

    /// The frame that it has come to.
    pub(crate) fn storage<'a>(&'a self, memory: &'a impl Memory) -> impl Storage {
        struct Reached<'a, M>(&'a Machine, &'a M);
        impl<M: Memory> Storage for Reached<'_, M> {
            fn stack(&self, offset: usize, bytes: usize) -> Option<u64> {
                self.0.load(self.1, self.0.sp()?.wrapping_add(offset) as u64, bytes)
            }

            fn register(&self, number: usize) -> Option<u64> {
                self.0.own(
                    Some(number / 2)
                        .filter(|place| *place < self.0.processor.general_registers())?,
                )
            }
        }
        Reached(self, memory)
    }
}

impl<'a, M: Memory> Run<'a, M> {
    pub(crate) fn new(machine: &'a mut Machine, memory: &'a M, tlab: Range<usize>) -> Self {
        Self { machine, memory, tlab, is_lost: false }
    }

    /// `None` at what it cannot follow.
    pub(crate) fn step(&mut self) -> Option<Step> {
        let step = match M::PROCESSOR {
            Processor::X86_64 => self.step_x86_64(),
            Processor::Aarch64 => self.step_aarch64(aarch64::Follow::Values),
        };
        step.filter(|_| !self.is_lost)
    }

    pub(super) fn load(&self, address: u64, bytes: usize) -> Option<u64> {
        match bytes {
            _ if self.machine.distance(address).is_some() => {
                self.machine.load(self.memory, address, bytes)
            }
            _ if self.machine.has_written => None,
            4 => self.memory.read::<u32>(address as usize).ok().map(u64::from),
            8 => self.memory.read(address as usize).ok(),
            _ => None,
        }
    }

    /// Only the stack is followed.
    pub(super) fn store(&mut self, address: u64, bytes: usize, value: Option<u64>) {
        let machine = &mut *self.machine;
        machine.may_initialise |= self.tlab.contains(&(address as usize));
        let value = value.filter(|_| matches!(bytes, 4 | 8) && address.is_multiple_of(4));
        let ints =
            (address & !3..address.saturating_add(bytes as u64)).step_by(4).zip((0..).step_by(32));
        for (address, shift) in ints {
            let Some(distance) = machine.distance(address) else {
                return machine.has_written = true;
            };
            let count = usize::from(machine.store_count);
            let place =
                machine.stores.iter().take(count).position(|it| it.0 == distance).unwrap_or(count);
            match machine.stores.get_mut(place) {
                Some(store) => *store = (distance, value.map(|it| it.wrapping_shr(shift) as u32)),
                None => return self.is_lost = true,
            }
            machine.store_count += u8::from(place == count);
        }
    }
}
