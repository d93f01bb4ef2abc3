//! Encoders and readers of the output formats: bytes in, bytes out.
#![forbid(unsafe_code)]

mod aggregate;
mod decoder;
mod diff;
mod dump;
mod flame;
mod folded;
mod input;
mod jfr;
mod jsonl;
mod loaded;
mod pprof;
mod profile;
mod reader;
mod report;
mod snapshots;
mod summary;
mod text;

pub use aggregate::{Aggregate, is_streamed};
pub use decoder::{BadLine, Decoder, MAX_RECORD_SIZE};
pub use diff::{Comparison, Side};
pub use dump::write_dump;
pub use input::Input;
pub use jsonl::JsonEncoder;
pub use loaded::Loaded;
pub use profile::{Jvm, Limits, Order, Style};
pub use reader::Reader;
pub use report::Report;
pub use snapshots::LastSnapshots;
pub use summary::Grouped;
pub use text::encode_text;
