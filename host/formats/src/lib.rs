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
pub mod otlp;
mod pprof;
mod printed;
mod profile;
mod reader;
mod report;
pub mod sentry;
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
pub use printed::PrintedForms;
pub use profile::{Jvm, Limits, Order, Style};
pub use reader::Reader;
pub use report::Report;
pub use snapshots::LastSnapshots;
pub use summary::{Grouped, context_of};
pub use text::encode_text;

/// The body of a request, as it is sent.
fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut compressed = Vec::new();
    let mut encoder = flate2::read::GzEncoder::new(bytes, flate2::Compression::default());
    // Reading from memory cannot fail.
    let _ = std::io::Read::read_to_end(&mut encoder, &mut compressed);
    compressed
}
