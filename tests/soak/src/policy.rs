//! The policy file and the plugin, which are different in each generation.

use stackglot_tests::toy::Toy;

/// The start of the name of each policy that writes to [`CHECKED`] alone.
pub(crate) const CHECKED_POLICY: &str = "checked-";
/// The file whose every record is read back.
pub(crate) const CHECKED: &str = "checked.jsonl";
/// The start of the function that the swapped plugin shows.
pub(crate) const SWAPPED: &str = "swapped-";

const SINKS: &str = "
[sink]
jsonl = { format = 'jsonl', path = 'out/all.jsonl', max_size = '256KiB', max_files = 2 }
text = { format = 'text', path = 'out/all.txt', max_size = '256KiB', max_files = 2 }
folded = { format = 'folded', path = 'out/all.folded', flush = '2s', window = '10s', max_files = 2 }
flame = { format = 'flame', path = 'out/all.html', flush = '3s', window = '10s', max_files = 2 }
pprof = { format = 'pprof', path = 'out/all.pb.gz', flush = '3s', window = '10s', max_files = 2 }
jfr = { format = 'jfr', path = 'out/all.jfr', flush = '3s', window = '10s', max_files = 2 }
";

/// The first generation is the mildest, as workloads start under it. Some are invalid.
pub(crate) fn text(triggers: &[String], generation: usize) -> String {
    if generation % 13 == 12 {
        return format!("[[policy]]\nname = 'generation {generation}'\non = 'never'\n");
    }
    let of = |choices: &[&'static str]| choices[generation % choices.len()];
    let mut text = format!(
        "plugin_dirs = 'plugins'\n{SINKS}checked.path = '{CHECKED}'\n\
         [plugin.jruby]\npriority = {0}\n[plugin.rhino]\npriority = {0}\n",
        generation / 20
    );
    for (index, trigger) in triggers.iter().enumerate() {
        if trigger == "live" {
            // It takes no rate, and so has no checked twin.
            let enabled = generation % 11 != index + 1;
            text += &format!(
                "[[policy]]\nname = 'live'\non = 'live'\nenabled = {enabled}\nto = ['pprof', 'jfr', 'jsonl']\n"
            );
            continue;
        }
        let (keys, to) = match trigger.as_str() {
            "cpu" => (
                format!("interval = '{}'", of(&["4ms", "1ms", "500us"])),
                "'flame', 'pprof', 'jfr'",
            ),
            "wall" => (format!("interval = '{}'", of(&["25ms", "10ms"])), "'folded', 'jfr'"),
            "alloc" => (format!("interval = '{}'", of(&["1MiB", "64KiB"])), "'pprof', 'jfr'"),
            "lock" => (format!("threshold = '{}'", of(&["0", "100us"])), "'jsonl', 'jfr'"),
            _ => (format!("locals = {}", of(&["false", "false", "true"])), "'jsonl', 'text'"),
        };
        // Each trigger is off in its turn.
        let shared =
            format!("on = '{trigger}'\nenabled = {}\n{keys}", generation % 11 != index + 1);
        text += &format!(
            "[[policy]]\nname = '{trigger}'\n{shared}\nframes = '{}'\ndepth = {}\n{}\nto = [{to}]\n\
             [[policy]]\nname = '{CHECKED_POLICY}{trigger}'\n{shared}\ndepth = 24\nrate = '40/s'\n\
             within = ['*step?', '{SWAPPED}*']\nto = 'checked'\n",
            of(&["mixed", "guest", "mixed", "host"]),
            of(&["64", "1024", "8"]),
            of(&["", "", "decide = 'first-seen'", "", "rate = '500/s'"]),
        );
    }
    if triggers.iter().any(|trigger| trigger == "exception") {
        text += &format!(
            "[[policy]]\nname = 'trace'\non = 'exception'\nclass = ['java.sql.*', '*.Illegal*']\ntrace = '{}'\n",
            of(&["keep", "none", "top", "guest"])
        );
        text += "[[policy]]\nname = 'fast'\non = 'exception'\ntrace = 'fast'\n";
    }
    text
}

/// It shows its generation as the function of each frame that it owns.
pub(crate) fn plugin(generation: usize) -> Toy {
    let toy = Toy::language("swapped", "").declares("owns.classes = ['Churn$Swapped']");
    toy.text(&format!("{SWAPPED}{generation}"))
}
