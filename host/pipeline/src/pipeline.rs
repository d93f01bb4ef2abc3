//! Puts rule sets into force, wakes plugins, and winds everything down at exit.

use crate::class_path::ClassPath;
use crate::contexts::Contexts;
use crate::counts::{Counts, Tally};
use crate::gate::{Decisions, Gate, Ledger, Limiter, Overlaps};
use crate::published::Published;
use crate::queue::Queue;
use crate::rule_set::RuleSet;
use crate::worker::{Setup, Shared, SinkCommand, Worker};
use arc_swap::{ArcSwapOption, Guard};
use foldhash::HashMap;
use parking_lot::Mutex;
use serde::Serialize;
use stackglot_model::{Trigger, notice};
use stackglot_policy::{Format, Policy, Rules, Trace};
use stackglot_resolve::{Application, LocalsSettings, Plugin, Resolver};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// The most policy names whose counts are kept. Past it, those no longer in the file are forgotten.
const MAX_COUNTED_POLICIES: usize = 4096;
/// The most strata that are remembered. A later one wakes no plugin.
const MAX_STRATA: usize = 64;
/// Compiling a plugin needs a deep stack.
const WORKER_STACK: usize = 8 << 20;
/// At exit: how long a sink may block, how long closing them all may take, and how long the queue may.
const SINK_TIMEOUT: Duration = Duration::from_secs(2);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);
const EXIT_TIMEOUT: Duration = Duration::from_secs(20);

/// Rules and plugins that have been checked against each other, but are not yet in force.
pub struct Prepared {
    /// The rules.
    pub rules: Arc<Rules>,
    gates: Arc<[Gate]>,
    /// The plugins, awake or not.
    pub plugins: Vec<Arc<dyn Plugin>>,
}

/// How a policy is doing, or did.
#[derive(Serialize)]
pub struct PolicyStatus {
    on: Trigger,
    /// It is still in force.
    live: bool,
    /// It is in force, and has a sink.
    #[serde(skip)]
    pub writes: bool,
    /// Its counts so far.
    #[serde(flatten)]
    pub tally: Tally,
}

/// How a plugin is doing.
#[derive(Serialize)]
pub struct PluginStatus {
    awake: bool,
    calls: u64,
    set_aside: bool,
}

/// Everything between the triggers and the sinks.
pub struct Pipeline<M> {
    published: ArcSwapOption<Published<M>>,
    shared: Arc<Shared>,
    /// The frames that the application has pushed.
    pub contexts: Arc<Contexts>,
    is_recording: bool,
    locals: LocalsSettings,
    /// Never held across a call to a plugin or the JVM.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    installed: Option<Prepared>,
    /// The classes that wake some plugin, and whether each has been loaded.
    waking_classes: HashMap<String, bool>,
    /// The default strata of the source maps that have been loaded.
    strata: Vec<String>,
    counts: BTreeMap<Arc<str>, (Trigger, Arc<Counts>)>,
    /// The Java API and dumps need plugins, with or without a policy.
    has_readers: bool,
    is_closed: bool,
}

impl State {
    fn is_awake(&self, plugin: &dyn Plugin) -> bool {
        let (wakes, strata) = (&plugin.manifest().wakes, &plugin.manifest().owns.strata);
        plugin.manifest().never_sleeps()
            || self.strata.iter().any(|stratum| strata.matches(stratum))
            || wakes.iter().any(|class| self.waking_classes.get(class) == Some(&true))
    }
}

/// For each policy that cannot use its decider: its name, and why.
pub fn check_deciders(rules: &Rules, plugins: &[Arc<dyn Plugin>]) -> Vec<(String, String)> {
    let fault = |policy: &Policy| {
        Some((policy.name.to_string(), Decisions::new(policy.decide.as_ref()?, plugins).err()?))
    };
    rules.policies.iter().filter_map(fault).collect()
}

impl<M: Default> Pipeline<M> {
    /// Starts the worker, with no rules.
    pub fn start(setup: &Setup) -> std::io::Result<Self> {
        crate::process::note_start();
        let shared = Arc::new(Shared {
            queue: Arc::new(Queue::new()),
            current: ArcSwapOption::empty(),
            installed: Mutex::default(),
            class_path: Arc::new(ClassPath::new(setup.launch)),
            is_writing: AtomicBool::new(false),
            commands: Mutex::default(),
        });
        let worker = Worker::new(shared.clone(), setup);
        let thread =
            std::thread::Builder::new().name("stackglot-work".into()).stack_size(WORKER_STACK);
        shared.queue.set_worker(thread.spawn(|| worker.run())?.thread().clone());
        let is_recording = setup.record_dir.is_some();
        Ok(Self {
            published: ArcSwapOption::empty(),
            shared,
            contexts: Arc::default(),
            is_recording,
            locals: setup.locals,
            state: Mutex::default(),
        })
    }

    /// Whether to keep a rule set in force even if it has no policy.
    pub fn set_has_readers(&self, has_readers: bool) {
        let mut state = self.state.lock();
        if std::mem::replace(&mut state.has_readers, has_readers) != has_readers {
            self.publish(&state);
        }
    }

    /// The rule set in force, if anything needs one.
    #[inline]
    pub fn current(&self) -> Guard<Option<Arc<Published<M>>>> {
        self.published.load()
    }

    /// Starts the deciders, and from now on notes the classes that wake these plugins. A policy
    /// keeps its counts, and the state of a rate or decider that has not changed.
    ///
    /// The error is a policy's name, and why it cannot use its decider.
    pub fn prepare(
        &self,
        rules: Rules,
        plugins: Vec<Arc<dyn Plugin>>,
    ) -> Result<Prepared, (String, String)> {
        let earlier = self.state.lock().installed.as_ref().map(|installed| installed.gates.clone());
        // The finest comes first, as it takes every event that a wider one does.
        let mut policies = Vec::from_iter(&rules.policies);
        policies.sort_by_key(|policy| policy.spacing);
        let gate = |(index, &policy): (usize, &&Policy)| {
            let overlaps = Overlaps::of(policy, &policies[..index]);
            let earlier = earlier
                .iter()
                .flat_map(|gates| gates.iter())
                .find(|g| g.policy.name == policy.name);
            let decisions = policy.decide.as_ref().map(|settings| {
                let is_unchanged = |decisions: &Arc<Decisions>| {
                    decisions.settings == *settings
                        && plugins.iter().any(|p| Arc::ptr_eq(p, &decisions.plugin))
                };
                let kept = earlier.and_then(|gate| gate.decisions.clone()).filter(is_unchanged);
                kept.map_or_else(|| Decisions::new(settings, &plugins).map(Arc::new), Ok)
            });
            let limiter = policy.rate.map(|rate| {
                let kept =
                    earlier.and_then(|gate| gate.limiter.clone()).filter(|kept| kept.rate == rate);
                kept.unwrap_or_else(|| Arc::new(Limiter::new(rate)))
            });
            let counts = self.state.lock().counts.get(&policy.name).map(|(_, it)| it.clone());
            let decisions = decisions.transpose().map_err(|why| (policy.name.to_string(), why))?;
            // Its sites hold leases, and records of one trigger and view.
            let has_same_sites = |gate: &&Gate| {
                gate.decisions.as_ref().map(Arc::as_ptr) == decisions.as_ref().map(Arc::as_ptr)
                    && gate.overlaps == overlaps
                    && (gate.policy.on, gate.policy.frames, gate.policy.depth, gate.policy.rate)
                        == (policy.on, policy.frames, policy.depth, policy.rate)
            };
            let ledger = earlier.filter(has_same_sites).map(|gate| gate.ledger.clone());
            let mut formats =
                policy.to.iter().filter_map(|name| Some(rules.sinks.get(name)?.format));
            Ok::<_, (String, String)>(Gate {
                ledger: ledger.unwrap_or_else(|| Arc::new(Ledger::new(self.shared.queue.clone()))),
                shows_causes: formats.any(|format| match format {
                    Format::Summary => policy.on == Trigger::Error,
                    format => !format.aggregates() || format == Format::Jfr,
                }),
                overlaps,
                decisions,
                limiter,
                counts: counts.unwrap_or_default(),
                policy: policy.clone(),
                finest: rules.finest(policy.on).unwrap_or_default(),
            })
        };
        let gates = policies.iter().enumerate().map(gate).collect::<Result<_, _>>()?;

        let mut state = self.state.lock();
        for class in plugins.iter().flat_map(|plugin| &plugin.manifest().wakes) {
            state.waking_classes.entry(class.clone()).or_default();
        }
        Ok(Prepared { rules: Arc::new(rules), gates, plugins })
    }

    /// Puts the rules into force, at once and whole.
    pub fn install(&self, prepared: Prepared) {
        let mut state = self.state.lock();
        if state.counts.len() > MAX_COUNTED_POLICIES {
            state.counts.clear();
        }
        state.counts.extend(
            prepared
                .gates
                .iter()
                .map(|gate| (gate.policy.name.clone(), (gate.policy.on, gate.counts.clone()))),
        );
        let wakes = || prepared.plugins.iter().flat_map(|plugin| &plugin.manifest().wakes);
        state.waking_classes.retain(|class, _| wakes().any(|wanted| wanted == class));
        self.shared.installed.lock().push((prepared.rules.clone(), prepared.gates.clone()));
        let replaced = state.installed.replace(prepared);
        let published = self.publish(&state);
        // Freeing a plugin is slow, and class loading waits for this lock.
        drop(state);
        drop((replaced, published));
    }

    /// Wakes the plugins that wait for this class, before any of its code can run. Says whether any did.
    pub fn class_loaded(&self, name: &str) -> bool {
        let mut state = self.state.lock();
        let is_new = state
            .waking_classes
            .get_mut(name)
            .is_some_and(|is_loaded| !std::mem::replace(is_loaded, true));
        if is_new {
            self.publish(&state);
        }
        is_new
    }

    /// The same for the plugins that own classes of this stratum.
    pub fn stratum_loaded(&self, stratum: &str) -> bool {
        let mut state = self.state.lock();
        let is_new =
            state.strata.len() < MAX_STRATA && !state.strata.iter().any(|known| known == stratum);
        if is_new {
            state.strata.push(stratum.to_owned());
            self.publish(&state);
        }
        is_new
    }

    /// Gives back what was published before.
    fn publish(&self, state: &State) -> Option<Arc<Published<M>>> {
        let installed = state
            .installed
            .as_ref()
            .filter(|i| (!i.gates.is_empty() || state.has_readers) && !state.is_closed);
        let current = installed.map(|Prepared { rules, gates, plugins }| {
            let awake = plugins.iter().filter(|plugin| state.is_awake(&***plugin));
            let mut awake = Resolver::new(awake.cloned(), self.locals);
            awake.application =
                Application::new(rules.app.clone(), self.shared.class_path.clone(), plugins);
            advise(rules, &awake);
            let earlier =
                self.shared.current.load().as_ref().map(|current| current.resolver.clone());
            let resolver = earlier.filter(|earlier| earlier.is_same(&awake));
            let (resolver, contexts) =
                (resolver.unwrap_or_else(|| Arc::new(awake)), self.contexts.clone());
            Arc::new(RuleSet::new(
                rules.clone(),
                gates.clone(),
                resolver,
                contexts,
                self.is_recording,
            ))
        });
        if !state.is_closed {
            self.shared.current.store(current.clone());
        }
        let queue = self.shared.queue.clone();
        queue.wake_worker();
        self.published
            .swap(current.map(|rules| Arc::new(Published { rules, memory: M::default(), queue })))
    }

    /// How each policy that has counts is doing.
    pub fn policies(&self) -> BTreeMap<Arc<str>, PolicyStatus> {
        let state = self.state.lock();
        let status = |(name, (on, counts)): (&Arc<str>, &(Trigger, Arc<Counts>))| {
            let mut gates = state.installed.iter().flat_map(|installed| installed.gates.iter());
            let gate = gates.find(|gate| gate.policy.name == *name);
            let writes = gate.is_some_and(|gate| !gate.policy.to.is_empty());
            (
                name.clone(),
                PolicyStatus { on: *on, live: gate.is_some(), writes, tally: counts.tally() },
            )
        };
        state.counts.iter().map(status).collect()
    }

    /// Whether a plugin that is awake owns classes by their source maps.
    pub fn wants_source_maps(&self) -> bool {
        let current = self.shared.current.load();
        current
            .iter()
            .flat_map(|current| &current.resolver.guests)
            .any(|guest| !guest.manifest().owns.strata.is_empty())
    }

    /// How each plugin is doing.
    pub fn plugins(&self) -> BTreeMap<String, PluginStatus> {
        let state = self.state.lock();
        let status = |plugin: &Arc<dyn Plugin>| {
            let (awake, calls, set_aside) =
                (state.is_awake(&**plugin), plugin.calls(), plugin.is_set_aside());
            (plugin.manifest().name.clone(), PluginStatus { awake, calls, set_aside })
        };
        state.installed.iter().flat_map(|installed| &installed.plugins).map(status).collect()
    }

    /// Stops taking events, waits while the worker makes progress, and gives the final counts.
    /// Whatever is not written by then counts as dropped.
    pub fn close(&self) -> BTreeMap<Arc<str>, PolicyStatus> {
        let mut state = self.state.lock();
        state.is_closed = true;
        self.publish(&state);
        drop(state);

        let (is_late, mut lost) = (self.wait_for_worker() > EXIT_TIMEOUT, 0);
        while let Some((job, _)) = self.shared.queue.pop() {
            job.drop_claims();
            lost += 1;
        }
        self.run_command(SinkCommand::Close);
        let mut policies = self.policies();
        for PolicyStatus { tally, .. } in policies.values_mut() {
            lost += tally.under_way();
            tally.dropped += tally.under_way();
        }
        if is_late && lost > 0 {
            notice(format_args!("the JVM's exit could not wait for {lost} of the captures"));
        }
        policies
    }

    /// Writes what has been captured and closes every file, after the last policy has been taken away.
    pub fn close_sinks(&self) {
        self.wait_for_worker();
        self.run_command(SinkCommand::Close);
    }

    /// Writes what has been captured so far, as the process may be about to die.
    pub fn write_all(&self) {
        self.run_command(SinkCommand::WriteAll);
    }

    fn run_command(&self, command: SinkCommand) {
        let (sender, done) = std::sync::mpsc::channel();
        self.shared.commands.lock().push((command, sender));
        self.shared.queue.wake_worker();
        let is_stuck = self.shared.is_writing.load(Ordering::Relaxed);
        done.recv_timeout(if is_stuck { SINK_TIMEOUT } else { CLOSE_TIMEOUT }).ok();
    }

    /// Returns how long it has waited.
    fn wait_for_worker(&self) -> Duration {
        let (queue, start) = (&self.shared.queue, Instant::now());
        let (mut left, mut last_progress) = (queue.bytes(), start);
        while left > 0 || self.policies().values().any(|policy| policy.tally.under_way() > 0) {
            if last_progress.elapsed() > SINK_TIMEOUT || start.elapsed() > EXIT_TIMEOUT {
                break;
            }
            queue.wake_worker();
            std::thread::sleep(Duration::from_micros(500));
            // Only a sink's time counts. A step can be long: the worker may be compiling a plugin.
            let is_in_a_step = left > 0 && !self.shared.is_writing.load(Ordering::Relaxed);
            if std::mem::replace(&mut left, queue.bytes()) != left || is_in_a_step {
                last_progress = Instant::now();
            }
        }
        start.elapsed()
    }
}

/// Passes on what each plugin has to say under `trace = "fast"`, once.
fn advise(rules: &Rules, awake: &Resolver) {
    static ADVISED: Mutex<Vec<Arc<str>>> = Mutex::new(Vec::new());
    let is_fast = rules.policies.iter().any(|policy| policy.trace == Some(Trace::Fast));
    for guest in awake.guests.iter().filter(|_| is_fast) {
        let mut advised = ADVISED.lock();
        if let Some(advice) = &guest.manifest().fast_advice
            && !advised.contains(&guest.name)
        {
            advised.push(guest.name.clone());
            stackglot_model::routine(format_args!("plugin `{}`: {advice}", guest.name));
        }
    }
}
