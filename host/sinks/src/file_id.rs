//! Tells whether two names or descriptors lead to one file.

use rustix::fs as sys;
use std::fs::{self, Metadata};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// A device and an inode.
pub(crate) type FileId = (u64, u64);

pub(crate) fn identity(metadata: &Metadata) -> FileId {
    (metadata.dev(), metadata.ino())
}

pub(crate) fn is_at(path: &Path, file: FileId) -> bool {
    fs::metadata(path).is_ok_and(|metadata| identity(&metadata) == file)
}

pub(crate) fn is_same_as(stream: impl AsFd, file: &Metadata) -> bool {
    sys::fstat(stream).is_ok_and(|stream| (stream.st_dev, stream.st_ino) == identity(file))
}
