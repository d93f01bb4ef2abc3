//! `stackglot report`.

mod filter;
mod input;
mod output;

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::error::ErrorKind;
use filter::{Filter, Sieve};
use input::{Inputs, Item};
use output::Output;
use stackglot_formats::{Comparison, Order, Report, Side, Style};
use stackglot_model::routine;
use stackglot_policy::Format;
use stackglot_sinks::write_keeping_earlier;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use strum::VariantArray;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Flame graphs, pprof profiles and `jsonl` files, from any number of JVMs; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// What to write [default: by the extension of OUT, or else summary]
    #[arg(long, short, value_name = "F", value_parser = one_among::<Format>(|it| !it.is_sent()))]
    format: Option<Format>,
    /// The file to write [default: standard output]
    #[arg(long, short, value_name = "OUT")]
    output: Option<PathBuf>,
    /// The most rows in each table of a summary
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    top: u32,
    /// Rank functions without what they call, or with it
    #[arg(long, value_name = "COST", value_parser = one_of::<Order>())]
    by: Option<Order>,
    /// Give each line of a function a row of its own
    #[arg(long)]
    lines: bool,
    /// Show what has changed since this file, as a table or a flame graph. Can be repeated
    #[arg(long, value_name = "BASE")]
    diff: Vec<PathBuf>,
    #[command(flatten)]
    filter: Filter,
}

pub(crate) fn run(arguments: Arguments) -> Result<ExitCode> {
    match report(&arguments) {
        // Its reader has seen enough, as `head` does.
        Err(error)
            if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) => {}
        outcome => outcome?,
    }
    Ok(ExitCode::SUCCESS)
}

fn report(arguments: &Arguments) -> Result<()> {
    let Arguments { files, format, output, top, by, lines, diff, filter } = arguments;
    let path = output.as_deref().filter(|path| *path != Path::new("-"));
    let format = format.or_else(|| format_of(path?)).unwrap_or(Format::Summary);
    let style = Style { rows: *top as usize, order: *by, lines: *lines };
    let cannot_compare = || {
        clap::Error::raw(
            ErrorKind::ArgumentConflict,
            "--diff writes a summary or a flame graph (.html)\n",
        )
    };
    let comparison =
        (!diff.is_empty()).then(|| Comparison::new(format, style).ok_or_else(cannot_compare));
    let (comparison, mut sieve) = (comparison.transpose()?, filter.compile()?);
    let mut inputs = [Inputs::new(diff)?, Inputs::new(files)?];
    let mut output = Output::open(path, format, &inputs)?;
    if format.aggregates() || !output.file.get_ref().is_terminal() {
        inputs.iter_mut().for_each(Inputs::show_progress);
    }
    let cannot_write = format!("cannot write {}", output.name);
    if let Some(mut comparison) = comparison {
        compare(&mut comparison, &inputs, &mut sieve)?;
        comparison.write(&mut output.file)
    } else {
        let mut report = Report::new(format, style, &mut output.file);
        inputs[1].read(&mut sieve, format != Format::Jsonl, |item| match item {
            Item::Record(record, line) => {
                report.push(record, line).with_context(|| cannot_write.clone())
            }
            Item::Jvm(jvm) => {
                report.add_jvm(jvm);
                Ok(())
            }
        })?;
        report.finish().map(drop)
    }
    .and_then(|()| output.keep())
    .context(cannot_write)?;
    if let Some(why) = sieve.why_nothing_passed() {
        routine(why);
    }
    Ok(())
}

fn compare(
    comparison: &mut Comparison,
    inputs: &[Inputs<'_>; 2],
    sieve: &mut Sieve<'_>,
) -> Result<()> {
    [Side::Before, Side::After].into_iter().zip(inputs).try_for_each(|(side, inputs)| {
        inputs.read(sieve, true, |item| {
            match item {
                Item::Record(record, _) => comparison.add(side, record),
                Item::Jvm(jvm) => comparison.add_jvm(side, jvm),
            }
            Ok(())
        })
    })
}

/// Ends as `stackglot run` does: prints a summary of the captures, and writes a flame graph of their
/// samples, if there are any. An `output` takes its place, and has every record.
pub(crate) fn summarise(
    captures: &Path,
    flame: &Path,
    output: Option<&(PathBuf, Format)>,
) -> Result<()> {
    let (flame, format) = output.map_or((flame, Format::Flame), |(path, format)| (path, *format));
    let files = [captures.to_owned()];
    let (inputs, filter) = (Inputs::new(&files)?, Filter::default());
    let mut summary = Report::new(Format::Summary, Style::SINK, io::stdout().lock());
    let mut graph = Report::new(format, Style::SINK, Vec::new());
    let (mut has_records, mut has_samples) = (false, false);
    inputs.read(&mut filter.compile()?, true, |item| {
        let Item::Record(record, line) = item else { return Ok(()) };
        has_records = true;
        if output.is_some() || !record.trigger.is_of_exceptions() {
            has_samples = true;
            graph.push(record, line)?;
        }
        Ok(summary.push(record, line)?)
    })?;
    let printed = summary.finish();
    if has_samples {
        let path = write_keeping_earlier(flame, &graph.finish()?, 0o600)
            .with_context(|| format!("cannot write {}", flame.display()))?;
        let what = if format == Format::Flame { "flame graph" } else { "profile" };
        routine(format_args!("the {what} is in {}", std::path::absolute(path)?.display()));
    } else if has_records {
        routine("there is no flame graph, as the JVM ran no code for long enough to be sampled");
    } else {
        routine("nothing was captured: the JVM was idle, and made no exception");
    }
    Ok(printed.map(drop)?)
}

pub(crate) fn format_of(path: &Path) -> Option<Format> {
    match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
        "html" | "htm" => Some(Format::Flame),
        "folded" | "collapsed" => Some(Format::Folded),
        "pprof" => Some(Format::Pprof),
        "gz" if Path::new(path.file_stem()?).extension()? == "pb" => Some(Format::Pprof),
        "jfr" => Some(Format::Jfr),
        "jsonl" => Some(Format::Jsonl),
        _ => None,
    }
}

fn one_of<T: VariantArray + Into<&'static str> + Copy + Send + Sync>()
-> impl TypedValueParser<Value = T> {
    one_among(|_| true)
}

fn one_among<T: VariantArray + Into<&'static str> + Copy + Send + Sync>(
    is_allowed: fn(&T) -> bool,
) -> impl TypedValueParser<Value = T> {
    let all = move || T::VARIANTS.iter().copied().filter(is_allowed);
    PossibleValuesParser::new(all().map(Into::into))
        .try_map(move |chosen| all().find(|&it| it.into() == chosen).ok_or("unknown"))
}
