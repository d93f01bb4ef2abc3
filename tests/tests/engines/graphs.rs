//! Seeded random call graphs, 50 deep, against each engine's own trace: cold, and once the JIT has compiled it.

use crate::{Engine, script_frames};
use stackglot_tests::{Scene, capture_policy};
use std::fmt::Write;

const FUNCTIONS: u64 = 12;
const SITES: u64 = 4;
/// So many rounds fail at the start, and again at the end.
const FAILING: usize = 25;
/// Those between, which only make the engine hot.
const QUIET: usize = 1500;
const ROUNDS: usize = 2 * FAILING + QUIET;

/// Each call site of a function: the function that it calls, and a number that chooses how.
fn sites(function: u64) -> impl Iterator<Item = (u64, u64, u64)> {
    (0..SITES).map(move |site| {
        let random = (function * SITES + site + 17).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 33;
        (site, random % FUNCTIONS, random / FUNCTIONS)
    })
}

fn lua() -> String {
    let mut code = String::from("local M, fails = {}, false\n");
    for function in 0..FUNCTIONS {
        writeln!(code, "function M.f{function}(depth, seed)").unwrap();
        code += "  seed = (seed * 75 + 74) % 65537\n  if depth == 0 then\n    if fails then error('bottom') end\n    return 0\n";
        for (site, callee, form) in sites(function) {
            let call = format!("M.f{callee}(depth - 1, seed)");
            writeln!(code, "  elseif seed % {SITES} == {site} then").unwrap();
            code += &match form % 7 {
                0 => format!(
                    "    local named = M.f{callee}\n    return 1 + named(depth - 1, seed)\n"
                ),
                1 => format!(
                    "    local object = {{ send = function(_)\n      return 1 + {call}\n    end }}\n    return 1 + object:send()\n"
                ),
                2 => format!(
                    "    return 1 + setmetatable({{}}, {{ __index = function()\n      return 1 + {call}\n    end }}).key\n"
                ),
                3 => format!(
                    "    for _ in function()\n      local _ = {call}\n    end do end\n    return 0\n"
                ),
                4 => format!(
                    "    global{site} = M.f{callee}\n    return 1 + global{site}(depth - 1,\n      seed)\n"
                ),
                5 => format!("    local list = {{ {call} }}\n    return #list\n"),
                _ => format!("    return 1 + {call}\n"),
            };
        }
        code += "  end\nend\n";
    }
    code + &format!(
        "local trace = debug and debug.traceback or tostring\nfor round = 0, {ROUNDS} - 1 do\n  \
         fails = round < {FAILING} or round >= {FAILING} + {QUIET}\n  \
         local isDone, text = xpcall(function() return 1 + M.f0(50, round) end, trace)\n  if not isDone then print(text) end\nend\n"
    )
}

/// It has no blocks, since BeanShell's own trace lacks a method that is inside one.
fn beanshell() -> String {
    let mut code = String::new();
    for function in 0..FUNCTIONS {
        writeln!(code, "f{function}(int depth, int seed) {{\n  seed = (seed * 75 + 74) % 65537;")
            .unwrap();
        code += "  if (depth == 0) return fails\n    ? 1 + nothing : 0;\n";
        for (site, callee, form) in sites(function) {
            let (call, test) = (
                format!("f{callee}(depth - 1, seed)"),
                format!("  if (seed % {SITES} == {site})\n"),
            );
            code += &match form % 5 {
                0 => format!("{test}    return 1 +\n      {call};\n"),
                1 => format!("{test}    return new int[] {{\n      {call} }}[0];\n"),
                2 => format!("{test}    return global\n      .{call};\n"),
                3 => format!(
                    "  inner{site}() {{\n    return {call};\n  }}\n{test}    return inner{site}();\n"
                ),
                _ => format!("{test}    return Math.abs(\n      {call});\n"),
            };
        }
        code += "}\n";
    }
    code
}

fn freemarker() -> String {
    let mut code = String::from(
        "<#macro wrap>\n  <#nested>\n</#macro>\n<#function through m depth seed>\n  <@m depth seed />\n  <#return ''>\n</#function>\n",
    );
    for function in 0..FUNCTIONS {
        writeln!(
            code,
            "<#macro f{function} depth given>\n  <#local seed = (given * 75 + 74) % 65537>"
        )
        .unwrap();
        writeln!(code, "  <#if depth == 0>\n    <#if round < {FAILING} || round gte {FAILING} + {QUIET}>${{nothing}}</#if>").unwrap();
        for (site, callee, form) in sites(function) {
            let call = format!("<@f{callee} depth - 1, seed />");
            writeln!(code, "  <#elseif seed % {SITES} == {site}>").unwrap();
            code += &match form % 5 {
                0 => format!("    <@wrap>\n      {call}\n    </@wrap>\n"),
                1 => format!("    <#list 1..1 as i>\n      {call}\n    </#list>\n"),
                2 => format!("    ${{through(f{callee}, depth - 1, seed)}}\n"),
                3 => format!("    <#local next = f{callee}>\n    <#include 'included.ftl'>\n"),
                _ => format!("    {call}\n"),
            };
        }
        code += "  </#if>\n</#macro>\n";
    }
    code + "<@f0 50 round />\n"
}

fn scene(class: &str) -> Scene {
    let scene = Scene::with_policy(&capture_policy(&format!("class = ['{class}']\ndepth = 1000")));
    scene.write("graph.lua", lua());
    scene.write("graph.bsh", beanshell());
    scene.write(
        "round.bsh",
        format!("fails = round < {FAILING} || round >= {FAILING} + {QUIET};\nf0(50, round);\n"),
    );
    scene.write("graph.ftl", freemarker());
    scene.write("included.ftl", "text\n<@next depth - 1, seed />\n");
    scene
}

#[track_caller]
fn compare(scene: &Scene, traces: &[Vec<String>], part: fn(&str) -> &str) {
    let records = scene.records();
    assert_eq!((records.len(), traces.len()), (2 * FAILING, 2 * FAILING));
    for (record, trace) in records.iter().zip(traces) {
        assert!(trace.len() > 50, "{trace:?}");
        let (ours, theirs) = (script_frames(record), trace.iter().map(|it| part(it)));
        assert_eq!(Vec::from_iter(ours.iter().map(|it| part(it))), Vec::from_iter(theirs));
    }
}

/// The JIT has finished each method before the thread goes on.
const HOT: &str = "-Xbatch";

#[test]
fn lua_with_and_without_its_debug_library() {
    let first = scene("org.luaj.vm2.LuaError");
    let traces =
        Engine::Lua.traces(&Engine::Lua.run(&first, (17, &[HOT]), &["debug", "graph.lua"]).stdout);
    compare(&first, &traces, |frame| frame);
    for jvm in [
        (25, &[HOT, "-XX:+UseZGC", "-Xmx64m"][..]),
        (21, &[HOT, "-Dvirtual=true", "-XX:TieredStopAtLevel=1"]),
    ] {
        let scene = scene("org.luaj.vm2.LuaError");
        Engine::Lua.run(&scene, jvm, &["plain", "graph.lua"]);
        compare(&scene, &traces, |frame| frame);
    }
    // `luajc` names a function by where it is defined.
    for mode in ["compiled", "compiled-debug"] {
        let scene = scene("org.luaj.vm2.LuaError");
        Engine::Lua.run(&scene, (21, &["-XX:TieredStopAtLevel=1"]), &[mode, "graph.lua"]);
        compare(&scene, &traces, |frame| frame.rsplit(' ').next().unwrap());
    }
}

#[test]
fn beanshell_equals_its_script_stack_trace() {
    for jvm in [(21, &[HOT][..]), (17, &["-XX:+UseZGC", "-Xmx64m"])] {
        let scene = scene("bsh.EvalError");
        let run =
            Engine::BeanShell.run(&scene, jvm, &["graph.bsh", &ROUNDS.to_string(), "round.bsh"]);
        compare(&scene, &Engine::BeanShell.traces(&run.stdout), |frame| frame);
    }
}

#[test]
fn freemarker_equals_its_instruction_stack() {
    for jvm in [
        (25, &[HOT, "-XX:+UseCompactObjectHeaders"][..]),
        (17, &["-XX:+UseShenandoahGC", "-Xmx64m"]),
    ] {
        let scene = scene("freemarker.template.TemplateException");
        let run = Engine::FreeMarker.run(&scene, jvm, &["graph.ftl", &ROUNDS.to_string()]);
        compare(&scene, &Engine::FreeMarker.traces(&run.stdout), |frame| frame);
    }
}
