//! Reads the data of a page back.

use super::{NODE, VERSION};
use crate::loaded::{Entry, Loaded, Stack, damaged, since_1970};
use crate::profile::{Amount, Jvm, Symbol};
use foldhash::{HashMap, HashSet};
use memchr::memmem;
use serde::Deserialize;
use serde::de::IgnoredAny;
use stackglot_model::Trigger;
use stackglot_policy::MAX_DEPTH;
use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

const START: &[u8] = br#"<script id="data" type="application/json">"#;
/// A stack has a few nodes beside its frames.
const MAX_NODES_DEEP: usize = MAX_DEPTH as usize + 8;

#[derive(Deserialize)]
struct Head {
    v: Option<u64>,
    base: Option<IgnoredAny>,
}

/// A name, a language, a file, a kind, whether it is the application's, and the name without its class.
type Fields = (Arc<str>, Arc<str>, Arc<str>, Box<str>, bool, Arc<str>);

#[derive(Deserialize)]
struct Data {
    span: Option<[f64; 2]>,
    jvms: Vec<Jvm>,
    profiles: Vec<Profile>,
    at_least: HashSet<usize>,
    symbols: Vec<Option<Fields>>,
    nodes: Vec<u64>,
}

#[derive(Deserialize)]
struct Profile {
    root: usize,
    trigger: Trigger,
}

struct Nodes {
    numbers: Vec<u64>,
    entries: Vec<Option<Entry>>,
    roots: HashMap<usize, Trigger>,
    at_least: HashSet<usize>,
}

pub(crate) fn read(page: &[u8]) -> io::Result<Loaded> {
    let refuse = |why: &str| Err(io::Error::other(why));
    let Some(start) = memmem::find(page, START) else {
        return refuse("it is an HTML page, but no flame graph of Stackglot's");
    };
    let json = || serde_json::Deserializer::from_slice(&page[start + START.len()..]);
    match Head::deserialize(&mut json()).map_err(damaged)? {
        Head { v: None, .. } => return refuse("it is from an older Stackglot; a browser opens it"),
        Head { v: Some(VERSION), base: None } => {}
        Head { v: Some(VERSION), .. } => {
            return refuse("it is a comparison; name the files that it was made of");
        }
        Head { .. } => return refuse("it needs a newer Stackglot"),
    }
    let Data { span, jvms, profiles, at_least, symbols, nodes: numbers } =
        Data::deserialize(&mut json()).map_err(damaged)?;
    let entries = symbols.into_iter().map(|fields| entry(fields?)).collect();
    let roots = profiles.into_iter().map(|profile| (profile.root, profile.trigger)).collect();
    let (count, nodes) =
        (numbers.len().div_ceil(NODE), Nodes { numbers, entries, roots, at_least });
    let stacks = (0..count).filter_map(move |index| match nodes.get(index) {
        Some([.., 0, 0]) => None,
        _ => Some(nodes.stack(index).ok_or_else(|| damaged("a stack cannot be followed"))),
    });
    // Records have whole milliseconds, which a fraction of a second may fall short of.
    let time = |seconds: f64| since_1970(Duration::from_micros((seconds * 1e6).round() as u64));
    Ok(Loaded { jvms, span: span.unwrap_or_default().map(time), stacks: Box::new(stacks) })
}

fn entry((name, lang, file, kind, is_app, plain): Fields) -> Option<Entry> {
    let [lang, file, plain] = [lang, file, plain].map(|it| Some(it).filter(|it| !it.is_empty()));
    Some(Entry::new(Symbol { name, file, lang, kind: kind.parse().ok()?, plain }, is_app))
}

impl Nodes {
    fn get(&self, index: usize) -> Option<[u64; NODE]> {
        self.numbers.as_chunks().0.get(index).copied()
    }

    fn stack(&self, leaf: usize) -> Option<Stack> {
        let ([.., count, value], mut entries, mut index) = (self.get(leaf)?, Vec::new(), leaf);
        while let [back @ (1..), symbol, line, ..] = self.get(index)? {
            (entries.len() < MAX_NODES_DEEP).then_some(())?;
            entries.push((self.entries.get(symbol as usize)?.clone()?, line.try_into().ok()?));
            index = index.checked_sub(back as usize)?;
        }
        Some(Stack {
            trigger: *self.roots.get(&index)?,
            amount: Amount { count, value },
            at_least: self.at_least.contains(&leaf),
            labels: BTreeMap::new(),
            entries,
        })
    }
}
