//! The flags that become the agent's start-up options.

use clap::error::ErrorKind;
use stackglot_policy::Options;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub(crate) struct StartUp {
    /// Load this plugin too; can be repeated
    #[arg(long = "plugin", value_name = "FILE")]
    plugins: Vec<PathBuf>,
    /// Set a start-up option, such as output_dir=DIR; can be repeated
    #[arg(long = "option", value_name = "KEY=VALUE")]
    options: Vec<OsString>,
}

impl StartUp {
    /// Paths become absolute, so they hold wherever the JVM starts.
    pub(crate) fn options(&self, policy: Option<&Path>) -> Result<Options, clap::Error> {
        self.gather(policy).map_err(|why| clap::Error::raw(ErrorKind::InvalidValue, why + "\n"))
    }

    fn gather(&self, policy: Option<&Path>) -> Result<Options, String> {
        let mut options = Options::default();
        if let Some(policy) = policy {
            options.set("policy", policy.as_os_str())?;
        }
        for plugin in &self.plugins {
            options.set("plugin", plugin.as_os_str())?;
        }
        for pair in &self.options {
            let mut halves = pair.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
            let (Some(key), Some(value)) = (halves.next(), halves.next()) else {
                return Err(format!("`--option {}` has no value; write KEY=VALUE", pair.display()));
            };
            options.set(&key.to_string_lossy(), value)?;
        }
        Ok(options)
    }
}
