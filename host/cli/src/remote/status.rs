//! The agent's status, for people and for programs. The agent may be of another version than we are.

use serde_json::{Value, json};
use stackglot_model::Escaped;
use std::io::{self, Write};

const COUNTS: [&str; 4] = ["matched", "captured", "skipped", "dropped"];

pub(super) struct Status(Value);

impl Status {
    pub(super) fn new(mut status: Value) -> Self {
        let policies = status.get_mut("policies").and_then(Value::as_object_mut);
        for policy in policies.into_iter().flat_map(|all| all.values_mut()) {
            if let Some(written) = policy.get("written").cloned() {
                policy["captured"] = written;
            }
        }
        if let Some(fields) = status.as_object_mut() {
            fields.insert("loaded".to_owned(), true.into());
        }
        Self(status)
    }

    pub(super) fn without_agent() -> Self {
        Self(json!({"loaded": false, "attached": false, "policies": {}, "plugins": {}}))
    }

    pub(super) fn as_json(&self) -> &Value {
        &self.0
    }

    /// What the agent is doing, to follow "JVM 42".
    pub(super) fn headline(&self) -> String {
        match (self.0["attached"].as_bool(), self.0["policy_file"].as_str()) {
            _ if self.0["loaded"] == false => "has no agent".to_owned(),
            (Some(false), _) => "has the agent, which is detached".to_owned(),
            (_, Some(path)) => format!("runs the policy file {}", Escaped(path)),
            (_, None) => "has the agent, with no policy file".to_owned(),
        }
    }

    pub(super) fn write_details(&self, out: &mut impl Write) -> io::Result<()> {
        let policy = |(name, policy): (&String, &Value)| {
            let ended = if policy["live"] == false { " (ended)" } else { "" };
            let mut row = vec![format!("{}{ended}", Escaped(name)), cell(&policy["on"])];
            row.extend(COUNTS.map(|count| cell(&policy[count])));
            row
        };
        let heads = [["policy", "on"].as_slice(), &COUNTS].concat();
        write_table(out, &heads, self.entries("policies").map(policy))?;

        let awake = self.entries("plugins").filter(|(_, plugin)| plugin["awake"] != false);
        let plugin = |(name, plugin): (&String, &Value)| {
            let state = if plugin["set_aside"] == true { "set aside" } else { "awake" };
            vec![Escaped(name).to_string(), state.to_owned(), cell(&plugin["calls"])]
        };
        write_table(out, &["plugin", "state", "calls"], awake.map(plugin))?;

        let facts: Vec<_> = self.facts().into_iter().filter(|(_, text)| !text.is_empty()).collect();
        if !facts.is_empty() {
            writeln!(out)?;
        }
        facts.iter().try_for_each(|(name, text)| writeln!(out, "{name:<12}{text}"))
    }

    fn facts(&self) -> [(&str, String); 7] {
        let counts = |name, keys: &[&str]| {
            let found = keys.iter().filter_map(|key| Some((self.0[name][key].as_u64()?, key)));
            let found: Vec<_> = found.collect();
            let any = found.iter().any(|(count, _)| *count > 0);
            let parts = found.iter().filter(|_| any).map(|(count, key)| format!("{count} {key}"));
            parts.collect::<Vec<_>>().join(", ")
        };
        let causes = |counts: &Value| {
            let all = counts.as_object().into_iter().flatten();
            let parts = all.map(|(cause, count)| format!("{} {}", cell(count), Escaped(cause)));
            parts.collect::<Vec<_>>().join(", ")
        };
        let asleep = self.entries("plugins").filter(|(_, plugin)| plugin["awake"] == false);
        let asleep: Vec<_> = asleep.map(|(name, _)| Escaped(name).to_string()).collect();
        let error = self.0["last_error"].as_str().unwrap_or_default().lines();
        let error: Vec<_> = error.map(|line| Escaped(line).to_string()).collect();
        [
            ("asleep", asleep.join(", ")),
            ("walks", counts("walks", &["native", "fallback"])),
            ("  fallback", causes(&self.0["walks"]["fallback_causes"])),
            ("samples", counts("samples", &["walked", "unknown", "lost"])),
            ("  unknown", causes(&self.0["samples"]["unknown_causes"])),
            ("reloads", self.0["reloads"].as_u64().map(|n| n.to_string()).unwrap_or_default()),
            ("last error", error.join("\n            ")),
        ]
    }

    fn entries(&self, name: &str) -> impl Iterator<Item = (&String, &Value)> {
        self.0[name].as_object().into_iter().flatten()
    }
}

fn cell(value: &Value) -> String {
    match value {
        Value::String(text) => Escaped(text).to_string(),
        Value::Number(number) => number.to_string(),
        _ => "-".to_owned(),
    }
}

/// Two columns of text, and then numbers. With no rows there is no table.
fn write_table(
    out: &mut impl Write,
    heads: &[&str],
    rows: impl Iterator<Item = Vec<String>>,
) -> io::Result<()> {
    let mut table = vec![heads.iter().map(|head| head.to_uppercase()).collect::<Vec<_>>()];
    table.extend(rows);
    if table.len() == 1 {
        return Ok(());
    }
    writeln!(out)?;
    for row in &table {
        for (column, text) in row.iter().enumerate() {
            let width = table.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
            match column {
                0 => write!(out, "{text:<width$}")?,
                1 => write!(out, "  {text:<width$}")?,
                _ => write!(out, "  {text:>width$}")?,
            }
        }
        writeln!(out)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn details(status: Value) -> String {
        let mut out = Vec::new();
        Status::new(status).write_details(&mut out).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn fallbacks_and_unknown_samples_are_listed_by_cause() {
        let walks =
            json!({"native": 9, "fallback": 3, "fallback_causes": {"self_check": 2, "upcall": 1}});
        let samples = json!({"walked": 5, "unknown": 1, "unknown_causes": {"not_sampled": 1}});
        let expected = "
walks       9 native, 3 fallback
  fallback  2 self_check, 1 upcall
samples     5 walked, 1 unknown
  unknown   1 not_sampled
";
        assert_eq!(details(json!({"walks": walks, "samples": samples})), expected);
    }

    #[test]
    fn fields_may_be_missing_unknown_or_hostile() {
        let policies = json!({
            "a\u{1b}[2J": {"on": "cpu", "matched": 1200, "written": 7, "new": []},
            "old": {"live": false},
            "odd": 3,
        });
        let expected = r"
POLICY       ON   MATCHED  CAPTURED  SKIPPED  DROPPED
a\u{1b}[2J   cpu     1200         7        -        -
odd          -          -         -        -        -
old (ended)  -          -         -        -        -
";
        assert_eq!(details(json!({"policies": policies, "walks": "?"})), expected);
        assert_eq!(details(json!(null)), "");
    }
}
