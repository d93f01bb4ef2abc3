//! The open sinks, and what became of the records given to them.

use crate::counts::Counts;
use crate::gate::Gate;
use stackglot_formats::Writer;
use stackglot_policy::{Rules, Sink};
use stackglot_stack::Record;
use std::path::PathBuf;
use std::sync::Arc;

/// Records are written once this much is buffered, or when there is nothing else to do.
const BATCH_BYTES: usize = 256 << 10;

pub(crate) struct Outputs {
    output_dir: Option<PathBuf>,
    open: Vec<Output>,
    /// For each record since the last flush: whose it is, and whether a sink has lost it.
    pending: Vec<(Arc<Counts>, bool)>,
}

struct Output {
    sink: Sink,
    writer: Writer,
    /// Places in `pending`.
    records: Vec<usize>,
}

impl Outputs {
    pub(crate) fn new(output_dir: Option<PathBuf>) -> Self {
        Self { output_dir, open: Vec::new(), pending: Vec::new() }
    }

    pub(crate) fn push(&mut self, rules: &Rules, gate: &Gate, record: &Record) {
        for (name, sink) in gate.policy.to.iter().filter_map(|name| rules.sinks.get_key_value(name))
        {
            let index = self.open.iter().position(|open| open.sink == *sink).unwrap_or_else(|| {
                let writer = Writer::new(name, sink, self.output_dir.as_deref());
                self.open.push(Output { sink: sink.clone(), writer, records: Vec::new() });
                self.open.len() - 1
            });
            self.open[index].writer.push(record);
            self.open[index].records.push(self.pending.len());
        }
        self.pending.push((gate.counts.clone(), false));
    }

    pub(crate) fn has_a_batch(&self) -> bool {
        self.open.iter().any(|output| output.writer.buffered() >= BATCH_BYTES)
    }

    pub(crate) fn flush(&mut self) {
        for output in self.open.iter_mut().filter(|output| !output.records.is_empty()) {
            let written = output.writer.flush();
            for lost in output.records.drain(..).skip(written) {
                self.pending[lost].1 = true;
            }
        }
        for (counts, is_lost) in self.pending.drain(..) {
            if is_lost { counts.dropped.add(1) } else { counts.written.add(1) }
        }
    }

    /// Closes the sinks that `rules` no longer has. The others carry on undisturbed.
    pub(crate) fn keep_only(&mut self, rules: Option<&Rules>) {
        let is_wanted =
            |sink: &Sink| rules.is_some_and(|rules| rules.sinks.values().any(|s| s == sink));
        self.open.retain(|output| !output.records.is_empty() || is_wanted(&output.sink));
    }
}
