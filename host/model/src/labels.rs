//! What plugins have read of a thread's request, such as its trace id.

use crate::{Block, Encoded, GuestState, Purpose};
use smallvec::SmallVec;

/// A trace id and a span id need no allocation.
const INLINE: usize = 96;

/// Texts in the order in which they were read. Each has a name, and says whether it was cut.
#[derive(Debug, Default)]
pub struct Labels(SmallVec<[u8; INLINE]>);

impl Clone for Labels {
    #[inline]
    fn clone(&self) -> Self {
        Self(SmallVec::from_slice(&self.0))
    }
}

impl Labels {
    /// The texts of those states that are for labels, each under the name of its field or list.
    pub fn of(states: &[GuestState]) -> Self {
        let (mut labels, own) = (Self::default(), |it: &&GuestState| it.purpose == Purpose::Labels);
        let roots = states.iter().filter(own).filter_map(|it| it.snapshot.root());
        roots.for_each(|root| labels.add_all(b"", root));
        labels
    }

    fn add_all(&mut self, name: &[u8], value: Encoded<'_>) {
        if let Some(text) = value.payload(Block::Text) {
            self.push(name, text, value.is_cut());
        }
        value.items().for_each(|item| self.add_all(name, item));
        value.named_fields().for_each(|(name, field)| self.add_all(name, field));
    }

    /// Both are UTF-8, and the name is that of a read.
    #[inline]
    pub fn push(&mut self, name: &[u8], text: &[u8], is_cut: bool) {
        let [a, b, c, d] = (text.len() as u32).to_le_bytes();
        self.0.extend_from_slice(&[name.len() as u8, is_cut.into(), a, b, c, d]);
        self.0.extend_from_slice(name);
        self.0.extend_from_slice(text);
    }

    /// Puts `later` after its own.
    pub fn then(mut self, later: &Self) -> Self {
        self.0.extend_from_slice(&later.0);
        self
    }

    /// Leaves none.
    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Each name, its text, and whether that was cut.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, bool)> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            let [name, is_cut, size @ ..] = *rest.split_off(..6)?.first_chunk::<6>()?;
            let mut take = |size: usize| str::from_utf8(rest.split_off(..size)?).ok();
            Some((take(name.into())?, take(u32::from_le_bytes(size) as usize)?, is_cut != 0))
        })
    }

    /// The memory that it has allocated.
    #[inline]
    pub fn heap_bytes(&self) -> usize {
        if self.0.spilled() { self.0.capacity() } else { 0 }
    }
}
