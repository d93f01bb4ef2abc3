//! Where a walk puts its frames, and what it does about methods that are not in the cache.

use crate::code_cache::FrameKind;
use crate::frame_cache::CachedMethod;
use crate::memory::Memory;
use crate::release::MethodLayout;
use stackglot_model::{HostFrame, MethodId, WalkEnd};

/// The most frames of an asynchronous walk.
pub const MAX_FRAMES: usize = 16_384;
/// How many frames one step can add past the limit.
pub const SPARE_FRAMES: usize = 264;

/// Gives ids to the methods that are not in the cache. It is all that differs between a thread's walk
/// of itself, which can call the JVM, and an asynchronous one.
pub trait MethodResolver {
    /// Whether the walk may be in a signal handler, or reading something that is no frame.
    const IS_ASYNC: bool;

    /// For the `Method` of the frame at this place in the walk.
    fn resolve(
        &mut self,
        memory: &impl Memory,
        layout: &MethodLayout,
        method: usize,
        place: usize,
    ) -> Result<CachedMethod, WalkEnd>;

    /// Whether the frames from this place on may be cached.
    fn may_cache(&self, _place: usize) -> bool {
        true
    }

    /// Whether the layout of debug information can be trusted yet.
    fn may_decode(&self) -> bool {
        true
    }

    /// Whether it is `Continuation.enterSpecial`. An asynchronous walk knows that by its address.
    fn is_continuation_entry(&self, _method: MethodId) -> bool {
        false
    }

    /// Is told of each physical frame and its number of methods, or with `None` of a stale cache entry.
    #[inline(always)]
    fn observe(&mut self, _frame: Option<(FrameKind, usize)>) {}
}

/// A method that has no id yet. Its class may be unloaded at any time.
#[derive(Clone, Copy)]
pub struct UnresolvedMethod {
    /// The place of its frame, from the start of its walk.
    pub frame: u32,
    /// The address of its `Method`.
    pub address: usize,
    /// That of its `InstanceKlass`.
    pub klass: usize,
    /// Its number there.
    pub idnum: u16,
}

/// The resolver of an asynchronous walk: it lists the methods, to be resolved afterwards.
pub struct Deferred<'a> {
    methods: &'a mut Vec<UnresolvedMethod>,
    start: usize,
    is_still: &'a dyn Fn() -> bool,
}

impl Deferred<'_> {
    fn own(&self) -> &[UnresolvedMethod] {
        self.methods.get(self.start..).unwrap_or_default()
    }
}

impl MethodResolver for Deferred<'_> {
    const IS_ASYNC: bool = true;

    fn resolve(
        &mut self,
        memory: &impl Memory,
        layout: &MethodLayout,
        method: usize,
        place: usize,
    ) -> Result<CachedMethod, WalkEnd> {
        let ((klass, idnum), bytecode) =
            (layout.holder(memory, method)?, layout.bytecode(memory, method)?);
        self.methods.push(UnresolvedMethod { frame: place as u32, address: method, klass, idnum });
        Ok(CachedMethod { id: MethodId::UNKNOWN, bytecode })
    }

    fn may_cache(&self, place: usize) -> bool {
        self.own().last().is_none_or(|last| (last.frame as usize) < place) && (self.is_still)()
    }
}

/// The frames of one walk, at the end of a vector.
pub struct FrameBuffer<'a, R = Deferred<'a>> {
    pub(crate) frames: &'a mut Vec<HostFrame>,
    pub(crate) start: usize,
    /// How many frames are wanted.
    pub limit: usize,
    pub(crate) resolver: R,
}

impl<'a, R> FrameBuffer<'a, R> {
    /// Extends a walk, which has all of `frames`, to at least `limit`.
    #[inline(always)]
    pub fn with_resolver(frames: &'a mut Vec<HostFrame>, resolver: R, limit: usize) -> Self {
        Self { frames, start: 0, limit, resolver }
    }

    /// The walk's frames, innermost first.
    pub fn frames(&self) -> &[HostFrame] {
        self.frames.get(self.start..).unwrap_or_default()
    }

    /// Whether they are fewer than the limit.
    pub fn has_room(&self) -> bool {
        self.frames().len() < self.limit
    }
}

impl<'a> FrameBuffer<'a> {
    /// For an asynchronous walk. Nothing is allocated if each vector has room for `limit` and
    /// [`SPARE_FRAMES`] more.
    pub fn new(
        frames: &'a mut Vec<HostFrame>,
        unresolved: &'a mut Vec<UnresolvedMethod>,
        limit: usize,
    ) -> Self {
        let resolver =
            Deferred { start: unresolved.len(), methods: unresolved, is_still: &|| true };
        Self { start: frames.len(), frames, limit: limit.min(MAX_FRAMES), resolver }
    }

    /// Goes on with a walk that started at these places in the two vectors.
    pub fn started_at(self, frames: usize, unresolved: usize) -> Self {
        Self { start: frames, resolver: Deferred { start: unresolved, ..self.resolver }, ..self }
    }

    /// For a thread that may move. What is read of it once it has must not be cached.
    pub fn while_still(self, is_still: &'a dyn Fn() -> bool) -> Self {
        Self { resolver: Deferred { is_still, ..self.resolver }, ..self }
    }

    /// Keeps the first `count` frames.
    pub fn truncate(&mut self, count: usize) {
        self.frames.truncate(self.start + count);
        let kept = self.resolver.own().partition_point(|method| (method.frame as usize) < count);
        self.resolver.methods.truncate(self.resolver.start + kept);
    }

    pub(crate) fn set_top_bci(&mut self, bci: i32) {
        if let Some(top) = self.frames.get_mut(self.start) {
            *top = HostFrame::new(top.method(), bci);
        }
    }
}
