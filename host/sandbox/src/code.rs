//! The bytes of one plugin file, and what is made from them on demand.

use crate::componentize::componentize;
use crate::engine::Runtime;
use crate::fault::detail;
use crate::imports::State;
use crate::{bare, cache, engine, inspect};
use sha2::{Digest, Sha256};
use stackglot_pipeline::manifest::Manifest;
use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use wasmtime::component::{self, Component};
use wasmtime::{Engine, Module};

pub(crate) enum Compiled {
    Component(Component),
    Bare(Module),
}

pub(crate) enum Linked {
    Component(component::InstancePre<State>),
    Bare(wasmtime::InstancePre<State>),
}

/// Shared by every configuration of the same bytes, so that new settings compile nothing.
pub(crate) struct Code {
    pub bytes: Cow<'static, [u8]>,
    pub manifest: Manifest,
    digest: OnceLock<[u8; 32]>,
    linked: OnceLock<Result<Linked, String>>,
}

impl Code {
    pub(crate) fn new(bytes: Cow<'static, [u8]>) -> Result<Self, String> {
        let (_, manifest) = inspect::declarations(&bytes)?;
        Ok(Self { bytes, manifest, digest: OnceLock::new(), linked: OnceLock::new() })
    }

    pub(crate) fn digest(&self) -> &[u8; 32] {
        self.digest.get_or_init(|| Sha256::digest(&self.bytes).into())
    }

    /// Whether it is asked about frames or exceptions.
    pub(crate) fn is_language(&self) -> bool {
        !self.manifest.owns.is_empty()
    }

    /// Compiles on first use.
    pub(crate) fn linked(&self) -> Result<&Linked, String> {
        let link = || {
            catch_unwind(AssertUnwindSafe(|| self.link()))
                .unwrap_or_else(|_| Err("the compiler failed on it".to_owned()))
        };
        self.linked.get_or_init(link).as_ref().map_err(String::clone)
    }

    fn link(&self) -> Result<Linked, String> {
        let Runtime { engine, linker, .. } = engine::runtime()?;
        let linked = match self.cached_or_compiled(engine)? {
            Compiled::Component(component) => {
                linker.instantiate_pre(&component).map(Linked::Component)
            }
            Compiled::Bare(module) => bare::link(engine, &module).map(Linked::Bare),
        };
        linked.map_err(|error| {
            format!("its imports do not fit the plugin interface: {}", detail(&error))
        })
    }

    fn cached_or_compiled(&self, engine: &Engine) -> Result<Compiled, String> {
        let entry = cache::Entry::new(engine, self.digest());
        if let Some(compiled) = entry.as_ref().and_then(|entry| entry.load(engine)) {
            return Ok(compiled);
        }
        let compiled = if !self.is_language() && bare::suits(&self.bytes) {
            Module::from_binary(engine, &self.bytes).map(Compiled::Bare)
        } else {
            let bytes = componentize(&self.bytes).map_err(wasmtime::Error::from_boxed);
            bytes.and_then(|bytes| Component::from_binary(engine, &bytes)).map(Compiled::Component)
        };
        let compiled =
            compiled.map_err(|error| format!("it does not compile: {}", detail(&error)))?;
        if let Some(entry) = entry {
            // Without a cache, the next JVM compiles too.
            let _ = entry.store(&compiled);
        }
        Ok(compiled)
    }
}
