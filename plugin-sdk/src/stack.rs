//! The stack that `transform` reads and edits.

use crate::instance::Meaning;
use crate::{FunctionId, Method, Value, method};
use std::cell::RefCell;

pub(crate) const HIDE: u32 = 0xFFFF_FFFF;
pub(crate) const KEEP: u32 = 0xFFFF_FFFE;
pub(crate) const UNRESOLVED: u32 = 0xFFFF_FFFD;

/// A frame's index, a function or one of the constants above, and a line.
pub(crate) type Edit = [u32; 3];

/// The JVM's frames, innermost first. It may stop short of the bottom.
pub struct Stack<'a> {
    pub(crate) frames: &'a [u64],
    /// By method.
    pub(crate) meanings: &'a [Meaning],
    pub(crate) needs_more: &'a [u32],
    /// Always in order of index.
    pub(crate) edits: RefCell<Vec<Edit>>,
}

/// One JVM frame. What the plugin shows for it replaces it, innermost first.
///
/// Editing a frame that the manifest does not own panics.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    stack: &'a Stack<'a>,
    index: usize,
}

/// A variable of a guest frame, from [`Frame::variable`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Variable {
    /// The index of the JVM frame.
    pub frame: u32,
    /// Which of the frames that are shown for it.
    pub nth: u32,
    /// Its name.
    pub name: String,
    /// Its value, unless that is unavailable.
    pub value: Option<String>,
}

impl Stack<'_> {
    /// The frames that the plugin classified as needing more, innermost first.
    pub fn needs_more(
        &self,
    ) -> impl DoubleEndedIterator<Item = Frame<'_>> + ExactSizeIterator + Clone {
        self.needs_more.iter().map(|&index| Frame { stack: self, index: index as usize })
    }

    /// Every frame, innermost first.
    pub fn frames(&self) -> impl DoubleEndedIterator<Item = Frame<'_>> + ExactSizeIterator + Clone {
        (0..self.frames.len()).map(|index| Frame { stack: self, index })
    }

    /// Each frame to which the read `name` of the manifest is attached, innermost first, with what was copied there.
    /// That is missing if it could not be read, and null if the frame is just being entered or left.
    pub fn attached<'v>(
        &self,
        state: Value<'v>,
        name: &str,
    ) -> impl Iterator<Item = (Frame<'_>, Value<'v>)> + Clone + use<'_, 'v> {
        let frames = state
            .get("@frames")
            .get(name)
            .items()
            .map_while(|it| self.get(it.int()?.try_into().ok()?));
        frames.zip(state.get(name).items().chain(std::iter::repeat(Value::MISSING)))
    }

    /// The frame at an index; 0 is the innermost.
    pub fn get(&self, index: usize) -> Option<Frame<'_>> {
        (index < self.frames.len()).then_some(Frame { stack: self, index })
    }
}

impl<'a> Frame<'a> {
    /// Its place in the stack; 0 is the innermost.
    pub fn index(&self) -> usize {
        self.index
    }

    /// The frame that it has called.
    pub fn callee(&self) -> Option<Frame<'a>> {
        self.stack.get(self.index.checked_sub(1)?)
    }

    /// The frame that called it.
    pub fn caller(&self) -> Option<Frame<'a>> {
        self.stack.get(self.index + 1)
    }

    /// The method that is running.
    pub fn method(&self) -> Method {
        Method::cached(self.method_id())
    }

    /// The [`Method::id`] of that method, which is quicker to get.
    #[inline]
    pub fn method_id(&self) -> u32 {
        self.stack.frames[self.index] as u32
    }

    /// The bytecode index, or -1 in a native method.
    pub fn bci(&self) -> i32 {
        (self.stack.frames[self.index] >> 32) as i32
    }

    /// The JVM's line.
    pub fn line(&self) -> Option<u32> {
        method::line_at(self.method_id(), self.bci())
    }

    /// Whether the manifest owns it.
    #[inline]
    pub fn is_owned(&self) -> bool {
        self.meaning() != Meaning::Foreign
    }

    /// Whether the plugin classified it as plumbing.
    pub fn is_hidden(&self) -> bool {
        self.meaning() == Meaning::Hide
    }

    /// The function that the plugin renamed it to.
    pub fn renamed(&self) -> Option<FunctionId> {
        match self.meaning() {
            Meaning::Rename(function) => Some(function),
            _ => None,
        }
    }

    /// For a frame that needs more, the number of its
    /// [`Role::NeedsMoreTagged`](crate::Role::NeedsMoreTagged), or 0 if it was given none.
    #[inline]
    pub fn tag(&self) -> Option<u32> {
        match self.meaning() {
            Meaning::NeedsMore(tag) => Some(tag),
            _ => None,
        }
    }

    /// Shows a guest frame in its place. Call this again for each caller that it also stands for.
    pub fn show(&self, function: impl Into<FunctionId>, line: impl Into<Option<u32>>) {
        self.edit(function.into().0, line.into().unwrap_or(0));
    }

    /// A variable of the `nth` frame that is shown for this one, from 0 and innermost first. With no
    /// value it is unavailable.
    pub fn variable(&self, nth: usize, name: &str, value: Option<&str>) -> Variable {
        Variable {
            frame: self.index as u32,
            nth: nth as u32,
            name: name.to_owned(),
            value: value.map(str::to_owned),
        }
    }

    /// Shows nothing in its place.
    pub fn hide(&self) {
        self.edit(HIDE, 0);
    }

    /// Shows the host frame.
    pub fn keep(&self) {
        self.edit(KEEP, 0);
    }

    /// Shows the host frame, marked as standing for guest frames that could not be read.
    pub fn unresolved(&self) {
        self.edit(UNRESOLVED, 0);
    }

    #[inline]
    fn meaning(&self) -> Meaning {
        self.stack.meanings[self.method_id() as usize]
    }

    fn edit(&self, function: u32, line: u32) {
        if !self.is_owned() {
            let method = self.method();
            panic!("{}.{} is not in the manifest's `owns`", method.class(), method.name());
        }
        let index = self.index as u32;
        let mut edits = self.stack.edits.borrow_mut();
        let place = edits.iter().rposition(|edit| edit[0] <= index).map_or(0, |before| before + 1);
        edits.insert(place, [index, function, line]);
    }
}
