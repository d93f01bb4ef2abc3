//! What the tables of a summary and of a comparison have in common.

use super::units::{self, Grouped};
use crate::profile::{Amount, Kind, Symbol, Symbols};
use crate::summary::Place;
use stackglot_model::{Escaped, Trigger, place};

/// The most characters of a name that are shown.
pub(super) const MAX_NAME: usize = 200;
/// A longer path loses its first folders.
const MAX_PATH: usize = 48;

/// Says how large the parts of one trigger's total are.
#[derive(Clone, Copy)]
pub(crate) struct Scale {
    pub(crate) trigger: Trigger,
    pub(crate) total: Amount,
}

impl Scale {
    pub(crate) fn size(self, amount: Amount) -> u64 {
        amount.size_in(self.total)
    }

    pub(crate) fn measure(self, size: u64) -> String {
        match self.trigger.unit() {
            _ if self.total.value == 0 => Grouped(size).to_string(),
            Some("bytes") => units::size(size),
            _ => units::time(size),
        }
    }

    pub(crate) fn percent(self, amount: Amount) -> String {
        format!("{:.1}%", 100.0 * amount.share_of(self.total))
    }
}

/// The first `count` in the order of `key`.
pub(crate) fn first<T, K: Ord>(
    all: impl IntoIterator<Item = T>,
    count: usize,
    key: impl Fn(&T) -> K,
) -> Vec<T> {
    let mut all = Vec::from_iter(all);
    if count < all.len() {
        all.select_nth_unstable_by_key(count, &key);
        all.truncate(count);
    }
    all.sort_unstable_by_key(key);
    all
}

impl Symbols {
    /// A function with its file and line.
    pub(crate) fn describe(&self, (id, line): Place) -> String {
        let symbol @ Symbol { name, file, lang, kind, .. } = self.get(id);
        // A Java method's name already says where it is.
        let is_plain = lang.as_deref() == Some("java") && *kind == Kind::Function;
        let file = file.as_deref().filter(|_| line.is_some() || !is_plain).map(short_path);
        format!("{}{}{}", shortened(name), place(file, line), symbol.suffix())
    }
}

pub(crate) fn shortened(name: &str) -> String {
    match name.char_indices().nth(MAX_NAME) {
        Some((end, _)) => format!("{}...", Escaped(&name[..end])),
        None => Escaped(name).to_string(),
    }
}

fn short_path(path: &str) -> String {
    match path.rmatch_indices('/').nth(2).filter(|_| path.len() > MAX_PATH) {
        Some((slash, _)) if slash > "...".len() => format!("...{}", shortened(&path[slash..])),
        _ => shortened(path),
    }
}
