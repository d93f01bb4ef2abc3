//! What can be learnt of a JVM's flags without asking it.

use super::Jvm;
use crate::jvm_flags::{expand, split};
use std::path::Path;

/// More than any file of counters or options that a JVM has.
const MAX_FILE: u64 = 2 << 20;
/// The counter in which a JVM publishes, as its first digit, whether it can be attached to.
const CAPABILITIES: &[u8] = b"sun.rt.jvmCapabilities\0";

impl Jvm {
    /// Such a JVM would answer SIGQUIT with a thread dump on the application's output.
    pub(super) fn has_attach_disabled(&self) -> bool {
        self.published_capability().map_or_else(
            || {
                let flags = self.flags();
                let last = flags.iter().rfind(|flag| flag.ends_with("DisableAttachMechanism"));
                last.is_some_and(|flag| flag.contains('+'))
            },
            |digit| digit == b'0',
        )
    }

    /// There is none under `-XX:-UsePerfData` or `-XX:+PerfDisableSharedMem`.
    fn published_capability(&self) -> Option<u8> {
        let is_counters = |path: &Path| {
            path.ends_with(self.process.own_pid.to_string())
                && path.to_string_lossy().contains("/hsperfdata_")
        };
        let mappings = self.process.mappings().ok()?;
        let mapping = mappings.iter().find(|each| !each.is_deleted && is_counters(&each.path))?;
        let counters = self.files.read(&mapping.path, MAX_FILE).ok()?;
        let at = counters.windows(CAPABILITIES.len()).position(|name| name == CAPABILITIES)?;
        counters[at + CAPABILITIES.len()..].iter().copied().find(|&byte| byte != 0)
    }

    /// In the order in which the JVM reads them. The application's own arguments are among them.
    pub(super) fn flags(&self) -> Vec<String> {
        let variable = |name| split(&self.process.variable(name).unwrap_or_default());
        let flags = [
            variable("JAVA_TOOL_OPTIONS"),
            variable("JDK_JAVA_OPTIONS"),
            self.process.words("cmdline"),
            variable("_JAVA_OPTIONS"),
        ]
        .concat();
        let folder = self.process.current_folder();
        expand(flags, |path| self.files.read(folder.join(path), MAX_FILE).unwrap_or_default())
    }
}
