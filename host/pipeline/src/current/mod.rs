//! What happens on the application's own thread.

mod api;
mod heap;
mod now;
mod offer;
mod probe;
mod screen;
mod slots;
mod trace;
mod walk;

pub use api::{TopFrames, push_context, take_frame, take_stack};
pub(crate) use offer::offer;
pub use trace::{fill_trace, replace_trace};
