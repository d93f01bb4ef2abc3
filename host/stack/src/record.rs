//! A finished capture, ready for a sink.

use crate::Frame;
use crate::locals::Locals;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

/// The kind of event that starts a capture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trigger {
    /// An exception was made.
    Exception,
    /// The application called `Stacks.mark`.
    Mark,
}

/// The thread on which a stack was captured.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Thread {
    /// `Thread.getId`.
    pub id: i64,
    /// `Thread.getName`.
    pub name: String,
    /// Whether it is a virtual thread.
    pub is_virtual: bool,
}

/// An exception, under its guest name where it has one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Exception {
    /// The class that users know it by.
    pub class: Arc<str>,
    /// The JVM class that carries a guest exception.
    pub host_class: Option<Arc<str>>,
    /// The message.
    pub message: Option<String>,
    /// The exception that caused it.
    pub cause: Option<Box<Exception>>,
}

/// One stack, as one policy asked for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// When the event happened.
    pub time: SystemTime,
    /// The JVM's process id.
    pub pid: u32,
    /// The policy's name.
    pub policy: Arc<str>,
    /// What started the capture.
    pub trigger: Trigger,
    /// How many events the record stands for.
    pub weight: u64,
    /// Where the event happened.
    pub thread: Thread,
    /// The policy file's labels.
    pub labels: Arc<BTreeMap<String, String>>,
    /// The plugins that shaped the frames or named the exception.
    pub plugins: Vec<Arc<str>>,
    /// The exception, for that trigger.
    pub exception: Option<Exception>,
    /// The tag, for a mark.
    pub tag: Option<Arc<str>>,
    /// Whether the stack goes on below the last frame.
    pub truncated: bool,
    /// Innermost first.
    pub frames: Vec<Frame>,
    /// For each frame, if the policy asks for locals.
    pub locals: Vec<Option<Locals>>,
}
