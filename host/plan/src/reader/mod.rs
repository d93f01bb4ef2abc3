//! Carries out read plans, over any [`Heap`].
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

mod entry;
mod explain;
mod roots;

pub use explain::{Outcome, Outcomes, is_explaining, outcomes, start_explaining};

use crate::compiled::{NamedRead, Plan};
use crate::copies::Copies;
use crate::frames::{Stack, Variables};
use crate::heap::{
    DEFAULT_ELEMENTS, DEFAULT_TEXT, Extent, FieldName, Heap, MAX_SNAPSHOT, MAX_VISITS, Shape, Value,
};
use crate::once::{Key, Remembered};
use crate::path::{Path, Step};
use crate::syntax::{Bound, Line, MAX_NAME, MAX_READS, Read, Seek, Slice};
use smallvec::SmallVec;
use stackglot_model::{Block, PlanError, Snapshot, fingerprint};
use std::ops::Range;

/// The most objects that one `seek` tries.
const MAX_SEEK: usize = 64;
/// The most objects at which one chain branches.
const MAX_BRANCHES: usize = 16;
/// How many objects with no address one reader knows its keys for.
const MAX_KEYED: usize = 64;

/// What looking up one thread local counts as.
const THREAD_LOCAL_VISITS: u32 = 256;

/// Few snapshots are larger.
pub(crate) const USUAL_SIZE: usize = 4096;

/// What closing the open records can take: each read's name, and a tag, a header or a key.
pub const ROOM_AFTER_LIMIT: usize = MAX_READS * (MAX_NAME + 32);

/// Copies what `plan` names. `start` is the exception, at which reads that name no root begin.
pub fn copy<H: Heap>(
    heap: &H,
    plan: &Plan,
    start: Option<&H::Object>,
    extent: Extent,
) -> (Snapshot, Option<PlanError>) {
    Reader::new(heap, extent).with_room(USUAL_SIZE).run(plan, start)
}

/// The object at the end of `path`, if there is one.
pub fn find<H: Heap>(heap: &H, start: &H::Object, path: &Path) -> Option<H::Object> {
    Reader::new(heap, Extent::Whole).link(Base::Object(start), path)
}

/// Where a path starts.
enum Base<'b, O> {
    Object(&'b O),
    Frame(&'b Variables<'b, O>),
}

impl<O> Clone for Base<'_, O> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<O> Copy for Base<'_, O> {}

/// Where a path ends.
enum Found<O> {
    Value(Value<O>),
    ClassOf(O),
}

pub(crate) struct Reader<'a, H: Heap> {
    heap: &'a H,
    extent: Extent,
    pub(crate) out: Snapshot,
    pub(crate) limit: usize,
    pub(crate) guest: usize,
    pub(crate) stack: Option<Stack<'a, H::Object>>,
    pub(crate) remembered: Option<&'a Remembered>,
    visits: u32,
    copies: Copies,
    /// What reads with `once` have given for objects that have no address.
    keyed: Vec<(H::Object, usize, Key)>,
    error: Option<PlanError>,
    /// If so, the names that lead to the current read, and why it has failed.
    pub(crate) explains: bool,
    trail: String,
    failure: Option<Outcome>,
}

impl<'a, H: Heap> Reader<'a, H> {
    #[inline]
    pub(crate) fn new(heap: &'a H, extent: Extent) -> Self {
        let (out, guest, stack, remembered, visits, copies, keyed, error, trail, failure) =
            Default::default();
        let (limit, explains) = (MAX_SNAPSHOT, is_explaining());
        Self {
            heap,
            extent,
            out,
            limit,
            guest,
            stack,
            remembered,
            visits,
            copies,
            keyed,
            error,
            explains,
            trail,
            failure,
        }
    }

    #[inline]
    pub(crate) fn with_room(mut self, whole: usize) -> Self {
        self.out.0 =
            Vec::with_capacity(if self.extent == Extent::Whole { whole } else { whole / 8 });
        self
    }

    pub(crate) fn run(
        &mut self,
        plan: &Plan,
        start: Option<&H::Object>,
    ) -> (Snapshot, Option<PlanError>) {
        let record = self.out.open(Block::Record);
        for NamedRead { label, read, .. } in plan.0.iter() {
            self.out.label(label);
            match self.explains {
                true => self.explained(label.name(), None, read, &|it| it.root(read, start)),
                false => self.root(read, start),
            }
        }
        self.out.close(record, false);
        (std::mem::take(&mut self.out), self.error)
    }

    #[inline(always)]
    fn exhausted(&mut self) -> bool {
        let exhausted = self.visits >= MAX_VISITS || self.out.0.len() >= self.limit;
        if exhausted {
            self.error = Some(PlanError::TooMuch);
        }
        exhausted
    }

    fn wrong_type(&mut self) {
        self.error = Some(PlanError::WrongType);
        self.out.missing();
    }

    #[inline(always)]
    fn follow(&mut self, start: Base<'_, H::Object>, path: &Path) -> Found<H::Object> {
        let found = match path.sole_field() {
            Some(name) => {
                self.visits += 1;
                Found::Value(self.field(start, name))
            }
            None => self.follow_any(start, path),
        };
        if matches!(found, Found::Value(Value::Missing | Value::Null)) && self.explains {
            self.explain_path(start, path);
        }
        found
    }

    #[inline(always)]
    fn field(&mut self, base: Base<'_, H::Object>, name: &FieldName<Box<str>>) -> Value<H::Object> {
        match base {
            Base::Object(object) => {
                self.heap.keyed_field(object, FieldName { text: &name.text, key: name.key })
            }
            Base::Frame(variables) => {
                self.visits += roots::VARIABLE_VISITS;
                variables.get(name.key)
            }
        }
    }

    fn follow_any(&mut self, start: Base<'_, H::Object>, path: &Path) -> Found<H::Object> {
        if let (true, Base::Object(start)) = (path.is_empty(), start) {
            return Found::Value(Value::Object(start.clone()));
        }
        let (mut met_primitive, mut last) = (false, Value::Missing);
        for route in &path.alternatives {
            match self.follow_route(start, route) {
                Some(Found::Value(Value::Missing)) => last = Value::Missing,
                Some(Found::Value(Value::Null)) if path.passes_null => last = Value::Null,
                Some(found) => return found,
                None => met_primitive = true,
            }
        }
        if met_primitive {
            self.error = Some(PlanError::WrongType);
        }
        Found::Value(last)
    }

    /// `None` if the route tries to go on from something that is not an object.
    #[inline(always)]
    fn follow_route(
        &mut self,
        start: Base<'_, H::Object>,
        route: &[Step],
    ) -> Option<Found<H::Object>> {
        let mut reached = None;
        for (index, step) in route.iter().enumerate() {
            self.visits += 1;
            let is_last = index + 1 == route.len();
            let value = match (step, reached.as_ref().map_or(start, Base::Object)) {
                (Step::Field(name), base) => self.field(base, name),
                (_, Base::Frame(_)) => Value::Missing,
                (Step::Index(index), Base::Object(object)) => self.heap.element(object, *index),
                (Step::ThreadLocal, Base::Object(local)) => {
                    self.visits += THREAD_LOCAL_VISITS;
                    self.heap.thread_local(local)
                }
                // A site must be the same for other objects.
                (Step::Identity, _) if self.extent == Extent::Top => Value::Int(0),
                (Step::Identity, Base::Object(object)) => self
                    .heap
                    .identity(object)
                    .map_or(Value::Missing, |hash| Value::Int(hash.into())),
                (Step::ClassId, Base::Object(object)) => {
                    self.heap.class_id(object).map_or(Value::Missing, Value::Int)
                }
                (Step::ClassName, Base::Object(object)) => {
                    return is_last.then(|| Found::ClassOf(object.clone()));
                }
            };
            match value {
                Value::Object(next) if !is_last => reached = Some(next),
                Value::Int(_) | Value::Float(_) if !is_last => return None,
                value => return Some(Found::Value(value)),
            }
        }
        None
    }

    fn link(&mut self, start: Base<'_, H::Object>, path: &Path) -> Option<H::Object> {
        match self.follow(start, path) {
            Found::Value(Value::Object(next)) => return Some(next),
            Found::Value(Value::Null | Value::Missing) => {}
            _ => self.error = Some(PlanError::WrongType),
        }
        None
    }

    fn read(&mut self, start: Base<'_, H::Object>, read: &Read) {
        if self.exhausted() {
            return self.out.missing();
        }
        if read.path.is_empty() {
            return match (start, &read.slice) {
                (Base::Object(object), _) => self.read_object(object, read),
                (_, Some(slice)) => self.slice(start, slice, read),
                _ if read.chain.is_none() && read.seek.is_none() && read.looks_inside() => {
                    self.inside(start, read)
                }
                _ => self.out.missing(),
            };
        }
        let wants_object = || {
            read.chain.is_some()
                || read.slice.is_some()
                || read.seek.is_some()
                || read.entry.is_some()
                || read.looks_inside()
        };
        match self.follow(start, &read.path) {
            Found::Value(Value::Object(object)) if read.once => self.read_once(&object, read),
            Found::Value(Value::Object(object)) => self.read_shared(&object, read),
            Found::Value(Value::Int(_) | Value::Float(_)) | Found::ClassOf(_) if wants_object() => {
                self.wrong_type();
            }
            Found::Value(value) => self.item(value, read),
            Found::ClassOf(object) => self.class_name(&object, Block::Text),
        }
    }

    /// Gives a key in place of the copy, which is made again only after a collection.
    fn read_once(&mut self, object: &H::Object, read: &Read) {
        let Some(remembered) = self.remembered else { return self.read_shared(object, read) };
        let (heap, which) = (self.heap, std::ptr::from_ref(read).addr());
        let address = heap.address(object);
        let name = address.zip(heap.epoch()).map(|it| fingerprint((it, which)));
        let known = name.and_then(|name| remembered.get(name)).or_else(|| {
            let mut keyed = self.keyed.iter().rev().filter(|it| it.1 == which);
            keyed.find(|it| heap.same(&it.0, object)).map(|it| it.2)
        });
        if let Some(key) = known.or_else(|| self.copy_once(remembered, object, read, name)) {
            key.append_to(&mut self.out);
        }
    }

    /// With no key, the copy stays where it is.
    #[inline(never)]
    fn copy_once(
        &mut self,
        remembered: &Remembered,
        object: &H::Object,
        read: &Read,
        name: Option<u64>,
    ) -> Option<Key> {
        let (start, extent) =
            (self.out.0.len(), std::mem::replace(&mut self.extent, Extent::Whole));
        self.copies = Copies::default();
        self.read_object(object, read);
        (self.extent, self.copies) = (extent, Copies::default());
        (self.heap.is_sound() && !self.exhausted()).then_some(())?;
        let key = remembered.keep(self.out.0.get(start..)?)?;
        self.out.0.truncate(start);
        name.inspect(|name| remembered.set(*name, key));
        // A signal handler's objects all have addresses.
        if self.heap.address(object).is_none() && self.keyed.len() < MAX_KEYED {
            self.keyed.push((object.clone(), std::ptr::from_ref(read).addr(), key));
        }
        Some(key)
    }

    /// Rows share their file's name and their function's code, so this repeats the last copy of those.
    #[inline(always)]
    fn read_shared(&mut self, object: &H::Object, read: &Read) {
        let Some(address) = self.heap.address(object).filter(|_| !self.explains) else {
            return self.read_object(object, read);
        };
        let start = self.out.0.len();
        match self.copies.get(address, read).filter(|bytes| start + bytes.len() < self.limit) {
            Some(bytes) => self.out.0.extend_from_within(bytes),
            None => {
                self.read_object(object, read);
                self.copies.set(address, read, start..self.out.0.len());
            }
        }
    }

    fn read_object(&mut self, object: &H::Object, read: &Read) {
        match read.entry.as_ref().map(|entry| self.entry(object, entry)) {
            None => self.read_sought(object, read),
            Some(Value::Object(value)) => self.read_sought(&value, read),
            Some(value) => self.item(value, read),
        }
    }

    #[inline(always)]
    fn read_sought(&mut self, object: &H::Object, read: &Read) {
        match read.seek.as_ref().map(|seek| self.seek(object, seek)) {
            None => self.read_found(object, read),
            Some(Some(found)) => self.read_found(&found, read),
            Some(None) => self.out.null(),
        }
    }

    fn seek(&mut self, start: &H::Object, seek: &Seek) -> Option<H::Object> {
        let mut current = start.clone();
        for _ in 0..MAX_SEEK {
            if self.link(Base::Object(&current), &seek.until).is_some() {
                return Some(current);
            }
            current = self.link(Base::Object(&current), &seek.by)?;
        }
        None
    }

    fn line(&mut self, object: Base<'_, H::Object>, line: &Line) -> Option<u32> {
        let text = self.link(object, &line.text)?;
        let add =
            |sum: i64, path| sum.checked_add(self.integer(object, path)? & line.mask.unwrap_or(-1));
        let index = line.offset.iter().try_fold(0, add)?;
        self.heap.line_at(&text, index.try_into().ok()?)
    }

    fn read_found(&mut self, object: &H::Object, read: &Read) {
        if let Some(next) = &read.chain {
            return match &read.branch {
                Some(branch) => self.branching_chain(object, next, branch, read),
                None => self.chain(object, next, read),
            };
        }
        if let Some(slice) = &read.slice {
            return self.slice(Base::Object(object), slice, read);
        }
        if read.looks_inside() {
            return self.listed_object(object, read);
        }
        match self.heap.shape(object) {
            Shape::Array(_) => self.slice(Base::Object(object), &Slice::default(), read),
            shape => self.leaf(object, shape, read.max),
        }
    }

    /// One element of a list, or a value that is no object.
    #[inline(always)]
    fn item(&mut self, value: Value<H::Object>, read: &Read) {
        match value {
            Value::Missing => self.out.missing(),
            Value::Null => self.out.null(),
            Value::Int(_) | Value::Float(_) if read.looks_inside() => self.wrong_type(),
            Value::Int(number) => self.out.int(number),
            Value::Float(number) => self.out.float(number),
            Value::Object(object) => self.listed_object(&object, read),
        }
    }

    #[inline(always)]
    fn listed_object(&mut self, object: &H::Object, read: &Read) {
        match read.looks_inside() {
            true => self.inside(Base::Object(object), read),
            false => self.leaf(object, self.heap.shape(object), None),
        }
    }

    #[inline(always)]
    fn inside(&mut self, base: Base<'_, H::Object>, read: &Read) {
        match read.line.as_ref().map(|line| self.line(base, line)) {
            Some(Some(line)) => self.out.int(line.into()),
            Some(None) => self.out.missing(),
            None => self.record(base, &read.fields),
        }
    }

    fn record(&mut self, base: Base<'_, H::Object>, fields: &Plan) {
        let record = self.out.open(Block::Record);
        for NamedRead { label, sole_field, read } in fields.0.iter() {
            self.out.label(label);
            if self.explains {
                self.explained(label.name(), Some(base), read, &|it| it.read(base, read));
                continue;
            }
            let Some(name) = sole_field.as_ref().filter(|_| !self.exhausted()) else {
                self.read(base, read);
                continue;
            };
            self.visits += 1;
            match self.field(base, name) {
                Value::Int(number) => self.out.int(number),
                Value::Object(value) => self.read_shared(&value, read),
                value => self.item(value, read),
            }
        }
        self.out.close(record, false);
    }

    fn leaf(&mut self, object: &H::Object, shape: Shape, max: Option<u32>) {
        match shape {
            Shape::Text => {
                let text = self.out.open(Block::Text);
                let cut = self.heap.append_text(object, text_limit(max), &mut self.out.0);
                self.out.close(text, cut);
            }
            Shape::Bytes(length) => self.bytes(object, 0..length, max),
            Shape::Array(_) | Shape::Plain => self.class_name(object, Block::Object),
        }
    }

    fn class_name(&mut self, object: &H::Object, block: Block) {
        let name = self.out.open(block);
        self.heap.append_class_name(object, &mut self.out.0);
        self.out.close(name, false);
    }

    fn bytes(&mut self, array: &H::Object, range: Range<u32>, max: Option<u32>) {
        let end = range.end.min(range.start.saturating_add(text_limit(max)));
        let bytes = self.out.open(Block::Bytes);
        self.heap.append_bytes(array, range.start..end, &mut self.out.0);
        self.out.close(bytes, end < range.end);
    }

    fn list_limit(&self, read: &Read) -> usize {
        match self.extent {
            Extent::Rows(rows) if read.paired => {
                read.max.unwrap_or(DEFAULT_ELEMENTS).min(rows) as usize
            }
            Extent::Whole | Extent::Rows(_) => read.max.unwrap_or(DEFAULT_ELEMENTS) as usize,
            Extent::Top => read.top.unwrap_or(1).into(),
        }
    }

    fn slice(&mut self, object: Base<'_, H::Object>, slice: &Slice, read: &Read) {
        let array = match self.follow(object, &slice.array) {
            Found::Value(Value::Object(array)) => array,
            Found::Value(Value::Null) => return self.out.null(),
            Found::Value(Value::Missing) => return self.out.missing(),
            _ => return self.wrong_type(),
        };
        let shape = self.heap.shape(&array);
        let (Shape::Array(length) | Shape::Bytes(length)) = shape else {
            return self.wrong_type();
        };
        let Some(mut range) = self.range(object, slice, length) else {
            return self.out.missing();
        };
        if let Shape::Bytes(_) = shape {
            return self.bytes(&array, range, read.max);
        }
        let list = self.out.open(Block::List);
        let (mut room, mut previous, element_at) =
            (self.list_limit(read), None, self.heap.elements(&array));
        while room > 0 && !self.exhausted() {
            let Some(index) = (if slice.reverse { range.next_back() } else { range.next() }) else {
                break;
            };
            self.visits += 1;
            let element = element_at(index);
            if let (true, Value::Object(object)) = (slice.distinct, &element)
                && previous
                    .replace(object.clone())
                    .is_some_and(|before| self.heap.same(&before, object))
            {
                continue;
            }
            room -= 1;
            self.item(element, read);
        }
        self.out.close(list, !range.is_empty());
    }

    /// `None` if a bound cannot be read or lies outside the array.
    fn range(
        &mut self,
        object: Base<'_, H::Object>,
        slice: &Slice,
        length: u32,
    ) -> Option<Range<u32>> {
        let start = slice.start.as_ref().map_or(Some(0), |start| self.bound(object, start))?;
        let end = match (&slice.length, &slice.last) {
            (Some(count), _) => start.checked_add(self.bound(object, count)?)?,
            (None, Some(last)) => self.bound(object, last)?.checked_add(1)?,
            (None, None) => length.into(),
        };
        let range = u32::try_from(start).ok()?..u32::try_from(end).ok()?;
        (range.start <= range.end && range.end <= length).then_some(range)
    }

    fn bound(&mut self, object: Base<'_, H::Object>, bound: &Bound) -> Option<i64> {
        match bound {
            Bound::Fixed(number) => Some((*number).into()),
            Bound::Field(field) => self.integer(object, &field.path)?.checked_add(field.by.into()),
        }
    }

    fn integer(&mut self, object: Base<'_, H::Object>, path: &Path) -> Option<i64> {
        match self.follow(object, path) {
            Found::Value(Value::Int(number)) => return Some(number),
            Found::Value(Value::Missing | Value::Null) => {}
            _ => self.error = Some(PlanError::WrongType),
        }
        None
    }

    /// Finds a loop by Brent's method, which holds two references however long the chain is.
    fn chain(&mut self, first: &H::Object, next: &Path, read: &Read) {
        let list = self.out.open(Block::List);
        let mut count = 0;
        let (mut landmark, mut landmark_index) = (first.clone(), 0);
        let mut current = Some(first.clone());
        while count < self.list_limit(read) && !self.exhausted() {
            let Some(object) = current else { break };
            count += 1;
            self.listed_object(&object, read);
            current = self.link(Base::Object(&object), next);
            let Some(following) = &current else { break };
            if self.heap.same(following, &landmark) {
                let period = count - landmark_index;
                let distinct = self.lead_in(first, next, period, landmark_index) + period;
                self.out.keep_items(list, distinct);
                self.copies = Copies::default();
                self.error = Some(PlanError::Cycle);
                break;
            }
            if count.is_power_of_two() {
                (landmark, landmark_index) = (following.clone(), count);
            }
        }
        self.out.close(list, current.is_some());
    }

    /// Each element's part of the list ends at null, or where it comes back to an object that has branched.
    fn branching_chain(&mut self, first: &H::Object, next: &Path, branch: &Slice, read: &Read) {
        let list = self.out.open(Block::List);
        // Each object that has branched, with its array and the indices that are left.
        let mut forks = SmallVec::<[(H::Object, H::Object, Range<u32>); MAX_BRANCHES]>::new();
        let (mut current, mut room) = (Some(first.clone()), self.list_limit(read));
        let is_cut = loop {
            let Some(object) = current.take() else {
                let Some((_, array, left)) = forks.iter_mut().rfind(|it| !it.2.is_empty()) else {
                    break false;
                };
                let index = if branch.reverse { left.next_back() } else { left.next() };
                current = index.and_then(|index| self.heap.element(array, index).into_object());
                self.visits += 1;
                match self.exhausted() {
                    true => break true,
                    false => continue,
                }
            };
            if room == 0 || self.exhausted() || forks.len() == MAX_BRANCHES {
                break true;
            }
            room -= 1;
            self.listed_object(&object, read);
            let base = Base::Object(&object);
            match self.link(base, &branch.array).map(|array| (self.heap.shape(&array), array)) {
                Some(_) if forks.iter().any(|it| self.heap.same(&it.0, &object)) => {}
                Some((Shape::Array(length), array)) => match self.range(base, branch, length) {
                    Some(indices) => forks.push((object.clone(), array, indices)),
                    None => break true,
                },
                _ => current = self.link(base, next),
            }
        };
        self.out.close(list, is_cut);
    }

    /// How many links come before a loop of `period` links; at most `most`.
    fn lead_in(&mut self, first: &H::Object, next: &Path, period: usize, most: usize) -> usize {
        let mut behind = Some(first.clone());
        let mut ahead =
            (0..period).try_fold(first.clone(), |object, _| self.link(Base::Object(&object), next));
        for count in 0..most {
            match (&behind, &ahead) {
                (Some(a), Some(b)) if !self.heap.same(a, b) => {
                    (behind, ahead) =
                        (self.link(Base::Object(a), next), self.link(Base::Object(b), next));
                }
                _ => return count,
            }
        }
        most
    }
}

fn text_limit(max: Option<u32>) -> u32 {
    max.unwrap_or(DEFAULT_TEXT).min(MAX_SNAPSHOT as u32 / 4)
}
