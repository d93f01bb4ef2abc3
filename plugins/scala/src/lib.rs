//! Scala frames. A method and its class file say all, so no known stack needs `transform`.

mod bytecode;
mod class_file;
mod class_name;
mod expansion;
mod forwarders;
mod method_name;
mod nesting;
mod operators;
#[cfg(test)]
mod properties;

use class_file::{Body, ClassFile};
use class_name::Place;
use method_name::{CONSTRUCTOR, Kind, kind, split};
use nesting::Users;
use stackglot_sdk::{Function, Method, Notice, Plugin, Rename, Role};

const LAMBDA: &str = "<lambda>";

#[derive(Default)]
struct Scala {
    unknown_name: Notice,
}

/// A method's code, and the class that it is in.
type Code<'a> = (&'a ClassFile<'a>, &'a Body<'a>);

impl Plugin for Scala {
    fn classify(&mut self, method: &Method) -> Role {
        if is_runtime(method.class()) {
            return Role::Hide;
        }
        if !is_scala(method) {
            return Role::Keep;
        }
        if is_generated(method) {
            return Role::Hide;
        }
        role(method).unwrap_or_else(|| {
            let (class, name) = (method.class(), method.name());
            self.unknown_name.say(&format!(
                "cannot tell the Scala name of {class}.{name}, which may be from a compiler \
                     that this plugin does not know; such frames are marked unresolved"
            ));
            Role::NeedsMore
        })
    }
}

stackglot_sdk::plugin!(Scala);

/// `scala.runtime` is plumbing, but for the classes that give numbers and tuples more methods.
fn is_runtime(class: &str) -> bool {
    let is_library =
        |name: &str| name.starts_with("Rich") || name.contains("Zipped") || name.contains("Proxy");
    class.strip_prefix("scala.runtime.").is_some_and(|name| !is_library(name))
}

fn is_scala(method: &Method) -> bool {
    match method.file() {
        Some("<console>") => method.class().starts_with("$line"),
        file => file.is_some_and(|file| !file.ends_with(".java")),
    }
}

/// Whether its flags and name are enough to show that the method is not in the source.
fn is_generated(method: &Method) -> bool {
    let (class, name) = (method.class(), method.name());
    let kind = kind(name);
    // `Priced.price$` calls the trait's `price`; one with no lines calls an object's method.
    let is_static_forwarder = method.is_static()
        && name != "$init$"
        && (name.ends_with('$')
            || (!method.has_lines()
                && matches!(kind, Kind::Member(_))
                && !class.ends_with("$class")));
    method.is_bridge()
        || is_static_forwarder
        || kind == Kind::Accessor
        || class.ends_with("$delayedInit$body")
}

/// Nothing, if the method's name cannot be read.
fn role(method: &Method) -> Option<Role> {
    let place = match expansion::original_class(method.class(), method.name()) {
        Some(class) => Place::of(&class, None)?,
        None if expansion::is_ambiguous(method.class(), method.name()) => return None,
        None => Place::of(method.class(), method.superclass())?,
    };
    if place.is_lambda && method.name() == CONSTRUCTOR {
        return Some(Role::Hide);
    }
    let bytes = method.class_file();
    let class = bytes.as_deref().and_then(ClassFile::parse);
    let code = class
        .as_ref()
        .and_then(|class| Some((class, class.method(method.name(), method.descriptor())?)));
    if code.is_some_and(|(class, body)| forwarders::is_forwarder(class, body)) {
        return Some(Role::Hide);
    }

    let is_anonymous = place.is_lambda || place.is_anonymous();
    let mut continuations = code
        .map(|(class, body)| forwarders::continuations(class, body, is_anonymous))
        .unwrap_or_default();
    // From 2.13, the body of an object is its static initialiser, which also calls the constructor.
    let is_object_body = method.name() == "<clinit>" && method.class().ends_with('$');
    let name = if is_object_body { CONSTRUCTOR } else { method.name() };
    if is_object_body {
        continuations.push((method.class().to_owned(), CONSTRUCTOR.to_owned()));
    }

    let own = function(name, place.is_lambda, code)?;
    let name = [place.path, own].concat().join(".");
    let rename = Rename::to(Function::named(&name).file(method.file()));
    Some(continuations.iter().fold(rename, |rename, to| rename.forwards_to(&to.0, &to.1)).into())
}

/// The parts of a function's name that follow its class's.
fn function(name: &str, in_lambda_class: bool, code: Option<Code>) -> Option<Vec<String>> {
    let declared_in = || {
        let (class, body) = code.filter(|_| !in_lambda_class)?;
        Users::of(class).member(body)
    };
    let (member, own) = match kind(name) {
        Kind::Member(_) if in_lambda_class => (None, LAMBDA.to_owned()),
        Kind::Member(name) => (None, name),
        // Scala 2 computes a nested object in a local function of its accessor.
        Kind::Local(own) => {
            (declared_in().filter(|member| *member != own || !split(name).1.lazy), own)
        }
        Kind::Lambda(_) if in_lambda_class => (None, LAMBDA.to_owned()),
        Kind::Lambda(member) => (member.or_else(declared_in), LAMBDA.to_owned()),
        Kind::Lifted => return lifted(in_lambda_class, code?),
        Kind::Accessor | Kind::Unknown => return None,
    };
    Some(member.into_iter().chain([own]).collect())
}

/// A `try` that was moved to a method of its own has the name of the method that it came from.
fn lifted(in_lambda_class: bool, (class, mut body): Code) -> Option<Vec<String>> {
    let users = Users::of(class);
    for _ in &class.methods {
        body = users.direct(body).first()?;
        let name = match forwarders::text(body.name) {
            "<clinit>" => CONSTRUCTOR,
            name => name,
        };
        if kind(name) != Kind::Lifted {
            return function(name, in_lambda_class, Some((class, body)));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use stackglot_sdk::testing::{Harness, HostFrame, State, take_log};

    fn frame(class: &str, method: &str) -> HostFrame {
        HostFrame::new(class, method).file("Cart.scala").line(3)
    }

    fn show(stack: &[HostFrame]) -> Vec<String> {
        Harness::<Scala>::new().show(stack, &State::missing())
    }

    #[test]
    fn without_a_sound_class_file_names_say_only_what_is_sure() {
        let damaged = b"\xCA\xFE\xBA\xBE\0\0\0\x34\xFF\xFF\x01\xFF\xFF";
        let stack = [
            frame("Cart", "helper$1").class_file(damaged),
            frame("Cart", "$anonfun$total$1"),
            frame("Priced", "price$").access(0x08),
        ];
        assert_eq!(
            show(&stack),
            ["Cart.helper (Cart.scala:3)", "Cart.total.<lambda> (Cart.scala:3)"]
        );
    }

    #[test]
    fn methods_of_an_unknown_compiler_are_unresolved_with_one_message() {
        let shown = show(&[frame("Cart", "total$step1"), frame("Cart", "total$step2")]);
        assert_eq!(
            shown,
            [1, 2].map(|n| format!("Cart.total$step{n} (Cart.scala:3) [unresolved]"))
        );
        assert_eq!(take_log().len(), 1);
    }
}
