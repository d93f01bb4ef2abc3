//! Espresso's calls and exceptions. Its frames have the language `espresso`, to tell them from the JVM's own.

use crate::root::Root;
use crate::string;
use stackglot_sdk::{Function, GuestException, Value};
use std::borrow::Cow;

pub(crate) const PACKAGE: &str = "com.oracle.truffle.espresso.";
const LANGUAGE: &str = "espresso";

// Espresso's own flags, of a method and of a class.
const HIDDEN_METHOD: i64 = 1 << 20;
const HIDDEN_CLASS: i64 = 1 << 26;

/// `class` is that of the call's root node, within the package.
pub(crate) fn root(class: &str, call: Value) -> Option<Root> {
    let method = call.get("java");
    let has = |flags: &str, flag: i64| method.get(flags).int().is_some_and(|it| it & flag != 0);
    if !class.starts_with("nodes.EspressoRootNode")
        || has("flags", HIDDEN_METHOD)
        || has("class_flags", HIDDEN_CLASS)
    {
        return Some(Root::Plumbing);
    }
    let name = format!("{}.{}", class_name(method.get("class"))?, symbol(method.get("name"))?);
    let file = file(call.get("java_symbols"));
    let function = Function::named(&name).language(LANGUAGE).file(file.as_deref()).id();
    Some(Root::Bytecode { function, line: bci(call).and_then(|bci| line(method, bci)) })
}

/// Its slot holds one more. A native method has none, and nor has one that Espresso carries out itself.
pub(crate) fn bci(call: Value) -> Option<i64> {
    Some(i64::from(call.get("java_bci").int()? as i32) - 1).filter(|it| *it >= 0)
}

pub(crate) fn symbol(bytes: Value<'_>) -> Option<Cow<'_, str>> {
    bytes.bytes().filter(|_| !bytes.is_cut()).map(String::from_utf8_lossy)
}

pub(crate) fn class_name(bytes: Value) -> Option<String> {
    Some(symbol(bytes)?.replace('/', "."))
}

/// `symbols` is the end of the constant pool, last first.
fn file(symbols: Value<'_>) -> Option<Cow<'_, str>> {
    let texts = symbols.items().map(|it| it.get("text"));
    let (name, _) = texts
        .clone()
        .zip(texts.skip(1))
        .find(|(_, before)| before.bytes() == Some(b"SourceFile"))?;
    symbol(name).filter(|it| it.ends_with(".java"))
}

/// Each table has a bytecode index and a line, again and again.
fn line(method: Value, bci: i64) -> Option<u32> {
    let tables = method.get("lines").items().map(|it| it.get("pairs"));
    (!tables.clone().any(Value::is_cut)).then_some(())?;
    let pairs = tables
        .flat_map(|it| (0..).map_while(move |at| it.int_at(2 * at).zip(it.int_at(2 * at + 1))));
    pairs.filter(|(start, _)| *start <= bci).max_by_key(|(start, _)| *start)?.1.try_into().ok()
}

/// As much of a guest's `String` as has been copied, and whether that is all.
pub(crate) fn text(string: Value<'_>) -> Option<(Cow<'_, str>, bool)> {
    let (bytes, is_wide) = (string.get("bytes"), string.get("coder").bool()?);
    Some((string::decode(bytes.bytes()?, is_wide.into()), !bytes.is_cut()))
}

pub(crate) fn exception(state: Value) -> Option<GuestException> {
    let mut names = state.get("java_classes").items().filter_map(|it| class_name(it.get("name")));
    let message = text(state.get("java_message"))
        .map(|(text, is_whole)| text + if is_whole { "" } else { "…" });
    Some(
        GuestException::new(names.next()?)
            .ancestors(names.filter(|it| it != "java.lang.Object"))
            .message(message.as_deref()),
    )
}
