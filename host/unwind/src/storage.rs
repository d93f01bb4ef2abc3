//! Where a frame that is making a call has its variables.

use crate::arch::{LINK, METHOD, Processor, RETURN_ADDRESS};
use crate::code_cache::{CodeFrame, FrameKind};
use crate::memory::Memory;
use crate::release::Layout;
use crate::scope_value::Storage;
use stackglot_model::WalkEnd;

/// The variables of an interpreter's frame.
#[derive(Clone, Copy)]
pub(crate) struct Locals {
    first: usize,
    pub(crate) count: usize,
}

impl Locals {
    #[inline]
    pub(crate) fn of<M: Memory>(memory: &M, layout: &Layout, fp: usize) -> Result<Self, WalkEnd> {
        let stored: usize = memory.read(fp - M::PROCESSOR.locals())?;
        let first = if layout.has_relative_locals {
            fp.wrapping_add(stored.wrapping_mul(8))
        } else {
            stored
        };
        // They lie between there and the return address, the first one highest.
        let count = (first.wrapping_sub(fp + LINK - RETURN_ADDRESS) / 8).min(u16::MAX.into());
        let count = match M::PROCESSOR {
            Processor::X86_64 => count,
            // Padding follows them.
            Processor::Aarch64 => {
                count.min(layout.method.slots(memory, memory.read(fp - METHOD)?)?)
            }
        };
        Ok(Self { first, count })
    }

    #[inline]
    pub(crate) fn word(self, memory: &impl Memory, index: usize) -> Result<usize, WalkEnd> {
        if index < self.count {
            memory.read(self.first.wrapping_sub(index * 8))
        } else {
            Err(WalkEnd::Fault)
        }
    }
}

/// What a frame's callee has kept of its registers.
#[derive(Clone, Copy, Default)]
pub(crate) enum Saved {
    #[default]
    Nothing,
    /// The frame pointer, which C2 may use for a value.
    Link(usize),
    /// That again, at this address.
    LinkAt(usize),
    /// The callee is a stub with this blob and size, whose frame ends at this address.
    Stub { blob: usize, size: usize, end: usize },
}

impl Saved {
    /// By a callee that is this frame of a `CodeBlob`.
    pub(crate) fn by(frame: &CodeFrame, sp: usize) -> Self {
        let (blob, size, end) = (frame.block.blob, frame.size, sp.wrapping_add(frame.size));
        match frame.kind {
            FrameKind::Stub => Self::Stub { blob, size, end },
            _ => Self::LinkAt(end.wrapping_sub(LINK)),
        }
    }
}

/// A compiled frame at a call or a safepoint.
pub(crate) struct Calling<'a, M> {
    pub(crate) memory: &'a M,
    pub(crate) layout: &'a Layout,
    pub(crate) sp: usize,
    pub(crate) kind: FrameKind,
    pub(crate) saved: Saved,
}

impl<M: Memory> Storage for Calling<'_, M> {
    #[inline]
    fn stack(&self, offset: usize, bytes: usize) -> Option<u64> {
        match bytes {
            4 => self.memory.field::<u32>(self.sp, offset).ok().map(u64::from),
            _ => self.memory.field(self.sp, offset).ok(),
        }
    }

    fn register(&self, number: usize) -> Option<u64> {
        let address = match (self.saved, number == 2 * M::PROCESSOR.fp()) {
            (Saved::Link(link), true) => return Some(link as u64),
            (Saved::LinkAt(address), true) => address,
            (Saved::Stub { end, .. }, true) => end.wrapping_sub(LINK),
            (Saved::Stub { blob, size, end }, _) => {
                let name = self.memory.field(blob, self.layout.blob.name).ok()?;
                let is_poll = self.memory.starts_with(name, b"Safepoint").ok()?;
                (is_poll || self.kind.is_c1()).then_some(())?;
                end.wrapping_sub(M::PROCESSOR.saved_register(number / 2, is_poll, size)?)
            }
            _ => return None,
        };
        self.memory.read(address).ok()
    }
}
