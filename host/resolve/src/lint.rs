//! What a manifest may say, and yet can never work. Only `plugin build` refuses it.

use crate::manifest::{Manifest, Owns};
use stackglot_model::is_of_the_jdk;
use stackglot_plan::{Plan, Read};

impl Manifest {
    /// Each such mistake, in words for its author.
    pub fn mistakes(&self) -> Vec<String> {
        let mut all = Vec::new();
        let plans = self.plans();
        let roots = plans.iter().flat_map(|(_, plan)| plan.values());
        let classes =
            roots.flat_map(|it| [&it.thread_local, &it.thread, &it.local, &it.exception]).flatten();
        let classes = classes.chain(&self.wakes).chain(self.exceptions.iter().map(|it| &it.class));
        for class in classes
            .chain(self.ignore.iter().flat_map(|it| &it.class))
            .filter(|it| it.contains(['*', '/', ' ']))
        {
            all.push(format!(
                "{class:?} must be the exact name of a class, such as \"a.b.Outer$Inner\""
            ));
        }
        for glob in self
            .owns
            .classes
            .patterns
            .iter()
            .chain(&self.owns.superclasses.patterns)
            .filter(|it| it.contains('/'))
        {
            all.push(format!(
                "{glob:?} in `owns` matches no class, since packages are joined by dots"
            ));
        }
        for family in self.exceptions.iter().filter(|it| it.complete.contains(['.', '(', '*'])) {
            all.push(format!(
                "`complete = {:?}` must be a method's bare name, or \"<init>\"",
                family.complete
            ));
        }
        for (table, plan) in &plans {
            if self.owns.is_empty() && !plan.is_empty() {
                all.push(format!("[{table}] is never read, since the plugin `owns` nothing"));
            }
            self.check_reads(plan, table, &mut all);
        }
        let general = self
            .ignore
            .iter()
            .filter(|it| it.is_for_any_class())
            .flat_map(|it| &it.made_in.patterns);
        for glob in general.filter(|it| self.is_never_owned(it)) {
            all.push(format!("`made_in` has {glob:?}, which is not among `owns.classes`; own it, or add a `class`"));
        }
        all
    }

    fn check_reads(&self, plan: &Plan, outer: &str, all: &mut Vec<String>) {
        for (name, Read { frame, max, top, fields, .. }) in plan.iter() {
            let mut add = |fault: String| all.push(format!("the read `{outer}.{name}` {fault}"));
            for glob in frame.iter().flat_map(|it| &it.written).filter(|it| !it.starts_with('!')) {
                if glob.contains(['(', '/', '#']) {
                    add(format!(
                        "has `frame = {glob:?}`; write `a.b.Class.method`, with no parameters"
                    ));
                } else if is_of_the_jdk(glob) {
                    add(format!("is attached to {glob:?}, and no plugin reads the JDK's frames"));
                } else if self.is_never_owned(glob) {
                    add(format!(
                        "is attached to {glob:?}, whose class is not among `owns.classes`"
                    ));
                }
            }
            if *max == Some(0) || *top == Some(0) {
                add("has a `max` or a `top` of 0".to_owned());
            }
            self.check_reads(fields, &format!("{outer}.{name}"), all);
        }
    }

    /// For a glob on `CLASS.METHOD`.
    fn is_never_owned(&self, glob: &str) -> bool {
        let Owns { classes, superclasses, methods, files, strata } = &self.owns;
        let class = glob.rsplit_once('.').map_or("", |(class, _)| class);
        [superclasses, methods, files, strata].iter().all(|it| it.is_empty())
            && !class.contains(['*', '?', '!'])
            && !classes.matches(class)
    }
}
