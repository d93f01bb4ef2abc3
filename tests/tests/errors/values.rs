//! Variables read as the JDK prints them, and leak no secret.

use crate::*;

#[test]
fn the_jdks_values_show_as_they_print_and_secrets_do_not() {
    for jdk in [17, 25] {
        let scene = Scene::with_policy(&capture_policy(
            "class = 'java.lang.Illegal*'\nwithin = 'Values.*'\nlocals = true",
        ));
        let run = java(&scene, jdk, &program("errors"), &["Values"]).success();
        let records = scene.records();
        let (leak, shown) = records.split_last().unwrap();
        let shown = shown
            .iter()
            .map(|record| record["frames"][0]["locals"]["value"]["value"].as_str().unwrap());
        assert_eq!(Vec::from_iter(shown), Vec::from_iter(run.stdout.lines()));

        let message = "cannot reach postgres://shop:<redacted>@db/a with {X-Api-Key=<redacted>}";
        let locals = json!({
            "headers": {"value": "{\"X-Api-Key\"=<redacted>}"},
            "url": {"value": "\"postgres://shop:<redacted>@db/a\""},
            "seen": {"value": "[\"Bearer <redacted>\"]"},
            "unused": {"value": "0"},
            "none": {"value": "null"},
        });
        assert_eq!(
            (&leak["exception"]["message"], &leak["frames"][0]["locals"]),
            (&json!(message), &locals)
        );
    }
}

#[test]
fn text_with_no_name_is_hidden() {
    let scene = Scene::with_policy(&capture_policy(
        "class = '*.IllegalArgumentException'\nwithin = 'Values.leak'\nlocals = true",
    ));
    let mut javac = scene.plain(Jdk::get(17).tool("javac"));
    javac.args(["-d", ".", &file("Values.java")]).finish().success();
    java(&scene, 21, ".", &["Values"]).success();
    let hidden = json!({"state": "redacted"});
    let expected = json!({"arg0": hidden, "arg1": hidden, "arg2": hidden, "arg3": {"value": "0"}, "arg4": {"value": "null"}});
    assert_eq!(scene.records()[0]["frames"][0]["locals"], expected);
}

#[test]
fn a_variable_that_the_jit_has_dropped_is_not_shown_as_zero() {
    let scene =
        Scene::with_policy(&capture_policy("class = '*.IllegalStateException'\nlocals = true"));
    let flags = ["-Xbatch", "-XX:-TieredCompilation", "-cp", &program("errors"), "Deoptimised"];
    scene.run(Jdk::get(21).java()).args(flags).finish().code(1);
    let locals = &scene.records()[0]["frames"][0]["locals"];
    assert_eq!(
        (&locals["live"], &locals["dead"]),
        (&json!({"value": "-1"}), &json!({"state": "unavailable"}))
    );
}
