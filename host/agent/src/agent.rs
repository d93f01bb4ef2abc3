//! What all parts of the agent share.

use crate::address_space;
use crate::api::Keys;
use crate::bundled::BUNDLED;
use crate::triggers::{Memory, objects};
use parking_lot::Mutex;
use serde::Serialize;
use stackglot_jvm::Jvm;
use stackglot_pipeline::{Launch, Pipeline, Setup};
use stackglot_policy::Options;
use stackglot_resolve::LocalsSettings;
use stackglot_sandbox::Catalog;
use std::sync::OnceLock;

static AGENT: OnceLock<Agent> = OnceLock::new();

/// How reading the policy file has gone.
#[derive(Clone, Default, Serialize)]
pub(crate) struct Reloads {
    pub(crate) reloads: u64,
    /// Why the file, as it now stands, is not in force.
    pub(crate) last_error: Option<String>,
}

pub(crate) struct Agent {
    pub(crate) options: Options,
    pub(crate) pipeline: Pipeline<Memory>,
    pub(crate) reloads: Mutex<Reloads>,
    /// Set once the JVM has started and the first rules have had their turn.
    pub(crate) jvm: OnceLock<&'static Jvm>,
    pub(crate) keys: Keys,
    catalog: OnceLock<Mutex<Catalog>>,
}

impl Agent {
    pub(crate) fn get() -> Option<&'static Self> {
        AGENT.get()
    }

    pub(crate) fn new(options: Options) -> std::io::Result<&'static Self> {
        address_space::require_room()?;
        if options.record.is_some() {
            stackglot_plan::start_explaining();
            crate::tool::show_whole_logs();
        }
        let pipeline = Pipeline::start(&Setup {
            output_dir: options.output_dir.clone(),
            record_dir: options.record.clone(),
            locals: LocalsSettings {
                are_forbidden: options.forbids_locals,
                are_exact: options.exact_locals,
            },
            launch: || {
                Jvm::get().map(|jvm| Launch {
                    class_path: jvm.class_path.clone(),
                    command: jvm.command.clone(),
                })
            },
            attach,
            garbage: || objects::weak(stackglot_jvm::WeakObject::garbage(Jvm::get()?)),
            collect: || Jvm::get().into_iter().for_each(|jvm| jvm.collect_concurrently()),
        })?;
        let (reloads, jvm, keys, catalog) = Default::default();
        Ok(AGENT.get_or_init(|| Self { options, pipeline, reloads, jvm, keys, catalog }))
    }

    /// The plugins, which stay loaded from one policy file to the next.
    pub(crate) fn catalog(&self) -> &Mutex<Catalog> {
        self.catalog.get_or_init(|| Mutex::new(Catalog::new(BUNDLED, self.options.plugins.clone())))
    }
}

fn attach(work: &mut dyn FnMut()) {
    let jvm = AGENT.get().and_then(|agent| agent.jvm.get());
    if jvm.is_none_or(|jvm| jvm.attached(|_| work()).is_err()) {
        work();
    }
}
