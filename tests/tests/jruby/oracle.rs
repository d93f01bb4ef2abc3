//! What Ruby says of its own exceptions, as `oracle.rb` prints it.

use crate::launch::base_name;

/// One exception.
pub struct Report<'a> {
    pub label: &'a str,
    pub class: &'a str,
    pub message: &'a str,
    /// In the form that `launch::stack` gives.
    pub stack: Vec<String>,
}

pub fn reports(stdout: &str) -> Vec<Report<'_>> {
    let lines = stdout.lines().filter_map(|line| line.strip_prefix("RUBY\t"));
    lines.map(|line| report(&line.split('\t').collect::<Vec<_>>())).collect()
}

fn report<'a>(fields: &[&'a str]) -> Report<'a> {
    let [label, class, message, backtrace @ ..] = fields else { panic!("{fields:?}") };
    let (mut stack, mut callers_place) = (Vec::new(), ":null");
    let mut lines: Vec<_> = backtrace.iter().map(|line| line.split_once(":in ").unwrap()).collect();
    // JRuby lists a built-in method once for each overload that a call has passed through.
    let java_file = |place: &'a str| Some(place.split_once(".java:")?.0);
    lines.dedup_by(|a, b| a.1 == b.1 && java_file(a.0).is_some_and(|f| Some(f) == java_file(b.0)));
    for (place, quoted) in lines.into_iter().rev() {
        let label = &quoted[1..quoted.len() - 1];
        // It gives a built-in method's place in its own source, where Ruby gives the caller's.
        let star = if place.contains(".java:") { "*" } else { "" };
        if star.is_empty() {
            callers_place = base_name(place);
        }
        stack.push(format!("{star}{label} ({})", callers_place.replace(">:", ":")));
    }
    stack.reverse();
    Report { label, class, message, stack }
}

/// Removes from a stack what JRuby's backtraces get wrong: version 9 swaps `class` and `module` in
/// compiled code, and a block in a singleton class's body can have a generated name.
pub fn without_known_flaws(stack: &[String]) -> Vec<String> {
    let mend = |frame: &String| match frame.split_once("<DUMMY_MC:") {
        Some((before, rest)) => [before, rest.split_once('>').unwrap().1].join("singleton class"),
        None => frame.replace("<module:", "<class:"),
    };
    stack.iter().map(mend).collect()
}
