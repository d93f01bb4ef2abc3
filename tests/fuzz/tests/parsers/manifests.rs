//! Plugins' manifests and read plans, which a stranger may have written, and recordings.

use proptest::prelude::*;
use stackglot_fuzz::strategy::{damaged_text, text};
use stackglot_fuzz::{cases, corpus};
use stackglot_plan::{MAX_STEPS, Path, Shifted};
use stackglot_resolve::Recording;
use stackglot_resolve::{MAX_MANIFEST_SIZE, Manifest};
use stackglot_tests::{Value, repository};

const STEPS: [&str; 12] =
    ["a", "b", ".", ".", "|", "??", "@class", "@", "7", "+1", "-2147483648", "4294967295"];

#[test]
fn a_damaged_manifest_is_refused_or_survives_being_printed() {
    let manifests = corpus::texts(&repository().join("plugins"), "plugin.toml");
    let words = [&STEPS[..], &["\"", "{", "}", "[", "]", "=", ",", "fields.", "*"]].concat();
    let accepted = cases(400, damaged_text(manifests, &words), |text| {
        let Ok(manifest) = Manifest::parse(&text) else {
            return false;
        };
        // What `plugin inspect` shows an operator must be what the agent will do.
        let again: Manifest = toml::Value::try_from(&manifest).unwrap().try_into().unwrap();
        // A printed read has what it took from a part, and no longer the part's name.
        let [again, manifest] = [again, manifest].map(|it| {
            let name =
                |text: String, name| text.replace(&format!("part: Some({name:?})"), "part: None");
            it.parts.keys().fold(format!("{it:?}"), name)
        });
        assert_eq!(again, manifest);
        true
    });
    assert!((0.1..0.9).contains(&accepted), "{accepted}");
}

#[test]
fn a_plan_that_nests_without_end_is_refused() {
    let fill = |piece: &str| piece.repeat((MAX_MANIFEST_SIZE - 100) / piece.len());
    for plan in
        [format!("read.{}a = ''", fill("a.fields.")), format!("read = {}", fill("{a={fields="))]
    {
        assert!(Manifest::parse(&format!("name = 'deep'\n{plan}")).is_err());
    }
}

#[test]
fn a_path_is_refused_or_has_a_bounded_number_of_steps_in_every_route() {
    let accepted = cases(10_000, prop_oneof![text(&STEPS, 4), text(&STEPS, 200)], |text| {
        if let Ok(bound) = Shifted::try_from(text.clone()) {
            let again = Shifted::try_from(String::from(bound.clone()));
            assert_eq!(again, Ok(bound), "{text:?}");
        }
        let Ok(path) = Path::try_from(text.clone()) else { return false };
        assert!(path.alternatives.iter().all(|route| !route.is_empty()), "{text:?}");
        assert!(path.alternatives.concat().len() <= MAX_STEPS, "{text:?}");
        true
    });
    assert!((0.1..0.9).contains(&accepted), "{accepted}");
}

#[test]
fn a_damaged_recording_is_refused_or_replays() {
    let cases_of_plugins = corpus::texts(&repository().join("tests/fixtures"), ".json");
    let capture = |case: &String| case.parse::<Value>().unwrap()["capture"].to_string();
    let recordings: Vec<_> = cases_of_plugins.iter().map(capture).collect();
    let damaged = damaged_text(recordings, &["1", "9", "-", "null", ",", "[]", "\""]);
    let accepted = cases(3000, damaged, |line| {
        Recording::parse(&line).map(|recording| recording.replay(&[])).is_ok()
    });
    assert!((0.05..0.9).contains(&accepted), "{accepted}");
}
