//! What a call's root node stands for.

use crate::{espresso, python, string};
use stackglot_sdk::{Function, FunctionId, Value};
use std::borrow::Cow;

const JAVASCRIPT: &str = "com.oracle.truffle.js.";
/// Their root nodes carry a call into or out of the engine, or match a regular expression.
const ENGINE: [&str; 5] = [
    "com.oracle.truffle.host.",
    "com.oracle.truffle.nfi.",
    "com.oracle.truffle.polyglot.",
    "com.oracle.truffle.api.",
    "com.oracle.truffle.regex.",
];

const FUNCTION: &str = "nodes.function.FunctionRootNode";
/// Each runs a body that can be suspended.
const RESUMPTIONS: [&str; 3] = [
    "nodes.control.AsyncFunctionBodyNode$AsyncFunctionRootNode",
    "nodes.control.AsyncGeneratorBodyNode$AsyncGeneratorRootNode",
    "nodes.control.GeneratorBodyNode$GeneratorRootNode",
];
/// The same for a module, which has no name.
const MODULE_RESUMPTION: &str =
    "nodes.control.TopLevelAwaitModuleBodyNode$TopLevelAwaitModuleRootNode";
/// It makes `this`, and calls the constructor's function.
const CONSTRUCTION: &str = "nodes.function.ConstructorRootNode";
/// These have their function's source, but run none of it.
const WRAPPERS: [&str; 2] = ["nodes.function.NewTargetRootNode", "nodes.NodeFactory$"];

/// Built-in functions that GraalJS leaves out of its own stacks.
const FORWARDERS: [&str; 4] =
    ["Function.prototype.call", "Function.prototype.apply", "Reflect.apply", "Reflect.construct"];

// The flags of `JSFunctionData`.
const DERIVED: i64 = 1 << 1;
const BUILTIN: i64 = 1 << 3;
const GENERATOR: i64 = 1 << 5;
const ASYNC: i64 = 1 << 6;

/// A root node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Root {
    /// Code in a script.
    Script { function: FunctionId, is_derived_constructor: bool },
    /// Python, or a method in Espresso.
    Bytecode { function: FunctionId, line: Option<u32> },
    /// A function that is written in Java.
    Builtin { function: FunctionId, is_super: bool },
    /// The step before a constructor.
    Construction,
    /// Anything else that a language's users never see.
    Plumbing,
    /// Code in another language.
    Foreign,
    /// One of the three, in a form that this plugin does not know.
    Unknown,
}

impl Root {
    /// That of a call.
    pub(crate) fn read(call: Value) -> Self {
        let root = call.get("root");
        let Some(class) = root.get("class").text() else { return Self::Unknown };
        if let Some(class) = class.strip_prefix(python::PACKAGE) {
            return python::root(class, call).unwrap_or(Self::Unknown);
        } else if let Some(class) = class.strip_prefix(espresso::PACKAGE) {
            return espresso::root(class, call).unwrap_or(Self::Unknown);
        }
        let Some(class) = class.strip_prefix(JAVASCRIPT) else {
            let is_engine = ENGINE.iter().any(|package| class.starts_with(package));
            return if is_engine { Self::Plumbing } else { Self::Foreign };
        };
        let known = if class == FUNCTION {
            function(root)
        } else if RESUMPTIONS.contains(&class) {
            name(root).and_then(|name| script(root, &name, 0))
        } else if class == MODULE_RESUMPTION {
            script(root, "", 0)
        } else if class.starts_with(CONSTRUCTION) {
            Some(Self::Construction)
        } else {
            let has_code = root.get("span").get("start").int().is_some();
            (!has_code || WRAPPERS.iter().any(|name| class.starts_with(name)))
                .then_some(Self::Plumbing)
        };
        known.unwrap_or(Self::Unknown)
    }
}

fn function(root: Value) -> Option<Root> {
    let flags = root.get("flags").int()?;
    if flags & BUILTIN != 0 {
        builtin(root)
    } else if flags & (ASYNC | GENERATOR) == ASYNC {
        // It only starts the resumption that runs the body.
        Some(Root::Plumbing)
    } else {
        script(root, &name(root)?, flags)
    }
}

fn builtin(root: Value) -> Option<Root> {
    let (name, full_name) =
        (string::text(root.get("name"))?, string::text(root.get("inferred_name"))?);
    if FORWARDERS.contains(&&*full_name) {
        return Some(Root::Plumbing);
    }
    let owner = full_name.split_once('.').map(|(owner, _)| owner);
    let function = Function::named(label(&name)).owner(owner).builtin().id();
    Some(Root::Builtin { function, is_super: root.get("is_super").bool() == Some(true) })
}

fn script(root: Value, name: &str, flags: i64) -> Option<Root> {
    let source = root.get("source");
    if source.get("internal").bool()? {
        return Some(Root::Plumbing);
    }
    let function = Function::named(label(name)).file(source.get("file").text()).id();
    Some(Root::Script { function, is_derived_constructor: flags & DERIVED != 0 })
}

/// Its own name, or else the one that the parser has taken from where it is assigned.
fn name(root: Value<'_>) -> Option<Cow<'_, str>> {
    let (name, inferred) = (string::text(root.get("name"))?, root.get("inferred_name"));
    let has_inferred = !inferred.is_null() && !inferred.is_missing();
    if name.is_empty() && has_inferred { string::text(inferred) } else { Some(name) }
}

/// A name as GraalJS prints it: `pay` for `Cart.prototype.pay`, and none for its own `:program`.
fn label(name: &str) -> &str {
    let bracket = name.ends_with(']').then(|| name.rfind('[')).flatten();
    let last = bracket.or_else(|| Some(name.rfind('.')? + 1)).map_or(name, |start| &name[start..]);
    if last.is_empty() || name.starts_with(':') { "<anonymous>" } else { last }
}
