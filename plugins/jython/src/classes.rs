//! Python classes and their ancestors.

use stackglot_sdk::Value;

/// Modules that Python's users leave out of a class's name.
const UNSPOKEN_MODULES: [&str; 3] = ["exceptions", "__builtin__", "__main__"];

#[derive(Clone, Copy)]
pub(crate) struct Class<'a> {
    pub(crate) name: &'a str,
    module: Option<&'a str>,
    is_builtin: bool,
    pub(crate) is_java: bool,
    dictionary: Value<'a>,
}

/// A class and then its ancestors, in the order in which Python looks up a method. `None` if it is
/// no class.
pub(crate) fn lineage(class: Value<'_>) -> Option<Vec<Class<'_>>> {
    let mut classes: Vec<Value> = class.get("mro").items().collect();
    if classes.is_empty() {
        let line = class.get("line").items();
        let others = line.clone().flat_map(|class| class.get("others").items());
        classes = line.chain(others.flat_map(|other| other.get("line").items())).collect();
    }
    classes.into_iter().map(Class::read).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
}

/// Each class goes by its name with and without its module.
pub(crate) fn other_names(classes: &[Class], shown: &str) -> Vec<String> {
    let mut names = Vec::new();
    for class in classes.iter().filter(|class| !class.is_java && class.name != "object") {
        for name in [class.name.to_owned(), class.full_name()] {
            if name != shown && !names.contains(&name) {
                names.push(name);
            }
        }
    }
    names
}

impl<'a> Class<'a> {
    fn read(class: Value<'a>) -> Option<Self> {
        let (name, dictionary) = (class.get("name").text()?, class.get("dict"));
        let is_builtin = class.get("builtin").bool() == Some(true);
        let is_java = class.get("kind").text() == Some("org.python.core.PyJavaType");
        let own_module = look_up(dictionary, "__module__").and_then(Value::text);
        // These carry their module in their name.
        let (module, name) = match name.rsplit_once('.') {
            Some((module, name)) if is_builtin || is_java => (Some(module), name),
            // Jython gives `zipimport.ZipImportError` both a module and a dotted name.
            Some((module, name)) if own_module == Some(module) => (own_module, name),
            _ => (own_module, name),
        };
        Some(Self { name, module, is_builtin, is_java, dictionary })
    }

    /// `KeyError` or `shop.SoldOut`.
    pub(crate) fn shown_name(&self) -> String {
        match self.module {
            Some(module) if UNSPOKEN_MODULES.contains(&module) => self.name.to_owned(),
            _ => self.full_name(),
        }
    }

    /// `exceptions.KeyError` or `shop.SoldOut`.
    pub(crate) fn full_name(&self) -> String {
        self.module.map_or_else(|| self.name.to_owned(), |module| [module, self.name].join("."))
    }

    pub(crate) fn is(&self, other: &Class) -> bool {
        (self.module, self.name) == (other.module, other.name)
    }

    /// Its name, if it is one of Python's own exception classes.
    pub(crate) fn standard_name(&self) -> Option<&'a str> {
        (self.is_builtin && self.module == Some("exceptions")).then_some(self.name)
    }

    /// Whether a program's own class has, or may have, any of these attributes.
    pub(crate) fn overrides(&self, names: &[&str]) -> bool {
        let is_whole = !self.dictionary.is_missing() && !self.dictionary.is_cut();
        let defines = |name: &&str| look_up(self.dictionary, name).is_some();
        !self.is_builtin && (!is_whole || names.iter().any(defines))
    }
}

/// The text of an entry, which is a missing value if the entry is no string.
fn look_up<'a>(dictionary: Value<'a>, key: &str) -> Option<Value<'a>> {
    let mut entries = dictionary.items().flat_map(|slot| slot.get("bucket").items());
    entries.find(|entry| entry.get("key").text() == Some(key)).map(|entry| entry.get("text"))
}
