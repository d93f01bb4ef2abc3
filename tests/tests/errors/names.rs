//! An error's frames are those that its author would look for.

use crate::*;

#[test]
fn a_spock_feature_has_its_own_name() {
    let scene = Scene::with_policy(&error_policy("class = '*.UnsupportedOperationException'"));
    let spec = "class ShopSpec extends spock.lang.Specification {
        def 'refuses an empty order'() {
            expect: Collections.emptyList().add(1)
        }
    }";
    scene.write("ShopSpec.groovy", spec);
    let class_path = format!(".:{}:{}", runtime("groovy-4"), runtime("spock"));
    let compile = [
        QUICK,
        "-cp",
        &class_path,
        "org.codehaus.groovy.tools.FileSystemCompiler",
        "ShopSpec.groovy",
    ];
    scene.plain(Jdk::get(17).java()).args(compile).finish().success();
    let launch = ["org.junit.platform.console.ConsoleLauncher", "execute", "-c", "ShopSpec"];
    let run = java(&scene, 17, &class_path, &launch).code(1);
    assert!(
        run.stdout.contains("ShopSpec.refuses an empty order(ShopSpec.groovy:3)"),
        "{}",
        run.stdout
    );
    assert_eq!(
        Vec::from_iter(scene.records().iter().map(place)),
        ["ShopSpec.refuses an empty order:3"]
    );
}

#[test]
fn a_coroutines_timeout_has_the_suspended_code_and_kotlin_frames_their_variables() {
    let scene = Scene::with_policy(&capture_policy(
        "class = ['*.Timeout*', '*.Unsupported*']\nwithin = 'Timeout.kt'\nlocals = true",
    ));
    let class_path = compile_kotlin(&scene, "ways/Timeout.kt");
    java(&scene, 21, &class_path, &["TimeoutKt"]).code(1);
    let records = scene.records();
    let own = all_frames(&records[0]).iter().filter(|frame| frame["app"] == true);
    assert_eq!(Vec::from_iter(own.map(|frame| &frame["line"]))[..4], [10, 13, 13, 22]);
    let locals =
        Vec::from_iter(all_frames(&records[1]).iter().map(|frame| frame["locals"].to_string()))
            .concat();
    for (name, value) in [("names", "[\"T\"]"), ("count", "1"), ("name", "\"T\"")] {
        assert!(
            locals.contains(&format!("\"{name}\":{}", json!({"value": value})))
                && !locals.contains("$i"),
            "{locals}"
        );
    }
}
