//! Undoes what the compiler does to names.

const MEMOIZED: &str = "memoizedMethodPriv";
/// The class that holds a trait's code.
const TRAIT_HELPER: &str = "$Trait$Helper";

/// The name of a method: `shop.Cart.plus`, or `shop.Cart.total.<closure>` for a closure's body.
pub(crate) fn function(class: &str, method: &str, descriptor: &str, file: &str) -> Option<String> {
    let (package, name) = class.split_at(class.rfind('.').map_or(0, |dot| dot + 1));
    let name = name.replace(TRAIT_HELPER, "");
    let (top, nested) = match name.char_indices().skip(1).find(|&(_, c)| c == '$') {
        Some((index, _)) => (&name[..index], Some(name[index + 1..].split('$'))),
        None => (name.as_str(), None),
    };
    let script = unnamed_script(top).filter(|_| file.strip_suffix(".groovy") == Some(top));
    let mut path = vec![script.unwrap_or(top)];
    let mut is_closure = false;
    for part in nested.into_iter().flatten() {
        let closure = closure(part);
        is_closure = closure.is_some();
        match closure {
            Some((method, label)) => path.extend(method.into_iter().chain([label])),
            None if is_number(part) => path.push("<anonymous>"),
            None => path.push(part),
        }
    }
    if method != "doCall" || !is_closure {
        path.push(member(method, descriptor)?);
    }
    Some(package.to_owned() + &path.join("."))
}

/// Whether a synthetic method with lines is one of those that hold the program's own code.
pub(crate) fn is_known_synthetic(method: &str) -> bool {
    !method.contains('$') || member(method, "()").is_none_or(|name| name != method)
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// A script that is given no name gets a number or a digest. This is its class without that.
fn unnamed_script(class: &str) -> Option<&str> {
    let is_digest = |text: &str| text.len() >= 32 && text.bytes().all(|b| b.is_ascii_hexdigit());
    if class.strip_prefix("Script_").is_some_and(is_digest) {
        return Some("Script");
    }
    let stem = class.trim_end_matches(|c: char| c.is_ascii_digit());
    (matches!(stem, "Script" | "script") || stem.ends_with("TemplateScript")).then_some(stem)
}

/// For `_total_closure2`, the method that it is in, if that can be told, and its label.
fn closure(part: &str) -> Option<(Option<&str>, &'static str)> {
    let unnumbered = part.trim_end_matches(|c: char| c.is_ascii_digit());
    let labels = [("_closure", "<closure>"), ("_lambda", "<lambda>")];
    let (context, label) =
        labels.into_iter().find_map(|(end, label)| Some((unnumbered.strip_suffix(end)?, label)))?;
    if unnumbered.len() == part.len() || !(context.is_empty() || context.starts_with('_')) {
        return None;
    }
    // A memoized method's name runs into the types of its parameters.
    let is_named = |method: &&str| {
        !matches!(*method, "_init_" | "_clinit_" | "_static_init_") && !method.contains(MEMOIZED)
    };
    Some((context.strip_prefix('_').filter(is_named), label))
}

fn member<'a>(method: &'a str, descriptor: &str) -> Option<&'a str> {
    let memoized = method.trim_start_matches('_').strip_prefix(MEMOIZED);
    match (method, memoized.and_then(|rest| rest.strip_prefix('$'))) {
        // A trait's field initialisers.
        ("$init$", _) => Some("<init>"),
        ("$static$init$", _) => Some("<clinit>"),
        (_, Some(name)) => without_types(name, descriptor),
        _ => lazy_field(method).or(Some(method)),
    }
}

/// The field whose value `Cart$ListHolder_items_initExpr` computes, for a static `@Lazy`.
fn lazy_field(method: &str) -> Option<&str> {
    Some(method.strip_suffix("_initExpr")?.split_once('$')?.1.split_once("Holder_")?.1)
}

/// `@Memoized` adds the simple name of each parameter's type: `balanceintStringArray`.
fn without_types<'a>(name: &'a str, descriptor: &str) -> Option<&'a str> {
    let mut rest = descriptor.strip_prefix('(')?.split_once(')')?.0;
    let mut types = String::new();
    while !rest.is_empty() {
        let element = rest.trim_start_matches('[');
        let dimensions = rest.len() - element.len();
        let (letter, after) = element.split_at_checked(1)?;
        let simple;
        (simple, rest) = match letter {
            "L" => after.split_once(';').map(|(class, after)| (simple_name(class), after))?,
            _ => (primitive(letter)?, after),
        };
        types += simple;
        types += &"Array".repeat(dimensions);
    }
    name.strip_suffix(&types)
}

fn simple_name(class: &str) -> &str {
    class.rsplit_once('/').map_or(class, |(_, name)| name)
}

fn primitive(letter: &str) -> Option<&'static str> {
    let names = ["byte", "char", "double", "float", "int", "long", "short", "boolean"];
    Some(names["BCDFIJSZ".find(letter)?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generated_numbers_go_and_the_programs_own_stay() {
        for (class, method, expected) in [
            (
                "shop.Cart$_top_up2_closure12$_closure3",
                "doCall",
                "shop.Cart.top_up2.<closure>.<closure>",
            ),
            ("Cart$__secret_lambda1", "doCall", "Cart._secret.<lambda>"),
            ("Cart$_run_closure1$1", "run", "Cart.run.<closure>.<anonymous>.run"),
            ("Cart$Line2", "doCall", "Cart.Line2.doCall"),
            ("Audited$Trait$Helper", "$static$init$", "Audited.<clinit>"),
            ("Script12$_run_closure1", "doCall", "Script.run.<closure>"),
            ("Cart", "Cart$ListHolder_all_items_initExpr", "Cart.all_items"),
            ("Script7", "run", "Script7.run"),
        ] {
            assert_eq!(function(class, method, "()V", "Script12.groovy").unwrap(), expected);
        }
    }

    #[test]
    fn a_memoized_method_loses_exactly_its_parameter_types() {
        let name = |method, descriptor| function("Bank", method, descriptor, "Bank.groovy");
        assert_eq!(name("memoizedMethodPriv$printint", "(I)I").unwrap(), "Bank.print");
        assert_eq!(name("memoizedMethodPriv$print", "()I").unwrap(), "Bank.print");
        assert_eq!(name("memoizedMethodPriv$sumlongArrayArray", "([[J)I").unwrap(), "Bank.sum");
        assert_eq!(name("memoizedMethodPriv$sum$2", "(J)I"), None);
    }
}
