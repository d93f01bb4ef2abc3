//! Ruby frames and exceptions, on JRuby.
//!
//! Compiled Ruby and built-in methods are named from the JVM method alone, so only a stack with
//! interpreted frames needs `transform`.

mod annotations;
mod backtrace;
mod builtins;
mod compiled;
mod exception;
mod inspect;
mod interpreted;
mod modules;
mod name_error;
mod owner;
#[cfg(test)]
mod properties;
mod scope;
mod variables;

use builtins::Builtins;
use interpreted::Interpreter;
use stackglot_sdk::{GuestException, Method, Notice, Plugin, Role, Stack, Value, Variable};

/// Packages in which whatever is not a Ruby frame is plumbing.
const RUNTIME_PACKAGES: [&str; 4] = ["org.jruby.", "rubyobj.", "json.ext.", "com.headius."];

#[derive(Default)]
struct JRuby {
    builtins: Builtins,
    interpreter: Interpreter,
    unknown_method: Notice,
    unknown_exception: Notice,
}

impl Plugin for JRuby {
    fn classify(&mut self, method: &Method) -> Role {
        let class = method.class();
        let role = compiled::role(method)
            .or_else(|| interpreted::role(method))
            .or_else(|| self.builtins.role(method));
        if let Some(role) = role {
            return role;
        }
        if RUNTIME_PACKAGES.iter().any(|package| class.starts_with(package))
            || class.contains("$INVOKER$")
        {
            return Role::Hide;
        }
        if method.file().is_some_and(|file| file.ends_with(".rb")) {
            self.unknown_method.say(
                "this JRuby names compiled methods in an unknown way, so they show as Java \
                 frames; look for a newer plugin",
            );
        }
        Role::Keep
    }

    fn transform(&mut self, stack: &Stack, state: Value) {
        match stack
            .frames()
            .next()
            .filter(|_| state.get("runtimes").is_missing() && !state.get("given").is_missing())
        {
            Some(frame) => _ = backtrace::show(frame, state.get("given")),
            None => self.interpreter.resolve(stack, state),
        }
    }

    fn variables(&mut self, stack: &Stack, state: Value) -> Vec<Variable> {
        variables::of(stack, &self.interpreter.calls(stack, state.get("runtimes")), state)
    }

    fn name_class(&mut self, state: Value) -> Vec<String> {
        modules::class_names(state.get("ancestors"))
    }

    fn name_exception(&mut self, state: Value) -> Option<GuestException> {
        let named = exception::name(state);
        if named.is_none() {
            self.unknown_exception.say(
                "cannot read the class of a Ruby exception, so it keeps its Java name; if this \
                 JRuby is new, look for a newer plugin",
            );
        }
        named
    }
}

stackglot_sdk::plugin!(JRuby);

#[cfg(test)]
mod tests {
    use super::*;
    use stackglot_sdk::testing::{Harness, HostFrame, State, take_log};

    #[test]
    fn plumbing_is_hidden_and_other_java_code_is_kept() {
        let stack = [
            HostFrame::new("acme.Widget", "paint").superclass("org.jruby.RubyObject"),
            HostFrame::new("acme.Widget$INVOKER$i$0$0$paint", "call"),
            HostFrame::new("org.jruby.runtime.callsite.CachingCallSite", "call"),
            HostFrame::new("java.lang.Thread", "run"),
        ];
        let shown = Harness::<JRuby>::new().show(&stack, &State::missing());
        assert_eq!(shown, ["acme.Widget.paint [host]", "java.lang.Thread.run [host]"]);
    }

    #[test]
    fn unknown_compiled_names_stay_and_are_reported_once() {
        let stack = ["def~pay~1", "RUBY$lambda$pay$2"]
            .map(|name| HostFrame::new("shop", name).file("shop.rb"));
        let shown = Harness::<JRuby>::new().show(&stack, &State::missing());
        assert_eq!(
            shown,
            ["shop.def~pay~1 (shop.rb) [host]", "shop.RUBY$lambda$pay$2 (shop.rb) [host]"]
        );
        assert_eq!(take_log().len(), 1);
    }
}
