//! The oracle is the program's own count of what it keeps.

use crate::{assert_near, functions, java, measured, policy, total};
use stackglot_tests::{CAPTURES, Jdk, Launch, Scene};

#[test]
fn the_leak_comes_first_with_its_size_and_what_has_died_old_is_left_out() {
    for (jdk, flag, batch) in
        [(17, "-XX:+UseSerialGC", "0"), (21, "-XX:+UseG1GC", "50000"), (25, "-XX:+UseZGC", "50000")]
    {
        let page = "[sink.page]\nformat = 'flame'\npath = 'out.html'";
        let scene = Scene::with_policy(
            &(policy("on = 'live'\ninterval = '64KiB'").replace("['out']", "['out', 'page']")
                + page),
        );
        let arguments = [flag, "-Xms256m", "-Xmx256m", "-Xmn32m", "Leak", "4000000", batch, "4000"];
        let run = java(&scene, &Jdk::get(jdk), &arguments).finish().success();
        let (records, kept) = (scene.records(), measured(&run.stdout)[0].1);
        let leak = records.iter().filter(|it| functions(it).first() == Some(&"Leak.order"));
        assert_near(flag, total(leak, "value"), kept, 20.0);
        assert_near("all", total(&records, "value"), kept, 30.0);
        for file in [CAPTURES, "out.html"] {
            let summary = scene.stackglot().args(["report", file]).finish().success().stdout;
            let rows = Vec::from_iter(summary.lines());
            assert!(
                rows[0].contains("; of Leak (pid ")
                    && rows[2].ends_with("  Leak.order (Leak.java:33)"),
                "{summary}"
            );
        }
    }
}

#[test]
fn past_its_limit_it_keeps_fewer_samples_that_stand_for_as_much() {
    let scene = Scene::with_policy(&policy("on = 'live'\ninterval = 0\nclass = 'Hoard'"));
    let run = java(&scene, &Jdk::get(21), &["-XX:+UseG1GC", "Hoard", "100000"]).finish().success();
    assert_near("bytes", total(&scene.records(), "value"), measured(&run.stdout)[0].1, 5.0);
    assert!(scene.status()["policies"]["test"]["written"].as_u64().unwrap() <= 1 << 16);
}
