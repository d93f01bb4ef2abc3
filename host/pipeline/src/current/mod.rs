//! What happens on the application's own thread.

mod api;
mod errors;
mod guest_trace;
mod heap;
mod last_site;
mod makers;
mod now;
mod offer;
mod probe;
mod report;
mod screen;
mod slots;
mod trace;
mod walk;

pub use api::{TopFrames, push_context, take_frame, take_stack};
pub(crate) use errors::Reports;
pub use errors::{Origin, Reading, is_from_app, keep_origin};
pub use guest_trace::GuestTrace;
pub(crate) use offer::offer;
pub use report::Report;
pub use trace::{fill_trace, replace_trace};
