//! Names for generated classes that are the same in every run.
//!
//! Proxy generators end a class's name with a counter, a hash or random letters.

use crate::Method;

/// The JDK's classes whose names end in a counter, by the start of their simple name.
const COUNTED: [&str; 4] = [
    "$Proxy",
    "GeneratedConstructorAccessor",
    "GeneratedMethodAccessor",
    "GeneratedSerializationConstructorAccessor",
];
/// How many random letters and digits a generator may add.
const RANDOM_LENGTHS: std::ops::RangeInclusive<usize> = 7..=16;

impl Method {
    /// `CLASS.NAME` without the parts that change from run to run, if it has any.
    pub fn stable_name(&self) -> Option<String> {
        let is_generated =
            self.lines.is_empty() && self.file.as_deref().is_none_or(|file| file.starts_with('<'));
        is_generated.then_some(())?;
        if let Some(class) = without_counter(&self.class) {
            return Some(format!("{class}.{}", self.name));
        }
        let extends = |class: &str| {
            let rest = self.superclass.as_deref().and_then(|parent| class.strip_prefix(parent));
            rest.is_some_and(|rest| rest.starts_with('$'))
        };
        let (mut class, mut kept) = (&*self.class, Vec::new());
        // A helper class adds its own suffix to that of the proxy.
        while let Some((rest, kind, suffix)) = split_suffix(class)
            && (is_per_run(suffix) || is_token(suffix) && (extends(class) || !is_words(kind)))
        {
            kept.push(&class[rest.len()..class.len() - suffix.len()]);
            class = rest;
        }
        let class =
            kept.iter().rev().fold(class.to_owned(), |all, part| all + part.trim_end_matches('$'));
        let name = match split_suffix(&self.name) {
            Some((_, _, suffix)) if is_token(suffix) => {
                &self.name[..self.name.len() - suffix.len() - 1]
            }
            _ => &self.name,
        };
        (!kept.is_empty()).then(|| format!("{class}.{name}"))
    }
}

fn without_counter(class: &str) -> Option<String> {
    let (package, simple) = class.rsplit_once('.').unwrap_or(("", class));
    let is_digit = |c: char| c.is_ascii_digit();
    let simple = Some(simple.trim_end_matches(is_digit)).filter(|it| COUNTED.contains(it))?;
    let dynamic_module = Some(package.trim_end_matches(is_digit)).filter(|it| *it == "jdk.proxy");
    let package = dynamic_module.unwrap_or(package);
    Some(if package.is_empty() { simple.to_owned() } else { format!("{package}.{simple}") })
}

/// Splits `Invoice$Proxy$x7Yq01Zk` or `Invoice$$Enhancer$$1f3a` into its three parts.
fn split_suffix(name: &str) -> Option<(&str, &str, &str)> {
    let (start, suffix) = name.rsplit_once('$')?;
    let (rest, kind) = start.trim_end_matches('$').rsplit_once('$')?;
    Some((rest.trim_end_matches('$'), kind, suffix)).filter(|_| !kind.is_empty())
}

fn is_token(text: &str) -> bool {
    RANDOM_LENGTHS.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// Whether nobody would write it as the name of a nested class.
fn is_per_run(text: &str) -> bool {
    let is_hash = text.len() >= 4 && text.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'));
    is_hash || is_token(text) && !is_words(text)
}

/// As in `OrderBuilder`.
fn is_words(text: &str) -> bool {
    let mut words = text.split(|c: char| c.is_ascii_uppercase());
    words.next() == Some("")
        && words.all(|word| word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_lowercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stable(class: &str, superclass: &str, name: &str) -> Option<String> {
        let (class, superclass) = (class.into(), Some(superclass.into()));
        Method { class, superclass, name: name.into(), ..Method::default() }.stable_name()
    }

    #[test]
    fn what_generators_add_is_left_out() {
        for (class, name, expected) in [
            ("a.Bill$Lazy$x7Yq01Zk", "sum", "a.Bill$Lazy.sum"),
            ("a.Bill$Lazy$AbcdEfgh", "sum$accessor$Q1w2E3r4", "a.Bill$Lazy.sum$accessor"),
            ("a.Bill$Mock$x7Yq01Zk$auxiliary$AbcdEfgh", "call", "a.Bill$Mock$auxiliary.call"),
            ("a.Bill$$Enhancer$$5f3a9c01", "sum", "a.Bill$$Enhancer.sum"),
            ("a.Bill$$FastClass$$1048576", "invoke", "a.Bill$$FastClass.invoke"),
            ("jdk.proxy12.$Proxy347", "sum", "jdk.proxy.$Proxy.sum"),
            ("$Proxy3", "sum", "$Proxy.sum"),
        ] {
            assert_eq!(stable(class, "a.Bill", name).as_deref(), Some(expected));
        }
    }

    #[test]
    fn a_class_that_was_compiled_without_debug_information_keeps_its_name() {
        for class in ["a.Bill", "a.Bill$Line$1", "a.Bill$Line$TaxBuilder", "a.Bill$Sha256Sum"] {
            assert_eq!(stable(class, "java.lang.Object", "sum"), None, "{class}");
        }
    }
}
