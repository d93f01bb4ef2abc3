//! The model that every other crate shares: methods, frames, captures and records.
//!
//! Nothing here touches a JVM. The JVM appears as two traits, [`Methods`] and [`Stack`].
#![forbid(unsafe_code)]

mod address_cache;
mod cache;
mod capture;
#[cfg(feature = "process")]
pub mod clock;
mod escape;
mod frame;
mod frames;
mod grants;
mod labels;
pub mod locals;
mod method;
#[cfg(feature = "process")]
mod notice;
mod patterns;
mod printed;
mod record;
mod snapshot;
mod stable_name;
#[cfg(feature = "process")]
pub mod stream;
mod trace_id;
mod walk;

pub use address_cache::{AddressCache, cache_size};
pub use cache::{Cache, fingerprint};
pub use capture::{Capture, Context, GuestState, JvmWork, Moment, PlacedContexts, Purpose};
pub use escape::{Escaped, needs_escape};
pub use frame::{Code, Frame, Function, View, place};
pub use frames::Frames;
pub use grants::Grants;
pub use labels::Labels;
pub use method::{
    Beside, ClassFileHold, HostFrame, MAX_METHODS, Method, MethodId, Methods, is_of_the_jdk,
};
#[cfg(feature = "process")]
pub use notice::{collect_notices, notice, routine};
pub use patterns::Patterns;
pub use printed::PrintedForm;
pub use record::{
    Exception, Fate, Lock, LockOwner, LockState, MessageState, Record, Thread, ThreadState, Trigger,
};
pub use snapshot::{Block, Encoded, Label, PlanError, Snapshot};
pub use trace_id::{SpanId, TraceId};
pub use walk::{Stack, WalkEnd, WalkEndCounts};
