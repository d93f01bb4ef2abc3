//! Reads each engine's own traces, as lists of `FUNCTION FILE:LINE`.

use crate::Engine;

/// The text between two marks.
fn between<'t>(text: &'t str, before: &str, after: &str) -> Option<&'t str> {
    Some(text.split_once(before)?.1.split_once(after)?.0)
}

impl Engine {
    /// Those that a run has printed.
    pub fn traces(self, printed: &str) -> Vec<Vec<String>> {
        match self {
            Self::Lua => printed
                .split("stack traceback:")
                .skip(1)
                .map(|it| it.lines().filter_map(lua).collect())
                .collect(),
            Self::BeanShell => printed.split("trace\n").skip(1).map(beanshell).collect(),
            Self::FreeMarker => printed
                .split("trace\n")
                .skip(1)
                .map(|it| it.lines().filter_map(freemarker).collect())
                .collect(),
        }
    }
}

fn lua(line: &str) -> Option<String> {
    let (place, what) =
        line.strip_prefix('\t')?.split_once(": in ").filter(|(place, _)| *place != "[Java]")?;
    Some(format!("{} {place}", what.trim_start_matches("function ").trim_matches(['\'', '(', ')'])))
}

/// Each line has a place, and the method that was called there.
fn beanshell(trace: &str) -> Vec<String> {
    let places = trace
        .lines()
        .filter_map(|it| Some((between(it, "in file: ", " :")?, between(it, "at Line: ", " :")?)));
    let names = trace
        .lines()
        .filter_map(|it| between(it, "Called from method: ", " :"))
        .chain(["<script>"]);
    places.zip(names).map(|((file, line), name)| format!("{name} {file}:{line}")).collect()
}

fn freemarker(line: &str) -> Option<String> {
    let place = line.rsplit_once("[in template ")?.1;
    let file = between(place, "\"", "\"")?;
    let name = between(place, "in macro \"", "\"")
        .or(between(place, "in function \"", "\""))
        .unwrap_or(file);
    Some(format!("{name} {file}:{}", between(place, "at line ", ",")?))
}
