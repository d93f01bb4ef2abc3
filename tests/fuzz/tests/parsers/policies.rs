//! Policy files: the documented ones, damaged ones, and single values.

use crate::{FILE, quoted, rules};
use stackglot_fuzz::strategy::{damaged_text, one_of, text};
use stackglot_fuzz::{cases, corpus};
use stackglot_policy::{MAX_DEPTH, MAX_FILE_SIZE};
use stackglot_tests::repository;
use std::time::Duration;

const POLICY: &str = "[[policy]]\nname = 'p'\nto = 'stderr'\n";
const WORDS: [&str; 20] = [
    "[",
    "]",
    "[[",
    "{",
    "}",
    "{pid}",
    "{env:",
    "=",
    "\"",
    "'",
    "\"\"\"",
    ",",
    ".",
    "#",
    "*",
    "!",
    "/",
    "ms",
    "nan",
    "1979-05-27",
];

/// The ready policies, the examples, and each block of the manual that has a policy.
fn documented() -> Vec<String> {
    let mut pages = corpus::texts(&repository().join("docs"), ".md");
    pages.push(std::fs::read_to_string(repository().join("README.md")).unwrap());
    let blocks = pages.iter().flat_map(|page| page.split("```toml\n").skip(1));
    let blocks = blocks.map(|rest| rest.split("```").next().unwrap().to_owned());
    let files = ["config", "examples"].map(|name| corpus::texts(&repository().join(name), ".toml"));
    blocks.chain(files.concat()).filter(|text| text.contains("[[policy]]")).collect()
}

#[test]
fn every_documented_policy_is_valid() {
    let all = documented();
    assert!(all.len() > 10);
    for text in all {
        assert_eq!(rules(&text).err(), None, "{text}");
    }
}

#[test]
fn a_damaged_file_gives_sound_rules_or_an_error_at_one_of_its_places() {
    let accepted = cases(4000, damaged_text(documented(), &WORDS), |text| {
        match rules(&text) {
            Ok(rules) => rules.policies.iter().for_each(|policy| {
                assert!((1..=MAX_DEPTH).contains(&policy.depth), "{text}");
                assert!(policy.trace.is_some() || !policy.to.is_empty(), "{text}");
                assert!(policy.to.iter().all(|sink| rules.sinks.contains_key(sink)), "{text}");
            }),
            Err(error) => {
                assert!(points_into(&error, &text), "{error}\n\n{text}");
                return false;
            }
        }
        true
    });
    assert!((0.1..0.9).contains(&accepted), "{accepted}");
}

fn points_into(error: &str, text: &str) -> bool {
    let place = error.strip_prefix(FILE).unwrap_or_default().split(':').skip(1);
    let numbers: Vec<usize> = place.take(2).map_while(|number| number.parse().ok()).collect();
    let [line, column] = numbers[..] else { return error.contains("is empty") };
    text.split('\n').nth(line - 1).is_some_and(|line| column <= line.chars().count() + 1)
}

#[test]
fn a_file_built_to_be_hard_gets_a_short_error_on_a_small_stack() {
    let fill = |piece: &str| piece.repeat((MAX_FILE_SIZE - 100) / piece.len());
    let hard = [
        format!("redact = {}", fill("[")),
        format!("[plugin.p]\nconfig = {}", fill("{a=")),
        format!("[plugin.p.config]\n{}z = 1", fill("a.")),
        format!("[plugin.p.config.{}z]", fill("a.")),
        format!("redact = [{}]", fill("'a',")),
        format!("{} = 1", fill("a")),
        format!("redact = 1{}", fill("0")),
        format!("{POLICY}on = '{}'", fill("x")),
        format!("{POLICY}on = 'cpu'\ndepth = '{}'", fill("x")),
        format!("{POLICY}on = 'cpu'\nenabled = '{}'", fill("x")),
        format!("labels.a = '{{{}}}'", "x".repeat(4000)),
        fill("[[policy]]\n"),
    ];
    let refuse = move || {
        for text in hard {
            let error = rules(&text).err().unwrap_or_else(|| panic!("accepted: {text:.60}"));
            assert!(error.len() < 1000, "{} bytes: {error:.300}", error.len());
        }
    };
    // What a JVM gives its threads, one of which reads the policy at start-up.
    std::thread::Builder::new().stack_size(1 << 20).spawn(refuse).unwrap().join().unwrap();
}

#[test]
fn a_quantity_is_its_number_times_its_unit_or_else_out_of_range() {
    let times =
        [("us", 1_000), ("µs", 1_000), ("μs", 1_000), ("MS", 1_000_000), (" min", 60e9 as u64)];
    let sizes =
        [("B", 1), ("kB", 1000), ("KiB", 1 << 10), (" mib", 1 << 20), ("GB", 1_000_000_000)];
    let keys = [
        ("on = 'lock'\nthreshold", times, Duration::from_hours(1).as_nanos() as u64),
        ("on = 'alloc'\ninterval", sizes, 1 << 30),
    ];
    let accepted = cases(
        1000,
        (one_of(&keys), 0..times.len(), 0..20_000_u64),
        |((key, units, most), unit, tenths)| {
            let (unit, size) = units[unit];
            let text = format!("{POLICY}{key} = '{}.{}{unit}'", tenths / 10, tenths % 10);
            let expected = Some((tenths * size + 5) / 10).filter(|amount| *amount <= most);
            assert_eq!(
                rules(&text).ok().map(|rules| rules.policies[0].spacing),
                expected,
                "{text}"
            );
            expected.is_some()
        },
    );
    assert!((0.3..0.95).contains(&accepted), "{accepted}");
}

#[test]
fn any_rate_that_is_accepted_can_be_kept() {
    let count = text(&["1", "0", "_", ".", "+", "e"], 2);
    let period = text(&["1", "0", ".", "-", "s", "ms", "us", "h", "d", "/"], 2);
    let accepted = cases(2000, (count, period), |(count, period)| {
        let text = format!("{POLICY}on = 'mark'\nrate = {}", quoted(&format!("{count}/{period}")));
        let Ok(rules) = rules(&text) else { return false };
        let rate = rules.policies[0].rate.unwrap();
        assert!(rate.count > 0 && rate.period >= Duration::from_millis(1), "{text}");
        true
    });
    assert!(accepted > 0.01, "{accepted}");
}

#[test]
fn doubled_braces_keep_any_text_beside_a_placeholder() {
    let side = text(&["{", "}", "pid", "env:", "a", "$"], 5);
    let filled = cases(1000, (side.clone(), side), |(before, after)| {
        let escaped = |text: &str| text.replace('{', "{{").replace('}', "}}");
        let template = format!("{}{{pid}}{}", escaped(&before), escaped(&after));
        let label = rules(&format!("labels.it = {}", quoted(&template)));
        match label.map(|rules| rules.labels["it"].clone()) {
            Ok(label) => assert_eq!(label, format!("{before}{}{after}", std::process::id())),
            Err(error) => assert!(before.ends_with('$') && error.contains("no `$`"), "{error}"),
        }
        !before.ends_with('$')
    });
    assert!(filled > 0.5, "{filled}");
}
