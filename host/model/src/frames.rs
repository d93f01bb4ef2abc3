//! A finished stack, which its captures share.

use crate::Frame;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

/// Frames, innermost first. A copy is one reference, by which a sink can know a stack that it has had before.
#[derive(Clone, Debug, Default)]
pub struct Frames {
    all: Option<Arc<Vec<Frame>>>,
    count: usize,
}

impl Frames {
    /// Keeps the first `count`.
    #[inline]
    pub fn truncate(&mut self, count: usize) {
        if count < self.count {
            self.count = count;
            self.all.iter_mut().filter_map(Arc::get_mut).for_each(|all| all.truncate(count));
        }
    }

    /// A number that no other stack has while this one lasts. `None` if nothing else holds it, so that it will
    /// not come again.
    #[inline]
    pub fn id(&self) -> Option<[usize; 2]> {
        let all = self.all.as_ref().filter(|all| Arc::strong_count(all) > 1)?;
        Some([Arc::as_ptr(all).addr(), self.count])
    }
}

impl Deref for Frames {
    type Target = [Frame];

    #[inline]
    fn deref(&self) -> &[Frame] {
        self.all.as_ref().map_or(&[], |all| &all[..self.count])
    }
}

impl DerefMut for Frames {
    /// It copies them first if they are shared.
    fn deref_mut(&mut self) -> &mut [Frame] {
        self.all.as_mut().map_or(&mut [], |all| &mut Arc::make_mut(all)[..self.count])
    }
}

impl From<Vec<Frame>> for Frames {
    #[inline]
    fn from(frames: Vec<Frame>) -> Self {
        Self { count: frames.len(), all: Some(Arc::new(frames)) }
    }
}

impl FromIterator<Frame> for Frames {
    fn from_iter<I: IntoIterator<Item = Frame>>(frames: I) -> Self {
        Vec::from_iter(frames).into()
    }
}

impl<'a> IntoIterator for &'a Frames {
    type Item = &'a Frame;
    type IntoIter = std::slice::Iter<'a, Frame>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl PartialEq for Frames {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Frames {}
