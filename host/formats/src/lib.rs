//! Encoders and readers of the output formats: bytes in, bytes out.
#![forbid(unsafe_code)]

mod aggregate;
mod decoder;
mod dump;
mod flame;
mod folded;
mod input;
mod jfr;
mod jsonl;
mod pprof;
mod profile;
mod reader;
mod report;
mod summary;
mod text;

pub use aggregate::{Aggregate, is_streamed};
pub use decoder::{BadLine, Decoder, MAX_RECORD_SIZE};
pub use dump::write_dump;
pub use input::Input;
pub use jsonl::JsonEncoder;
pub use profile::Limits;
pub use reader::Reader;
pub use report::Report;
pub use summary::Grouped;
pub use text::encode_text;
