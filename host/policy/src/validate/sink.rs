//! A `[sink.NAME]` table.

use super::{Fault, NOT_STDOUT, STDERR, Validator, fault, with_home};
use crate::syntax::{self, At, Table};
use crate::{Format, Policy, Signal, Sink, paths, placeholders};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

const MIN_SIZE: u64 = 1 << 10;

impl Validator<'_> {
    pub(super) fn sink(
        &mut self,
        name: &str,
        table: &At<Table<syntax::Sink>>,
        labels: &BTreeMap<String, String>,
    ) -> Result<Sink, Fault> {
        let Table(sink) = &table.value;
        let format = sink.format.as_ref().map(|format| format.0);
        check_keys_of_sending(sink, format)?;
        if let Some(format) = format.filter(|it| it.is_sent()) {
            let remote = match format {
                _ if name == STDERR => {
                    return Err(fault(
                        &table.span,
                        "the sink `stderr` sends nothing; rename this one",
                    ));
                }
                Format::Otlp => self.otlp(name, sink, &table.span, labels)?,
                _ => self.sentry(name, sink, &table.span, labels)?,
            };
            let defaults = Sink::new(format, None);
            let flush = period(&sink.flush)?.unwrap_or(defaults.flush);
            return Ok(Sink { remote: Some(remote), flush, ..defaults });
        }
        let path = match &sink.path {
            Some(written) if name == STDERR => {
                return Err(fault(&written.span, "the sink `stderr` has no path; rename this one"));
            }
            Some(written) => self.sink_path(written)?,
            None if name == STDERR => None,
            None => {
                let fix = format!("add `path = \"{name}-{{pid}}.{}\"`", extension(format));
                return Err(fault(&table.span, format!("the sink `{name}` has no file; {fix}")));
            }
        };
        let format = format.unwrap_or(if path.is_some() { Format::Jsonl } else { Format::Text });
        if path.is_none() && !matches!(format, Format::Jsonl | Format::Text | Format::Summary) {
            let message =
                "this format needs a file; standard error takes `text`, `summary` or `jsonl`";
            return Err(fault(&table.span, message));
        }
        check_keys_of_format(sink, format, path.is_some())?;
        let (max_size, defaults) = (sink.max_size.as_ref(), Sink::new(format, path));
        if let Some(At { span, .. }) = max_size.filter(|size| size.value.0.0 < MIN_SIZE) {
            return Err(fault(span, "`max_size` must be at least 1KiB"));
        }
        let template = sink.path.as_ref().map(|written| with_home(&written.value));
        Ok(Sink {
            pattern: template.and_then(|template| placeholders::pattern(self.folder(), &template)),
            max_size: max_size.map(|size| size.value.0.0),
            max_files: sink.max_files.as_ref().map(|count| count.value.0 as u32),
            flush: period(&sink.flush)?.unwrap_or(defaults.flush),
            window: period(&sink.window)?,
            ..defaults
        })
    }

    /// Nothing stands for standard error.
    fn sink_path(&self, written: &At<String>) -> Result<Option<PathBuf>, Fault> {
        let path = self.path(written)?;
        let is_any_of = |names: [&str; 3]| names.iter().any(|name| path == Path::new(name));
        if is_any_of(["/dev/stderr", "/dev/fd/2", "/proc/self/fd/2"]) {
            return Ok(None);
        }
        let outside = |folder: &&PathBuf| paths::path_below(folder, &path).is_none();
        let message =
            if written.value == "-" || is_any_of(["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"]) {
                NOT_STDOUT.to_owned()
            } else if written.value.ends_with('/') {
                "this names a folder; add a file name, such as `captures-{pid}.jsonl`".to_owned()
            } else if let Some(folder) = self.options.output_dir.as_ref().filter(outside) {
                format!(
                    "{} is outside output_dir={}; choose a path below it",
                    path.display(),
                    folder.display()
                )
            } else if paths::resolve(&path) == paths::resolve(self.path) {
                "this is the policy file itself; choose another path".to_owned()
            } else {
                return Ok(Some(path));
            };
        Err(fault(&written.span, message))
    }
}

fn period(key: &Option<At<syntax::Text<Duration>>>) -> Result<Option<Duration>, Fault> {
    let allowed = Duration::from_millis(100)..=Duration::from_hours(24 * 366);
    match key {
        Some(At { value, span }) if !allowed.contains(&value.0) => {
            Err(fault(span, "this must be from 100ms to a year"))
        }
        _ => Ok(key.as_ref().map(|period| period.value.0)),
    }
}

/// Refuses a policy whose records a sink would have to leave out.
pub(super) fn check_trigger(
    name: &str,
    At { value: Table(sink), span }: &At<Table<syntax::Sink>>,
    policy: &Policy,
) -> Result<(), Fault> {
    let takes = match (sink.format.as_ref().map(|format| format.0), &sink.signals) {
        (Some(Format::Sentry), _) => Signal::Events.takes(policy.on),
        (_, Some(signals)) => signals.items.iter().any(|signal| signal.value.0.takes(policy.on)),
        _ => true,
    };
    let (trigger, policy) = (policy.on.name(), &policy.name);
    let message = format!(
        "the sink `{name}` takes no `{trigger}` records; send the policy `{policy}` to another"
    );
    takes.then_some(()).ok_or_else(|| fault(span, message))
}

fn check_keys_of_sending(sink: &syntax::Sink, format: Option<Format>) -> Result<(), Fault> {
    fn span<T>(key: &Option<At<T>>) -> Option<&std::ops::Range<usize>> {
        key.as_ref().map(|key| &key.span)
    }
    let (is_otlp, is_sentry) = (format == Some(Format::Otlp), format == Some(Format::Sentry));
    let (is_sent, signals) = (is_otlp || is_sentry, sink.signals.as_ref().map(|key| &key.span));
    let (otlp, either, file) = ("`format = \"otlp\"`", "the format `otlp` or `sentry`", "a file");
    let keys = [
        ("endpoint", span(&sink.endpoint), is_otlp, otlp),
        ("signals", signals, is_otlp, otlp),
        ("dsn", span(&sink.dsn), is_sentry, "`format = \"sentry\"`"),
        ("headers", span(&sink.headers), is_sent, either),
        ("certificate", span(&sink.certificate), is_sent, either),
        (
            "path",
            span(&sink.path),
            !is_sent,
            "a file; `otlp` has `endpoint`, and `sentry` has `dsn`",
        ),
        ("max_size", span(&sink.max_size), !is_sent, file),
        ("max_files", span(&sink.max_files), !is_sent, file),
        ("window", span(&sink.window), !is_sent, file),
        ("flush", span(&sink.flush), !is_sentry, "a format that aggregates"),
    ];
    keys.into_iter().try_for_each(|(key, span, fits, needs)| match span.filter(|_| !fits) {
        Some(span) => Err(fault(span, format!("`{key}` goes with {needs}"))),
        None => Ok(()),
    })
}

fn extension(format: Option<Format>) -> &'static str {
    match format {
        None | Some(Format::Jsonl | Format::Otlp | Format::Sentry) => "jsonl",
        Some(Format::Text | Format::Summary) => "txt",
        Some(Format::Folded) => "folded",
        Some(Format::Flame) => "html",
        Some(Format::Pprof) => "pb.gz",
        Some(Format::Jfr) => "jfr",
    }
}

fn check_keys_of_format(sink: &syntax::Sink, format: Format, has_file: bool) -> Result<(), Fault> {
    let by_size = sink.max_size.as_ref().map(|key| &key.span);
    let by_time = sink.window.as_ref().map(|key| &key.span);
    let flush = sink.flush.as_ref().map(|key| &key.span);
    let (span, message) = match sink.max_files.as_ref().map(|key| &key.span) {
        _ if let Some(span) = by_size.filter(|_| !has_file) => (span, "`max_size` needs a file"),
        _ if let Some(span) = by_size.filter(|_| format.aggregates() && format != Format::Jfr) => (
            span,
            "`max_size` goes with `jsonl`, `text` or `jfr`; this format starts a new file each `window`",
        ),
        _ if let Some(span) = by_time.filter(|_| !format.aggregates()) => (
            span,
            "`window` goes with a format that aggregates; this one starts a new file at `max_size`",
        ),
        _ if let Some(span) = flush.filter(|_| !format.aggregates()) => (
            span,
            "`flush` goes with a format that aggregates; this one is written as records come",
        ),
        Some(span) if !has_file && by_time.is_none() => (span, "`max_files` needs a file"),
        Some(span) if by_size.is_none() && !format.aggregates() => {
            (span, "`max_files` needs `max_size` with this format")
        }
        _ => return Ok(()),
    };
    Err(fault(span, message))
}
