//! One line for each distinct stack: its frames from the root, and a number.

use crate::profile::{Amount, Jvms, Kind, Node, Shape, Symbol, Tree};
use foldhash::HashMap;
use std::io::{self, Write};

pub(crate) const SHAPE: Shape = Shape { lines: false, subjects: false, labels: false };

pub(crate) fn write(tree: &Tree, _: &Jvms, out: &mut dyn Write) -> io::Result<()> {
    let labels = labels(tree.symbols.all());
    let label = |node: &Node| &labels[node.symbol as usize];
    // Siblings lie together, the last by name first.
    let mut sorted: Vec<u32> = (0..tree.nodes.len() as u32).collect();
    sorted.sort_unstable_by(|&a, &b| {
        let (a, b) = (&tree.nodes[a as usize], &tree.nodes[b as usize]);
        a.parent().cmp(&b.parent()).then_with(|| (label(b), b.line).cmp(&(label(a), a.line)))
    });
    let parent_of = |index: u32| tree.nodes[index as usize].parent();

    let mut line = String::new();
    // Each node that is still to be written, with the length of its callers' part of the line.
    let mut pending: Vec<_> = tree.roots.iter().rev().map(|&(root, _)| (root, 0)).collect();
    while let Some((index, length)) = pending.pop() {
        let node = &tree.nodes[index];
        line.truncate(length);
        if node.parent().is_some() || tree.roots.len() > 1 {
            line += label(node);
            if node.line > 0 {
                line += &format!(":{}", node.line);
            }
            match number(node, tree.total(node.trigger)) {
                0 => {}
                number => writeln!(out, "{line} {number}")?,
            }
            line.push(';');
        }
        let first = sorted.partition_point(|&other| parent_of(other) < Some(index));
        let children = sorted[first..].iter().take_while(|&&other| parent_of(other) == Some(index));
        pending.extend(children.map(|&child| (child as usize, line.len())));
    }
    Ok(())
}

fn number(node: &Node, total: Amount) -> u64 {
    if node.trigger.is_of_objects() { node.own.size_in(total) } else { node.own.count }
}

/// A function has its file, and then its language and its kind, only where its name alone is another's too.
fn labels(symbols: &[Option<Symbol>]) -> Vec<String> {
    let mut labels: Vec<String> = (symbols.iter())
        .map(|symbol| symbol.as_ref().map(|s| format!("{}{}", s.name, s.suffix())))
        .map(Option::unwrap_or_default)
        .collect();
    let additions: [fn(&Symbol) -> Option<String>; 3] = [
        |symbol| symbol.file.as_ref().map(|file| format!(" ({file})")),
        |symbol| symbol.lang.as_ref().map(|lang| format!(" [{lang}]")),
        |symbol| {
            (symbol.kind != Kind::Function).then(|| format!(" [{}]", <&str>::from(symbol.kind)))
        },
    ];
    for addition in additions {
        let mut uses = HashMap::<&str, usize>::default();
        labels.iter().for_each(|label| *uses.entry(label).or_default() += 1);
        let shared: Vec<_> = (0..labels.len()).filter(|&id| uses[&*labels[id]] > 1).collect();
        for id in shared {
            labels[id].extend(symbols[id].as_ref().and_then(addition));
        }
    }
    labels.into_iter().map(|label| escape(&label)).collect()
}

fn escape(label: &str) -> String {
    let label = label.replace(';', r"\u{3b}");
    let is_number = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    match label.rsplit_once(' ') {
        // Readers take a line that ends in two numbers for a difference of two profiles.
        Some((start, end)) if is_number(end) => format!(r"{start}\u{{20}}{end}"),
        None if label.is_empty() => "[no name]".to_owned(),
        _ => label,
    }
}
