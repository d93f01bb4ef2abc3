//! However people and their editors write a policy, its rules are the same.

use crate::rules;
use proptest::prelude::*;
use stackglot_fuzz::cases;
use stackglot_fuzz::strategy::one_of;
use std::cell::OnceCell;

#[derive(Clone, Copy)]
enum Value {
    /// Its letter case is free.
    Word(&'static str),
    Text(&'static str),
    List(&'static [&'static str]),
    Bare(&'static str),
}
use Value::{Bare, List, Text, Word};

const TABLES: [(&str, &[(&str, Value)]); 4] = [
    (
        "[[policy]]",
        &[
            ("name", Text("Errors é")),
            ("on", Word("exception")),
            ("class", List(&["java.io.IOException", "!Errno::*"])),
            ("thread", List(&["[ACTIVE] *"])),
            ("trace", Word("top")),
            ("trace_depth", Bare("1_0")),
            ("decide", Word("first-seen")),
            ("rate", Word("100/s")),
            ("message", Bare("false")),
            ("to", List(&["log"])),
        ],
    ),
    (
        "[sink.log]",
        &[("format", Word("jsonl")), ("path", Text("Out #1/{pid}")), ("max_size", Word("1MiB"))],
    ),
    ("[plugin.acme]", &[("allow", List(&["class-files"])), ("priority", Bare("-3"))]),
    ("[labels]", &[]),
];

#[test]
fn every_spelling_gives_the_same_rules() {
    let first = OnceCell::new();
    cases(1000, spelling(), |text| {
        let rules = rules(&text).unwrap_or_else(|error| panic!("{error}\n\n{text}"));
        assert_eq!(rules.policies[0].trace, Some(stackglot_policy::Trace::Top(10)));
        assert_eq!(first.get_or_init(|| rules.clone()), &rules, "{text}");
        true
    });
}

fn spelling() -> impl Strategy<Value = String> {
    let table = |(header, keys): (&str, &[(&'static str, Value)])| {
        let keys: Vec<_> = keys.iter().map(|&(key, value)| line(assignment(key, value))).collect();
        (line(Just(header.to_owned())), keys.prop_shuffle())
            .prop_map(|(header, keys)| header + &keys.concat())
            .boxed()
    };
    let start = one_of(&["", "\u{feff}", "\n\n", "# on = 'cpu'\n"]);
    (start, TABLES.map(table).to_vec().prop_shuffle(), any::<bool>(), one_of(&["\n", "\r\n"]))
        .prop_map(|(start, tables, is_trimmed, line_end)| {
            let text = format!("{start}{}", tables.concat());
            if is_trimmed { text.trim_end() } else { &text }.replace('\n', line_end)
        })
}

fn line(content: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    let end = one_of(&["\n", " \n", "\n\n", " # \"a\" = [é\n"]);
    (one_of(&["", "  ", "\t"]), content, end)
        .prop_map(|(indent, content, end)| format!("{indent}{content}{end}"))
}

fn assignment(key: &'static str, value: Value) -> impl Strategy<Value = String> {
    (any_case(key), one_of(&["_", "-"]), one_of(&["=", " = ", "\t=  "]), spelled(value)).prop_map(
        |(key, joint, equals, value)| format!("{}{equals}{value}", key.replace('_', joint)),
    )
}

fn spelled(value: Value) -> impl Strategy<Value = String> {
    let word = any_case(if let Word(word) = value { word } else { "" });
    let list_style = (any::<bool>(), one_of(&[",", ",\n  "]), one_of(&["", ",\n"]));
    (one_of(&["\"", "'", "\"\"\""]), word, list_style).prop_map(
        move |(quote, word, (is_bare, comma, last))| {
            let string = |text: &str| format!("{quote}{text}{quote}");
            match value {
                Word(_) => string(&word),
                Text(text) => string(text),
                List([only]) if is_bare => string(only),
                List(items) => {
                    let items: Vec<_> = items.iter().map(|item| string(item)).collect();
                    format!("[{}{last}]", items.join(comma))
                }
                Bare(text) => text.to_owned(),
            }
        },
    )
}

fn any_case(word: &'static str) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::bool::weighted(0.25), word.len()).prop_map(move |upper| {
        word.chars()
            .zip(upper)
            .map(|(c, is_upper)| if is_upper { c.to_ascii_uppercase() } else { c })
            .collect()
    })
}

#[test]
fn what_comes_along_with_a_paste_is_named() {
    for (text, cause) in [
        ("```toml\nredact = 'a'\n```", "Markdown"),
        ("redact = 'a'\rplugin_dirs = 'b'\r", "LF or CRLF"),
        ("[[policy]]\nredact = 'a'", "belongs at the top"),
    ] {
        let error = rules(text).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
