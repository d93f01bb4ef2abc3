//! Dumps of interpreters, which never had the agent until then.

use crate::{NEIGHBOURS, QUICK, jar, on, records, thread};
use stackglot_tests::{Jdk, Launch, Live, Scene, Value, programs, runtime};

struct Guest {
    lang: &'static str,
    runtime: &'static str,
    arguments: &'static [&'static str],
}

const RUBY_9: Guest = Guest {
    lang: "ruby",
    runtime: "jruby-9.3",
    arguments: &["-Djruby.compile.mode=OFF", "org.jruby.Main", "--disable-gems", "server.rb"],
};
const RUBY_10: Guest = Guest {
    runtime: "jruby-10.1",
    arguments: &["-Djruby.compile.mode=OFF", "org.jruby.main.Main", "--disable-gems", "server.rb"],
    ..RUBY_9
};
const PYTHON: Guest = Guest {
    lang: "python",
    runtime: "jython-2.7.4",
    arguments: &["-Dpython.cachedir.skip=true", "org.python.util.jython", "-S", "server.py"],
};
const JAVASCRIPT: Guest = Guest {
    lang: "javascript",
    runtime: "rhino-1.7",
    arguments: &["org.mozilla.javascript.tools.shell.Main", "-opt", "-1", "server.js"],
};

impl Guest {
    /// Also returns what the program says of its stuck thread.
    fn start(&self, scene: &Scene, jdk: u32, flags: &[&str]) -> (Live, Vec<String>) {
        let script = self.arguments.last().unwrap();
        std::fs::copy(programs().join("guests").join(script), scene.path(script)).unwrap();
        let mut java = scene.plain(Jdk::get(jdk).java());
        java.args(QUICK).args(flags).args(["-cp", &format!("{}:{}", runtime(self.runtime), jar())]);
        let mut jvm = java.args(self.arguments).start();
        let own: Vec<_> = jvm.wait_for_stdout("serve ").split('\t').map(str::to_owned).collect();
        assert!(own.len() >= 3, "{own:?}");
        (jvm, own)
    }

    /// Each as `FUNCTION FILE:LINE`; an unresolved one is `?`.
    fn frames(&self, record: &Value, with_builtins: bool) -> Vec<String> {
        let describe = |frame: &Value| {
            if frame["unresolved"] == true {
                return Some("?".to_owned());
            }
            let is_listed = with_builtins || frame["builtin"] != true;
            (frame["lang"] == self.lang && is_listed).then(|| {
                let file = frame["file"].as_str().unwrap().rsplit('/').next().unwrap();
                format!("{} {file}:{}", frame["function"].as_str().unwrap(), frame["line"])
            })
        };
        record["frames"].as_array().unwrap().iter().filter_map(describe).collect()
    }

    fn is_dumped_as_it_sees_itself(&self, jdk: u32) {
        let scene = Scene::new();
        let (jvm, own) = self.start(&scene, jdk, &[]);
        let dump = records(on(&scene, jvm.pid(), "dump --json"));
        // Only Ruby lists its built-in methods.
        assert_eq!(self.frames(thread(&dump, "stuck"), self.lang == RUBY_9.lang), own);
        self.running_thread_is_read_at_one_instant(&scene, &jvm);
        if self.lang != JAVASCRIPT.lang {
            let text = on(&scene, jvm.pid(), "dump --locals --thread stuck").success().stdout;
            assert!(text.contains(" amount = 1200\n"), "{text}");
        }
        jvm.finish().success();
    }

    /// Its depth changes all the time, and `ping` and `pong` always take turns above `spin`.
    fn running_thread_is_read_at_one_instant(&self, scene: &Scene, jvm: &Live) {
        let mut whole = 0;
        for _ in 0..12 {
            let dump = records(on(scene, jvm.pid(), "dump --json --thread running"));
            let stack = dump.first().map(|record| self.frames(record, false)).unwrap_or_default();
            let calls = stack.iter().rev().skip_while(|frame| !frame.contains("spin "));
            // A call that is being entered or left may have no name yet.
            let calls: Vec<_> = calls.skip(1).take_while(|frame| *frame != "?").collect();
            for (call, name) in calls.iter().zip(["ping ", "pong "].iter().cycle()) {
                assert!(call.contains(name), "{stack:?}");
            }
            whole += usize::from(!calls.is_empty() && !stack.contains(&"?".to_owned()));
        }
        assert!(whole >= 4, "only {whole} dumps named every call");
    }
}

#[test]
fn ruby_on_17() {
    RUBY_9.is_dumped_as_it_sees_itself(17);
}

#[test]
fn ruby_on_25() {
    RUBY_10.is_dumped_as_it_sees_itself(25);
}

#[test]
fn python_on_17() {
    PYTHON.is_dumped_as_it_sees_itself(17);
}

#[test]
fn python_on_25() {
    PYTHON.is_dumped_as_it_sees_itself(25);
}

#[test]
fn javascript_on_17() {
    JAVASCRIPT.is_dumped_as_it_sees_itself(17);
}

#[test]
fn javascript_on_25() {
    JAVASCRIPT.is_dumped_as_it_sees_itself(25);
}

#[test]
fn a_guest_reads_its_own_other_thread_through_the_api() {
    let scene = Scene::new();
    let (mut jvm, own) = JAVASCRIPT.start(&scene, 25, &[]);
    on(&scene, jvm.pid(), "attach").success();
    assert_eq!(jvm.ask(""), own.join("\t"));
    jvm.finish().success();
}

#[test]
fn beside_a_debugger_a_running_thread_is_read_although_it_cannot_be_suspended() {
    let scene = Scene::new();
    let (jvm, own) = JAVASCRIPT.start(&scene, 25, &NEIGHBOURS);
    let dump = records(on(&scene, jvm.pid(), "dump --json"));
    assert_eq!(JAVASCRIPT.frames(thread(&dump, "stuck"), false), own);
    JAVASCRIPT.running_thread_is_read_at_one_instant(&scene, &jvm);
    jvm.finish().success();
}

#[test]
fn so_it_is_on_21_once_there_is_a_virtual_thread() {
    let scene = Scene::new();
    let code = "java.lang.Thread.start_virtual_thread {}.join; load 'server.rb'";
    std::fs::copy(programs().join("guests/server.rb"), scene.path("server.rb")).unwrap();
    let mut java = scene.plain(Jdk::get(21).java());
    java.args(QUICK).args(["-cp", &runtime(RUBY_10.runtime)]).args(&RUBY_10.arguments[..3]);
    let mut jvm = java.args(["-e", code]).start();
    jvm.wait_for_stdout("serve ");
    RUBY_10.running_thread_is_read_at_one_instant(&scene, &jvm);
    jvm.finish().success();
}
