//! Keeps what the JVM watches for in step with the rules, and with who else is being served.

use crate::agent::Agent;
use crate::triggers::{self, Wanted, exceptions, samples};
use stackglot_jvm::{Env, Jvm, Point, Switches};
use stackglot_model::notice;
use stackglot_pipeline::Prepared;
use stackglot_policy::Rules;

#[derive(Default)]
pub(crate) struct Watch {
    /// Under the rules in force; `None` until there are rules.
    needs: Option<Needs>,
    /// What the JVM was last told; `None` while nothing is watched.
    told: Option<Hooks>,
    serves_api: bool,
    serves_dumps: bool,
}

struct Needs {
    hooks: Hooks,
    triggers: Wanted,
    has_policy: bool,
}

#[derive(Clone, Default, PartialEq)]
struct Hooks {
    points: Vec<Point>,
    switches: Switches,
    waking_classes: Vec<String>,
}

/// Who reads stacks with no policy, and so needs the plugins to be woken.
pub(crate) enum Reader {
    Api,
    Dumps,
}

impl Watch {
    /// Puts rules into force. Hooks come first, so that nothing which the rules want is missed.
    pub(crate) fn apply(&mut self, agent: &Agent, jvm: &'static Jvm, prepared: Prepared) {
        let (rules, plugins) = (prepared.rules(), prepared.plugins());
        let hooks = Hooks {
            switches: triggers::switches(&rules.policies),
            points: exceptions::points(plugins),
            waking_classes: plugins
                .iter()
                .flat_map(|plugin| plugin.manifest().wakes.clone())
                .collect(),
        };
        let triggers = Wanted::by(rules, &agent.options);
        let needs = Needs { hooks, triggers, has_policy: !rules.policies.is_empty() };
        let earlier = self.needs.replace(needs).map(|needs| needs.triggers).unwrap_or_default();
        let watch = |triggers: Wanted| {
            let told = jvm.attached(|env| triggers.switch(jvm, env));
            told.inspect_err(|error| notice(format_args!("cannot change the triggers: {error}")))
                .ok();
        };

        // The samples so far go to the sinks that they were taken for.
        samples::stop();
        if triggers == Wanted::default() && earlier != triggers {
            watch(triggers);
        }
        self.tell(agent, jvm);
        agent.pipeline.install(prepared);
        if triggers != Wanted::default() {
            watch(triggers);
        }
    }

    pub(crate) fn serve(&mut self, agent: &Agent, jvm: &'static Jvm, reader: Reader) {
        *match reader {
            Reader::Api => &mut self.serves_api,
            Reader::Dumps => &mut self.serves_dumps,
        } = true;
        match self.needs {
            Some(_) => self.tell(agent, jvm),
            None => self.apply_no_rules(agent, jvm),
        }
    }

    pub(crate) fn serves_dumps(&self) -> bool {
        self.serves_dumps
    }

    /// Watches for nothing but what the Java API needs.
    pub(crate) fn clear(&mut self, agent: &Agent, jvm: &'static Jvm) {
        self.serves_dumps = false;
        if self.needs.is_some() {
            self.apply_no_rules(agent, jvm);
        }
    }

    fn apply_no_rules(&mut self, agent: &Agent, jvm: &'static Jvm) {
        let plugins = agent.catalog().lock().load(&Rules::default()).plugins;
        if let Ok(prepared) = agent.pipeline.prepare(Rules::default(), plugins) {
            self.apply(agent, jvm, prepared);
        }
    }

    fn tell(&mut self, agent: &Agent, jvm: &'static Jvm) {
        let has_readers = self.serves_api || self.serves_dumps;
        let wanted = self.needs.as_ref().filter(|needs| needs.has_policy || has_readers);
        let wanted = wanted.map(|needs| needs.hooks.clone());
        if self.told != wanted {
            let change = |env: Env<'_>| match &wanted {
                Some(hooks) => {
                    stackglot_jvm::events::install_hooks(jvm, env, &hooks.points, hooks.switches)
                }
                None => stackglot_jvm::events::disable_hooks(jvm, env),
            };
            match jvm.attached(change).flatten() {
                Ok(()) => self.told = wanted,
                Err(error) => {
                    notice(format_args!("cannot hook exceptions: {error}"));
                    // Classes may be watched all the same, which a later change has to undo.
                    self.told = Some(Hooks::default());
                }
            }
        }
        agent.pipeline.set_has_readers(has_readers);
    }
}
