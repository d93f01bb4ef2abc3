//! Compares records with the stacks that the programs state, in the notation of `Probe.kt`. The
//! lines come from the text of the sources, and so owe nothing to the compiler or the plugin.

use crate::launch;
use stackglot_tests::Value;
use std::collections::HashMap;

/// The functions whose lambdas start the stated stacks.
const DRIVERS: [&str; 4] = ["names", "inlining", "coroutines", "generated"];

/// `FILE:LINE`, by tag.
fn places() -> HashMap<String, String> {
    let mut places = HashMap::new();
    for (file, text) in launch::sources() {
        for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.starts_with("//")) {
            if let Some((_, tag)) = line.split_once("// @") {
                assert_eq!(
                    places.insert(tag.to_owned(), format!("{file}:{number}")),
                    None,
                    "{tag}"
                );
            }
        }
    }
    places
}

/// A frame of the programs as `FUNCTION@FILE:LINE`, and any other as its function.
fn word(frame: &Value) -> String {
    let function = frame["function"].as_str().unwrap();
    let mark = if frame["async"] == true { "~" } else { "" };
    let place = format!("{}:{}", frame["file"].as_str().unwrap_or_default(), frame["line"]);
    match function.strip_prefix("shop.") {
        _ if frame["unresolved"] == true => format!("unresolved@{place}"),
        Some(name) if frame["lang"] == "kotlin" => format!("{mark}{name}@{place}"),
        Some(_) => format!("{function}@{place}"),
        None => format!("{mark}{function}"),
    }
}

fn stated_word(word: &str, places: &HashMap<String, String>) -> String {
    let Some((name, tag)) = word.split_once('@') else { return word.to_owned() };
    let tag = if tag.is_empty() { name.trim_start_matches('~') } else { tag };
    format!("{name}@{}", places.get(tag).unwrap_or_else(|| panic!("no line has the tag {tag}")))
}

fn is_driver(word: &str) -> bool {
    let name = word.trim_start_matches('~').split_once(".<lambda>@").map(|(name, _)| name);
    name.is_some_and(|name| DRIVERS.contains(&name) || name == "blocking")
}

/// With `gaps`, a line may be absent, and an unresolved frame may stand for several.
fn fits(stated: &[String], ours: &[String], gaps: bool) -> bool {
    match (stated, ours) {
        ([], ours) => ours.first().is_some_and(|word| is_driver(word)),
        ([any, rest @ ..], [first, others @ ..]) if any == "*" => {
            fits(rest, ours, gaps) || (!first.contains('@') && fits(stated, others, gaps))
        }
        ([_, rest @ ..], [first, others @ ..]) if gaps && first.starts_with("unresolved@") => {
            fits(rest, others, gaps) || fits(rest, ours, gaps)
        }
        ([word, rest @ ..], [first, others @ ..]) => {
            let lacks_line =
                first.strip_suffix("null").is_some_and(|known| word.starts_with(known));
            (word == first || (gaps && lacks_line)) && fits(rest, others, gaps)
        }
        (_, []) => false,
    }
}

/// Asserts that each stack that `stdout` states has one record, and that the two agree.
/// Of the generated stacks, `with_gaps` may leave something out; none may have anything wrong.
pub fn compare(stdout: &str, records: &[Value], with_gaps: usize) {
    let places = places();
    let stacks: Vec<&str> =
        stdout.lines().filter_map(|line| line.strip_prefix("EXPECT ")).collect();
    assert!(stacks.len() > 100, "{stdout}");
    assert_eq!(records.len(), stacks.len());
    let mut unmatched: Vec<&Value> = records.iter().collect();
    let (mut faults, mut gaps) = (Vec::new(), Vec::new());
    for stack in stacks {
        let index = unmatched.iter().position(|record| record["exception"]["message"] == stack);
        let frames = unmatched.remove(index.expect(stack))["frames"].as_array().unwrap();
        assert_eq!(frames[0]["function"], "shop.probe");
        let ours: Vec<String> = frames[1..].iter().map(word).collect();
        let stated: Vec<String> = stack.split(' ').map(|word| stated_word(word, &places)).collect();
        if !fits(&stated, &ours, false) {
            let is_generated = ours.iter().any(|word| word.contains("generated.<lambda>"));
            let list =
                if is_generated && fits(&stated, &ours, true) { &mut gaps } else { &mut faults };
            let ours = &ours[..ours.iter().position(|word| is_driver(word)).unwrap_or(ours.len())];
            list.push(format!("stated {}\n  ours {}", stated.join(" "), ours.join(" ")));
        }
    }
    assert!(faults.is_empty(), "{} stacks differ:\n{}", faults.len(), faults.join("\n"));
    assert!(gaps.len() <= with_gaps, "{} stacks have gaps:\n{}", gaps.len(), gaps.join("\n"));
}
