//! Undoes what the compilers do to a method's name.

use crate::expansion::{is_nameless, unexpanded};
use crate::operators::decode;

pub(crate) const ANONYMOUS: &str = "<anonymous>";
pub(crate) const CONSTRUCTOR: &str = "<init>";

/// What a JVM method is, by its name.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A member of its class.
    Member(String),
    /// A function or lazy value that is declared in a block.
    Local(String),
    /// The body of a lambda, with the member that it is in if the name says.
    Lambda(Option<String>),
    /// A `try` expression, moved out of the method that calls it.
    Lifted,
    /// Only a way to reach something else.
    Accessor,
    /// No known compiler makes such a name.
    Unknown,
}

/// The affixes that mark one of several JVM methods for a single Scala method.
#[derive(Clone, Copy, Default)]
pub(crate) struct Affixes {
    /// `$mcI$sp`: a version for primitive types.
    pub(crate) specialised: bool,
    /// `$extension`: the body of a value class's method.
    pub(crate) extension: bool,
    /// `$lzycompute` or `$lzyINIT1`: what computes a lazy value.
    pub(crate) lazy: bool,
    /// `$1`: lifted out of a block.
    local: bool,
    /// `$default$1`: what computes a default argument.
    default: bool,
}

pub(crate) fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The name less a final `$12`.
pub(crate) fn without_number(name: &str) -> Option<&str> {
    name.rsplit_once('$').filter(|(_, last)| is_number(last)).map(|(rest, _)| rest)
}

/// The name less a final `$mcII$sp` or `$mJc$sp`.
pub(crate) fn without_specialisation(name: &str) -> Option<&str> {
    let (rest, types) = name.strip_suffix("$sp")?.rsplit_once("$m")?;
    types.chars().all(|letter| "cBCDFIJLSVZ".contains(letter)).then_some(rest)
}

pub(crate) fn kind(name: &str) -> Kind {
    if name.ends_with("$adapted") || name.contains("$anonfun$adapted$") {
        return Kind::Accessor;
    }
    if let Some(context) = lambda_context(name) {
        return Kind::Lambda(match context {
            "" | "new" => None,
            context => member(context),
        });
    }
    let (stem, affixes) = split(name);
    if is_nameless(stem) {
        return Kind::Local(ANONYMOUS.to_owned());
    }
    if is_accessor(name, stem) {
        return Kind::Accessor;
    }
    if is_initialiser(name, stem) {
        return Kind::Member(CONSTRUCTOR.to_owned());
    }
    if affixes.local && stem.strip_prefix("liftedTree").is_some_and(is_number) {
        return Kind::Lifted;
    }
    // A by-name argument of an `inline` method.
    if affixes.local && stem.trim_end_matches(|c: char| c.is_ascii_digit()).ends_with("$proxy") {
        return Kind::Lambda(None);
    }
    let mut source = decode(stem);
    // A program may call its own method `$` or `$scope`, and `derives Eq` declares `derived$Eq`.
    if source.is_empty() || source.trim_start_matches("derived$").trim_matches('$').contains('$') {
        return Kind::Unknown;
    }
    if affixes.default {
        source.push_str(".<default>");
    }
    if affixes.local { Kind::Local(source) } else { Kind::Member(source) }
}

/// The member that a JVM name stands for, unless it is a constructor.
pub(crate) fn member(name: &str) -> Option<String> {
    match kind(name) {
        Kind::Member(member) if !matches!(&*member, CONSTRUCTOR | "<clinit>") => Some(member),
        _ => None,
    }
}

/// The name without its affixes, still encoded.
pub(crate) fn split(name: &str) -> (&str, Affixes) {
    let (mut stem, mut affixes) = (unexpanded(name), Affixes::default());
    loop {
        let unnumbered = stem.trim_end_matches(|c: char| c.is_ascii_digit());
        let before_number = |affix| without_number(stem)?.strip_suffix(affix);
        let (rest, flag) = if let Some(rest) = without_specialisation(stem) {
            (rest, &mut affixes.specialised)
        } else if let Some(rest) = unnumbered.strip_suffix("$extension") {
            (rest, &mut affixes.extension)
        } else if let Some(rest) =
            stem.strip_suffix("$lzycompute").or_else(|| unnumbered.strip_suffix("$lzyINIT"))
        {
            (rest, &mut affixes.lazy)
        } else if let Some(rest) = before_number("$default") {
            (rest, &mut affixes.default)
        } else if let Some(rest) = before_number("$macro") {
            (rest, &mut false)
        } else if let Some(rest) = without_number(stem) {
            (rest, &mut affixes.local)
        } else {
            return (stem, affixes);
        };
        (stem, *flag) = (rest, true);
    }
}

/// For a lambda's body, the name of what it is in, which can be empty.
fn lambda_context(name: &str) -> Option<&str> {
    let name = without_number(name)?;
    // Scala 3: `total$$anonfun$1`, with one more suffix for each lambda round it.
    if let Some(mut context) = name.strip_suffix("$anonfun") {
        loop {
            context = context.strip_suffix('$').unwrap_or(context);
            match without_number(context).and_then(|outer| outer.strip_suffix("$anonfun")) {
                Some(outer) => context = outer,
                None if context.ends_with(['$', '_']) => return Some(""),
                None => return Some(context),
            }
        }
    }
    // Scala 2: `$anonfun$total$1`.
    name.strip_prefix("$anonfun$").or_else(|| Some(name.split_once("$$$anonfun$")?.1))
}

fn is_accessor(name: &str, stem: &str) -> bool {
    let starts = |prefix| name.starts_with(prefix) || stem.starts_with(prefix);
    ["super$", "inline$", "protected$", "reflMethod$"].into_iter().any(starts)
        || ["$$super$", "$$inline$", "$_setter_$"].into_iter().any(|part| name.contains(part))
        || ["$access", "$accessor"].into_iter().any(|suffix| stem.ends_with(suffix))
        || matches!(stem, "$outer" | "$deserializeLambda$")
}

/// The body of a trait or of an `App`, or an argument of a superclass's constructor.
fn is_initialiser(name: &str, stem: &str) -> bool {
    stem == "$init$" || name.starts_with("delayedEndpoint$") || stem.ends_with("$superArg")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_lose_their_affixes() {
        for (name, expected) in [
            ("$plus$eq", "+="),
            ("$u2192total$qmark$extension", "→total?"),
            ("$uD83D$uDE00", "😀"),
            ("sha256", "sha256"),
            ("shop$Cart$$update", "update"),
            ("shop$Cart$$$up", "^"),
            ("shop$Cart$$$update", "update"),
            ("shop$Cart$$$$plus$eq", "+="),
            ("shop$Cart$$total$lzyINIT2", "total"),
            ("fold$mIcD$sp", "fold"),
            ("scale$default$2$extension", "scale.<default>"),
            ("$lessinit$greater$default$1", "<init>.<default>"),
            ("delayedEndpoint$shop$Main$1", "<init>"),
            ("$", "$"),
        ] {
            assert_eq!(kind(name), Kind::Member(expected.to_owned()), "{name}");
        }
    }

    #[test]
    fn a_lambda_has_the_member_that_its_name_gives() {
        for (name, expected) in [
            ("$anonfun$update$12", Some("update")),
            ("$anonfun$plus$1", Some("plus")),
            ("$anonfun$$plus$1", Some("+")),
            ("$anonfun$new$1", None),
            ("$anonfun$$init$$1", None),
            ("shop$Cart$$$anonfun$total$1", Some("total")),
            ("$plus$$anonfun$1$$anonfun$2", Some("+")),
            ("shop$Cart$$$_$total$$anonfun$1", Some("total")),
            ("shop$Cart$$_$_$$anonfun$1", None),
            ("helper$1$$anonfun$1", None),
            ("$init$$$anonfun$1", None),
            ("$anonfun$3", None),
            ("body$proxy2$1", None),
        ] {
            assert_eq!(kind(name), Kind::Lambda(expected.map(str::to_owned)), "{name}");
        }
    }

    #[test]
    fn an_affix_of_no_known_compiler_is_not_guessed_at() {
        assert_eq!(kind("total$resumed$1"), Kind::Unknown);
    }
}
