//! Tells, from its code, when a JVM method is only a step on the way to a Scala one.

use crate::bytecode::{Step, calls, steps};
use crate::class_file::{Body, ClassFile, Target};
use crate::method_name::{CONSTRUCTOR, Kind, kind, split};
use std::str::from_utf8;

/// Whether the compiler made the whole method, to pass a call on.
pub(crate) fn is_forwarder(class: &ClassFile, body: &Body) -> bool {
    is_launcher(class, body) || only_call(class, body).is_some_and(|to| passes_on(class, body, to))
}

/// The methods that carry on with the same Scala call when this one calls them, as class and name.
pub(crate) fn continuations(
    class: &ClassFile,
    body: &Body,
    is_anonymous: bool,
) -> Vec<(String, String)> {
    let (stem, affixes) = split(text(body.name));
    let continues = |target: &Target| {
        let name = text(target.name);
        let (target_stem, target_affixes) = split(name);
        let is_own = target.class == class.name;
        let is_companion = target.class.strip_suffix(b"$") == Some(class.name);
        (is_own && kind(name) == Kind::Lifted)
            // A lambda that has become an instance of an abstract class.
            || (is_anonymous && !is_own && matches!(kind(name), Kind::Lambda(_)))
            || (affixes.lazy && trait_method(target).is_some_and(|name| split(name).0 == stem))
            || (target_stem == stem && target_affixes.lazy && is_own)
            || (target_stem == stem && target_affixes.extension && is_companion)
    };
    let name =
        |target: Target| (text(target.class).replace('/', "."), text(target.name).to_owned());
    calls(class, body).filter(continues).map(name).collect()
}

/// The `main` that Scala 3 makes for `@main`.
fn is_launcher(class: &ClassFile, body: &Body) -> bool {
    let shows_usage = |target: Target| {
        target.class == b"scala/util/CommandLineParser$" && target.name == b"showError"
    };
    body.name == b"main" && !class.name.ends_with(b"$") && calls(class, body).any(shows_usage)
}

/// The method that it calls, if all that it does is to hand over its receiver and arguments.
fn only_call<'a>(class: &ClassFile<'a>, body: &Body<'a>) -> Option<Target<'a>> {
    let (mut last_slot, mut call) = (None, None);
    for step in steps(class, body) {
        match step {
            Step::Load(slot) if last_slot.map_or(slot == 0, |last| slot > last) => {
                last_slot = Some(slot);
            }
            Step::Call(target) if call.is_none() => call = Some(target),
            Step::Adapt => {}
            _ => return None,
        }
    }
    call.filter(|_| last_slot.is_some())
}

fn passes_on(class: &ClassFile, body: &Body, target: Target) -> bool {
    let in_trait = trait_method(&target);
    let (stem, affixes) = split(text(body.name));
    let (target_stem, target_affixes) = split(in_trait.unwrap_or(text(target.name)));
    if stem != target_stem {
        false
    } else if in_trait.is_some() {
        is_at_class_header(class, body)
    } else {
        body.name != target.name && (affixes.specialised || target_affixes.specialised)
    }
}

/// The name of the trait's method, for a call of `Priced$class.price` or `Priced.price$`.
fn trait_method<'a>(target: &Target<'a>) -> Option<&'a str> {
    let name = text(target.name);
    if target.class.ends_with(b"$class") { Some(name) } else { name.strip_suffix('$') }
}

/// A trait's forwarder has the code of `override def f = super.f`, but the line of its class.
fn is_at_class_header(class: &ClassFile, body: &Body) -> bool {
    let constructors = class.methods.iter().filter(|other| other.name == CONSTRUCTOR.as_bytes());
    body.lowest_line <= constructors.filter_map(|constructor| constructor.lowest_line).min()
}

/// Empty for the few names whose encoding in a class file is not UTF-8.
pub(crate) fn text(name: &[u8]) -> &str {
    from_utf8(name).unwrap_or_default()
}
