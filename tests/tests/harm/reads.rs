//! Memory that goes away while the agent reads it.

use crate::{class_path, dump, has_function, policies};
use stackglot_tests::{Jdk, Launch, Scene, program_with};

/// Two methods that call each other and wait at the bottom. They are so large that unloading them gives
/// Metaspace back to the system.
fn tenant() -> String {
    let filler = "total += total * depth;".repeat(3500);
    let method = |own: &str, other: &str| {
        format!(
            "static void {own}(int depth) {{
                if (depth > 0) {{ {other}(depth - 1); }} else {{ java.util.concurrent.locks.LockSupport.parkNanos(700_000); }}
                if (depth < 0) {{ {filler} }}
            }}"
        )
    };
    let methods = [("down", "on"), ("on", "down"), ("spare", "down"), ("other", "on")];
    let methods = methods.map(|(own, other)| method(own, other)).concat();
    format!(
        "public class Tenant implements Runnable {{
            static int total;
            public void run() {{ down(9000); }}
            {methods}
        }}"
    )
}

#[test]
fn a_class_can_unload_under_a_stack_that_is_being_read() {
    for jdk in [17, 21, 25] {
        let scene = Scene::with_policy(&policies(&["on = 'wall'\nthread = 'host'\ndepth = 2"]));
        let tenant = program_with(scene.write("Tenant.java", tenant()), &Jdk::get(17), &[]);
        let mut java = scene.java_with_agent(&Jdk::get(jdk), &[]);
        java.args([
            "-XX:+UseG1GC",
            "-Xmx64m",
            "-cp",
            &class_path("harm", 17),
            "Evictions",
            &tenant,
        ]);
        let mut jvm = java.start();
        jvm.wait_for_stdout("ready");
        for _ in 0..4 {
            dump(&scene, jvm.pid(), &["--thread", "host", "--locals"]);
        }
        let run = jvm.finish().success();
        assert!(run.stdout.contains("seen by Stacks.of"), "{}", run.stdout);
        let is_parked = |record| has_function(record, "jdk.internal.misc.Unsafe.park");
        assert!(scene.records().iter().any(is_parked), "JDK {jdk}");
    }
}

#[test]
fn a_thread_that_ran_while_its_cpu_clock_stood_still_is_read_again() {
    let scene = Scene::with_policy("");
    scene.compile_library("harm", "steal");
    let mut java = crate::java(&scene, 21, &[], &["Stages"]);
    let run = java.env("LD_PRELOAD", scene.path("libsteal.so")).finish().success();
    assert_eq!(run.stdout, "even odd ".repeat(3));
}
