//! The thread that reads the policy file and the plugins, at start-up and whenever they change.

use crate::agent::Agent;
use crate::watch::WATCH;
use parking_lot::Mutex;
use stackglot_jvm::Jvm;
use stackglot_model::{notice, routine};
use stackglot_pipeline::Prepared;
use stackglot_policy::{Error, Place, PolicyFile, Stopper, Watcher};
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, SendError, sync_channel};
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

/// Compiling a plugin needs a deep stack.
const STACK: usize = 8 << 20;
/// How long the application waits for its first rules. Later than that, they apply as a reload does.
const START_TIMEOUT: Duration = Duration::from_secs(10);

/// Of the policy file in force. Held while that changes.
pub(crate) static FOLLOWER: Mutex<Option<Follower>> = Mutex::new(None);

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
        self.arrived.unwrap_or_else(|| self.coming.recv_timeout(START_TIMEOUT).ok().flatten())
    }
}

/// The thread that follows one policy file, until this is dropped. Its rules stay in force.
pub(crate) struct Follower {
    pub(crate) path: PathBuf,
    stopper: Stopper,
    thread: Option<JoinHandle<Option<PolicyFile>>>,
}

/// A file that is no longer followed, and its last good rules.
pub(crate) struct Paused(PathBuf, Option<PolicyFile>);

impl Follower {
    fn pause(mut self) -> Paused {
        self.stopper.stop();
        Paused(self.path.clone(), self.thread.take().and_then(|thread| thread.join().ok()?))
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.stopper.stop();
        self.thread.take().map(JoinHandle::join);
    }
}

/// For the file that the JVM starts with.
pub(crate) fn start(
    agent: &'static Agent,
    path: PathBuf,
) -> std::io::Result<(Follower, FirstRules)> {
    let (sender, coming) = sync_channel(0);
    let follower = Control::new(agent, path).follow(move |control| {
        let first = control.reload(true).map(|(prepared, _)| prepared);
        sender.send(first).err().and_then(|SendError(too_late)| too_late)
    })?;
    Ok((follower, FirstRules { coming, arrived: None }))
}

/// Puts another file into force, and gives back the one before. If it is bad, nothing changes.
pub(crate) fn switch_to(
    agent: &'static Agent,
    jvm: &'static Jvm,
    follower: &mut Option<Follower>,
    path: PathBuf,
) -> anyhow::Result<Option<Paused>> {
    let mut control = Control::new(agent, path);
    let file = PolicyFile::read(&control.path, &agent.options)?;
    let prepared = control.prepare(&file)?;
    let earlier = follower.take().map(Follower::pause);
    control.accept(file);
    control.watch_plugins();
    WATCH.lock().apply(agent, jvm, prepared);
    *follower = Some(control.follow(|_| None)?);
    Ok(earlier)
}

/// Follows a file again, from its last good rules if it is bad now.
pub(crate) fn resume(
    agent: &'static Agent,
    jvm: &'static Jvm,
    Paused(path, good): Paused,
) -> std::io::Result<Follower> {
    let mut control = Control { good, ..Control::new(agent, path) };
    if let Some((prepared, _)) = control.reload(true) {
        WATCH.lock().apply(agent, jvm, prepared);
    }
    control.follow(|_| None)
}

/// A thread that can load plugins.
pub(crate) fn thread(name: &str) -> Builder {
    Builder::new().name(name.into()).stack_size(STACK)
}

struct Control {
    agent: &'static Agent,
    path: PathBuf,
    watcher: Watcher,
    /// The file whose rules are in force.
    good: Option<PolicyFile>,
    /// A later one that is valid but does not fit the plugins. A new plugin may change that.
    waiting: Option<PolicyFile>,
    warnings: Vec<String>,
}

impl Control {
    fn new(agent: &'static Agent, path: PathBuf) -> Self {
        let watcher = Watcher::new(Some(&path));
        Self { agent, path, watcher, good: None, waiting: None, warnings: Vec::new() }
    }

    /// `first` runs on the new thread, and may give rules to put into force.
    fn follow(
        mut self,
        first: impl FnOnce(&mut Self) -> Option<Prepared> + Send + 'static,
    ) -> std::io::Result<Follower> {
        let (agent, path, stopper) = (self.agent, self.path.clone(), self.watcher.stopper());
        let run = move || {
            let (first, jvm) = (first(&mut self), *agent.jvm.wait());
            first.into_iter().for_each(|prepared| WATCH.lock().apply(agent, jvm, prepared));
            while let Some(change) = self.watcher.wait() {
                if let Some((prepared, is_new_file)) = self.reload(change.policy) {
                    let count = prepared.rules.policies.len();
                    WATCH.lock().apply(agent, jvm, prepared);
                    self.announce(is_new_file, count);
                }
            }
            self.good
        };
        Ok(Follower { path, stopper, thread: Some(thread("stackglot-watch").spawn(run)?) })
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
        let loaded = self.agent.catalog().lock().load(&file.rules);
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
