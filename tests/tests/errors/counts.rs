//! Weights add up for each site, under `rate` and the bundled deciders.

use crate::*;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

const SELECTIONS: [&str; 5] = [
    "rate = '3/s'",
    "decide = 'first-seen'",
    "decide = 'budget'",
    "decide = 'first-seen'\nrate = '1/h'",
    "decide = { plugin = 'budget', config = { per_second = 2 } }\nrate = '1/s'",
];
/// The line of site 0 in `Bursts.java`.
const FIRST_LINE: u64 = 13;

fn policy(selection: &str) -> String {
    capture_policy(&format!("class = '*.NumberFormatException'\n{selection}"))
}

fn sums(records: &[Value]) -> BTreeMap<String, u64> {
    let mut sums = BTreeMap::new();
    records
        .iter()
        .for_each(|it| *sums.entry(place(it)).or_default() += it["weight"].as_u64().unwrap());
    sums
}

fn bursts(scene: &Scene, flags: &[&str]) -> Live {
    scene.run(Jdk::get(21).java()).args(flags).args(["-cp", &program("errors"), "Bursts"]).start()
}

#[test]
fn through_bursts_reloads_and_exit() {
    for (seed, first) in SELECTIONS.into_iter().enumerate() {
        let mut hasher = DefaultHasher::new();
        let mut below = |bound: u64| {
            seed.hash(&mut hasher);
            hasher.finish() % bound
        };
        let scene = Scene::with_policy(&policy(first));
        let (mut jvm, mut expected) = (bursts(&scene, &[]), BTreeMap::new());
        *expected.entry(format!("Bursts.fail:{FIRST_LINE}")).or_default() += 1;
        jvm.ask("0 1");
        for step in 1..=30 {
            let (site, count) = (below(6), 1 + below(4) * below(10) * below(500));
            jvm.send(&format!("{site} {count}"));
            *expected.entry(format!("Bursts.fail:{}", FIRST_LINE + site)).or_default() += count;
            // While the burst is under way.
            if step % 10 == 5 {
                let next = if step == 5 { first } else { SELECTIONS[below(5) as usize] };
                scene
                    .write(POLICY, policy(&format!("{next}\n# {step}\n[labels]\nstep = '{step}'")));
                jvm.wait_for_stderr("reloaded");
            }
        }
        jvm.finish().success();
        let records = scene.records();
        assert_eq!(sums(&records), expected, "seed {seed}");
        assert_eq!(scene.status()["policies"]["test"]["written"], records.len());
    }
}

#[test]
fn an_aggregate_has_them_at_its_next_flush_and_a_held_record_comes_when_the_rate_allows() {
    let folded = "[[policy]]\nname = 'all'\non = 'exception'\nclass = '*.NumberFormatException'\ndecide = 'first-seen'\nto = 'all'\n\
                  [sink.all]\nformat = 'folded'\npath = 'all.folded'\nflush = '1s'";
    let scene = Scene::with_policy(&policy(&format!("rate = '2/s'\n{folded}")));
    let mut jvm = bursts(&scene, &[]);
    (0..6).for_each(|site| _ = jvm.ask(&format!("{site} 1000")));
    eventually("all of the weight", || {
        let text = std::fs::read_to_string(scene.path("all.folded")).ok()?;
        let counts = text.lines().map(|line| line.rsplit(' ').next()?.parse::<u64>().ok());
        (counts.sum::<Option<u64>>()? == 6000).then_some(())
    });
    eventually("a record of each site", || (sums(&scene.records()).len() == 6).then_some(()));
    jvm.finish().success();
}

#[test]
fn a_count_that_hot_code_may_have_lowered_is_a_lower_bound() {
    for (flag, count, is_bound) in
        [("-Xbatch", 200_000, true), ("-XX:-OmitStackTraceInFastThrow", 200_000, false)]
    {
        let scene = Scene::with_policy(&capture_policy(
            "class = '*.NullPointerException'\ndecide = 'first-seen'",
        ));
        let mut jvm = bursts(&scene, &[flag]);
        jvm.ask(&format!("9 {count}"));
        jvm.finish().success();
        let records = scene.records();
        let is_marked = records.iter().any(|record| record["at_least"] == true);
        assert_eq!(
            (sums(&records).values().sum::<u64>() < count, is_marked),
            (is_bound, is_bound),
            "{flag}"
        );
    }
}
