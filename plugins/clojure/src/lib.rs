//! Clojure frames. Every name is in the JVM method, so no stack needs `transform`.

mod names;
#[cfg(test)]
mod properties;

use stackglot_sdk::{Function, Method, Plugin, Rename, Role};

#[derive(Default)]
struct Clojure;

impl Plugin for Clojure {
    fn classify(&mut self, method: &Method) -> Role {
        let class = method.class();
        let is_runtime = class == "clojure.main"
            || class.starts_with("clojure.lang.")
            || class.starts_with("clojure.asm.");
        match method.file() {
            _ if is_runtime => Role::Hide,
            // A function that is written in Java.
            Some(file) if file.ends_with(".java") => Role::Keep,
            _ if is_function(method) => function(method),
            Some(file) if is_source(file) => member(method),
            Some(_) => Role::Keep,
            None => generated(method),
        }
    }
}

stackglot_sdk::plugin!(Clojure);

fn is_function(method: &Method) -> bool {
    matches!(method.superclass(), Some("clojure.lang.AFunction" | "clojure.lang.RestFn"))
}

fn is_source(file: &str) -> bool {
    file.ends_with(".clj") || file.ends_with(".cljc") || file == "NO_SOURCE_FILE"
}

/// A method of the class that `fn` compiles to.
fn function(method: &Method) -> Role {
    let class = method.class();
    let name = names::function(class, method.descriptor().starts_with("()"));
    let rename = Rename::to(Function::named(&name).file(method.file()));
    match method.name() {
        "invokeStatic" => rename.into(),
        // These may hold the body, or only pass the call on. One that passes it to `invokePrim`
        // has no lines; one with lines is a body that calls another of its arities.
        "invoke" | "doInvoke" | "invokePrim" => {
            let rename = rename.forwards_to(class, "invokeStatic");
            if method.has_lines() { rename } else { rename.forwards_to(class, "invokePrim") }.into()
        }
        _ => Role::Hide,
    }
}

/// A method of a record, a type or a `reify`.
fn member(method: &Method) -> Role {
    if method.is_bridge() || !method.has_lines() || method.name().starts_with('<') {
        return Role::Hide;
    }
    let name = names::member(method.class(), method.name());
    Role::rename(Function::named(&name).file(method.file()))
}

/// A method of a class that has no source file.
fn generated(method: &Method) -> Role {
    match method.class().strip_suffix("__init") {
        // The top-level forms, which are `eval` when they are not compiled ahead of time.
        Some(namespace) if method.name() == "load" => {
            Role::rename(Function::named(&names::member(namespace, "eval")))
        }
        // The body of a proxy's method is a function of its own.
        _ => Role::Hide,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use stackglot_sdk::testing::{Harness, HostFrame, State};

    fn function(class: &str, method: &str) -> HostFrame {
        HostFrame::new(class, method).superclass("clojure.lang.AFunction").file("shop.clj")
    }

    fn show(stack: &[HostFrame]) -> Vec<String> {
        Harness::<Clojure>::new().show(stack, &State::missing())
    }

    #[test]
    fn a_call_is_one_frame_however_many_methods_it_passes_through() {
        let stack = [
            function("shop$pay", "invokeStatic").line(5),
            function("shop$pay", "invokeStatic").line(6),
            function("shop$pay", "invoke").line(4),
            HostFrame::new("clojure.lang.Var", "invoke").file("Var.java"),
            function("shop$buy$fn__7", "invokePrim").line(9),
            function("shop$buy$fn__7", "invoke"),
        ];
        let expected =
            ["shop/pay (shop.clj:5)", "shop/pay (shop.clj:6)", "shop/buy/fn (shop.clj:9)"];
        assert_eq!(show(&stack), expected);
    }

    #[test]
    fn one_arity_that_calls_another_is_two_frames() {
        let stack =
            [function("shop$f__1", "invokePrim").line(2), function("shop$f__1", "invoke").line(3)];
        assert_eq!(show(&stack), ["shop/f (shop.clj:2)", "shop/f (shop.clj:3)"]);
    }

    #[test]
    fn a_call_that_fails_before_its_body_still_shows() {
        assert_eq!(show(&[function("shop$pay", "invoke").line(4)]), ["shop/pay (shop.clj:4)"]);
    }

    #[test]
    fn members_have_their_method_and_generated_classes_are_hidden() {
        let stack = [
            HostFrame::new("my_shop.Entry", "post_BANG_").file("shop.clj").line(8),
            HostFrame::new("my_shop.Entry", "post_BANG_").file("shop.clj").access(0x40),
            HostFrame::new("shop.proxy$java.lang.Object$Runnable$7d4c1a2b", "run"),
            HostFrame::new("my_shop__init", "load").line(3),
            HostFrame::new("my_shop__init", "<clinit>"),
        ];
        assert_eq!(show(&stack), ["my-shop.Entry/post! (shop.clj:8)", "my-shop/eval (:3)"]);
    }

    #[test]
    fn a_function_written_in_java_stays_java() {
        let frame = function("acme.Pay", "invoke").file("Pay.java").line(2);
        assert_eq!(show(&[frame]), ["acme.Pay.invoke (Pay.java:2) [host]"]);
    }
}
