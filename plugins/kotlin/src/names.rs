//! From the names of JVM classes and methods to those in the source.

use crate::class::{Class, Kind};
use stackglot_sdk::classfile::MethodInfo;

const ACC_PRIVATE: u16 = 0x0002;
const LAMBDA: &str = "<lambda>";
const OBJECT: &str = "<object>";

/// A method of a class. `origin` is that class's name or, for the copy that inlining makes of an
/// anonymous class, the name of the original.
pub(crate) fn method(class: &Class, origin: &str, file: &str, method: &MethodInfo) -> String {
    let is_anonymous = origin.rsplit_once('$').is_some_and(|(_, last)| is_number(last));
    let is_lambda = is_anonymous && class.kind != Kind::Class;
    let jvm_name = method.name.decode();
    let mut parts = jvm_name.split('$');
    let first = parts.next().unwrap_or_default();
    // The rest is a private method's way down to a local function, or else a generated suffix.
    let is_local = method.access & ACC_PRIVATE != 0;
    // In one of several files that share a `@JvmName`, private names end with the file's class.
    let is_written = |part: &&str| is_local && !is_generated(part) && *part != top_level(origin);
    let nested: Vec<&str> = parts.filter(is_written).collect();

    let mut name = if is_lambda && nested.is_empty() {
        return lambda(origin, file);
    } else if is_lambda {
        outermost_function(origin, file)
    } else if nested.is_empty() {
        join(owner(origin, file), &member(first, |name| class.mentions(name)))
    } else {
        join(owner(origin, file), &enclosing_member(class, first))
    };
    for part in nested {
        let is_lambda = part == "lambda" || part.strip_prefix("lambda-").is_some_and(is_number);
        let part = if is_lambda { LAMBDA } else { &member(part, |_| None) };
        if part != LAMBDA || !name.ends_with(LAMBDA) {
            name = join(name, part);
        }
    }
    name
}

/// An inline function, from the class that declares it and its JVM name.
pub(crate) fn inline_function(class: &str, file: &str, jvm_name: &str) -> String {
    let name = jvm_name.split('$').next().unwrap_or_default();
    join(owner(class, file), &member(name, |_| None))
}

/// A lambda, from the class that it has, or would have if it were not inlined.
pub(crate) fn lambda(class: &str, file: &str) -> String {
    join(outermost_function(class, file), LAMBDA)
}

/// A class's name without its package, and without that of any nested class.
pub(crate) fn top_level(class: &str) -> &str {
    let simple = class.rsplit('.').next().unwrap_or_default();
    simple.split('$').next().unwrap_or_default()
}

fn join(mut name: String, part: &str) -> String {
    if !name.is_empty() && !part.is_empty() {
        name.push('.');
    }
    name + part
}

fn is_number(part: &str) -> bool {
    !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_generated(part: &str) -> bool {
    is_number(part) || ["", "default", "suspendImpl", "forInline", "DefaultImpls"].contains(&part)
}

/// The package or top-level class, whether it is the former, and the names nested in it.
fn split<'a>(class: &'a str, file: &str) -> (String, bool, impl Iterator<Item = &'a str>) {
    let (package, simple) = class.rsplit_once('.').unwrap_or(("", class));
    let mut parts = simple.split('$');
    let top = parts.next().unwrap_or_default();
    // The class of an inlined function is seldom loaded, so only its name can tell.
    let is_file = top.ends_with("Kt") && file.strip_suffix(".kt") != Some(top);
    let root = join(package.to_owned(), if is_file { "" } else { top });
    (root, is_file, parts.filter(|part| !["", "DefaultImpls"].contains(part)))
}

/// What goes before the name of a class's method.
fn owner(class: &str, file: &str) -> String {
    if class.rsplit_once('$').is_some_and(|(_, last)| is_number(last)) {
        return join(outermost_function(class, file), OBJECT);
    }
    let (root, _, parts) = split(class, file);
    parts.filter(|part| !is_number(part)).fold(root, join)
}

/// The function or property in which an anonymous class is written. The class's name goes on with
/// the variables that it is assigned to, which would only be noise.
fn outermost_function(class: &str, file: &str) -> String {
    let (mut name, is_file, parts) = split(class, file);
    for part in parts.take_while(|part| !is_number(part)) {
        name = join(name, part);
        if is_file || !part.starts_with(char::is_uppercase) {
            break;
        }
    }
    name
}

/// Drops what the compiler adds for a value class. `mentioned` says whether the source has a name.
fn member(jvm_name: &str, mentioned: impl Fn(&str) -> Option<bool>) -> String {
    let stem = match jvm_name.strip_suffix("-impl").or(jvm_name.strip_suffix("-impl0")) {
        Some(stem) => stem,
        None => match split_hash(jvm_name) {
            // A name in backticks can look the same.
            Some((stem, hash)) => {
                let is_accessor = ["get", "set"].iter().any(|verb| stem.starts_with(verb));
                let is_word = hash.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
                let known = mentioned(stem).filter(|&known| known || !is_accessor);
                if known.unwrap_or(!is_word) { stem } else { jvm_name }
            }
            None => jvm_name,
        },
    };
    if stem == "constructor" && stem != jvm_name { "<init>" } else { stem }.to_owned()
}

/// A value class in a signature adds a dash, and 40 bits in URL-safe Base64.
fn split_hash(name: &str) -> Option<(&str, &str)> {
    let (stem, hash) = name.split_at_checked(name.len().checked_sub(7)?)?;
    let is_base64 = hash.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    let is_hash = is_base64 && hash.ends_with(|last| "AEIMQUYcgkosw048".contains(last));
    Some((stem.strip_suffix('-').filter(|stem| is_hash && !stem.is_empty())?, hash))
}

/// The member that holds a lambda or a local function, whose own name spells that member's with
/// `_` for all punctuation.
fn enclosing_member(class: &Class, spelled: &str) -> String {
    let is_spelled_so = |name: &str| {
        let plain = |c: char| if c.is_alphanumeric() { c } else { '_' };
        name.chars().map(plain).eq(spelled.chars())
    };
    let methods = class.file.methods.iter().filter(|_| spelled.contains('_'));
    let mut found: Option<String> = None;
    for name in methods.map(|method| method.name.decode()) {
        let name = name.split('$').next().unwrap_or_default();
        if name != spelled && is_spelled_so(name) {
            found = Some(member(name, |name| class.mentions(name)));
        }
    }
    let accessor = |verb: &str| {
        let property = spelled.strip_prefix('_')?.strip_prefix(verb)?.strip_prefix('_')?;
        let (initial, rest) = property.strip_suffix('_')?.split_at_checked(1)?;
        Some([verb, &initial.to_ascii_uppercase(), rest].concat())
    };
    found.or_else(|| accessor("get")).or_else(|| accessor("set")).unwrap_or_else(|| match spelled {
        "_init_" => "<init>".to_owned(),
        _ => spelled.strip_suffix("_delegate").unwrap_or(spelled).to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_top_level_function_goes_by_its_package() {
        let part = "kotlin.collections.CollectionsKt___CollectionsKt";
        assert_eq!(inline_function(part, "_Collections.kt", "map"), "kotlin.collections.map");
        assert_eq!(inline_function("MainKt", "main.kt", "pay"), "pay");
        assert_eq!(inline_function("shop.OrderKt", "OrderKt.kt", "pay"), "shop.OrderKt.pay");
    }

    #[test]
    fn a_lambda_goes_by_the_member_that_it_is_written_in() {
        assert_eq!(
            lambda("shop.Cart$Line$total$sum$1$2", "Cart.kt"),
            "shop.Cart.Line.total.<lambda>"
        );
        assert_eq!(lambda("ui.HomeKt$Screen$state$1", "Home.kt"), "ui.Screen.<lambda>");
        assert_eq!(lambda("shop.Cart$1", "Cart.kt"), "shop.Cart.<lambda>");
    }

    #[test]
    fn a_hash_is_dropped_and_a_word_is_not() {
        let unknown = |_: &str| None;
        assert_eq!(member("stock-YGL-b-g", unknown), "stock");
        assert_eq!(member("is-missing", unknown), "is-missing");
        assert_eq!(member("test-addRows", |_| Some(false)), "test-addRows");
        assert_eq!(member("getFee-D5SRI38", |_| Some(false)), "getFee");
        assert_eq!(member("größe-ändern", unknown), "größe-ändern");
    }
}
