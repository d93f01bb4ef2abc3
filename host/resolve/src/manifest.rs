//! What a plugin declares about itself. The host reads it without compiling or running anything.

use crate::guest::is_optional;
use crate::ignore::Ignore;
use serde::{Deserialize, Serialize};
use stackglot_model::{Method, Patterns, PrintedForm, is_of_the_jdk};
use stackglot_plan::{DEFAULT_TEXT, Heap, Parts, Path, Plan, Read, Start, find};
use std::collections::BTreeMap;

/// The largest manifest, in bytes.
pub const MAX_MANIFEST_SIZE: usize = 64 << 10;

/// The most paths in `kind`.
const MAX_PATHS: usize = 3;

/// What `[[ignore]]` has replaced.
#[cfg(feature = "files")]
const FOLDED_KEYS: [&str; 8] = [
    "internal_throwables",
    "internal_within",
    "internal",
    "not_from",
    "not_from_caller",
    "only_if",
    "once_per",
    "repeats",
];

/// A plugin's `plugin.toml`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
    /// Globs on a function's name or file, and on `CLASS.METHOD`: the language's own library and runtime.
    #[serde(default, skip_serializing_if = "Globs::is_empty")]
    pub library: Globs,
    /// Globs on a function's name or file: the packages that a program has installed.
    #[serde(default, skip_serializing_if = "Globs::is_empty")]
    pub dependencies: Globs,
    /// Whether its functions are methods of ordinary classes, and so the user's own if their classes are.
    #[serde(default)]
    pub jvm_classes: bool,
    /// Globs on a JVM thread's name, each with `{}` where the guest's own name for the thread is.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub thread_names: Vec<String>,
    /// Reads that others `use`. Each has been written out in its place once the manifest is parsed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub parts: BTreeMap<String, Read>,
    /// The heap state that `transform` receives.
    #[serde(default)]
    pub read: Plan,
    /// More of it, which tells functions' classes. It is left out where the application waits for the frames.
    #[serde(default, skip_serializing_if = "Plan::is_empty")]
    pub owners: Plan,
    /// Globs on a class. With any, `owners` is read only for a stack that has a frame of such a one.
    #[serde(default, skip_serializing_if = "Globs::is_empty")]
    pub owners_with: Globs,
    /// Each text that this gives is a label of the thread's records, under its field's name.
    #[serde(default, skip_serializing_if = "Plan::is_empty")]
    pub labels: Plan,
    /// By language: how that prints an exception with its stack.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub printed: BTreeMap<String, PrintedForm>,
    /// What `read-static` copies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub static_field: Option<StaticField>,
    /// The JVM classes whose objects have guest classes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<GuestObjects>,
    /// By the `CLASS.METHOD` of an owned method that waits for a JDK lock: the names of the guest's lock.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub locks: BTreeMap<String, Vec<String>>,
    /// The heap state that `variables` receives beside that.
    #[serde(default, skip_serializing_if = "Plan::is_empty")]
    pub variables: Plan,
    /// Whether the JVM's variables of the frames that it changes are the guest's own.
    #[serde(default)]
    pub jvm_variables: bool,
    /// Globs on the names of those that are its compiler's own.
    #[serde(default, skip_serializing_if = "Globs::is_empty")]
    pub hidden_variables: Globs,
    /// Whether its compiler sets a variable to null after the last use.
    #[serde(default)]
    pub clears_variables: bool,
    /// The JVM classes that carry guest exceptions.
    #[serde(default)]
    pub exceptions: Vec<GuestExceptions>,
    /// By the exact name of an owned throwable: the path from it to a map of values that go with it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub exception_data: BTreeMap<String, Path>,
    /// The throwables that are no events.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<Ignore>,
    /// Globs on `CLASS.METHOD`: the methods of `library` that read a Java trace in order to report it.
    #[serde(default, skip_serializing_if = "Globs::is_empty")]
    pub reporters: Globs,
    /// Globs on `CLASS.METHOD`. An exception that is reported below one of them has ended the program.
    #[serde(default, skip_serializing_if = "Globs::is_empty")]
    pub ends_program: Globs,
    /// The methods by which the runtime reports an exception without reading its Java trace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reports: Vec<Report>,
    /// `CLASS.METHOD` of an owned instance method. Its receiver is a guest exception, and one of `objects`. It makes
    /// that one's backtrace from `Thread.getStackTrace`, from the top down, so `trace` can shorten it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub takes_backtrace: Option<String>,
    /// A Java trace that the runtime takes only for itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub own_trace: Option<OwnTrace>,
    /// What its users are told, once, under `trace = "fast"`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fast_advice: Option<String>,
    /// Whether `transform` needs the stack down to its bottom, whatever the policy's depth.
    #[serde(default)]
    pub whole_stacks: bool,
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
    /// On the default stratum of the class's source map. Loading such a class also wakes the plugin.
    pub strata: Globs,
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
    /// A second such method, as `CLASS.METHOD`, for a runtime that throws one throwable again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub also_complete: Option<String>,
    /// From the throwable to the objects that stand for its guest class. Native code remembers which
    /// policies match them. Without it, the JVM class alone decides the guest class.
    pub kind: Option<Paths>,
    /// Whether each has a message, so that one which the plugin does not give is unavailable.
    #[serde(default)]
    pub always_has_message: bool,
    /// The guest classes by which a program ends on purpose, which are errors only for a policy that names them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exits: Vec<String>,
    /// An exception from which this leads to an object has been given a backtrace of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub has_backtrace: Option<Path>,
    /// Read for such an exception. `transform` receives it with one owned frame, in whose place it shows all.
    #[serde(default, skip_serializing_if = "Plan::is_empty")]
    pub backtrace: Plan,
    /// From the throwable to the guest's object, which does not lead back to one of exactly `class`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unlinked: Option<Path>,
    /// From a throwable to that of its guest's cause, which has the frames of that cause.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Path>,
    /// Read when the exception is complete. Reads start at the throwable, and `name-exception`
    /// receives the fields of all three plans in one record.
    #[serde(default)]
    pub read: Plan,
    /// Read for the first exception of each kind, and remembered.
    #[serde(default)]
    pub read_once: Plan,
    /// Read a moment later, on an agent thread, for what a runtime sets with no method to hook.
    /// Under a backlog, its fields are absent if the throwable has been collected by then.
    #[serde(default)]
    pub read_later: Plan,
}

/// Guest objects that one JVM class, with its subclasses, stands for.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GuestObjects {
    /// The exact name of an owned class.
    pub class: String,
    /// From an object to the one that stands for its guest class.
    pub kind: Path,
    /// Read once for each of those, starting there, for `name-class`.
    pub read: Plan,
}

/// The static fields of owned methods' classes that a plugin may have read.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StaticField {
    /// Their declared class, which is an owned one.
    pub class: String,
    /// It starts at the field's value.
    pub read: Plan,
}

/// A Java trace of which the runtime uses only some frames. `trace = "fast"` leaves the others out.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OwnTrace {
    /// `CLASS.METHOD` of an owned instance method that calls `Thread.getStackTrace`.
    pub method: String,
    /// From its receiver to a string that never changes.
    pub path: Path,
    /// The trace stays whole unless that is one of these.
    pub is: Vec<String>,
    /// Globs on `CLASS.METHOD` of owned methods.
    pub discards: Globs,
}

impl OwnTrace {
    /// Its class and method.
    pub fn point(&self) -> (&str, &str) {
        self.method.rsplit_once('.').unwrap_or(("", &self.method))
    }

    /// Whether a call on this receiver discards frames.
    pub fn applies_to<H: Heap>(&self, heap: &H, receiver: &H::Object) -> bool {
        let mut text = Vec::new();
        let is_cut = find(heap, receiver, &self.path)
            .is_none_or(|it| heap.append_text(&it, DEFAULT_TEXT, &mut text));
        !is_cut && self.is.iter().any(|it| it.as_bytes() == text)
    }
}

/// A method whose call makes an exception an error.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Report {
    /// `CLASS.METHOD` of an owned class.
    pub method: String,
    /// The class of the receiver or parameter that leads to the throwable. Overloads with none are left alone.
    pub argument: String,
    /// The class of a `ThreadLocal` value, at which `path` starts instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread_local: Option<String>,
    /// From there to the throwable, unless that is the argument itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<Path>,
    /// From the throwable. It must lead to an object, and with `thread_local` to the argument.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub only_if: Option<Path>,
    /// Whether the exception has ended a thread or the program.
    #[serde(default)]
    pub uncaught: bool,
}

impl Report {
    /// Its class and method.
    pub fn point(&self) -> (&str, &str) {
        self.method.rsplit_once('.').unwrap_or(("", &self.method))
    }

    /// What a call with this argument reports.
    pub fn throwable<H: Heap>(&self, heap: &H, argument: &H::Object) -> Option<H::Object> {
        let follow = |start: &H::Object| {
            let throwable = find(heap, start, self.path.as_ref()?)?;
            let is_met = |path| {
                find(heap, &throwable, path)
                    .is_some_and(|it| self.thread_local.is_none() || heap.same(&it, argument))
            };
            self.only_if.as_ref().is_none_or(is_met).then_some(throwable)
        };
        match &self.thread_local {
            Some(class) => heap.thread_locals(class)?.iter().find_map(follow),
            None => follow(argument),
        }
    }
}

/// One path, or a list of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "a path, or a list of paths")]
pub enum Paths {
    /// Written bare.
    One(Path),
    /// Written as a list.
    Several(Vec<Path>),
}

impl Paths {
    /// In order.
    pub fn all(&self) -> &[Path] {
        match self {
            Self::One(path) => std::slice::from_ref(path),
            Self::Several(paths) => paths,
        }
    }
}

impl GuestExceptions {
    /// The class and method of `complete`, and then of `also_complete`.
    pub fn points(&self) -> impl Iterator<Item = (&str, &str)> {
        let also =
            self.also_complete.as_ref().map(|also| also.rsplit_once('.').unwrap_or(("", also)));
        [(&*self.class, &*self.complete)].into_iter().chain(also)
    }
}

/// What a decider needs beyond the event's cheap facts.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DeciderNeeds {
    /// Events carry their site, and leases are kept for each site.
    pub per_site: bool,
    /// A site whose events it has all skipped gets a record all the same, later.
    pub every_site: bool,
    /// It reads exception messages.
    pub messages: bool,
}

/// Globs, as in a policy file. An empty list matches nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Globs {
    /// As they were written.
    pub patterns: Vec<String>,
    compiled: Option<Patterns>,
}

impl Globs {
    /// Whether there are no patterns.
    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    /// Whether they accept a function's name or its file.
    pub fn matches_function(&self, name: &str, file: Option<&str>) -> bool {
        self.compiled.as_ref().is_some_and(|globs| globs.accepts([name].into_iter().chain(file)))
    }

    /// Whether they accept a method's `CLASS.METHOD`.
    pub fn matches_method(&self, method: &Method) -> bool {
        !self.is_empty() && self.matches(&format!("{}.{}", method.class, method.name))
    }

    /// Whether they accept a name.
    pub fn matches(&self, text: &str) -> bool {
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
            || method.stratum.as_ref().is_some_and(|stratum| self.strata.matches(stratum))
    }

    /// Whether it owns nothing.
    pub fn is_empty(&self) -> bool {
        let all = [&self.classes, &self.superclasses, &self.methods, &self.files, &self.strata];
        all.into_iter().all(Globs::is_empty)
    }
}

impl Manifest {
    /// Parses and checks a manifest.
    #[cfg(feature = "files")]
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MAX_MANIFEST_SIZE {
            return Err(format!("it is larger than {} KiB", MAX_MANIFEST_SIZE >> 10));
        }
        let explain = |error: toml::de::Error| {
            let is_unknown =
                |key: &&&str| error.message().starts_with(&format!("unknown field `{key}`"));
            match FOLDED_KEYS.iter().find(is_unknown) {
                Some(key) => format!(
                    "`{key}` is now written as an [[ignore]] table; change plugin.toml as \"Upgrading a plugin\" in \
                     CHANGELOG.md shows, and build the plugin again"
                ),
                None => error.to_string(),
            }
        };
        toml::from_str::<Self>(text).map_err(explain)?.expanded()
    }

    /// Writes out its parts, and checks it.
    pub fn expanded(mut self) -> Result<Self, String> {
        let families = self.exceptions.iter_mut().flat_map(|it| {
            [&mut it.read, &mut it.read_once, &mut it.read_later, &mut it.backtrace]
        });
        let objects = self
            .objects
            .iter_mut()
            .map(|it| &mut it.read)
            .chain(self.static_field.iter_mut().map(|it| &mut it.read));
        let mut parts = Parts::new(&self.parts);
        let own = [&mut self.read, &mut self.owners, &mut self.variables, &mut self.labels];
        own.into_iter().chain(families).chain(objects).try_for_each(|plan| parts.expand(plan))?;
        let mut written = Plan::from(self.parts.clone());
        parts.expand(&mut written)?;
        self.parts = written.iter().map(|(name, part)| (name.to_owned(), part.clone())).collect();
        self.validate().map(|()| self)
    }

    /// The `CLASS.FIELD` of each read that starts at one.
    pub fn static_fields(&self) -> impl Iterator<Item = &String> {
        let plans = self.plans().into_iter().map(|(_, plan)| plan).chain([&self.labels]);
        plans.flat_map(Plan::values).filter_map(|read| read.static_field.as_ref())
    }

    /// Every plan whose copy the plugin receives, after the name of its table.
    pub fn plans(&self) -> Vec<(&'static str, &Plan)> {
        let mut all =
            vec![("read", &self.read), ("owners", &self.owners), ("variables", &self.variables)];
        for GuestExceptions { read, read_once, read_later, backtrace, .. } in &self.exceptions {
            all.extend([("exceptions.read", read), ("exceptions.read_once", read_once)]);
            all.extend([
                ("exceptions.read_later", read_later),
                ("exceptions.backtrace", backtrace),
            ]);
        }
        all.extend(self.objects.iter().map(|it| ("objects.read", &it.read)));
        all.extend(self.static_field.iter().map(|it| ("static_field.read", &it.read)));
        all
    }

    /// The JVM classes that are captured only by a policy that names them.
    pub fn ignored_classes(&self) -> impl Iterator<Item = &String> {
        self.ignore.iter().filter(|it| !it.is_conditional()).flat_map(|it| &it.class)
    }

    /// Whether nothing has to be loaded to wake it.
    pub fn never_sleeps(&self) -> bool {
        self.wakes.is_empty() && self.owns.strata.is_empty()
    }

    /// The guest's own name for a thread that the JVM knows by this one.
    pub fn thread_name<'a>(&self, name: &'a str) -> Option<&'a str> {
        self.thread_names.iter().find_map(|pattern| {
            let (before, after) = pattern.split_once("{}")?;
            let matches = |glob: &str, text: &str| match glob {
                "" => text.is_empty(),
                _ => Patterns::new(vec![glob.to_owned()]).is_ok_and(|glob| glob.accepts([text])),
            };
            let cuts = |text: &'a str| (0..=text.len()).filter_map(|at| text.split_at_checked(at));
            let (_, rest) = cuts(name).find(|(start, _)| matches(before, start))?;
            cuts(rest).find(|(_, end)| matches(after, end)).map(|(own, _)| own)
        })
    }

    /// The class and method of `takes_backtrace`.
    pub fn backtrace_point(&self) -> Option<(&str, &str)> {
        self.takes_backtrace.as_ref()?.rsplit_once('.')
    }

    /// Whether it needs the `heap` grant.
    pub fn reads_heap(&self) -> bool {
        !self.read.is_empty()
            || !self.variables.is_empty()
            || !self.owners.is_empty()
            || self.static_field.is_some()
            || !self.objects.is_empty()
            || !self.locks.is_empty()
            || self.own_trace.is_some()
            || !self.exceptions.is_empty()
            || !self.reports.is_empty()
            || !self.ignore.is_empty()
    }

    /// Whether it needs the `locals` grant.
    pub fn reads_locals(&self) -> bool {
        !self.variables.is_empty() || !self.exception_data.is_empty() || self.read.has_frames()
    }

    /// Checks what its syntax cannot.
    fn validate(&self) -> Result<(), String> {
        for word in std::iter::once(&self.name).chain(&self.language) {
            check_word(word)?;
        }
        if !self.owns.is_empty() && self.language.is_none() {
            return Err("a plugin that owns frames needs a `language`".to_owned());
        }
        stackglot_plan::validate(&self.read, Start::OwnRoot)?;
        stackglot_plan::validate(&self.variables, Start::OwnRoot)?;
        stackglot_plan::validate(&self.owners, Start::OwnRoot)?;
        if self.owners.values().any(is_optional) {
            return Err("no read of `owners` starts at a `frame` or an `exception`".to_owned());
        }
        crate::labels::validate(&self.labels)?;
        let is_waking = |field: &&String| {
            let class = field.rsplit_once('.').map_or("", |(class, _)| class);
            self.wakes.iter().any(|it| it == class) && !is_of_the_jdk(class)
        };
        let mut statics = self.labels.values().filter_map(|read| read.static_field.as_ref());
        if let Some(name) = statics.find(|it| !is_waking(it)) {
            return Err(format!("{name:?} is not `CLASS.FIELD` of a library's class in `wakes`"));
        }
        self.printed.values().try_for_each(PrintedForm::validate)?;
        for ignore in &self.ignore {
            ignore.validate(|class| self.exceptions.iter().any(|it| it.class == *class))?;
        }
        let objects = self.objects.iter().map(|it| (&it.class, &it.read));
        for (class, plan) in objects.chain(self.static_field.iter().map(|it| (&it.class, &it.read)))
        {
            stackglot_plan::validate(plan, Start::Object)?;
            if is_of_the_jdk(class) || !self.owns.classes.matches(class) {
                return Err(format!("{class:?} is not a runtime's class in `owns.classes`"));
            }
        }
        let is_allowed = |name: &&String| {
            let class = name.rsplit_once('.').map_or("", |(class, _)| class);
            self.owns.classes.matches(class) && !class.starts_with("java.")
        };
        let reports = self.reports.iter().map(|report| &report.method);
        let plans = self.plans().into_iter().map(|(_, plan)| plan);
        let is_own = |name: &&String| is_allowed(name) && !is_of_the_jdk(name);
        if let Some(name) = plans
            .flat_map(Plan::values)
            .filter_map(|it| it.static_field.as_ref())
            .find(|it| !is_own(it))
        {
            return Err(format!(
                "{name:?} is not `CLASS.FIELD` of a runtime's class in `owns.classes`"
            ));
        }
        if let Some(name) = reports
            .chain(self.locks.keys())
            .chain(&self.takes_backtrace)
            .chain(self.own_trace.iter().map(|trace| &trace.method))
            .find(|name| !is_allowed(name))
        {
            return Err(format!(
                "{name:?} is not `CLASS.METHOD` of a runtime's class in `owns.classes`"
            ));
        }
        for pattern in &self.thread_names {
            let (before, _) =
                pattern.split_once("{}").ok_or("each of `thread_names` needs a `{}`")?;
            Patterns::new(vec![format!("{before}*")])?;
        }
        for family in &self.exceptions {
            for plan in [&family.read, &family.read_once, &family.read_later, &family.backtrace] {
                stackglot_plan::validate(plan, Start::Object)?;
            }
            if family
                .kind
                .as_ref()
                .is_some_and(|paths| !(1..=MAX_PATHS).contains(&paths.all().len()))
            {
                return Err(format!("`kind` lists 1 to {MAX_PATHS} paths"));
            }
        }
        let hooked =
            self.exceptions.iter().flat_map(GuestExceptions::points).map(|(class, _)| class);
        let listed = self.ignore.iter().flat_map(|it| &it.class).chain(self.exception_data.keys());
        for class in hooked.chain(listed.map(String::as_str)) {
            if is_of_the_jdk(class) {
                return Err(format!("{class:?} belongs to the JDK, not to a guest runtime"));
            }
            if !self.owns.classes.matches(class) {
                return Err(format!("the throwable {class:?} is not among `owns.classes`"));
            }
        }
        Ok(())
    }
}

/// Checks the spelling of a plugin's name or of a language.
pub fn check_word(word: &str) -> Result<(), String> {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c);
    if word.is_empty() || word.len() > 64 || !word.chars().all(plain) {
        return Err(format!("{word:.64?} must be 1 to 64 of `a-z`, `0-9`, `-` and `_`"));
    }
    Ok(())
}
