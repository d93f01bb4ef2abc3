//! From a file as it is written to rules that can run.

mod class;
mod plugin;
mod remote;
mod sink;
mod trigger;

use crate::error::{Fault, did_you_mean, fault};
use crate::paths::url_scheme;
use crate::placeholders::{self, Unfilled};
use crate::syntax::{self, At, List, NameOr, Table, Unlisted};
use crate::{Decide, Format, MAX_POLICIES, Options, Place, Policy, Rules, Sink, Trace};
use plugin::plugin_settings;
use stackglot_model::Patterns;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};

const DEFAULT_DEPTH: u32 = 1024;
const DEFAULT_TOP: u32 = 8;
/// The most items in a list, and the most labels, sinks or plugin tables.
const MAX_ITEMS: usize = 256;
/// The longest name, in bytes.
const MAX_NAME: usize = 128;
/// The longest pattern, path or label value, in bytes.
const MAX_TEXT: usize = 4096;
const STDERR: &str = "stderr";
const NOT_STDOUT: &str = "standard output belongs to the application; use a file, or \"stderr\"";

pub(crate) struct Validator<'a> {
    /// The policy file's absolute path, with its links not followed.
    path: &'a Path,
    options: &'a Options,
    pub(crate) places: HashMap<Place, Range<usize>>,
    pub(crate) warnings: Vec<Fault>,
}

impl<'a> Validator<'a> {
    pub(crate) fn new(path: &'a Path, options: &'a Options) -> Self {
        Self { path, options, places: HashMap::new(), warnings: Vec::new() }
    }

    pub(crate) fn rules(&mut self, document: syntax::Document) -> Result<Rules, Fault> {
        let sink_tables = named(document.sink, "sink")?;
        let mut sink_names: BTreeSet<&str> = sink_tables.keys().map(String::as_str).collect();
        sink_names.insert(STDERR);
        let mut policies = self.policies(document.policy, &sink_names)?;
        let labels = self.labels(named(document.labels, "label")?)?;

        let mut sinks = BTreeMap::new();
        for (policy, name) in policies.iter().flat_map(|it| it.to.iter().map(move |to| (it, to))) {
            let table = sink_tables.get(name);
            if !sinks.contains_key(name) {
                let sink = table.map(|table| self.sink(name, table, &labels)).transpose()?;
                sinks.insert(name.clone(), sink.unwrap_or_else(|| Sink::new(Format::Text, None)));
            }
            table.map_or(Ok(()), |table| sink::check_trigger(name, table, policy))?;
        }
        // A sink with no DSN is as if it were not named.
        sinks.retain(|_, sink| sink.remote.as_ref().is_none_or(|it| !it.endpoints.is_empty()));
        policies.iter_mut().for_each(|policy| policy.to.retain(|name| sinks.contains_key(name)));
        policies.retain(|policy| !policy.to.is_empty() || policy.trace.is_some());

        let mut plugins = BTreeMap::new();
        for (name, At { value: Table(table), span }) in named(document.plugin, "plugin")? {
            let name = plugin_name(&name, &span)?;
            if plugins.insert(name.clone(), plugin_settings(table)?).is_some() {
                return Err(fault(&span, format!("the plugin `{name}` has two tables; keep one")));
            }
            self.places.insert(Place::Plugin(name), span);
        }

        let folders = items(document.plugin_dirs, MAX_ITEMS, "folders")?;
        Ok(Rules {
            plugin_dirs: folders
                .iter()
                .map(|folder| self.path(folder))
                .collect::<Result<_, _>>()?,
            refuse_unlisted_plugins: document
                .unlisted_plugins
                .is_some_and(|word| word.0 == Unlisted::Refuse),
            app: document.app.filter(|names| !names.items.is_empty()).map(patterns).transpose()?,
            redact: document
                .redact
                .filter(|names| !names.items.is_empty())
                .map(patterns)
                .transpose()?,
            labels: labels.into(),
            policies,
            sinks,
            plugins,
        })
    }

    fn policies(
        &mut self,
        tables: Option<List<Table<syntax::Policy>>>,
        sinks: &BTreeSet<&str>,
    ) -> Result<Vec<Policy>, Fault> {
        let (mut names, mut policies) = (BTreeSet::new(), Vec::new());
        for At { value: Table(table), span } in items(tables, MAX_POLICIES, "policies")? {
            let name = &table.name;
            check_name(&name.value, &name.span, "policy")?;
            if !names.insert(name.value.clone()) {
                let message = format!("two policies are named `{}`; rename one", name.value);
                return Err(fault(&name.span, message));
            }
            let enabled = table.enabled.unwrap_or(true);
            let policy = self.policy(table, &span, sinks)?;
            policies.extend(enabled.then_some(policy));
        }
        Ok(policies)
    }

    fn policy(
        &mut self,
        table: syntax::Policy,
        span: &Range<usize>,
        sinks: &BTreeSet<&str>,
    ) -> Result<Policy, Fault> {
        let locals = table.locals.as_ref().filter(|locals| locals.value);
        if let Some(At { span, .. }) = locals.filter(|_| self.options.forbids_locals) {
            self.warnings
                .push(fault(span, "this JVM was started with `locals=off`, so records have none"));
        }
        let locals = locals.is_some() && !self.options.forbids_locals;
        let mut classes = table.class.iter().flat_map(|list| &list.items);
        if let Some(joined) = classes.find(|class| class.value.contains([',', ' ', '|'])) {
            let message = "a class name has no space, `,` or `|`; write several as [\"A\", \"B\"]";
            return Err(fault(&joined.span, message));
        }
        let depth = table.depth.as_ref().map_or(DEFAULT_DEPTH, |depth| depth.0 as u32);
        trigger::check_keys(&table)?;
        let spacing = trigger::spacing(&table)?;
        self.warnings.extend(class::warnings(&table, self.options));
        let trace = trace(&table, depth)?;
        let decide = table.decide.map(|At { value, span }| {
            let (plugin, config) = match value {
                NameOr::Name(plugin) => (plugin, None),
                NameOr::Table(decide) => (decide.plugin, decide.config),
            };
            let plugin = plugin_name(&plugin, &span)?;
            self.places.insert(Place::Decide(table.name.value.clone()), span);
            Ok(Decide { plugin, config: config.map(|config| config.0).unwrap_or_default() })
        });
        Ok(Policy {
            name: table.name.value.into(),
            on: table.on.0,
            spacing,
            class: table.class.map(patterns).transpose()?,
            tag: table.tag.map(patterns).transpose()?,
            thread: table.thread.map(patterns).transpose()?,
            within: table.within.map(patterns).transpose()?,
            message_matches: table.message_matches.map(patterns).transpose()?,
            state: table.state.map(|list| list.items.iter().map(|it| it.value.0).collect()),
            depth,
            frames: table.frames.map(|view| view.0).unwrap_or_default(),
            decide: decide.transpose()?,
            rate: table.rate.map(|rate| rate.0),
            message: table.message.unwrap_or(true),
            locals,
            trace,
            to: destinations(table.to, span, sinks, trace.is_some())?,
        })
    }

    fn path(&self, written: &At<String>) -> Result<PathBuf, Fault> {
        check_text(written)?;
        if written.value.trim().is_empty() || written.value.contains(char::is_control) {
            return Err(fault(&written.span, "a path cannot be empty or hold a control character"));
        }
        let filled =
            placeholders::fill(&with_home(&written.value)).map_err(|unfilled| match unfilled {
                Unfilled::Unset(name) => {
                    format!(
                        "the environment variable `{name}` is not set; set it, or change the path"
                    )
                }
                Unfilled::Malformed(message) => message,
            });
        let filled = filled.map_err(|message| fault(&written.span, message))?;
        if let Some(scheme) = url_scheme(&filled) {
            let message = match scheme.eq_ignore_ascii_case("file") {
                true => "this is a URL; write the path alone, as in `/var/log/captures.jsonl`",
                false => {
                    "this is a URL; give a path on this machine, or send with the format `otlp` or `sentry`"
                }
            };
            return Err(fault(&written.span, message));
        }
        Ok(self.folder().join(filled))
    }

    /// Where relative paths start.
    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(self.path)
    }

    fn labels(
        &mut self,
        written: BTreeMap<String, At<String>>,
    ) -> Result<BTreeMap<String, String>, Fault> {
        let mut labels = BTreeMap::new();
        for (name, template) in written {
            check_text(&template)?;
            match placeholders::fill(&template.value) {
                Ok(value) => drop(labels.insert(name, value)),
                Err(Unfilled::Unset(variable)) => self.warnings.push(fault(
                    &template.span,
                    format!("the environment variable `{variable}` is not set, so records have no label `{name}`"),
                )),
                Err(Unfilled::Malformed(message)) => return Err(fault(&template.span, message)),
            }
        }
        Ok(labels)
    }
}

fn with_home(path: &str) -> String {
    path.strip_prefix("~/").map_or_else(|| path.to_owned(), |rest| format!("{{env:HOME}}/{rest}"))
}

fn items<T>(list: Option<List<T>>, limit: usize, what: &str) -> Result<Vec<At<T>>, Fault> {
    let items = list.map(|list| list.items).unwrap_or_default();
    match items.get(limit) {
        Some(extra) => Err(fault(&extra.span, format!("this is past the limit of {limit} {what}"))),
        None => Ok(items),
    }
}

fn named<T>(
    table: Option<BTreeMap<String, At<T>>>,
    what: &str,
) -> Result<BTreeMap<String, At<T>>, Fault> {
    let table = table.unwrap_or_default();
    if let Some(extra) = table.values().nth(MAX_ITEMS) {
        return Err(fault(&extra.span, format!("this is past the limit of {MAX_ITEMS} {what}s")));
    }
    table.iter().try_for_each(|(name, item)| check_name(name, &item.span, what))?;
    Ok(table)
}

fn check_name(name: &str, span: &Range<usize>, what: &str) -> Result<(), Fault> {
    if name.trim().is_empty() || name.len() > MAX_NAME || name.contains(char::is_control) {
        return Err(fault(
            span,
            format!("a {what}'s name is 1 to {MAX_NAME} bytes of text on one line"),
        ));
    }
    Ok(())
}

fn check_text(text: &At<String>) -> Result<(), Fault> {
    match text.value.len() {
        ..=MAX_TEXT => Ok(()),
        _ => Err(fault(&text.span, format!("this is past the limit of {MAX_TEXT} bytes"))),
    }
}

/// Plugins have lower-case names, so another case can mean only one thing.
fn plugin_name(written: &str, span: &Range<usize>) -> Result<String, Fault> {
    let name = written.trim().to_ascii_lowercase();
    check_name(&name, span, "plugin")?;
    if name.ends_with(".wasm") || name.contains('/') {
        let message =
            "give the plugin's name, not its file; `stackglot plugin inspect FILE` shows it";
        return Err(fault(span, message));
    }
    Ok(name)
}

fn patterns(list: List<String>) -> Result<Patterns, Fault> {
    if list.items.is_empty() {
        let message = "an empty list is ambiguous; remove the key to match everything, or set \
                       `enabled = false` to match nothing";
        return Err(fault(&list.span, message));
    }
    let mut patterns = Patterns::default();
    for pattern in items(Some(list), MAX_ITEMS, "patterns")? {
        check_text(&pattern)?;
        patterns.add(&pattern.value).map_err(|message| fault(&pattern.span, message))?;
    }
    Ok(patterns)
}

fn trace(table: &syntax::Policy, depth: u32) -> Result<Option<Trace>, Fault> {
    let trace_depth = table.trace_depth.as_ref().map(|depth| depth.value.0 as u32);
    let trace = table.trace.as_ref().map(|word| match word.value.0 {
        syntax::Trace::Keep => Trace::Keep,
        syntax::Trace::Fast => Trace::Fast,
        syntax::Trace::None => Trace::None,
        syntax::Trace::Top => Trace::Top(trace_depth.unwrap_or(DEFAULT_TOP)),
        syntax::Trace::Guest => Trace::Guest(trace_depth.unwrap_or(depth)),
    });
    match (&table.trace, &table.trace_depth) {
        (Some(At { span, .. }), _)
            if trace.is_some_and(Trace::changes_frames) && table.class.is_none() =>
        {
            Err(fault(span, "`trace` changes the application's exceptions; say which with `class`"))
        }
        (Some(At { span, .. }), _) if table.message_matches.is_some() => Err(fault(
            span,
            "a trace is set before there is a message; put `message_matches` in another policy",
        )),
        (None, Some(At { span, .. })) => {
            Err(fault(span, "`trace_depth` needs `trace = \"top\"` or `\"guest\"`"))
        }
        _ => Ok(trace),
    }
}

fn destinations(
    to: Option<List<String>>,
    policy: &Range<usize>,
    sinks: &BTreeSet<&str>,
    sets_trace: bool,
) -> Result<Vec<String>, Fault> {
    let span = to.as_ref().map_or(policy, |list| &list.span).clone();
    let mut names = Vec::new();
    for At { value: written, span } in items(to, MAX_ITEMS, "sinks")? {
        let alike: Vec<_> =
            sinks.iter().filter(|name| name.eq_ignore_ascii_case(written.trim())).collect();
        let name = match alike[..] {
            _ if sinks.contains(written.as_str()) => written,
            [only] => only.to_string(),
            _ if written.eq_ignore_ascii_case("stdout") => return Err(fault(&span, NOT_STDOUT)),
            _ => {
                let fix = did_you_mean(&written, sinks.iter().copied());
                return Err(fault(&span, format!("there is no [sink.{written:.64}] table; {fix}")));
            }
        };
        if !names.contains(&name) {
            names.push(name);
        }
    }
    if names.is_empty() && !sets_trace {
        return Err(fault(
            &span,
            "this policy writes nowhere; give it `to = [\"stderr\"]`, or a sink's name",
        ));
    }
    Ok(names)
}
