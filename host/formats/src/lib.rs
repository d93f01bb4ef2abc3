//! Output formats, the sinks that write them, and the agent's own messages.
#![forbid(unsafe_code)]

mod file;
mod jsonl;
mod notice;
mod stream;
mod text;
mod writer;

pub use notice::{collect_notices, notice, routine};
pub use text::Harmless;
pub use writer::Writer;
