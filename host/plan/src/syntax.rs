//! Read plans: what a plugin asks native code to copy from the heap.
//!
//! A plan is data in the plugin's manifest, so an operator can read it before granting it, and no
//! Wasm runs while it is carried out.

use crate::compiled::Plan;
use crate::frames::MethodGlobs;
use crate::path::{MAX_STEPS, Path, Step};
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::fmt;

/// The longest name of a record's field.
pub const MAX_NAME: usize = 64;

/// An array bound: a number, or the path of an integer field.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a number, or the path of an integer field")]
pub enum Bound {
    /// A constant.
    Fixed(u32),
    /// Read from the object that the slice's paths start at.
    Field(Shifted),
}

/// The path of an integer field, perhaps followed by `+N` or `-N`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shifted {
    /// The field.
    pub path: Path,
    /// What is added to it.
    pub by: i32,
}

impl TryFrom<String> for Shifted {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let split = text.rfind(['+', '-']).map(|sign| text.split_at(sign));
        let shifted = split.and_then(|(path, by)| Some((path, by.replace(' ', "").parse().ok()?)));
        let (path, by) = shifted.unwrap_or((&text, 0));
        Ok(Self { path: path.to_owned().try_into()?, by })
    }
}

impl From<Shifted> for String {
    fn from(Shifted { path, by }: Shifted) -> Self {
        if by == 0 { path.to_string() } else { format!("{path}{by:+}") }
    }
}

/// A search along a chain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Seek {
    /// The link to follow.
    pub by: Path,
    /// The search stops at the first object from which this leads to an object.
    pub until: Path,
}

/// One key's value in a map: a `java.util.HashMap`, an array of keys and values in turn, or two arrays.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// The key's text.
    pub key: String,
    /// From each key to its text, if it is no string itself.
    #[serde(default, skip_serializing_if = "Path::is_empty")]
    pub by: Path,
    /// The index of the first key, in an array of keys and values.
    #[serde(default)]
    pub start: u32,
    /// Where any other map has its entries.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arrays: Option<Arrays>,
}

/// A map that has each value at the index of its key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arrays {
    /// The array of keys.
    pub keys: Path,
    /// The array of values.
    pub values: Path,
    /// How many there are.
    pub size: Path,
}

/// The line of a place in a string, for a runtime that keeps offsets and not lines.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Line {
    /// The string.
    pub text: Path,
    /// Integer fields, whose sum is the place in UTF-16 units.
    pub offset: Vec<Path>,
    /// The bits of each field that count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mask: Option<i64>,
}

/// Part of an array. A `byte[]` gives bytes; any other array gives a list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Slice {
    /// Where the array is.
    pub array: Path,
    /// The first index; 0 by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<Bound>,
    /// How many elements; by default, all that follow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length: Option<Bound>,
    /// The last index, instead of `length`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last: Option<Bound>,
    /// List the last element first.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reverse: bool,
    /// Leave out an element that is the same object as the one listed before it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub distinct: bool,
}

/// What to copy: follow `path`, `entry` and `seek`; then make a list by `chain` or `slice`, if one is given; then copy
/// the `fields` of the object, or of each listed object. A bare string stands for `{ path = ".." }`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(remote = "Self", default, deny_unknown_fields)]
pub struct Read {
    /// At the top of a plan: start at this thread's `ThreadLocal` value of this class.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread_local: Option<String>,
    /// With `thread_local` or `static`: list every such value. Without this, several are no answer.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub all: bool,
    /// At the top of a plan: start at the thread, if it is of this class.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread: Option<String>,
    /// At the top of a plan: start at the object in this `CLASS.FIELD`.
    #[serde(rename = "static", skip_serializing_if = "Option::is_none")]
    pub static_field: Option<String>,
    /// At the top of a plan: start at each frame of these methods, whose variables are its fields.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame: Option<MethodGlobs>,
    /// With `frame`: start instead at each of its live variables of this class.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local: Option<String>,
    /// At the top of a plan: start at the exception that is being captured, if it is of this class.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exception: Option<String>,
    /// Where to go first.
    #[serde(skip_serializing_if = "Path::is_empty")]
    pub path: Path,
    /// Go on to one value of the map that is there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entry: Option<Entry>,
    /// Where to go next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seek: Option<Seek>,
    /// List the object, then the one that this path leads to, and so on until null.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chain: Option<Path>,
    /// With `chain`: at an object that has this array, go on from each of its elements in turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<Slice>,
    /// List part of an array.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slice: Option<Slice>,
    /// The most elements, bytes or characters to copy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<u32>,
    /// How many elements tell one site from another; 1 by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top: Option<u8>,
    /// What it copies from the object at the end of `path` never changes.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub once: bool,
    /// Each record that it gives stands for one frame that needs more, from the top.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub paired: bool,
    /// Inside a paired record: the list has one element for each frame that is shown for it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub shown: bool,
    /// In `owners`: an element bears only on the paired records that have the same value in this field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub joins: Option<String>,
    /// The line to find, instead of a record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<Line>,
    /// The record to make. Without it, the value itself is copied.
    #[serde(skip_serializing_if = "Plan::is_empty")]
    pub fields: Plan,
    /// The part of the manifest whose keys it has too.
    #[serde(rename = "use", skip_serializing)]
    pub part: Option<String>,
    /// It stands for a read for each number from the first to the last, in place of the `#` in its name and path.
    #[serde(skip_serializing)]
    pub numbered: Option<[u8; 2]>,
    /// In `labels`: it stands for a read for each text of this key of the plugin's `config`, in place of the `#` in
    /// its name and in the key of its `entry`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub each: Option<String>,
}

impl Read {
    /// Whether it, or a read inside it, has `once`.
    pub fn has_once(&self) -> bool {
        self.once || self.fields.values().any(Self::has_once)
    }

    /// Whether it, or a read inside it, is `paired`.
    pub fn has_pairs(&self) -> bool {
        self.paired || self.fields.values().any(Self::has_pairs)
    }

    /// Whether its path ends in `@id`, which says nothing outside its own capture.
    pub(crate) fn is_identity(&self) -> bool {
        self.path.alternatives.iter().any(|route| route.last() == Some(&Step::Identity))
    }

    /// Whether it gives something other than the value that it reaches.
    pub(crate) fn looks_inside(&self) -> bool {
        self.line.is_some() || !self.fields.is_empty()
    }

    fn roots(&self) -> usize {
        let named = [&self.thread_local, &self.thread, &self.static_field, &self.exception];
        named.into_iter().flatten().count() + usize::from(self.frame.is_some())
    }
}

impl Serialize for Read {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Read {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(PathOrTable)
    }
}

struct PathOrTable;

impl<'de> Visitor<'de> for PathOrTable {
    type Value = Read;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a path, or a table with `path`, `chain`, `slice` or `fields`")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Read, E> {
        let path = text.to_owned().try_into().map_err(E::custom)?;
        Ok(Read { path, ..Read::default() })
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Read, A::Error> {
        Read::deserialize(de::value::MapAccessDeserializer::new(map))
    }
}

/// Where the reads at the top of a plan start.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// Each names its own root.
    OwnRoot,
    /// At an object that the host supplies, unless they name a root.
    Object,
}

/// The most reads in one plan, nested ones included.
pub const MAX_READS: usize = 1024;
/// How deeply `fields` may nest.
pub const MAX_NESTING: usize = 8;

/// Checks what the plan's syntax cannot, and names the first fault.
pub fn validate(plan: &Plan, start: Start) -> Result<(), String> {
    if let Some((name, _)) = plan.iter().find(|(_, read)| read.roots() == 0)
        && start == Start::OwnRoot
    {
        return Err(format!(
            "the read `{name}` has no root; add `thread_local`, `frame`, `thread` or `static`"
        ));
    }
    if let Some((name, _)) = plan.iter().find(|(_, read)| read.frame.is_some())
        && start == Start::Object
    {
        return Err(format!("the read `{name}` has `frame`, which an exception's plan cannot"));
    }
    validate_nested(plan, 0, &mut 0)
}

fn validate_nested(plan: &Plan, nesting: usize, reads: &mut usize) -> Result<(), String> {
    for (name, read) in plan.iter() {
        *reads += 1;
        let two_ends = read.slice.as_ref().is_some_and(|s| s.length.is_some() && s.last.is_some());
        let is_list = read.chain.is_some() || read.slice.is_some();
        let is_record = read.seek.is_none() && read.looks_inside();
        let fault = if name.len() > MAX_NAME {
            format!("has a name of more than {MAX_NAME} bytes")
        } else if *reads > MAX_READS {
            format!("is past the limit of {MAX_READS} reads")
        } else if nesting >= MAX_NESTING {
            format!("nests more than {MAX_NESTING} deep")
        } else if nesting > 0 && read.roots() > 0 {
            "names a root inside `fields`".to_owned()
        } else if read.roots() > 1 {
            "has more than one root".to_owned()
        } else if read.line.is_some() && !read.fields.is_empty() {
            "has both `line` and `fields`".to_owned()
        } else if read.line.as_ref().is_some_and(|line| line.offset.len() > MAX_STEPS) {
            format!("has more than {MAX_STEPS} offsets")
        } else if read.path.alternatives.iter().flatten().count() > MAX_STEPS {
            format!("has a path of more than {MAX_STEPS} steps, with its part's")
        } else if read.each.is_some() {
            "has `each`, which is only for `labels`".to_owned()
        } else if read.entry.as_ref().is_some_and(|entry| entry.key.len() > MAX_NAME) {
            format!("has an `entry` whose key is longer than {MAX_NAME} bytes")
        } else if read.local.is_some() && read.frame.is_none() {
            "has `local` without `frame`".to_owned()
        } else if read.frame.is_some() && read.local.is_none() && is_list {
            "has `frame`, whose list is of frames; put `chain` or `slice` in one of its `fields`"
                .to_owned()
        } else if read.frame.is_some() && read.local.is_none() && read.path.is_empty() && !is_record
        {
            "starts at a frame, which is no object; begin a `path` or `fields` with a variable, such as `this`".to_owned()
        } else if read.all && read.thread_local.is_none() && read.static_field.is_none() {
            "has `all` without `thread_local` or `static`".to_owned()
        } else if read.branch.is_some() && read.chain.is_none() {
            "has `branch` without `chain`".to_owned()
        } else if read.once && read.path.is_empty() {
            "has `once` without a `path` to the object that never changes".to_owned()
        } else if read.once
            && (read.has_pairs() || read.shown || read.fields.values().any(Read::has_once))
        {
            "has `once`, and so cannot have `paired`, `shown` or another `once` in it".to_owned()
        } else if read.chain.is_some() && read.slice.is_some() {
            "has both `chain` and `slice`".to_owned()
        } else if read.paired && read.fields.is_empty() {
            "is `paired`, and has no `fields`".to_owned()
        } else if read.paired && read.fields.values().any(Read::has_pairs) {
            "is `paired`, and so is a read inside it".to_owned()
        } else if read.fields.values().filter(|it| it.shown).count() > usize::from(read.paired) {
            "has too many `shown` lists; only a `paired` read has one".to_owned()
        } else if read.joins.as_ref().is_some_and(|field| !read.fields.keys().any(|it| it == field))
        {
            "`joins` by a field that it lacks".to_owned()
        } else if two_ends {
            "has both `length` and `last`".to_owned()
        } else {
            validate_nested(&read.fields, nesting + 1, reads)?;
            continue;
        };
        return Err(format!("the read `{name:.MAX_NAME$}` {fault}"));
    }
    Ok(())
}
