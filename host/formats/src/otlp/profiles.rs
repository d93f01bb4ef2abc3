//! Records of every trigger as profiles, one for each sample type, with one dictionary.

use super::{Attributes, Process, any, nanoseconds, own_labels, scope, text};
use crate::profile::{
    Amount, Kind, Span, Symbol, SymbolId, Symbols, TRUNCATED, rank, root_note, sample_types,
    signed, subject,
};
use indexmap::{IndexMap, IndexSet};
use opentelemetry_proto::tonic::profiles::v1development as proto;
use prost::Message;
use stackglot_model::{Record, SpanId, TraceId, Trigger};
use std::hash::Hash;
use std::time::{Duration, UNIX_EPOCH};

/// Pyroscope takes 16,000 samples, 4 MiB and 1,000 frames. A stack is a sample of up to two types.
const MAX_SAMPLES: usize = 7_500;
const MAX_BYTES: usize = 2 << 20;
const MAX_DEPTH: usize = 1000;
/// More than an entry of any table takes, beside its text or its indices.
const ENTRY_BYTES: usize = 48;
/// Of an attribute's value, in characters.
const MAX_VALUE: usize = 512;

/// Each value has an index, from 1, since every table starts with a zero entry.
struct Table<T>(IndexSet<T, foldhash::fast::RandomState>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(IndexSet::default())
    }
}

impl<T: Hash + Eq> Table<T> {
    /// Adds what a new one takes to `bytes`.
    fn index(&mut self, value: T, size: usize, bytes: &mut usize) -> i32 {
        let (index, is_new) = self.0.insert_full(value);
        *bytes += if is_new { ENTRY_BYTES + size } else { 0 };
        index as i32 + 1
    }

    fn finish<U: Default>(self, entry: impl FnMut(T) -> U) -> Vec<U> {
        [U::default()].into_iter().chain(self.0.into_iter().map(entry)).collect()
    }
}

/// What tells one sample from another.
#[derive(PartialEq, Eq, Hash)]
struct Identity {
    trigger: usize,
    stack: i32,
    attributes: Vec<i32>,
    link: i32,
}

/// The records of one request.
#[derive(Default)]
pub struct Profiles {
    symbols: Symbols,
    locations: Table<(SymbolId, Option<u32>)>,
    stacks: Table<Vec<i32>>,
    attributes: Table<(String, String)>,
    links: Table<(TraceId, SpanId)>,
    samples: IndexMap<Identity, (Trigger, Amount), foldhash::fast::RandomState>,
    /// More than all but the symbols will take.
    bytes: usize,
    span: Span,
    process: Process,
}

/// The attribute that holds a trigger's subject.
fn subject_key(trigger: Trigger) -> &'static str {
    match trigger {
        Trigger::Exception | Trigger::Error => "exception.type",
        Trigger::Alloc | Trigger::Live | Trigger::Lock => "class",
        Trigger::Mark => "tag",
        Trigger::JniError => "message",
        Trigger::Cpu | Trigger::Wall | Trigger::Dump => "thread.state",
    }
}

impl Profiles {
    /// Says whether it is now full.
    pub fn add(&mut self, record: &Record, resource: &Attributes) -> bool {
        let Self { symbols, locations, bytes, .. } = self;
        let note =
            if record.frames.len() >= MAX_DEPTH { Some(TRUNCATED) } else { root_note(record) };
        let note = note.map(|it| (symbols.intern(Symbol::of_text(Kind::Note, it.into())), None));
        let frames = record.frames.iter().take(MAX_DEPTH - 1);
        let places = frames.map(|frame| (symbols.of_frame(frame), frame.line)).chain(note);
        let stack = Vec::from_iter(places.map(|place| locations.index(place, 0, bytes)));
        let size = size_of_val(&*stack);
        let stack = self.stacks.index(stack, size, bytes);

        let key = subject_key(record.trigger);
        let labels = own_labels(record, resource).map(|(name, value)| (&**name, &**value));
        let labels = labels.filter(|(name, _)| ![key, "at_least"].contains(name));
        let own =
            [subject(record).map(|it| (key, it)), record.at_least.then_some(("at_least", "true"))];
        let attributes = own.into_iter().flatten().chain(labels).map(|(name, value)| {
            let pair = (name.to_owned(), format!("{value:.MAX_VALUE$}"));
            self.attributes.index(pair, name.len() + value.len(), bytes)
        });
        let attributes: Vec<_> = attributes.collect();
        let link =
            record.trace_id.zip(record.span_id).map_or(0, |it| self.links.index(it, 0, bytes));

        let size = 2 * (ENTRY_BYTES + 3 * attributes.len());
        let mut add = |attributes, link, amount| {
            let identity = Identity { trigger: rank(record.trigger), stack, attributes, link };
            let new = || {
                *bytes += size;
                (record.trigger, Amount::default())
            };
            self.samples.entry(identity).or_insert_with(new).1 += amount;
        };
        let mut amount = Amount::of(record);
        // The events that a policy has passed over were of other requests.
        if link != 0 && record.trigger.unit().is_none() && record.weight > 1 {
            add(attributes.clone(), 0, Amount { count: record.weight - 1, ..amount });
            amount.count = 1;
        }
        add(attributes, link, amount);
        self.span.include(record.time);
        self.process.note(record);
        self.samples.len() >= MAX_SAMPLES || self.bytes() >= MAX_BYTES
    }

    /// About the memory that it holds, which is more than its request will take.
    pub fn bytes(&self) -> usize {
        self.bytes + self.symbols.bytes()
    }

    /// Whether it has no sample.
    pub fn is_empty(&self) -> bool {
        self.samples.is_empty()
    }

    /// The request's body. `new_id` gives each profile a random id.
    pub fn finish(mut self, resource: &Attributes, new_id: impl Fn() -> u128) -> Vec<u8> {
        let mut strings = Table::<String>::default();
        let mut string = |text: &str| match text {
            "" => 0,
            _ => strings.index(text.to_owned(), 0, &mut 0),
        };
        let mut profiles = Vec::new();
        self.samples.sort_by_key(|identity, _| identity.trigger);
        let samples = Vec::from_iter(&self.samples);
        for samples in samples.chunk_by(|(a, _), (b, _)| a.trigger == b.trigger) {
            profiles.extend(self.of_one_trigger(samples, &mut string));
        }
        profiles.iter_mut().for_each(|it| it.profile_id = new_id().to_be_bytes().to_vec());

        let mut functions = Table::<SymbolId>::default();
        let location_table = self.locations.finish(|(id, line)| {
            let function_index = functions.index(id, 0, &mut 0);
            let line = proto::Line { function_index, line: line.unwrap_or(0).into(), column: 0 };
            let kind = self.symbols.get(id).lang.as_deref().filter(|lang| *lang != "java");
            let kind = ("profile.frame.type".to_owned(), kind.unwrap_or("jvm").to_owned());
            let attribute_indices = vec![self.attributes.index(kind, 0, &mut 0)];
            proto::Location { lines: vec![line], attribute_indices, ..Default::default() }
        });
        let function_table = functions.finish(|id| {
            let symbol = self.symbols.get(id);
            proto::Function {
                name_strindex: string(&format!("{}{}", symbol.name, symbol.suffix())),
                system_name_strindex: string(symbol.plain.as_deref().unwrap_or_default()),
                filename_strindex: string(symbol.file.as_deref().unwrap_or_default()),
                start_line: 0,
            }
        });
        let dictionary = proto::ProfilesDictionary {
            mapping_table: vec![proto::Mapping::default()],
            location_table,
            function_table,
            link_table: self.links.finish(|(trace, span)| proto::Link {
                trace_id: trace.to_bytes(),
                span_id: span.to_bytes(),
            }),
            attribute_table: self.attributes.finish(|(key, value)| proto::KeyValueAndUnit {
                key_strindex: string(&key),
                value: any(text(&value)),
                unit_strindex: 0,
            }),
            stack_table: self.stacks.finish(|location_indices| proto::Stack { location_indices }),
            string_table: strings.finish(|text| text),
        };
        let profiles = proto::ScopeProfiles { scope: scope(), profiles, ..Default::default() };
        let profiles = proto::ResourceProfiles {
            resource: self.process.resource(resource),
            scope_profiles: vec![profiles],
            ..Default::default()
        };
        let request =
            proto::ProfilesData { resource_profiles: vec![profiles], dictionary: Some(dictionary) };
        crate::gzip(&request.encode_to_vec())
    }

    /// A sample has one value and no times, since Pyroscope takes no more.
    fn of_one_trigger(
        &self,
        samples: &[(&Identity, &(Trigger, Amount))],
        string: &mut impl FnMut(&str) -> i32,
    ) -> Vec<proto::Profile> {
        let (trigger, mut total) = (samples[0].1.0, Amount::default());
        samples.iter().for_each(|(_, (_, amount))| total += *amount);
        let mut value_type = |name: &str, unit: &str| {
            Some(proto::ValueType { type_strindex: string(name), unit_strindex: string(unit) })
        };
        let unit = trigger.unit().unwrap_or("count");
        let period_type = value_type(&trigger.name().replace('-', "_"), unit);
        let (first, last) = self.span.0.unwrap_or_default();
        let profile = |(index, (name, unit)): (usize, (&&str, &str))| {
            let sample =
                |(identity, (_, amount)): &(&Identity, &(Trigger, Amount))| proto::Sample {
                    stack_index: identity.stack,
                    attribute_indices: identity.attributes.clone(),
                    link_index: identity.link,
                    values: vec![signed([amount.count, amount.value][index]).cast_signed()],
                    timestamps_unix_nano: Vec::new(),
                };
            proto::Profile {
                sample_type: value_type(name, unit),
                samples: samples.iter().map(sample).collect(),
                time_unix_nano: nanoseconds(UNIX_EPOCH + first),
                duration_nano: (last - first + Duration::from_nanos(1)).as_nanos() as u64,
                period_type,
                period: signed(total.value.checked_div(total.count).unwrap_or(0).max(1))
                    .cast_signed(),
                ..proto::Profile::default()
            }
        };
        sample_types(trigger).iter().zip(["count", unit]).enumerate().map(profile).collect()
    }
}
