//! A plugin that was compiled for a released interface keeps working, with its recorded captures.

use stackglot_tests::*;
use std::path::PathBuf;

fn fixture(file: &str) -> PathBuf {
    repository().join("tests/fixtures/interface-1.0").join(file)
}

#[test]
fn the_fixture_has_not_been_rebuilt() {
    let inspect = ["plugin", "inspect", "--json"];
    let printed = stackglot().args(inspect).arg(fixture("plugin.wasm")).finish().success().stdout;
    let inspection: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(inspection["interface"], "1.0");
    assert_eq!(
        inspection["sha256"],
        "a4f62ca76e6b047f87d66a188fe7e0b520a44dc4c4dda32031213f853926f7d6"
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
        let wasm = fixture("plugin.wasm");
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
    let mut test = stackglot();
    test.args(["plugin", "test"]).arg(fixture("")).arg("--plugin").arg(fixture("plugin.wasm"));
    assert_eq!(test.finish().success().stdout, "1 capture: 1 as expected, 0 changed, 0 failed\n");
}
