//! JavaScript frames and exceptions, on Nashorn.
//!
//! Nashorn compiles every function to a JVM method, so only a stack with a function that was too
//! large for one method needs `transform`.

mod exception;
mod names;
mod object;
#[cfg(test)]
mod properties;

use names::Code;
use stackglot_sdk::{Frame, Function, GuestException, Method, Notice, Plugin, Role, Stack, Value};

const GENERATED_PACKAGE: &str = "org.openjdk.nashorn.internal.scripts.";

#[derive(Default)]
struct Nashorn {
    unknown_class: Notice,
    unknown_exception: Notice,
}

impl Plugin for Nashorn {
    fn classify(&mut self, method: &Method) -> Role {
        let Some(class) = method.class().strip_prefix(GENERATED_PACKAGE) else {
            return Role::Hide;
        };
        if class.starts_with("Script$") {
            return match Code::of(method.name()) {
                Code::Function(name) => Role::rename(Function::named(&name).file(method.file())),
                Code::Piece(_) => Role::NeedsMore,
                Code::Helper => Role::Hide,
            };
        }
        if method.has_lines() && method.file().is_some_and(|file| !file.ends_with(".java")) {
            self.unknown_class.say(
                "this Nashorn names compiled scripts in an unknown way, so they show as Java \
                 frames; look for a newer plugin",
            );
            return Role::Keep;
        }
        Role::Hide
    }

    /// Of the frames of a function that has been split, only the innermost has the line.
    fn transform(&mut self, stack: &Stack, _: Value) {
        let mut next = 0;
        for piece in stack.needs_more() {
            let method = piece.method();
            let Code::Piece(name) = Code::of(method.name()) else { continue };
            if piece.index() < next {
                piece.hide();
                continue;
            }
            piece.show(Function::named(&name).file(method.file()), piece.line());
            let mut callers = std::iter::successors(piece.caller(), Frame::caller);
            let whole = callers.find(|caller| caller.renamed().is_some());
            whole.iter().for_each(Frame::hide);
            next = whole.map_or(usize::MAX, |whole| whole.index());
        }
    }

    fn name_exception(&mut self, state: Value) -> Option<GuestException> {
        let named = exception::name(state);
        if named.is_none() {
            self.unknown_exception.say(
                "cannot read the name of a JavaScript exception, so it keeps its Java name; if \
                 this Nashorn is new, look for a newer plugin",
            );
        }
        named
    }
}

stackglot_sdk::plugin!(Nashorn);

#[cfg(test)]
mod tests {
    use super::*;
    use stackglot_sdk::testing::{Harness, HostFrame, State, take_log};

    fn generated(class: &str, method: &str, line: u32) -> HostFrame {
        HostFrame::new(&format!("{GENERATED_PACKAGE}{class}"), method).file("shop.js").line(line)
    }

    #[test]
    fn each_call_of_a_split_function_is_one_frame() {
        let stack =
            [("pay$:split-2", 9), ("pay$:split", 5), ("pay", 1), ("pay$:split", 7), ("pay", 1)];
        let stack = stack.map(|(method, line)| generated("Script$shop", method, line));
        let shown = Harness::<Nashorn>::new().show(&stack, &State::missing());
        assert_eq!(shown, ["pay (shop.js:9)", "pay (shop.js:7)"]);
    }

    #[test]
    fn unknown_classes_stay_and_are_reported_once() {
        let stack = ["pay", "buy"].map(|method| generated("Unit1", method, 3));
        let shown = Harness::<Nashorn>::new().show(&stack, &State::missing());
        assert!(shown.len() == 2 && shown.iter().all(|frame| frame.ends_with("[host]")));
        assert_eq!(take_log().len(), 1);
    }

    #[test]
    fn an_exception_with_unknown_fields_keeps_its_java_name() {
        let state = State::record([("class", State::missing())]);
        assert_eq!(Harness::<Nashorn>::new().name_exception(&state), None);
        assert_eq!(take_log().len(), 1);
    }
}
