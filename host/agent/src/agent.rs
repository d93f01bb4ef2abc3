//! The agent's life: loading, the JVM's events, and exit.

use crate::api::Keys;
use crate::control::{self, FirstRules};
use crate::exceptions;
use crate::status::{self, Reloads};
use parking_lot::Mutex;
use stackglot_formats::notice;
use stackglot_hotspot::{Api, Env, Error, Jvm, Listener, NewThrowable, Point, Switches};
use stackglot_pipeline::{Pipeline, Prepared, Setup};
use stackglot_policy::Options;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// Past this, the Java API does without the agent until that is ready.
const API_PATIENCE: Duration = Duration::from_secs(3);

static AGENT: OnceLock<Agent> = OnceLock::new();

pub(crate) struct Agent {
    pub(crate) options: Options,
    pub(crate) pipeline: Pipeline<exceptions::Memory>,
    pub(crate) reloads: Mutex<Reloads>,
    /// Set once the JVM has started and the first rules have had their turn.
    pub(crate) jvm: OnceLock<&'static Jvm>,
    first_rules: Mutex<Option<FirstRules>>,
    pub(crate) keys: Keys,
    /// Held while the JVM is told, and so never by an application's thread.
    watch: Mutex<Watch>,
}

/// What the JVM has to watch for.
#[derive(Default)]
struct Watch {
    /// Under the rules in force, and whether they have any policy; `None` until there are rules.
    needs: Option<(Needs, bool)>,
    serves_api: bool,
    /// What it was last told; `None` while nothing is watched.
    told: Option<Needs>,
}

#[derive(Clone, PartialEq)]
struct Needs {
    points: Vec<Point>,
    switches: Switches,
    waking_classes: Vec<String>,
}

impl Watch {
    fn tell(&mut self, jvm: &'static Jvm) {
        let wanted = self.needs.clone().filter(|(_, has_policy)| *has_policy || self.serves_api);
        let wanted = wanted.map(|(needs, _)| needs);
        if self.told != wanted {
            let change = |env: Env<'_>| match &wanted {
                Some(needs) => jvm.hook_exceptions(env, &needs.points, needs.switches),
                None => jvm.unhook_exceptions(env),
            };
            match jvm.attached(change).flatten() {
                Ok(()) => self.told = wanted,
                Err(error) => notice(format_args!("cannot hook exceptions: {error}")),
            }
        }
    }
}

impl Agent {
    /// Says whether the JVM may go on. Only `strict=true` ever stops it.
    pub(crate) fn load(
        options: &str,
        connect: impl FnOnce(&'static Self) -> Result<&'static Jvm, Error>,
    ) -> bool {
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

    fn start(
        options: &str,
        connect: impl FnOnce(&'static Self) -> Result<&'static Jvm, Error>,
    ) -> anyhow::Result<bool> {
        let options = Options::parse(options).map_err(anyhow::Error::msg)?;
        let (output_dir, record_dir) = (options.output_dir.clone(), options.record.clone());
        let pipeline = Pipeline::start(&Setup {
            output_dir,
            record_dir,
            forbids_locals: options.forbids_locals,
            exact_locals: options.exact_locals,
            attach,
        })?;
        let (reloads, jvm, first_rules, keys, watch) = Default::default();
        let agent = AGENT.get_or_init(|| Self {
            options,
            pipeline,
            reloads,
            jvm,
            first_rules,
            keys,
            watch,
        });
        let jvm = connect(agent)?;
        if agent.options.exact_locals {
            jvm.keep_dead_locals()?;
        }
        if agent.options.vm_exceptions {
            jvm.report_bare_throwables()?;
        }

        // With no policy, the agent serves only the Java API.
        let Some(policy) = agent.options.policy.clone() else { return Ok(true) };
        // The policy is read while the JVM starts.
        let mut first_rules = control::start(agent, policy)?;
        let may_go_on = !agent.options.strict || first_rules.are_good();
        *agent.first_rules.lock() = Some(first_rules);
        Ok(may_go_on)
    }

    /// Puts rules into force. Hooks come first, so that nothing which the rules want is missed.
    pub(crate) fn apply(&self, jvm: &'static Jvm, prepared: Prepared) {
        self.apply_locked(&mut self.watch.lock(), jvm, prepared);
    }

    fn apply_locked(&self, watch: &mut Watch, jvm: &'static Jvm, prepared: Prepared) {
        let plugins = prepared.plugins();
        let needs = Needs {
            switches: exceptions::switches(prepared.policies()),
            points: exceptions::points(plugins),
            waking_classes: plugins
                .iter()
                .flat_map(|plugin| plugin.manifest().wakes.clone())
                .collect(),
        };
        watch.needs = Some((needs, !prepared.policies().is_empty()));
        watch.tell(jvm);
        self.pipeline.install(prepared);
    }

    /// Wakes plugins from now on, with or without a policy. The caller may be a virtual thread, or hold
    /// a lock that a reload needs, so another thread does the work, and is not waited for long.
    pub(crate) fn serve_api(jvm: &'static Jvm) {
        static IS_ASKED: AtomicBool = AtomicBool::new(false);
        static IS_SERVED: AtomicBool = AtomicBool::new(false);
        let Some(agent) = AGENT.get() else { return };
        let serve = move || {
            let mut watch = agent.watch.lock();
            watch.serves_api = true;
            match watch.needs.is_none().then(|| control::no_rules(agent)).flatten() {
                Some(prepared) => agent.apply_locked(&mut watch, jvm, prepared),
                None => watch.tell(jvm),
            }
            agent.pipeline.serve_api();
            IS_SERVED.store(true, Ordering::Release);
        };
        if !IS_ASKED.swap(true, Ordering::AcqRel) && control::thread().spawn(serve).is_err() {
            return;
        }
        let start = Instant::now();
        while !IS_SERVED.load(Ordering::Acquire) && start.elapsed() < API_PATIENCE {
            std::thread::sleep(Duration::from_micros(200));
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
            self.apply(jvm, prepared);
        }
        self.jvm.set(jvm).ok();
    }

    fn stopping(&self) {
        let tallies = self.pipeline.close();
        stackglot_sandbox::settle();
        status::report_at_exit(self, tallies);
    }

    fn class_loading(&self, name: &str) {
        self.pipeline.class_loaded(name);
    }

    fn stratum_loading(&self, stratum: &str) {
        self.pipeline.stratum_loaded(stratum);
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

    fn api(&self) -> Option<&dyn Api> {
        Some(self)
    }

    fn warn(&self, message: String) {
        notice(message);
    }
}
