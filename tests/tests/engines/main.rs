//! The plugins whose reads are attached to frames, on their engines: LuaJ, BeanShell and FreeMarker.

mod captures;
mod errors;
mod graphs;
mod libraries;
mod oracle;

use stackglot_tests::{Finished, Jdk, Launch, Scene, Value, engines, runtime};
use std::process::Command;

#[derive(Clone, Copy, Debug)]
enum Engine {
    Lua,
    BeanShell,
    FreeMarker,
}

impl Engine {
    /// Adds the arguments that run it, after the JVM's flags.
    fn launch<'c>(self, java: &'c mut Command, arguments: &[&str]) -> &'c mut Command {
        let name = match self {
            Self::Lua => "luaj",
            Self::BeanShell => "beanshell",
            Self::FreeMarker => "freemarker",
        };
        let class_path =
            [runtime(name), runtime("spring-macros"), engines(), ".".to_owned()].join(":");
        java.args(["-cp", &class_path, &format!("{self:?}")]).args(arguments)
    }

    /// Runs it with the agent, which must have nothing to say.
    fn run(self, scene: &Scene, (jdk, flags): (u32, &[&str]), arguments: &[&str]) -> Finished {
        let run =
            self.launch(scene.run(Jdk::get(jdk).java()).args(flags), arguments).finish().success();
        assert_eq!(run.notices(), [""; 0]);
        run
    }
}

/// The frames of a record's scripts, each as `FUNCTION FILE:LINE`. None may be unresolved.
#[track_caller]
fn script_frames(record: &Value) -> Vec<String> {
    let frames = record["frames"].as_array().unwrap().iter();
    assert!(frames.clone().all(|frame| frame["unresolved"] != true), "{record}");
    let own = frames.filter(|frame| frame["lang"] != "java" && frame["builtin"] != true);
    let text = |frame: &Value, key: &str| frame[key].as_str().unwrap_or_default().to_owned();
    own.map(|frame| {
        format!("{} {}:{}", text(frame, "function"), text(frame, "file"), frame["line"])
    })
    .collect()
}
