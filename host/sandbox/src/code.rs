//! The bytes of one plugin file, and what is made from them on demand.
#![allow(unsafe_code, reason = "vouches for where machine code came from")]

use crate::address_space::Claim;
use crate::compiler::{self, Failure};
use crate::engine::Runtime;
use crate::linked::Linked;
use crate::{cache, engine, inspect};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use stackglot_resolve::Manifest;
use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

/// Shared by every configuration of the same bytes, so that new settings compile nothing.
pub(crate) struct Code {
    /// Borrowed for a bundled plugin, and for no other.
    pub bytes: Cow<'static, [u8]>,
    pub manifest: Arc<Manifest>,
    digest: OnceLock<[u8; 32]>,
    linked: OnceLock<Result<Linked, String>>,
    /// For the file and its machine code. Held while it is compiled.
    claim: Mutex<Claim>,
}

impl Code {
    pub(crate) fn new(bytes: Cow<'static, [u8]>) -> Result<Self, String> {
        let (_, manifest) = inspect::declarations(&bytes)?;
        let claim = Claim::new(if let Cow::Owned(bytes) = &bytes { bytes.len() } else { 0 })?;
        let (digest, linked) = Default::default();
        Ok(Self { bytes, manifest: manifest.into(), digest, linked, claim: Mutex::new(claim) })
    }

    pub(crate) fn digest(&self) -> &[u8; 32] {
        self.digest.get_or_init(|| Sha256::digest(&self.bytes).into())
    }

    /// Whether it is asked about frames or exceptions.
    pub(crate) fn is_language(&self) -> bool {
        !self.manifest.owns.is_empty()
    }

    /// Compiles on first use. A failure is final, unless it was no fault of the file's.
    pub(crate) fn linked(&self) -> Result<&Linked, String> {
        loop {
            if let Some(linked) = self.linked.get() {
                return linked.as_ref().map_err(String::clone);
            }
            let mut claim = self.claim.lock();
            if self.linked.get().is_none() {
                let _ = self.linked.set(
                    match catch_unwind(AssertUnwindSafe(|| self.link(&mut claim))) {
                        Ok(Ok(linked)) => Ok(linked),
                        Ok(Err(Failure::Refused(why))) => Err(why),
                        Ok(Err(Failure::Unavailable(why))) => return Err(why),
                        Err(_) => Err("the sandbox itself panicked".to_owned()),
                    },
                );
            }
        }
    }

    fn link(&self, claim: &mut Claim) -> Result<Linked, Failure> {
        let Runtime { engine, linker, .. } = engine::runtime().map_err(Failure::Unavailable)?;
        let entry = cache::Entry::new(engine, self.digest());
        let mut load = |code: &[u8]| {
            claim.grow_to(self.bytes.len() + code.len())?;
            // SAFETY: it comes from the compiler, or from a cache entry that is what the compiler gave.
            unsafe { Linked::load(linker, code) }.map_err(Failure::Refused)
        };
        if let Some(Ok(linked)) = entry.as_ref().and_then(cache::Entry::load).map(|c| load(&c)) {
            return Ok(linked);
        }
        let code = match &self.bytes {
            Cow::Borrowed(file) => compiler::compile_bundled(engine, file, &self.manifest)?,
            Cow::Owned(file) => compiler::compile_bounded(file)?,
        };
        if let Some(entry) = entry {
            // Without a cache, the next JVM compiles too.
            let _ = entry.store(&code);
        }
        load(&code)
    }
}
