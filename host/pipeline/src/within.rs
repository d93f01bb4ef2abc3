//! Rules out most stacks that `within` will not match, before they take room in the queue.

use crate::plugin::Role;
use crate::scan::Scan;
use arc_swap::ArcSwapOption;
use stackglot_policy::Patterns;
use stackglot_stack::{MAX_METHODS, MethodId};
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

const UNKNOWN: u8 = 0;
const CANNOT_MATCH: u8 = 1;
const MAY_MATCH: u8 = 2;

/// What one policy's patterns make of each method, under one set of plugins.
#[derive(Default)]
pub(crate) struct Sieve(ArcSwapOption<Verdicts>);

struct Verdicts {
    table: u64,
    by_method: Box<[AtomicU8]>,
}

/// The names by which `within` knows a function.
pub(crate) fn names<'a>(
    name: &'a str,
    file: Option<&'a str>,
) -> impl Iterator<Item = &'a str> + Clone {
    // Runtimes spell one file as a name, a relative path or an absolute one.
    let base_name = file.and_then(|file| file.rsplit_once('/')).map(|(_, name)| name);
    [Some(name), file, base_name].into_iter().flatten()
}

impl Sieve {
    /// False only if no frame of the stack can match. It calls no plugin.
    pub(crate) fn may_match(&self, patterns: &Patterns, scan: Scan<'_>) -> bool {
        if patterns.only_excludes() {
            return true;
        }
        let (table, current) = (scan.methods.serial(), self.0.load());
        let Some(verdicts) = current.as_ref().filter(|verdicts| verdicts.table == table) else {
            let by_method = (0..MAX_METHODS).map(|_| AtomicU8::new(UNKNOWN)).collect();
            self.0.store(Some(Arc::new(Verdicts { table, by_method })));
            return true;
        };
        scan.frames.iter().any(|frame| {
            let verdict = &verdicts.by_method[frame.method().0 as usize % MAX_METHODS];
            if verdict.load(Ordering::Relaxed) == UNKNOWN {
                verdict.store(
                    judge(patterns, scan, frame.method()).unwrap_or(UNKNOWN),
                    Ordering::Relaxed,
                );
            }
            verdict.load(Ordering::Relaxed) != CANNOT_MATCH
        })
    }
}

/// `None` until plugins have said what the method means.
#[cold]
fn judge(patterns: &Patterns, scan: Scan<'_>, id: MethodId) -> Option<u8> {
    let includes = |name, file| names(name, file).any(|name| patterns.includes(name));
    let role = match scan.meanings {
        Some(meanings) => &meanings.get(id)?.role,
        None => &Role::Keep,
    };
    let method = scan.methods.get(id)?;
    let host_name = format!("{}.{}", method.class, method.name);
    let may_match = includes(&host_name, method.file.as_deref())
        || match role {
            Role::Keep | Role::Hide => false,
            Role::Rename(renamed) => {
                includes(&renamed.function.name, renamed.function.file.as_deref())
            }
            Role::NeedsMore => true,
        };
    Some(if may_match { MAY_MATCH } else { CANNOT_MATCH })
}
