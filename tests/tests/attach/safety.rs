//! What is refused, and JVMs of other users and in other namespaces.

use crate::{QUICK, assert_unharmed, command, libraries, on, records, status, stuck, thread};
use stackglot_tests::{
    CAPTURES, Jdk, Launch, Live, Scene, Signal, capture_policy, eventually, program, stackglot,
};
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::process::Command;

const EVERY_COMMAND: [&str; 4] = ["attach --duration 1s", "dump", "status", "detach"];
const NOBODY: u32 = 65534;
const AS_NOBODY: [&str; 4] = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];
const IN_NAMESPACES: [&str; 8] = [
    "unshare",
    "--user",
    "--map-root-user",
    "--mount",
    "--pid",
    "--fork",
    "--mount-proc",
    "--kill-child",
];

fn wait_for_state(pid: u32, state: char) {
    let status = || fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    eventually("a state", || status().contains(&format!("State:\t{state}")).then_some(()));
}

fn only_child(pid: u32) -> u32 {
    fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap().trim().parse().unwrap()
}

fn launcher(scene: &Scene, words: &[&str]) -> Command {
    let mut command = scene.plain(words[0]);
    command.args(&words[1..]);
    command
}

/// Fails unless `words` can launch a command here, which takes `privilege`.
#[track_caller]
fn require(privilege: &str, words: &[&str]) {
    let scene = open_scene();
    let tried = launcher(&scene, words).arg("true").finish();
    let (command, why) = (words.join(" "), tried.stderr);
    assert!(tried.status.success(), "this test needs {privilege}, but `{command}` fails: {why}");
}

/// A scene that anyone can use, with the classes of `Stuck` in it.
fn open_scene() -> Scene {
    let scene = Scene::with_policy(&capture_policy("class = 'java.lang.IllegalStateException'"));
    fs::set_permissions(scene.root(), Permissions::from_mode(0o777)).unwrap();
    for class in fs::read_dir(program("attach")).unwrap().map(Result::unwrap) {
        fs::copy(class.path(), scene.path(class.file_name())).unwrap();
    }
    scene
}

/// Runs `Stuck` after `script`, on the first JDK that can be reached from there.
fn stuck_behind(scene: &Scene, words: &[&str], script: &str) -> Live {
    let quick = QUICK.join(" ");
    let java = format!(r#"for java; do [ -x "$java" ] && exec "$java" {quick} -cp . Stuck; done"#);
    let mut command = launcher(scene, words);
    command.args(["sh", "-c", &format!("{script} && {java}"), "sh"]);
    let mut jvm = command.args(Jdk::all().map(|jdk| jdk.java().canonicalize().unwrap())).start();
    jvm.wait_for_stdout("ready");
    jvm
}

#[test]
fn a_process_that_is_no_jvm_is_refused_and_lives() {
    let scene = Scene::new();
    // SIGQUIT would end the first, and the second would speak of it.
    for script in ["echo ready; exec cat", "trap 'echo quit' QUIT; echo ready; cat"] {
        let mut other = scene.plain("sh").args(["-c", script]).start();
        other.wait_for_stdout("ready");
        for line in EVERY_COMMAND {
            on(&scene, other.pid(), line).code(1).one_notice("is not a JVM");
        }
        other.send("alive");
        assert_eq!(other.finish().success().stdout, "ready\nalive\n");
    }
}

#[test]
fn a_process_that_has_ended_is_refused() {
    let scene = Scene::new();
    let ended = scene.plain("true").start();
    let pid = ended.pid();
    wait_for_state(pid, 'Z');
    on(&scene, pid, "dump").code(1).one_notice("has ended");
    ended.finish().success();
    for line in EVERY_COMMAND {
        on(&scene, pid, line).code(1).one_notice(&format!("there is no process {pid}"));
    }
    for pid in ["0", "-1", "java", "4294967297"] {
        scene.stackglot().args(["dump", pid]).finish().code(2);
    }
}

#[test]
fn a_launcher_a_thread_and_a_stopped_jvm_are_refused_with_the_way_on() {
    let scene = open_scene();
    let shell = stuck_behind(&scene, &["sh", "-c", r#""$@"; exit"#, "sh"], "true");
    let child = only_child(shell.pid());
    on(&scene, shell.pid(), "dump").code(1).one_notice(&format!("its child {child} is"));
    assert_unharmed(shell);

    let jvm = stuck(&scene, 17, &[]);
    let tasks = fs::read_dir(format!("/proc/{}/task", jvm.pid())).unwrap();
    let task = tasks.last().unwrap().unwrap().file_name().to_str().unwrap().parse().unwrap();
    on(&scene, task, "dump").code(1).one_notice(&format!("a thread of process {}", jvm.pid()));
    jvm.signal(Signal::STOP);
    wait_for_state(jvm.pid(), 'T');
    on(&scene, jvm.pid(), "dump").code(1).one_notice("kill -CONT");
    jvm.signal(Signal::CONT);
    assert_unharmed(jvm);
}

#[test]
fn a_jvm_with_attach_disabled_gets_no_signal() {
    let scene = Scene::new();
    scene.write("flags", "# No attaching.\r\n\"-XX:+DisableAttachMechanism\"\r\n");
    let ways = [(17, &["-XX:+DisableAttachMechanism"][..]), (25, &["-XX:-UsePerfData", "@flags"])];
    for (jdk, flags) in ways {
        let jvm = stuck(&scene, jdk, flags);
        for line in &EVERY_COMMAND[..2] {
            on(&scene, jvm.pid(), line).code(1).one_notice("-XX:+DisableAttachMechanism");
        }
        assert_unharmed(jvm);
    }
}

#[test]
fn a_jvm_that_takes_no_agent_says_which_flag_does_that() {
    let scene = Scene::new();
    for jdk in [17, 25] {
        let jvm = stuck(&scene, jdk, &["-XX:-EnableDynamicAgentLoading"]);
        on(&scene, jvm.pid(), "dump").code(1).one_notice("-XX:-EnableDynamicAgentLoading");
        assert_unharmed(jvm);
    }
}

#[test]
fn a_jvm_that_has_lost_its_socket_and_does_not_catch_sigquit_gets_no_signal() {
    let scene = Scene::new();
    let jvm = stuck(&scene, 17, &["-Xrs"]);
    eventually("the socket", || fs::remove_file(format!("/tmp/.java_pid{}", jvm.pid())).ok());
    on(&scene, jvm.pid(), "dump").code(1).one_notice("does not catch SIGQUIT");
    assert_unharmed(jvm);
}

#[test]
fn a_socket_that_is_not_the_jvms_is_not_trusted_and_a_stale_one_is_replaced() {
    let scene = Scene::new();
    let jvm = stuck(&scene, 17, &[]);
    let impostor = UnixListener::bind(format!("/tmp/.java_pid{}", jvm.pid())).unwrap();
    on(&scene, jvm.pid(), "dump").code(1).one_notice(&format!("by process {}", std::process::id()));
    drop(impostor);
    on(&scene, jvm.pid(), "dump").success();
    assert_unharmed(jvm);
}

#[test]
fn commands_at_once_on_a_jvm_that_is_starting_load_one_agent_and_open_no_door() {
    let scene = Scene::new();
    let mut java = scene.plain(Jdk::get(21).java());
    let mut jvm = java.args(QUICK).args(["-cp", &program("attach"), "Stuck"]).start();
    let dumps = [(); 4].map(|()| command(&scene, jvm.pid(), "dump --json").start());
    for dump in dumps {
        thread(&records(dump.finish()), "main");
    }
    jvm.wait_for_stdout("ready");
    assert_eq!(libraries(jvm.pid()).len(), 1);

    // The JDK keeps one socket that is bound to nothing.
    let tables = ["tcp", "tcp6", "udp", "udp6", "unix"]
        .map(|name| {
            fs::read_to_string(format!("/proc/{}/net/{name}", jvm.pid())).unwrap_or_default()
        })
        .concat();
    let fds = fs::read_dir(format!("/proc/{}/fd", jvm.pid())).unwrap();
    for link in fds.filter_map(|fd| fd.ok()?.path().read_link().ok()) {
        let Some(inode) = link.to_str().unwrap().strip_prefix("socket:[") else { continue };
        let inode = inode.trim_end_matches(']');
        let row = tables.lines().find(|row| row.split_whitespace().any(|word| word == inode));
        assert!(
            row.is_none_or(|row| row.ends_with(inode) || row.contains("/.java_pid")),
            "{row:?}"
        );
    }
    assert_unharmed(jvm);
}

#[test]
fn a_command_waits_for_a_slow_start() {
    for (jdk, has_agent) in [(17, false), (25, false), (21, true)] {
        let (scene, jdk) = (Scene::with_policy(""), Jdk::get(jdk));
        let mut java =
            if has_agent { scene.java_with_agent(&jdk, &[]) } else { scene.plain(jdk.java()) };
        java.args(QUICK).args(["-Djava.system.class.loader=SlowLoader", "-Xshare:off"]);
        let mut jvm = java.args(["-cp", &program("attach"), "Stuck"]).start();
        thread(&records(command(&scene, jvm.pid(), "dump --json").finish()), "main");
        jvm.wait_for_stdout("ready");
        assert_unharmed(jvm);
    }
}

/// /tmp is the JVM's own and `noexec`, so the library has to go elsewhere.
fn reaches_a_container(words: &[&str]) {
    let scene = open_scene();
    let script = "mount -t tmpfs -o noexec tmpfs /tmp && mount -t tmpfs tmpfs /var/tmp && \
                  mkdir /tmp/app && cp ./* /tmp/app && \
                  ln -s \"$PWD/policy.toml\" /tmp/app/link.toml && cd /tmp/app";
    let mut jvm = stuck_behind(&scene, words, script);
    let pid = only_child(jvm.pid());
    let inside = format!("/proc/{pid}/root/tmp");
    let run =
        |line: &str| command(&scene, pid, line).env("XDG_CACHE_HOME", scene.path("cache")).finish();

    assert_eq!(thread(&records(run("dump --json")), "holder")["pid"], 1);
    assert!(libraries(pid)[0].starts_with("/var/tmp/stackglot-"));
    let outside = scene.path("policy.toml");
    run("attach --policy policy.toml")
        .code(1)
        .one_notice(&format!("cannot see {}", outside.display()));
    // From here, this link leads out of the container.
    run(&format!("attach --policy {inside}/app/link.toml")).code(1).one_notice("cannot see");

    run(&format!("attach --policy {inside}/app/policy.toml")).success();
    jvm.ask("st");
    run("detach").success();
    assert_eq!(scene.records_in(format!("{inside}/app/{CAPTURES}")).len(), 1);
    let profile = run("attach --duration 500ms").success();
    assert!((profile.stdout + &profile.stderr).contains("Stuck.spin"));
    for name in fs::read_dir(inside).unwrap().map(|entry| entry.unwrap().file_name()) {
        assert!(!name.to_str().unwrap().contains("attach"), "{name:?} was left behind");
    }
    assert_unharmed(jvm);
}

#[test]
fn a_jvm_in_its_own_namespaces_is_reached_or_says_what_it_cannot_see() {
    require("user namespaces", &IN_NAMESPACES);
    reaches_a_container(&IN_NAMESPACES);
}

#[test]
fn root_reaches_another_users_container() {
    let words = [&AS_NOBODY[..], &IN_NAMESPACES].concat();
    require("root", &AS_NOBODY);
    require("user namespaces for users other than root", &words);
    reaches_a_container(&words);
}

#[test]
fn only_the_jvms_own_user_and_root_command_it() {
    require("root", &AS_NOBODY);
    let scene = open_scene();
    fs::copy(stackglot().get_program(), scene.path("stackglot")).unwrap();
    let as_nobody = |line: &str, pid: u32| {
        let mut command = launcher(&scene, &AS_NOBODY);
        command.env("XDG_CACHE_HOME", scene.path("cache"));
        command.args(["./stackglot", line, &pid.to_string()]).finish()
    };
    let roots = stuck(&scene, 17, &[]);
    on(&scene, roots.pid(), "dump").success();
    for line in ["dump", "status", "detach", "attach"] {
        as_nobody(line, roots.pid()).code(1).one_notice("or as root");
    }
    assert_unharmed(roots);

    let mut jvm = stuck_behind(&scene, &AS_NOBODY, "true");
    assert!(as_nobody("dump", jvm.pid()).success().stdout.contains("Stuck.holdTwo"));
    fs::set_permissions(scene.write("secret.toml", "# Root's."), Permissions::from_mode(0o600))
        .unwrap();
    on(&scene, jvm.pid(), "attach --policy secret.toml").code(1).one_notice("Permission denied");
    on(&scene, jvm.pid(), "attach --policy policy.toml").success();
    assert_eq!(status(&scene, jvm.pid())["attached"], true);
    jvm.ask("t");
    assert_eq!(libraries(jvm.pid()).len(), 1);
    assert_unharmed(jvm);
    assert_eq!(scene.path(CAPTURES).metadata().unwrap().uid(), NOBODY);
}
