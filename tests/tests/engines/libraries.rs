//! Errors inside code that others have written, against each engine's own trace.

use crate::{Engine, script_frames};
use stackglot_tests::{Scene, capture_policy};

/// Where Debian's `lua-check` has its modules.
const LUACHECK: &str = "/usr/share/lua/5.1";

/// The last `count` records are those of the traces.
#[track_caller]
fn has_its_traces(
    engine: Engine,
    scene: &Scene,
    arguments: &[&str],
    count: usize,
) -> Vec<Vec<String>> {
    let traces = engine.traces(&engine.run(scene, (21, &[]), arguments).stdout);
    let ours: Vec<_> = scene.records().iter().map(script_frames).collect();
    assert_eq!((ours.len(), traces.len()), (count, count), "{ours:?}");
    ours.into_iter()
        .zip(traces)
        .map(|(ours, theirs)| {
            assert_eq!(ours.len(), theirs.len(), "{ours:?}\n{theirs:?}");
            // After a tail call, LuaJ gives the name of the function that has made it.
            let place = |frame: &str| frame.rsplit(' ').next().unwrap().to_owned();
            ours.iter().zip(&theirs).for_each(|(a, b)| {
                assert!(
                    a == b || a.starts_with('<') && place(a) == place(b),
                    "{ours:?}\n{theirs:?}"
                )
            });
            ours
        })
        .collect()
}

#[test]
fn in_the_parser_of_luacheck() {
    assert!(std::path::Path::new(LUACHECK).join("luacheck").is_dir(), "install lua-check");
    let scene = Scene::with_policy(&capture_policy("class = ['org.luaj.vm2.LuaError']"));
    scene.write("main.lua", format!(
        "package.config = '/'\npackage.path = '{LUACHECK}/?.lua;{LUACHECK}/?/init.lua'\n\
         local parser, decoder = require('luacheck.parser'), require('luacheck.decoder')\n\
         for _, text in ipairs({{ 'x = = 1', 'if a then f(1, {{ b = (2 + }}) end', 'function a.b:c() for i = 1 do end end' }}) do\n\
           xpcall(function() local _ = parser.parse(decoder.decode(text)) end, function() print(debug.traceback('', 2)) end)\n\
         end\n"
    ));
    let stacks = has_its_traces(Engine::Lua, &scene, &["debug", "main.lua"], 3);
    assert!(stacks[1].len() > 15 && stacks[1][0].starts_with("syntax_error /usr/"), "{stacks:?}");
}

#[test]
fn in_the_commands_of_beanshell() {
    let scene = Scene::with_policy(&capture_policy("class = ['java.lang.RuntimeException']"));
    scene.write("empty.bsh", "");
    scene.write(
        "round.bsh",
        "show(name) {\n  dirname(name);\n}\nif (round == 0) show(null);\nelse extend(null);\n",
    );
    let stacks = has_its_traces(Engine::BeanShell, &scene, &["empty.bsh", "2", "round.bsh"], 2);
    assert!(stacks[0][0].starts_with("dirname /bsh/commands/dirname.bsh:"), "{stacks:?}");
}

#[test]
fn in_the_macros_of_spring() {
    let scene =
        Scene::with_policy(&capture_policy("class = ['freemarker.template.TemplateException']"));
    scene.write("form.ftl", "<#import 'org/springframework/web/servlet/view/freemarker/spring.ftl' as spring>\n\
        <#if round == 0>\n<@spring.formPasswordInput 'user.word' />\n<#else>\n<@spring.formCheckboxes 'user.tags', {}, ',' />\n</#if>\n");
    let stacks = has_its_traces(Engine::FreeMarker, &scene, &["form.ftl", "2"], 2);
    assert!(
        stacks[0][0].starts_with("bind org/springframework/") && stacks[0].len() == 4,
        "{stacks:?}"
    );
}
