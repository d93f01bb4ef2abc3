//! `stackglot run`, `check` and `path`.

use stackglot_tests::*;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

const IO_ERRORS: &str = "class = 'java.io.IOException'";

fn console<'a>(command: &'a mut Command, orders: &[&str]) -> &'a mut Command {
    command.args(["-cp", &program("Console"), "Console"]).args(orders)
}

#[test]
fn streams_and_the_exit_code_pass_through() {
    let scene = Scene::with_policy(&capture_policy(""));
    let script = r#"read -r line; echo "$line $1"; echo warning >&2; exit 7"#;
    let mut shell = scene.run("sh").args(["-c", script, "sh", "--policy"]).start();
    assert_eq!(shell.ask("hello"), "hello --policy");
    assert_eq!(shell.finish().code(7).stderr, "warning\n");
}

#[test]
fn a_signal_reaches_the_jvm_and_its_records_are_still_written() {
    let scene = Scene::with_policy(&capture_policy(IO_ERRORS));
    let mut jvm = console(&mut scene.run(Jdk::get(17).java()), &[]).start();
    jvm.ask("throw java.io.IOException last words");
    jvm.signal(Signal::TERM);
    eventually("the status file", || scene.path("status.json").exists().then_some(()));
    jvm.finish().code(143);
    assert_eq!(messages(&scene.records()), ["last words"]);
}

#[test]
fn death_by_a_signal_passes_through() {
    let scene = Scene::with_policy(&capture_policy(""));
    let ended = scene.run("sh").args(["-c", "kill -PIPE $$"]).finish();
    assert_eq!(ended.status.signal(), Some(Signal::PIPE.as_raw()));
}

#[test]
fn existing_jvm_options_are_kept() {
    let scene = Scene::with_policy(&capture_policy(IO_ERRORS));
    let mut command = scene.run(Jdk::get(17).java());
    command.env("JAVA_TOOL_OPTIONS", "-Dgreeting='two words'");
    let ended =
        console(&mut command, &["property greeting", "throw java.io.IOException a"]).finish();
    assert_eq!(ended.success().stdout, "two words\nok\n");
    assert_eq!(messages(&scene.records()), ["a"]);
}

#[test]
fn a_request_for_a_class_archive_is_seen_wherever_the_jvm_would_see_it() {
    let scene = Scene::with_policy(&capture_policy(IO_ERRORS));
    scene.write("args", "# Start sooner.\r\n-XX:ArchiveClassesAtExit=a.jsa\r\n");
    scene.write(
        "joined args",
        "\"-XX:+AutoCreate\\\n   SharedArchive\" -XX:SharedArchiveFile='a#.jsa'",
    );
    scene.write("options", "-Dcolour=#fff -XX:+RecordDynamicDumpInfo -XX:Flags=/dev/null");
    scene.write("flags", "# No prefix here.\nArchiveClassesAtExit=a.jsa\n");
    scene.write("nested", "-XX:VMOptionsFile=names-flags");
    scene.write("names-flags", "-XX:Flags=flags");
    scene.write("app/own-args", "-XX:ArchiveClassesAtExit=a.jsa");
    let script = scene.write("app/start", "#!/bin/sh\ncd app && exec \"$JAVA\" @own-args \"$@\"");
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    let java = Jdk::get(21).java();
    let with_flag = |flag| {
        let mut command = scene.run(&java);
        command.arg(flag);
        command
    };
    let with_variable = |program, name, value: &OsStr| {
        let mut command = scene.run(program);
        command.env(name, value);
        command
    };
    let mut commands = [
        with_flag("@args"),
        with_flag("@joined args"),
        with_flag("@nested"),
        with_flag("-XX:VMOptionsFile=options"),
        with_variable(&java, "JDK_JAVA_OPTIONS", "-Da=b '@joined args'".as_ref()),
        with_variable(&java, "JAVA_TOOL_OPTIONS", "-XX:Flags=flags".as_ref()),
        with_variable(&script, "JAVA", java.as_ref()),
    ];
    for command in &mut commands {
        console(command, &["throw java.io.IOException up"]).finish().success();
    }
    assert_eq!(scene.records().len(), commands.len());

    scene.write("commented", "-Xmx64m # -XX:ArchiveClassesAtExit=a.jsa");
    let ended = with_flag("@commented").arg("-version").finish().success();
    assert!(!ended.stderr.contains("_JAVA_OPTIONS"), "{}", ended.stderr);

    let piped = r#"echo "$3" | "$0" run --policy "$1" -- "$2" @/dev/stdin"#;
    let mut shell = scene.plain("sh");
    shell.args(["-c", piped]).arg(stackglot().get_program()).arg(POLICY).arg(&java);
    shell.arg("-XX:+RecordDynamicDumpInfo -version").finish().success();
}

#[test]
fn awkward_paths_work_and_survive_a_change_of_folder() {
    let scene = Scene::new();
    let folder = "it's \"a\", b=c %2C é";
    scene.write(format!("{folder}/p.toml"), capture_policy(IO_ERRORS));
    for jdk in Jdk::all() {
        let mut command = scene.stackglot();
        command.env("XDG_CACHE_HOME", scene.path("my \"cache\", it's"));
        command.args(["run", "--policy", &format!("{folder}/p.toml")]);
        command.args(["--option", &format!("status_file={folder}/status-{{pid}}.json")]);
        command.args(["--", "sh", "-c", "cd / && exec \"$@\"", "sh"]).arg(jdk.java());
        let jvm = console(&mut command, &["throw java.io.IOException found"]).start();
        let status = scene.path(format!("{folder}/status-{}.json", jvm.pid()));
        jvm.finish().success();
        assert!(status.exists(), "{jdk}");
    }
    assert_eq!(messages(&scene.records_in(format!("{folder}/{CAPTURES}"))), ["found"; 3]);
}

#[test]
fn a_run_inside_a_run_captures_once_by_the_inner_policy() {
    let scene = Scene::with_policy(&capture_policy(IO_ERRORS));
    scene.write("inner/p.toml", capture_policy(IO_ERRORS));
    let mut command = scene.run(stackglot().get_program());
    command.args(["run", "--policy", "inner/p.toml", "--"]).arg(Jdk::get(17).java());
    console(&mut command, &["throw java.io.IOException once"]).finish().success();
    assert_eq!(messages(&scene.records_in(format!("inner/{CAPTURES}"))), ["once"]);
    assert!(scene.records().is_empty());
}

#[test]
fn with_the_exceptions_policy_new_ones_are_printed_and_repeats_are_counted() {
    let mut command = Scene::new().stackglot();
    command
        .current_dir("/")
        .args(["run", "--policy"])
        .arg(repository().join("config/exceptions.toml"))
        .arg("--")
        .arg(Jdk::get(17).java());
    let ended = console(&mut command, &["repeat 10 1"]).finish().success();
    assert_eq!(ended.stdout, "ok\n");
    // Which three varies: a later one can overtake the first while plugins learn its methods.
    let shown: Vec<_> =
        ended.notices().into_iter().filter(|n| n.contains("Console$Load: ")).collect();
    assert!(shown.len() == 4 && shown[3].contains("stands for 7 more events"), "{}", ended.stderr);
    assert!(shown[0].contains("java    Console.descend (Console.java:"));
}

#[test]
fn a_bad_policy_fails_check_and_stops_run_before_the_command() {
    for (keys, place, fix) in [
        ("clas = 'A'", "policy.toml:9:1: ", "did you mean `class`?"),
        ("decide = 'frist-seen'", "policy.toml:9:10: ", "first-seen"),
        (
            "decide = { plugin = 'first-seen', config = { depth = 0 } }",
            "policy.toml:9:10: ",
            "at least 1",
        ),
        ("[plugin.first-seen]\nconfig = { depth = 0 }", "policy.toml:9:1: ", "at least 1"),
    ] {
        let scene = Scene::with_policy(&capture_policy(keys));
        let run = scene.run("echo").arg("started").finish().code(1);
        let check = scene.stackglot().args(["check", POLICY]).finish().code(1);
        for ended in [run, check] {
            assert!(ended.one_notice(place).contains(fix), "{}", ended.stderr);
            assert_eq!(ended.stdout, "");
        }
    }
}

#[test]
fn what_is_missing_is_named() {
    let scene = Scene::new();
    for (arguments, named) in [
        (&["check", "absent.toml"][..], "absent.toml: cannot read the policy"),
        (&["run", "--policy", "absent.toml", "--", "true"], "absent.toml: cannot read the policy"),
        (&["run", "--plugin", "absent.wasm", "--", "true"], "absent.wasm"),
        (&["run", "--", "./absent"], "cannot run `./absent`"),
    ] {
        scene.stackglot().args(arguments).finish().code(1).one_notice(named);
    }
}

#[test]
fn wrong_usage_exits_2() {
    for (arguments, said) in [
        (&[][..], "Usage"),
        (&["walk"], "unrecognized subcommand"),
        (&["run"], "<COMMAND>"),
        (&["run", "--polcy", "p.toml", "--", "true"], "--policy"),
        (&["run", "--option", "strict", "--", "true"], "KEY=VALUE"),
        (&["run", "--option", "strikt=true", "--", "true"], "did you mean `strict`?"),
        (&["run", "--option", "locals=on", "--", "true"], "use `off` or `exact`"),
        (&["check"], "<FILE>"),
        (&["path", "nothing"], "unrecognized subcommand"),
    ] {
        let ended = stackglot().args(arguments).finish().code(2);
        assert!(ended.stderr.contains(said), "{arguments:?}: {}", ended.stderr);
    }
}

#[test]
fn check_describes_a_good_policy_and_writes_no_sink() {
    let scene = Scene::with_policy(&capture_policy("decide = 'first-seen'"));
    let ended = scene.stackglot().args(["check", POLICY]).finish().success();
    assert_eq!((&*ended.stdout, &*ended.stderr), ("ok: 1 policy\n  test -> out\n", ""));
    assert!(!scene.path(CAPTURES).exists());
    stackglot().arg("check").arg(repository().join("config/default.toml")).finish().success();
}

#[test]
fn a_broken_plugin_file_fails_check_but_not_run() {
    let scene =
        Scene::with_policy(&format!("plugin_dirs = 'p'\n{}", capture_policy("decide = 'budget'")));
    scene.write("p/broken.wasm", "not WebAssembly");
    scene.stackglot().args(["check", POLICY]).finish().code(1).one_notice("broken.wasm");
    console(&mut scene.run(Jdk::get(17).java()), &[]).finish().success().one_notice("broken.wasm");
}

#[test]
fn commands_that_start_together_unpack_one_whole_library_and_mend_a_cut_one() {
    let scene = Scene::new();
    let start =
        || scene.stackglot().env("XDG_CACHE_HOME", scene.root()).args(["path", "agent"]).start();
    let paths = [(); 4].map(|()| start()).map(|live| live.finish().success().stdout);
    assert!(paths.iter().all(|path| *path == paths[0]));
    let path = scene.path(paths[0].trim_end());
    assert!(
        path.starts_with(scene.root()) && path.parent().unwrap().read_dir().unwrap().count() == 1
    );

    scene.write(&path, "cut short");
    start().finish().success();
    assert!(fs::read(path).unwrap() == fs::read(agent()).unwrap());
}

#[test]
fn with_no_usable_cache_the_temporary_folder_serves() {
    let scene = Scene::new();
    let mut command = scene.stackglot();
    command
        .env_remove("XDG_CACHE_HOME")
        .env("HOME", scene.write("a-file", ""))
        .env("TMPDIR", scene.root());
    let path = command.args(["path", "agent"]).finish().success().stdout;
    assert!(path.starts_with(&format!("{}/stackglot-", scene.root().display())), "{path}");
}

#[test]
fn the_agent_starts_on_a_bad_policy_and_waits_for_a_good_one_unless_strict() {
    let (scene, jdk) = (Scene::with_policy(&capture_policy("clas = 'A'")), Jdk::get(17));
    let strict =
        console(&mut scene.java_with_agent(&jdk, &["strict=true"]), &["repeat 1 1"]).finish();
    assert!(!strict.status.success() && !strict.stdout.contains("ok\n"));
    strict.one_notice("policy.toml:9:1: ");

    let mut jvm = console(&mut scene.java_with_agent(&jdk, &[]), &[]).start();
    jvm.ask("throw java.io.IOException too early");
    scene.write(POLICY, capture_policy(IO_ERRORS));
    jvm.wait_for_stderr("reloaded");
    jvm.ask("throw java.io.IOException in time");
    jvm.finish().success().one_notice("policy.toml:9:1: ");
    assert_eq!(messages(&scene.records()), ["in time"]);
}

#[test]
fn bash_completes_commands_and_flags() {
    let scene = Scene::new();
    let script = scene.stackglot().args(["completions", "bash"]).finish().success().stdout;
    scene.write("completions.bash", script);
    let complete = r#"source completions.bash; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _stackglot "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}""#;
    for (words, expected) in [(&["ru"][..], "run\n"), (&["run", "--pol"], "--policy\n")] {
        let mut bash = scene.plain("bash");
        bash.args(["-c", complete, "bash", "stackglot"]).args(words);
        assert_eq!(bash.finish().success().stdout, expected);
    }
}
