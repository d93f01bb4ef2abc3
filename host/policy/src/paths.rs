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

/// A colon alone makes no URL: a file's name can hold one.
pub(crate) fn url_scheme(path: &str) -> Option<&str> {
    let (scheme, rest) = path.trim_start().split_once(":/")?;
    let is_scheme = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.:".contains(c));
    let is_known = ["file", "http", "https"].iter().any(|known| scheme.eq_ignore_ascii_case(known));
    (is_scheme && rest.starts_with('/') || is_known).then_some(scheme)
}
