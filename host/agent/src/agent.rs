//! The agent's life: loading, the JVM's events, and exit.

use crate::address_space;
use crate::api::Keys;
use crate::bundled::BUNDLED;
use crate::control::{self, FirstRules, Follower};
use crate::status::{self, Reloads};
use crate::triggers::{Memory, exceptions, occurrences, samples};
use crate::watch::Watch;
use anyhow::ensure;
use parking_lot::Mutex;
use stackglot_jvm::{Api, Env, Error, Here, Jvm, Listener, NewThrowable, Occurrence};
use stackglot_model::notice;
use stackglot_pipeline::{Pipeline, Setup};
use stackglot_policy::Options;
use stackglot_resolve::LocalsSettings;
use stackglot_sandbox::Catalog;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

/// Less than a command waits for the JVM's answer.
const START_PATIENCE: Duration = Duration::from_secs(15);

static AGENT: OnceLock<Agent> = OnceLock::new();

/// Makes an agent the listener of the JVM that is calling.
pub(crate) trait Connect: Fn(&'static Agent) -> Result<&'static Jvm, Error> {}
impl<F: Fn(&'static Agent) -> Result<&'static Jvm, Error>> Connect for F {}

pub(crate) struct Agent {
    pub(crate) options: Options,
    pub(crate) pipeline: Pipeline<Memory>,
    pub(crate) reloads: Mutex<Reloads>,
    /// Set once the JVM has started and the first rules have had their turn.
    pub(crate) jvm: OnceLock<&'static Jvm>,
    first_rules: Mutex<Option<FirstRules>>,
    pub(crate) keys: Keys,
    catalog: OnceLock<Mutex<Catalog>>,
    /// Of the policy file in force. Held while that changes.
    pub(crate) follower: Mutex<Option<Follower>>,
    /// Held while the JVM is told, and so never by an application's thread.
    pub(crate) watch: Mutex<Watch>,
}

impl Agent {
    pub(crate) fn get() -> Option<&'static Self> {
        AGENT.get()
    }

    /// Says whether the JVM may go on. Only `strict=true` ever stops it.
    pub(crate) fn load(options: &str, connect: impl Connect) -> bool {
        if AGENT.get().is_some() {
            notice("the agent is named twice for this JVM; the first options count");
            return true;
        }
        let is_strict = options.split(',').any(|option| option.eq_ignore_ascii_case("strict=true"));
        match Self::start(options, connect) {
            Ok(may_go_on) => may_go_on,
            Err(error) => {
                notice(format_args!("{error}; nothing will be captured"));
                !is_strict
            }
        }
    }

    /// For a JVM that is running already, or nearly. It may have the agent.
    pub(crate) fn join(
        options: Options,
        connect: impl Connect,
    ) -> anyhow::Result<(&'static Self, &'static Jvm)> {
        let agent = AGENT.get().map_or_else(|| Self::new(options), Ok)?;
        let start = Instant::now();
        loop {
            if let Some(jvm) = agent.jvm.get() {
                return Ok((agent, jvm));
            }
            match connect(agent) {
                Ok(jvm) => agent.jvm.set(jvm).unwrap_or(()),
                // An agent from start-up has yet to hear that the JVM has started.
                Err(Error::Starting | Error::AlreadyLoaded) => {
                    ensure!(start.elapsed() < START_PATIENCE, Error::Starting);
                    std::thread::sleep(Duration::from_millis(5));
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn new(options: Options) -> std::io::Result<&'static Self> {
        address_space::require_room()?;
        let pipeline = Pipeline::start(&Setup {
            output_dir: options.output_dir.clone(),
            record_dir: options.record.clone(),
            locals: LocalsSettings {
                are_forbidden: options.forbids_locals,
                are_exact: options.exact_locals,
            },
            attach,
        })?;
        let (reloads, jvm, first_rules, keys, catalog, follower, watch) = Default::default();
        Ok(AGENT.get_or_init(|| Self {
            options,
            pipeline,
            reloads,
            jvm,
            first_rules,
            keys,
            catalog,
            follower,
            watch,
        }))
    }

    fn start(options: &str, connect: impl Connect) -> anyhow::Result<bool> {
        address_space::require_room_for_jvm()?;
        let agent = Self::new(Options::parse(options).map_err(anyhow::Error::msg)?)?;
        let jvm = connect(agent)?;
        if agent.options.exact_locals {
            jvm.keep_dead_locals()?;
        }
        if agent.options.vm_exceptions {
            stackglot_jvm::events::report_preallocated_throwables(jvm.jvmti)?;
        }

        // With no policy, the agent serves only the Java API and the command.
        let Some(policy) = agent.options.policy.clone() else { return Ok(true) };
        // The policy is read while the JVM starts.
        let (follower, mut first_rules) = control::start(agent, policy)?;
        // A reload may ask for samples, of code that has been compiled by then.
        jvm.describe_every_instruction();
        let may_go_on = !agent.options.strict || first_rules.are_good();
        (*agent.follower.lock(), *agent.first_rules.lock()) = (Some(follower), Some(first_rules));
        Ok(may_go_on)
    }

    /// The plugins, which stay loaded from one policy file to the next.
    pub(crate) fn catalog(&self) -> &Mutex<Catalog> {
        self.catalog.get_or_init(|| Mutex::new(Catalog::new(BUNDLED, self.options.plugins.clone())))
    }

    fn note_waking(&self, has_woken: bool) {
        if has_woken && self.jvm.get().is_some() {
            stackglot_sampler::wake();
        }
    }
}

fn attach(work: &mut dyn FnMut()) {
    let jvm = AGENT.get().and_then(|agent| agent.jvm.get());
    if jvm.is_none_or(|jvm| jvm.attached(|_| work()).is_err()) {
        work();
    }
}

impl Listener for Agent {
    fn started(&self, jvm: &'static Jvm, _: Env<'_>) {
        let first_rules = self.first_rules.lock().take();
        if let Some(prepared) = first_rules.and_then(FirstRules::take) {
            self.watch.lock().apply(self, jvm, prepared);
        }
        self.jvm.set(jvm).ok();
    }

    fn stopping(&self) {
        samples::stop();
        let tallies = self.pipeline.close();
        stackglot_sandbox::settle();
        status::report_at_exit(self, tallies);
    }

    fn aborting(&self) {
        self.pipeline.write_all();
    }

    fn class_loading(&self, name: &str) {
        self.note_waking(self.pipeline.class_loaded(name));
    }

    fn stratum_loading(&self, stratum: &str) {
        self.note_waking(self.pipeline.stratum_loaded(stratum));
    }

    #[inline]
    fn throwable_made(&self, throwable: &NewThrowable<'_>) {
        if let Some(rules) = &*self.pipeline.current() {
            exceptions::offer(rules, throwable);
        }
    }

    #[inline]
    fn trace_filling(&self, throwable: &NewThrowable<'_>) -> bool {
        self.pipeline
            .current()
            .as_ref()
            .is_some_and(|rules| exceptions::fill_trace(rules, throwable))
    }

    fn occurred(&self, occurrence: &Occurrence<'_>) {
        if let Some(rules) = &*self.pipeline.current() {
            occurrences::offer(rules, occurrence);
        }
    }

    fn thread_started(&self, thread: &Here<'_>) {
        stackglot_sampler::thread_started(thread);
    }

    fn thread_ending(&self, thread: &Here<'_>) {
        stackglot_sampler::thread_ending(thread);
    }

    fn virtual_threads_starting(&self, jvm: &Jvm) {
        stackglot_threads::await_suspension(jvm);
    }

    fn api(&self) -> Option<&dyn Api> {
        Some(self)
    }

    fn forbids_native_walker(&self) -> bool {
        self.options.forbids_native_walker
    }
}
