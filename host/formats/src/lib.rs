//! Output formats, the sinks that write them, and the agent's own messages.
#![forbid(unsafe_code)]

mod decoder;
mod dump;
mod file;
mod jsonl;
mod notice;
mod reader;
mod stream;
mod text;
mod writer;

pub use decoder::{BadLine, Decoder, MAX_RECORD_SIZE};
pub use dump::write_dump;
pub use notice::{collect_notices, notice, routine};
pub use reader::Reader;
pub use text::Harmless;
pub use writer::Writer;
