//! LuaJ's own classes: the functions of Lua's library, and plumbing.

use stackglot_sdk::{Function, Location, Method, Rename, Role};

pub(crate) fn classify(method: &Method) -> Role {
    let Some(name) = name(method) else { return Role::Hide };
    let builtin = Rename::to(Function::named(&name).builtin()).location(Location::NoLine);
    match method.name() {
        "call" => builtin.forwards_to(method.class(), "call").forwards_to(method.class(), "invoke"),
        _ => builtin,
    }
    .into()
}

/// Most functions are a nested class with the function's name.
fn name(method: &Method) -> Option<String> {
    let class = method.class().strip_prefix("org.luaj.vm2.lib.")?.trim_start_matches("jse.");
    if class == "IoLib" {
        return method
            .name()
            .strip_prefix('_')?
            .split_once('_')
            .map(|(table, name)| format!("{table}.{name}"));
    }
    let (library, name) = class.split_once("Lib$")?;
    let name = name.trim_matches('_');
    (matches!(method.name(), "call" | "invoke") && name.starts_with(char::is_lowercase))
        .then_some(())?;
    Some(match library.trim_start_matches("Jse") {
        "Base" => name.to_owned(),
        "Package" if name == "require" => name.to_owned(),
        table => format!("{}.{name}", table.to_lowercase()),
    })
}
