//! Reads what `tests/programs/jdks/shop.rb` prints, and records of it.

use crate::Value;

/// In the form that `shop.rb` prints.
pub fn own_frames(record: &Value) -> Vec<String> {
    let is_own = |frame: &&Value| {
        frame["lang"] == "ruby"
            && frame["builtin"] != true
            && frame["file"].as_str().is_some_and(|file| file.ends_with("shop.rb"))
    };
    let frames = record["frames"].as_array().unwrap().iter().filter(is_own);
    frames
        .map(|frame| format!("{}:{}", frame["function"].as_str().unwrap(), frame["line"]))
        .collect()
}

/// Ruby's own backtrace with this label, once the program has printed it.
pub fn told(output: &str, label: &str) -> Option<Vec<String>> {
    let line = output.lines().find_map(|line| line.strip_prefix(label)?.strip_prefix('\t'))?;
    let frames = Vec::from_iter(line.split('\t').map(str::to_owned));
    assert!(frames.len() >= 4, "{frames:?}");
    Some(frames)
}
