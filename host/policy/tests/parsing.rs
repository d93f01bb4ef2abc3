//! Policy files as people write them, rightly and wrongly.

use serde_json::json;
use stackglot_model::Trigger;
use stackglot_model::{Grants, Patterns, View};
use stackglot_policy::*;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

const FULL: &str = r#"plugin_dirs = ["plugins"]
unlisted_plugins = "refuse"

[labels]
service = "shop"

[[policy]]
name = "errors"
enabled = true
on = "exception"
class = ["java.io.IOException", "Net::*", "!Net::Again"]
thread = ["worker-*"]
within = ["shop.*"]
depth = 64
frames = "guest"
decide = { plugin = "first-seen", config = { per_site = 1 } }
rate = "100/s"
message = false
locals = false
trace = "keep"
to = ["log", "stderr", "log"]

[[policy]]
name = "off"
enabled = false
on = "exception"
to = ["unused"]

[sink.log]
format = "jsonl"
path = "out/captures.jsonl"

[sink.unused]
path = "unused.jsonl"

[plugin.acme]
sha256 = "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"
allow = ["heap", "class-files"]
limits = { time = "10ms", memory = "16MiB", output = "1.5KiB" }
priority = -10
config = { since = 2020-01-02, list = [1, 2.5, true] }
"#;

const MINIMAL: &str = "[[policy]]\nname = 'p'\non = 'exception'\nto = ['stderr']\n";

fn parse(text: &str) -> Result<PolicyFile, Error> {
    PolicyFile::parse(Path::new("/etc/shop/p.toml"), text, &Options::default())
}

fn rules(text: &str) -> Rules {
    parse(text).unwrap_or_else(|error| panic!("{error}")).rules
}

fn with_sink(path: &str) -> String {
    MINIMAL.replace("stderr", "log") + &format!("[sink.log]\npath = '{path}'\n")
}

fn patterns(written: &[&str]) -> Option<Patterns> {
    Some(Patterns::new(written.iter().map(ToString::to_string).collect()).unwrap())
}

#[test]
fn every_key_reaches_the_rules() {
    let config = |value: serde_json::Value| value.as_object().unwrap().clone();
    let policy = Policy {
        message_matches: None,
        state: None,
        spacing: 0,
        locals: false,
        tag: None,
        trace: Some(stackglot_policy::Trace::Keep),
        name: "errors".into(),
        on: Trigger::Exception,
        class: patterns(&["java.io.IOException", "Net::*", "!Net::Again"]),
        thread: patterns(&["worker-*"]),
        within: patterns(&["shop.*"]),
        depth: 64,
        frames: View::Guest,
        decide: Some(Decide {
            plugin: "first-seen".into(),
            config: config(json!({"per_site": 1})),
        }),
        rate: Some(Rate { count: 100, period: Duration::from_secs(1) }),
        message: false,
        to: vec!["log".into(), "stderr".into()],
    };
    let acme = PluginSettings {
        enabled: true,
        sha256: Some(std::array::from_fn(|at| at as u8 % 16 * 0x11)),
        allow: Some(Grants { heap: true, class_files: true, ..Grants::default() }),
        limits: Limits { time: Duration::from_millis(10), memory: 16 << 20, output: 1536 },
        priority: -10,
        config: config(json!({"since": "2020-01-02", "list": [1, 2.5, true]})),
    };
    let log = Sink::new(Format::Jsonl, Some("/etc/shop/out/captures.jsonl".into()));
    let stderr = Sink::new(Format::Text, None);
    let expected = Rules {
        app: Default::default(),
        redact: None,
        plugin_dirs: vec!["/etc/shop/plugins".into()],
        refuse_unlisted_plugins: true,
        labels: std::sync::Arc::new([("service".into(), "shop".into())].into()),
        policies: vec![policy],
        sinks: [("log".into(), log), ("stderr".into(), stderr)].into(),
        plugins: [("acme".into(), acme)].into(),
    };
    assert_eq!(rules(FULL), expected);
}

#[test]
fn absent_keys_take_their_defaults() {
    let policy = &rules(MINIMAL).policies[0];
    assert_eq!((policy.depth, policy.frames, policy.message), (1024, View::Mixed, true));
    assert_eq!((&policy.class, &policy.decide, policy.rate), (&None, &None, None));
    assert_eq!(rules("# nothing for now\n"), Rules::default());
}

#[test]
fn ordinary_variations_give_the_same_rules() {
    let variants = [
        format!("\u{feff}{FULL}"),
        FULL.replace('\n', "\r\n"),
        FULL.replace('\n', "  \n\n\t"),
        FULL.trim_end().to_owned(),
        FULL.replace('"', "'"),
        FULL.replace("[[policy]]", "[[Policy]]")
            .replace("depth", "DEPTH")
            .replace("[sink.", "[Sink."),
        FULL.replace("\"exception\"", "\"Exception\"").replace("\"jsonl\"", "\"JSONL\""),
        FULL.replace("100/s", " 100 / Sec").replace("16MiB", "16 mib").replace("aabb", "AABB"),
        FULL.replace("plugin_dirs", "plugin-dirs").replace("class-files", "class_files"),
        FULL.replace("[\"worker-*\"]", "\"worker-*\"").replace("[\"plugins\"]", "\"plugins\""),
        FULL.replace("\"stderr\", \"log\"", "\"STDERR\", \"Log\"")
            .replace("plugin.acme", "plugin.Acme"),
        format!("redact = []\n{FULL}"),
    ];
    for variant in variants {
        assert_ne!(variant, FULL);
        assert_eq!(rules(&variant), rules(FULL), "{variant}");
    }
    assert_eq!(rules(&MINIMAL.replace("[[policy]]", "[policy]")), rules(MINIMAL));
}

#[test]
fn an_error_shows_its_place_its_line_and_its_fix() {
    let error = parse(&format!("\u{feff}{MINIMAL}  clas = ['é']\n").replace('\n', "\r\n"));
    let expected = "/etc/shop/p.toml:5:3: unknown key `clas`; did you mean `class`?\n  |\n\
                    5 |   clas = ['é']\n  |   ^^^^";
    assert_eq!(error.unwrap_err().to_string(), expected);
}

#[test]
fn each_mistake_is_located_and_explained() {
    let again = "[[policy]]\nname = 'p'\non = 'exception'\nto = 'stderr'";
    for (added, place, fix) in [
        ("frames = 'gest'", "5:10", "did you mean `guest`?"),
        ("frames = 3", "5:10", "expected \"mixed\" or \"guest\" or \"host\""),
        ("depth = 0", "5:9", "from 1 to 16384"),
        ("depth = '8'", "5:9", "without quotes"),
        ("rate = 100", "5:8", "such as \"100/s\""),
        ("rate = '0/s'", "5:8", "at least 1"),
        ("rate = '1,000/s'", "5:8", "a whole count"),
        ("class = []", "5:9", "remove the key"),
        ("class = ['A', 'B, C']", "5:15", "write several as"),
        ("thread = ['a', 'w-[0-9]']", "5:16", "only `*` and `?`"),
        ("class = “A”", "5:9", "straight quotes"),
        ("class = A", "5:9", "quoted"),
        ("name = 'q'", "5:1", "keep one of the two"),
        ("decide = { plugn = 'a' }", "5:12", "did you mean `plugin`?"),
        ("decide = 'a.wasm'", "5:10", "not its file"),
        ("plugin_dirs = ['a']", "5:1", "belongs at the top"),
        (again, "6:8", "two policies are named `p`"),
        ("[[policy]]\nname = 'q'\nto = 'stderr'", "5:1", "add `on`"),
        ("[[policy]]\nname = 'q'\non = 'exception'", "5:1", "writes nowhere"),
        (
            "[[policy]]\nname = 'q'\non = 'exception'\nto = ['stder']",
            "8:7",
            "did you mean `stderr`?",
        ),
        (
            "[[policy]]\nname = 'q'\non = 'exception'\nto = ['stdout']",
            "8:7",
            "belongs to the application",
        ),
        ("[[policy]]\nname = 'q'\non = 'exception'\nto = 'a'\n[sink.a]", "9:1", "add `path = "),
        ("[[policies]]", "5:3", "did you mean `policy`?"),
        ("[sink]\nformat = 'jsonl'", "6:10", "expected a table"),
        ("[labels]\na = '{pod}'", "6:5", "did you mean `pid`?"),
        ("[labels]\na = '${HOME}'", "6:5", "`{env:NAME}`"),
        ("[plugin.a]\nallow = ['heep']", "6:10", "did you mean `heap`?"),
        ("[plugin.a]\nsha256 = 'abc'", "6:10", "64 hexadecimal digits"),
        ("[plugin.a]\nlimits = { time = '1h' }", "6:19", "from 1ms to 10s"),
        ("[plugin.a]\nlimits = { memory = '16M' }", "6:21", "such as \"16MiB\""),
        ("[plugin.a]\nconfig = { x = nan }", "6:10", "cannot hold `nan`"),
    ] {
        let error = parse(&format!("{MINIMAL}{added}\n")).unwrap_err().to_string();
        let located = error.starts_with(&format!("/etc/shop/p.toml:{place}: "));
        assert!(located && error.contains(fix), "{added}\n{error}");
    }
}

#[test]
fn a_key_that_needs_another_says_which() {
    for (text, fix) in [
        (format!("{MINIMAL}trace = 'none'"), "say which with `class`"),
        (format!("{MINIMAL}trace_depth = 3"), "needs `trace = "),
        (format!("{MINIMAL}tag = 'a'"), "goes with `on = \"mark\"`"),
        (MINIMAL.replace("exception", "mark") + "class = 'A'", "goes with `on = \"exception\"`"),
    ] {
        assert!(parse(&text).err().unwrap().to_string().contains(fix), "{text}");
    }
}

#[test]
fn each_trigger_takes_its_own_spacing() {
    let spacing = |on: &str, key: &str| {
        parse(&(MINIMAL.replace("exception", on) + key)).map(|file| file.rules.policies[0].spacing)
    };
    for (on, key, expected) in [
        ("cpu", "", 10_000_000),
        ("CPU", "interval = '1.5 MS'", 1_500_000),
        ("wall", "interval = '1s'", 1_000_000_000),
        ("alloc", "", 524_288),
        ("alloc", "interval = 0", 0),
        ("alloc", "interval = '0'", 0),
        ("alloc", "interval = '1MB'", 1_000_000),
        ("lock", "", 1_000_000),
        ("lock", "threshold = '0ms'", 0),
    ] {
        assert_eq!(spacing(on, key).unwrap(), expected, "{on} {key}");
    }
    for (on, key, fix) in [
        ("cpu", "interval = 10", "with its unit"),
        ("cpu", "interval = 0", "from \"100us\""),
        ("cpu", "interval = '1MiB'", "must be a time"),
        ("alloc", "interval = '1ms'", "must be a size"),
        ("lock", "interval = '1ms'", "`interval` goes with"),
        ("cpu", "threshold = '1ms'", "`threshold` goes with"),
        ("wall", "class = 'A'", "`class` goes with"),
        ("cpu", "locals = true", "`locals` goes with"),
    ] {
        let error = spacing(on, key).unwrap_err().to_string();
        assert!(error.contains(fix), "{on} {key}: {error}");
    }
}

#[test]
fn a_sink_takes_the_keys_of_its_format() {
    let sink = |keys| {
        parse(&(with_sink("a") + keys)).map(|file| file.rules.sinks.into_values().next().unwrap())
    };
    let rotated = sink("max_size = '1MiB'").unwrap();
    assert_eq!((rotated.max_size, rotated.max_files), (Some(1 << 20), None));
    let hourly = sink("format = 'pprof'\nwindow = '1h'\nflush = '1m'").unwrap();
    assert_eq!(
        (hourly.window.unwrap().as_secs(), hourly.flush.as_secs(), hourly.max_files),
        (3600, 60, None)
    );
    for (keys, fix) in [
        ("window = '1h'", "`window` goes with"),
        ("flush = '1s'", "`flush` goes with"),
        ("format = 'flame'\nmax_size = '1MiB'", "`max_size` goes with"),
        ("max_files = 3", "needs `max_size`"),
        ("max_size = '0B'", "at least 1KiB"),
        ("format = 'jfr'\nflush = '0s'", "from 100ms"),
    ] {
        let error = sink(keys).unwrap_err().to_string();
        assert!(error.contains(fix), "{keys}: {error}");
    }
}

#[test]
fn placeholders_are_filled_in_alike_on_every_read() {
    let text = with_sink("{{{pid}}}-{host}-{env:CARGO_PKG_NAME}-{start}");
    let name = |rules: Rules| rules.sinks["log"].path.clone().unwrap().display().to_string();
    let first = name(rules(&text));
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    let known = format!("/etc/shop/{{{}}}-{}-stackglot-policy-", std::process::id(), host.trim());
    assert_eq!(first.strip_prefix(&known).map(str::len), Some("20260102T030405Z".len()), "{first}");
    std::thread::sleep(Duration::from_millis(1100));
    assert_eq!(name(rules(&text)), first);
}

#[test]
fn a_path_that_differs_between_jvms_has_a_pattern() {
    let pattern = |path| rules(&with_sink(path)).sinks["log"].pattern.clone();
    assert_eq!(pattern("{cwd}/{{pid}}-{env:CARGO_PKG_NAME}"), None);
    let nested = pattern("{env:CARGO_PKG_NAME}/on-{HOST}/logs/{pid}.jsonl").unwrap();
    assert_eq!(nested.folder.to_str(), Some("/etc/shop/stackglot-policy"));
    assert_eq!(pattern("a-{ PID }"), pattern("a-{pid}"));
    assert_ne!(pattern("a-{start}"), pattern("a-{pid}"));
}

#[test]
fn a_url_is_no_path() {
    for url in ["http://localhost/a", " HTTPS://a", "s3://a/{pid}", "file:///a", "file:/a"] {
        let error = parse(&with_sink(url)).unwrap_err().to_string();
        assert!(error.contains("this is a URL"), "{url}: {error}");
    }
    let error = parse("plugin_dirs = 'oci://localhost/plugins'").unwrap_err().to_string();
    assert!(error.contains("this is a URL"), "{error}");
    for path in ["12:00/a", "a:b.jsonl", "./http://a", "logs//a"] {
        parse(&with_sink(path)).unwrap();
    }
}

#[test]
fn an_unset_variable_drops_a_label_but_fails_a_path() {
    let file = parse(&format!("{MINIMAL}[labels]\nzone = '{{env:STACKGLOT_UNSET}}'")).unwrap();
    assert!(file.rules.labels.is_empty());
    assert!(
        file.warnings[0].to_string().contains(":6:8: the environment variable `STACKGLOT_UNSET`")
    );
    let error = parse(&with_sink("{env:STACKGLOT_UNSET}/a")).unwrap_err().to_string();
    assert!(error.contains("`STACKGLOT_UNSET` is not set"), "{error}");
}

#[test]
fn a_sink_is_never_standard_output_or_the_policy() {
    for path in ["-", "/dev/stdout", "/proc/self/fd/1", "../shop/p.toml", "logs/", ""] {
        assert!(parse(&with_sink(path)).is_err(), "{path}");
    }
    assert_eq!(rules(&with_sink("/dev/stderr")).sinks["log"].path, None);
}

#[test]
fn output_dir_holds_against_dots_and_links() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    fs::create_dir(root.join("out")).unwrap();
    symlink(root, root.join("out/up")).unwrap();
    symlink(root.join("out"), root.join("alias")).unwrap();
    let options = Options { output_dir: Some(root.join("out")), ..Options::default() };
    let allowed =
        |path| PolicyFile::parse(&root.join("p.toml"), &with_sink(path), &options).is_ok();
    assert_eq!(["out/a", "out/new/../b/a", "alias/a"].map(allowed), [true; 3]);
    let outside =
        ["a", "out", "out/../a", "out/new/../../a", "out/up/a", "out/new/../up/a", "outer/a"];
    assert_eq!(outside.map(allowed), [false; 7]);
}

#[test]
fn paths_start_beside_the_link_not_its_target() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("real")).unwrap();
    fs::write(folder.path().join("real/p.toml"), with_sink("a.jsonl")).unwrap();
    symlink("real/p.toml", folder.path().join("p.toml")).unwrap();
    let file = PolicyFile::read(folder.path().join("p.toml"), &Options::default()).unwrap();
    assert_eq!(file.rules.sinks["log"].path, Some(folder.path().join("a.jsonl")));
}

#[test]
fn a_file_that_is_no_policy_names_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let holding = |name: &str, bytes: &[u8]| {
        fs::write(folder.path().join(name), bytes).unwrap();
        folder.path().join(name)
    };
    let utf16: Vec<u8> = MINIMAL.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let pipe = folder.path().join("pipe");
    rustix::fs::mkfifoat(rustix::fs::CWD, &pipe, rustix::fs::Mode::RWXU).unwrap();
    let many: String = (0..65).map(|n| MINIMAL.replace("'p'", &format!("'p{n}'"))).collect();
    let cases: [(PathBuf, &str); 10] = [
        (folder.path().join("absent"), "No such file"),
        (folder.path().to_owned(), "not a regular file"),
        (pipe, "not a regular file"),
        (holding("blank", b"\xef\xbb\xbf \r\n"), "is empty"),
        (holding("latin1", b"# ok\n# caf\xe9\n"), ":2:6: this is not UTF-8"),
        (holding("utf16", &[&[0xff, 0xfe], &utf16[..]].concat()), "save the file as UTF-8"),
        (holding("bare-utf16", &utf16), "save the file as UTF-8"),
        (holding("huge", &vec![b'#'; MAX_FILE_SIZE + 1]), "limit of 256 KiB"),
        (holding("many", many.as_bytes()), ":257:1: this is past the limit of 64 policies"),
        (holding("deep", format!("a = {}", "[".repeat(100_000)).as_bytes()), "deep:1:"),
    ];
    for (path, cause) in cases {
        let error = PolicyFile::read(path, &Options::default()).unwrap_err().to_string();
        assert!(error.contains(cause) && error.len() < 1000, "{error:.1000}");
    }
}

#[test]
fn faults_found_later_are_located_too() {
    let file = parse(FULL).unwrap();
    let at = |place| file.error_at(place, "why").to_string().lines().next().unwrap().to_owned();
    assert_eq!(at(Place::Decide("errors".into())), "/etc/shop/p.toml:16:10: why");
    assert_eq!(at(Place::Plugin("acme".into())), "/etc/shop/p.toml:36:1: why");
    assert_eq!(at(Place::Plugin("other".into())), "/etc/shop/p.toml: why");
}

#[test]
fn the_published_schema_and_policies_are_current() {
    let config = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../config");
    let published = config.join("policy.schema.json");
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        fs::write(&published, schema()).unwrap();
    }
    let is_current = fs::read_to_string(published).unwrap() == schema();
    assert!(is_current, "run `UPDATE_SCHEMA=1 cargo test -p stackglot-policy`");
    let default = PolicyFile::read(config.join("default.toml"), &Options::default()).unwrap();
    assert!(!default.rules.policies.is_empty());
}

#[test]
fn a_class_that_will_not_match_as_meant_gets_a_warning() {
    let warnings = |class: &str| {
        let text =
            format!("[[policy]]\nname = 'p'\non = 'exception'\nto = 'stderr'\nclass = '{class}'");
        parse(&text).unwrap().warnings.iter().map(Error::to_string).collect::<String>()
    };
    assert!(warnings("IOException").contains("did you mean `java.io.IOException`?"));
    assert!(warnings("*.StackOverflowError").contains("`vm_exceptions=true`"));
    assert_eq!(warnings("IOError") + &warnings("*.IOException"), "");
}
