//! Walks HotSpot's stacks. [`Unwinder`] reads frames from a [`Memory`] into a [`FrameBuffer`], and says
//! with a `WalkEnd` why it stopped. It never calls the JVM, so it also runs on recorded memory.
//!
//! No address is trusted: damaged memory ends a walk, and every loop has a bound. But frames are right
//! only if the stack stays still, which the caller sees to or checks afterwards.
//!
//! [`arch`] has all that depends on the processor, and [`release`] all that depends on the JDK.
#![forbid(unsafe_code)]
// Signal handlers run this, and a panic allocates.
#![cfg_attr(not(test), deny(clippy::indexing_slicing, clippy::panic))]
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used))]

pub mod arch;
pub mod chunks;
mod code_cache;
mod collector;
pub mod compare;
mod frame;
mod frame_buffer;
mod frame_cache;
mod lookahead;
mod memory;
pub mod release;
mod scope_desc;
mod scope_value;
mod slots;
mod storage;
mod thread;
mod unwinder;
mod variables;

pub use arch::Registers;
pub use code_cache::FrameKind;
pub use frame::Frame;
pub use frame_buffer::{FrameBuffer, MAX_FRAMES, MethodResolver, SPARE_FRAMES, UnresolvedMethod};
pub use frame_cache::{CachedMethod, FrameCache, Witness};
pub use memory::{Mapped, Memory, Word};
pub use scope_desc::unsigned5;
pub use scope_value::Oop;
pub use thread::VmThread;
pub use unwinder::{StackTop, Start, Unwinder};
pub use variables::{Found, Roots, StackVariables};
