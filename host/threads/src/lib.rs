//! Reads other threads: their stacks, their locks, and the deadlocks among them.
//!
//! A thread that is not running is read without being stopped, and its [`Fingerprint`] shows afterwards
//! that it has not run. Only threads that have run are suspended, or held in a signal handler, and read again.
#![allow(unsafe_code, reason = "signals and timers are system calls")]

mod deadlocks;
mod dumper;
mod hold;
mod locks;
pub mod os;
mod reader;
mod shortfalls;
pub mod signal;
mod snapshot;
mod suspension;

pub use dumper::ThreadDumper;
pub use hold::wait_in_handler;
pub use reader::{Attempt, Clock, Fingerprint, ReadOptions, StackReader};
pub use suspension::await_suspension;
