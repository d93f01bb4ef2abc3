//! Patterns, against the textbook table.

use proptest::collection::vec;
use proptest::prelude::*;
use stackglot_fuzz::cases;
use stackglot_fuzz::strategy::text;
use stackglot_model::Patterns;

fn by_the_table(pattern: &str, name: &str) -> bool {
    let name: Vec<char> = name.chars().collect();
    // Whether the pattern so far matches the first N characters.
    let mut row: Vec<bool> = (0..=name.len()).map(|length| length == 0).collect();
    let mut pattern = pattern.chars();
    while let Some(c) = pattern.next() {
        let literal = if c == '\\' { pattern.next() } else { (c != '?').then_some(c) };
        let next = |end: usize| match c {
            '*' => row[..=end].contains(&true),
            _ => end > 0 && row[end - 1] && literal.is_none_or(|it| it == name[end - 1]),
        };
        row = (0..=name.len()).map(next).collect();
    }
    row[name.len()]
}

#[test]
fn a_pattern_is_refused_or_matches_what_the_table_says() {
    let name = text(&["a", "ab", "é", "*", "?", "[", "-", "]", "{", ",", "}", "."], 10);
    // What stands for a character of the name in the pattern. `%` is that character.
    let stand_in = prop_oneof![
        8 => Just("%".to_owned()),
        3 => text(&["*", "?", "\\%"], 1),
        1 => text(&["a", "*", "**?"], 2),
    ];
    let matched = cases(10_000, (name, vec(stand_in, 12)), |(name, stand_ins)| {
        let pairs = name.chars().zip(stand_ins.iter().cycle());
        let pattern: String =
            pairs.map(|(c, stand_in)| stand_in.replace('%', &c.to_string())).collect();
        let Ok(patterns) = Patterns::new(vec![pattern.clone()]) else { return false };
        let expected = by_the_table(&pattern, &name);
        assert_eq!(patterns.accepts([&*name]), expected, "{pattern:?} on {name:?}");
        let opposite = Patterns::new(vec![format!("!{pattern}")]).unwrap();
        assert_eq!(opposite.accepts([&*name]), !expected, "!{pattern:?} on {name:?}");
        expected
    });
    assert!((0.2..0.9).contains(&matched), "{matched}");
}
