//! Carries out read plans, over any [`Heap`].
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

use crate::compiled::{NamedRead, Plan};
use crate::copies::Copies;
use crate::heap::{
    DEFAULT_ELEMENTS, DEFAULT_TEXT, Extent, FieldName, Heap, MAX_SNAPSHOT, MAX_VISITS, Shape, Value,
};
use crate::syntax::{Bound, Line, MAX_NAME, MAX_READS, Path, Read, Seek, Slice, Step};
use stackglot_model::{Block, PlanError, Snapshot};
use std::ops::Range;

/// The most objects that one `seek` tries.
const MAX_SEEK: usize = 64;
/// What one search of the thread locals counts as.
const THREAD_LOCAL_VISITS: u32 = 4096;
/// What one search of the frames counts as.
const FRAME_VISITS: u32 = MAX_VISITS / 4;

/// Few snapshots are larger.
const USUAL_SIZE: usize = 4096;

/// What closing the open records can take: each read's name, and a tag or a header.
pub const ROOM_AFTER_LIMIT: usize = MAX_READS * (MAX_NAME + 16);

/// Copies what `plan` names. `start` is the exception, at which reads that name no root begin.
pub fn copy<H: Heap>(
    heap: &H,
    plan: &Plan,
    start: Option<&H::Object>,
    extent: Extent,
) -> (Snapshot, Option<PlanError>) {
    let mut reader = Reader::new(heap, extent);
    reader.out.0.reserve(if extent == Extent::Whole { USUAL_SIZE } else { USUAL_SIZE / 8 });
    reader.run(plan, start)
}

/// The object at the end of `path`, if there is one.
pub fn find<H: Heap>(heap: &H, start: &H::Object, path: &Path) -> Option<H::Object> {
    Reader::new(heap, Extent::Whole).link(start, path)
}

/// Where a path ends.
enum Found<O> {
    Value(Value<O>),
    ClassOf(O),
}

pub(crate) struct Reader<'a, H> {
    heap: &'a H,
    extent: Extent,
    pub(crate) out: Snapshot,
    pub(crate) limit: usize,
    visits: u32,
    copies: Copies,
    error: Option<PlanError>,
}

impl<'a, H: Heap> Reader<'a, H> {
    pub(crate) fn new(heap: &'a H, extent: Extent) -> Self {
        let (out, visits, copies, error) = Default::default();
        Self { heap, extent, out, limit: MAX_SNAPSHOT, visits, copies, error }
    }

    pub(crate) fn run(
        &mut self,
        plan: &Plan,
        start: Option<&H::Object>,
    ) -> (Snapshot, Option<PlanError>) {
        let record = self.out.open(Block::Record);
        for NamedRead { label, read, .. } in &plan.0 {
            self.out.label(label);
            match (&read.thread_local, start) {
                (Some(class), _) => self.thread_local(class, read),
                (None, _) if read.frame.is_some() => self.frames(read),
                (None, Some(start))
                    if read
                        .exception
                        .as_ref()
                        .is_none_or(|class| self.heap.is_instance(start, class)) =>
                {
                    self.read(start, read)
                }
                (None, _) => self.out.null(),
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
    fn follow(&mut self, start: &H::Object, path: &Path) -> Found<H::Object> {
        if let Some(name) = path.sole_field() {
            self.visits += 1;
            return Found::Value(self.field(start, name));
        }
        self.follow_any(start, path)
    }

    #[inline(always)]
    fn field(&self, object: &H::Object, name: &FieldName<Box<str>>) -> Value<H::Object> {
        self.heap.keyed_field(object, FieldName { text: &name.text, key: name.key })
    }

    fn follow_any(&mut self, start: &H::Object, path: &Path) -> Found<H::Object> {
        if path.is_empty() {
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
    fn follow_route(&mut self, start: &H::Object, route: &[Step]) -> Option<Found<H::Object>> {
        let mut reached = None;
        for (index, step) in route.iter().enumerate() {
            self.visits += 1;
            let is_last = index + 1 == route.len();
            let object = reached.as_ref().unwrap_or(start);
            let value = match step {
                Step::Field(name) => self.field(object, name),
                Step::Index(index) => self.heap.element(object, *index),
                // A site must be the same for other objects.
                Step::Identity if self.extent == Extent::Top => Value::Int(0),
                Step::Identity => self
                    .heap
                    .identity(object)
                    .map_or(Value::Missing, |hash| Value::Int(hash.into())),
                Step::ClassId => self.heap.class_id(object).map_or(Value::Missing, Value::Int),
                Step::ClassName => return is_last.then(|| Found::ClassOf(object.clone())),
            };
            match value {
                Value::Object(next) if !is_last => reached = Some(next),
                Value::Int(_) | Value::Float(_) if !is_last => return None,
                value => return Some(Found::Value(value)),
            }
        }
        None
    }

    fn link(&mut self, start: &H::Object, path: &Path) -> Option<H::Object> {
        match self.follow(start, path) {
            Found::Value(Value::Object(next)) => return Some(next),
            Found::Value(Value::Null | Value::Missing) => {}
            _ => self.error = Some(PlanError::WrongType),
        }
        None
    }

    fn thread_local(&mut self, class: &str, read: &Read) {
        if self.exhausted() {
            return self.out.missing();
        }
        self.visits += THREAD_LOCAL_VISITS;
        match self.heap.thread_locals(class).as_deref() {
            Some(roots) if read.all => {
                let list = self.out.open(Block::List);
                roots.iter().for_each(|root| self.read(root, read));
                self.out.close(list, false);
            }
            Some([]) => self.out.null(),
            Some([root]) => self.read(root, read),
            _ => self.out.missing(),
        }
    }

    fn frames(&mut self, read: &Read) {
        // Reading frames is slow, and the top frame alone tells their sites apart.
        if self.exhausted() || self.extent == Extent::Top {
            return self.out.missing();
        }
        self.visits += FRAME_VISITS;
        let root = read.frame_method().zip(read.local.as_deref());
        let Some(frames) = root.and_then(|(method, class)| self.heap.frame_locals(method, class))
        else {
            return self.out.missing();
        };
        let outer = self.out.open(Block::List);
        for locals in frames {
            let inner = self.out.open(Block::List);
            locals.iter().for_each(|local| self.read(local, read));
            self.out.close(inner, false);
        }
        self.out.close(outer, false);
    }

    fn read(&mut self, start: &H::Object, read: &Read) {
        if self.exhausted() {
            return self.out.missing();
        }
        if read.path.is_empty() {
            return self.read_object(start, read);
        }
        let wants_object = || {
            read.chain.is_some()
                || read.slice.is_some()
                || read.seek.is_some()
                || read.looks_inside()
        };
        match self.follow(start, &read.path) {
            Found::Value(Value::Object(object)) => self.read_once(&object, read),
            Found::Value(Value::Int(_) | Value::Float(_)) | Found::ClassOf(_) if wants_object() => {
                self.wrong_type();
            }
            Found::Value(value) => self.item(value, read),
            Found::ClassOf(object) => self.class_name(&object, Block::Text),
        }
    }

    /// Rows share their file's name and their function's code, so this repeats the last copy of those.
    #[inline(always)]
    fn read_once(&mut self, object: &H::Object, read: &Read) {
        let Some(address) = self.heap.address(object) else {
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
        match read.seek.as_ref().map(|seek| self.seek(object, seek)) {
            None => self.read_found(object, read),
            Some(Some(found)) => self.read_found(&found, read),
            Some(None) => self.out.null(),
        }
    }

    fn seek(&mut self, start: &H::Object, seek: &Seek) -> Option<H::Object> {
        let mut current = start.clone();
        for _ in 0..MAX_SEEK {
            if self.link(&current, &seek.until).is_some() {
                return Some(current);
            }
            current = self.link(&current, &seek.by)?;
        }
        None
    }

    fn line(&mut self, object: &H::Object, line: &Line) -> Option<u32> {
        let text = self.link(object, &line.text)?;
        let add =
            |sum: i64, path| sum.checked_add(self.integer(object, path)? & line.mask.unwrap_or(-1));
        let index = line.offset.iter().try_fold(0, add)?;
        self.heap.line_at(&text, index.try_into().ok()?)
    }

    fn read_found(&mut self, object: &H::Object, read: &Read) {
        if let Some(next) = &read.chain {
            return self.chain(object, next, read);
        }
        if let Some(slice) = &read.slice {
            return self.slice(object, slice, read);
        }
        if read.looks_inside() {
            return self.listed_object(object, read);
        }
        match self.heap.shape(object) {
            Shape::Array(_) => self.slice(object, &Slice::default(), read),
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
        if let Some(line) = &read.line {
            match self.line(object, line) {
                Some(line) => self.out.int(line.into()),
                None => self.out.missing(),
            }
        } else if read.fields.is_empty() {
            self.leaf(object, self.heap.shape(object), None);
        } else {
            self.record(object, &read.fields);
        }
    }

    fn record(&mut self, object: &H::Object, fields: &Plan) {
        let record = self.out.open(Block::Record);
        for NamedRead { label, sole_field, read } in &fields.0 {
            self.out.label(label);
            let Some(name) = sole_field.as_ref().filter(|_| !self.exhausted()) else {
                self.read(object, read);
                continue;
            };
            self.visits += 1;
            match self.field(object, name) {
                Value::Int(number) => self.out.int(number),
                Value::Object(value) => self.read_once(&value, read),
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

    fn slice(&mut self, object: &H::Object, slice: &Slice, read: &Read) {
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
    fn range(&mut self, object: &H::Object, slice: &Slice, length: u32) -> Option<Range<u32>> {
        let start = slice.start.as_ref().map_or(Some(0), |start| self.bound(object, start))?;
        let end = match (&slice.length, &slice.last) {
            (Some(count), _) => start.checked_add(self.bound(object, count)?)?,
            (None, Some(last)) => self.bound(object, last)?.checked_add(1)?,
            (None, None) => length.into(),
        };
        let range = u32::try_from(start).ok()?..u32::try_from(end).ok()?;
        (range.start <= range.end && range.end <= length).then_some(range)
    }

    fn bound(&mut self, object: &H::Object, bound: &Bound) -> Option<i64> {
        match bound {
            Bound::Fixed(number) => Some((*number).into()),
            Bound::Field(field) => self.integer(object, &field.path)?.checked_add(field.by.into()),
        }
    }

    fn integer(&mut self, object: &H::Object, path: &Path) -> Option<i64> {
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
            current = self.link(&object, next);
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

    /// How many links come before a loop of `period` links; at most `most`.
    fn lead_in(&mut self, first: &H::Object, next: &Path, period: usize, most: usize) -> usize {
        let mut behind = Some(first.clone());
        let mut ahead = (0..period).try_fold(first.clone(), |object, _| self.link(&object, next));
        for count in 0..most {
            match (&behind, &ahead) {
                (Some(a), Some(b)) if !self.heap.same(a, b) => {
                    (behind, ahead) = (self.link(a, next), self.link(b, next));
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
