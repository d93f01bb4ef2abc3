//! Compiles the two classes that the agent defines in the JVM.

use stackglot_build::{self as nested, variable};

fn main() {
    let sources = nested::workspace().join("host/java/src/hooks/java/lang");
    nested::rerun_if_changed(&sources);
    let mut javac = nested::jdk_tool("javac");
    javac.args(["--release", "8", "-Xlint:-options", "-g:none", "-d", &variable("OUT_DIR")]);
    javac.args(["StackglotHook.java", "StackglotCheck.java"].map(|name| sources.join(name)));
    assert!(javac.status().is_ok_and(|status| status.success()), "javac has failed");
}
