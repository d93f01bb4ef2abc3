//! Match, rate, decide and transform. The JVM and the plugins appear as traits.
//!
//! An application thread does what native code can answer from memory, and queues raw frames. The
//! worker does the rest, including any step that the application thread could not finish.
#![forbid(unsafe_code)]

mod capture;
mod class_files;
mod classes;
mod contexts;
mod counts;
mod event;
mod finish;
mod frames;
mod gate;
mod guests;
mod live;
mod locals;
mod marks;
mod outputs;
mod pipeline;
mod queue;
pub mod recording;
mod samples;
mod scan;
mod view;
mod weight;
mod within;
mod worker;

pub use classes::{ClassMatch, Kind};
pub use contexts::Contexts;
pub use counts::Tally;
pub use event::{Event, KeptThrowable, Taken};
pub use live::Live;
pub use locals::KeptCapture;
pub use pipeline::{Pipeline, PluginStatus, Prepared, Published, Setup, check_deciders};
pub use samples::Sampling;
pub use weight::Amount;
