//! Lua frames on LuaJ, as `debug.traceback` names them.

mod bytecode;
mod library;
#[cfg(test)]
mod properties;
mod variables;

use bytecode::Prototype;
use stackglot_sdk::{
    Frame, Function, GuestException, Method, Plugin, Role, Stack, Value, Variable,
};
use std::iter::successors;

const CLOSURE: &str = "org.luaj.vm2.LuaClosure";
const MAIN: &str = "main chunk";

#[derive(Default)]
struct LuaJ;

impl Plugin for LuaJ {
    fn classify(&mut self, method: &Method) -> Role {
        match (method.class(), method.name()) {
            (CLOSURE, "execute") => Role::NeedsMore,
            (class, _) if class.starts_with("org.luaj.vm2.") => library::classify(method),
            _ if method.superclass().is_some_and(|it| it.starts_with("org.luaj.vm2.")) => {
                compiled(method)
            }
            _ => Role::Keep,
        }
    }

    fn transform(&mut self, stack: &Stack, state: Value) {
        let mut calls = stack.attached(state, "calls").peekable();
        while let Some((frame, call)) = calls.next() {
            let prototype = Prototype(call.get("prototype"));
            let (Some(source), Some(first_line)) = (prototype.source(), prototype.first_line())
            else {
                if call.is_null()
                    || frame.callee().is_some_and(|it| it.method().name() == "onReturn")
                {
                    frame.hide();
                }
                continue;
            };
            let caller = calls.peek().filter(|(caller, _)| has_called(*caller, frame));
            let given = caller.and_then(|(_, it)| {
                Prototype(it.get("prototype")).callee(it.get("pc").int()?.try_into().ok()?)
            });
            let name = match given {
                _ if first_line == 0 => MAIN.into(),
                Some(name) => name,
                None => format!("<{source}:{first_line}>").into(),
            };
            let line = call.get("pc").int().and_then(|pc| prototype.line(pc.try_into().ok()?));
            frame.show(Function::named(&name).file(&*source), line);
        }
    }

    fn variables(&mut self, stack: &Stack, state: Value) -> Vec<Variable> {
        let both = stack.attached(state, "calls").zip(state.get("registers").items());
        both.flat_map(|((frame, call), registers)| variables::of(frame, call, registers.get("all")))
            .collect()
    }

    /// Its own message has a whole traceback in it by the time that it is caught.
    fn name_exception(&mut self, state: Value) -> Option<GuestException> {
        Some(GuestException::new(state.get("class").text()?).message(state.get("message").text()))
    }
}

stackglot_sdk::plugin!(LuaJ);

/// Whether the caller's current instruction has called this very function: not through Java, nor a tail call.
fn has_called(caller: Frame, callee: Frame) -> bool {
    let mut between =
        successors(callee.caller(), Frame::caller).take_while(|it| it.index() < caller.index());
    between.all(|frame| {
        let method = frame.method();
        let is_core = method
            .class()
            .strip_prefix("org.luaj.vm2.")
            .is_some_and(|name| name.starts_with("Lua") && !name.contains('$'));
        is_core && method.name() != "errorHook"
    })
}

/// `luajc` makes a class for each function, named after those around it and what it is first assigned to.
fn compiled(method: &Method) -> Role {
    let file = method.file().unwrap_or_default();
    if !matches!(method.name(), "call" | "invoke" | "onInvoke") {
        return Role::Hide;
    }
    let own = method.class().get(file.trim_end_matches(".lua").len()..).unwrap_or_default();
    let name = match own.rsplit_once('$') {
        None => MAIN.to_owned(),
        Some((_, name)) if name.starts_with(|c: char| c.is_ascii_digit()) => format!("<{file}>"),
        Some((_, name)) => name.to_owned(),
    };
    Role::rename(Function::named(&name).file(file))
}
