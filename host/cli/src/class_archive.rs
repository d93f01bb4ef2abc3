//! HotSpot refuses to start with a native agent if it is also to write a class data archive, and some
//! launchers ask for one by themselves.
//!
//! Only `_JAVA_OPTIONS` can overrule a launcher. It costs a line of output and hides misspelt flags,
//! so it is used only where the request can be seen.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

const REQUESTS: [&str; 2] = ["-XX:+AutoCreateSharedArchive", "-XX:ArchiveClassesAtExit"];
const LAST_OPTIONS: &str = "_JAVA_OPTIONS";
/// JDK 17 does not know the second.
const REFUSAL: &str =
    "-XX:+IgnoreUnrecognizedVMOptions -XX:-AutoCreateSharedArchive -XX:ArchiveClassesAtExit=";
/// More than any launcher script.
const MAX_SCRIPT: u64 = 256 << 10;
/// How many interpreters deep a script is followed.
const MAX_INTERPRETERS: usize = 3;

/// Keeps the command's JVMs from writing an archive, if they seem about to.
pub(crate) fn prevent(command: &mut Command) {
    let variables = env::vars_os().map(|(_, value)| value);
    let mut texts = command.get_args().map(OsStr::to_owned).chain(variables);
    if texts.any(|text| asks(&text.to_string_lossy()))
        || script_asks(command.get_program(), MAX_INTERPRETERS)
    {
        let existing = env::var_os(LAST_OPTIONS);
        let options: Vec<OsString> = existing.into_iter().chain([REFUSAL.into()]).collect();
        command.env(LAST_OPTIONS, options.join(OsStr::new(" ")));
    }
}

fn asks(text: &str) -> bool {
    REQUESTS.iter().any(|request| text.contains(request))
}

/// Looks in the script, in the `.sh` beside it that it may stand for, and in its interpreter.
fn script_asks(program: &OsStr, interpreters: usize) -> bool {
    let Some((path, text)) = find(program).and_then(|path| Some((path.clone(), script(&path)?)))
    else {
        return false;
    };
    let mut words = text[2..].lines().next().unwrap_or_default().split_whitespace();
    let interpreter = words.find(|word| !word.ends_with("/env") && !word.starts_with('-'));
    asks(&text)
        || script(&path.with_extension("sh")).is_some_and(|text| asks(&text))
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
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(MAX_SCRIPT).read_to_end(&mut bytes).ok()?;
    bytes.starts_with(b"#!").then(|| String::from_utf8_lossy(&bytes).into_owned())
}
