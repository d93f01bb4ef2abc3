//! Ruby classes and modules, as the read plan copies them.

use crate::scope::identifier;
use stackglot_sdk::Value;

/// The name of a module, and whether Ruby would print the same.
pub(crate) struct ModuleName {
    pub(crate) text: String,
    /// Some part has no name. Ruby prints an address there, which differs in each run.
    pub(crate) anonymous: bool,
}

impl ModuleName {
    /// From a list of a module and those that enclose it.
    pub(crate) fn read(nesting: Value) -> Option<Self> {
        let mut name = Self { text: String::new(), anonymous: false };
        for (depth, module) in nesting.items().enumerate() {
            let base = module.get("name");
            let is_top = base.text() == Some("Object") && nesting.items().nth(depth + 1).is_none();
            if depth > 0 && is_top {
                return Some(name);
            }
            if depth > 0 {
                name.text.insert_str(0, "::");
            }
            if base.is_null() {
                let is_module = module.get("kind").text()? == "org.jruby.RubyModule";
                name.text.insert_str(0, if is_module { "#<Module>" } else { "#<Class>" });
                return Some(Self { anonymous: true, ..name });
            }
            name.text.insert_str(0, &identifier(base.text()?));
        }
        (!name.text.is_empty() && !nesting.is_cut()).then_some(name)
    }

    /// The name, if it is the one that Ruby prints.
    pub(crate) fn exact(self) -> Option<String> {
        (!self.anonymous).then_some(self.text)
    }
}

/// A class's name, and then those of its modules and superclasses below `Object`.
pub(crate) fn class_names(ancestors: Value) -> Vec<String> {
    let mut all = ancestors.items().map_while(|ancestor| ModuleName::read(ancestor.get("names")));
    let Some(class) = all.next() else { return Vec::new() };
    let is_object = class.text == "Object";
    let others =
        all.take_while(|name| !is_object && name.text != "Object").filter_map(ModuleName::exact);
    [class.text].into_iter().chain(others).collect()
}

/// Whether a copy of a method table has this method.
pub(crate) fn defines(table: Value, method: &str) -> bool {
    let mut entries = table.items().flat_map(|slot| slot.get("bucket").items());
    entries.any(|entry| entry.get("name").text() == Some(method))
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use stackglot_sdk::testing::State;

    /// What the plan copies for a name such as `Shop::Error`, in which `?` is an anonymous class.
    pub(crate) fn nesting(name: &str) -> State {
        let top = (name != "Object").then_some("Object");
        State::list(name.rsplit("::").chain(top).map(|base| {
            let base = if base == "?" { State::null() } else { base.into() };
            State::record([("name", base), ("kind", "org.jruby.RubyClass".into())])
        }))
    }

    /// What the plan copies of a method table.
    pub(crate) fn table(methods: &[&str]) -> State {
        let bucket =
            State::list(methods.iter().map(|&name| State::record([("name", name.into())])));
        State::list([State::null(), State::record([("bucket", bucket)])])
    }

    #[test]
    fn names_are_nested_up_to_the_top_level() {
        for name in ["Object", "Error", "Shop::Cart::Error", "Shop::Object::Error"] {
            assert_eq!(ModuleName::read(nesting(name).value()).unwrap().exact().unwrap(), name);
        }
    }

    #[test]
    fn an_anonymous_part_has_no_address() {
        let name = ModuleName::read(nesting("?::Error").value()).unwrap();
        assert_eq!((&*name.text, name.anonymous), ("#<Class>::Error", true));
    }
}
