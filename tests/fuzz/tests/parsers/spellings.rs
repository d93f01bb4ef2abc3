//! However people and their editors write a policy, its rules are the same.

use crate::rules;
use stackglot_fuzz::{Random, cases};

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
    let mut first = None;
    cases(1000, |random| {
        let text = spell(random);
        let rules = rules(&text).unwrap_or_else(|error| panic!("{error}\n\n{text}"));
        assert_eq!(rules.policies[0].trace, Some(stackglot_policy::Trace::Top(10)));
        assert_eq!(first.get_or_insert(rules.clone()), &rules, "{text}");
        true
    });
}

fn spell(random: &mut Random) -> String {
    let (mut tables, mut lines) = (TABLES, Vec::new());
    random.shuffle(&mut tables);
    for (header, keys) in tables {
        lines.push(header.to_owned());
        let mut keys = keys.to_vec();
        random.shuffle(&mut keys);
        for (key, value) in keys {
            let key = any_case(key, random).replace('_', random.pick::<&str>(&["_", "-"]));
            let equals = random.pick(&["=", " = ", "\t=  "]);
            lines.push(format!("{key}{equals}{}", spell_value(value, random)));
        }
    }
    let mut text = random.pick(&["", "\u{feff}", "\n\n", "# on = 'cpu'\n"]).to_string();
    for line in lines {
        text += *random.pick(&["", "  ", "\t"]);
        text += &line;
        text += *random.pick(&["\n", " \n", "\n\n", " # \"a\" = [é\n"]);
    }
    let text = if random.one_in(2) { text.trim_end() } else { &text };
    text.replace('\n', random.pick::<&str>(&["\n", "\r\n"]))
}

fn spell_value(value: Value, random: &mut Random) -> String {
    let quote = *random.pick(&["\"", "'", "\"\"\""]);
    let string = |text: &str| format!("{quote}{text}{quote}");
    match value {
        Word(word) => string(&any_case(word, random)),
        Text(text) => string(text),
        List([only]) if random.one_in(2) => string(only),
        List(items) => {
            let items: Vec<_> = items.iter().map(|item| string(item)).collect();
            format!(
                "[{}{}]",
                items.join(random.pick::<&str>(&[",", ",\n  "])),
                random.pick(&["", ",\n"])
            )
        }
        Bare(text) => text.to_owned(),
    }
}

fn any_case(word: &str, random: &mut Random) -> String {
    word.chars().map(|c| if random.one_in(4) { c.to_ascii_uppercase() } else { c }).collect()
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
