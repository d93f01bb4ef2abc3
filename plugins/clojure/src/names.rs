//! Undoes what the compiler does to names.

/// The compiler writes each of these characters as `_WORD_`.
const PUNCTUATION: [(&str, char); 24] = [
    ("AMPERSAND", '&'),
    ("BANG", '!'),
    ("BAR", '|'),
    ("BSLASH", '\\'),
    ("CARET", '^'),
    ("CIRCA", '@'),
    ("COLON", ':'),
    ("DOT", '.'),
    ("DOUBLEQUOTE", '"'),
    ("EQ", '='),
    ("GT", '>'),
    ("LBRACE", '{'),
    ("LBRACK", '['),
    ("LT", '<'),
    ("PERCENT", '%'),
    ("PLUS", '+'),
    ("QMARK", '?'),
    ("RBRACE", '}'),
    ("RBRACK", ']'),
    ("SHARP", '#'),
    ("SINGLEQUOTE", '\''),
    ("SLASH", '/'),
    ("STAR", '*'),
    ("TILDE", '~'),
];

/// The name of the function that a class implements: `shop.cart/total/fn`.
///
/// The compiler wraps a top-level form in a function such as `eval12`, which takes no arguments.
/// One of that name that takes some is the program's own.
pub(crate) fn function(class: &str, takes_nothing: bool) -> String {
    let mut parts: Vec<&str> = class.split('$').collect();
    let may_be_form = takes_nothing || parts.len() > 2;
    let is_form = |part: &str| part.trim_end_matches(|c: char| c.is_ascii_digit()) == "eval";
    for part in parts.iter_mut().skip(1).filter(|part| may_be_form && is_form(part)) {
        *part = "eval";
    }
    demunge(&parts.join("/"))
}

/// The name of a method of a record, a type or a `reify`: `shop.cart.Entry/post!`.
pub(crate) fn member(class: &str, method: &str) -> String {
    function(class, true) + "/" + &demunge(method)
}

/// Restores punctuation, and drops the `__12` that makes a generated name unique.
fn demunge(munged: &str) -> String {
    let mut name = String::new();
    let mut rest = munged;
    while let Some((before, after)) = rest.split_once('_') {
        name.push_str(before);
        let punctuation = PUNCTUATION.iter().find_map(|(word, character)| {
            Some((*character, after.strip_prefix(word)?.strip_prefix('_')?))
        });
        let (character, after) = punctuation.unwrap_or(('-', after));
        rest = match after.strip_prefix('_') {
            Some(number)
                if character == '-' && number.starts_with(|c: char| c.is_ascii_digit()) =>
            {
                number.trim_start_matches(|c: char| c.is_ascii_digit())
            }
            _ => {
                name.push(character);
                after
            }
        };
    }
    name + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn punctuation_comes_back_and_generated_numbers_go() {
        for (class, expected) in [
            ("my_shop.cart$empty_QMARK_", "my-shop.cart/empty?"),
            ("shop$__GT_basket_BANG_", "shop/->basket!"),
            ("shop$_LT__STAR__PLUS__GT_", "shop/<*+>"),
            ("shop$_", "shop/-"),
            ("shop$sha_256", "shop/sha-256"),
            ("shop$ok_QMARK__2", "shop/ok?-2"),
            ("shop$total$fn__12$ok_QMARK___13", "shop/total/fn/ok?"),
            ("shop$all$iter__5__9$fn__10", "shop/all/iter/fn"),
            ("shop$eval223$fn__224", "shop/eval/fn"),
            ("shop$evaluate2", "shop/evaluate2"),
            ("shop$größe", "shop/größe"),
        ] {
            assert_eq!(function(class, true), expected);
        }
    }

    #[test]
    fn a_function_that_is_only_named_like_a_form_keeps_its_number() {
        assert_eq!(function("shop$eval2", false), "shop/eval2");
    }

    #[test]
    fn a_member_is_named_after_its_class() {
        assert_eq!(member("shop$eval3$reify__4", "_count"), "shop/eval/reify/-count");
    }
}
