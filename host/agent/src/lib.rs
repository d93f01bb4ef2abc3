//! The JVMTI agent library: the triggers, and the wiring between the JVM, the rules and the plugins.

mod address_space;
mod agent;
mod api;
mod bundled;
mod control;
mod entry;
mod first_copy;
mod lifecycle;
mod remote;
mod status;
mod tool;
mod triggers;
mod watch;
