//! The bytes of one plugin file, and what is made from them on demand.

use crate::componentize::componentize;
use crate::fault::excerpt;
use crate::imports::State;
use crate::{cache, engine, inspect};
use sha2::{Digest, Sha256};
use stackglot_pipeline::manifest::Manifest;
use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use wasmtime::Engine;
use wasmtime::component::{Component, InstancePre};

/// Shared by every configuration of the same bytes, so that new settings compile nothing.
pub(crate) struct Code {
    pub bytes: Cow<'static, [u8]>,
    pub manifest: Manifest,
    digest: OnceLock<[u8; 32]>,
    linked: OnceLock<Result<InstancePre<State>, String>>,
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
    pub(crate) fn linked(&self) -> Result<&InstancePre<State>, String> {
        let link = || {
            catch_unwind(AssertUnwindSafe(|| self.link()))
                .unwrap_or_else(|_| Err("the compiler failed on it".to_owned()))
        };
        self.linked.get_or_init(link).as_ref().map_err(String::clone)
    }

    fn link(&self) -> Result<InstancePre<State>, String> {
        let runtime = engine::runtime()?;
        let component = self.compile(&runtime.engine)?;
        runtime.linker.instantiate_pre(&component).map_err(|error| {
            format!(
                "its imports do not fit the plugin interface: {}",
                excerpt(&format!("{error:#}"))
            )
        })
    }

    fn compile(&self, engine: &Engine) -> Result<Component, String> {
        let entry = cache::Entry::new(engine, self.digest());
        if let Some(component) = entry.as_ref().and_then(|entry| entry.load(engine)) {
            return Ok(component);
        }
        let bytes = componentize(&self.bytes).map_err(|error| {
            let causes =
                std::iter::successors(Some(&*error as &dyn std::error::Error), |e| e.source());
            let causes: Vec<_> = causes.map(ToString::to_string).collect();
            format!("it is not a valid plugin module: {}", excerpt(&causes.join(": ")))
        })?;
        let component = Component::from_binary(engine, &bytes)
            .map_err(|error| format!("it does not compile: {}", excerpt(&format!("{error:#}"))))?;
        if let Some(entry) = entry {
            // Without a cache, the next JVM compiles too.
            let _ = entry.store(&component);
        }
        Ok(component)
    }
}
