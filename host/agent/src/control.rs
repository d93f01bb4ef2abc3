//! The thread that reads the policy file and the plugins, at start-up and whenever they change.

use crate::agent::Agent;
use crate::bundled::BUNDLED;
use stackglot_formats::{notice, routine};
use stackglot_pipeline::Prepared;
use stackglot_policy::{Error, Place, PolicyFile, Rules, Watcher};
use stackglot_sandbox::Catalog;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, SendError, sync_channel};
use std::thread::Builder;
use std::time::Duration;

/// Compiling a plugin needs a deep stack.
const STACK: usize = 8 << 20;
/// How long the application waits for its first rules. Later than that, they apply as a reload does.
const START_PATIENCE: Duration = Duration::from_secs(10);

/// The rules that the JVM starts with, which may still be on their way.
pub(crate) struct FirstRules {
    coming: Receiver<Option<Prepared>>,
    arrived: Option<Option<Prepared>>,
}

impl FirstRules {
    /// Waits for them, however long that takes.
    pub(crate) fn are_good(&mut self) -> bool {
        self.arrived.get_or_insert_with(|| self.coming.recv().ok().flatten()).is_some()
    }

    pub(crate) fn take(self) -> Option<Prepared> {
        self.arrived.unwrap_or_else(|| self.coming.recv_timeout(START_PATIENCE).ok().flatten())
    }
}

pub(crate) fn start(agent: &'static Agent, path: PathBuf) -> std::io::Result<FirstRules> {
    let (sender, coming) = sync_channel(0);
    let run = move || {
        let mut control = Control::new(agent, path);
        let first = control.reload(true).map(|(prepared, _)| prepared);
        let too_late = sender.send(first).err().and_then(|SendError(first)| first);
        let jvm = *agent.jvm.wait();
        too_late.into_iter().for_each(|prepared| agent.apply(jvm, prepared));
        loop {
            let change = control.watcher.wait();
            if let Some((prepared, is_new_file)) = control.reload(change.policy) {
                let count = prepared.policies().len();
                agent.apply(jvm, prepared);
                control.announce(is_new_file, count);
            }
        }
    };
    thread().spawn(run)?;
    Ok(FirstRules { coming, arrived: None })
}

/// A thread that can load plugins.
pub(crate) fn thread() -> Builder {
    Builder::new().name("stackglot-watch".into()).stack_size(STACK)
}

/// The plugins alone, for a JVM that has no good policy file.
pub(crate) fn no_rules(agent: &Agent) -> Option<Prepared> {
    let plugins =
        Catalog::new(BUNDLED, agent.options.plugins.clone()).load(&Rules::default()).plugins;
    agent.pipeline.prepare(Rules::default(), plugins).ok()
}

struct Control {
    agent: &'static Agent,
    path: PathBuf,
    watcher: Watcher,
    catalog: Catalog,
    /// The file whose rules are in force.
    good: Option<PolicyFile>,
    /// A later one that is valid but does not fit the plugins. A new plugin may change that.
    waiting: Option<PolicyFile>,
    warnings: Vec<String>,
}

impl Control {
    fn new(agent: &'static Agent, path: PathBuf) -> Self {
        let watcher = Watcher::new(Some(&path));
        let catalog = Catalog::new(BUNDLED, agent.options.plugins.clone());
        Self { agent, path, watcher, catalog, good: None, waiting: None, warnings: Vec::new() }
    }

    /// The rules to put into force, if any, and whether they come from a new file.
    fn reload(&mut self, has_policy_changed: bool) -> Option<(Prepared, bool)> {
        if has_policy_changed {
            let read = PolicyFile::read(&self.path, &self.agent.options);
            // What was read during another save is unreliable, and that save will be reported.
            if self.good.is_none() || !self.watcher.policy_changed_again() {
                self.waiting = read.inspect_err(|error| self.refuse(error)).ok();
            }
        }
        self.watch_plugins();
        if let Some(file) = self.waiting.take() {
            match self.prepare(&file) {
                Ok(prepared) => {
                    self.accept(file);
                    return Some((prepared, true));
                }
                Err(error) => {
                    self.refuse(&error);
                    self.waiting = Some(file);
                }
            }
        }
        // The plugins may have changed under the last good rules.
        let file = self.good.take()?;
        let prepared = self.prepare(&file);
        self.good = Some(file);
        Some((prepared.inspect_err(|error| self.refuse(error)).ok()?, false))
    }

    fn watch_plugins(&mut self) {
        let folders =
            self.good.iter().chain(&self.waiting).flat_map(|file| &file.rules.plugin_dirs);
        let mut paths: Vec<PathBuf> = folders.chain(&self.agent.options.plugins).cloned().collect();
        paths.sort();
        paths.dedup();
        self.watcher.watch_plugins(&paths);
    }

    fn prepare(&mut self, file: &PolicyFile) -> Result<Prepared, Error> {
        let loaded = self.catalog.load(&file.rules);
        if let Some((plugin, why)) = loaded.rejected.into_iter().next() {
            return Err(file.error_at(Place::Plugin(plugin), &why));
        }
        let prepared = self.agent.pipeline.prepare(file.rules.clone(), loaded.plugins);
        prepared.map_err(|(policy, why)| file.error_at(Place::Decide(policy), &why))
    }

    fn accept(&mut self, file: PolicyFile) {
        let warnings: Vec<String> = file.warnings.iter().map(Error::to_string).collect();
        warnings.iter().filter(|warning| !self.warnings.contains(warning)).for_each(notice);
        self.warnings = warnings;
        self.good = Some(file);
        self.agent.reloads.lock().last_error = None;
    }

    /// Says so once, however often the same fault is met again.
    fn refuse(&self, error: &Error) {
        let error = error.to_string();
        if self.agent.reloads.lock().last_error.replace(error.clone()).as_ref() == Some(&error) {
            return;
        }
        let outcome = match &self.good {
            Some(_) => "the last good rules stay in force",
            None if self.agent.options.strict => "strict=true, so the JVM does not start",
            None => "nothing is captured until the file is fixed",
        };
        notice(format_args!("{error}\n{outcome}"));
    }

    fn announce(&self, is_new_file: bool, policies: usize) {
        if is_new_file {
            self.agent.reloads.lock().reloads += 1;
            let noun = if policies == 1 { "policy" } else { "policies" };
            routine(format_args!("reloaded {}: {policies} {noun}", self.path.display()));
        }
    }
}
