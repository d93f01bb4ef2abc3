//! A walk of one thread's stack.

use crate::{HostFrame, Methods};
use std::sync::Arc;

/// How far a walk has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// It has as many frames as were wanted. There may be more.
    Paused,
    /// It has reached the bottom of the stack.
    Ended,
    /// There are more frames, but they cannot be had.
    Cut,
}

/// A walk that can stop and go on, since only plugins know how many host frames make one shown.
pub trait Stack {
    /// Extends `frames`, which holds what earlier calls gave, to at least `wanted` frames.
    fn fill(&mut self, frames: &mut Vec<HostFrame>, wanted: usize) -> Progress;

    /// The table that the frames' ids refer to.
    fn methods(&self) -> &dyn Methods;

    /// The same table, to keep.
    fn share_methods(&self) -> Arc<dyn Methods>;
}
