//! `{pid}`, `{host}`, `{start}`, `{cwd}` and `{env:NAME}`.

use crate::{PathPattern, did_you_mean};
use std::path::Path;
use std::sync::LazyLock;

/// While a JVM starts, it moves to another folder for a moment. Options are parsed before that.
pub(crate) static START_FOLDER: LazyLock<std::io::Result<std::path::PathBuf>> =
    LazyLock::new(std::env::current_dir);

/// When this process first read a policy, so that a reload keeps writing to the same file.
pub(crate) static START: LazyLock<jiff::Timestamp> = LazyLock::new(jiff::Timestamp::now);

pub(crate) enum Unfilled {
    /// The environment variable of this name has no value.
    Unset(String),
    Malformed(String),
}

/// Fills in the placeholders. `{{` and `}}` stand for the braces themselves.
pub(crate) fn fill(template: &str) -> Result<String, Unfilled> {
    fill_with(template, value)
}

/// Nothing if the path, from `folder`, is the same in every JVM.
pub(crate) fn pattern(folder: &Path, template: &str) -> Option<PathPattern> {
    // No path can hold a NUL.
    let stand_in = |name: &str| match name.to_ascii_lowercase().as_str() {
        name @ ("pid" | "host" | "start") => Ok(format!("\0{name}\0")),
        _ => value(name),
    };
    let path = folder.join(fill_with(template, stand_in).ok()?);
    let folder =
        path.ancestors().find(|above| !above.as_os_str().as_encoded_bytes().contains(&0))?;
    let rest = path.strip_prefix(folder).ok().filter(|_| folder != path)?;
    Some(PathPattern { folder: folder.to_owned(), rest: rest.to_owned() })
}

fn fill_with(
    template: &str,
    value: impl Fn(&str) -> Result<String, Unfilled>,
) -> Result<String, Unfilled> {
    let (mut filled, mut rest) = (String::new(), template);
    while let Some(brace) = rest.find(['{', '}']) {
        let (before, from_brace) = rest.split_at(brace);
        filled += before;
        if from_brace.starts_with("{{") || from_brace.starts_with("}}") {
            filled += &from_brace[..1];
            rest = &from_brace[2..];
            continue;
        }
        let Some((name, after)) = from_brace.strip_prefix('{').and_then(|s| s.split_once('}'))
        else {
            let fix = "a brace has no partner; write `{{` or `}}` for the brace itself";
            return Err(Unfilled::Malformed(fix.to_owned()));
        };
        if before.ends_with('$') {
            let fix = "a placeholder takes no `$`; write `{env:NAME}` for an environment variable";
            return Err(Unfilled::Malformed(fix.to_owned()));
        }
        filled += &value(name.trim())?;
        rest = after;
    }
    Ok(filled + rest)
}

fn value(name: &str) -> Result<String, Unfilled> {
    if let Some((prefix, variable)) = name.split_once(':')
        && prefix.eq_ignore_ascii_case("env")
    {
        let value = std::env::var(variable.trim()).ok().filter(|value| !value.is_empty());
        return value.ok_or_else(|| Unfilled::Unset(variable.trim().to_owned()));
    }
    match name.to_ascii_lowercase().as_str() {
        "pid" => Ok(std::process::id().to_string()),
        "host" => Ok(rustix::system::uname().nodename().to_string_lossy().into_owned()),
        "cwd" => START_FOLDER
            .as_ref()
            .map(|folder| folder.display().to_string())
            .map_err(|error| Unfilled::Malformed(format!("there is no current folder: {error}"))),
        "start" => Ok(START.strftime("%Y%m%dT%H%M%SZ").to_string()),
        _ => {
            let fix = did_you_mean(name, ["pid", "host", "start", "cwd", "env:NAME"]);
            Err(Unfilled::Malformed(format!("unknown placeholder `{{{name}}}`; {fix}")))
        }
    }
}
