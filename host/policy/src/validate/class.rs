//! Patterns in `class` that are valid, but will not catch what their author expects.

use super::{Fault, fault};
use crate::Options;
use crate::syntax::{self, At};
use stackglot_model::Trigger;

/// Often written without their package, and the names of no guest's classes.
const COMMON_CLASSES: [&str; 12] = [
    "java.io.FileNotFoundException",
    "java.io.IOException",
    "java.lang.IllegalArgumentException",
    "java.lang.IllegalStateException",
    "java.lang.InterruptedException",
    "java.lang.NullPointerException",
    "java.lang.NumberFormatException",
    "java.lang.OutOfMemoryError",
    "java.lang.RuntimeException",
    "java.lang.StackOverflowError",
    "java.lang.Throwable",
    "java.sql.SQLException",
];

pub(super) fn warnings(table: &syntax::Policy, options: &Options) -> Vec<Fault> {
    let needs_constructor =
        table.on.0 == Trigger::Exception && table.to.is_some() && !options.vm_exceptions;
    let warning = |At { value, span }: &At<String>| {
        let message =
            lacks_package(value).or_else(|| made_bare(value).filter(|_| needs_constructor));
        Some(fault(span, message?))
    };
    let classes = table.class.iter().filter(|_| table.enabled != Some(false));
    classes.flat_map(|list| &list.items).filter_map(warning).collect()
}

fn lacks_package(pattern: &str) -> Option<String> {
    let written = pattern.trim_start_matches('!');
    let whole = COMMON_CLASSES.iter().find(|name| name.rsplit('.').next() == Some(written))?;
    Some(format!("a pattern matches the whole name; did you mean `{whole}`?"))
}

fn made_bare(pattern: &str) -> Option<String> {
    let which = match pattern.trim_start_matches("java.lang.").trim_start_matches(['*', '.']) {
        "StackOverflowError" | "OutOfMemoryError" => "these",
        "NullPointerException" => "these, in hot code,",
        _ => return None,
    };
    Some(format!(
        "the JVM makes {which} with no constructor; `on = \"error\"` sees those that are reported, and \
         the option `vm_exceptions=true` all of them"
    ))
}
