//! What a plugin file declares, for an operator who is deciding whether to trust it.

use super::granting_table;
use stackglot_model::Escaped;
use stackglot_plan::{Bound, Plan, Read, Slice};
use stackglot_resolve::{GuestExceptions, Ignore, Manifest, Owns};
use stackglot_sandbox::Inspection;

pub(crate) fn json(inspection: &Inspection) -> String {
    let mut object = serde_json::json!(inspection.manifest);
    object["interface"] = inspection.interface.to_string().into();
    object["sha256"] = inspection.sha256.as_str().into();
    object["grants"] = stackglot_sandbox::needed_grants(&inspection.manifest).names().into();

    // JSON lets through some characters that a terminal obeys, but none of them is printable ASCII.
    let mut text = String::new();
    for unit in object.to_string().encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ b' '..=b'~') => text.push(byte.into()),
            _ => text += &format!("\\u{unit:04x}"),
        }
    }
    text + "\n"
}

pub(crate) fn text(inspection: &Inspection) -> String {
    let Inspection { interface, sha256, manifest } = inspection;
    let or =
        |lines: Vec<String>, none: &str| if lines.is_empty() { vec![none.into()] } else { lines };
    let grants =
        stackglot_sandbox::needed_grants(manifest).names().into_iter().map(str::to_owned).collect();
    let rows = [
        ("name", vec![manifest.name.clone()]),
        (
            "description",
            Vec::from_iter(Some(manifest.description.clone()).filter(|d| !d.is_empty())),
        ),
        ("interface", vec![interface.to_string()]),
        ("sha256", vec![sha256.clone()]),
        ("language", Vec::from_iter(manifest.language.clone())),
        ("decides", decides(manifest)),
        ("wakes on", or(wakes(manifest), "(always awake)")),
        ("owns", or(owns(&manifest.owns), "(no frames)")),
        ("reads", or(reads(manifest), "(nothing)")),
        (
            "exceptions",
            manifest.exceptions.iter().flat_map(|it| exceptions(it, manifest)).collect(),
        ),
        (
            "parts",
            manifest.parts.iter().flat_map(|(name, part)| read(name, part, 0, manifest)).collect(),
        ),
        ("ignores", manifest.ignore.iter().flat_map(ignores).collect()),
        ("grants", or(grants, "(none needed)")),
    ];
    let mut text = String::new();
    for (label, lines) in rows {
        for (place, line) in lines.iter().enumerate() {
            text += &format!("{:<13}{}\n", if place == 0 { label } else { "" }, Escaped(line));
        }
    }
    let table = granting_table(manifest);
    text + &format!(
        "\nTo trust this exact file, add to the policy file:\n\n{table}sha256 = \"{sha256}\"\n"
    )
}

fn wakes(manifest: &Manifest) -> Vec<String> {
    let by_map = !manifest.owns.strata.is_empty();
    let by_map = by_map.then(|| "a class with a source map that it owns".to_owned());
    manifest.wakes.iter().cloned().chain(by_map).collect()
}

fn decides(manifest: &Manifest) -> Vec<String> {
    let how = manifest.decider.map(|needs| if needs.per_site { "site" } else { "policy" });
    Vec::from_iter(how.map(|unit| format!("whether to capture, with leases for each {unit}")))
}

fn owns(owns: &Owns) -> Vec<String> {
    let kinds = [
        ("class", &owns.classes),
        ("subclass of", &owns.superclasses),
        ("method", &owns.methods),
        ("source file", &owns.files),
        ("source map", &owns.strata),
    ];
    let lines = kinds.into_iter().flat_map(|(kind, globs)| {
        globs.patterns.iter().map(move |pattern| format!("{kind} {pattern}"))
    });
    lines.collect()
}

fn reads(manifest: &Manifest) -> Vec<String> {
    let mut lines = plan(&manifest.read, 0, manifest);
    lines.extend(plan(&manifest.owners, 0, manifest));
    if !manifest.variables.is_empty() {
        lines.push("for a policy with `locals = true`:".to_owned());
        lines.extend(plan(&manifest.variables, 1, manifest));
    }
    if !manifest.labels.is_empty() {
        lines.push("into the labels of records:".to_owned());
        lines.extend(plan(&manifest.labels, 1, manifest));
    }
    if !manifest.exceptions.is_empty() {
        lines.push("its exceptions, as below".to_owned());
    }
    if manifest.class_files {
        lines.push("the class files of the methods that it owns".to_owned());
    }
    if manifest.decider.is_some_and(|needs| needs.messages) {
        lines.push("exception messages".to_owned());
    }
    lines
}

fn exceptions(family: &GuestExceptions, manifest: &Manifest) -> Vec<String> {
    let mut lines = vec![format!("{}, when {} returns", family.class, family.complete)];
    lines.extend(
        family.kind.iter().flat_map(|kind| kind.all()).map(|kind| format!("  (kind): {kind}")),
    );
    lines.extend(family.also_complete.iter().map(|method| format!("  and when {method} returns")));
    for reads in [&family.read, &family.read_once, &family.read_later] {
        lines.extend(plan(reads, 1, manifest));
    }
    lines
}

fn ignores(table: &Ignore) -> Vec<String> {
    let conditions = [
        (!table.made_in.is_empty())
            .then(|| format!(" made in {}", table.made_in.patterns.join(" or "))),
        table.without.as_ref().map(|path| format!(" without {path}")),
        table.seen.as_ref().map(|it| format!(" whose {} has been thrown before", it.path)),
        table
            .handled
            .as_ref()
            .map(|it| format!(" that repeats {} of the thread local {}", it.path, it.thread_local)),
    ];
    let conditions: String = conditions.into_iter().flatten().collect();
    let any = table.is_for_any_class().then_some("whatever is");
    let classes = table.class.iter().chain(&table.guest_class).map(String::as_str).chain(any);
    classes.map(|class| format!("{class}{conditions}")).collect()
}

fn plan(reads: &Plan, nesting: usize, manifest: &Manifest) -> Vec<String> {
    reads.iter().flat_map(|(name, it)| read(name, it, nesting, manifest)).collect()
}

/// The fields that it has from a part are listed once, with that part.
fn read(name: &str, read: &Read, nesting: usize, manifest: &Manifest) -> Vec<String> {
    let part = read.part.as_ref().and_then(|name| Some((name, manifest.parts.get(name)?)));
    let is_own = |(name, field): &(&str, &Read)| {
        part.is_none_or(|(_, part)| !part.fields.iter().any(|it| it == (name, field)))
    };
    let shared = part
        .filter(|(_, part)| !part.fields.is_empty())
        .map(|(name, _)| format!(", with the fields of the part {name}"));
    let fields = read
        .fields
        .iter()
        .filter(is_own)
        .flat_map(|(name, field)| self::read(name, field, nesting + 1, manifest));
    [format!("{}{name}: {}{}", "  ".repeat(nesting), steps(read), shared.unwrap_or_default())]
        .into_iter()
        .chain(fields)
        .collect()
}

fn steps(read: &Read) -> String {
    let each = if read.all { "each " } else { "" };
    let frames = read.frame.as_ref().map(|globs| globs.written.join(" or "));
    let steps = [
        read.thread_local.as_ref().map(|class| format!("{each}thread local {class}")),
        read.thread.as_ref().map(|class| format!("the thread, if it is a {class}")),
        read.static_field.as_ref().map(|field| format!("{each}static field {field}")),
        frames.map(|frame| match &read.local {
            Some(class) => format!("each {class} in the variables of {frame}"),
            None => format!("the variables of each frame of {frame}"),
        }),
        read.exception.as_ref().map(|class| format!("the exception, if it is a {class}")),
        (!read.path.is_empty()).then(|| read.path.to_string()),
        read.entry.as_ref().map(|entry| format!("the value of the key {}", entry.key)),
        read.each.as_ref().map(|key| format!("where # is each of its config's {key}")),
        read.seek.as_ref().map(|seek| format!("along {} to one with {}", seek.by, seek.until)),
        read.chain.as_ref().map(|link| format!("each along {link}")),
        read.branch.as_ref().map(|branch| format!("and on from {}", slice(branch))),
        read.slice.as_ref().map(slice),
        read.line.as_ref().map(|line| format!("a line number in {}", line.text)),
        read.max.map(|max| format!("at most {max}")),
    ];
    let steps: Vec<_> = steps.into_iter().flatten().collect();
    if steps.is_empty() { "the object itself".to_owned() } else { steps.join(", ") }
}

fn slice(slice: &Slice) -> String {
    let mut text = match slice.array.is_empty() {
        true => "each element".to_owned(),
        false => format!("each element of {}", slice.array),
    };
    for (word, bound) in [("from", &slice.start), ("for", &slice.length), ("to", &slice.last)] {
        match bound {
            Some(Bound::Fixed(index)) => text += &format!(" {word} {index}"),
            Some(Bound::Field(field)) => {
                text += &format!(" {word} {}", String::from(field.clone()))
            }
            None => {}
        }
    }
    text
}
