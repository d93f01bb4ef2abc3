//! Every event ends up in the weight of its own site.

use crate::fakes::{FakeThread, FakeThrowable, Scene, decider};
use crate::verdict;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value as Json;
use stackglot_resolve::Action;
use std::collections::BTreeMap;

/// By class, and the function and line of the application's nearest frame.
fn sums(records: &[Json]) -> BTreeMap<String, u64> {
    let mut sums = BTreeMap::new();
    for record in records {
        let frames = record["frames"].as_array().unwrap();
        let frame = frames.iter().find(|frame| frame["app"] == true).unwrap_or(&frames[0]);
        let site =
            format!("{} {}:{}", record["exception"]["class"], frame["function"], frame["line"]);
        *sums.entry(site.replace('"', "")).or_default() += record["weight"].as_u64().unwrap();
    }
    sums
}

#[derive(Clone, Debug)]
enum Step {
    /// A class, a line and a count.
    Burst(&'static str, u32, u64),
    Reload(usize),
}

const POLICIES: [&str; 5] = [
    "rate = '2/s'",
    "rate = '1/h'\ndepth = 9",
    "decide = 'script'",
    "decide = 'script'\nrate = '3/s'",
    "",
];

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let burst = (prop_oneof![Just("Boom"), Just("Bang")], 1..6_u32, 1..40_u64);
    let burst = burst.prop_map(|(class, line, count)| Step::Burst(class, line, count));
    prop::collection::vec(
        prop_oneof![5 => burst, 1 => (0..POLICIES.len()).prop_map(Step::Reload)],
        1..25,
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(14), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn weights_add_up_through_bursts_reloads_and_exit(
        steps in steps(),
        first in 0..POLICIES.len(),
        per_site in any::<bool>(),
        answers in prop::collection::vec((0..4_u32, 0..9_u32), 1..9),
    ) {
        let mut answers = answers.into_iter().cycle();
        let script = [decider(&format!("every_site = true\nper_site = {per_site}"), move |_| {
            let (depth, lease) = answers.next().unwrap();
            verdict(if depth < 2 { Action::Capture(depth) } else { Action::Skip }, lease)
        })];
        let policy = |index: usize| format!("on = 'exception'\n{}", POLICIES[index]);
        let (scene, mut expected) = (Scene::new(&policy(first), &script), BTreeMap::new());
        for step in steps {
            match step {
                Step::Reload(index) => scene.load(&policy(index), &script),
                Step::Burst(class, line, count) => {
                    let stack = format!("parse parse work:{line} main");
                    (0..count).for_each(|_| scene.offer(class, scene.thread(&stack), &FakeThrowable::default()));
                    *expected.entry(format!("{class} App.work:{line}")).or_default() += count;
                }
            }
        }
        if !expected.is_empty() {
            let ([matched, written, _], records) = scene.close();
            prop_assert_eq!((matched, written), (expected.values().sum(), records.len() as u64));
            prop_assert_eq!(sums(&records), expected);
        }
    }

    #[test]
    fn two_policies_on_one_sink_each_count_their_events_and_together_count_none_twice(
        events in prop::collection::vec((any::<bool>(), any::<bool>(), 1..3_u32, 1..20_u64), 1..12),
        filter in prop::sample::select(&["thread = 'main'", "within = '*.parse'"][..]),
        limits in [0..POLICIES.len(), 0..POLICIES.len()],
    ) {
        let mut answers = [Action::Skip, Action::Capture(0), Action::Skip].into_iter().cycle();
        let script = [decider("every_site = true", move |_| verdict(answers.next().unwrap(), 2))];
        let [first, second] = limits.map(|index| format!("on = 'exception'\n{}", POLICIES[index]));
        let policies = format!("{first}\n{filter}\n[[policy]]\nname = 'all'\nto = ['out']\n{second}");
        let (scene, mut expected) = (Scene::new(&policies, &script), [0, 0]);
        for (is_main, parses, line, count) in events {
            let stack = format!("{}work:{line} main", if parses { "parse " } else { "" });
            let thread = || FakeThread { name: if is_main { "main" } else { "other" }, ..scene.thread(&stack) };
            (0..count).for_each(|_| scene.offer("Boom", thread(), &FakeThrowable::default()));
            expected[0] += count * u64::from(if filter.starts_with("thread") { is_main } else { parses });
            expected[1] += count;
        }
        let records = scene.close().1;
        let sum = |is_so: &dyn Fn(&Json) -> bool| {
            records.iter().filter(|it| is_so(it)).map(|it| it["weight"].as_u64().unwrap()).sum::<u64>()
        };
        prop_assert_eq!(["it", "all"].map(|name| sum(&|it| it["policy"] == name)), expected);
        prop_assert_eq!(sum(&|it| it["counted_by"].is_null()), expected[1]);
    }
}

#[test]
fn sites_past_the_limit_are_counted_by_class() {
    let scene = Scene::new("on = 'exception'\nrate = '1/h'", &[]);
    (1..=4500).for_each(|line| scene.throw(&format!("work:{line}")));
    let sums = sums(&scene.close().1);
    assert_eq!((sums.len(), sums["Boom [other]:null"]), (4097, 404));
}

#[test]
fn a_site_that_a_decider_always_skips_has_no_record_and_what_is_not_its_own_no_weight() {
    let mut answers =
        [Action::Skip, Action::Capture(0), Action::Ignore, Action::Skip, Action::Skip].into_iter();
    let scene =
        Scene::new(crate::DECIDED, &[decider("", move |_| verdict(answers.next().unwrap(), 0))]);
    ["work:1", "work:1", "work:1", "work:1", "work:2"]
        .into_iter()
        .for_each(|stack| scene.throw(stack));
    let (counts, records) = scene.close();
    assert_eq!((counts, sums(&records)), ([5, 2, 3], [("Boom App.work:1".to_owned(), 3)].into()));
}

#[test]
fn a_repeat_loses_its_message_once_the_policy_records_none() {
    let scene = Scene::new("on = 'exception'\nrate = '1/h'", &[]);
    let throw = || {
        scene.offer(
            "Boom",
            scene.thread("main"),
            &FakeThrowable { message: "Ada", ..Default::default() },
        )
    };
    throw();
    scene.load("on = 'exception'\nrate = '1/h'\nmessage = false", &[]);
    scene.await_records(1);
    throw();
    let messages: Vec<_> =
        scene.close().1.iter().map(|it| it["exception"]["message"].clone()).collect();
    assert_eq!(messages, [Json::from("Ada"), Json::Null]);
}
