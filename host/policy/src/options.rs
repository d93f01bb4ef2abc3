//! Start-up options: what follows `-agentpath:LIBRARY=`.

use crate::error::did_you_mean;
use crate::paths::url_scheme;
use crate::{Host, placeholders};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::sync::LazyLock;

const KEYS: [&str; 12] = [
    "policy",
    "strict",
    "output_dir",
    "endpoints",
    "plugin",
    "status_file",
    "record",
    "locals",
    "vm_exceptions",
    "perf_events",
    "walker",
    "sampler",
];

/// Start-up options. Paths are absolute. No reload can change them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// The policy file.
    pub policy: Option<PathBuf>,
    /// Whether a bad policy stops the JVM from starting.
    pub strict: bool,
    /// Whether `locals=off` was given.
    pub forbids_locals: bool,
    /// Whether `locals=exact` was given.
    pub exact_locals: bool,
    /// Whether what the JVM throws with no constructor is captured too.
    pub vm_exceptions: bool,
    /// Whether `perf_events=false` was given.
    pub forbids_perf_events: bool,
    /// Whether `walker=jvmti` was given.
    pub forbids_native_walker: bool,
    /// Whether `sampler=polling` was given.
    pub must_poll: bool,
    /// The folder below which sinks must write.
    pub output_dir: Option<PathBuf>,
    /// The only hosts to which sinks may send, if it was given.
    pub endpoints: Option<Vec<Host>>,
    /// Plugin files to load, beside those in the policy's folders.
    pub plugins: Vec<PathBuf>,
    /// Where the agent writes its counts at exit.
    pub status_file: Option<PathBuf>,
    /// A folder for raw captures.
    pub record: Option<PathBuf>,
}

impl Options {
    /// Parses `KEY=VALUE,...` for this process: `{pid}` in `status_file` is filled in. In a value,
    /// `%` and two hexadecimal digits stand for that byte, so `%2C` is a comma.
    pub fn parse(text: &str) -> Result<Self, String> {
        LazyLock::force(&placeholders::START_FOLDER);
        let mut options = Self::default();
        for pair in text.split(',').filter(|pair| !pair.trim().is_empty()) {
            let Some((key, value)) = pair.split_once('=') else {
                return Err(format!(
                    "the option `{pair}` has no value; write options as `policy=FILE,KEY=VALUE`, \
                     and a comma in a value as `%2C`"
                ));
            };
            let value = match key.trim().eq_ignore_ascii_case("status_file") {
                true => decode(&value.replace("{pid}", &std::process::id().to_string())),
                false => decode(value),
            };
            options.set(key, &value)?;
        }
        Ok(options)
    }

    /// Sets one option. A relative path starts at the current folder.
    pub fn set(&mut self, key: &str, value: &OsStr) -> Result<(), String> {
        let key = key.trim().to_ascii_lowercase().replace('-', "_");
        let word = value.to_string_lossy().trim().to_ascii_lowercase();
        let path = || {
            if url_scheme(&value.to_string_lossy()).is_some() {
                return Err(format!("the option `{key}` needs the path of a file, and not a URL"));
            }
            std::path::absolute(value)
                .map_err(|error| format!("the option `{key}` needs a path: {error}"))
        };
        let set_once = |slot: &mut Option<PathBuf>| match slot.replace(path()?) {
            Some(_) => Err(format!("the option `{key}` is given twice; keep one")),
            None => Ok(()),
        };
        let needs = |words| Err(format!("the option `{key}` cannot be `{word}`; use {words}"));
        match (key.as_str(), word.as_str()) {
            ("policy", _) => set_once(&mut self.policy)?,
            ("output_dir", _) => set_once(&mut self.output_dir)?,
            ("status_file", _) => set_once(&mut self.status_file)?,
            ("record", _) => set_once(&mut self.record)?,
            ("endpoints", _) => {
                let hosts = word.split([',', '+', ';', ' ']).filter(|it| !it.is_empty());
                let hosts = hosts.map(str::parse).collect::<Result<Vec<_>, _>>()?;
                self.endpoints.get_or_insert_default().extend(hosts);
            }
            ("plugin", _) => self.plugins.push(path()?),
            ("strict", "true" | "false") => self.strict = word == "true",
            ("locals", "off") => self.forbids_locals = true,
            ("vm_exceptions", "true" | "false") => self.vm_exceptions = word == "true",
            ("perf_events", "true" | "false") => self.forbids_perf_events = word == "false",
            ("walker", "native" | "jvmti") => self.forbids_native_walker = word == "jvmti",
            ("sampler", "signals" | "polling") => self.must_poll = word == "polling",
            ("locals", "exact") => self.exact_locals = true,
            ("walker", _) => return needs("`native` or `jvmti`"),
            ("sampler", _) => return needs("`signals` or `polling`"),
            ("locals", _) => return needs("`off` or `exact`"),
            ("strict" | "vm_exceptions" | "perf_events", _) => return needs("`true` or `false`"),
            _ => return Err(format!("unknown option `{key}`; {}", did_you_mean(&key, KEYS))),
        }
        Ok(())
    }
}

/// The text that [`Options::parse`] reads. It holds no space or quote.
impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let single = [
            ("policy", &self.policy),
            ("output_dir", &self.output_dir),
            ("status_file", &self.status_file),
            ("record", &self.record),
        ];
        let single = single.into_iter().filter_map(|(key, path)| Some((key, path.as_ref()?)));
        let paths = single.chain(self.plugins.iter().map(|path| ("plugin", path)));
        let pairs = paths.map(|(key, path)| format!("{key}={}", encode(path.as_os_str())));
        let endpoints = self.endpoints.as_ref().map(|all| {
            let hosts = Vec::from_iter(all.iter().map(Host::to_string)).join("+");
            format!("endpoints={}", encode(OsStr::new(&hosts)))
        });
        let pairs = pairs.chain(endpoints);
        let switches = [
            self.strict.then_some("strict=true"),
            self.forbids_locals.then_some("locals=off"),
            self.exact_locals.then_some("locals=exact"),
            self.vm_exceptions.then_some("vm_exceptions=true"),
            self.forbids_perf_events.then_some("perf_events=false"),
            self.forbids_native_walker.then_some("walker=jvmti"),
            self.must_poll.then_some("sampler=polling"),
        ];
        let pairs: Vec<String> =
            pairs.chain(switches.into_iter().flatten().map(str::to_owned)).collect();
        f.write_str(&pairs.join(","))
    }
}

fn encode(value: &OsStr) -> impl fmt::Display {
    const PUNCTUATION: AsciiSet =
        NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'_').remove(b'-');
    const ESCAPED: &AsciiSet =
        &PUNCTUATION.remove(b'+').remove(b':').remove(b'@').remove(b'{').remove(b'}');
    percent_encode(value.as_bytes(), ESCAPED)
}

fn decode(value: &str) -> OsString {
    OsString::from_vec(percent_decode_str(value).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_path_survives_the_round_trip() {
        let mut options = Options {
            strict: true,
            forbids_locals: true,
            vm_exceptions: true,
            forbids_native_walker: true,
            must_poll: true,
            ..Options::default()
        };
        options.set("policy", OsStr::new("/a b/c,d=\"e\"'%2F'/é.toml")).unwrap();
        options.set("plugin", OsStr::from_bytes(b"/\xff\n.wasm")).unwrap();
        options.set("plugin", OsStr::new("relative.wasm")).unwrap();
        options.set("endpoints", OsStr::new("a, https://b,[::1]:4318")).unwrap();
        assert!(options.plugins[1].is_absolute());
        assert_eq!(Options::parse(&options.to_string()), Ok(options));
    }

    #[test]
    fn spelling_is_forgiven_and_stated_defaults_are_accepted() {
        let text =
            "Strict=TRUE, output-dir=/50%,locals=off,vm_exceptions=false,status_file=/{pid},";
        let expected = Options {
            strict: true,
            forbids_locals: true,
            output_dir: Some("/50%".into()),
            status_file: Some(format!("/{}", std::process::id()).into()),
            ..Options::default()
        };
        assert_eq!(Options::parse(text), Ok(expected));
    }

    #[test]
    fn a_wrong_option_names_its_fix() {
        for (text, fix) in [
            ("polcy=a", "did you mean `policy`?"),
            ("a.toml", "`policy=FILE,KEY=VALUE`"),
            ("policy=", "needs a path"),
            ("policy=a,policy=b", "given twice"),
            ("strict=yes", "use `true` or `false`"),
            ("walker=slow", "use `native` or `jvmti`"),
            ("sampler=jvmti", "use `signals` or `polling`"),
            ("status_file=https://localhost/status", "not a URL"),
            ("endpoints=*.example", "no path or wildcard"),
            ("locals=on", "use `off` or `exact`"),
        ] {
            let error = Options::parse(text).unwrap_err();
            assert!(error.contains(fix), "{text}: {error}");
        }
    }
}
