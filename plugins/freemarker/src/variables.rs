//! A macro's parameters and locals, the variables of loops, and those that a template has assigned.

use crate::Shown;
use stackglot_sdk::{Frame, Stack, Value, Variable};
use std::collections::BTreeMap;

/// For the instructions that are shown of one rendering.
pub(crate) fn of(stack: &Stack, state: Value, rendering: Frame, shown: &[Shown]) -> Vec<Variable> {
    let current = stack.attached(state, "current").find(|(it, _)| it.index() == rendering.index());
    let (mut all, mut inner) = (Vec::new(), None::<usize>);
    for Shown { frame, instruction, .. } in shown {
        let is_between = |(it, _): &(Frame, Value)| {
            inner.is_some_and(|inner| inner < it.index()) && it.index() < frame.index()
        };
        // An instruction that has included a template shares its scope with that, so it has none of its own.
        let scope = stack
            .attached(state, "callers")
            .filter(is_between)
            .last()
            .or(current.filter(|_| inner.is_none()));
        if let Some((_, scope)) = scope.filter(|_| inner != Some(frame.index())) {
            let is_in_macro = instruction.get("macro").get("name").text().is_some();
            let mut named: BTreeMap<_, _> =
                entries(scope.get(if is_in_macro { "macro" } else { "template" })).collect();
            for it in scope.get("loops").items() {
                let own = [("name", "value"), ("second_name", "second_value")];
                named.extend(
                    own.into_iter()
                        .filter_map(|(name, value)| Some((it.get(name).text()?, it.get(value)))),
                );
                named.extend(entries(it.get("nested")));
            }
            named.retain(|_, value| value.get("class").text() != Some("freemarker.core.Macro"));
            all.extend(
                named
                    .into_iter()
                    .map(|(name, value)| frame.variable(0, name, show(value).as_deref())),
            );
        }
        inner = Some(frame.index());
    }
    all
}

fn entries<'v>(table: Value<'v>) -> impl Iterator<Item = (&'v str, Value<'v>)> {
    let entries = table.items().flat_map(|it| it.get("bucket").items());
    entries.filter_map(|it| Some((it.get("name").text()?, it.get("value"))))
}

/// As a template would spell it, or else by its class.
fn show(value: Value) -> Option<String> {
    let (class, text) = (value.get("class").text()?, value.get("text"));
    let plain = match class.rsplit('.').next()? {
        "SimpleScalar" => {
            text.text().map(|it| format!("{it:?}{}", if text.is_cut() { "…" } else { "" }))
        }
        "SimpleNumber" => number(value),
        "TrueTemplateBooleanModel" => Some("true".to_owned()),
        "FalseTemplateBooleanModel" => Some("false".to_owned()),
        "TemplateNullModel" => Some("null".to_owned()),
        _ => None,
    };
    plain.or_else(|| Some(format!("<{class}>")))
}

fn number(value: Value) -> Option<String> {
    let number = value.get("number");
    match value.get("boxed").text()? {
        "java.lang.Float" => Some((number.float()? as f32).to_string()),
        "java.lang.Double" => Some(number.float()?.to_string()),
        "java.math.BigDecimal" => {
            // The least `long` says that its digits are elsewhere.
            let digits = number.int().filter(|it| *it != i64::MIN)?;
            let scale = usize::try_from(value.get("scale").int()?).ok().filter(|it| *it < 40)?;
            let text = format!("{:0width$}", digits.unsigned_abs(), width = scale + 1);
            let (whole, fraction) = text.split_at(text.len() - scale);
            Some(format!(
                "{}{whole}{}{fraction}",
                if digits < 0 { "-" } else { "" },
                if scale > 0 { "." } else { "" }
            ))
        }
        class => number.int().filter(|_| class.starts_with("java.lang.")).map(|it| it.to_string()),
    }
}
