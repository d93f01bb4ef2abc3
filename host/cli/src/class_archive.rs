//! HotSpot refuses to start with a native agent if it is also to write a class data archive, and some
//! launchers ask for one by themselves.
//!
//! Only `_JAVA_OPTIONS` can overrule a launcher. It costs a line of output and hides misspelt flags,
//! so it is used only where the request can be seen.

use crate::jvm_flags::{expand, split};
use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::process::Command;

const REQUESTS: [&str; 3] =
    ["-XX:+AutoCreateSharedArchive", "-XX:+RecordDynamicDumpInfo", "-XX:ArchiveClassesAtExit"];
const LAST_OPTIONS: &str = "_JAVA_OPTIONS";
/// JDK 17 does not know the second.
const REFUSAL: &str = "-XX:+IgnoreUnrecognizedVMOptions -XX:-AutoCreateSharedArchive \
                       -XX:-RecordDynamicDumpInfo -XX:ArchiveClassesAtExit=";
/// More than any launcher script.
const MAX_SCRIPT: u64 = 256 << 10;
/// More than any file of flags, with a long class path in it.
const MAX_FLAGS_FILE: u64 = 64 << 20;
/// How many interpreters deep a script is followed.
const MAX_INTERPRETERS: usize = 3;

/// Keeps the command's JVMs from writing an archive, if they seem about to.
pub(crate) fn prevent(command: &mut Command) {
    let variables = env::vars_os().map(|(_, value)| value);
    let mut texts = command.get_args().map(OsStr::to_owned).chain(variables);
    if texts.any(|text| asks(&text.to_string_lossy(), None))
        || script_asks(command.get_program(), MAX_INTERPRETERS)
    {
        let existing = env::var_os(LAST_OPTIONS);
        let options: Vec<OsString> = existing.into_iter().chain([REFUSAL.into()]).collect();
        command.env(LAST_OPTIONS, options.join(OsStr::new(" ")));
    }
}

/// `text` is one flag or many, as in a variable or a script. The files that it names are sought in
/// the current folder and beside `script`, where many a script moves first.
fn asks(text: &str, script: Option<&Path>) -> bool {
    let words = text.lines().flat_map(split).chain([text.to_owned()]);
    // The JDK's tools hand the JVM what follows `-J`.
    let words = words.map(|word| word.strip_prefix("-J").unwrap_or(&word).to_owned()).collect();
    let mut names_a_pipe = false;
    let flags = expand(words, |name| {
        let mut paths = std::iter::once(name.into()).chain(script.map(|at| beside(at, name)));
        let Some(path): Option<PathBuf> = paths.find(|path| path.exists()) else {
            return Vec::new();
        };
        // To read a pipe would take its flags from the JVM, so any of them may be a request.
        names_a_pipe |= path.metadata().is_ok_and(|found| found.file_type().is_fifo());
        read(&path, MAX_FLAGS_FILE).unwrap_or_default()
    });
    let is_request = |flag: &String| REQUESTS.iter().any(|request| flag.contains(request));
    flags.iter().any(is_request) || names_a_pipe && script.is_none()
}

/// A leading variable, as in `$APP_HOME/jvm.args`, is taken for the script's folder.
fn beside(script: &Path, name: &str) -> PathBuf {
    let after_variable = name.strip_prefix('$').and_then(|rest| rest.split_once('/'));
    script.with_file_name(after_variable.map_or(name, |(_, rest)| rest))
}

/// Looks in the script, in the `.sh` beside it that it may stand for, and in its interpreter.
fn script_asks(program: &OsStr, interpreters: usize) -> bool {
    let Some((path, text)) = find(program).and_then(|path| Some((path.clone(), script(&path)?)))
    else {
        return false;
    };
    let mut words = text[2..].lines().next().unwrap_or_default().split_whitespace();
    let interpreter = words.find(|word| !word.ends_with("/env") && !word.starts_with('-'));
    asks(&text, Some(&path))
        || script(&path.with_extension("sh")).is_some_and(|text| asks(&text, Some(&path)))
        || interpreters > 0
            && interpreter.is_some_and(|name| script_asks(name.as_ref(), interpreters - 1))
}

fn find(program: &OsStr) -> Option<PathBuf> {
    let folders = match program.as_encoded_bytes().contains(&b'/') {
        true => vec![PathBuf::new()],
        false => env::split_paths(&env::var_os("PATH")?).collect(),
    };
    folders
        .iter()
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())?
        .canonicalize()
        .ok()
}

fn script(path: &Path) -> Option<String> {
    let bytes = read(path, MAX_SCRIPT)?;
    bytes.starts_with(b"#!").then(|| String::from_utf8_lossy(&bytes).into_owned())
}

/// The start of a plain file.
fn read(path: &Path, most: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    path.is_file().then(|| File::open(path))?.ok()?.take(most).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
