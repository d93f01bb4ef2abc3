//! One failure is one record, with its message, and the engine's own throwables are none.

use crate::{Engine, script_frames};
use stackglot_tests::{Jdk, Launch, Scene, Value, capture_policy, runtime};

fn classes(records: &[Value]) -> Vec<&str> {
    records.iter().map(|it| it["exception"]["class"].as_str().unwrap()).collect()
}

#[test]
fn a_lua_error_is_not_recorded_again_by_what_passes_it_on() {
    let scene = Scene::with_policy(&capture_policy("class = ['*LuaError', '*NumberFormat*']"));
    scene.write(
        "once.lua",
        "pcall(function() luajava.bindClass('java.lang.Integer'):parseInt('x') end)\n\
         pcall(luajava.newInstance, 'java.math.BigDecimal', '')\n\
         pcall(coroutine.wrap(function() error('inside') end))\n",
    );
    for mode in ["plain", "compiled"] {
        Engine::Lua.run(&scene, (21, &[]), &[mode, "once.lua"]);
    }
    let records = scene.records();
    let number = "java.lang.NumberFormatException";
    assert_eq!(classes(&records), [number, number, "org.luaj.vm2.LuaError"].repeat(2));
}

#[test]
fn what_ends_a_beanshell_script_is_an_uncaught_error() {
    for (statement, class) in [
        ("nothing(x);", "bsh.EvalError"),
        ("throw new IllegalStateException();", "java.lang.IllegalStateException"),
    ] {
        let scene = Scene::with_policy(&capture_policy("").replace("'exception'", "'error'"));
        scene.write("bad.bsh", format!("bad(x) {{\n  {statement}\n}}\nbad(1);\n"));
        let mut java = scene.run(Jdk::get(17).java());
        java.args(["-cp", &runtime("beanshell"), "bsh.Interpreter", "bad.bsh"]).finish().success();
        let records = scene.records();
        assert_eq!(classes(&records), [class]);
        assert_eq!(records[0]["exception"]["fate"], "uncaught");
        assert_eq!(script_frames(&records[0]), ["bad bad.bsh:2", "<script> bad.bsh:4"]);
    }
}

#[test]
fn a_template_that_fails_twice_has_two_records_with_messages() {
    let scene = Scene::with_policy(&capture_policy(
        "class = ['freemarker.*', 'java.io.IOException']\nmessage = true",
    ));
    scene.write("bad.ftl", "<#attempt>${nothing}<#recover></#attempt><#stop 'no stock'>\n");
    Engine::FreeMarker.run(&scene, (17, &[]), &["bad.ftl"]);
    let records = scene.records();
    let own = Vec::from_iter(records.iter().filter(|it| {
        it["frames"].as_array().unwrap().iter().any(|it| it["lang"] == "freemarker")
            || it["exception"]["class"] == "java.io.IOException"
    }));
    let messages = Vec::from_iter(own.iter().map(|it| it["exception"]["message"].as_str()));
    let [Some(missing), Some("no stock")] = messages[..] else { panic!("{messages:?}") };
    assert!(missing.starts_with("The following has evaluated to null or missing:"), "{missing}");
}
