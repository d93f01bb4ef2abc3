//! Undoes what the compilers do to a class's name.

use crate::method_name::{
    self, ANONYMOUS, Kind, is_number, without_number, without_specialisation,
};
use crate::operators::{decode, unicode, whole_operator};

/// Where a class's code is in the source.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Place {
    /// The package, the classes, and for a lambda's class the function that it is in.
    pub(crate) path: Vec<String>,
    /// The class only implements a lambda.
    pub(crate) is_lambda: bool,
}

impl Place {
    /// Nothing, if the compiler has shortened the name with a hash.
    pub(crate) fn of(class: &str, superclass: Option<&str>) -> Option<Self> {
        if class.contains("$$$$") && !class.contains("$$$$anon") {
            return None;
        }
        let (package, name) = class.rsplit_once('.').unwrap_or(("", class));
        let mut place = Self::default();
        let mut rest = match without_wrapper(package, name) {
            Some(rest) => rest,
            None => {
                place.path.extend((!package.is_empty()).then(|| package_name(package)));
                without_file(name)
            }
        };
        let mut classes = place.path.len();
        while !rest.is_empty() {
            if let Some(lambda) = rest.strip_prefix("$anonfun$") {
                let context;
                (context, rest) = split_lambda(lambda);
                // A lambda in a lambda is named after `apply`.
                if !std::mem::replace(&mut place.is_lambda, true) {
                    place.path.extend(function(context));
                }
                continue;
            }
            let name;
            (name, rest) = split_class(rest);
            if let Some(name) = name {
                place.path.truncate(classes);
                place.path.push(name);
                (classes, place.is_lambda) = (classes + 1, false);
            }
        }
        // Scala 3 makes an anonymous class for `{ case ... }`.
        if place.is_anonymous() && superclass == Some("scala.runtime.AbstractPartialFunction") {
            place.path.pop();
            place.is_lambda = true;
        }
        Some(place)
    }

    pub(crate) fn is_anonymous(&self) -> bool {
        self.path.last().is_some_and(|name| name == ANONYMOUS)
    }
}

fn package_name(package: &str) -> String {
    package.split('.').map(decode).collect::<Vec<_>>().join(".")
}

/// What is inside the numbered objects that a REPL puts round each input.
fn without_wrapper<'a>(package: &str, name: &'a str) -> Option<&'a str> {
    let inside = match name.strip_prefix("rs$line$") {
        Some(rest) => rest.trim_start_matches(|c: char| c.is_ascii_digit()),
        None if package.starts_with("$line") => {
            name.strip_prefix("$read").or(name.strip_prefix("$eval"))?.trim_start_matches("$$iw")
        }
        None => return None,
    };
    Some(inside.strip_prefix('$').unwrap_or(inside))
}

/// Top-level definitions are in `package$`, or in `File$package$`.
fn without_file(name: &str) -> &str {
    let in_file = || Some(name.split_once("$package$")?.1);
    name.strip_prefix("package$").or_else(in_file).unwrap_or(name)
}

/// Splits `total$1$$anon$2` into `total` and `$anon$2`.
fn split_lambda(text: &str) -> (&str, &str) {
    let ends_here = |&(index, _): &(usize, &str)| {
        let (own, rest) = (&text[..index], &text[index + 1..]);
        (is_number(own) || without_number(own).is_some())
            && (rest.starts_with('$') || rest.starts_with(char::is_uppercase))
    };
    let (own, rest) = match text.match_indices('$').find(ends_here) {
        Some((index, _)) => (&text[..index], &text[index + 1..]),
        None => (text, ""),
    };
    (without_number(own).unwrap_or_default(), rest)
}

fn function(context: &str) -> Option<String> {
    match method_name::kind(context) {
        Kind::Local(name) => Some(name),
        _ => method_name::member(context),
    }
}

/// Takes one part off the front. It has no name if it is only a number or an affix.
fn split_class(text: &str) -> (Option<String>, &str) {
    let mut name = String::new();
    let mut rest = text.strip_prefix('$').filter(|rest| rest.starts_with("anon$")).unwrap_or(text);
    let is_anonymous = rest.len() < text.len();
    // `$` also joins names, as in `Cart$update`, so an operator counts only where one may stand.
    let mut may_be_operator = true;
    while let Some(first) = rest.chars().next() {
        let code = whole_operator(rest).filter(|_| may_be_operator).or_else(|| unicode(rest));
        let (character, after) = code.unwrap_or((first, &rest[first.len_utf8()..]));
        rest = after;
        if character == '$' {
            break;
        }
        name.push(character);
        may_be_operator = code.is_some() || character == '_';
    }
    if let Some(after) =
        rest.strip_prefix("sp").filter(|after| after.is_empty() || after.starts_with('$'))
        && without_specialisation(&format!("${name}$sp")).is_some()
    {
        return (None, after.strip_prefix('$').unwrap_or(after));
    }
    let is_affix = is_number(&name) || matches!(&*name, "" | "_" | "class" | "macro");
    (if is_anonymous { Some(ANONYMOUS.to_owned()) } else { (!is_affix).then_some(name) }, rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(class: &str) -> (String, bool) {
        let place = Place::of(class, None).unwrap();
        (place.path.join("."), place.is_lambda)
    }

    #[test]
    fn classes_are_named_as_in_the_source() {
        for (class, expected) in [
            ("shop.Cart$", "shop.Cart"),
            ("shop.Cart$update$", "shop.Cart.update"),
            ("shop.Cart$plus$", "shop.Cart.plus"),
            ("shop.Cart$$plus$colon$Item", "shop.Cart.+:.Item"),
            ("shop.$colon$colon", "shop.::"),
            ("shop.Cell$mcI$sp$class", "shop.Cell"),
            ("shop.Cart$Local$2$", "shop.Cart.Local"),
            ("shop.Cart$$anonfun$total$1$$anon$3", "shop.Cart.<anonymous>"),
            ("shop.Cart$$anonfun$total$1$Local$3", "shop.Cart.Local"),
            ("shop.package$Rich$", "shop.Rich"),
            ("my$minusapp$package$", ""),
            ("$line3.$read$$iw$$iw$Cart", "Cart"),
            ("rs$line$12$", ""),
        ] {
            assert_eq!(path(class), (expected.to_owned(), false), "{class}");
        }
    }

    #[test]
    fn a_lambda_class_is_in_its_outermost_function() {
        for (class, expected) in [
            ("Cart$$anonfun$total$1$$anonfun$apply$mcVI$sp$1", "Cart.total"),
            ("Cart$$anonfun$$plus$eq$2", "Cart.+="),
            ("Cart$$anonfun$helper$1$1", "Cart.helper"),
            ("Cart$$anonfun$7$$anonfun$apply$1", "Cart"),
            ("Cart$$anon$1$$anonfun$run$1", "Cart.<anonymous>.run"),
        ] {
            assert_eq!(path(class), (expected.to_owned(), true), "{class}");
        }
    }

    #[test]
    fn a_name_that_was_shortened_is_not_guessed_at() {
        assert_eq!(Place::of("Cart$$anonfun$to$$$$5f1b3c$$$$fun$apply$1", None), None);
    }
}
