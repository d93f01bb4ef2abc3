//! Start-up options.

use proptest::collection::vec;
use proptest::prelude::*;
use stackglot_fuzz::cases;
use stackglot_fuzz::strategy::{one_of, text};
use stackglot_policy::Options;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

const PATHS: [&str; 5] = ["policy", "output_dir", "status_file", "record", "plugin"];

#[test]
fn any_path_reaches_the_agent_as_one_word() {
    let start = text(&["%", "2C", ",", "=", "\"", "'", "{", "/", "a"], 6);
    cases(2000, (one_of(&PATHS), start, vec(any::<u8>(), 0..=4)), |(key, start, end)| {
        let mut path = [start.into_bytes(), end].concat();
        path.retain(|&byte| byte != 0);
        let mut options = Options::default();
        options.set(key, OsStr::from_bytes(&[b"/", &path[..]].concat())).unwrap();
        let text = options.to_string();
        assert!(
            text.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"'".contains(&byte)),
            "{text}"
        );
        assert_eq!(Options::parse(&text), Ok(options));
        true
    });
}

#[test]
fn any_text_is_refused_or_means_what_it_prints_as() {
    let switches = ["strict", "locals", "vm_exceptions", "perf-events", " POLICY"];
    let keys = [PATHS, switches].concat();
    let values = ["true", "False", "off", "exact", "/a", "%", "%2", "%ff", "=", "..", ","];
    let pair = (text(&keys, 1), text(&values, 2)).prop_map(|(key, value)| format!("{key}={value}"));
    let accepted = cases(3000, vec(pair, 2), |pairs| {
        let text = pairs.join(",");
        let Ok(options) = Options::parse(&text) else { return false };
        assert_eq!(Options::parse(&options.to_string()), Ok(options), "{text}");
        true
    });
    assert!((0.05..0.9).contains(&accepted), "{accepted}");
}
