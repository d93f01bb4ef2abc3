//! Chooses, for each name, the plugin that a set of rules asks for.
//!
//! Every load reads the folders afresh. What it remembers of earlier loads it holds weakly, so rules
//! that are tried and refused disturb nothing, and a plugin is freed with its last user.

use crate::code::Code;
use crate::compiler;
use crate::instance::NotStarted;
use crate::plugin::{Sandboxed, rejection};
use crate::registration::{self, Registration};
use stackglot_model::notice;
use stackglot_policy::{PluginSettings, Rules};
use stackglot_resolve::{Plugin, labels_plan};
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::SystemTime;

/// The most plugin files that are read.
const MAX_FILES: usize = 64;
const OLD_ONE_STAYS: &str = "; the version that was loaded before stays in use";

/// The plugins that are bundled, named on the command line, or in the policy's folders.
pub struct Catalog {
    bundled: Vec<Result<Arc<Code>, String>>,
    extra_files: Vec<PathBuf>,
    /// Every plugin that was handed out and may still be in use, latest last.
    chosen: Vec<(Option<PathBuf>, Weak<Sandboxed>)>,
    /// What the last load tried, so that a broken file is not compiled again.
    tried: Vec<Arc<Sandboxed>>,
    reported: Vec<Problem>,
}

/// The outcome of [`Catalog::load`].
pub struct Loaded {
    /// In order of name.
    pub plugins: Vec<Arc<dyn Plugin>>,
    /// Each plugin whose `[plugin.NAME]` table is wrong, and why.
    pub rejected: Vec<(String, String)>,
}

#[derive(PartialEq)]
struct Problem {
    /// The `[plugin.NAME]` table that has to do with it.
    table: Option<String>,
    message: String,
    /// A file that is written again, and is still bad, is reported again.
    modified: Option<SystemTime>,
}

/// Code that could serve under its name.
struct Candidate {
    code: Arc<Code>,
    /// `None` for a bundled plugin.
    file: Option<PathBuf>,
    /// The file used to hold this code, which serves only if what it holds now cannot.
    former: bool,
}

impl Catalog {
    /// `extra_files` count as listed in the policy file, but get no grant without a table there.
    pub fn new(bundled: &'static [&'static [u8]], extra_files: Vec<PathBuf>) -> Self {
        let bundled = bundled.iter().map(|bytes| Code::new(Cow::Borrowed(bytes)).map(Arc::new));
        Self {
            bundled: bundled.collect(),
            extra_files,
            chosen: Vec::new(),
            tried: Vec::new(),
            reported: Vec::new(),
        }
    }

    /// Reads the plugin files and reports new problems with them. A plugin whose bytes and settings
    /// are unchanged is the same `Arc` as before. This may compile, so call it on an agent thread.
    pub fn load(&mut self, rules: &Rules) -> Loaded {
        let (loaded, problems) = self.resolve(rules, false);
        for problem in problems.iter().filter(|problem| !self.reported.contains(problem)) {
            notice(&problem.message);
        }
        self.reported = problems;
        loaded
    }

    /// Starts the user's plugins, asleep or not, and the bundled ones that `rules` configure or
    /// decide with. Returns every problem, with the name of its `[plugin.NAME]` table if it has one.
    pub fn check(&mut self, rules: &Rules) -> Vec<(Option<String>, String)> {
        let (loaded, problems) = self.resolve(rules, true);
        let rejected = loaded.rejected.into_iter().map(|(name, why)| (Some(name), why));
        let all = rejected.chain(problems.iter().map(|p| (p.table.clone(), p.message.clone())));
        let all = all.collect();
        self.reported = problems;
        all
    }

    fn resolve(&mut self, rules: &Rules, wake_all: bool) -> (Loaded, Vec<Problem>) {
        self.chosen.retain(|(file, plugin)| {
            plugin.strong_count() > 0 && file.as_ref().is_none_or(|file| file.exists())
        });
        let earlier = self.chosen.iter().rev();
        let mut round = Loader {
            catalog: self,
            earlier: earlier.filter_map(|(file, p)| Some((file.clone(), p.upgrade()?))).collect(),
            rules,
            wake_all,
            tried: Vec::new(),
            problems: Vec::new(),
            rejected: Vec::new(),
        };
        let candidates = round.candidates();
        round.report_stray_tables(&candidates);
        let chosen: Vec<_> =
            candidates.into_iter().filter_map(|(name, all)| round.choose(&name, all)).collect();
        let Loader { tried, problems, rejected, .. } = round;

        self.tried = tried;
        let mut plugins = Vec::<Arc<dyn Plugin>>::new();
        for (file, plugin) in chosen {
            let weak = Arc::downgrade(&plugin);
            self.chosen.retain(|(_, other)| !other.ptr_eq(&weak));
            if rejected.iter().all(|(name, _)| *name != plugin.manifest().name) {
                self.chosen.push((file, weak));
            }
            plugins.push(plugin);
        }
        (Loaded { plugins, rejected }, problems)
    }
}

/// One load.
struct Loader<'a> {
    catalog: &'a Catalog,
    /// Plugins of earlier loads that are still in use, latest first.
    earlier: Vec<(Option<PathBuf>, Arc<Sandboxed>)>,
    rules: &'a Rules,
    wake_all: bool,
    tried: Vec<Arc<Sandboxed>>,
    problems: Vec<Problem>,
    rejected: Vec<(String, String)>,
}

impl Loader<'_> {
    fn report(&mut self, name: Option<&str>, file: Option<&Path>, message: String) {
        let table = name.filter(|name| self.rules.plugins.contains_key(*name)).map(str::to_owned);
        let modified = file.and_then(|file| file.metadata().ok()?.modified().ok());
        self.problems.push(Problem { table, message, modified });
    }

    fn refuse(&mut self, candidate: &Candidate, why: &str) {
        let (name, file) = (&candidate.code.manifest.name, candidate.file.as_deref());
        self.report(
            Some(name),
            file,
            format!("{} is not loaded: {why}", registration::label(name, file)),
        );
    }

    fn known(&self) -> impl Iterator<Item = &Arc<Sandboxed>> {
        self.earlier.iter().map(|(_, plugin)| plugin).chain(&self.catalog.tried)
    }

    fn files(&mut self) -> Vec<PathBuf> {
        let mut files = self.catalog.extra_files.clone();
        if !files.is_empty() || !self.rules.plugin_dirs.is_empty() {
            // If this fails, a plugin that has to be compiled says so.
            let _ = compiler::prepare();
        }
        for folder in &self.rules.plugin_dirs {
            match stackglot_policy::plugin_files(folder) {
                Ok(found) => files.extend(found),
                Err(error) => {
                    let folder = folder.display();
                    self.report(
                        None,
                        None,
                        format!("cannot read the plugin folder {folder}: {error}"),
                    );
                }
            }
        }
        let mut seen = BTreeSet::new();
        files.retain(|file| seen.insert(file.clone()));
        // The order settles which file gets a name, and which are past the limit: newcomers go last.
        let in_use = |file: &PathBuf| self.earlier.iter().any(|(f, _)| f.as_ref() == Some(file));
        files.sort_by_key(|file| (!self.catalog.extra_files.contains(file), !in_use(file)));
        if let Some(first) = files.get(MAX_FILES).map(|file| file.display()) {
            let limit = format!("there are more than {MAX_FILES} plugin files");
            self.report(None, None, format!("{limit}: {first} and later ones are not loaded"));
            files.truncate(MAX_FILES);
        }
        files
    }

    /// For each name, best first.
    fn candidates(&mut self) -> BTreeMap<String, Vec<Candidate>> {
        let mut all = Vec::new();
        for file in self.files() {
            let now = crate::read_file(&file).and_then(|bytes| self.code(bytes));
            let before = (self.earlier.iter())
                .find(|(f, plugin)| f.as_ref() == Some(&file) && !plugin.is_broken())
                .map(|(_, plugin)| Arc::clone(&plugin.code));
            let before = before.filter(|before| match &now {
                Ok(now) => !Arc::ptr_eq(now, before) && now.manifest.name == before.manifest.name,
                Err(_) => true,
            });
            match now {
                Ok(code) => all.push(Candidate { code, file: Some(file.clone()), former: false }),
                Err(why) => {
                    let end = if before.is_some() { OLD_ONE_STAYS } else { "" };
                    let message =
                        format!("the plugin file {} is not loaded: {why}{end}", file.display());
                    self.report(None, Some(&file), message);
                }
            }
            all.extend(before.map(|code| Candidate { code, file: Some(file), former: true }));
        }
        for code in &self.catalog.bundled {
            match code {
                Ok(code) => {
                    all.push(Candidate { code: Arc::clone(code), file: None, former: false })
                }
                Err(why) => {
                    self.report(None, None, format!("a bundled plugin is not loaded: {why}"))
                }
            }
        }
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for candidate in all {
            by_name.entry(candidate.code.manifest.name.clone()).or_default().push(candidate);
        }
        by_name
    }

    fn code(&self, bytes: Vec<u8>) -> Result<Arc<Code>, String> {
        match self.known().map(|plugin| &plugin.code).find(|code| *code.bytes == *bytes) {
            Some(code) => Ok(Arc::clone(code)),
            None => Code::new(Cow::Owned(bytes)).map(Arc::new),
        }
    }

    fn report_stray_tables(&mut self, candidates: &BTreeMap<String, Vec<Candidate>>) {
        for (name, settings) in &self.rules.plugins {
            if !settings.enabled || candidates.contains_key(name) {
                continue;
            }
            let distance = |other: &&String| strsim::osa_distance(&name.to_lowercase(), other);
            let fix =
                match candidates.keys().min_by_key(distance).filter(|near| distance(near) <= 2) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => "put its .wasm file in one of the `plugin_dirs`".to_owned(),
                };
            self.report(Some(name), None, format!("there is no plugin named `{name}`; {fix}"));
        }
    }

    /// Why the rules do not let this candidate run.
    fn objection(&self, candidate: &Candidate, shadows_bundled: bool) -> Option<String> {
        let name = &candidate.code.manifest.name;
        if let Some(table) = self.rules.plugins.get(name) {
            let pin = table.sha256.filter(|pin| pin != candidate.code.digest())?;
            let (found, pin) = (hex::encode(candidate.code.digest()), hex::encode(pin));
            return Some(format!("its sha256 is {found}, and the policy file expects {pin}"));
        }
        if candidate.file.as_ref().is_none_or(|file| self.catalog.extra_files.contains(file)) {
            None
        } else if shadows_bundled {
            Some(format!(
                "a bundled plugin has that name; to replace it, add a [plugin.{name}] table"
            ))
        } else if self.rules.refuse_unlisted_plugins {
            Some(format!(
                "`unlisted_plugins` is \"refuse\"; to load it, add a [plugin.{name}] table"
            ))
        } else {
            None
        }
    }

    /// The first candidate that the rules allow and that starts, as far as is known.
    fn choose(
        &mut self,
        name: &str,
        all: Vec<Candidate>,
    ) -> Option<(Option<PathBuf>, Arc<Sandboxed>)> {
        let settings = self.rules.plugins.get(name).cloned().unwrap_or_default();
        if !settings.enabled {
            return None;
        }
        let allowed = self.allowed(all);
        let mut failures = Vec::new();
        let mut winner = None;
        for (place, candidate) in allowed.iter().enumerate() {
            // A table that the user's plugin rejects is an error, not a reason to use another plugin.
            if !candidate.former && matches!(failures.last(), Some((_, _, NotStarted::Rejected(_))))
            {
                break;
            }
            let plugin = self.plugin(candidate, &settings);
            match self.try_start(candidate, &plugin) {
                Ok(()) => {
                    winner = Some((place, plugin));
                    break;
                }
                Err(failure) => failures.push((candidate, plugin, failure)),
            }
        }
        let Some((place, plugin)) = winner else {
            // It is handed out all the same, so that a policy which names it stays valid.
            let (candidate, plugin, failure) = failures.into_iter().next()?;
            match failure {
                NotStarted::Rejected(why) => {
                    self.rejected.push((
                        name.to_owned(),
                        format!("plugin `{name}` rejects its `config`: {why}"),
                    ));
                }
                NotStarted::Broken(why) => {
                    if let Some(message) = plugin.registration.set_aside(&why) {
                        self.report(Some(name), candidate.file.as_deref(), message);
                    }
                }
            }
            return Some((candidate.file.clone(), plugin));
        };
        let winner = &allowed[place];
        for (candidate, _, failure) in failures {
            let why = match failure {
                NotStarted::Rejected(why) => rejection(&why),
                NotStarted::Broken(why) => why,
            };
            self.refuse(
                candidate,
                &format!("{why}{}", if winner.former { OLD_ONE_STAYS } else { "" }),
            );
        }
        self.report_namesakes(winner, &allowed[place + 1..]);
        Some((winner.file.clone(), plugin))
    }

    fn allowed(&mut self, mut all: Vec<Candidate>) -> Vec<Candidate> {
        let has_bundled = all.iter().any(|candidate| candidate.file.is_none());
        let has_file = all.iter().any(|candidate| candidate.file.is_some());
        all.retain(|candidate| {
            let Some(why) = self.objection(candidate, has_bundled) else { return true };
            // A digest that is meant for a file says nothing against the bundled plugin or an old file.
            if !(candidate.former || candidate.file.is_none() && has_file) {
                self.refuse(candidate, &why);
            }
            false
        });
        all
    }

    fn report_namesakes(&mut self, winner: &Candidate, rest: &[Candidate]) {
        // A file from the command line is meant to override.
        let Some(file) = winner.file.as_ref().filter(|f| !self.catalog.extra_files.contains(f))
        else {
            return;
        };
        for other in rest.iter().filter(|other| other.file.is_some() && !other.former) {
            if other.code.bytes != winner.code.bytes {
                self.refuse(
                    other,
                    &format!("{} has the same name; remove one of them", file.display()),
                );
            }
        }
    }

    /// The plugin that already runs this code on these terms, or else a new one.
    fn plugin(&mut self, candidate: &Candidate, settings: &PluginSettings) -> Arc<Sandboxed> {
        let Candidate { code, file, .. } = candidate;
        let bundled_grants = || file.is_none().then(|| registration::needed_grants(&code.manifest));
        let grants = settings.allow.or_else(bundled_grants).unwrap_or_default();
        let same = self.known().find(|plugin| {
            let other = &plugin.registration;
            Arc::ptr_eq(&plugin.code, code) && other.settings == *settings && other.grants == grants
        });
        let plugin = same.cloned().unwrap_or_else(|| {
            let registration = Registration::new(
                Arc::clone(&code.manifest),
                file.as_deref(),
                settings.clone(),
                grants,
            );
            Arc::new(Sandboxed::new(Arc::clone(code), registration))
        });
        self.tried.push(Arc::clone(&plugin));
        plugin
    }

    /// Starts the plugin unless it can stay asleep.
    fn try_start(&self, candidate: &Candidate, plugin: &Arc<Sandboxed>) -> Result<(), NotStarted> {
        let (code, config) = (&candidate.code, &plugin.registration.settings.config);
        let (name, labels) = (&code.manifest.name, &code.manifest.labels);
        labels_plan(labels, config).map_err(NotStarted::Rejected)?;
        let deciders = self.rules.policies.iter().filter_map(|policy| policy.decide.as_ref());
        let uses: Vec<_> = deciders.filter(|decide| decide.plugin == *name).collect();
        let of_interest = candidate.file.is_some() || !config.is_empty();
        let succeeds_one_awake = self.earlier.iter().any(|(_, other)| {
            !Arc::ptr_eq(other, plugin) && other.manifest().name == *name && other.was_started()
        });
        let awake = self.wake_all || code.manifest.never_sleeps() || !labels.is_empty();
        if !(awake && of_interest || succeeds_one_awake || !uses.is_empty()) {
            return Ok(());
        }
        // A decider's table need not be whole: each policy lays its own `config` over it, and
        // `Plugin::decider` judges the sum.
        let partial = config.is_empty() || uses.iter().any(|decide| !decide.config.is_empty());
        match plugin.start() {
            Err(NotStarted::Rejected(_)) if partial && !code.is_language() => Ok(()),
            outcome => outcome.clone(),
        }
    }
}
