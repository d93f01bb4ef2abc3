//! Match, decide, rate, count, queue and write. The JVM and the plugins appear as traits.
//!
//! An application thread does what native code can answer from memory, and queues a capture. The
//! worker does the rest, including any step that the application thread could not finish.
#![forbid(unsafe_code)]

mod accounts;
mod causes;
mod class_path;
mod classes;
mod contexts;
mod counts;
mod current;
mod event;
mod exports;
mod finish;
mod frames;
mod gate;
mod job;
mod labels;
mod live;
mod objects;
mod outputs;
mod pipeline;
mod process;
mod published;
mod queue;
mod recorder;
mod request;
mod rule_set;
mod samples;
mod secrets;
mod weight;
mod within;
mod worker;

pub use class_path::Launch;
pub use classes::{ClassMatch, Kind};
pub use contexts::Contexts;
pub use counts::Tally;
pub use current::{
    GuestTrace, Origin, Reading, Report, TopFrames, fill_trace, is_from_app, keep_origin,
    push_context, replace_trace, take_frame, take_stack,
};
pub use event::{Event, EventThread, KeptThrowable, Late, NewTrace, PendingLocals, Throwable};
pub use objects::{EventObject, GuestClass, KeptObject, WeakObject};
pub use pipeline::{Pipeline, PluginStatus, PolicyStatus, Prepared, check_deciders};
pub use published::Published;
pub use request::StackRequest;
pub use rule_set::RuleSet;
pub use samples::Sampling;
pub use weight::Amount;
pub use worker::Setup;
