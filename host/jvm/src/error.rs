//! Why a request to the JVM failed.

/// Something that the JVM would not do.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// A JVMTI function, and the error code that it returned.
    #[error("JVMTI {0} failed with error {1}")]
    Jvmti(&'static str, i32),
    /// What JNI was asked to do.
    #[error("the JVM could not {0}")]
    Jni(&'static str),
    /// A class, and why the agent cannot add its hook.
    #[error("cannot add a hook to {0}: {1}")]
    Rewrite(String, String),
    /// Such a JVM can crash if one of its own classes is changed.
    #[error("this JVM is recording a class data archive or an AOT cache")]
    Archiving,
    /// A capability that only one agent can have.
    #[error("another agent in this JVM already {0}")]
    Taken(&'static str),
    /// What the operating system was asked to do, and its answer.
    #[error("cannot {0}: {1}")]
    System(&'static str, String),
    /// The library was named twice on the command line.
    #[error("the agent is already loaded in this JVM")]
    AlreadyLoaded,
    /// A JVM takes requests to attach some time before it offers JVMTI.
    #[error("the JVM has not finished starting; try again")]
    Starting,
    /// Switching a JVMTI event just now could stop every virtual thread for good.
    #[error("a virtual thread is stuck in mounting or unmounting; try again")]
    StuckTransition,
}
