//! Reading a policy file.

use crate::error::{Fault, Place};
use crate::validate::Validator;
use crate::{Error, Options, Rules, open_regular, placeholders, syntax};
use std::collections::HashMap;

use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// The largest policy file, in bytes.
pub const MAX_FILE_SIZE: usize = 256 << 10;

/// A valid policy file.
#[derive(Clone, Debug)]
pub struct PolicyFile {
    /// What it says.
    pub rules: Rules,
    /// What its author should know, though the rules can run.
    pub warnings: Vec<Error>,
    path: PathBuf,
    source: String,
    places: HashMap<Place, Range<usize>>,
}

impl PolicyFile {
    /// Reads and validates the file. One that is absent or blank is an error, since a save in
    /// progress looks like that.
    pub fn read(path: impl AsRef<Path>, options: &Options) -> Result<Self, Error> {
        let path = path.as_ref();
        LazyLock::force(&placeholders::START);
        let bytes = read_bytes(path).map_err(|error| {
            Error::in_file(path, format_args!("cannot read the policy: {error}"))
        })?;
        let text = String::from_utf8(bytes).map_err(|error| {
            let start = error.utf8_error().valid_up_to();
            let before = String::from_utf8_lossy(&error.as_bytes()[..start]);
            Error::at(path, &before, start..start, "this is not UTF-8; save the file as UTF-8")
        })?;
        Self::parse(path, &text, options)
    }

    /// Validates `text` as if the file at `path` held it.
    pub fn parse(path: &Path, text: &str, options: &Options) -> Result<Self, Error> {
        let source = text.trim_start_matches('\u{feff}');
        if source.trim().is_empty() {
            let message = "the policy file is empty; add a [[policy]] table, or a comment to \
                           capture nothing";
            return Err(Error::in_file(path, message));
        }
        let locate = |fault: Fault| Error::at(path, source, fault.span, &shortened(&fault.message));
        let document = syntax::parse(source).map_err(locate)?;
        let absolute = std::path::absolute(path).map_err(|error| Error::in_file(path, error))?;
        let mut validator = Validator::new(&absolute, options);
        Ok(Self {
            rules: validator.rules(document).map_err(locate)?,
            warnings: validator.warnings.into_iter().map(locate).collect(),
            places: validator.places,
            path: path.to_owned(),
            source: source.to_owned(),
        })
    }

    /// Locates a fault that was found after the file was read.
    pub fn error_at(&self, place: Place, message: &str) -> Error {
        match self.places.get(&place) {
            Some(span) => Error::at(&self.path, &self.source, span.clone(), message),
            None => Error::in_file(&self.path, message),
        }
    }
}

/// A message may quote a value of any length. Its start says what is wrong, and its end the fix.
fn shortened(message: &str) -> String {
    const KEPT: usize = 250;
    if message.len() <= 2 * KEPT {
        return message.to_owned();
    }
    let (start, end) =
        (message.floor_char_boundary(KEPT), message.ceil_char_boundary(message.len() - KEPT));
    format!("{}...{}", &message[..start], &message[end..])
}

fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let file = open_regular(path).map_err(|error| match error.kind() {
        io::ErrorKind::Other => io::Error::other(format!("{error}; give the path of a TOML file")),
        _ => error,
    })?;
    file.take(MAX_FILE_SIZE as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_FILE_SIZE {
        return Err(io::Error::other(format!(
            "it is over the limit of {} KiB",
            MAX_FILE_SIZE >> 10
        )));
    }
    Ok(bytes)
}
