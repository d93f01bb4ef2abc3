//! The model that every other crate shares: methods, frames, records and read plans.
//!
//! Nothing here touches a JVM. The JVM appears as two traits, [`Methods`] and [`heap::Heap`].
#![forbid(unsafe_code)]

mod escape;
mod frame;
pub mod heap;
pub mod locals;
mod method;
mod notice;
pub mod plan;
mod record;
mod sample;
mod snapshot;
pub mod stream;
mod walk;

pub use escape::{Escaped, needs_escape};
pub use frame::{Frame, Function};
pub use method::{Beside, ClassFileHold, HostFrame, MAX_METHODS, Method, MethodId, Methods};
pub use notice::{collect_notices, notice, routine};
pub use record::{Exception, Lock, LockState, Record, Thread, ThreadState, Trigger};
pub use sample::{Moment, PlanResult, Plans, Sample};
pub use snapshot::Snapshot;
pub use walk::{Stack, WalkEnd, WalkEndCounts};
