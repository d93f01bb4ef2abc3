//! The plugin author's loop, outside the checkout: the tutorial, the commands and the examples.

use stackglot_tests::*;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

/// The first build compiles the bindings generator.
const BUILD_TIME: Duration = Duration::from_secs(1200);

fn read(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

/// Runs a script as a user would, with `stackglot` and a JDK on the path.
fn shell(scene: &Scene, script: &str) -> Finished {
    let tools = [target().join("debug"), Jdk::get(17).home.join("bin")];
    let path = std::env::var_os("PATH").unwrap();
    let path = std::env::join_paths(tools.into_iter().chain(std::env::split_paths(&path))).unwrap();
    let mut sh = scene.plain("sh");
    sh.args(["-ec", script]).env("PATH", path).env("STACKGLOT", repository());
    sh.env("CARGO_TARGET_DIR", target().join("tmp/authors")).start().finish_within(BUILD_TIME)
}

struct Block<'a> {
    /// The prose before it.
    lead: &'a str,
    language: &'a str,
    code: &'a str,
}

fn code_blocks(markdown: &str) -> Vec<Block<'_>> {
    let parts: Vec<_> = markdown.split("```").collect();
    let blocks = parts.chunks_exact(2).map(|pair| {
        let (language, code) = pair[1].split_once('\n').unwrap();
        Block { lead: pair[0], language, code }
    });
    blocks.collect()
}

/// The frames in Pebble's own backtraces, as `NAME (FILE:LINE)`.
fn backtraces(stdout: &str) -> Vec<&str> {
    let frames: Vec<_> = stdout.lines().filter_map(|line| line.strip_prefix("  at ")).collect();
    assert!(!frames.is_empty(), "{stdout}");
    frames
}

#[test]
fn the_tutorial_gives_the_frames_that_the_interpreter_reports() {
    let (scene, tutorial) = (Scene::new(), read("docs/tutorial.md"));
    let (mut last, mut with_pebble) = (None::<Finished>, None);
    for Block { lead, language, code } in code_blocks(&tutorial) {
        match language {
            "sh" => {
                let earlier = last.replace(shell(&scene, code).success());
                with_pebble =
                    earlier.filter(|it| it.stderr.contains("    pebble  ")).or(with_pebble);
            }
            "text" => {
                let last: &Finished = last.as_ref().unwrap();
                let output = format!("{}{}", last.stdout, last.stderr);
                let shown = Vec::from_iter(code.lines().map(|line| line.trim_end_matches("...")));
                let lines = Vec::from_iter(output.lines());
                let is_shown = |run: &[&str]| run.iter().zip(&shown).all(|(a, b)| a.starts_with(b));
                assert!(lines.windows(shown.len()).any(is_shown), "{code}is not in\n{output}");
            }
            _ if lead.contains("Add this") => {
                let name = lead.rsplit_once("Add this").unwrap().1.split('`').nth(1).unwrap();
                let mut text = fs::read_to_string(scene.path(name)).unwrap();
                let end_of_impl = text.rfind("}\n\nstackglot_sdk::plugin!");
                text.insert_str(end_of_impl.unwrap_or(text.len()), &format!("\n{code}"));
                scene.write(name, text);
            }
            _ => {
                let (_, name) = lead.rsplit_once("ave this as `").unwrap();
                scene.write(name.split('`').next().unwrap(), code);
            }
        }
    }
    let last = with_pebble.unwrap();
    let shown = last.stderr.lines().filter_map(|line| line.strip_prefix("    pebble  "));
    assert_eq!(Vec::from_iter(shown), backtraces(&last.stdout));
    assert!(!last.stderr.contains("java    pebble.Node"), "{}", last.stderr);
    assert!(last.notices().iter().all(|notice| notice.contains("[errors]")), "{}", last.stderr);
    for file in ["plugin.toml", "src/lib.rs"] {
        let written = fs::read_to_string(scene.path("pebble").join(file)).unwrap();
        assert_eq!(written, read(&format!("examples/pebble-plugin/{file}")));
    }

    let source = read("examples/pebble-plugin/src/lib.rs");
    scene.write("pebble/src/lib.rs", source.replace("Role::Hide", "Role::Keep"));
    let changed = shell(&scene, "stackglot plugin test pebble").code(1);
    assert!(
        changed.stdout.contains("\n+  java    pebble.Interpreter.call ("),
        "{}",
        changed.stdout
    );
    changed.one_notice("--accept");

    let panics = source.replace("// Both lists", "assert!(state.is_null(), \"oh no\");\n//");
    scene.write("pebble/src/lib.rs", panics);
    let expected = fs::read(scene.path("pebble/captures/001.txt")).unwrap();
    let failed = shell(&scene, "stackglot plugin test pebble --accept").code(1);
    failed.one_notice("oh no at src/lib.rs:17");
    assert_eq!(fs::read(scene.path("pebble/captures/001.txt")).unwrap(), expected);
}

#[test]
fn a_new_project_works_as_it_is() {
    let scene = Scene::new();
    scene.write(
        "Hello.java",
        r#"public class Hello {
            public static void fail() { new Error("hello"); }
            public static void main(String[] args) throws Exception {
                Hello.class.getMethod("fail").invoke(null);
            }
        }"#,
    );
    shell(&scene, "stackglot plugin new 'a b/My Plugin'; cd 'a b/My Plugin'; cargo test").success();
    let record = "stackglot plugin record 'a b/My Plugin' --class java.lang.Error -- java Hello";
    shell(&scene, &format!("javac Hello.java; {record}")).success();
    assert_eq!(
        fs::read_to_string(scene.path("a b/My Plugin/captures/001.txt")).unwrap(),
        "java.lang.Error: hello\n  java    Hello.fail (Hello.java:2)\n  \
         my-plugin <reflection>\n  java    Hello.main (Hello.java:4)\n"
    );

    scene.write("a b/My Plugin/plugin.toml", "name = 'x'\nwakse = []\n");
    let built = shell(&scene, "stackglot plugin build 'a b/My Plugin'").code(1);
    assert!(built.one_notice("wakse").contains("line 2"));
    assert_eq!(built.stdout, "");

    let foreign = "name = 'x'\nlanguage = 'x'\nowns.classes = ['a.Vm']\n\
        read.calls = { frame = 'b.Vm.run', path = 'this' }";
    scene.write("a b/My Plugin/plugin.toml", foreign);
    shell(&scene, "stackglot plugin build 'a b/My Plugin'").code(1).one_notice("not among `owns");
}

#[test]
fn the_decider_in_the_manual_passes_its_test() {
    let (scene, manual) = (Scene::new(), read("docs/deciders.md"));
    let blocks = code_blocks(&manual);
    let rust = blocks.iter().filter(|block| block.language == "rust").map(|block| block.code);
    shell(&scene, "stackglot plugin new timeouts").success();
    scene.write("timeouts/src/lib.rs", String::from_iter(rust));
    assert!(shell(&scene, "cd timeouts; cargo test").success().stdout.contains("1 passed"));
}

#[test]
fn new_overwrites_nothing() {
    let scene = Scene::new();
    let mine = scene.write("mine/src/lib.rs", "// mine");
    scene.stackglot().args(["plugin", "new", "mine"]).finish().code(1).one_notice("already exists");
    assert_eq!(fs::read_to_string(mine).unwrap(), "// mine");
    assert!(!scene.path("mine/Cargo.toml").exists());
}

#[test]
fn build_names_a_missing_project_or_target() {
    let scene = Scene::new();
    let build = || {
        let mut command = scene.stackglot();
        command.args(["plugin", "build", "p"]);
        command
    };
    build().finish().code(1).one_notice("stackglot plugin new");

    scene.stackglot().args(["plugin", "new", "p"]).finish().success();
    let rustc = scene.write("rustc", "#!/bin/sh\necho \"$PWD/no-such-target\"\n");
    fs::set_permissions(&rustc, fs::Permissions::from_mode(0o755)).unwrap();
    let failed = build().env("RUSTC", rustc).finish().code(1);
    failed.one_notice("rustup target add wasm32-unknown-unknown");
}

/// Builds the C example as `plugin.wasm`, after a change to its manifest.
fn c_plugin(scene: &Scene, edit: impl Fn(String) -> String) -> PathBuf {
    shell(scene, "cp -r \"$STACKGLOT/examples/pebble-plugin-c\" .").success();
    let manifest = edit(read("examples/pebble-plugin-c/plugin.toml"));
    scene.write("pebble-plugin-c/plugin.toml", manifest);
    shell(scene, "pebble-plugin-c/build.sh plugin.wasm").success();
    scene.path("plugin.wasm")
}

fn run_pebble(java: &mut Command) -> Finished {
    let example = repository().join("examples/pebble");
    let classes = program_with(example.join("src"), &Jdk::get(17), &[]);
    java.args(["-cp", &classes, "pebble.Main"]).arg(example.join("shop.pebble")).finish()
}

#[test]
fn the_plugin_in_c_gives_the_frames_that_the_interpreter_reports() {
    for jdk in Jdk::all() {
        let scene = Scene::with_policy(&capture_policy(
            "class = ['pebble.*']\nframes = 'guest'\n[plugin.pebble-c]\nallow = ['heap']",
        ));
        c_plugin(&scene, |manifest| manifest);
        let finished =
            run_pebble(&mut scene.run_with(&["--plugin", "plugin.wasm"], jdk.java())).success();
        let own = backtraces(&finished.stdout).into_iter();
        let own = own.map(|frame| format!("pebble {}", frame.replace(['(', ')'], "")));
        assert_eq!(
            Vec::from_iter(scene.records().iter().flat_map(frames)),
            Vec::from_iter(own),
            "{jdk}"
        );
    }
}

/// `plugin JOB .` with the C example.
fn with_c_plugin(scene: &Scene, job: &str) -> Command {
    let mut command = scene.stackglot();
    command.args(["plugin", job, ".", "--plugin", "plugin.wasm"]);
    command
}

fn record_pebble(scene: &Scene) -> Finished {
    run_pebble(with_c_plugin(scene, "record").arg("--").arg(Jdk::get(25).java()))
}

#[test]
fn test_compares_with_the_expected_frames_until_new_ones_are_accepted() {
    let scene = Scene::new();
    c_plugin(&scene, |manifest| manifest);
    let test = || with_c_plugin(&scene, "test");
    test().finish().code(1).one_notice("there are no captures");
    assert!(record_pebble(&scene).success().stdout.contains("added 2 captures"));
    assert!(record_pebble(&scene).success().stdout.contains("added 0 captures"));

    let expected = fs::read_to_string(scene.path("captures/001.txt")).unwrap();
    scene.write("captures/001.txt", format!("\u{feff}{}\r\n", expected.replace('\n', "\r\n")));
    test().env("PATH", "").finish().success();

    scene.write("captures/001.txt", expected.replace("share", "split"));
    let shown = test().finish().code(1).stdout;
    let difference = "-  pebble  split (shop.pebble:14)\n+  pebble  share (shop.pebble:14)\n";
    assert!(shown.contains(difference) && shown.contains("1 as expected, 1 changed"), "{shown}");
    test().arg("--accept").finish().success();
    assert_eq!(fs::read_to_string(scene.path("captures/001.txt")).unwrap(), expected);

    scene.write("captures/002.json", "{");
    test().finish().code(1).one_notice("002.json is not a capture");
}

#[test]
fn record_replaces_captures_of_an_older_read_plan_and_explains_an_empty_run() {
    let scene = Scene::new();
    c_plugin(&scene, |manifest| manifest.replace(", line = \"line\"", ""));
    record_pebble(&scene).success();
    c_plugin(&scene, |manifest| manifest);
    with_c_plugin(&scene, "test").finish().success().one_notice("record again");
    assert!(record_pebble(&scene).success().stdout.contains("moved 2 captures"));
    assert!(scene.path("captures/outdated-1/002.txt").exists());
    assert!(fs::read_to_string(scene.path("captures/001.txt")).unwrap().contains("shop.pebble:14"));

    let no_jvm = with_c_plugin(&scene, "record").args(["--", "true"]).finish();
    no_jvm.code(1).one_notice("nothing was captured");
    c_plugin(&scene, |manifest| manifest.replace("\"pebble.", "\"gravel."));
    record_pebble(&scene).code(1).one_notice("check `owns`");
    c_plugin(&scene, |manifest| manifest.replace("wakes = [\"pebble.", "wakes = [\"gravel."));
    record_pebble(&scene).code(1).one_notice("check `wakes`");
    assert!(scene.path("captures/002.json").exists());
}

#[test]
fn record_expects_no_stack_that_is_wholly_unresolved() {
    let scene = Scene::new();
    c_plugin(&scene, |manifest| manifest.replace("\"top\"", "\"tops\""));
    scene.write("policy.toml", capture_policy(""));
    let check = ["check", "policy.toml", "--plugin", "plugin.wasm"];
    scene.stackglot().args(check).finish().success().one_notice("runs without `heap`");

    let recorded = record_pebble(&scene).code(1);
    recorded.one_notice("resolved no frame");
    assert!(recorded.stdout.contains("did you mean `top`?"), "{}", recorded.stdout);
    with_c_plugin(&scene, "test").finish().code(1);
}

#[test]
fn record_keeps_its_captures_after_an_interrupt() {
    let scene = Scene::new();
    c_plugin(&scene, |manifest| manifest);
    shell(&scene, "cp -r \"$STACKGLOT/examples/pebble\" .; javac -d . pebble/src/*.java").success();
    let server = "\"$0\" pebble.Main pebble/shop.pebble; echo serving; cat";
    let mut record = with_c_plugin(&scene, "record");
    let mut record = record.args(["--", "sh", "-c", server]).arg(Jdk::get(17).java()).start();
    record.wait_for_stdout("serving");
    record.signal(Signal::INT);
    assert!(record.finish().success().stdout.contains("added 2 captures"));
}

#[test]
fn inspect_shows_what_a_plugin_declares_and_lines_that_a_policy_accepts() {
    let scene = Scene::new();
    let description = r#"description = "\u001b[2J \u009b \u202e\ngrants none" #"#;
    let wasm = c_plugin(&scene, |manifest| manifest.replace("description", description));
    let digest = shell(&scene, "sha256sum plugin.wasm").success().stdout[..64].to_owned();
    let harmless = |text: &str| text.chars().all(|c| c == '\n' || (' '..='~').contains(&c));

    let text = scene.stackglot().args(["plugin", "inspect"]).arg(&wasm).finish().success().stdout;
    for line in [
        "interface    1.0\n",
        "wakes on     pebble.Interpreter\n",
        "owns         class pebble.Call\n",
        "reads        calls: thread local pebble.Interpreter$CallStack, top, each along caller\n",
        "  name: function.name\n",
        "grants       heap\n",
    ] {
        assert!(text.contains(line), "{line} is not in\n{text}");
    }
    assert!(harmless(&text) && !text.contains("\ngrants none"), "{text}");

    let json =
        scene.stackglot().args(["plugin", "inspect", "--json"]).arg(&wasm).finish().success();
    assert!(harmless(&json.stdout));
    let json: Value = serde_json::from_str(&json.stdout).unwrap();
    assert_eq!(json["description"], "\u{1b}[2J \u{9b} \u{202e}\ngrants none");
    assert_eq!((&json["sha256"], &json["grants"]), (&json!(digest), &json!(["heap"])));

    let table = &text[text.find("[plugin.").unwrap()..];
    scene.write(POLICY, format!("plugin_dirs = ['.']\nunlisted_plugins = 'refuse'\n{table}"));
    scene.stackglot().args(["check", POLICY]).finish().success();
    assert!(table.contains(&digest));

    let not_wasm = scene.stackglot().args(["plugin", "inspect", POLICY]).finish();
    not_wasm.code(1).one_notice("not WebAssembly");
}

#[test]
fn list_shows_the_bundled_plugins_and_those_of_a_policy() {
    let scene = Scene::with_policy("plugin_dirs = ['.']");
    c_plugin(&scene, |manifest| manifest);
    let names = |listed: &Finished| -> Vec<String> {
        listed.stdout.lines().skip(1).map(|row| row.split(' ').next().unwrap().into()).collect()
    };
    let folders = repository().join("plugins").read_dir().unwrap().map(Result::unwrap);
    let folders = folders.filter(|entry| entry.path().is_dir());
    let mut expected =
        Vec::from_iter(folders.map(|entry| entry.file_name().into_string().unwrap()));
    expected.sort();
    assert_eq!(names(&scene.stackglot().args(["plugin", "list"]).finish().success()), expected);

    scene.write("broken.wasm", "not a module");
    let listed = scene.stackglot().args(["plugin", "list", "--policy", POLICY]).finish().code(1);
    expected.push("pebble-c".to_owned());
    assert_eq!(names(&listed), expected);
    listed.one_notice("broken.wasm");
}
