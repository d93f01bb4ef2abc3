//! Prints what a recorded capture holds: its JVM frames, and what the plugin's plans copied.

use stackglot_model::{Block, Encoded, Escaped};
use stackglot_plan::Plan;
use stackglot_resolve::Recording;

/// The most values of a list that share one line.
const MAX_ON_A_LINE: usize = 64;

/// `read` is the plan that it was taken with.
pub(super) fn text(plugin: &str, read: &Plan, recording: &Recording) -> String {
    let mut lines = vec!["JVM frames:".to_owned()];
    for (index, (method, bci)) in recording.frames().enumerate() {
        let line = method.line_at(bci).map(|line| format!(", line {line}")).unwrap_or_default();
        lines.push(format!("  {index:<3} {}.{} (bci {bci}{line})", method.class, method.name));
    }
    for (title, state) in
        ["For `transform`:", "For `name_exception`:"].into_iter().zip(recording.states(plugin))
    {
        let Some(root) = state.and_then(|state| state.root()) else { continue };
        lines.extend([String::new(), title.to_owned()]);
        let mut printer = Printer { copies: root.get("@once"), lines: &mut lines };
        for (name, value) in root.named_fields().filter(|(name, _)| *name != b"@once") {
            let name = String::from_utf8_lossy(name);
            let Some(globs) =
                read.iter().find(|(own, _)| *own == name).and_then(|(_, it)| it.frame.as_ref())
            else {
                printer.print(1, &name, value);
                continue;
            };
            printer.lines.push(format!("  {name}:{}", end(value)));
            let places =
                recording.frames().enumerate().filter(|(_, (method, _))| globs.matches(method));
            places
                .zip(value.items())
                .for_each(|((index, _), item)| printer.print(2, &format!("frame {index}"), item));
        }
    }
    lines.iter().map(|line| format!("{}\n", Escaped(line))).collect()
}

struct Printer<'p> {
    /// Each hash, and then what it stands for.
    copies: Option<Encoded<'p>>,
    lines: &'p mut Vec<String>,
}

impl<'p> Printer<'p> {
    fn print(&mut self, depth: usize, name: &str, value: Encoded<'p>) {
        let (value, head) = (self.copy(value), format!("{}{name}:", "  ".repeat(depth)));
        let plain: Option<Vec<_>> = value.items().map(|item| scalar(self.copy(item))).collect();
        match (scalar(value), plain.filter(|_| !value.is_record())) {
            (Some(text), _) => self.lines.push(format!("{head} {text}{}", end(value))),
            (_, Some(items)) if items.len() <= MAX_ON_A_LINE => {
                self.lines.push(format!("{head} [{}]{}", items.join(", "), end(value)))
            }
            (_, Some(items)) => {
                self.lines.push(format!(
                    "{head} [{}, and {} more]{}",
                    items[..MAX_ON_A_LINE].join(", "),
                    items.len() - MAX_ON_A_LINE,
                    end(value)
                ));
            }
            // A recording is anyone's file, and no plan nests so deeply.
            _ if depth > 64 => {}
            _ => {
                self.lines.push(format!("{head}{}", end(value)));
                value
                    .items()
                    .enumerate()
                    .for_each(|(index, item)| self.print(depth + 1, &index.to_string(), item));
                value.named_fields().for_each(|(name, field)| {
                    self.print(depth + 1, &String::from_utf8_lossy(name), field)
                });
            }
        }
    }

    fn copy(&self, value: Encoded<'p>) -> Encoded<'p> {
        let hash = value.payload(Block::Key).and_then(|key| key.get(..8));
        let mut from = self
            .copies
            .into_iter()
            .flat_map(Encoded::items)
            .skip_while(|it| it.bytes().get(1..) != hash);
        hash.and_then(|_| from.nth(1)).unwrap_or(value)
    }
}

/// `None` for a list or a record.
fn scalar(value: Encoded<'_>) -> Option<String> {
    let text = |block| value.payload(block).map(String::from_utf8_lossy);
    Some(match value.bytes() {
        [1] => "null".to_owned(),
        [2, bits @ ..] => i64::from_le_bytes(bits.try_into().ok()?).to_string(),
        [3, bits @ ..] => format!("{:?}", f64::from_le_bytes(bits.try_into().ok()?)),
        _ if value.is_record() || value.payload(Block::List).is_some() => return None,
        _ => (text(Block::Text).map(|it| format!("{it:?}")))
            .or_else(|| text(Block::Object).map(|class| format!("<{class}>")))
            .or_else(|| Some(format!("b\"{}\"", value.payload(Block::Bytes)?.escape_ascii())))
            .unwrap_or_else(|| "missing".to_owned()),
    })
}

fn end(value: Encoded<'_>) -> &'static str {
    if value.is_cut() { " (cut)" } else { "" }
}
