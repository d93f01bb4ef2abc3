//! Kotlin frames. A method that has inlined nothing is one function, and needs no `transform`.

mod body;
mod class;
mod coroutines;
mod inlining;
mod library;
mod names;
mod plumbing;
#[cfg(test)]
mod properties;
mod routes;
mod suspension;

use body::Call;
use library::Library;
use plumbing::Substance;
use stackglot_sdk::{Frame, Function, FunctionId, Method, Plugin, Role, Stack, Value};

#[derive(Default)]
struct Kotlin {
    library: Library,
}

/// A frame that is ready to show; `None` stands for unresolved ones.
type Shown = Option<(FunctionId, Option<u32>)>;

impl Plugin for Kotlin {
    fn classify(&mut self, method: &Method) -> Role {
        let is_runtime = plumbing::is_runtime(method.class());
        match method.file() {
            // The JVM hides the classes that it makes for lambdas, and a native method has no code.
            _ if method.class().contains('/') || method.is_native() => return Role::Keep,
            Some(file) if file.ends_with(".java") => {
                return if is_runtime { Role::Hide } else { Role::Keep };
            }
            _ => {}
        }
        let has_source = method.file().is_some_and(|f| f.ends_with(".kt") || f.ends_with(".kts"));
        match self.library.learn(method) {
            Err(library::Gap::UnknownVersion) => Role::Keep,
            _ if coroutines::is_resumption(method)
                || coroutines::is_timer(method)
                || coroutines::is_end_of_stage(method) =>
            {
                Role::NeedsMore
            }
            _ if is_runtime => Role::Hide,
            Ok(body) if !has_source && !body.is_kotlin => Role::Keep,
            Ok(body) if body.depends_on_site() => Role::NeedsMore,
            Ok(body) if body.substance == Substance::Nothing => Role::Hide,
            Ok(body) => Role::rename(Function::named(&body.function).file(method.file())),
            // Any of its lines could be an inlined one.
            Err(_) if has_source => Role::NeedsMore,
            Err(_) => Role::Keep,
        }
    }

    fn transform(&mut self, stack: &Stack, state: Value) {
        self.library.start_capture();
        let mut resumed = state.get("resumed").items();
        for frame in stack.needs_more() {
            if coroutines::is_resumption(&frame.method()) {
                coroutines::show_callers(&mut self.library, frame, resumed.next());
            } else if let Some(shown) = self.library.site(frame) {
                show(frame, &shown);
                if coroutines::is_timer(&frame.method()) {
                    coroutines::show_timed_out(&mut self.library, frame, state.get("timed_out"));
                } else if coroutines::is_end_of_stage(&frame.method()) {
                    coroutines::show_pipeline(
                        &mut self.library,
                        frame,
                        stack.attached(state, "pipelines"),
                    );
                }
            }
        }
    }
}

stackglot_sdk::plugin!(Kotlin);

fn prepare(calls: &[Call], is_suspended: bool) -> impl Iterator<Item = Shown> {
    calls.iter().map(move |call| {
        let Call::Known { function, file, line } = call else { return None };
        let function = Function::named(function).file(Some(&**file).filter(|f| !f.is_empty()));
        Some((if is_suspended { function.asynchronous() } else { function }.id(), *line))
    })
}

fn show(frame: Frame, shown: &[Shown]) {
    if shown.is_empty() {
        frame.hide();
    }
    for shown in shown {
        match *shown {
            Some((function, line)) => frame.show(function, line),
            None => frame.unresolved(),
        }
    }
}
