//! Comparing short names quickly.

/// `a == b`, a word at a time. In Wasm, `==` calls a loop that takes one byte at a time.
#[inline(always)]
pub(crate) fn same(a: &[u8], b: &[u8]) -> bool {
    if a.len() != b.len() {
        return false;
    }
    // The last word overlaps the others, so that no bytes are left over.
    if let (Some(end_a), Some(end_b)) = (a.last_chunk::<8>(), b.last_chunk()) {
        let mut words = a.as_chunks::<8>().0.iter().zip(b.as_chunks().0);
        return end_a == end_b && words.all(|(a, b)| a == b);
    }
    if let (Some(end_a), Some(end_b)) = (a.last_chunk::<4>(), b.last_chunk()) {
        return end_a == end_b && a.first_chunk::<4>() == b.first_chunk();
    }
    a.iter().zip(b).all(|(a, b)| a == b)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_at_any_place_of_any_length_is_seen() {
        for length in 0..40 {
            let original: Vec<u8> = (0..length).collect();
            assert!(same(&original, &original.clone()));
            assert!(!same(&original, &[&original[..], &[0]].concat()));
            for place in 0..original.len() {
                let mut changed = original.clone();
                changed[place] ^= 0x80;
                assert!(!same(&original, &changed), "{place} of {length}");
            }
        }
    }
}
