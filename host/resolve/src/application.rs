//! Tells the user's own code from its dependencies, the JDK and each language's library.

use crate::guest::Guest;
use crate::manifest::Globs;
use crate::plugin::Plugin;
use stackglot_model::{Cache, Code, Function, Method, Patterns, is_of_the_jdk};
use std::sync::Arc;

/// Knows where the JVM's classes have come from.
pub trait Sources: Send + Sync {
    /// Whose a method's class is. `None` if that takes reading files, and the caller cannot wait.
    fn code(&self, method: &Method, can_wait: bool) -> Option<Code>;
}

/// What is known of the user's own code.
#[derive(Default)]
pub struct Application {
    /// The policy file's `app`.
    pub patterns: Option<Patterns>,
    /// Without it, every class outside the JDK is the user's.
    sources: Option<Arc<dyn Sources>>,
    /// Each language's own code, also before its plugin has woken.
    libraries: Vec<Globs>,
    /// By the start of a package: whether a class there has been the user's. For functions that have no
    /// class of their own on the stack.
    roots: Cache<(String, bool), (), 4096>,
    /// By the address of a function that a transform has given, which is held to keep that address its own.
    marked: Cache<(usize, Code), [Arc<Function>; 2], 16_384>,
}

impl Application {
    /// `patterns` overrule `sources`.
    pub fn new(
        patterns: Option<Patterns>,
        sources: Arc<dyn Sources>,
        plugins: &[Arc<dyn Plugin>],
    ) -> Self {
        let libraries = plugins.iter().map(|plugin| plugin.manifest().library.clone()).collect();
        Self { patterns, sources: Some(sources), libraries, ..Self::default() }
    }

    /// Of a method under its JVM name.
    pub(crate) fn of_method(
        &self,
        guests: &[Guest],
        method: &Method,
        can_wait: bool,
    ) -> Option<Code> {
        let (name, file) = (format!("{}.{}", method.class, method.name), method.file.as_deref());
        Some(self.overrule(
            self.of_class(guests, method, &name, can_wait)?,
            [&*name].into_iter(),
            file,
        ))
    }

    fn of_class(
        &self,
        guests: &[Guest],
        method: &Method,
        name: &str,
        can_wait: bool,
    ) -> Option<Code> {
        let mut libraries =
            self.libraries.iter().chain(guests.iter().map(|it| &it.manifest().library));
        if is_of_the_jdk(&method.class) || libraries.any(|it| it.matches(name)) {
            return Some(Code::Platform);
        }
        let code = self.sources.as_ref().map_or(Some(Code::App), |it| it.code(method, can_wait))?;
        if let Some(root) = root(&method.class).filter(|_| !guests.is_empty()) {
            self.roots.insert((root.to_owned(), code == Code::App), ());
        }
        Some(code)
    }

    /// A guest's function that always stands for this method, with its code.
    pub(crate) fn mark_renamed(
        &self,
        guests: &[Guest],
        guest: usize,
        function: &Function,
        method: &Method,
    ) -> Arc<Function> {
        let name = format!("{}.{}", method.class, method.name);
        self.mark(&guests[guest], function, || self.of_class(guests, method, &name, true))
    }

    /// The same for one that a transform has shown in place of a method that has the code `host`.
    pub(crate) fn mark_shown(
        &self,
        guest: &Guest,
        function: &Arc<Function>,
        host: Code,
    ) -> Arc<Function> {
        // It may have been inlined from anywhere, or be a suspended caller.
        let of_class = || {
            let Some(root) = root(&function.name) else {
                return Some(if function.is_async { Code::App } else { host });
            };
            let has = |is_own| self.roots.get(&(root.to_owned(), is_own)).is_some();
            Some(if has(true) || function.is_async && !has(false) {
                Code::App
            } else {
                Code::Dependency
            })
        };
        let make = || [function.clone(), self.mark(guest, function, of_class)];
        let [_, marked] =
            self.marked.get_or_insert_with((Arc::as_ptr(function).addr(), host), make);
        marked
    }

    fn mark(
        &self,
        guest: &Guest,
        function: &Function,
        of_class: impl FnOnce() -> Option<Code>,
    ) -> Arc<Function> {
        let (manifest, name, file) = (guest.manifest(), &*function.name, function.file.as_deref());
        let code = if manifest.dependencies.matches_function(name, file) && !function.builtin {
            Code::Dependency
        } else if function.builtin || manifest.library.matches_function(name, file) {
            Code::Platform
        } else {
            manifest.jvm_classes.then(of_class).flatten().unwrap_or(Code::App)
        };
        let code =
            if function.builtin { code } else { self.overrule(code, function.names(), file) };
        Arc::new(Function { code, ..function.clone() })
    }

    fn overrule<'a>(
        &self,
        code: Code,
        names: impl Iterator<Item = &'a str> + Clone,
        file: Option<&'a str>,
    ) -> Code {
        let Some(patterns) = &self.patterns else { return code };
        // Runtimes spell one file as a name, a relative path or an absolute one.
        let file = file.unwrap_or_default();
        let ends = file.match_indices('/').map(|(slash, _)| &file[slash + 1..]);
        let is_accepted =
            patterns.accepts(names.chain([file]).chain(ends).filter(|it| !it.is_empty()));
        match code {
            _ if is_accepted && !patterns.only_excludes() => Code::App,
            Code::App if !is_accepted => Code::Dependency,
            code => code,
        }
    }
}

/// The part of a name's package that says whose it is, as `com.acme` or `shop`.
fn root(name: &str) -> Option<&str> {
    package_root(name.rsplit_once('.')?.0, 2).filter(|root| root.starts_with(char::is_lowercase))
}

/// The first so many names of a package that starts with a domain, and the first name of any other.
pub fn package_root(package: &str, names: usize) -> Option<&str> {
    let first = package.split('.').next().filter(|first| !first.is_empty())?;
    let is_domain = first.len() == 2 || ["com", "dev", "edu", "gov", "net", "org"].contains(&first);
    let end = package.match_indices('.').nth(if is_domain { names - 1 } else { 0 });
    Some(end.map_or(package, |(end, _)| &package[..end]))
}
