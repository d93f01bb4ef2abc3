//! The variables of the innermost calls, from their namespaces.

use crate::{METHOD, SCRIPT};
use stackglot_sdk::{Stack, Value, Variable};
use std::collections::BTreeMap;

const BLOCK: &str = "bsh.BlockNameSpace";

pub(crate) fn of(stack: &Stack, state: Value) -> Vec<Variable> {
    let Some((node, namespaces)) =
        stack.attached(state, "namespaces").find(|(_, it)| it.get("id").int().is_some())
    else {
        return Vec::new();
    };
    let (mut all, mut namespaces, id) =
        (Vec::new(), namespaces.get("all").items(), namespaces.get("id"));
    let calls = stack
        .attached(state, "stacks")
        .filter(|(frame, _)| matches!(frame.tag(), Some(METHOD | SCRIPT)));
    for (frame, own_stack) in calls {
        // One that is above the node may or may not have pushed its namespace.
        let Some(scopes) =
            namespaces.next().filter(|_| own_stack == id && frame.index() > node.index())
        else {
            break;
        };
        let scopes: Vec<_> = scopes.get("scopes").items().collect();
        let Some(own) = scopes.iter().position(|it| it.get("class").text() != Some(BLOCK)) else {
            continue;
        };
        let method = stack.attached(state, "methods").find(|(it, _)| it.index() == frame.index());
        if method.is_some_and(|(_, method)| method.get("name") != scopes[own].get("name")) {
            break;
        }
        let buckets = scopes[..=own].iter().rev().flat_map(|scope| scope.get("table").items());
        let entries = buckets.flat_map(|it| it.get("bucket").items());
        let named: BTreeMap<_, _> =
            entries.filter_map(|it| Some((it.get("name").text()?, it.get("value")))).collect();
        let own = named.into_iter().filter(|(name, _)| *name != "bsh");
        all.extend(own.map(|(name, value)| frame.variable(0, name, show(value).as_deref())));
    }
    all
}

/// As Java would spell it, or else by its class.
fn show(variable: Value) -> Option<String> {
    let (object, number) = (variable.get("object"), variable.get("number"));
    if let Some(text) = object.text() {
        return Some(format!("{text:?}{}", if object.is_cut() { "…" } else { "" }));
    }
    let class = object
        .object_class()
        .map(|own| if own == "bsh.Primitive" { variable.get("boxed").text() } else { Some(own) });
    Some(match class.flatten().map(|it| it.strip_prefix("java.lang.").unwrap_or(it)) {
        Some("Boolean") => number.bool()?.to_string(),
        Some("Character") => format!("{:?}", char::from_u32(number.int()?.try_into().ok()?)?),
        Some("Byte" | "Short" | "Integer" | "Long") => number.int()?.to_string(),
        Some("Float") => format!("{:?}", number.float()? as f32),
        Some("Double") => format!("{:?}", number.float()?),
        Some("bsh.Primitive$Special") => "null".to_owned(),
        Some(_) => format!("<{}>", object.object_class()?),
        None if object.is_null() => "null".to_owned(),
        None => (!object.is_missing()).then(|| "<array>".to_owned())?,
    })
}
