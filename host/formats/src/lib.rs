//! Output formats, the sinks that write them, and the agent's own messages.
#![forbid(unsafe_code)]

mod aggregate;
mod decoder;
mod dump;
mod flame;
mod folded;
mod input;
mod jfr;
mod jsonl;
mod notice;
mod pprof;
mod profile;
mod reader;
mod report;
mod sink;
mod summary;
mod text;

pub use decoder::{BadLine, Decoder, MAX_RECORD_SIZE};
pub use dump::write_dump;
pub use input::Input;
pub use jsonl::JsonEncoder;
pub use notice::{collect_notices, notice, routine};
pub use reader::Reader;
pub use report::Report;
pub use sink::{Writer, write_keeping_earlier};
pub use summary::Grouped;
pub use text::Harmless;
