//! Machine code that is loaded, with its imports resolved.
#![allow(unsafe_code, reason = "Wasmtime cannot verify compiled code")]

use crate::core_module;
use crate::fault::detail;
use crate::imports::State;
use wasmtime::component::{self, Component, Linker};
use wasmtime::{Engine, Module, Precompiled};

pub(crate) enum Linked {
    Component(component::InstancePre<State>),
    CoreModule(wasmtime::InstancePre<State>),
}

impl Linked {
    /// # Safety
    /// `code` is, unchanged, what Wasmtime compiled.
    pub(crate) unsafe fn load(linker: &Linker<State>, code: &[u8]) -> Result<Self, String> {
        let engine = linker.engine();
        let unloadable = |error| format!("its code cannot be loaded: {}", detail(&error));
        let linked = if Engine::detect_precompiled(code) == Some(Precompiled::Module) {
            // SAFETY: by the contract.
            let module = unsafe { Module::deserialize(engine, code) }.map_err(unloadable)?;
            core_module::link(engine, &module).map(Self::CoreModule)
        } else {
            // SAFETY: by the contract.
            let component = unsafe { Component::deserialize(engine, code) }.map_err(unloadable)?;
            linker.instantiate_pre(&component).map(Self::Component)
        };
        linked.map_err(|error| {
            format!("its imports do not fit the plugin interface: {}", detail(&error))
        })
    }
}
