//! Numbers for the names that aggregates show.

use crate::decoder::footprint;
use foldhash::HashMap;
use stackglot_model::{Escaped, Frame, Function, needs_escape};
use std::sync::Arc;

/// The most bytes of a name that are kept.
const MAX_NAME: usize = 4096;
/// About how many bytes of functions are known by their address. Past that, all are forgotten.
const MAX_REMEMBERED: usize = 12 << 20;

pub(crate) type SymbolId = u32;

/// What a symbol stands for.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    strum::IntoStaticStr,
    strum::EnumString,
)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Kind {
    Function,
    /// A guest function that its runtime implements in Java.
    Builtin,
    /// A frame that the application has pushed.
    Context,
    /// A host frame in place of guest frames that could not be read.
    Unresolved,
    /// What a record is about, such as a class.
    Subject,
    /// A word of our own, such as `[unknown]`.
    Note,
    /// A record's labels, as JSON.
    Labels,
}

/// Functions are told apart by language, class, name and file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Symbol {
    /// With the function's class.
    pub(crate) name: Arc<str>,
    pub(crate) file: Option<Arc<str>>,
    pub(crate) lang: Option<Arc<str>>,
    pub(crate) kind: Kind,
    /// The name without the class, if that is another.
    pub(crate) plain: Option<Arc<str>>,
}

impl Symbol {
    pub(crate) fn of_text(kind: Kind, name: Arc<str>) -> Self {
        Self { name, file: None, lang: None, kind, plain: None }
    }

    /// What follows the name, wherever it is shown.
    pub(crate) fn suffix(&self) -> &'static str {
        if self.kind == Kind::Unresolved { " [unresolved]" } else { "" }
    }

    fn footprint(&self) -> usize {
        let optional = [&self.file, &self.lang, &self.plain].into_iter().flatten();
        280 + self.name.len() + optional.map(|text| text.len()).sum::<usize>()
    }
}

#[derive(Default)]
pub(crate) struct Symbols {
    by_id: Vec<Option<Symbol>>,
    /// By id: whether any frame of it has been the application's.
    is_app: Vec<bool>,
    free: Vec<SymbolId>,
    by_content: HashMap<Symbol, SymbolId>,
    bytes: usize,
    /// Holding the function keeps its address from being used again. The low bit is `unresolved`.
    by_address: HashMap<usize, (Arc<Function>, SymbolId)>,
    remembered: usize,
}

impl Symbols {
    #[inline]
    pub(crate) fn of_frame(&mut self, frame: &Frame) -> SymbolId {
        let address = Arc::as_ptr(&frame.function).addr() | usize::from(frame.unresolved);
        match self.by_address.get(&address) {
            Some(&(_, id)) => id,
            None => self.of_new_address(frame, address),
        }
    }

    fn of_new_address(&mut self, frame: &Frame, address: usize) -> SymbolId {
        let function = &frame.function;
        let is_plain = |text: &str| text.len() <= MAX_NAME && !text.contains(needs_escape);
        let shared = |text: &Arc<str>| if is_plain(text) { text.clone() } else { as_shown(text) };
        let name = function.label();
        let id = self.intern(Symbol {
            plain: (name != function.name).then(|| shared(&function.name)),
            name: shared(&name),
            file: function.file.as_ref().map(shared),
            lang: Some(shared(&function.lang)),
            kind: match function {
                _ if frame.unresolved => Kind::Unresolved,
                _ if function.is_context => Kind::Context,
                _ if function.builtin => Kind::Builtin,
                _ => Kind::Function,
            },
        });
        self.is_app[id as usize] |= frame.is_app();
        // One that only this frame holds will not be seen again.
        if Arc::strong_count(function) > 1 {
            if self.remembered > MAX_REMEMBERED {
                self.forget_addresses();
            }
            self.remembered += footprint(function);
            self.by_address.insert(address, (function.clone(), id));
        }
        id
    }

    pub(crate) fn of_text(&mut self, kind: Kind, text: &str) -> SymbolId {
        self.intern(Symbol::of_text(kind, as_shown(text)))
    }

    pub(crate) fn intern(&mut self, symbol: Symbol) -> SymbolId {
        *self.by_content.entry(symbol).or_insert_with_key(|symbol| {
            self.bytes += symbol.footprint();
            let id = self.free.pop().unwrap_or_else(|| {
                self.by_id.push(None);
                self.is_app.push(false);
                (self.by_id.len() - 1) as SymbolId
            });
            self.by_id[id as usize] = Some(symbol.clone());
            id
        })
    }

    pub(crate) fn get(&self, id: SymbolId) -> &Symbol {
        self.by_id[id as usize].as_ref().expect("a symbol in use is kept")
    }

    pub(crate) fn is_app(&self, id: SymbolId) -> bool {
        self.is_app[id as usize]
    }

    /// A place for each id, some of which may be empty.
    pub(crate) fn all(&self) -> &[Option<Symbol>] {
        &self.by_id
    }

    /// About how much memory they take.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Forgets all others. These keep their ids.
    pub(crate) fn keep_only(&mut self, used: impl Iterator<Item = SymbolId>) {
        let mut is_used = vec![false; self.by_id.len()];
        used.for_each(|id| is_used[id as usize] = true);
        self.by_content.retain(|symbol, &mut id| {
            if !is_used[id as usize] {
                self.bytes -= symbol.footprint();
                (self.by_id[id as usize], self.is_app[id as usize]) = (None, false);
                self.free.push(id);
            }
            is_used[id as usize]
        });
        self.forget_addresses();
    }

    fn forget_addresses(&mut self) {
        self.by_address.clear();
        self.remembered = 0;
    }
}

/// A name is kept as files have it, so that one which is read back from a file is the same name.
fn as_shown(text: &str) -> Arc<str> {
    const CUT: &str = "...";
    let text = Escaped(&text[..text.floor_char_boundary(MAX_NAME + 4)]).to_string();
    match text.len() {
        ..=MAX_NAME => text.into(),
        _ => [&text[..text.floor_char_boundary(MAX_NAME - CUT.len())], CUT].concat().into(),
    }
}
