//! The JDK that compiles the Java API.

use std::path::Path;
use std::process::Command;

/// A tool of the JDK in `JAVA_HOME`, or else the one on `PATH`.
pub fn jdk_tool(name: &str) -> Command {
    let in_home = std::env::var_os("JAVA_HOME").map(|home| Path::new(&home).join("bin").join(name));
    let mut tool =
        Command::new(in_home.filter(|path| path.is_file()).unwrap_or_else(|| name.into()));
    tool.env_remove("JAVA_TOOL_OPTIONS");
    tool
}
