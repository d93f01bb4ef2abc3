//! The local variables of an interpreted function.

use crate::bytecode::{Prototype, text};
use stackglot_sdk::{Frame, Value, Variable};

pub(crate) fn of(frame: Frame, call: Value, registers: Value) -> Vec<Variable> {
    let Some(pc) = call.get("pc").int().and_then(|it| it.try_into().ok()) else {
        return Vec::new();
    };
    let values = registers.items().map(show).chain(std::iter::repeat(None));
    // A loop's own state is called `(for index)`, and so on.
    let named = Prototype(call.get("prototype"))
        .locals(pc)
        .zip(values)
        .filter(|(name, _)| !name.starts_with('('));
    named.map(|(name, value)| frame.variable(0, &name, value.as_deref())).collect()
}

/// As Lua code would spell it, or else by its type.
fn show(value: Value) -> Option<String> {
    let (class, plain) = (value.get("class").text()?, value.get("plain"));
    Some(match class.strip_prefix("org.luaj.vm2.").unwrap_or_default() {
        "LuaNil" => "nil".to_owned(),
        "LuaBoolean" => plain.bool()?.to_string(),
        "LuaInteger" => plain.int()?.to_string(),
        "LuaDouble" => plain.float()?.to_string(),
        "LuaString" => format!(
            "{:?}{}",
            text(value.get("text"))?,
            if value.get("text").is_cut() { "…" } else { "" }
        ),
        "LuaTable" | "Globals" => sequence(value).unwrap_or_else(|| "table".to_owned()),
        "LuaThread" => "thread".to_owned(),
        "LuaClosure" => "function".to_owned(),
        "LuaUserdata" => "userdata".to_owned(),
        _ => format!("<{class}>"),
    })
}

/// A table that has no other keys than 1 to some number.
fn sequence(table: Value) -> Option<String> {
    let items = table.get("items");
    (table.get("keys").int() == Some(0) && !items.is_missing()).then_some(())?;
    let mut shown: Vec<_> = items
        .items()
        .map(|it| if it.is_null() { Some("nil".to_owned()) } else { show(it) })
        .collect::<Option<_>>()?;
    shown.truncate(shown.iter().rposition(|it| it != "nil").map_or(0, |last| last + 1));
    shown.extend(items.is_cut().then(|| "…".to_owned()));
    Some(format!("{{{}}}", shown.join(", ")))
}
