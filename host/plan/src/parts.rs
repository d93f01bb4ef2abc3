//! Writes out the short forms of a plan: `use`, `numbered` and `each`.

use crate::compiled::Plan;
use crate::syntax::{MAX_NESTING, Read};
use std::collections::BTreeMap;

/// The most reads that one manifest's short forms may stand for.
const MAX_EXPANDED: usize = 16_384;

/// A manifest's named parts.
pub struct Parts<'a> {
    named: &'a BTreeMap<String, Read>,
    /// The parts that are being written out, outermost first.
    open: Vec<String>,
    left: usize,
}

impl<'a> Parts<'a> {
    /// They may use each other.
    pub fn new(named: &'a BTreeMap<String, Read>) -> Self {
        Self { named, open: Vec::new(), left: MAX_EXPANDED }
    }

    /// Replaces each short form in a plan by what it stands for.
    pub fn expand(&mut self, plan: &mut Plan) -> Result<(), String> {
        let mut reads = BTreeMap::new();
        for (name, read) in plan.iter() {
            let Some([first, last]) = read.numbered else {
                reads.insert(name.to_owned(), self.read(read.clone())?);
                continue;
            };
            if !name.contains('#') || first > last {
                return Err(format!(
                    "`numbered` needs a `#` in the name `{name}`, and a first and a last number"
                ));
            }
            for number in (first..=last).map(|number| number.to_string()) {
                let path = read.path.to_string().replace('#', &number).try_into()?;
                let one = self.read(Read { path, numbered: None, ..read.clone() })?;
                reads.insert(name.replace('#', &number), one);
            }
        }
        *plan = reads.into();
        Ok(())
    }

    fn read(&mut self, mut own: Read) -> Result<Read, String> {
        self.left = self.left.checked_sub(1).ok_or("its parts stand for too many reads")?;
        self.expand(&mut own.fields)?;
        let Some(name) = own.part.clone() else { return Ok(own) };
        let part =
            self.named.get(&name).ok_or_else(|| format!("there is no table [parts.{name}]"))?;
        if self.open.contains(&name) || self.open.len() > 2 * MAX_NESTING {
            return Err(format!(
                "the part `{name}` uses itself, or parts use each other too deeply"
            ));
        }
        self.open.push(name);
        let part = self.read(part.clone())?;
        self.open.pop();
        Ok(own.over(part))
    }
}

impl Plan {
    /// With each read that has `each` repeated for the `texts` of that key. One that is left with no fields is left out.
    pub fn for_each(
        &self,
        texts: &dyn Fn(&str) -> Result<Vec<String>, String>,
    ) -> Result<Self, String> {
        let mut reads = BTreeMap::new();
        for (name, read) in self.iter() {
            let filled = Read { fields: read.fields.for_each(texts)?, each: None, ..read.clone() };
            match &read.each {
                _ if filled.fields.is_empty() && !read.fields.is_empty() => {}
                None => drop(reads.insert(name.to_owned(), filled)),
                Some(_) if !name.contains('#') || !read.fields.is_empty() => {
                    return Err(format!(
                        "`each` needs a `#` in the name `{name}`, and no `fields`"
                    ));
                }
                Some(key) => reads.extend(texts(key)?.iter().map(|text| {
                    let mut one = filled.clone();
                    one.entry.iter_mut().for_each(|it| it.key = it.key.replace('#', text));
                    (name.replace('#', text), one)
                })),
            }
        }
        Ok(reads.into())
    }
}

impl Read {
    /// With what the part has, where it says nothing itself. Its path leads to where the part's starts.
    fn over(self, part: Self) -> Self {
        let fields = part.fields.iter().chain(self.fields.iter());
        let fields =
            BTreeMap::from_iter(fields.map(|(name, read)| (name.to_owned(), read.clone())));
        Self {
            thread_local: self.thread_local.or(part.thread_local),
            all: self.all || part.all,
            thread: self.thread.or(part.thread),
            static_field: self.static_field.or(part.static_field),
            frame: self.frame.or(part.frame),
            local: self.local.or(part.local),
            exception: self.exception.or(part.exception),
            path: self.path.then(&part.path),
            entry: self.entry.or(part.entry),
            seek: self.seek.or(part.seek),
            chain: self.chain.or(part.chain),
            branch: self.branch.or(part.branch),
            slice: self.slice.or(part.slice),
            max: self.max.or(part.max),
            top: self.top.or(part.top),
            once: self.once || part.once,
            paired: self.paired || part.paired,
            shown: self.shown || part.shown,
            joins: self.joins.or(part.joins),
            line: self.line.or(part.line),
            fields: fields.into(),
            part: self.part,
            numbered: None,
            each: self.each.or(part.each),
        }
    }
}
