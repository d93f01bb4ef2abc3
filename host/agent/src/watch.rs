//! Keeps what the JVM watches for in step with the rules, and with who else is being served.

use crate::agent::Agent;
use crate::triggers::{self, exceptions, samples};
use parking_lot::Mutex;
use stackglot_jvm::{Env, HookPoint, Jvm, Switches, Triggers, events};
use stackglot_model::{Trigger, notice};
use stackglot_pipeline::Prepared;
use stackglot_policy::{Options, Rules};
use stackglot_sampler::Schedule;
use std::sync::LazyLock;

/// Held while the JVM is told, and so never by an application's thread.
pub(crate) static WATCH: LazyLock<Mutex<Watch>> = LazyLock::new(Mutex::default);

#[derive(Default)]
pub(crate) struct Watch {
    /// Under the rules in force; `None` until there are rules.
    needs: Option<Needs>,
    /// What the JVM was last told; `None` while nothing is watched.
    applied: Option<Hooks>,
    serves_api: bool,
    serves_dumps: bool,
    /// Those under way. Classes stay watched for them, since they must know of virtual threads.
    dumps: usize,
}

struct Needs {
    hooks: Hooks,
    triggers: Wanted,
    has_policy: bool,
}

#[derive(Clone, Default, PartialEq)]
struct Hooks {
    points: Vec<HookPoint>,
    switches: Switches,
    waking_classes: Vec<String>,
    static_fields: Vec<String>,
}

/// Who reads stacks with no policy, and so needs the plugins to be woken.
pub(crate) enum Reader {
    Api,
    Dumps,
}

impl Watch {
    /// Puts rules into force. Hooks come first, so that nothing which the rules want is missed.
    pub(crate) fn apply(&mut self, agent: &'static Agent, jvm: &'static Jvm, prepared: Prepared) {
        let (rules, plugins) = (&prepared.rules, &prepared.plugins);
        let hooks = Hooks {
            switches: triggers::switches(&rules.policies),
            points: exceptions::points(plugins),
            waking_classes: plugins
                .iter()
                .flat_map(|plugin| plugin.manifest().wakes.clone())
                .collect(),
            static_fields: plugins
                .iter()
                .flat_map(|it| it.manifest().static_fields())
                .cloned()
                .collect(),
        };
        let triggers = Wanted::by(rules, &agent.options);
        let needs = Needs { hooks, triggers, has_policy: !rules.policies.is_empty() };
        let earlier = self.needs.replace(needs).map(|needs| needs.triggers).unwrap_or_default();
        let watch = |triggers: Wanted| {
            let told = jvm.attached(|env| triggers.switch(agent, jvm, env));
            told.inspect_err(|error| notice(format_args!("cannot change the triggers: {error}")))
                .ok();
        };

        // The samples so far go to the sinks that they were taken for.
        samples::stop();
        if triggers == Wanted::default() && earlier != triggers {
            watch(triggers);
        }
        self.apply_hooks(agent, jvm);
        agent.pipeline.install(prepared);
        if triggers != Wanted::default() {
            watch(triggers);
        }
    }

    pub(crate) fn serve(&mut self, agent: &'static Agent, jvm: &'static Jvm, reader: Reader) {
        *match reader {
            Reader::Api => &mut self.serves_api,
            Reader::Dumps => &mut self.serves_dumps,
        } = true;
        match self.needs {
            Some(_) => self.apply_hooks(agent, jvm),
            None => self.apply_no_rules(agent, jvm),
        }
    }

    pub(crate) fn begin_dump(&mut self, agent: &'static Agent, jvm: &'static Jvm) {
        self.dumps += 1;
        self.serve(agent, jvm, Reader::Dumps);
    }

    pub(crate) fn end_dump(&mut self, agent: &'static Agent, jvm: &'static Jvm) {
        self.dumps -= 1;
        self.apply_hooks(agent, jvm);
    }

    pub(crate) fn serves_dumps(&self) -> bool {
        self.serves_dumps
    }

    /// Watches for nothing but what the Java API needs.
    pub(crate) fn clear(&mut self, agent: &'static Agent, jvm: &'static Jvm) {
        self.serves_dumps = false;
        if self.needs.is_some() {
            self.apply_no_rules(agent, jvm);
        }
    }

    fn apply_no_rules(&mut self, agent: &'static Agent, jvm: &'static Jvm) {
        let plugins = agent.catalog().lock().load(&Rules::default()).plugins;
        if let Ok(prepared) = agent.pipeline.prepare(Rules::default(), plugins) {
            self.apply(agent, jvm, prepared);
        }
    }

    fn apply_hooks(&mut self, agent: &'static Agent, jvm: &'static Jvm) {
        let has_readers = self.serves_api || self.serves_dumps || self.dumps > 0;
        let wanted = self.needs.as_ref().filter(|needs| needs.has_policy || has_readers);
        let wanted = wanted.map(|needs| needs.hooks.clone());
        if self.applied != wanted {
            let change = |env: Env<'_>| match &wanted {
                Some(hooks) => events::install_hooks(
                    jvm,
                    env,
                    &hooks.points,
                    &hooks.static_fields,
                    hooks.switches,
                ),
                None => events::disable_hooks(jvm, env),
            };
            match jvm.attached(change).flatten() {
                Ok(()) => self.applied = wanted,
                Err(error) => {
                    notice(format_args!("cannot hook exceptions: {error}"));
                    // Classes may be watched all the same, which a later change has to undo.
                    self.applied = Some(Hooks::default());
                }
            }
        }
        agent.pipeline.set_has_readers(has_readers);
    }
}

/// The triggers that need no hook.
#[derive(Clone, Copy, Default, PartialEq)]
struct Wanted {
    events: Triggers,
    samples: Option<Schedule>,
}

impl Wanted {
    fn by(rules: &Rules, options: &Options) -> Self {
        let (cpu, wall) = (rules.finest(Trigger::Cpu), rules.finest(Trigger::Wall));
        let (allows_perf_events, must_poll) = (!options.forbids_perf_events, options.must_poll);
        let events = Triggers {
            alloc: rules.finest(Trigger::Alloc),
            lock: rules.finest(Trigger::Lock),
            jni_errors: rules.finest(Trigger::JniError).is_some(),
        };
        Self {
            events,
            samples: cpu.or(wall).map(|_| Schedule { cpu, wall, allows_perf_events, must_poll }),
        }
    }

    /// Switches these on, and all others off.
    fn switch(self, agent: &'static Agent, jvm: &'static Jvm, env: Env<'_>) {
        let events = events::switch_triggers(jvm, self.events);
        stackglot_sampler::report_aborts(jvm, env, agent, events.jni_errors);
        samples::set(agent, jvm, env, self.samples);
    }
}
