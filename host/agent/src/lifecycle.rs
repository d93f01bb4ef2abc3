//! The agent's life: loading, the JVM's events, and exit.

use crate::agent::Agent;
use crate::control::{self, FOLLOWER, FirstRules};
use crate::triggers::{backtraces, errors, exceptions, occurrences, samples};
use crate::watch::WATCH;
use crate::{address_space, status};
use anyhow::ensure;
use parking_lot::Mutex;
use stackglot_jvm::{
    CurrentThread, Env, Error, HookId, Jvm, Listener, NewThrowable, Object, Occurrence,
};
use stackglot_model::notice;
use stackglot_policy::Options;
use std::time::{Duration, Instant};

/// Less than a command waits for the JVM's answer.
const START_TIMEOUT: Duration = Duration::from_secs(15);

static FIRST_RULES: Mutex<Option<FirstRules>> = Mutex::new(None);

/// Makes an agent the listener of the JVM that is calling.
pub(crate) trait Connect: Fn(&'static Agent) -> Result<&'static Jvm, Error> {}
impl<F: Fn(&'static Agent) -> Result<&'static Jvm, Error>> Connect for F {}

/// Says whether the JVM may go on. Only `strict=true` ever stops it.
pub(crate) fn load(options: &str, connect: impl Connect) -> bool {
    if Agent::get().is_some() {
        notice("the agent is named twice for this JVM; the first options count");
        return true;
    }
    let is_strict = options.split(',').any(|option| option.eq_ignore_ascii_case("strict=true"));
    match start(options, connect) {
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
) -> anyhow::Result<(&'static Agent, &'static Jvm)> {
    let agent = Agent::get().map_or_else(|| Agent::new(options), Ok)?;
    let start = Instant::now();
    loop {
        if let Some(jvm) = agent.jvm.get() {
            return Ok((agent, jvm));
        }
        match connect(agent) {
            Ok(jvm) => agent.jvm.set(jvm).unwrap_or(()),
            // An agent from start-up has yet to hear that the JVM has started.
            Err(Error::Starting | Error::AlreadyLoaded) => {
                ensure!(start.elapsed() < START_TIMEOUT, Error::Starting);
                std::thread::sleep(Duration::from_millis(5));
            }
            Err(error) => return Err(error.into()),
        }
    }
}

fn start(options: &str, connect: impl Connect) -> anyhow::Result<bool> {
    address_space::require_room_for_jvm()?;
    let agent = Agent::new(Options::parse(options).map_err(anyhow::Error::msg)?)?;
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
    (*FOLLOWER.lock(), *FIRST_RULES.lock()) = (Some(follower), Some(first_rules));
    Ok(may_go_on)
}

impl Agent {
    fn note_waking(&self, has_woken: bool) {
        if has_woken && self.jvm.get().is_some() {
            stackglot_sampler::wake();
        }
    }
}

impl Listener for Agent {
    fn started(&self, jvm: &'static Jvm, _: Env<'_>) {
        let first_rules = FIRST_RULES.lock().take();
        if let Some((agent, prepared)) = Self::get().zip(first_rules.and_then(FirstRules::take)) {
            WATCH.lock().apply(agent, jvm, prepared);
        }
        self.jvm.set(jvm).ok();
    }

    fn stopping(&self) {
        samples::stop();
        let policies = self.pipeline.close();
        stackglot_sandbox::settle();
        status::report_at_exit(self, policies);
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
    fn throwable_constructed(&self, throwable: &NewThrowable<'_>) {
        if let Some(rules) = &*self.pipeline.current() {
            exceptions::offer(rules, throwable);
        }
    }

    fn throwable_read(
        &self,
        current: &CurrentThread<'_>,
        object: Object<'_>,
        hash: u32,
        point: HookId,
    ) {
        if let Some(rules) = &*self.pipeline.current() {
            errors::read(rules, current, object, hash, point);
        }
    }

    fn backtrace_starting(&self, current: &CurrentThread<'_>, object: Object<'_>, point: HookId) {
        if let Some(rules) = &*self.pipeline.current() {
            backtraces::starting(rules, current, object, point);
        }
    }

    #[inline]
    fn fill_in_stack_trace(&self, throwable: &NewThrowable<'_>) -> bool {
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

    fn thread_started(&self, thread: &CurrentThread<'_>) {
        stackglot_sampler::thread_started(thread);
    }

    fn thread_ending(&self, thread: &CurrentThread<'_>) {
        stackglot_sampler::thread_ending(thread);
    }

    fn virtual_threads_starting(&self, jvm: &Jvm) {
        stackglot_threads::await_suspension(jvm);
    }

    fn forbids_native_walker(&self) -> bool {
        self.options.forbids_native_walker
    }
}
