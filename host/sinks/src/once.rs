//! A file that is written once, such as the status file.

use crate::claim::claim;
use crate::file_id::is_same_as;
use crate::folder::Folder;
use crate::names;
use rustix::fs::Mode;
use stackglot_model::stream::{Batch, Stream};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// Writes `bytes` to `path`, and moves an earlier file aside as a sink does. A new file gets `mode`,
/// less the umask. Returns where they are, which is a numbered name if `path` is in use.
pub fn write_keeping_earlier(path: &Path, bytes: &[u8], mode: u32) -> io::Result<PathBuf> {
    if !write_in_place(path, bytes)? {
        let (folder, name) = Folder::of(path, None)?;
        let (_, number) = folder.with_scratch(Mode::from_raw_mode(mode), |mut file, scratch| {
            file.write_all(bytes)?;
            claim(&folder, scratch, &name)
        })?;
        return Ok(names::numbered_path(path, number));
    }
    Ok(path.to_owned())
}

/// Returns whether `path` is a stream, or an empty file that was made for us.
fn write_in_place(path: &Path, bytes: &[u8]) -> io::Result<bool> {
    let Ok(found) = path.metadata() else { return Ok(false) };
    let (mut stream, batch) =
        (Stream::default(), Batch { bytes: bytes.to_vec(), ends: vec![bytes.len()] });
    let outcome = if is_same_as(io::stderr(), &found) {
        stream.write_to_stderr(&batch)
    } else if is_same_as(io::stdout(), &found) {
        stream.write(io::stdout(), &batch)
    } else if found.is_file() && found.len() > 0 {
        return Ok(false);
    } else {
        let (folder, name) = Folder::of(path, None)?;
        let file = folder.open_to_append(&name)?;
        if found.is_file() && (file.try_lock().is_err() || file.metadata()?.len() > 0) {
            return Ok(false);
        }
        stream.write(file, &batch)
    };
    outcome.map(|()| true).map_err(|failure| failure.cause)
}
