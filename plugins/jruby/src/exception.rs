//! Ruby exceptions: their class, ancestors, message and causes.

use crate::modules::{ModuleName, defines};
use crate::name_error;
use stackglot_sdk::{GuestException, Value};

/// Modules whose `to_s` gives the stored message. `did_you_mean` adds hints, which are left out.
const PLAIN_MESSAGES: [&str; 4] =
    ["Exception", "NameError", "SignalException", "DidYouMean::Correctable"];

/// It overrides `to_s` in Java alone, and stores a format in place of the message.
const UNCAUGHT_THROW: &str = "UncaughtThrowError";

const LAZY_MESSAGE: &str = "org.jruby.RubyNameError$RubyNameErrorMessage";

/// Names an exception from what the manifest's plan has read.
pub(crate) fn name(state: Value) -> Option<GuestException> {
    let mut exception = describe(state)?;
    for cause in state.get("causes").items() {
        let java = cause.get("java");
        if let Some(class) = java.get("class").text() {
            return Some(exception.cause(class, java.get("text").text()));
        }
        // The chain ends at `nil`.
        let Some(cause) = describe(cause) else { break };
        exception.causes.push((cause.class, cause.message));
    }
    Some(exception)
}

fn describe(error: Value) -> Option<GuestException> {
    let mut names: Vec<ModuleName> = Vec::new();
    let mut has_own_message = false;
    for ancestor in error.get("ancestors").items() {
        let name = ModuleName::read(ancestor.get("names"))?;
        // What libraries mix into Object says nothing about an error, and `JSON::*` would match it.
        if name.text == "Object" {
            break;
        }
        let methods = ancestor.get("methods");
        has_own_message |= name.text == UNCAUGHT_THROW;
        has_own_message |= !PLAIN_MESSAGES.contains(&&*name.text)
            && (methods.is_cut() || defines(methods, "message") || defines(methods, "to_s"));
        names.push(name);
    }
    if !names.iter().any(|name| name.text == "Exception") {
        return None;
    }

    // A singleton class has been read as the class that it stands in front of.
    let class = names.remove(0);
    let is_name_error = names.iter().chain([&class]).any(|name| name.text == "NameError");
    let message = match error.get("message_class").text() {
        _ if has_own_message => None,
        None | Some("org.jruby.RubyNil") => (!class.anonymous).then(|| class.text.clone()),
        Some(LAZY_MESSAGE) => name_error::message(error.get("parts")).or_else(|| built(error)),
        Some(_) if is_name_error => built(error),
        // A cause that an extension has raised does not know its throwable.
        Some(_) => error.get("text").text().map(str::to_owned).or_else(|| built(error)),
    };
    let ancestors = names.into_iter().filter_map(ModuleName::exact).filter(|n| *n != class.text);
    Some(GuestException::new(&class.text).ancestors(ancestors).message(message.as_deref()))
}

/// A `NameError` that has been asked for its message keeps the answer in place of the parts.
fn built(error: Value) -> Option<String> {
    error.get("built").bytes().map(|bytes| String::from_utf8_lossy(bytes).into())
}

#[cfg(test)]
mod tests {
    use crate::JRuby;
    use crate::modules::tests::{nesting, table};
    use stackglot_sdk::GuestException;
    use stackglot_sdk::testing::{Harness, State, take_log};

    type Fields = Vec<(&'static str, State)>;

    /// An exception whose own ancestors have these methods.
    fn error(own: &[(&str, &[&str])], message: Option<&str>) -> Fields {
        let core: [(&str, &[&str]); 3] =
            [("Exception", &["to_s", "message"]), ("Object", &[]), ("JSON::Mixin", &["to_s"])];
        let ancestors = own.iter().chain(&core).map(|(name, methods)| {
            State::record([("names", nesting(name)), ("methods", table(methods))])
        });
        let class = if message.is_some() { "org.jruby.RubyString" } else { "org.jruby.RubyNil" };
        vec![
            ("ancestors", State::list(ancestors)),
            ("message_class", class.into()),
            ("text", message.map_or(State::null(), State::from)),
        ]
    }

    /// The first is the exception, and the rest are its causes.
    fn name(errors: impl IntoIterator<Item = Fields>) -> Option<GuestException> {
        let mut errors = errors.into_iter();
        let mut fields = errors.next().unwrap();
        fields.push(("causes", State::list(errors.map(State::record))));
        Harness::<JRuby>::new().name_exception(&State::record(fields))
    }

    #[test]
    fn ancestors_have_modules_and_stop_before_object() {
        let own: [(&str, &[&str]); 4] =
            [("Shop::Error", &[]), ("Retry", &["again?"]), ("Shop::Error", &[]), ("?", &[])];
        let expected = GuestException::new("Shop::Error")
            .ancestors(["Retry", "Exception"])
            .message("sold out");
        assert_eq!(name([error(&own, Some("sold out"))]), Some(expected));
    }

    #[test]
    fn a_message_that_ruby_code_computes_is_absent() {
        for method in ["message", "to_s"] {
            let error = error(&[("Child", &[]), ("Parent", &[method])], Some("sold out"));
            assert_eq!(name([error]).unwrap().message, None);
        }
    }

    #[test]
    fn the_default_message_is_the_name_of_the_class() {
        assert_eq!(
            name([error(&[("Shop::Error", &[])], None)]).unwrap().message.unwrap(),
            "Shop::Error"
        );
        assert_eq!(name([error(&[("?", &[])], None)]).unwrap().message, None);
    }

    #[test]
    fn a_cause_can_be_a_java_exception() {
        let closed =
            State::record([("class", "java.io.IOException".into()), ("text", "closed".into())]);
        let java = vec![("java", closed)];
        let named =
            name([error(&[], None), error(&[("IOError", &[])], Some("lost")), java]).unwrap();
        let causes: Vec<_> = named.causes.iter().map(|(c, m)| (&**c, m.as_deref())).collect();
        assert_eq!(causes, [("IOError", Some("lost")), ("java.io.IOException", Some("closed"))]);
    }

    #[test]
    fn unknown_fields_leave_the_java_name() {
        assert_eq!(name([vec![("ancestors", State::missing())]]), None);
        assert_eq!(take_log().len(), 1);
    }
}
