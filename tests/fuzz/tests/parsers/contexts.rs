//! The Java API's exported contexts. The properties are in `tests/programs/api/Parsing.java`.

use stackglot_fuzz::cases;
use stackglot_tests::{Jdk, Launch, Scene, program_with, stackglot};

#[test]
fn any_context_is_adopted_within_limits_or_refused() {
    let (jdk, jar) = (Jdk::get(17), stackglot().args(["path", "jar"]).finish().success().stdout);
    let class_path = format!("{}:{}", program_with("api", &jdk, &["-cp", jar.trim()]), jar.trim());
    // One run of the program is ten thousand cases.
    cases(1, 0..1_u64 << 60, |seed| {
        let (scene, seed) = (Scene::new(), seed.to_string());
        let mut java = scene.plain(jdk.java());
        let run = java.args(["-cp", &class_path, "Parsing", &seed]).finish().success();
        assert_eq!(run.stdout, "agent false\n");
        true
    });
}
