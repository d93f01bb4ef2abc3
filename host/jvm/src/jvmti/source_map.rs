//! JSR-45 source maps, as far as the host needs them: to tell whose a class is.

use memchr::memmem::Finder;
use std::sync::LazyLock;

const MAGIC: &[u8] = b"SMAP";
const MAX_STRATUM: usize = 64;

/// The default stratum, which is a map's third line.
pub(crate) fn stratum(map: &[u8]) -> Option<&str> {
    let lines = map.split(|byte| b"\r\n".contains(byte));
    let mut lines = lines.filter(|line| !line.is_empty());
    lines.next().filter(|first| *first == MAGIC)?;
    let name = lines.nth(1).filter(|name| name.len() <= MAX_STRATUM)?;
    Some(str::from_utf8(name).ok()?.trim())
}

/// The strata of whatever looks like a map in a class file. Every class that is loaded comes through
/// here, so it is searched, not parsed; a false find only wakes a plugin.
pub(crate) fn strata_in(class_file: &[u8]) -> impl Iterator<Item = &str> {
    static FINDER: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(MAGIC));
    let header = |start: usize| &class_file[start..class_file.len().min(start + 4096)];
    FINDER.find_iter(class_file).filter_map(move |start| stratum(header(start)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stratum_is_found_whatever_ends_the_lines() {
        for end in ["\n", "\r\n", "\r"] {
            let bytes = ["\u{1}SMAPS\u{0}SMAP", "page.java", "Page", "*S Page"].join(end);
            assert_eq!(strata_in(bytes.as_bytes()).collect::<Vec<_>>(), ["Page"]);
        }
        assert_eq!(stratum(b"SMAP\npage.java\n"), None);
    }
}
