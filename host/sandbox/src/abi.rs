//! The types and imports of `plugin.wit`. Wasmtime checks them against each plugin when it is linked.
//!
//! Exports are looked up one by one, since the generated bindings need them all and plugins choose theirs.

wasmtime::component::bindgen!({ path: "../../plugin-sdk/wit/v1", imports: { default: trappable } });

pub(crate) use exports::stackglot::plugin::decider::{Action, Event, Trigger, Verdict};
pub(crate) use exports::stackglot::plugin::exceptions::GuestException;
pub(crate) use exports::stackglot::plugin::language::{Location, Role};
pub(crate) use exports::stackglot::plugin::variables::Variable;
pub(crate) use stackglot::plugin::{events, host, symbols, symbols::Function};

pub(crate) const WIT: &str = include_str!("../../../plugin-sdk/wit/v1/plugin.wit");
pub(crate) const PACKAGE: &str = "stackglot:plugin/";
pub(crate) const IMPORTS: [&str; 3] = ["host", "symbols", "events"];
pub(crate) const EXPORTS: [&str; 6] =
    ["lifecycle", "language", "variables", "exceptions", "classes", "decider"];

/// The full name of one of the package's interfaces.
pub(crate) fn interface(name: &str) -> String {
    format!("{PACKAGE}{name}@1.0.0")
}
