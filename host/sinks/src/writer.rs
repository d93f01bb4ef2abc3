//! One open sink: buffers records or aggregates them, and decides when an aggregate is written.

use crate::destination::Destination;
use crate::live::{LiveSet, LiveSets};
use crate::names;
use crate::retention::Retention;
use crate::snapshot::Snapshot;
use stackglot_formats::{Aggregate, JsonEncoder, Limits, Style, encode_text, is_streamed};
use stackglot_model::clock::own_cpu_time;
use stackglot_model::stream::Batch;
use stackglot_model::{Record, Trigger, routine};
use stackglot_policy::{Format, MAX_POLICIES, Sink};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

/// The most buffer space that is kept after a flush, in bytes.
const KEPT_CAPACITY: usize = 4 << 20;
/// A file is left alone for this many times the CPU time that writing it took, whatever `flush` says.
const PAUSE_FACTOR: u32 = 100;
/// How often a full aggregate that could not be written is tried again. Records are lost meanwhile.
const RETRY_WHEN_FULL: Duration = Duration::from_secs(1);
/// A JVM can end without notice, as by `-XX:+ExitOnOutOfMemoryError`. So `flush` is not waited for
/// once more than one in this many of a policy's records is unsaved, which happens ever more rarely.
const UNSAVED_SHARE: u64 = 10;
/// How long such a write waits for the rest of a batch of samples.
const EARLY_FLUSH_DELAY: Duration = Duration::from_millis(100);

/// More than a part of a file takes beside its records, in bytes.
const PART_OVERHEAD: u64 = 16 << 10;

/// How many records there are of each policy.
type Counts = Vec<(Arc<str>, u64)>;

/// Writes one sink's records. It may block on a slow disk, so it belongs on an agent thread.
///
/// A record is either buffered, until [`flush`](Self::flush), or added to an aggregate, which is
/// written by [`tick`](Self::tick), [`write_all`](Self::write_all) and [`close`](Self::close).
pub struct Writer {
    sink: Sink,
    output_dir: Option<PathBuf>,
    destination: Destination,
    retention: Retention,
    encoder: JsonEncoder,
    buffer: Batch,
    /// What each write of an aggregate has beside its own records.
    live: LiveSets,
    /// None until there is a record for it.
    window: Option<Window>,
    /// Where the last window ended. A record that comes late goes in the next one.
    last_end: SystemTime,
    last_file: Option<PathBuf>,
    /// Since the sink was opened.
    aggregated: Counts,
    lost: Counts,
}

/// What goes into one file. Without the key `window`, there is one from start to end.
struct Window {
    aggregate: Option<Aggregate>,
    /// How many aggregates it has had.
    parts: u64,
    /// None where the output cannot be rewritten, and so is written once, at the end.
    file: Option<Snapshot>,
    end: Option<(SystemTime, Instant)>,
    unsaved: Counts,
    save_at: Option<Instant>,
    /// Until when the file is left alone after the last write.
    paused_until: Instant,
}

impl Writer {
    /// Opens nothing until there is a record to write. With `output_dir`, only files below that
    /// folder are written.
    pub fn new(name: &str, sink: &Sink, output_dir: Option<&Path>) -> Self {
        Self {
            sink: sink.clone(),
            output_dir: output_dir.map(Path::to_owned),
            destination: Destination::new(name, sink, output_dir),
            retention: Retention::new(sink, output_dir),
            encoder: JsonEncoder::default(),
            buffer: Batch::default(),
            live: LiveSets::default(),
            window: None,
            last_end: UNIX_EPOCH,
            last_file: None,
            aggregated: Counts::new(),
            lost: Counts::new(),
        }
    }

    /// Takes on the other keys of `sink`, which has the same format, path and window.
    pub fn adjust(&mut self, sink: &Sink) {
        if let Some(at) = self.window.as_mut().and_then(|window| window.save_at.as_mut()) {
            *at = (*at).min(Instant::now() + sink.flush);
        }
        self.destination.adjust(sink);
        self.retention.adjust(sink);
        self.sink = sink.clone();
    }

    /// Adds a record, and returns whether it is buffered.
    pub fn push(&mut self, record: &Record) -> bool {
        if !is_streamed(self.sink.format, record.trigger) {
            self.aggregate(record);
            return false;
        }
        let out = &mut self.buffer.bytes;
        if self.sink.format == Format::Jsonl {
            self.encoder.encode(record, out);
        } else {
            out.extend(self.destination.lead().bytes());
            encode_text(record, out);
        }
        self.buffer.ends.push(out.len());
        true
    }

    /// Takes a policy's live objects, in place of its earlier ones. A file of records gets them only now and
    /// then, and when it is closed.
    pub fn set_live(&mut self, policy: &Arc<str>, set: LiveSet) {
        let time = set.time;
        if self.live.replace(policy, set) && !is_streamed(self.sink.format, Trigger::Live) {
            self.open_window(time);
            self.note_unsaved(policy);
        } else if self.live.is_due() {
            self.write_live();
        }
    }

    /// They are not among the records that [`flush`](Self::flush) counts.
    fn write_live(&mut self) {
        let mut batch = Batch::default();
        for record in self.live.take_unwritten() {
            self.encoder.encode(&record, &mut batch.bytes);
            batch.ends.push(batch.bytes.len());
        }
        if !batch.ends.is_empty() {
            self.destination.append(&batch);
        }
    }

    /// The size of the buffer, in bytes.
    pub fn buffered(&self) -> usize {
        self.buffer.bytes.len()
    }

    /// Empties the buffer, and returns how many of its records, from the first on, were written
    /// whole. The rest are lost, and the failure is reported once.
    pub fn flush(&mut self) -> usize {
        if self.buffer.ends.is_empty() {
            return 0;
        }
        let whole = self.destination.append(&self.buffer);
        self.buffer.ends.clear();
        self.buffer.bytes.clear();
        self.buffer.bytes.shrink_to(KEPT_CAPACITY);
        whole
    }

    fn aggregate(&mut self, record: &Record) {
        let aggregate = self.open_window(record.time);
        if aggregate.is_full() {
            count(&mut self.lost, &record.policy);
            return;
        }
        aggregate.add(record);
        let is_full = aggregate.is_full();
        self.note_unsaved(&record.policy);
        if is_full {
            self.write(false);
        }
    }

    /// Gives the aggregate for a record of this time.
    fn open_window(&mut self, time: SystemTime) -> &mut Aggregate {
        let end = self.window.as_ref().and_then(|window| window.end);
        if end.is_some_and(|(end, _)| time >= end) {
            self.end_window();
        }
        let window =
            self.window.take().unwrap_or_else(|| self.start_window(time.max(self.last_end)));
        self.window.insert(window).aggregate(&self.sink)
    }

    fn note_unsaved(&mut self, policy: &Arc<str>) {
        let Some(window) = &mut self.window else { return };
        // Reloads can bring any number of names.
        if self.aggregated.len() > MAX_POLICIES {
            self.aggregated.clear();
        }
        let unsaved = count(&mut window.unsaved, policy);
        let is_urgent = unsaved * UNSAVED_SHARE > count(&mut self.aggregated, policy);
        if window.file.is_some() && (is_urgent || window.save_at.is_none()) {
            let delay = if is_urgent { EARLY_FLUSH_DELAY } else { self.sink.flush };
            let at = (Instant::now() + delay).max(window.paused_until);
            window.save_at = Some(window.save_at.map_or(at, |earlier| earlier.min(at)));
        }
    }

    /// Windows end at multiples of their length, so that those of many JVMs line up. A file is named
    /// for its first record.
    fn start_window(&self, time: SystemTime) -> Window {
        let end = self.sink.window.map(|length| {
            let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
            let past = Duration::from_nanos((since.as_nanos() % length.as_nanos()) as u64);
            let end = time + (length - past);
            let left = end.duration_since(SystemTime::now()).unwrap_or_default();
            (end, Instant::now() + left.min(length))
        });
        let path = self.sink.path.as_ref().filter(|_| self.sink.format.aggregates());
        let file = path.filter(|path| Snapshot::suits(path)).map(|path| {
            let timed = path.file_name().zip(self.sink.window).map(|(name, length)| {
                path.with_file_name(names::timed(name, time, length.subsec_nanos() > 0))
            });
            Snapshot::new(timed.unwrap_or_else(|| path.clone()), self.output_dir.clone())
        });
        let (aggregate, parts, unsaved, save_at) = Default::default();
        Window { aggregate, parts, file, end, unsaved, save_at, paused_until: Instant::now() }
    }

    /// Whether closing it would write an aggregate or a summary.
    pub fn has_aggregate(&self) -> bool {
        self.window.is_some() || self.last_file.is_some() || !self.live.is_empty()
    }

    /// When [`tick`](Self::tick) next has work.
    pub fn due(&self) -> Option<Instant> {
        let window = self.window.as_ref()?;
        window.save_at.into_iter().chain(window.end.map(|(_, at)| at)).min()
    }

    /// Rewrites the aggregate or ends its window, if that is due by `now`.
    pub fn tick(&mut self, now: Instant) {
        let Some(window) = &self.window else { return };
        if window.end.is_some_and(|(_, at)| at <= now) {
            self.end_window();
        } else if window.save_at.is_some_and(|at| at <= now) {
            self.write(false);
        }
    }

    /// Rewrites the aggregate if it has changed. One that can be written only once is left for later.
    pub fn write_all(&mut self) {
        if self.window.as_ref().is_some_and(|window| window.save_at.is_some()) {
            self.write(false);
        }
    }

    /// Writes the aggregate for the last time, and says where a flame graph is.
    pub fn close(&mut self) {
        if is_streamed(self.sink.format, Trigger::Live) {
            self.write_live();
        }
        self.end_window();
        if let Some(path) = self.last_file.take().filter(|_| self.sink.format == Format::Flame) {
            routine(format_args!("the flame graph is in {}", path.display()));
        }
    }

    /// How many aggregated records of each policy have been lost since this was last asked.
    pub fn take_lost(&mut self) -> Counts {
        std::mem::take(&mut self.lost)
    }

    fn end_window(&mut self) {
        let Some(window) = &self.window else { return };
        let is_elsewhere = window.file.as_ref().is_some_and(|file| !file.is_in_place());
        if !window.unsaved.is_empty() || is_elsewhere || window.save_at.is_some() {
            self.write(true);
        }
        if let Some(window) = self.window.take() {
            self.lost.extend(window.unsaved);
            self.last_end = window.end.map_or(UNIX_EPOCH, |(end, _)| end);
        }
    }

    fn write(&mut self, is_last: bool) {
        let Some(window) = &mut self.window else { return };
        // A full part is never written again, so it gets nothing that a later write replaces.
        let is_full = window.aggregate.as_ref().is_some_and(Aggregate::is_full);
        let live = (!is_full && !self.live.is_empty()).then(|| self.live.records());
        if live.is_some() {
            window.aggregate(&self.sink);
        }
        let live = live.into_iter().flatten();
        let Some(file) = &mut window.file else {
            return window.append_to(live, &mut self.destination, &mut self.lost);
        };
        self.retention.register();
        let (start, is_new) = (own_cpu_time(), !file.is_written());
        let outcome = match &mut window.aggregate {
            Some(aggregate) => aggregate.with_live(live, |whole| file.write(Some(whole))),
            None => file.write(None),
        };
        window.paused_until = Instant::now() + own_cpu_time().saturating_sub(start) * PAUSE_FACTOR;
        let name = match outcome {
            Ok(name) => name,
            Err(cause) => {
                let pause = if is_full { RETRY_WHEN_FULL } else { self.sink.flush };
                window.paused_until = window.paused_until.max(Instant::now() + pause);
                window.save_at = Some(window.paused_until);
                let outcome = if is_last { "its records are dropped" } else { "it will try again" };
                return self.destination.failed(&file.path(), &cause, outcome);
            }
        };
        window.aggregate.take_if(|aggregate| aggregate.is_full());
        window.unsaved.clear();
        window.save_at = (is_full && !self.live.is_empty()).then_some(window.paused_until);
        self.last_file = Some(file.path());
        // The next file takes its path, and it gets a number as any finished file does.
        if self.sink.max_size.is_some_and(|max| file.sealed() >= max / 4 * 3) {
            *file = file.successor();
        }
        self.destination.succeeded();
        if is_new {
            self.retention.trim(&name);
        }
    }
}

impl Window {
    fn aggregate(&mut self, sink: &Sink) -> &mut Aggregate {
        self.aggregate.get_or_insert_with(|| {
            let sealed = self.file.as_ref().map_or(0, Snapshot::sealed);
            let room =
                sink.max_size.map_or(u64::MAX, |max| max.saturating_sub(sealed + PART_OVERHEAD));
            let mut limits = Limits::SINK;
            limits.chunk = limits.chunk.min(room as usize);
            self.parts += 1;
            Aggregate::new(sink.format, limits, Style::SINK, self.parts - 1)
        })
    }

    /// There is no second try, since a part may have been read.
    fn append_to(
        &mut self,
        live: impl Iterator<Item = Record>,
        destination: &mut Destination,
        lost: &mut Counts,
    ) {
        let (mut bytes, unsaved) = (Vec::new(), std::mem::take(&mut self.unsaved));
        if let Some(mut aggregate) = self.aggregate.take() {
            // Writing to a vector cannot fail.
            let _ = aggregate.with_live(live, |whole| whole.write(destination.lead(), &mut bytes));
        }
        if !bytes.is_empty() && destination.append(&Batch { ends: vec![bytes.len()], bytes }) == 0 {
            lost.extend(unsaved);
        }
    }
}

/// Adds one, and returns the policy's new count.
fn count(counts: &mut Counts, policy: &Arc<str>) -> u64 {
    let index = counts.iter().position(|(name, _)| name == policy).unwrap_or_else(|| {
        counts.push((policy.clone(), 0));
        counts.len() - 1
    });
    counts[index].1 += 1;
    counts[index].1
}
