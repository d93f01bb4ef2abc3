//! A plugin that was compiled for a released interface keeps working, with its recorded captures.

use stackglot_tests::*;
use std::path::PathBuf;

fn fixture(file: &str) -> PathBuf {
    repository().join("tests/fixtures/interface-1.0").join(file)
}

#[test]
fn a_key_that_has_been_replaced_is_refused_with_the_upgrade_step() {
    let refusal =
        stackglot().args(["plugin", "inspect"]).arg(fixture("plugin.wasm")).finish().code(1).stderr;
    assert!(
        refusal.contains("`internal_throwables` is now written as an [[ignore]] table"),
        "{refusal}"
    );
    let changelog = std::fs::read_to_string(repository().join("CHANGELOG.md")).unwrap();
    assert!(changelog.contains(refusal.split('"').nth(1).unwrap()), "{refusal}");
}

#[test]
fn the_fixture_has_not_been_rebuilt() {
    let (inspect, scene) = (["plugin", "inspect", "--json"], Scene::new());
    let printed = stackglot().args(inspect).arg(scene.released_plugin()).finish().success().stdout;
    let inspection: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(inspection["interface"], "1.0");
    assert_eq!(
        inspection["sha256"],
        "3865ba73ef9fc6bff129d27f4d87ed12c156608433bb990299bdceebe9068d40"
    );
}

#[test]
fn a_plugin_for_interface_1_0_gives_the_right_frames() {
    let source = std::fs::read_to_string(fixture("Tale.java")).unwrap();
    let line = |text| source.lines().position(|line| line.contains(text)).unwrap() + 1;
    let java = |function, text| json!({"lang": "java", "function": function, "file": "Tale.java", "line": line(text)});
    let unresolved = |function, text| {
        let mut frame = java(function, text);
        frame["unresolved"] = true.into();
        frame
    };
    let expected = json!([
        {"lang": "tale", "function": "Compiled extends Tale$Script: described()V access=0 lines=true",
         "owner": "CAFEBABE", "file": "Tale.java", "line": line("void described")},
        unresolved("Tale$Script.ignored", "void ignored"),
        java("Tale$Script.keptLater", "void keptLater"),
        {"lang": "tale", "function": "inner", "file": "play.tale", "line": 30},
        {"lang": "tale", "function": "middle", "file": "play.tale", "line": 20},
        unresolved("Tale$Script.interpret", "void interpret"),
        {"lang": "tale", "function": "lineless", "file": "play.tale"},
        {"lang": "tale", "function": "each", "owner": "List", "builtin": true,
         "file": "play.tale", "line": line("void renamed")},
        {"lang": "tale", "function": "renamed", "file": "play.tale", "line": line("void renamed")},
        java("Tale$Script.kept", "void kept()"),
        java("Tale.main", "new Script()"),
    ]);

    for jdk in Jdk::all() {
        let scene = Scene::with_policy(&capture_policy(
            "class = ['Accident', 'java.lang.RuntimeException']\nwithin = ['Tale.main']\nmessage = true\n\
             [plugin.tale]\nallow = ['heap', 'class-files', 'messages']",
        ));
        let classes = program_with(fixture("Tale"), &Jdk::get(17), &[]);
        let wasm = scene.released_plugin();
        let mut command = scene.run_with(&["--plugin", wasm.to_str().unwrap()], jdk.java());
        let finished = command.args(["-cp", &classes, "Tale"]).finish().success();

        let [record] = &scene.records()[..] else { panic!("{jdk}: {:?}", scene.records()) };
        let mut frames = record["frames"].clone();
        for frame in frames.as_array_mut().unwrap() {
            frame.as_object_mut().unwrap().remove("app");
        }
        assert_eq!(frames, expected, "{jdk}");
        assert_eq!(
            record["exception"],
            json!({"class": "Stumble", "host_class": "Tale$Mishap", "message": "fell over",
                   "cause": {"class": "Reason", "message": "a loose board"}})
        );
        finished.one_notice(concat!(
            r#"{"speeds": [1.5], "stage": "#,
            r#"{"absent": missing, "cast": ["fool", "hero"], "file": b"play.tale", "#,
            r#""kind": "Tale$Scene", "lead": "hero", "nothing": null, "object": <Tale$Scene>, "#,
            r#""scenes": [{"line": 30, "name": "inner"}, {"line": 20, "name": "middle"}] (cut), "#,
            r#""speed": 1.5}}"#
        ));
    }
}

#[test]
fn captures_that_were_recorded_for_it_still_replay() {
    let (mut test, scene) = (stackglot(), Scene::new());
    test.args(["plugin", "test"]).arg(fixture("")).arg("--plugin").arg(scene.released_plugin());
    assert_eq!(test.finish().success().stdout, "1 capture: 1 as expected, 0 changed, 0 failed\n");
}
