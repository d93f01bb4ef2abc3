//! Groovy frames. Every name is in the JVM method, so no known stack needs `transform`.

mod exception;
mod names;
#[cfg(test)]
mod properties;

use stackglot_sdk::classfile::{ClassFile, Element};
use stackglot_sdk::{Function, GuestException, Method, Notice, Plugin, Role, Value};

const RUNTIME: [&str; 8] = [
    "groovy.lang.",
    "groovy.ui.GroovyMain",
    "groovyjarjar",
    "org.apache.groovy.internal.",
    "org.apache.groovy.parser.",
    "org.apache.groovy.runtime.",
    "org.apache.groovy.util.",
    "org.codehaus.groovy.",
];
/// Library classes that only pass a call on to a closure.
const ADAPTERS: [&str; 4] = [
    "groovy.util.BuilderSupport",
    "groovy.util.ClosureComparator",
    "groovy.util.Expando",
    "groovy.util.OrderBy",
];
const EXTENSIONS: [&str; 5] = [".groovy", ".gvy", ".gy", ".gsh", ".gradle"];
/// The compiler adds the first to every class. An interface's code has the second.
const MARKS: [&[u8]; 2] =
    [b"$getStaticMetaClass", b"org/codehaus/groovy/vmplugin/v8/IndyInterface"];

#[derive(Default)]
struct Groovy {
    unknown_name: Notice,
}

impl Plugin for Groovy {
    fn classify(&mut self, method: &Method) -> Role {
        if is_dispatch(method) {
            return Role::Hide;
        }
        let Some(file) = method.file().filter(|file| is_groovy(method, file)) else {
            return Role::Keep;
        };
        // The forwarders for default arguments, traits, `super` and private access have no lines.
        if !method.has_lines() || method.is_bridge() {
            return Role::Hide;
        }
        let (class, name) = (method.class(), method.name());
        let feature = spock_feature(method).map(|feature| format!("{class}.{feature}"));
        let function = feature
            .or_else(|| names::function(class, name, method.descriptor(), file))
            .filter(|_| !method.is_synthetic() || names::is_known_synthetic(name));
        if let Some(function) = function {
            return Role::rename(Function::named(&function).file(file));
        }
        self.unknown_name.say(&format!(
            "cannot tell the Groovy name of {class}.{name}, which may be from a compiler that \
                 this plugin does not know; such frames are marked unresolved"
        ));
        Role::NeedsMore
    }

    fn name_exception(&mut self, state: Value) -> Option<GuestException> {
        exception::name(state)
    }
}

stackglot_sdk::plugin!(Groovy);

/// The runtime, and the classes that it generates.
fn is_dispatch(method: &Method) -> bool {
    let is_call_site = |class: &str| class.starts_with("org.codehaus.groovy.runtime.callsite.");
    RUNTIME.iter().any(|prefix| method.class().starts_with(prefix))
        || ADAPTERS.contains(&method.class())
        || method.class().ends_with("_groovyProxy")
        || (method.file().is_none() && method.superclass().is_some_and(is_call_site))
}

/// Spock renames a feature's method, and keeps its name in an annotation.
fn spock_feature(method: &Method) -> Option<String> {
    let bytes = method.name().starts_with("$spock_feature_").then(|| method.class_file())??;
    let file = ClassFile::parse(&bytes)?;
    let declared = file.method(method.name(), method.descriptor())?;
    let metadata =
        file.method_annotation(declared, "Lorg/spockframework/runtime/model/FeatureMetadata;")?;
    let Element::Text(name) = metadata.get("name")? else { return None };
    Some(name.decode().into())
}

fn is_groovy(method: &Method, file: &str) -> bool {
    let is_marked = |class: Vec<u8>| {
        MARKS.iter().any(|mark| class.windows(mark.len()).any(|at| at[0] == mark[0] && at == *mark))
    };
    EXTENSIONS.iter().any(|extension| file.ends_with(extension))
        || (!file.ends_with(".java")
            && (matches!(method.superclass(), Some("groovy.lang.Script" | "groovy.lang.Closure"))
                || method.class_file().is_some_and(is_marked)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use stackglot_sdk::testing::{Harness, HostFrame, State, take_log};

    fn show(stack: &[HostFrame]) -> Vec<String> {
        Harness::<Groovy>::new().show(stack, &State::missing())
    }

    #[test]
    fn another_languages_class_is_left_alone() {
        let frame = HostFrame::new("Rule", "apply").file("rules.txt").line(3);
        let stack =
            [frame.clone().class_file(b"..$getStaticMetaClass.."), frame.class_file(b"....")];
        assert_eq!(show(&stack), ["Rule.apply (rules.txt:3)", "Rule.apply (rules.txt:3) [host]"]);
    }

    #[test]
    fn methods_of_an_unknown_compiler_are_unresolved_with_one_message() {
        let frame = |name| HostFrame::new("Cart", name).file("Cart.groovy").line(3).access(0x1000);
        let shown = show(&[frame("$body$0"), frame("$body$1")]);
        let expected = [0, 1].map(|n| format!("Cart.$body${n} (Cart.groovy:3) [unresolved]"));
        assert_eq!(shown, expected);
        assert_eq!(take_log().len(), 1);
    }
}
