//! A private member that another class uses gets its owner's name in front: `shop$Cart$$secret`.
//! Scala 3 keeps the `$` that ends an object's name, and adds `_$` for each block round the member.

use crate::operators::{unicode, whole_operator};

/// The member's own name.
pub(crate) fn unexpanded(name: &str) -> &str {
    let Some(last) = name.rfind("$$").filter(|_| !is_nameless(name)) else { return name };
    let (owner, with_dollar, own) = (&name[..last], &name[last + 1..], &name[last + 2..]);
    if owner.trim_end_matches('$').is_empty() || own.is_empty() {
        return name;
    }
    let starts_with_code = whole_operator(with_dollar).or_else(|| unicode(with_dollar)).is_some()
        || with_dollar == "$outer"
        || with_dollar.starts_with("$lessinit$greater");
    if owner.ends_with('$') && starts_with_code {
        with_dollar
    } else {
        own.trim_start_matches("_$")
    }
}

/// Whether it starts with Scala 3's name for the value of `lazy val (a, b)`, such as `$1$`.
pub(crate) fn is_nameless(name: &str) -> bool {
    name.trim_start_matches('$').starts_with(|c: char| c.is_ascii_digit())
}

/// In an object, `shop$Cart$$$hash` is `#` from Scala 2 and `hash` from Scala 3.
pub(crate) fn is_ambiguous(class: &str, name: &str) -> bool {
    let own = name.strip_prefix(&class.replace('.', "$")).and_then(|rest| rest.strip_prefix('$'));
    let after_code = own.filter(|_| class.ends_with('$')).and_then(whole_operator);
    after_code.is_some_and(|(_, rest)| whole_operator(rest).is_none())
}

/// The class that a lambda or local function was written in, if Scala 3 has moved it further out.
pub(crate) fn original_class(class: &str, name: &str) -> Option<String> {
    let package = &class[..class.rfind('.').map_or(0, |dot| dot + 1)];
    let (owner, _) = name.strip_prefix(&package.replace('.', "$"))?.split_once("$$_$")?;
    Some([package, owner].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lone_code_in_an_object_is_ambiguous() {
        assert!(is_ambiguous("shop.Cart$", "shop$Cart$$$hash"));
        assert!(!is_ambiguous("shop.Cart", "shop$Cart$$$hash"));
        for own in ["hashed", "$hash", "plus$eq"] {
            assert!(!is_ambiguous("shop.Cart$", &format!("shop$Cart$$${own}")), "{own}");
        }
    }
}
