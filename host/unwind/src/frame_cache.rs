//! Remembers which methods a `Method` address or a return address stands for.

use crate::code_cache::{CodeFrame, FrameKind, HeapBlock};
use crate::memory::{Mapped, Memory};
use crate::release::{Encoding, Layout};
use crate::scope_value::ScopeValue;
use foldhash::HashMap;
use stackglot_model::{AddressCache, HostFrame, MethodId, cache_size};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

/// How many frames fit in a return address's own cache line.
const INLINE_FRAMES: usize = 4;
/// Room for the frames of all longer chains.
const CHAIN_FRAMES: usize = 1 << 19;

/// Its ids are those of one method table. All threads share it, and none waits for another.
pub struct FrameCache {
    /// By `Method` address: its [`Witness`]; epoch and id; the bytecode's address.
    methods: AddressCache<4, { cache_size(4, 1 << 14) }>,
    /// By return address: see [`CachedFrame`].
    returns: AddressCache<8, { cache_size(8, 1 << 15) }>,
    /// By a hash of a [`VariableKey`]: the two words of that key, the second with a `ScopeValue`'s tag; its payload.
    variables: AddressCache<4, { cache_size(4, 1 << 13) }>,
    chains: Box<[AtomicU64]>,
    chains_used: AtomicUsize,
    chain_starts: Mutex<HashMap<Box<[HostFrame]>, usize>>,
}

/// What a walk needs of a `Method`.
#[derive(Clone, Copy)]
pub struct CachedMethod {
    /// Its place in the method table.
    pub id: MethodId,
    /// Where its bytecode starts; 0 if it is native.
    pub bytecode: usize,
}

/// A word that the JVM never unmaps, and changes before a `Method`'s address can be used again.
#[derive(Clone, Copy)]
pub enum Witness {
    /// Its `jmethodID`, where that points to it.
    Id(usize),
    /// The slot of a weak reference to its class, which lives as long as the cache. It says nothing of
    /// redefinitions, so none may be under way.
    Class(usize),
}

/// Names one slot of one of the methods at a return address.
#[derive(Clone, Copy)]
pub(crate) struct VariableKey {
    pub(crate) pc: usize,
    pub(crate) compile_id: u32,
    /// Counted from the innermost.
    pub(crate) scope: usize,
    pub(crate) bci: i32,
    pub(crate) slot: usize,
}

impl VariableKey {
    /// Its hash, and its two words.
    #[inline]
    fn words(self) -> (usize, u64, u64) {
        let place =
            (self.pc as u64) << 16 | u64::from(self.scope as u8) << 8 | u64::from(self.slot as u8);
        let hash = place.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 17;
        (hash as usize, place, u64::from(self.compile_id) << 32 | u64::from(self.bci as u16) << 8)
    }
}

/// A compiled frame, packed in one cache line.
pub(crate) struct CachedFrame([u64; 8]);

impl CachedFrame {
    /// `frames` holds the frames if they fit, or else where their chain starts.
    fn new(frame: &CodeFrame, count: usize, frames: [u64; INLINE_FRAMES]) -> Option<Self> {
        let HeapBlock { blob, map_entry, segments_in } = frame.block;
        let (count, segments_in) = (u8::try_from(count).ok()?, u16::try_from(segments_in).ok()?);
        let level = if let FrameKind::Compiled(level) = frame.kind { level } else { 0 };
        let [a, b, c, d] = frames;
        Some(Self([
            0,
            (blob as u64) << 16 | u64::from(level) << 8 | u64::from(count),
            (map_entry as u64) << 16 | u64::from(segments_in),
            u64::from(frame.compile_id) << 32 | u64::from(u32::try_from(frame.size).ok()?),
            a,
            b,
            c,
            d,
        ]))
    }

    /// Whether the same compilation is still at its address.
    #[inline(always)]
    pub(crate) fn is_current(&self, memory: &impl Memory, layout: &Layout) -> bool {
        let (blob, map_entry) = (self.blob(), (self.0[2] >> 16) as usize);
        let block = HeapBlock { blob, map_entry, segments_in: usize::from(self.0[2] as u16) };
        block.still_holds::<true>(memory, layout, self.compile_id())
    }

    #[inline(always)]
    pub(crate) fn blob(&self) -> usize {
        (self.0[1] >> 16) as usize
    }

    #[inline(always)]
    pub(crate) fn compile_id(&self) -> u32 {
        (self.0[3] >> 32) as u32
    }

    #[inline(always)]
    pub(crate) fn count(&self) -> usize {
        usize::from(self.0[1] as u8)
    }

    #[inline(always)]
    pub(crate) fn kind(&self) -> FrameKind {
        let level = (self.0[1] >> 8) as u8;
        if level == 0 { FrameKind::NativeWrapper } else { FrameKind::Compiled(level) }
    }

    #[inline(always)]
    pub(crate) fn size(&self) -> usize {
        self.0[3] as u32 as usize
    }
}

impl Default for FrameCache {
    fn default() -> Self {
        Self {
            methods: AddressCache::new(),
            returns: AddressCache::new(),
            variables: AddressCache::new(),
            chains: bytemuck::zeroed_slice_box(CHAIN_FRAMES),
            chains_used: AtomicUsize::new(0),
            chain_starts: Mutex::default(),
        }
    }
}

impl FrameCache {
    /// Whether new walks should start another.
    #[inline]
    pub fn is_nearly_full(&self) -> bool {
        self.chains_used.load(Ordering::Relaxed) > CHAIN_FRAMES / 8 * 7
    }

    /// What is remembered of the `Method` at this address, from this epoch of class redefinition.
    #[inline(always)]
    pub fn method(&self, memory: &impl Memory, method: usize, epoch: u32) -> Option<CachedMethod> {
        let [_, witness, epoch_and_id, bytecode] = self.methods.get(method)?;
        let word = memory.reread(Mapped(witness as usize & !1)).ok()?;
        let holds = word == method || witness & 1 == 1 && !Encoding::is_null(word);
        (((epoch_and_id >> 32) as u32 == epoch) & holds).then_some(CachedMethod {
            id: MethodId(epoch_and_id as u32),
            bytecode: bytecode as usize,
        })
    }

    /// The witness is read with a plain load.
    pub fn insert_method(&self, method: usize, witness: Witness, epoch: u32, it: CachedMethod) {
        let witness = match witness {
            Witness::Id(id) => id,
            Witness::Class(slot) => slot | 1,
        };
        let epoch_and_id = u64::from(epoch) << 32 | u64::from(it.id.0);
        self.methods.insert(method, [0, witness as u64, epoch_and_id, it.bytecode as u64]);
    }

    /// What is remembered of a return address. Its code may have been replaced since.
    #[inline(always)]
    pub(crate) fn frame(&self, pc: usize) -> Option<CachedFrame> {
        self.returns.get(pc).map(CachedFrame)
    }

    #[inline]
    pub(crate) fn variable(&self, key: VariableKey) -> Option<ScopeValue> {
        let (hash, place, code) = key.words();
        let [_, own_place, own_code, payload] = self.variables.get(hash)?;
        ((own_place, own_code & !0xff) == (place, code))
            .then(|| ScopeValue::of_words(own_code as u8, payload))
    }

    pub(crate) fn insert_variable(&self, key: VariableKey, value: ScopeValue) {
        let ((hash, place, code), (tag, payload)) = (key.words(), value.to_words());
        self.variables.insert(hash, [0, place, code | u64::from(tag), payload]);
    }

    /// It needs room for four frames more than it appends.
    #[inline(always)]
    pub(crate) fn append(&self, cached: &CachedFrame, out: &mut Vec<HostFrame>) {
        let (count, [_, _, _, _, frames @ ..]) = (cached.count(), cached.0);
        if count <= INLINE_FRAMES {
            // Copying all four and dropping the spares avoids a branch that cannot be predicted.
            let end = out.len() + count;
            out.extend_from_slice(&frames.map(HostFrame));
            out.truncate(end);
        } else {
            let start = frames[0] as u32 as usize;
            let chain = self.chains.get(start..start + count).unwrap_or_default().iter();
            out.extend(chain.map(|word| HostFrame(word.load(Ordering::Relaxed))));
        }
    }

    /// Without `may_allocate`, a long chain is stored again even if it is there already.
    pub(crate) fn insert_frame(
        &self,
        pc: usize,
        frame: &CodeFrame,
        frames: &[HostFrame],
        may_allocate: bool,
    ) -> Option<()> {
        let mut words = [0; INLINE_FRAMES];
        match frames.len() {
            ..=INLINE_FRAMES => words.iter_mut().zip(frames).for_each(|(word, it)| *word = it.0),
            _ if may_allocate => words[0] = self.shared_chain(frames)? as u64,
            _ => words[0] = self.new_chain(frames)? as u64,
        }
        self.returns.insert(pc, CachedFrame::new(frame, frames.len(), words)?.0);
        Some(())
    }

    /// Stores a chain once, however many return addresses and compilations share it.
    fn shared_chain(&self, frames: &[HostFrame]) -> Option<usize> {
        let mut starts = self.chain_starts.try_lock().ok()?;
        if let Some(start) = starts.get(frames) {
            return Some(*start);
        }
        let start = self.new_chain(frames)?;
        starts.insert(frames.into(), start);
        Some(start)
    }

    fn new_chain(&self, frames: &[HostFrame]) -> Option<usize> {
        let start = self.chains_used.fetch_add(frames.len(), Ordering::Relaxed);
        for (word, frame) in self.chains.get(start..start + frames.len())?.iter().zip(frames) {
            word.store(frame.0, Ordering::Relaxed);
        }
        Some(start)
    }
}
