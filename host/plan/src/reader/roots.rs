//! Where the reads at the top of a plan start.

use super::{Base, Reader};
use crate::frames::{MethodGlobs, Variables, Wanted};
use crate::heap::{DEFAULT_ELEMENTS, Extent, Heap, MAX_ROOTS, Roots, Value};
use crate::syntax::Read;
use stackglot_model::Block;

/// What one search of the thread locals, or of the static fields, counts as.
const SEARCH_VISITS: u32 = 4096;
/// What one variable of a frame counts as.
pub(super) const VARIABLE_VISITS: u32 = 4;

impl<H: Heap> Reader<'_, H> {
    /// `start` is for a read that names no root.
    pub(super) fn root(&mut self, read: &Read, start: Option<&H::Object>) {
        let heap = self.heap;
        let is_instance = |object: &H::Object, class: &Option<String>| {
            class.as_ref().is_none_or(|class| heap.is_instance(object, class))
        };
        if let Some(class) = &read.thread_local {
            return self.search(read, || heap.thread_locals(class));
        }
        if let Some(field) = &read.static_field {
            return self.search(read, || heap.statics(field));
        }
        if let Some(globs) = &read.frame {
            return self.frames(globs, read);
        }
        let thread =
            read.thread.as_ref().map(|_| heap.thread().filter(|it| is_instance(it, &read.thread)));
        match thread.as_ref().map_or(start, Option::as_ref) {
            Some(start) if is_instance(start, &read.exception) => {
                self.read(Base::Object(start), read)
            }
            _ => self.out.null(),
        }
    }

    fn search(&mut self, read: &Read, find: impl FnOnce() -> Option<Roots<H::Object>>) {
        if self.exhausted() {
            return self.out.missing();
        }
        self.visits += SEARCH_VISITS;
        match find().as_deref() {
            Some(roots) if read.all => {
                let list = self.out.open(Block::List);
                roots.iter().for_each(|root| self.read(Base::Object(root), read));
                self.out.close(list, false);
            }
            Some([]) => self.out.null(),
            Some([root]) => self.read(Base::Object(root), read),
            _ => self.out.missing(),
        }
    }

    /// One element for each frame that has the read, whether or not its slots can be read.
    fn frames(&mut self, globs: &MethodGlobs, read: &Read) {
        let (Some((stack, slots)), guest) = (self.stack, self.guest) else {
            return self.out.missing();
        };
        let attached = |place: usize| stack.attachments.of(*stack.frames.get(place)?, guest, globs);
        let mut places = (stack.skipped..stack.frames.len()).filter(|at| attached(*at).is_some());
        let mut room = match self.extent {
            // There, `max` is of the list that each variable leads to.
            Extent::Whole | Extent::Rows(_) if read.local.is_some() => DEFAULT_ELEMENTS as usize,
            _ => self.list_limit(read),
        };
        let (list, mut next) = (self.out.open(Block::List), places.next());
        if let (Some(slots), Some(first), 1..) = (slots, next, room) {
            slots.visit(first, &mut |place, slots| {
                let (method, bci) = (attached(place)?, stack.frames.get(place)?.bci());
                self.frame(&Variables::new(method, slots), bci, read);
                (next, room) = (places.next(), room - 1);
                next.filter(|_| room > 0 && !self.exhausted())
            });
        }
        while next.is_some() && room > 0 && !self.exhausted() {
            self.out.missing();
            (next, room) = (places.next(), room - 1);
        }
        self.out.close(list, next.is_some());
    }

    fn frame(&mut self, frame: &Variables<'_, H::Object>, bci: i32, read: &Read) {
        if frame.slots.is_passing() {
            return self.out.null();
        }
        let Some(class) = &read.local else { return self.read(Base::Frame(frame), read) };
        let (list, mut count) = (self.out.open(Block::List), 0);
        let mut visit = |object: H::Object| {
            self.visits += VARIABLE_VISITS;
            let is_wanted = self.heap.is_instance(&object, class);
            count += usize::from(is_wanted);
            if is_wanted && count <= MAX_ROOTS {
                self.read(Base::Object(&object), read);
            }
        };
        if !frame.slots.each_object(&mut visit) {
            for slot in frame.method.references(bci) {
                if let Value::Object(object) = frame.slots.get(Wanted::Live(frame.method, slot)) {
                    visit(object);
                }
            }
        }
        self.out.close(list, count > MAX_ROOTS);
    }
}
