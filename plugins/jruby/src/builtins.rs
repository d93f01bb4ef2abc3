//! Ruby methods that are written in Java, such as `each`.

use crate::annotations::{self, Binding};
use stackglot_sdk::{Function, Location, Method, Rename, Role};
use std::collections::BTreeMap;

/// Classes that annotate methods which their subclasses implement, and those subclasses.
const FAMILIES: [(&str, &[&str]); 4] = [
    ("AbstractRubyMethod", &["RubyMethod", "RubyUnboundMethod"]),
    (
        "RubyArray",
        &[
            "RubyArrayNative",
            "specialized.RubyArrayOneObject",
            "specialized.RubyArrayTwoObject",
            "util.collections.StringArraySet",
        ],
    ),
    ("RubyHash", &["RubyHashLinkedBuckets"]),
    ("RubyInteger", &["RubyBignum", "RubyFixnum"]),
];

/// Those methods, as family, Java name and Ruby name, since a plugin cannot read a superclass's
/// file. `tests/programs/inherited.rb` prints the lines for one version of JRuby.
const INHERITED: &str = include_str!("inherited.txt");

/// Parts of JRuby that have no built-in methods, and so are not worth a class file.
const PLUMBING: [&str; 10] = [
    "ast.",
    "embed.",
    "exceptions.",
    "gen.",
    "internal.",
    "ir.",
    "java.invokers.",
    "parser.",
    "runtime.",
    "util.",
];

/// The most classes to remember.
const MAX_CLASSES: usize = 512;

/// Names built-in methods, reading each class file once.
#[derive(Default)]
pub(crate) struct Builtins {
    by_class: BTreeMap<String, Vec<Binding>>,
}

impl Builtins {
    /// The role of a method that a Ruby backtrace would list, or would leave out on purpose.
    pub(crate) fn role(&mut self, method: &Method) -> Option<Role> {
        let bindings = self.bindings(method);
        // As in JRuby, an overload shares the name: compiled code calls some of them directly.
        let overloads = || bindings.iter().filter(|binding| binding.java_name == method.name());
        let own = overloads().find(|binding| binding.descriptor == method.descriptor());
        let family = family(method.class());
        let name = match own.or_else(|| overloads().next()) {
            Some(binding) if binding.omitted => return Some(Role::Hide),
            Some(binding) => &binding.ruby_name,
            None => inherited(family?.0, method.name())?,
        };

        let mut rename = Rename::to(Function::named(name).builtin()).location(Location::Caller);
        let synonyms = bindings.iter().filter(|binding| binding.ruby_name == name);
        for java_name in synonyms.map(|binding| &*binding.java_name).chain([method.name()]) {
            rename = rename.forwards_to(method.class(), java_name);
        }
        for relative in family.iter().flat_map(|(base, subclasses)| subclasses.iter().chain([base]))
        {
            rename = rename.forwards_to(&["org.jruby.", relative].concat(), method.name());
        }
        Some(rename.into())
    }

    fn bindings(&mut self, method: &Method) -> &[Binding] {
        if !may_be_bound(method) {
            return &[];
        }
        if !self.by_class.contains_key(method.class()) {
            // A class file that is not to be had now may be there for the next method.
            let Some(class_file) = method.class_file() else { return &[] };
            if self.by_class.len() >= MAX_CLASSES {
                self.by_class.clear();
            }
            let bindings = annotations::bindings(&class_file).unwrap_or_default();
            self.by_class.insert(method.class().to_owned(), bindings);
        }
        &self.by_class[method.class()]
    }
}

fn may_be_bound(method: &Method) -> bool {
    let is_plumbing = |class: &str| {
        matches!(class, "Ruby" | "Main" | "main.Main")
            || PLUMBING.iter().any(|package| class.starts_with(package))
    };
    method.descriptor().contains("Lorg/jruby/")
        && method.file().is_some()
        && !method.is_synthetic()
        && !method.name().starts_with('<')
        && !method.class().contains("$INVOKER$")
        && !method.class().strip_prefix("org.jruby.").is_some_and(is_plumbing)
}

fn family(class: &str) -> Option<(&'static str, &'static [&'static str])> {
    let class = class.strip_prefix("org.jruby.")?;
    FAMILIES.into_iter().find(|(base, subclasses)| *base == class || subclasses.contains(&class))
}

fn inherited(family: &str, java_name: &str) -> Option<&'static str> {
    let key = [family, " ", java_name, " "].concat();
    INHERITED.lines().find_map(|line| line.strip_prefix(&key))
}

#[cfg(test)]
mod tests {
    use crate::JRuby;
    use crate::annotations::tests::class_file;
    use stackglot_sdk::testing::{Harness, HostFrame, State};

    const ONE: &str = "(Lorg/jruby/runtime/ThreadContext;)V";
    const TWO: &str = "(Lorg/jruby/runtime/ThreadContext;J)V";

    fn show(class: &str, methods: &[(&str, &str)]) -> Vec<String> {
        let file = class_file(&[
            ("op_aref", ONE, &["[]", "slice"], false),
            ("each", ONE, &[], false),
            ("raise", ONE, &["raise", "fail"], true),
        ]);
        let java = methods.iter().map(|(name, descriptor)| {
            HostFrame::new(class, name).descriptor(descriptor).file("A.java").class_file(&file)
        });
        let ruby = HostFrame::new("shop", "RUBY$script").file("shop.rb").line(7);
        let stack: Vec<_> = java.chain([ruby]).collect();
        let mut shown = Harness::<JRuby>::new().show(&stack, &State::missing());
        shown.pop();
        shown
    }

    #[test]
    fn a_builtin_has_its_ruby_name_and_its_callers_place() {
        let shown =
            show("org.jruby.RubyString", &[("op_aref", ONE), ("helper", ONE), ("each", ONE)]);
        assert_eq!(shown, ["[] (shop.rb:7) [builtin]", "each (shop.rb:7) [builtin]"]);
    }

    #[test]
    fn overloads_that_call_each_other_are_one_frame() {
        let shown = show("acme.Widget", &[("op_aref", TWO), ("op_aref", ONE)]);
        assert_eq!(shown, ["[] (shop.rb:7) [builtin]"]);
    }

    #[test]
    fn what_backtraces_omit_is_hidden() {
        assert_eq!(show("acme.Widget", &[("raise", ONE)]), [""; 0]);
    }

    #[test]
    fn a_subclass_takes_the_name_that_its_superclass_gives() {
        assert_eq!(show("org.jruby.RubyFixnum", &[("op_div", ONE)]), ["/ (shop.rb:7) [builtin]"]);
    }
}
