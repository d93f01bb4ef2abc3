//! Remembers which methods a `Method` address or a return address stands for.
// A signal handler runs this, and a panic allocates.
#![deny(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, clippy::expect_used)]

use super::cache::Cache;
use super::code::{Block, CodeFrame, Origin};
use super::layout::Layout;
use crate::Jvm;
use crate::jni::Env;
use crate::jvmti::LiveMethod;
use crate::memory::{Memory, SafeFetch, Word};
use crate::methods::{MethodTable, Version};
use crate::traces::HostTraces;
use foldhash::HashMap;
use parking_lot::Mutex;
use stackglot_model::{Beside, HostFrame, Method, MethodId, Methods, WalkEnd};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

/// How many frames fit in a return address's own cache line.
const INLINE_FRAMES: usize = 4;
/// Room for the frames of all longer chains.
const CHAIN_FRAMES: usize = 1 << 19;

/// A method table and the caches whose entries point into it. They are replaced together.
// Apart from its reference count, which the worker keeps changing.
#[repr(align(128))]
pub struct MethodCache {
    pub(crate) table: MethodTable,
    pub(super) traces: HostTraces,
    /// By `Method` address: `jmethodID`; epoch and id; the bytecode's address, or 0 if native.
    methods: Cache<4, { 1 << 14 }>,
    /// By return address: see [`CachedFrame`].
    returns: Cache<8, { 1 << 15 }>,
    chains: Box<[AtomicU64]>,
    chains_used: AtomicUsize,
    chain_starts: Mutex<HashMap<Box<[HostFrame]>, usize>>,
}

/// A compiled frame, as it lies in the cache.
pub(super) struct CachedFrame([u64; 8]);

impl CachedFrame {
    /// `frames` holds the frames if they fit, or else where their chain starts.
    fn new(frame: &CodeFrame, count: usize, id: u32, frames: [u64; INLINE_FRAMES]) -> Option<Self> {
        let Block { blob, map_entry, segments_in } = frame.block;
        let (count, segments_in) = (u8::try_from(count).ok()?, u16::try_from(segments_in).ok()?);
        let level = if let Origin::Compiled { level, .. } = frame.origin { level } else { 0 };
        let [a, b, c, d] = frames;
        Some(Self([
            0,
            (blob as u64) << 16 | u64::from(level) << 8 | u64::from(count),
            (map_entry as u64) << 16 | u64::from(segments_in),
            u64::from(id) << 32 | u64::from(u32::try_from(frame.size).ok()?),
            a,
            b,
            c,
            d,
        ]))
    }

    #[inline(always)]
    fn block(&self) -> Block {
        let (blob, map_entry) = ((self.0[1] >> 16) as usize, (self.0[2] >> 16) as usize);
        Block { blob, map_entry, segments_in: usize::from(self.0[2] as u16) }
    }

    #[inline(always)]
    pub(super) fn count(&self) -> usize {
        usize::from(self.0[1] as u8)
    }

    #[inline(always)]
    pub(super) fn level(&self) -> u8 {
        (self.0[1] >> 8) as u8
    }

    #[inline(always)]
    fn compile_id(&self) -> u32 {
        (self.0[3] >> 32) as u32
    }

    #[inline(always)]
    pub(super) fn size(&self) -> usize {
        self.0[3] as u32 as usize
    }

    #[inline(always)]
    fn frames(&self) -> [HostFrame; INLINE_FRAMES] {
        [self.0[4], self.0[5], self.0[6], self.0[7]].map(HostFrame)
    }
}

impl MethodCache {
    pub(super) fn new(jvm: &'static Jvm) -> Self {
        Self {
            table: MethodTable::new(jvm),
            traces: HostTraces::default(),
            methods: Cache::new(),
            returns: Cache::new(),
            // SAFETY: zero bytes are an `AtomicU64`.
            chains: unsafe { Box::new_zeroed_slice(CHAIN_FRAMES).assume_init() },
            chains_used: AtomicUsize::new(0),
            chain_starts: Mutex::default(),
        }
    }

    /// Whether the method is synchronized, or may have a `monitorenter`.
    pub fn may_lock(&self, env: Env<'_>, method: MethodId) -> bool {
        self.table.may_lock(env, method)
    }

    #[inline]
    pub(super) fn is_spent(&self) -> bool {
        self.table.is_spent() || self.chains_used.load(Ordering::Relaxed) > CHAIN_FRAMES / 8 * 7
    }

    /// Stores a chain once, however many return addresses and compilations share it.
    pub(super) fn shared_chain(&self, frames: &[HostFrame]) -> Option<usize> {
        let mut starts = self.chain_starts.try_lock()?;
        if let Some(start) = starts.get(frames) {
            return Some(*start);
        }
        let start = self.new_chain(frames)?;
        starts.insert(frames.into(), start);
        Some(start)
    }

    /// This neither allocates nor locks.
    pub(super) fn new_chain(&self, frames: &[HostFrame]) -> Option<usize> {
        let start = self.chains_used.fetch_add(frames.len(), Ordering::Relaxed);
        for (word, frame) in self.chains.get(start..start + frames.len())?.iter().zip(frames) {
            word.store(frame.0, Ordering::Relaxed);
        }
        Some(start)
    }

    /// The id of the `Method` at this address and where its bytecode starts, or 0, if that is remembered.
    ///
    /// An address is reused once its class is unloaded. A `jmethodID` never is, and the JVM clears
    /// it first, so an entry holds while its `jmethodID` still points here.
    #[inline(always)]
    pub(super) fn known_method(&self, method: usize, epoch: u32) -> Option<(MethodId, usize)> {
        let [_, jvm_id, epoch_and_id, bytecode] = self.methods.get(method)?;
        // SAFETY: the JVM never frees a `jmethodID`.
        let current = unsafe { (jvm_id as *const usize).read_volatile() };
        (((epoch_and_id >> 32) as u32 == epoch) & (current == method))
            .then_some((MethodId(epoch_and_id as u32), bytecode as usize))
    }

    /// What is remembered of a return address; `Err` if its code has been replaced since.
    #[inline(always)]
    pub(super) fn known_return(
        &self,
        layout: &Layout,
        pc: usize,
    ) -> Option<Result<CachedFrame, ()>> {
        let cached = CachedFrame(self.returns.get(pc)?);
        /// Only for the addresses of a cached block.
        struct CodeCache;
        impl Memory for CodeCache {
            #[inline(always)]
            fn read<T: Word>(&self, address: usize) -> Result<T, WalkEnd> {
                // SAFETY: it was read when the entry was made, and the code cache never shrinks.
                Ok(unsafe { (address as *const T).read_volatile() })
            }
        }
        let holds = cached.block().still_holds(&CodeCache, layout, cached.compile_id());
        Some(if holds == Ok(true) { Ok(cached) } else { Err(()) })
    }

    /// It needs room for four frames more than it appends.
    #[inline(always)]
    pub(super) fn append(&self, cached: &CachedFrame, out: &mut Vec<HostFrame>) {
        let (count, frames) = (cached.count(), cached.frames());
        if count <= INLINE_FRAMES {
            // Copying all four and dropping the spares avoids a branch that cannot be predicted.
            let end = out.len() + count;
            out.extend_from_slice(&frames);
            out.truncate(end);
        } else {
            let [HostFrame(start), ..] = frames;
            let chain = self.chains.iter().skip(start as usize).take(count);
            out.extend(chain.map(|word| HostFrame(word.load(Ordering::Relaxed))));
        }
    }

    /// `store` keeps a chain that is too long for the entry itself.
    pub(super) fn remember(
        &self,
        (memory, layout): (&impl Memory, &Layout),
        (pc, frame): (usize, &CodeFrame),
        frames: &[HostFrame],
        store: fn(&Self, &[HostFrame]) -> Option<usize>,
    ) -> Option<()> {
        // A deoptimised frame's address is shared by the whole method, and a stub has no id by which
        // to validate an entry.
        if matches!(frame.origin, Origin::Stub | Origin::Compiled { deoptimised: true, .. }) {
            return None;
        }
        let mut words = [0; INLINE_FRAMES];
        if frames.len() <= INLINE_FRAMES {
            words.iter_mut().zip(frames).for_each(|(word, frame)| *word = frame.0);
        } else {
            words = [store(self, frames)? as u64, 0, 0, 0];
        }
        let id = frame.compile_id;
        frame.block.still_holds(memory, layout, id).ok()?.then_some(())?;
        self.returns.insert(pc, CachedFrame::new(frame, frames.len(), id, words)?.0);
        Some(())
    }
}

impl Methods for MethodCache {
    #[inline]
    fn serial(&self) -> u64 {
        self.table.serial()
    }

    #[inline]
    fn get(&self, id: MethodId) -> Option<&Method> {
        self.table.get(id)
    }

    fn class_file(&self, id: MethodId) -> Option<Arc<[u8]>> {
        self.table.class_file(id)
    }

    fn hold_class_files(&self, methods: &[MethodId]) -> Option<stackglot_model::ClassFileHold> {
        self.table.hold_class_files(methods)
    }

    fn class_file_beside(
        &self,
        wanted: &Beside,
        is_allowed: &dyn Fn(&Method) -> bool,
    ) -> Option<Arc<[u8]>> {
        self.table.class_file_beside(wanted, is_allowed)
    }

    fn given_beside(&self) -> Vec<(Beside, Arc<[u8]>)> {
        self.table.given_beside()
    }
}

/// Looks methods up for one walk.
#[derive(Clone, Copy)]
pub(super) struct Lookup<'a> {
    pub(super) jvm: &'static Jvm,
    pub(super) env: Env<'a>,
    pub(super) layout: &'a Layout,
    pub(super) memory: &'a SafeFetch,
    pub(super) names: &'a MethodCache,
    pub(super) epoch: u32,
}

impl Lookup<'_> {
    /// The id of the `Method` at this address, and where its bytecode starts, or 0.
    #[inline(always)]
    pub(super) fn method(&self, method: usize) -> Result<(MethodId, usize), WalkEnd> {
        self.names.known_method(method, self.epoch).map_or_else(|| self.new_method(method), Ok)
    }

    #[cold]
    #[inline(never)]
    fn new_method(&self, method: usize) -> Result<(MethodId, usize), WalkEnd> {
        let (memory, layout) = (self.memory, &self.layout.method);
        let jvm_id = layout.id(memory, method)?;
        layout.is_id(memory, jvm_id).then_some(()).ok_or(WalkEnd::NoMethodId)?;
        // SAFETY: it is the id of a method whose class cannot be unloaded just now.
        let live = unsafe { LiveMethod::new(jvm_id) };
        let version = Version { epoch: self.epoch, address: memory.read(jvm_id)? };
        let is_hidden = || layout.is_hidden(memory, method) == Ok(true);
        let id = self
            .names
            .table
            .intern(self.env, live, version, is_hidden)
            .ok_or(WalkEnd::NoMethodId)?;
        // Some JVMs leave an obsolete method's id dangling once the method is freed.
        let can_keep =
            version.address == method && matches!(self.jvm.jvmti.is_obsolete(live), Ok(false));
        // A redefinition in the meantime may have given the id to a newer version.
        if layout.id(memory, method)? != jvm_id || memory.read::<usize>(jvm_id)? != version.address
        {
            return Err(WalkEnd::NoMethodId);
        }
        let bytecode = layout.bytecode(memory, method)?.unwrap_or(0);
        if can_keep {
            let epoch_and_id = u64::from(self.epoch) << 32 | u64::from(id.0);
            self.names.methods.insert(method, [0, jvm_id as u64, epoch_and_id, bytecode as u64]);
        }
        Ok((id, bytecode))
    }
}
