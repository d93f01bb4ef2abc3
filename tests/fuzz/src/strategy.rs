//! Strategies for awkward input, and for damage to real input.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use std::fmt::Debug;

/// Numbers at which sizes and indices go wrong, as a class file writes them.
const EDGES: [&[u8]; 8] =
    [b"\0", b"\x01", b"\x7F", b"\x80", b"\xFF", b"\xFF\xFF", b"\x7F\xFF\xFF\xFF", b"\x80\0\0\0"];

/// Text that parsers mishandle.
const AWKWARD: [&str; 16] = [
    "",
    " ",
    "\n",
    "\r\n",
    "\0",
    "\u{1b}[2J",
    "\u{feff}",
    "é",
    "İ",
    "合",
    "😀",
    "\\",
    "0",
    "-1",
    "4294967296",
    "99999999999999999999",
];

/// One of `items`.
pub fn one_of<T: Clone + Debug + 'static>(
    items: &[T],
) -> impl Strategy<Value = T> + Clone + use<T> {
    select(items.to_vec())
}

/// A number that is mostly small, and sometimes at the edge of a type.
pub fn number() -> impl Strategy<Value = i64> + Clone {
    let edges = [-1, 0xFFFF, i32::MAX.into(), i32::MIN.into(), u32::MAX.into(), i64::MAX];
    prop_oneof![4 => 0..8_i64, 1 => one_of(&edges)]
}

/// From one to `most` of `words`, joined, with an awkward one now and then.
pub fn text(words: &[&str], most: usize) -> BoxedStrategy<String> {
    let any_of =
        |words: &[&str]| select(words.iter().map(|word| word.to_string()).collect::<Vec<_>>());
    vec(prop_oneof![7 => any_of(words), 1 => any_of(&AWKWARD)], 1..=most)
        .prop_map(|words| words.concat())
        .boxed()
}

/// Overwrites a few bytes, and now and then cuts the end off.
#[derive(Clone, Debug)]
pub struct Damage {
    changes: Vec<(Index, Change)>,
    end: Option<Index>,
}

#[derive(Clone, Debug)]
enum Change {
    Add(u8),
    Overwrite(Vec<u8>),
}

/// Damage in up to `most` places.
pub fn damage(most: usize) -> impl Strategy<Value = Damage> {
    let change = prop_oneof![
        one_of(&[1, 255]).prop_map(Change::Add),
        vec(any::<u8>(), 1).prop_map(Change::Overwrite),
        one_of(&EDGES).prop_map(|bytes| Change::Overwrite(bytes.to_vec())),
    ];
    (vec((any::<Index>(), change), 1..=most), prop::option::weighted(0.05, any::<Index>()))
        .prop_map(|(changes, end)| Damage { changes, end })
}

impl Damage {
    /// A damaged copy, with at most one change for each 400 bytes, so that some of it can be read.
    pub fn to(&self, whole: &[u8]) -> Vec<u8> {
        let mut bytes = whole.to_vec();
        for (at, change) in self.changes.iter().take(1 + whole.len() / 400) {
            let rest = &mut bytes[at.index(whole.len())..];
            match change {
                Change::Add(amount) => rest[0] = rest[0].wrapping_add(*amount),
                Change::Overwrite(new) => {
                    rest.iter_mut().zip(new).for_each(|(old, new)| *old = *new)
                }
            }
        }
        bytes.truncate(self.end.map_or(whole.len(), |end| end.index(whole.len())));
        bytes
    }
}

#[derive(Clone, Debug)]
enum LineEdit {
    Clear,
    SwapWith(Index),
    Insert(String),
    Replace { start: Index, length: usize, with: String },
}

/// One of `texts` with a few edits: lines are lost, moved or taken from the others, and `words` are put in.
pub fn damaged_text(texts: Vec<String>, words: &[&str]) -> impl Strategy<Value = String> + use<> {
    let lines: Vec<_> = texts.iter().flat_map(|text| text.split('\n')).map(str::to_owned).collect();
    let edit = prop_oneof![
        1 => Just(LineEdit::Clear),
        1 => any::<Index>().prop_map(LineEdit::SwapWith),
        1 => select(lines).prop_map(LineEdit::Insert),
        3 => (any::<Index>(), 0..4_usize, text(words, 2)).prop_map(|(start, length, with)| LineEdit::Replace { start, length, with }),
    ];
    (select(texts), vec((any::<Index>(), edit), 1..=3)).prop_map(|(text, edits)| {
        let mut lines: Vec<_> = text.split('\n').map(str::to_owned).collect();
        for (at, edit) in edits {
            let (at, count) = (at.index(lines.len()), lines.len());
            match edit {
                LineEdit::Clear => lines[at].clear(),
                LineEdit::SwapWith(other) => lines.swap(at, other.index(count)),
                LineEdit::Insert(line) => lines.insert(at, line),
                LineEdit::Replace { start, length, with } => {
                    let line = &mut lines[at];
                    let start = line.floor_char_boundary(start.index(line.len() + 1));
                    line.replace_range(start..line.floor_char_boundary(start + length), &with);
                }
            }
        }
        lines.join("\n")
    })
}
