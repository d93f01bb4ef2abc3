//! The types of `plugin.wit`. Wasmtime checks them against each plugin when it is linked.
//!
//! They are not generated, because generated bindings need every export and plugins choose theirs.

use wasmtime::component::{ComponentType, Lift, Lower};

pub(crate) const WIT: &str = include_str!("../../../plugin-sdk/wit/v1/plugin.wit");
pub(crate) const PACKAGE: &str = "stackglot:plugin/";
pub(crate) const IMPORTS: [&str; 3] = ["host", "symbols", "events"];
pub(crate) const EXPORTS: [&str; 5] =
    ["lifecycle", "language", "variables", "exceptions", "decider"];

/// The full name of one of the package's interfaces.
pub(crate) fn interface(name: &str) -> String {
    format!("{PACKAGE}{name}@1.0.0")
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Method {
    pub class: String,
    pub superclass: Option<String>,
    pub name: String,
    pub descriptor: String,
    pub file: Option<String>,
    pub access: u16,
    #[component(name = "has-lines")]
    pub has_lines: bool,
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub(crate) struct Function {
    pub name: String,
    pub file: Option<String>,
    pub owner: Option<String>,
    pub builtin: bool,
}

#[derive(Clone, Copy, ComponentType, Lift)]
#[component(enum)]
#[repr(u8)]
#[allow(dead_code, reason = "Wasmtime makes the variants from their numbers")]
pub(crate) enum Location {
    #[component(name = "host")]
    Host,
    #[component(name = "caller")]
    Caller,
    #[component(name = "no-line")]
    NoLine,
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub(crate) struct Renamed {
    pub function: u32,
    pub location: Location,
    #[component(name = "forwards-to")]
    pub forwards_to: Vec<String>,
}

#[derive(ComponentType, Lift)]
#[component(variant)]
pub(crate) enum Role {
    #[component(name = "keep")]
    Keep,
    #[component(name = "hide")]
    Hide,
    #[component(name = "rename")]
    Rename(Renamed),
    #[component(name = "needs-more")]
    NeedsMore,
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub(crate) struct Cause {
    pub class: String,
    pub message: Option<String>,
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub(crate) struct GuestException {
    pub class: String,
    pub ancestors: Vec<String>,
    pub message: Option<String>,
    pub causes: Vec<Cause>,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Frame {
    pub lang: String,
    pub function: String,
    pub file: Option<String>,
    pub line: Option<u32>,
}

#[derive(Clone, Copy, ComponentType, Lower)]
#[component(enum)]
#[repr(u8)]
#[allow(dead_code, reason = "the interface names triggers that the agent does not have")]
pub(crate) enum Trigger {
    #[component(name = "exception")]
    Exception,
    #[component(name = "cpu")]
    Cpu,
    #[component(name = "wall")]
    Wall,
    #[component(name = "alloc")]
    Alloc,
    #[component(name = "lock")]
    Lock,
    #[component(name = "mark")]
    Mark,
    #[component(name = "jni-error")]
    JniError,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Event {
    pub trigger: Trigger,
    pub site: u64,
    pub time: u64,
    pub size: u64,
    pub leased: u64,
    pub peeked: bool,
}

#[derive(Clone, Copy, ComponentType, Lift)]
#[component(enum)]
#[repr(u8)]
pub(crate) enum Action {
    #[component(name = "skip")]
    Skip,
    #[component(name = "capture")]
    Capture,
    #[component(name = "peek")]
    Peek,
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub(crate) struct Verdict {
    pub action: Action,
    pub depth: u32,
    #[component(name = "lease-events")]
    pub lease_events: u32,
    #[component(name = "lease-nanos")]
    pub lease_nanos: u64,
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub(crate) struct Variable {
    pub frame: u32,
    pub nth: u32,
    pub name: String,
    pub value: Option<String>,
}
