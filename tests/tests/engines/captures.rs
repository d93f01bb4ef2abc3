//! Every kind of capture has a script's frames, and those that can have its variables.

use crate::{Engine, script_frames};
use stackglot_tests::{CAPTURES, Jdk, Launch, Scene, Value, capture_policy, json};

/// A script in which `outer` calls `inner`, which calls each of the host's methods, from its second line on.
struct Script {
    engine: Engine,
    arguments: &'static [&'static str],
    text: &'static str,
    /// The frames below `inner`.
    callers: &'static [&'static str],
    /// Those of `inner`, and of `outer`.
    variables: fn() -> [Value; 2],
}

const LUA: Script = Script {
    engine: Engine::Lua,
    arguments: &["plain", "shop.lua"],
    text: "local function inner(item, count) local list, password = { 1.5, true }, 'secret'\n\
           host:mark('here')\nhost:allocate()\nhost:contend()\nhost:pause()\nend\n\
           function outer(name)\n  for i = 7, 7 do inner(name .. '!', i) end\nend\nouter('tea')\n",
    callers: &["outer shop.lua:8", "main chunk shop.lua:10"],
    variables: || {
        [
            json!({"item": "\"tea!\"", "count": "7", "list": "{1.5, true}", "password": "redacted"}),
            json!({"name": "\"tea\"", "i": "7"}),
        ]
    },
};
const BEANSHELL: Script = Script {
    engine: Engine::BeanShell,
    arguments: &["shop.bsh"],
    text: "inner(item, int count) { price = 1.5;\nhost.mark(\"here\");\nhost.allocate();\nhost.contend();\nhost.pause();\n}\n\
           outer(name) {\n  for (int i = 7; i < 8; i++) { inner(name + \"!\", i); }\n}\nouter(\"tea\");\n",
    callers: &["outer shop.bsh:8", "<script> shop.bsh:10"],
    variables: || {
        [
            json!({"item": "\"tea!\"", "count": "7", "price": "1.5"}),
            json!({"name": "\"tea\"", "i": "7"}),
        ]
    },
};
const FREEMARKER: Script = Script {
    engine: Engine::FreeMarker,
    arguments: &["shop.ftl"],
    text: "<#macro inner item count><#local price = 1.50>\n${host.mark('here')}\n${host.allocate()}\n${host.contend()}\n${host.pause()}\n</#macro>\n\
           <#macro outer name>\n<#list 7..7 as i><@inner name + '!', i /></#list>\n</#macro>\n<@outer 'tea' />\n",
    callers: &["outer shop.ftl:8", "shop.ftl shop.ftl:10"],
    variables: || {
        [
            json!({"item": "\"tea!\"", "count": "7", "price": "1.50"}),
            json!({"name": "\"tea\"", "i": "7"}),
        ]
    },
};

impl Script {
    fn file(&self) -> &str {
        self.arguments.last().unwrap()
    }

    #[track_caller]
    fn is_at(&self, record: &Value, line: u32) {
        let inner = format!("inner {}:{line}", self.file());
        assert_eq!(script_frames(record), [&[&*inner], self.callers].concat());
    }

    #[track_caller]
    fn has_its_variables(&self, record: &Value) {
        let of = |name| {
            record["frames"].as_array().unwrap().iter().find(|it| it["function"] == name).unwrap()["locals"].clone()
        };
        let shown = |locals: Value| {
            Value::from_iter(
                locals
                    .as_object()
                    .unwrap()
                    .iter()
                    .map(|(name, it)| (name, it.get("value").unwrap_or(&it["state"]).clone())),
            )
        };
        assert_eq!(["inner", "outer"].map(of).map(shown), (self.variables)());
    }

    fn is_in_every_capture(&self, jdk: u32, flags: &[&str]) {
        let others = [
            ("alloc", "class = ['[S', 'short[]']"),
            ("lock", "class = ['Host']"),
            ("wall", "interval = '5ms'"),
        ];
        let others = others
            .map(|(on, keys)| {
                format!("[[policy]]\nname = '{on}'\non = '{on}'\nto = ['out']\n{keys}\n")
            })
            .concat();
        let scene = Scene::with_policy(&capture_policy(&format!(
            "message_matches = ['here']\nlocals = true\n{others}"
        )));
        scene.write(self.file(), self.text);
        let mut jvm =
            self.engine.launch(scene.run(Jdk::get(jdk).java()).args(flags), self.arguments).start();
        jvm.wait_for_stdout("paused");
        let is_paused = |record: &Value| {
            record["frames"].as_array().unwrap().iter().any(|it| it["function"] == "Host.pause")
        };
        let dump = scene
            .stackglot()
            .args(["dump", &jvm.pid().to_string(), "--json", "--locals"])
            .finish()
            .success()
            .stdout;
        let dumped =
            dump.lines().map(|line| serde_json::from_str(line).unwrap()).find(is_paused).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(200));
        jvm.send("");
        assert_eq!(jvm.finish().success().notices(), [""; 0]);

        let records = scene.records_in(CAPTURES);
        let first = |policy: &str| {
            records
                .iter()
                .find(|it| it["policy"] == policy)
                .unwrap_or_else(|| panic!("no record of {policy}"))
        };
        let wall = records
            .iter()
            .filter(|it| it["policy"] == "wall")
            .filter(|it| is_paused(it))
            .max_by_key(|it| it["value"].as_u64())
            .unwrap();
        for (record, line) in
            [(first("test"), 2), (first("alloc"), 3), (first("lock"), 4), (wall, 5), (&dumped, 5)]
        {
            self.is_at(record, line);
        }
        [first("test"), &dumped].into_iter().for_each(|record| self.has_its_variables(record));
    }
}

#[test]
fn lua_is_in_every_capture() {
    LUA.is_in_every_capture(17, &["-XX:+UseZGC"]);
    LUA.is_in_every_capture(
        25,
        &[
            "-Xcomp",
            "-XX:CompileCommand=quiet",
            "-XX:CompileCommand=compileonly,org.luaj.vm2.LuaClosure::*",
            "-XX:CompileCommand=compileonly,java.lang.Stackglot*::*",
        ],
    );
}

#[test]
fn beanshell_is_in_every_capture() {
    BEANSHELL.is_in_every_capture(25, &["-XX:+UseZGC"]);
}

#[test]
fn freemarker_is_in_every_capture() {
    FREEMARKER.is_in_every_capture(21, &[]);
}

#[test]
fn without_the_native_walker_an_exception_still_has_its_frames() {
    let scene = Scene::with_policy(&capture_policy("message_matches = ['here']"));
    scene.write(LUA.file(), LUA.text);
    let mut java = scene.java_with_agent(&Jdk::get(21), &["walker=jvmti"]);
    LUA.engine.launch(&mut java, LUA.arguments).finish().success();
    LUA.is_at(&scene.records()[0], 2);
}

#[test]
fn no_frame_is_read_without_the_grant_or_with_locals_off() {
    for (table, options) in [("[plugin.luaj]\nallow = ['heap']", &[][..]), ("", &["locals=off"])] {
        let scene =
            Scene::with_policy(&capture_policy(&format!("message_matches = ['here']\n{table}")));
        scene.write(LUA.file(), LUA.text);
        LUA.engine
            .launch(&mut scene.java_with_agent(&Jdk::get(21), options), LUA.arguments)
            .finish()
            .success();
        let frames = scene.records()[0]["frames"].as_array().unwrap().clone();
        assert_eq!(frames.iter().filter(|it| it["unresolved"] == true).count(), 3, "{frames:?}");
        assert!(frames.iter().all(|it| it["file"] != LUA.file()), "{frames:?}");
    }
}

#[test]
fn a_coroutine_has_its_own_frames_and_a_tail_call_no_borrowed_name() {
    let scene =
        Scene::with_policy(&capture_policy("class = ['org.luaj.vm2.LuaError']\nmessage = true"));
    scene.write("co.lua", "local function last()\n  error('no stock')\nend\nlocal function first()\n  return last()\nend\n\
        coroutine.resume(coroutine.create(function()\n  first()\nend))\n");
    Engine::Lua.run(&scene, (17, &[]), &["plain", "co.lua"]);
    let [record] = &scene.records()[..] else { panic!("{:?}", scene.records()) };
    assert_eq!(script_frames(record), ["<co.lua:1> co.lua:2", "<co.lua:7> co.lua:8"]);
    assert_eq!(
        (&record["frames"][0]["function"], &record["exception"]["message"]),
        (&json!("error"), &json!("no stock"))
    );
}

#[test]
fn a_template_that_is_rendered_inside_another_has_the_frames_of_both() {
    let scene =
        Scene::with_policy(&capture_policy("class = ['freemarker.template.TemplateException']"));
    scene.write(
        "page.ftl",
        "<#macro part>\n  ${engine.render('part.ftl', 0)}\n</#macro>\n<@part />\n",
    );
    scene.write("part.ftl", "text\n${nothing}\n");
    Engine::FreeMarker.run(&scene, (17, &[]), &["page.ftl"]);
    assert_eq!(
        script_frames(&scene.records()[0]),
        ["part.ftl part.ftl:2", "part page.ftl:2", "page.ftl page.ftl:4"]
    );
}
