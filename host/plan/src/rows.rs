//! Finds a snapshot's paired records, and gives each frame that they stand for a number.

use crate::compiled::Plan;
use crate::syntax::Read;
use smallvec::SmallVec;
use stackglot_model::{Encoded, Snapshot, fingerprint};
use std::ops::Range;

/// The paired records of one snapshot, from the top.
#[derive(Default)]
pub struct Rows {
    /// For each frame that they show, a hash of all the state that it depends on.
    keys: Vec<u64>,
    /// Where each record's keys end.
    ends: Vec<u32>,
    /// A limit has left some out.
    pub is_cut: bool,
}

/// The elements of `owners`: for each, the name of its joining field, a hash of that field, and its own hash.
type Joined<'a> = Vec<(&'a str, u64, u64)>;

impl Rows {
    /// `owners` is that plan and its snapshot, if it was carried out. `None` if the records are of more than
    /// one root, or a part of one is cut.
    pub fn of(plan: &Plan, state: &Snapshot, owners: Option<(&Plan, &Snapshot)>) -> Option<Self> {
        let (mut joined, mut common) = (Joined::new(), 0);
        if let Some((plan, state)) = owners {
            for (read, value) in plan.values().zip(state.root()?.fields()) {
                match &read.joins {
                    Some(field) => join(read, field, value, &mut joined)?,
                    None => common = fingerprint((common, value.bytes())),
                }
            }
            joined.sort_unstable();
            joined.dedup();
            common = fingerprint(common);
        }
        let room = state.0.len() / 32;
        let (keys, ends) = (Vec::with_capacity(room), Vec::with_capacity(room));
        let mut finder = Finder { rows: Self { keys, ends, is_cut: false }, joined, common };
        finder.record(plan, state.root()?)?;
        Some(finder.rows)
    }

    /// How many records there are.
    pub fn count(&self) -> usize {
        self.ends.len()
    }

    /// For each record, a key for each frame that it shows.
    pub fn iter(&self) -> impl Iterator<Item = &[u64]> {
        let range = |start: &mut usize, end: &u32| {
            Some(std::mem::replace(start, *end as usize)..*end as usize)
        };
        self.ends.iter().scan(0, range).map(|range: Range<usize>| &self.keys[range])
    }
}

fn join<'a>(read: &Read, field: &'a str, value: Encoded<'_>, all: &mut Joined<'a>) -> Option<()> {
    if value.is_record() {
        all.push((field, fingerprint(named(read, value, field)?.bytes()), hash(read, value)));
        return Some(());
    }
    (!value.is_cut()).then_some(())?;
    value.items().try_for_each(|item| join(read, field, item, all))
}

fn named<'a>(read: &Read, record: Encoded<'a>, name: &str) -> Option<Encoded<'a>> {
    read.fields.keys().zip(record.fields()).find(|(it, _)| *it == name).map(|(_, value)| value)
}

/// Of a record, less its `shown` list and its identities.
fn hash(read: &Read, record: Encoded<'_>) -> u64 {
    let counts = |read: &Read| !read.shown && !read.is_identity();
    if read.fields.values().all(counts) {
        return fingerprint(record.bytes());
    }
    // Neighbouring fields are hashed in one go.
    let mut parts = SmallVec::<[&[u8]; 8]>::new();
    let mut rest = record.bytes().get(Snapshot::HEADER..).unwrap_or_default();
    for (_, value) in read.fields.values().zip(record.fields()).filter(|(it, _)| !counts(it)) {
        let before = value.bytes().as_ptr().addr() - rest.as_ptr().addr();
        parts.push(&rest[..before]);
        rest = &rest[before + value.bytes().len()..];
    }
    fingerprint((&parts[..], rest))
}

struct Finder<'a> {
    rows: Rows,
    joined: Joined<'a>,
    /// A hash of what every row depends on in `owners`.
    common: u64,
}

impl Finder<'_> {
    fn record(&mut self, fields: &Plan, record: Encoded<'_>) -> Option<()> {
        let mut values = fields.values().zip(record.fields()).filter(|(read, _)| read.has_pairs());
        values.try_for_each(|(read, value)| match read.all {
            true => self.roots(read, value),
            false => self.value(read, value),
        })
    }

    /// Nothing says which frames are whose.
    fn roots(&mut self, read: &Read, roots: Encoded<'_>) -> Option<()> {
        let mut busy = 0;
        for root in roots.items() {
            let before = self.rows.count();
            self.value(read, root)?;
            busy += usize::from(self.rows.count() > before);
        }
        (busy <= 1).then_some(())
    }

    fn value(&mut self, read: &Read, value: Encoded<'_>) -> Option<()> {
        match value.is_record() {
            true if read.paired => self.row(read, value),
            true => self.record(&read.fields, value),
            false => {
                value.items().try_for_each(|item| self.value(read, item))?;
                self.rows.is_cut |= value.is_cut();
                Some(())
            }
        }
    }

    fn row(&mut self, read: &Read, record: Encoded<'_>) -> Option<()> {
        // There is a gap before it.
        (!self.rows.is_cut).then_some(())?;
        let own = self.key(read, record);
        match read.fields.values().position(|it| it.shown) {
            None => self.rows.keys.push(own),
            Some(place) => {
                let (inner, list) = read.fields.values().zip(record.fields()).nth(place)?;
                (!list.is_cut() && list.items().next().is_some()).then_some(())?;
                for (index, item) in list.items().enumerate() {
                    let key = self.key(inner, item);
                    self.rows.keys.push(if index == 0 { fingerprint((own, key)) } else { key });
                }
            }
        }
        self.rows.ends.push(self.rows.keys.len() as u32);
        Some(())
    }

    fn key(&self, read: &Read, record: Encoded<'_>) -> u64 {
        let mut key = hash(read, record) ^ self.common;
        for group in self.joined.chunk_by(|a, b| a.0 == b.0) {
            let value = named(read, record, group[0].0).map(|it| fingerprint(it.bytes()));
            let bearing = group.iter().filter(|it| value.is_none_or(|value| value == it.1));
            key = bearing.fold(key, |key, it| fingerprint((key, it.2)));
        }
        key
    }
}
