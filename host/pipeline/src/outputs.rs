//! The open sinks, and what became of the records given to them.

use crate::counts::Counts;
use crate::exports::{Delivery, Exports};
use crate::gate::Gate;
use stackglot_model::Record;
use stackglot_policy::{Format, Rules, Sink};
use stackglot_resolve::Resolver;
use stackglot_sinks::{LiveSet, LiveSite, Writer, is_streamed};
use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Records are written once this much is buffered, or when there is nothing else to do.
const BATCH_BYTES: usize = 256 << 10;
/// How long the aggregate of a sink that was removed stays open for captures that are under way.
pub(crate) const GRACE: Duration = Duration::from_secs(1);

pub(crate) struct Outputs {
    output_dir: Option<PathBuf>,
    open: Vec<Output>,
    exports: Exports,
    /// The records since the last flush.
    pending: Vec<Pending>,
}

struct Pending {
    counts: Arc<Counts>,
    /// A file has lost it.
    is_lost: bool,
    /// If it is sent too.
    delivery: Option<Arc<Delivery>>,
}

struct Output {
    sink: Sink,
    writer: Writer,
    /// The places in `pending` of the records that it has buffered.
    records: Vec<usize>,
    /// The policies whose records it has gathered.
    policies: Vec<(Arc<str>, Arc<Counts>)>,
    /// Set once the rules no longer have it.
    close_at: Option<Instant>,
}

/// A sink is its format and its files. Its other keys can change while it is open.
fn is_same(a: &Sink, b: &Sink) -> bool {
    a.format == b.format && a.path == b.path && a.window == b.window
}

fn sinks_of<'r>(rules: &'r Rules, gate: &Gate) -> impl Iterator<Item = (&'r String, &'r Sink)> {
    gate.policy.to.iter().filter_map(|name| rules.sinks.get_key_value(name))
}

/// Where another of the sink's policies counts the same events, an aggregate gets no record, and a file of records
/// one that says so.
fn for_sink<'a>(
    rules: &Rules,
    name: &String,
    sink: &Sink,
    record: &'a Record,
) -> Option<Cow<'a, Record>> {
    if record.counted_by.is_empty() {
        return Some(Cow::Borrowed(record));
    }
    let writes_here = |other: &&Arc<str>| {
        rules.policies.iter().any(|it| it.name == **other && it.to.contains(name))
    };
    let counted_by: Vec<_> = record.counted_by.iter().filter(writes_here).cloned().collect();
    (counted_by.is_empty() || is_streamed(sink.format, record.trigger))
        .then(|| Cow::Owned(Record { counted_by, ..record.clone() }))
}

impl Outputs {
    pub(crate) fn new(output_dir: Option<PathBuf>) -> Self {
        Self { output_dir, open: Vec::new(), exports: Exports::default(), pending: Vec::new() }
    }

    pub(crate) fn set_languages(&mut self, resolver: &Resolver) {
        self.exports.set_languages(resolver);
    }

    pub(crate) fn push(&mut self, rules: &Rules, gate: &Gate, record: &Record) {
        let (place, mut delivery) = (self.pending.len(), None);
        for (name, sink) in sinks_of(rules, gate) {
            match for_sink(rules, name, sink, record) {
                Some(record) if sink.format.is_sent() => {
                    let delivery = delivery.get_or_insert_with(|| Delivery::new(&gate.counts));
                    self.exports.push(name, sink, &record, delivery);
                }
                Some(record) => self.open(name, sink).push(&record, &gate.counts, place),
                None => {}
            }
        }
        self.pending.push(Pending { counts: gate.counts.clone(), is_lost: false, delivery });
    }

    /// Gives a policy's sinks its live objects, in place of the earlier ones.
    pub(crate) fn set_live(&mut self, rules: &Rules, gate: &Gate, set: &LiveSet) {
        for (name, sink) in sinks_of(rules, gate) {
            let site = |site: &LiveSite| {
                let record = match for_sink(rules, name, sink, &site.record)? {
                    Cow::Borrowed(_) => site.record.clone(),
                    Cow::Owned(record) => Arc::new(record),
                };
                Some(LiveSite { record, ..*site })
            };
            let sites = set.sites.iter().filter_map(site).collect();
            let (policy, set) = (&gate.policy.name, LiveSet { time: set.time, sites });
            match sink.format.is_sent() {
                true => self.exports.open(name, sink).set_live(policy, set),
                false => self.open(name, sink).writer.set_live(policy, set),
            }
        }
    }

    fn open(&mut self, name: &str, sink: &Sink) -> &mut Output {
        let found = self.open.iter().position(|open| is_same(&open.sink, sink));
        let index = found.unwrap_or_else(|| {
            let writer = Writer::new(name, sink, self.output_dir.as_deref());
            let (records, policies, close_at) = Default::default();
            self.open.push(Output { sink: sink.clone(), writer, records, policies, close_at });
            self.open.len() - 1
        });
        &mut self.open[index]
    }

    pub(crate) fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    pub(crate) fn has_a_batch(&self) -> bool {
        self.open.iter().any(|output| output.writer.buffered() >= BATCH_BYTES)
    }

    /// When [`flush`](Self::flush) next has timed work.
    pub(crate) fn due(&self) -> Option<Instant> {
        let own = self.open.iter().flat_map(|output| [output.writer.due(), output.close_at]);
        own.chain([self.exports.due()]).flatten().min()
    }

    /// Writes what is buffered, and does the timed work that is due.
    pub(crate) fn flush(&mut self) {
        for output in self.open.iter_mut().filter(|output| !output.records.is_empty()) {
            let written = output.writer.flush();
            for lost in output.records.drain(..).skip(written) {
                self.pending[lost].is_lost = true;
            }
        }
        for Pending { counts, is_lost, delivery } in self.pending.drain(..) {
            match delivery {
                _ if is_lost => counts.dropped.add(1),
                Some(delivery) => delivery.count(),
                None => counts.written.add(1),
            }
        }
        let now = Instant::now();
        self.exports.tick(now);
        self.close_those(|output| output.close_at.is_some_and(|at| at <= now));
        for output in &mut self.open {
            output.writer.tick(now);
            output.count_losses();
        }
    }

    /// Writes every aggregate now, and carries on.
    pub(crate) fn write_all(&mut self) {
        self.flush();
        self.exports.send_all(|| self.open.iter_mut().for_each(|output| output.writer.write_all()));
    }

    /// Writes everything, prints the summaries and closes every file.
    pub(crate) fn close(&mut self) {
        self.flush();
        self.exports.take_all().send_all(|| self.close_those(|_| true));
    }

    /// Closes the sinks that `rules` no longer has. The others keep what they have gathered.
    pub(crate) fn keep_only(&mut self, rules: Option<&Rules>) {
        self.exports.keep_only(rules);
        self.open.retain_mut(|output| {
            let mut sinks = rules.into_iter().flat_map(|rules| rules.sinks.values());
            match sinks.find(|sink| is_same(sink, &output.sink)) {
                Some(sink) => output.follow(sink),
                None if output.writer.has_aggregate() => output.retire(),
                None => return !output.records.is_empty(),
            }
            true
        });
    }

    /// Files come first, since a pipe may keep us waiting. A flame graph's path is said last.
    fn close_those(&mut self, is_done: impl Fn(&Output) -> bool) {
        let mut done: Vec<_> = self.open.extract_if(.., |output| is_done(output)).collect();
        done.iter_mut().for_each(|output| output.writer.write_all());
        done.sort_by_key(|output| output.sink.format == Format::Flame);
        for output in &mut done {
            output.writer.close();
            output.count_losses();
        }
    }
}

impl Output {
    fn push(&mut self, record: &Record, counts: &Arc<Counts>, place: usize) {
        if self.writer.push(record) {
            self.records.push(place);
        } else if !self.policies.iter().any(|(_, known)| Arc::ptr_eq(known, counts)) {
            self.policies
                .retain(|(name, known)| *name != record.policy && Arc::strong_count(known) > 1);
            self.policies.push((record.policy.clone(), counts.clone()));
        }
        if let Some(at) = &mut self.close_at {
            *at = Instant::now() + GRACE;
        }
    }

    fn follow(&mut self, sink: &Sink) {
        self.close_at = None;
        if self.sink != *sink {
            self.writer.adjust(sink);
            self.sink = sink.clone();
        }
    }

    fn retire(&mut self) {
        if self.close_at.is_none() {
            self.writer.write_all();
            self.close_at = Some(Instant::now() + GRACE);
        }
    }

    /// A record counts as written once it is gathered, and that is taken back if its file never is.
    fn count_losses(&mut self) {
        for (policy, lost) in self.writer.take_lost() {
            if let Some((_, counts)) = self.policies.iter().find(|(name, _)| *name == policy) {
                counts.take_back(lost);
            }
        }
    }
}
