//! Reads a class file, has it changed, and writes it back, whatever its version.

use super::class::to_bytes;
use ristretto_classfile::ClassFile;
use std::ops::Range;

/// `minor_version` and `major_version`.
const VERSION: Range<usize> = 4..8;
/// The library refuses a version that is newer than itself, so it is always shown Java 17's.
const KNOWN_VERSION: [u8; 4] = [0, 0, 0, 61];

/// A file that holds anything which the library would lose is refused.
pub(super) fn edit(
    bytes: &[u8],
    change: impl FnOnce(&mut ClassFile<'_>) -> Result<(), String>,
) -> Result<Vec<u8>, String> {
    let text = |error: ristretto_classfile::Error| error.to_string();
    let version = bytes.get(VERSION).ok_or("its class file is cut short")?;
    let mut known = bytes.to_vec();
    known[VERSION].copy_from_slice(&KNOWN_VERSION);
    let mut file = ClassFile::from_slice(&known).map_err(text)?;
    if to_bytes(&file).map_err(text)? != known {
        return Err("its class file cannot be written back unchanged".to_owned());
    }
    change(&mut file)?;
    let mut changed = to_bytes(&file).map_err(text)?;
    changed[VERSION].copy_from_slice(version);
    Ok(changed)
}

#[cfg(test)]
mod tests {
    use super::super::{PointId, class, rewrite};
    use super::*;
    use ristretto_classfile::MethodAccessFlags;

    /// A class of this version, with the instance method `parks`, which has one return.
    fn class_of(minor: u16, major: u16) -> Vec<u8> {
        use ristretto_classfile::attributes::{Attribute, Instruction};
        let mut file = ClassFile::from_bytes(&class::hook_class().unwrap()).unwrap();
        for method in &mut file.methods {
            method.access_flags.remove(MethodAccessFlags::STATIC);
            if let [Attribute::Code { code, exception_table, .. }] = &mut method.attributes[..] {
                (*code, *exception_table) = (vec![Instruction::Return], Vec::new());
            }
        }
        let mut bytes = to_bytes(&file).unwrap();
        bytes[VERSION].copy_from_slice(&[minor.to_be_bytes(), major.to_be_bytes()].concat());
        bytes
    }

    fn hooked(bytes: &[u8]) -> Result<Vec<u8>, String> {
        edit(bytes, |file| rewrite::add_hook(file, class::PARKS, PointId(7)))
    }

    #[test]
    fn a_class_of_a_future_version_gets_the_same_hook_and_keeps_its_version() {
        const PREVIEW: u16 = 0xffff;
        let current = hooked(&class_of(0, 65)).unwrap();
        assert!(current.len() > class_of(0, 65).len());
        for (minor, major) in [(0, 70), (PREVIEW, 71), (0, 300)] {
            let original = class_of(minor, major);
            let future = hooked(&original).unwrap();
            assert_eq!(future[..VERSION.end], original[..VERSION.end]);
            assert_eq!(future[VERSION.end..], current[VERSION.end..]);
        }
    }

    #[test]
    fn a_class_that_would_not_survive_is_refused() {
        let original = class_of(0, 300);
        assert!(hooked(&original[..6]).is_err());
        assert!(hooked(&[&original[..], b"a future section"].concat()).is_err());
    }
}
