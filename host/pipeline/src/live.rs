//! The `live` trigger: follows sampled allocations until they are collected.
//!
//! An object counts once it has outlasted a collection. That is known when a younger one has gone, whatever the
//! collector.

use crate::gate::{Gate, coarse_now};
use crate::objects::WeakObject;
use crate::outputs::Outputs;
use crate::rule_set::RuleSet;
use crate::weight::Weight;
use crate::worker::Setup;
use foldhash::HashMap;
use stackglot_model::{Record, Trigger, routine};
use stackglot_policy::Rules;
use stackglot_resolve::hash;
use stackglot_sinks::{LiveSet, LiveSite};
use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

/// The most samples that one policy follows, and about how many bytes their stacks may take.
const MAX_SAMPLES: usize = 1 << 16;
const MAX_BYTES: usize = 16 << 20;
const FRAME_BYTES: usize = 48;
const MAX_WITNESSES: usize = 16;
/// The samples are looked at again after an eighth of the time so far, within these bounds.
const AGE_SHARE: u32 = 8;
const MIN_INTERVAL: Duration = Duration::from_millis(250);
const MAX_SWEEP_INTERVAL: Duration = Duration::from_secs(10);
const MAX_COLLECTION_INTERVAL: Duration = Duration::from_secs(300);
/// The collections that it asks for take at most one part in this many of the time.
const COLLECTION_SHARE: u32 = 10;

pub(crate) struct Live {
    setup: Setup,
    tables: Vec<Table>,
    /// Garbage of its own, for when no sample dies, each with the time at which it was made.
    witnesses: VecDeque<(u64, Arc<dyn WeakObject>)>,
    /// On the coarse clock: whatever was allocated before this has been through a collection.
    collected_until: u64,
    /// Whether a sample has come since the last witness was made, and since the last collection was asked for.
    lacks_witness: bool,
    lacks_collection: bool,
    start: Instant,
    next_sweep: Instant,
    next_collection: Instant,
    /// It gives how long it has taken.
    collection: Option<JoinHandle<Duration>>,
}

/// One policy's samples.
struct Table {
    config: Arc<Rules>,
    gate: Gate,
    samples: Vec<Sample>,
    /// By their hash.
    stacks: HashMap<u64, Arc<Record>>,
    bytes: usize,
    /// A sample that stands for fewer bytes is kept only by chance, and then stands for so many.
    threshold: u64,
    draws: u64,
    /// How many samples the sinks have now, and a hash of all that they have.
    shown: (u64, u64),
}

struct Sample {
    object: Arc<dyn WeakObject>,
    time: u64,
    weight: Weight,
    stack: u64,
}

impl Live {
    pub(crate) fn new(setup: Setup) -> Self {
        let (tables, witnesses, collected_until, lacks_witness, lacks_collection, collection) =
            Default::default();
        let [start, next_sweep, next_collection] = [Instant::now(); 3];
        #[rustfmt::skip]
        let live = Self {
            setup, tables, witnesses, collected_until, lacks_witness, lacks_collection, start, next_sweep,
            next_collection, collection,
        };
        live
    }

    /// Whether an object that was allocated at this time has gone already.
    pub(crate) fn has_gone(&mut self, object: &dyn WeakObject, time: u64) -> bool {
        object
            .is_collected()
            .then(|| self.collected_until = self.collected_until.max(time))
            .is_some()
    }

    /// Starts to follow an object. It counts as skipped, except while the sinks have it.
    pub(crate) fn add(
        &mut self,
        gate: &Gate,
        record: Record,
        object: &Arc<dyn WeakObject>,
        time: u64,
    ) {
        gate.counts.skipped.add(1);
        let Some(table) = self.tables.iter_mut().find(|it| it.gate.policy == gate.policy) else {
            return;
        };
        table.add(record, object, time);
        (self.lacks_witness, self.lacks_collection) = (true, true);
        if table.is_over(1) {
            table.sweep(&mut self.collected_until);
            table.thin();
        }
    }

    /// Ends the tables of the policies that have changed or gone, while their sinks are still open.
    pub(crate) fn follow(&mut self, current: Option<&RuleSet>, outputs: &mut Outputs) {
        let gates = || {
            current.iter().flat_map(|it| it.gates.iter()).filter(|it| it.captures(Trigger::Live))
        };
        let has_gone = |table: &Table| !gates().any(|gate| gate.policy == table.gate.policy);
        if self.tables.iter().any(has_gone) {
            self.update(outputs);
            self.tables.extract_if(.., |table| has_gone(table)).for_each(|table| table.explain());
        }
        if self.tables.is_empty() {
            self.witnesses.clear();
            self.start = Instant::now();
            (self.next_sweep, self.next_collection) =
                (self.start + MIN_INTERVAL, self.start + MIN_INTERVAL);
        }
        let Some(RuleSet { config, .. }) = current else { return };
        for gate in gates() {
            match self.tables.iter_mut().find(|table| table.gate.policy == gate.policy) {
                Some(table) if Arc::ptr_eq(&table.config, config) => {}
                // Its sinks may be new ones.
                Some(table) => {
                    (table.config, table.gate, table.shown.1) = (config.clone(), gate.clone(), 0)
                }
                None => self.tables.push(Table::new(config.clone(), gate.clone())),
            }
        }
    }

    /// When [`tick`](Self::tick) next has work.
    pub(crate) fn due(&self) -> Option<Instant> {
        self.tables.iter().any(|table| !table.samples.is_empty()).then_some(self.next_sweep)
    }

    pub(crate) fn tick(&mut self, outputs: &mut Outputs) {
        if self.due().is_none_or(|due| due > Instant::now()) {
            return;
        }
        self.update(outputs);
        if std::mem::take(&mut self.lacks_witness) {
            // The oldest is the first to tell anything, and the newest tells the most.
            if self.witnesses.len() == MAX_WITNESSES {
                self.witnesses.remove(1);
            }
            let time = coarse_now();
            self.witnesses.extend((self.setup.garbage)().map(|witness| (time, witness)));
        }
        let interval = (self.start.elapsed() / AGE_SHARE).max(MIN_INTERVAL);
        self.next_sweep = Instant::now() + interval.min(MAX_SWEEP_INTERVAL);
        self.collect(interval.min(MAX_COLLECTION_INTERVAL));
    }

    /// Objects that die old are otherwise not noticed until the heap fills up.
    fn collect(&mut self, interval: Duration) {
        if let Some(ended) = self.collection.take_if(|thread| thread.is_finished()) {
            let pause = ended.join().unwrap_or_default() * COLLECTION_SHARE;
            self.next_collection += pause.max(interval);
        }
        if self.collection.is_none()
            && self.lacks_collection
            && self.next_collection <= Instant::now()
        {
            let (collect, start) = (self.setup.collect, Instant::now());
            let thread = std::thread::Builder::new().name("stackglot-gc".into()).spawn(move || {
                collect();
                start.elapsed()
            });
            (self.collection, self.lacks_collection, self.next_collection) =
                (thread.ok(), false, start);
        }
    }

    /// Gives the sinks the objects that are live now.
    pub(crate) fn update(&mut self, outputs: &mut Outputs) {
        if self.due().is_none() {
            return;
        }
        let Self { setup, tables, witnesses, collected_until, .. } = self;
        (setup.attach)(&mut || {
            // A collection may come in the middle. One that the first look has seen is over by the second.
            for _ in 0..2 {
                let before = *collected_until;
                let gone = witnesses.iter().filter(|(_, witness)| witness.is_collected());
                *collected_until = gone.map(|(time, _)| *time).fold(before, u64::max);
                witnesses.retain(|(time, _)| time > collected_until);
                let mut until = *collected_until;
                tables.iter_mut().for_each(|table| table.sweep(&mut until));
                if std::mem::replace(collected_until, until) == until {
                    break;
                }
            }
        });
        tables.iter_mut().for_each(|table| table.show(*collected_until, outputs));
    }

    /// The JVM is ending.
    pub(crate) fn close(&mut self) {
        self.tables.drain(..).for_each(|table| table.explain());
    }
}

fn footprint(record: &Record) -> usize {
    size_of::<Record>() + record.thread.name.len() + record.frames.len() * FRAME_BYTES
}

impl Table {
    fn new(config: Arc<Rules>, gate: Gate) -> Self {
        let (samples, stacks, bytes, threshold, draws, shown) = Default::default();
        Self { config, gate, samples, stacks, bytes, threshold, draws, shown }
    }

    fn add(&mut self, record: Record, object: &Arc<dyn WeakObject>, time: u64) {
        let weight = Weight { events: record.weight, value: record.value.unwrap_or(0) };
        let Some(weight) = by_chance(weight, self.threshold, &mut self.draws) else { return };
        let Record { frames, truncated, class, host_class, thread, counted_by, labels, .. } =
            &record;
        let stack = hash((
            &**frames,
            truncated,
            class,
            host_class,
            thread.id,
            &thread.name,
            counted_by,
            labels,
            (record.trace_id, record.span_id),
        ));
        self.stacks.entry(stack).or_insert_with(|| {
            self.bytes += footprint(&record);
            Arc::new(record)
        });
        self.samples.push(Sample { object: object.clone(), time, weight, stack });
    }

    /// Whether it holds more than so much of what it may.
    fn is_over(&self, share: usize) -> bool {
        self.samples.len() > MAX_SAMPLES / share || self.bytes > MAX_BYTES / share
    }

    fn sweep(&mut self, collected_until: &mut u64) {
        let gone = self.samples.extract_if(.., |sample| sample.object.is_collected());
        *collected_until = gone.map(|sample| sample.time).fold(*collected_until, u64::max);
        self.forget_unused_stacks();
        if !self.is_over(8) {
            self.threshold /= 2;
        }
    }

    /// Keeps fewer samples, which stand for as many bytes on average.
    fn thin(&mut self) {
        while self.is_over(2) {
            let least = self.samples.iter().map(|sample| sample.weight.value).min().unwrap_or(0);
            self.threshold = least.max(1).saturating_mul(2);
            self.samples.retain_mut(|sample| {
                let weight = by_chance(sample.weight, self.threshold, &mut self.draws);
                weight.map(|weight| sample.weight = weight).is_some()
            });
            self.forget_unused_stacks();
        }
    }

    fn forget_unused_stacks(&mut self) {
        let used: foldhash::HashSet<_> = self.samples.iter().map(|sample| sample.stack).collect();
        let unused = self.stacks.extract_if(|stack, _| !used.contains(stack));
        self.bytes -= unused.map(|(_, record)| footprint(&record)).sum::<usize>();
    }

    fn show(&mut self, collected_until: u64, outputs: &mut Outputs) {
        let (mut sums, mut shown) = (HashMap::<u64, Weight>::default(), (0, 0));
        for Sample { weight, stack, .. } in
            self.samples.iter().filter(|it| it.time < collected_until)
        {
            sums.entry(*stack).and_modify(|sum| *sum = *sum + *weight).or_insert(*weight);
            shown = (shown.0 + 1, hash((shown.1, stack, weight.value)));
        }
        let before = std::mem::replace(&mut self.shown, shown);
        if before == shown {
            return;
        }
        self.gate.counts.written.add(shown.0.wrapping_sub(before.0));
        self.gate.counts.skipped.add(before.0.wrapping_sub(shown.0));
        let site = |(stack, Weight { events, value })| {
            Some(LiveSite {
                record: self.stacks.get(&stack)?.clone(),
                objects: events,
                bytes: value,
            })
        };
        let set =
            LiveSet { time: SystemTime::now(), sites: sums.into_iter().filter_map(site).collect() };
        outputs.set_live(&self.config, &self.gate, &set);
    }

    fn explain(&self) {
        if self.shown.0 == 0 {
            let name = &self.gate.policy.name;
            routine(format_args!(
                "policy `{name}`: no sampled allocation has outlasted a collection"
            ));
        }
    }
}

fn by_chance(
    weight @ Weight { events, value }: Weight,
    threshold: u64,
    draws: &mut u64,
) -> Option<Weight> {
    if value >= threshold {
        return Some(weight);
    }
    *draws += 1;
    let events = (events as f64 * threshold as f64 / value.max(1) as f64).round() as u64;
    (crate::weight::scaled_draw(*draws, threshold) < value)
        .then_some(Weight { events, value: threshold })
}
