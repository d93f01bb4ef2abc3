//! What can be learned of a plugin file without compiling it.

use crate::abi;
use crate::fault::excerpt;
use sha2::{Digest, Sha256};
use stackglot_resolve::Manifest;
use std::fmt;
use std::io::{self, Read};
use std::path::Path;
use wasmparser::{Parser, Payload};

/// The newest plugin interface that this release implements.
pub const INTERFACE: Version = Version { major: 1, minor: 1 };
/// The largest plugin file, in bytes.
pub const MAX_FILE_SIZE: usize = 16 << 20;

// These refuse at once, and with a plainer reason, much of what the compiler's limits would.
const MAX_CODE: usize = 2 << 20;
const MAX_FUNCTION: usize = 256 << 10;
const MAX_FUNCTIONS: usize = 20_000;
/// A few bytes declare any number of locals, and the compiler tracks each through every block.
const MAX_LOCALS: usize = 1 << 20;
const MAX_LOCALS_TIMES_SIZE: usize = 32 << 20;
const MAX_INSTANCES: usize = 64;
const MAX_NESTING: usize = 2;

const STAMP: &str = "stackglot-interface";
const MANIFEST: &str = "stackglot-manifest";

/// A version of the plugin interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    /// Changes when old plugins need a compatibility layer.
    pub major: u32,
    /// Changes when functions or interfaces are added.
    pub minor: u32,
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// What a plugin file says about itself.
#[derive(Clone, Debug)]
pub struct Inspection {
    /// The interface that it was built for.
    pub interface: Version,
    /// The file's digest, in hexadecimal, as `sha256` in a policy file takes it.
    pub sha256: String,
    /// What it declares.
    pub manifest: Manifest,
}

/// Reads a plugin file without compiling or running it. The error is a clause about the file, such
/// as "it is not WebAssembly", to follow the file's name.
pub fn inspect(bytes: &[u8]) -> Result<Inspection, String> {
    let (interface, manifest) = declarations(bytes)?;
    Ok(Inspection { interface, sha256: hex::encode(Sha256::digest(bytes)), manifest })
}

pub(crate) fn too_large() -> String {
    format!("it is larger than {} MiB; build it in release mode", MAX_FILE_SIZE >> 20)
}

/// [`inspect`] without the cost of a digest.
pub(crate) fn declarations(bytes: &[u8]) -> Result<(Version, Manifest), String> {
    if bytes.len() > MAX_FILE_SIZE {
        return Err(too_large());
    }
    if bytes.is_empty() {
        return Err("it is empty".to_owned());
    }
    if !bytes.starts_with(b"\0asm") {
        return Err("it is not WebAssembly; build one with `stackglot plugin build`".to_owned());
    }
    let outline = Outline::read(bytes).map_err(|error| {
        format!("it is truncated or damaged ({}); copy it again", excerpt(&error.to_string()))
    })?;

    // The version comes first: a newer plugin may import and declare things that are unknown here.
    let version = only_text(&outline.stamps, STAMP).and_then(parse_version);
    if let Ok(version) = version
        && version > INTERFACE
    {
        return Err(format!(
            "it needs plugin interface {version}, and this Stackglot has {INTERFACE}; \
             upgrade Stackglot, or build the plugin with an older SDK"
        ));
    }
    if let Some(import) = outline.foreign_import {
        let missing = if import.starts_with("wasi") { "WASI" } else { "such import" };
        return Err(format!(
            "it imports `{}`, and plugins get no {missing}; build it for wasm32-unknown-unknown \
             against the plugin interface alone",
            excerpt(import)
        ));
    }
    outline.check_size()?;
    let version = version?;
    let manifest = Manifest::parse(only_text(&outline.manifests, MANIFEST)?)
        .map_err(|why| format!("its manifest is wrong: {}", excerpt(&why)))?;
    Ok((version, manifest))
}

fn parse_version(text: &str) -> Result<Version, String> {
    let numbers = text.trim().split_once('.');
    numbers
        .and_then(|(major, minor)| {
            Some(Version { major: major.parse().ok()?, minor: minor.parse().ok()? })
        })
        .filter(|version| version.major > 0)
        .ok_or_else(|| {
            format!("its `{STAMP}` section is {text:.32?}, not a version such as \"1.0\"")
        })
}

/// The text of a custom section. C ends its strings with a zero, which is left out.
fn only_text<'a>(copies: &[&'a [u8]], section: &str) -> Result<&'a str, String> {
    let Some(first) = copies.first() else {
        return Err(format!("it has no `{section}` section, so it is not a Stackglot plugin"));
    };
    if copies.iter().any(|copy| copy != first) {
        return Err(format!("it has `{section}` sections that differ"));
    }
    let text = str::from_utf8(first).map_err(|_| format!("its `{section}` is not UTF-8"))?;
    Ok(text.trim_end_matches('\0'))
}

#[derive(Default)]
struct Outline<'a> {
    stamps: Vec<&'a [u8]>,
    manifests: Vec<&'a [u8]>,
    /// The first that is not of the plugin interface.
    foreign_import: Option<&'a str>,
    code: usize,
    functions: usize,
    largest_function: usize,
    locals: usize,
    locals_times_size: usize,
    instances: usize,
    nesting: usize,
}

impl<'a> Outline<'a> {
    fn read(bytes: &'a [u8]) -> wasmparser::Result<Self> {
        let mut outline = Self::default();
        let mut depth = 0;
        for payload in Parser::new(0).parse_all(bytes) {
            match payload? {
                Payload::Version { .. } => {
                    depth += 1;
                    outline.nesting = outline.nesting.max(depth);
                    // The parser takes memory for each level.
                    if depth > MAX_NESTING {
                        break;
                    }
                }
                Payload::End(_) => depth -= 1,
                Payload::CustomSection(section) => match section.name() {
                    STAMP => outline.stamps.push(section.data()),
                    MANIFEST => outline.manifests.push(section.data()),
                    _ => {}
                },
                Payload::ImportSection(imports) if depth == 1 => {
                    for import in imports.into_imports() {
                        outline.note_import(import?.module);
                    }
                }
                Payload::ComponentImportSection(imports) if depth == 1 => {
                    for import in imports {
                        outline.note_import(import?.name.name);
                    }
                }
                Payload::InstanceSection(section) => outline.instances += section.count() as usize,
                Payload::ComponentInstanceSection(section) => {
                    outline.instances += section.count() as usize;
                }
                Payload::CodeSectionEntry(body) => {
                    let size = body.as_bytes().len();
                    outline.code += size;
                    outline.functions += 1;
                    let mut locals = 0;
                    for group in body.get_locals_reader()? {
                        locals += group?.0 as usize;
                    }
                    outline.locals += locals;
                    outline.locals_times_size =
                        outline.locals_times_size.max(locals.saturating_mul(size));
                    outline.largest_function = outline.largest_function.max(size);
                }
                _ => {}
            }
        }
        Ok(outline)
    }

    fn note_import(&mut self, name: &'a str) {
        if self.foreign_import.is_none() && !name.starts_with(abi::PACKAGE) {
            self.foreign_import = Some(name);
        }
    }

    fn check_size(&self) -> Result<(), String> {
        let sizes = [
            (self.code, MAX_CODE, "bytes of code"),
            (self.largest_function, MAX_FUNCTION, "bytes of code in one function"),
            (self.functions, MAX_FUNCTIONS, "functions"),
            (self.locals, MAX_LOCALS, "local variables"),
            (self.locals_times_size, MAX_LOCALS_TIMES_SIZE, "locals times bytes in one function"),
            (self.instances, MAX_INSTANCES, "inner instances"),
            (self.nesting, MAX_NESTING, "levels of nesting"),
        ];
        match sizes.iter().find(|(size, limit, _)| size > limit) {
            Some((size, limit, what)) => Err(format!(
                "it has {size} {what}, and the limit is {limit}; build it in release mode, or make it smaller"
            )),
            None => Ok(()),
        }
    }
}

/// The bytes of a plugin file. The error is a clause about the file.
pub fn read_file(path: &Path) -> Result<Vec<u8>, String> {
    let unreadable = |error: io::Error| match error.kind() {
        io::ErrorKind::Other => error.to_string(),
        _ => format!("it cannot be read: {error}"),
    };
    let file = stackglot_policy::open_regular(path).map_err(unreadable)?;
    let size = file.metadata().map_err(unreadable)?.len();
    if size > MAX_FILE_SIZE as u64 {
        return Err(too_large());
    }
    let mut bytes = crate::address_space::buffer(size as usize)?;
    file.take(MAX_FILE_SIZE as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}
