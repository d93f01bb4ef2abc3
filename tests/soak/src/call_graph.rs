//! Which stacks the "stairs" programs can have, from their source text alone.

use stackglot_tests::{Value, programs};
use std::collections::HashMap;

const FILES: [&str; 4] = ["Stairs.java", "stairs.rb", "stairs.py", "stairs.js"];
const DEFINITIONS: [&str; 3] = ["static int ", "def ", "function "];

/// Each file's lines.
pub(crate) struct CallGraph(HashMap<&'static str, Vec<Line>>);

struct Line {
    /// The function that it is in.
    function: String,
    /// Its text, unless it is the head of that function.
    body: String,
}

impl CallGraph {
    pub(crate) fn read() -> Self {
        let lines = |file| {
            let source = std::fs::read_to_string(programs().join("soak").join(file)).unwrap();
            let mut function = "";
            let lines = source.lines().map(str::trim).map(|text| {
                let head =
                    DEFINITIONS.iter().find_map(|word| text.strip_prefix(word)?.split_once('('));
                function = head.map_or(function, |(name, _)| name);
                let body = if head.is_some() { "" } else { text };
                Line { function: function.to_owned(), body: body.to_owned() }
            });
            (file, lines.collect())
        };
        Self(FILES.map(lines).into())
    }

    /// How many of the record's calls are in the graph, or the first that is not.
    pub(crate) fn check(&self, record: &Value) -> Result<u64, String> {
        let (frames, mut calls) = (record["frames"].as_array().expect("it has frames"), 0);
        for (index, frame) in frames.iter().enumerate() {
            let name = function(frame);
            if !(name.starts_with("step") || name == "summit") || !self.0.contains_key(file(frame))
            {
                continue;
            }
            if self.lines(frame).next().is_none() {
                return Err(format!("frame {index} is at a line outside its function"));
            }
            match frames.get(index + 1) {
                None if record["truncated"] == true => {}
                None => return Err(format!("frame {index} has no caller")),
                Some(caller) if caller["unresolved"] == true => {}
                Some(caller) => {
                    let calls_it = |line: &Line| line.body.contains(&format!("{name}("));
                    if file(caller) != file(frame) || !self.lines(caller).any(calls_it) {
                        return Err(format!("frame {} does not call frame {index}", index + 1));
                    }
                    calls += 1;
                }
            }
        }
        Ok(calls)
    }

    /// The lines of its function at which the frame may be.
    fn lines(&self, frame: &Value) -> impl Iterator<Item = &Line> {
        let is_there = |(number, line): &(u64, &Line)| {
            line.function == function(frame)
                && frame["line"].as_u64().is_none_or(|it| it == *number)
        };
        (1..).zip(&self.0[file(frame)]).filter(is_there).map(|(_, line)| line)
    }
}

fn function(frame: &Value) -> &str {
    frame["function"].as_str().unwrap_or_default().trim_start_matches("Stairs.")
}

pub(crate) fn file(frame: &Value) -> &str {
    frame["file"].as_str().and_then(|path| path.rsplit('/').next()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use stackglot_tests::json;

    #[test]
    fn a_wrong_caller_a_wrong_line_and_a_missing_frame_are_seen() {
        let check = |stack: &[(&str, u32)]| {
            let frame = |(name, line): &(_, _)| json!({"function": name, "file": "stairs.rb", "line": line});
            CallGraph::read().check(&json!({"frames": Vec::from_iter(stack.iter().map(frame))}))
        };
        assert_eq!(check(&[("step1", 20), ("step0", 14), ("tour", 6)]), Ok(2));
        for impossible in [
            &[("step1", 20), ("step0", 16), ("tour", 6)][..],
            &[("step1", 14), ("step0", 14), ("tour", 6)],
            &[("step1", 20), ("tour", 6)],
            &[("step1", 20), ("step0", 14)],
        ] {
            assert!(check(impossible).is_err(), "{impossible:?}");
        }
    }
}
