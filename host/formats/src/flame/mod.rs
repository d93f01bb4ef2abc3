//! A flame graph: one HTML file that holds its data, its style and its script.

use crate::profile::{Kind, Shape, Symbol, Tree, words};
use serde_json::json;
use stackglot_model::Escaped;
use std::io::{self, Write};

pub(crate) const SHAPE: Shape = Shape { lines: false, subjects: true };

pub(crate) fn write(tree: &Tree, out: &mut dyn Write) -> io::Result<()> {
    let (style, script) = (include_str!("page.css"), include_str!("page.js"));
    let mut parts = include_str!("page.html").split("@PART@");
    let mut next = || parts.next().unwrap_or_default();
    write!(out, "{}{style}{}", next(), next())?;
    write_data(tree, out)?;
    write!(out, "{}{script}{}", next(), next())
}

/// `nodes` has four numbers for each: how far back its parent is, its symbol, its count, its value.
fn write_data(tree: &Tree, out: &mut dyn Write) -> io::Result<()> {
    let profiles = tree.roots.iter().map(|&(root, total)| {
        let trigger = tree.nodes[root].trigger;
        let ((title, noun), unit) = (words(trigger), trigger.unit().filter(|_| total.value > 0));
        json!({"root": root, "title": title, "noun": noun, "unit": unit})
    });
    let span = tree.span.0.map(|span| <[_; 2]>::from(span).map(|time| time.as_secs_f64()));
    write!(out, r#"{{"span":{},"profiles":{}"#, json!(span), json!(profiles.collect::<Vec<_>>()))?;
    let mut separator = "";
    out.write_all(br#","symbols":["#)?;
    for symbol in tree.symbols.all() {
        write!(out, "{separator}{}", symbol.as_ref().map_or("null".into(), symbol_as_json))?;
        separator = ",\n";
    }
    out.write_all(br#"],"nodes":["#)?;
    let (mut digits, mut separator) = (itoa::Buffer::new(), "");
    for (index, node) in tree.nodes.iter().enumerate() {
        let back = node.parent().map_or(0, |parent| index - parent) as u64;
        for number in [back, node.symbol.into(), node.own.count, node.own.value] {
            out.write_all(separator.as_bytes())?;
            out.write_all(digits.format(number).as_bytes())?;
            separator = ",";
        }
    }
    out.write_all(b"]}")
}

/// With no `<` in it, no name can end the element that it is in.
fn symbol_as_json(symbol: &Symbol) -> String {
    let kind = match symbol.kind {
        Kind::Function => "function",
        Kind::Unresolved => "unresolved",
        Kind::Subject => "subject",
        Kind::Note => "note",
    };
    let shown = |text: Option<&str>| Escaped(text.unwrap_or_default()).to_string();
    let name = shown(Some(&symbol.name)) + symbol.suffix();
    let fields = json!([name, shown(symbol.lang.as_deref()), shown(symbol.file.as_deref()), kind]);
    fields.to_string().replace('<', r"\u003c")
}
