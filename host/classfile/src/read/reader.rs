//! Big-endian numbers and counted lists, from the front of a slice.

#[derive(Clone, Copy)]
pub(crate) struct Reader<'a>(pub(crate) &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub(crate) fn take(&mut self, size: usize) -> Option<&'a [u8]> {
        self.0.split_off(..size)
    }

    #[inline]
    pub(crate) fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    #[inline]
    pub(crate) fn short(&mut self) -> Option<u16> {
        Some(u16::from_be_bytes(*self.take(2)?.first_chunk()?))
    }

    /// Bytes that follow their 32-bit count.
    pub(crate) fn block(&mut self) -> Option<&'a [u8]> {
        let size = u32::from_be_bytes(*self.take(4)?.first_chunk()?);
        self.take(size.try_into().ok()?)
    }

    /// Items that follow their 16-bit count.
    pub(crate) fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        (0..self.short()?).map(|_| item(self)).collect()
    }
}
