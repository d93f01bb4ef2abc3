//! Reads a profile back, also one that Go's tool has merged.

use super::proto::{Profile, Sample};
use super::{AT_LEAST, JVM_COMMENT, USERS, label_key, sample_types};
use crate::loaded::{Entry, Loaded, Stack, damaged, since_1970};
use crate::profile::{Amount, Kind, Symbol, triggers};
use foldhash::HashMap;
use prost::Message;
use prost::encoding::{DecodeContext, decode_key, decode_varint, skip_field};
use stackglot_model::Trigger;
use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

const SAMPLE_FIELD: u32 = 2;

/// All that samples refer to.
struct Tables {
    strings: Vec<String>,
    /// By id, with their lines.
    locations: HashMap<u64, (Entry, u32)>,
    /// The places of each trigger's count and value in a sample.
    columns: Vec<(Trigger, [Option<usize>; 2])>,
}

pub(crate) fn read(bytes: Vec<u8>) -> io::Result<Loaded> {
    let (profile, samples) = split(&bytes).map_err(damaged)?;
    let text = |index: u64| profile.string_table.get(index as usize).map_or("", String::as_str);
    let column = |name: &str| profile.sample_type.iter().position(|it| text(it.name) == name);
    let columns =
        triggers().map(|it| (it, [0, 1].map(|nth| column(sample_types(it).get(nth)?)))).to_vec();
    if !samples.is_empty() && !profile.mapping.iter().any(|it| kind_of(text(it.filename)).is_some())
    {
        let why = "it is a pprof profile of another program or an older Stackglot; `go tool pprof` opens it";
        return Err(io::Error::other(why));
    }
    let jvm = |comment: &u64| serde_json::from_str(text(*comment).strip_prefix(JVM_COMMENT)?).ok();
    let jvms = profile.comment.iter().filter_map(jvm).collect();
    let times = [profile.time_nanos, profile.time_nanos.saturating_add(profile.duration_nanos)];
    let locations = locations(&profile).ok_or_else(|| damaged("a location has no function"))?;
    let tables = Tables { locations, strings: profile.string_table, columns };
    let stacks = samples.into_iter().flat_map(move |range| {
        let stacks = Sample::decode(&bytes[range]).map_err(damaged).and_then(|sample| {
            tables.stacks(&sample).ok_or_else(|| damaged("a sample names what is not there"))
        });
        stacks.map_or_else(|error| vec![Err(error)], |all| all.into_iter().map(Ok).collect())
    });
    let span = times.map(|time| since_1970(Duration::from_nanos(time)));
    Ok(Loaded { jvms, span, stacks: Box::new(stacks) })
}

/// Everything but the samples, which would take many times their size in memory, and where those are.
fn split(bytes: &[u8]) -> Result<(Profile, Vec<Range<usize>>), prost::DecodeError> {
    let (mut profile, mut samples, mut rest) = (Profile::default(), Vec::new(), bytes);
    while !rest.is_empty() {
        let field = rest;
        let (tag, wire_type) = decode_key(&mut rest)?;
        let mut body = rest;
        skip_field(wire_type, tag, &mut rest, DecodeContext::default())?;
        if tag == SAMPLE_FIELD {
            decode_varint(&mut body)?;
            samples.push(bytes.len() - body.len()..bytes.len() - rest.len());
        } else {
            profile.merge(&field[..field.len() - rest.len()])?;
        }
    }
    Ok((profile, samples))
}

/// A mapping's language and kind, and whether its functions are the application's.
fn kind_of(mapping: &str) -> Option<(&str, Kind, bool)> {
    let own = mapping.strip_suffix("/app");
    let (lang, kind) = own.unwrap_or(mapping).rsplit_once('/')?;
    Some((lang, kind.parse().ok()?, own.is_some()))
}

fn locations(profile: &Profile) -> Option<HashMap<u64, (Entry, u32)>> {
    let text = |index: u64| profile.string_table.get(index as usize).map(String::as_str);
    let optional = |text: &str| (!text.is_empty()).then(|| Arc::from(text));
    let mappings: HashMap<_, _> = profile.mapping.iter().map(|it| (it.id, it.filename)).collect();
    let functions: HashMap<_, _> = profile.function.iter().map(|it| (it.id, it)).collect();
    let (mut entries, mut locations) = (HashMap::default(), HashMap::default());
    for location in &profile.location {
        let (line, mapping) = (location.line.as_ref()?, *mappings.get(&location.mapping_id)?);
        let function = functions.get(&line.function_id)?;
        let (name, file) = (text(function.name)?, text(function.filename)?);
        let (lang, kind, is_app) = kind_of(text(mapping)?)?;
        let plain = text(function.system_name)?;
        let entry = entries.entry((function.id, mapping)).or_insert_with(|| {
            let [file, lang, plain] = [file, lang, plain].map(optional);
            let symbol = Symbol { name: name.into(), file, lang, kind, plain };
            let name = name.strip_suffix(symbol.suffix()).unwrap_or(name).into();
            Entry::new(Symbol { name, ..symbol }, is_app)
        });
        locations.insert(location.id, (entry.clone(), line.line.try_into().unwrap_or(0)));
    }
    Some(locations)
}

impl Tables {
    /// A merge adds up the samples of all triggers that have one stack.
    fn stacks(&self, sample: &Sample) -> Option<Vec<Stack>> {
        let mut stacks = Vec::new();
        for &(trigger, columns) in &self.columns {
            let [count, value] = columns
                .map(|column| column.and_then(|at| sample.value.get(at)).map_or(0, |it| *it));
            let amount = Amount { count, value };
            if amount.is_zero() {
                continue;
            }
            let entries = sample.location_id.iter().map(|id| self.locations.get(id).cloned());
            let (entries, labels) = (entries.collect::<Option<_>>()?, BTreeMap::new());
            let mut stack = Stack { trigger, amount, at_least: false, labels, entries };
            for label in &sample.label {
                let [key, text] = [label.key, label.text].map(|at| self.strings.get(at as usize));
                match (key?.as_str(), text?) {
                    (AT_LEAST, _) => stack.at_least = true,
                    (key, text) if label_key(trigger) == Some(key) => {
                        let subject = Symbol::of_text(Kind::Subject, text.as_str().into());
                        stack.entries.push((Entry::new(subject, false), 0));
                    }
                    (key, text) => {
                        let key = key.strip_prefix(USERS).unwrap_or(key);
                        stack.labels.insert(key.to_owned(), text.clone());
                    }
                }
            }
            stacks.push(stack);
        }
        Some(stacks)
    }
}
