//! Confining paths to a folder.

use std::path::{Component, Path, PathBuf};

/// Where `path` leads, relative to `folder`, after `..` and links; nothing if that is not below the
/// folder. Neither needs to exist yet.
pub fn path_below(folder: &Path, path: &Path) -> Option<PathBuf> {
    let below = resolve(path).strip_prefix(resolve(folder)).ok()?.to_owned();
    (!below.as_os_str().is_empty()).then_some(below)
}

/// Follows links for as long as the path exists, and takes the rest as written.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
    }
    resolved
}
