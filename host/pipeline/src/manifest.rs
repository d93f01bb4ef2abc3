//! What a plugin declares about itself. The host reads it without compiling or running anything.

use serde::{Deserialize, Serialize};
use stackglot_policy::Patterns;
use stackglot_stack::Method;
use stackglot_stack::plan::{self, Path, Plan, Start};

/// The largest manifest, in bytes.
pub const MAX_SIZE: usize = 64 << 10;

/// A plugin's `plugin.toml`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    /// The name that policy files use.
    pub name: String,
    /// One line for `plugin list`.
    #[serde(default)]
    pub description: String,
    /// The `lang` of its frames. A plugin that owns frames has one.
    pub language: Option<String>,
    /// Exact names of classes. The plugin sleeps until one is loaded; with none, it never sleeps.
    #[serde(default)]
    pub wakes: Vec<String>,
    /// The frames that it may change.
    #[serde(default)]
    pub owns: Owns,
    /// The heap state that `transform` receives.
    #[serde(default)]
    pub read: Plan,
    /// The JVM classes that carry guest exceptions.
    #[serde(default)]
    pub exceptions: Vec<GuestExceptions>,
    /// Exact names of owned throwables that the runtime uses for control flow. They, and their
    /// subclasses, are captured only by a policy that names them.
    #[serde(default)]
    pub internal_throwables: Vec<String>,
    /// Whether it reads class files.
    #[serde(default)]
    pub class_files: bool,
    /// Present if policies can name it in `decide`.
    pub decider: Option<DeciderNeeds>,
}

/// Globs. A method is owned if any one of them matches.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Owns {
    /// On the declaring class.
    pub classes: Globs,
    /// On that class's direct superclass.
    pub superclasses: Globs,
    /// On the method's own name.
    pub methods: Globs,
    /// On the class's source file.
    pub files: Globs,
}

/// A family of guest exceptions that one JVM class, with its subclasses, carries.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GuestExceptions {
    /// The exact name of an owned class.
    pub class: String,
    /// The instance method of that class at whose return the exception is complete. It must return
    /// once for each exception. `<init>` means the constructors that call `super`.
    pub complete: String,
    /// From the throwable to the object that stands for its guest class. Native code remembers which
    /// policies match each such object. Without it, the JVM class alone decides the guest class.
    pub kind: Option<Path>,
    /// Read when the exception is complete. Reads start at the throwable, and `name-exception`
    /// receives the fields of all three plans in one record.
    #[serde(default)]
    pub read: Plan,
    /// Read for the first exception of each kind, and remembered.
    #[serde(default)]
    pub read_once: Plan,
    /// Read a moment later, on an agent thread, for what a runtime sets with no method to hook.
    /// Its fields are absent if the throwable has been collected by then.
    #[serde(default)]
    pub read_later: Plan,
}

/// What a decider needs beyond the event's cheap facts.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DeciderNeeds {
    /// Events carry their site, and leases and weights are kept for each site.
    pub per_site: bool,
    /// It reads exception messages.
    pub messages: bool,
}

/// Globs, as in a policy file. An empty list matches nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Globs {
    patterns: Vec<String>,
    compiled: Option<Patterns>,
}

impl Globs {
    /// The patterns as they were written.
    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    fn matches(&self, text: &str) -> bool {
        self.compiled.as_ref().is_some_and(|patterns| patterns.accepts([text]))
    }
}

impl TryFrom<Vec<String>> for Globs {
    type Error = String;

    fn try_from(patterns: Vec<String>) -> Result<Self, String> {
        let compiled = (!patterns.is_empty()).then(|| Patterns::new(patterns.clone()));
        Ok(Self { patterns, compiled: compiled.transpose()? })
    }
}

impl From<Globs> for Vec<String> {
    fn from(globs: Globs) -> Self {
        globs.patterns
    }
}

impl Owns {
    /// Whether frames of `method` are the plugin's to change.
    pub fn method(&self, method: &Method) -> bool {
        self.classes.matches(&method.class)
            || method.superclass.as_ref().is_some_and(|name| self.superclasses.matches(name))
            || self.methods.matches(&method.name)
            || method.file.as_ref().is_some_and(|file| self.files.matches(file))
    }

    /// Whether it owns nothing.
    pub fn is_empty(&self) -> bool {
        let all = [&self.classes, &self.superclasses, &self.methods, &self.files];
        all.iter().all(|globs| globs.patterns.is_empty())
    }
}

impl Manifest {
    /// Parses and checks a manifest.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MAX_SIZE {
            return Err(format!("it is larger than {} KiB", MAX_SIZE >> 10));
        }
        let manifest: Self = toml::from_str(text).map_err(|error| error.to_string())?;
        manifest.validate()?;
        Ok(manifest)
    }

    /// Whether it needs the `heap` grant.
    pub fn reads_heap(&self) -> bool {
        !self.read.is_empty() || !self.exceptions.is_empty()
    }

    fn validate(&self) -> Result<(), String> {
        for word in std::iter::once(&self.name).chain(&self.language) {
            let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c);
            if word.is_empty() || word.len() > 64 || !word.chars().all(plain) {
                return Err(format!("{word:.64?} must be 1 to 64 of `a-z`, `0-9`, `-` and `_`"));
            }
        }
        if !self.owns.is_empty() && self.language.is_none() {
            return Err("a plugin that owns frames needs a `language`".to_owned());
        }
        plan::validate(&self.read, Start::OwnRoot)?;
        for family in &self.exceptions {
            for plan in [&family.read, &family.read_once, &family.read_later] {
                plan::validate(plan, Start::Object)?;
            }
        }
        let guest_classes = self.exceptions.iter().map(|family| &family.class);
        for class in guest_classes.chain(&self.internal_throwables) {
            if ["java.", "jdk.", "sun."].iter().any(|package| class.starts_with(package)) {
                return Err(format!("{class:?} belongs to the JDK, not to a guest runtime"));
            }
            if !self.owns.classes.matches(class) {
                return Err(format!("the throwable {class:?} is not among `owns.classes`"));
            }
        }
        Ok(())
    }
}
