//! BeanShell's frames. It walks a syntax tree, so the JVM's stack has a frame for each node.

#[cfg(test)]
mod properties;
mod variables;

use stackglot_sdk::{Frame, Function, Method, Plugin, Role, Stack, Value, Variable};

// What a frame that needs more stands for.
const METHOD: u32 = 0;
const SCRIPT: u32 = 1;
const CLASS_BODY: u32 = 2;

#[derive(Default)]
struct BeanShell;

impl Plugin for BeanShell {
    fn classify(&mut self, method: &Method) -> Role {
        Role::NeedsMoreTagged(match (method.class(), method.name()) {
            ("bsh.BshMethod", "invokeImpl") => METHOD,
            ("bsh.Interpreter", "eval")
                if method.descriptor().starts_with("(Ljava/io/Reader;Lbsh/NameSpace;") =>
            {
                SCRIPT
            }
            ("bsh.Interpreter", "run") => SCRIPT,
            ("bsh.ClassGeneratorUtil", "initInstance" | "initStatic") => CLASS_BODY,
            _ => return Role::Hide,
        })
    }

    fn transform(&mut self, stack: &Stack, state: Value) {
        let (mut nodes, mut methods) =
            (stack.attached(state, "nodes").peekable(), stack.attached(state, "methods"));
        for (place, frame) in stack.needs_more().enumerate() {
            let own =
                std::iter::from_fn(|| nodes.next_if(|(node, _)| node.index() < frame.index()));
            let own: Vec<_> = own.map(|(_, node)| node).collect();
            let line = state
                .get("thrown")
                .line()
                .filter(|_| place == 0 && !own.is_empty())
                .or_else(|| line(&own));
            match frame.tag() {
                Some(METHOD) => {
                    match methods.next().map(|(_, method)| (method, method.get("name").text())) {
                        Some((method, Some(name))) => frame.show(
                            Function::named(name).file(file(method.get("root").get("file"))),
                            line,
                        ),
                        Some((method, _)) if method.is_null() => frame.hide(),
                        _ => frame.unresolved(),
                    }
                }
                Some(SCRIPT) => show_script(
                    frame,
                    stack.attached(state, "scripts").find(|(it, _)| it.index() == frame.index()),
                    line,
                ),
                // Nothing on the stack says which file the class is in.
                _ => frame.show(Function::named("<init>"), None),
            }
        }
    }

    fn variables(&mut self, stack: &Stack, state: Value) -> Vec<Variable> {
        variables::of(stack, state)
    }
}

stackglot_sdk::plugin!(BeanShell);

/// The interactive loop has no file.
fn show_script(frame: Frame, source: Option<(Frame, Value)>, line: Option<u32>) {
    match source.map(|(_, source)| (source, file(source))) {
        Some((source, None)) if source.is_missing() => frame.unresolved(),
        source => {
            frame.show(Function::named("<script>").file(source.and_then(|(_, file)| file)), line)
        }
    }
}

/// The source of `eval` is named by its own text.
fn file(source: Value<'_>) -> Option<&str> {
    source
        .text()
        .map(|name| if name.starts_with("inline evaluation of:") { "<eval>" } else { name })
}

/// That of the innermost node. If the JIT has dropped that, a node around it tells only if it has one line.
fn line(nodes: &[Value]) -> Option<u32> {
    let (place, node) =
        nodes.iter().filter(|it| !it.is_null()).enumerate().find(|(_, it)| !it.is_missing())?;
    node.get("first").line().filter(|_| place == 0 || node.get("first") == node.get("last"))
}
