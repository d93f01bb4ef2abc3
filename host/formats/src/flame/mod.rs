//! A flame graph: one HTML file that holds its data, its style and its script.

mod read;

pub(crate) use read::read;

use crate::profile::{Jvms, Shape, Symbol, SymbolId, Symbols, Tree, words};
use serde_json::{Value, json};
use stackglot_model::Trigger;
use std::io::{self, Write};

pub(crate) const SHAPE: Shape = Shape { lines: true, subjects: true, labels: false };
/// Of the data's layout, for `report`.
const VERSION: u64 = 1;
/// How many numbers a node has: how far back its parent is, its symbol, its line, its count and its value.
const NODE: usize = 5;
const SCRIPTS: [&str; 5] = [
    include_str!("data.js"),
    include_str!("calls.js"),
    include_str!("graph.js"),
    include_str!("table.js"),
    include_str!("page.js"),
];

/// What a page is compared with.
pub(crate) struct Base<'a> {
    pub(crate) tree: &'a Tree,
    pub(crate) jvms: &'a Jvms,
    /// What each trigger's sizes are multiplied by for the comparison.
    pub(crate) scales: Vec<(Trigger, f64)>,
}

pub(crate) fn write(tree: &Tree, jvms: &Jvms, out: &mut dyn Write) -> io::Result<()> {
    write_page(tree, jvms, None, out)
}

pub(crate) fn write_page(
    tree: &Tree,
    jvms: &Jvms,
    base: Option<Base<'_>>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut parts = include_str!("page.html").split("@PART@");
    let mut next = || parts.next().unwrap_or_default();
    write!(out, r#"{}{}{}{{"v":{VERSION},"#, next(), include_str!("page.css"), next())?;
    if let Some(Base { tree, jvms, scales }) = base {
        let scales = scales.into_iter().map(|(trigger, scale)| (trigger.name(), scale));
        write!(out, r#""base":{{"scales":{},"#, Value::from_iter(scales))?;
        write_data(tree, jvms, out)?;
        out.write_all(b"},")?;
    }
    write_data(tree, jvms, out)?;
    write!(out, "}}{}{}{}", next(), SCRIPTS.concat(), next())
}

fn write_data(tree: &Tree, jvms: &Jvms, out: &mut dyn Write) -> io::Result<()> {
    let profiles = tree.roots.iter().map(|&(root, total)| {
        let trigger = tree.nodes[root].trigger;
        let ((title, noun), unit) = (words(trigger), trigger.unit().filter(|_| total.value > 0));
        json!({"root": root, "trigger": trigger, "title": title, "noun": noun, "unit": unit})
    });
    let span = tree.span.0.map(|span| <[_; 2]>::from(span).map(|time| time.as_secs_f64()));
    let at_least = (0..tree.nodes.len()).filter(|index| tree.nodes[*index].at_least);
    for (key, value) in [
        ("span", json!(span)),
        ("main", json!(jvms.names())),
        ("jvms", json!(jvms)),
        ("profiles", profiles.collect()),
        ("at_least", at_least.collect()),
    ] {
        write!(out, r#""{key}":{},"#, harmless(&value))?;
    }
    let mut separator = "";
    out.write_all(br#""symbols":["#)?;
    for (id, symbol) in (0..).zip(tree.symbols.all()) {
        let fields = symbol.as_ref().map(|symbol| fields(symbol, id, &tree.symbols));
        write!(out, "{separator}{}", harmless(&fields.unwrap_or_default()))?;
        separator = ",\n";
    }
    out.write_all(br#"],"nodes":["#)?;
    let (mut digits, mut separator) = (itoa::Buffer::new(), "");
    for (index, node) in tree.nodes.iter().enumerate() {
        let back = node.parent().map_or(0, |parent| index - parent) as u64;
        let numbers: [u64; NODE] =
            [back, node.symbol.into(), node.line.into(), node.own.count, node.own.value];
        for number in numbers {
            out.write_all(separator.as_bytes())?;
            out.write_all(digits.format(number).as_bytes())?;
            separator = ",";
        }
    }
    out.write_all(b"]")
}

fn fields(symbol: &Symbol, id: SymbolId, symbols: &Symbols) -> Value {
    let [lang, file, plain] =
        [&symbol.lang, &symbol.file, &symbol.plain].map(|it| it.as_deref().unwrap_or_default());
    let (name, kind) = (&symbol.name, <&str>::from(symbol.kind));
    json!([name, lang, file, kind, symbols.is_app(id), plain])
}

/// With no `<` in it, no name can end the element that it is in.
fn harmless(value: &Value) -> String {
    value.to_string().replace('<', r"\u003c")
}
