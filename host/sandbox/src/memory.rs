//! Caps on what one instance allocates.

use crate::address_space::Claim;
use crate::fault::{self, Fault};
use wasmtime::ResourceLimiter;

/// The address space set aside for a memory. One that grows past it is moved.
pub(crate) const RESERVATION: usize = 16 << 20;
const MAX_TABLE_ELEMENTS: usize = 100_000;
const MAX_CORE_INSTANCES: usize = 16;

/// Counts all of an instance's memories together, and likewise its tables. Going past a cap traps at
/// once, since a refusal would only surface later as an abort with no reason.
pub(crate) struct MemoryLimiter {
    limit: u64,
    bytes: usize,
    elements: usize,
    memories: usize,
    claim: Claim,
}

impl MemoryLimiter {
    pub(crate) fn new(limit: u64) -> Self {
        Self { limit, bytes: 0, elements: 0, memories: 0, claim: Claim::default() }
    }
}

impl ResourceLimiter for MemoryLimiter {
    fn memory_growing(
        &mut self,
        now: usize,
        wanted: usize,
        most: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if most.is_some_and(|most| wanted > most) {
            return Ok(false);
        }
        self.bytes = self.bytes.saturating_add(wanted - now);
        if self.bytes as u64 > self.limit {
            let limit = fault::size(self.limit);
            let clause = format!("it went past its memory limit of {limit} (`limits.memory`)");
            return Err(Fault(clause).into());
        }
        // Each memory has a reservation. One that outgrows it is copied into a larger one.
        self.memories = (self.memories + usize::from(now == 0)).min(MAX_CORE_INSTANCES);
        let moved =
            if self.bytes > RESERVATION { 2 * self.bytes.next_multiple_of(RESERVATION) } else { 0 };
        let claimed = self.claim.grow_to(self.memories * RESERVATION + moved);
        claimed.map_err(|no_room| Fault(no_room.into()))?;
        Ok(true)
    }

    fn table_growing(
        &mut self,
        now: usize,
        wanted: usize,
        most: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if most.is_some_and(|most| wanted > most) {
            return Ok(false);
        }
        self.elements = self.elements.saturating_add(wanted - now);
        if self.elements > MAX_TABLE_ELEMENTS {
            let clause = format!("it went past the limit of {MAX_TABLE_ELEMENTS} table elements");
            return Err(Fault(clause).into());
        }
        Ok(true)
    }

    fn instances(&self) -> usize {
        MAX_CORE_INSTANCES
    }

    fn tables(&self) -> usize {
        MAX_CORE_INSTANCES
    }

    fn memories(&self) -> usize {
        MAX_CORE_INSTANCES
    }
}
