//! Tells an author which reads have never given a value, and why.

use stackglot_plan::{Outcome, Outcomes, Plan};
use stackglot_resolve::Manifest;

/// The most reads that are listed.
const MAX_LISTED: usize = 40;
/// The most names that are offered in place of a wrong one.
const MAX_NAMES: usize = 30;

/// Empty if all have given one. The likeliest mistakes come first.
pub(super) fn report(manifest: &Manifest, outcomes: &Outcomes) -> String {
    let mut failed = Vec::new();
    for (table, plan) in manifest.plans() {
        gather(plan, "", outcomes, &mut |name, outcome| {
            failed.push((outcome, format!("{table}.{name}")))
        });
    }
    failed.sort_by(|a, b| b.0.cmp(&a.0));
    let is_main = |name: &str| name.starts_with("read.");
    failed.retain(|(outcome, name)| outcome.is_some() || is_main(name));
    let lines = failed
        .iter()
        .take(MAX_LISTED)
        .map(|(outcome, name)| format!("  {name}: {}\n", reason(*outcome)));
    let more =
        (failed.len() > MAX_LISTED).then(|| format!("  and {} more\n", failed.len() - MAX_LISTED));
    let text: String = lines.chain(more).collect();
    if text.is_empty() { text } else { format!("These reads never gave a value:\n{text}\n") }
}

fn gather<'o>(
    plan: &Plan,
    outer: &str,
    outcomes: &'o Outcomes,
    add: &mut dyn FnMut(&str, Option<&'o Outcome>),
) {
    for (name, read) in plan.iter() {
        let name = format!("{outer}{name}");
        match outcomes.get(&name) {
            Some(Outcome::Given) => gather(&read.fields, &format!("{name}."), outcomes, add),
            outcome => add(&name, outcome),
        }
    }
}

fn reason(outcome: Option<&Outcome>) -> String {
    match outcome {
        None | Some(Outcome::Given) => {
            "it was never carried out, as no captured frame was classified as `NeedsMore`"
                .to_owned()
        }
        Some(Outcome::Empty(why) | Outcome::Unavailable(why)) => why.clone(),
        Some(Outcome::Unknown { nearest: Some(nearest), what, .. }) => {
            format!("{what}; did you mean `{nearest}`?")
        }
        Some(Outcome::Unknown { what, names, .. }) if names.is_empty() => what.clone(),
        Some(Outcome::Unknown { what, names, .. }) => {
            let end = if names.len() > MAX_NAMES { ", ..." } else { "" };
            format!("{what}, which has {}{end}", names[..names.len().min(MAX_NAMES)].join(", "))
        }
    }
}
