//! The variables of function frames, each as `repr` would print it.

use crate::calls::{self, Activity};
use crate::frames::Chain;
use crate::objects::{Object, quote};
use crate::pairing;
use stackglot_sdk::{Stack, Value, Variable};

pub(crate) fn of(stack: &Stack, state: Value) -> Vec<Variable> {
    let (runtimes, scopes) = (state.get("runtimes").items(), state.get("scopes").items());
    if runtimes.clone().count() != scopes.clone().count() {
        return Vec::new();
    }
    let read = |(runtime, scopes)| Chain::read(runtime)?.with_scopes(scopes);
    let chains: Vec<_> = runtimes.zip(scopes).map(read).collect::<Option<_>>().unwrap_or_default();
    let calls = calls::find(stack);

    let mut variables = Vec::new();
    for (call, frame) in calls.iter().zip(pairing::identify(&calls, &chains)) {
        let is_in_body = matches!(call.activity, Activity::Compiled(_) | Activity::Interpreted);
        let scope = frame.and_then(|frame| frame.scope).filter(|_| is_in_body);
        for (name, value) in scope.and_then(bound).unwrap_or_default() {
            let text = value.and_then(render);
            variables.push(call.frame.variable(0, name, text.as_deref()));
        }
    }
    variables
}

/// The variables that are bound, or were not copied. `None` if the frame keeps them in a dictionary.
fn bound(scope: Value<'_>) -> Option<Vec<(&str, Option<Value<'_>>)>> {
    let slots = scope.get("values");
    if slots.is_null() && !scope.get("dictionary").is_null() {
        return None;
    }
    let mut shared = all_names(scope.get("cell_names"))?;
    shared.extend(all_names(scope.get("free_names"))?);

    // A parameter that has a cell also has a slot, which is never updated.
    let mut variables = Vec::new();
    let mut slots = slots.items();
    for name in scope.get("names").items() {
        let (name, value) = (name.text()?, slots.next());
        if !shared.contains(&name) {
            variables.push((name, value));
        }
    }
    let mut cells = scope.get("cells").items().map(|cell| cell.get("value"));
    variables.extend(shared.into_iter().map(|name| (name, cells.next())));

    // The compiler's own variables have names such as `_[1]`.
    let is_identifier = |name: &str| name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
    variables.retain(|(name, value)| is_identifier(name) && !value.is_some_and(Value::is_null));
    Some(variables)
}

fn all_names(list: Value<'_>) -> Option<Vec<&str>> {
    if list.is_missing() || list.is_cut() {
        return None;
    }
    list.items().map(Value::text).collect()
}

fn render(object: Value) -> Option<String> {
    let known = match object.get("class").text()?.strip_prefix("org.python.core.") {
        Some("PyFloat") => object.get("number").float().map(float),
        Some("PyList") => {
            elements(object.get("list")).map(|items| format!("[{}]", items.join(", ")))
        }
        Some("PyTuple") => elements(object.get("tuple")).map(|items| match &items[..] {
            [only] => format!("({only},)"),
            _ => format!("({})", items.join(", ")),
        }),
        _ => match Object::read(object) {
            Object::Bytes(text) if text.is_cut => Some(format!("{}…", quote(text.start))),
            Object::Unicode(text) if text.is_cut => Some(format!("u{}…", quote(text.start))),
            other => other.repr(),
        },
    };
    known.or_else(|| Some(format!("<{} object>", object.get("type").text()?)))
}

fn elements(list: Value) -> Option<Vec<String>> {
    if list.is_missing() || list.is_null() {
        return None;
    }
    list.items().map(render).chain(list.is_cut().then(|| Some("…".to_owned()))).collect()
}

/// Rust changes to an exponent at the same sizes as Python, but spells it differently.
fn float(number: f64) -> String {
    let text = format!("{number:?}").to_lowercase();
    let parts =
        text.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)));
    parts.map(|(digits, power)| format!("{digits}e{power:+03}")).unwrap_or(text)
}
