//! The agent's life: loading, the JVM's events, and exit.

use crate::control::{self, FirstRules};
use crate::exceptions;
use crate::status::{self, Reloads};
use parking_lot::Mutex;
use stackglot_formats::notice;
use stackglot_hotspot::{Env, Error, Jvm, Listener, NewThrowable, Point};
use stackglot_pipeline::{Pipeline, Prepared, Setup};
use stackglot_policy::Options;
use std::sync::OnceLock;

static AGENT: OnceLock<Agent> = OnceLock::new();

pub(crate) struct Agent {
    pub(crate) options: Options,
    pub(crate) pipeline: Pipeline<exceptions::Memory>,
    pub(crate) reloads: Mutex<Reloads>,
    /// Set once the JVM has started and the first rules have had their turn.
    pub(crate) jvm: OnceLock<&'static Jvm>,
    first_rules: Mutex<Option<FirstRules>>,
    /// What the JVM was last told to watch for; `None` while nothing is hooked.
    watched: Mutex<Option<Watched>>,
}

#[derive(Clone, PartialEq)]
struct Watched {
    points: Vec<Point>,
    waking_classes: Vec<String>,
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
        let Some(policy) = options.policy.clone() else {
            notice("no `policy=FILE` follows the agent's path, so nothing will be captured");
            return Ok(true);
        };
        let (output_dir, record_dir) = (options.output_dir.clone(), options.record.clone());
        let pipeline = Pipeline::start(&Setup {
            output_dir,
            record_dir,
            forbids_locals: options.forbids_locals,
            attach,
        })?;
        let (reloads, jvm, first_rules, watched) = Default::default();
        let agent =
            AGENT.get_or_init(|| Self { options, pipeline, reloads, jvm, first_rules, watched });
        connect(agent)?;

        // The policy is read while the JVM starts.
        let mut first_rules = control::start(agent, policy)?;
        let may_go_on = !agent.options.strict || first_rules.are_good();
        *agent.first_rules.lock() = Some(first_rules);
        Ok(may_go_on)
    }

    /// Puts rules into force. Hooks come first, so that nothing which the rules want is missed.
    pub(crate) fn apply(&self, jvm: &'static Jvm, prepared: Prepared) {
        let plugins = prepared.plugins();
        let wanted = (prepared.policy_count() > 0).then(|| Watched {
            points: exceptions::points(plugins),
            waking_classes: plugins
                .iter()
                .flat_map(|plugin| plugin.manifest().wakes.clone())
                .collect(),
        });
        if *self.watched.lock() != wanted {
            let change = |env: Env<'_>| match &wanted {
                Some(watched) => jvm.hook_exceptions(env, &watched.points),
                None => jvm.unhook_exceptions(env),
            };
            match jvm.attached(change).flatten() {
                Ok(()) => *self.watched.lock() = wanted,
                Err(error) => notice(format_args!("cannot hook exceptions: {error}")),
            }
        }
        self.pipeline.install(prepared);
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

    fn warn(&self, message: String) {
        notice(message);
    }
}
