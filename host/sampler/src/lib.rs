//! The triggers that signals drive: `cpu`, `wall`, and the aborts of `-Xcheck:jni`.
//!
//! A signal handler walks its own thread into a buffer, and one agent thread turns those into captures.
#![allow(unsafe_code, reason = "perf events and signals are system calls")]

mod aborts;
mod balance;
mod buffer;
mod collector;
mod handler;
mod jvm_time;
mod perf_event;
mod polling;
mod registry;
mod sampler;
mod session;
mod slot;
mod timers;
mod unmounted;
mod wall;
mod weight;

pub use aborts::report_aborts;
pub use sampler::{Sampler, thread_ending, thread_started};
pub use session::{SampleCounts, SampleSink, Schedule, SinkSource, sample_counts, wake};
