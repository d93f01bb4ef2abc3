//! Choices, and damage to real input.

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

/// The choices of one case.
pub struct Random(fastrand::Rng);

impl Random {
    pub(crate) fn new(seed: u64) -> Self {
        // Seeds are consecutive, and their sequences should have nothing in common.
        Self(fastrand::Rng::with_seed(seed).fork())
    }

    /// A number from 0 up to `bound`, which is left out.
    pub fn below(&mut self, bound: usize) -> usize {
        self.0.usize(..bound)
    }

    /// True once in so many calls.
    pub fn one_in(&mut self, calls: usize) -> bool {
        self.below(calls) == 0
    }

    /// One of `items`.
    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }

    /// Puts `items` in another order.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        self.0.shuffle(items);
    }

    /// A number that is mostly small, and sometimes at the edge of a type.
    pub fn number(&mut self) -> i64 {
        let edges = [-1, 0xFFFF, i32::MAX.into(), i32::MIN.into(), u32::MAX.into(), i64::MAX];
        if self.one_in(5) { *self.pick(&edges) } else { self.0.i64(..8).rem_euclid(8) }
    }

    /// Up to `most` bytes.
    pub fn bytes(&mut self, most: usize) -> Vec<u8> {
        (0..self.below(most + 1)).map(|_| self.0.u8(..)).collect()
    }

    /// From one to `most` of `words`, joined, with an awkward one now and then.
    pub fn text(&mut self, words: &[impl AsRef<str>], most: usize) -> String {
        let count = 1 + self.below(most);
        let word = |_| if self.one_in(8) { self.pick(&AWKWARD) } else { self.pick(words).as_ref() };
        (0..count).map(word).collect()
    }

    /// Overwrites a few bytes, and now and then cuts the end off.
    pub fn damage_bytes(&mut self, whole: &[u8]) -> Vec<u8> {
        let mut bytes = whole.to_vec();
        for _ in 0..=self.below(1 + whole.len() / 400) {
            let at = self.below(bytes.len());
            let near = [bytes[at].wrapping_add(*self.pick(&[1, 255]))];
            let any = [self.0.u8(..)];
            let choices = [&near[..], &any, self.pick::<&[u8]>(&EDGES)];
            bytes[at..].iter_mut().zip(*self.pick(&choices)).for_each(|(old, new)| *old = *new);
        }
        if self.one_in(20) {
            bytes.truncate(self.below(whole.len()));
        }
        bytes
    }

    /// Makes a few edits to one of `texts`: lines are lost, moved or taken from the others, and
    /// `words` are put in.
    pub fn damage_text(&mut self, texts: &[String], words: &[&str]) -> String {
        let mut lines: Vec<String> = self.pick(texts).split('\n').map(str::to_owned).collect();
        for _ in 0..=self.below(3) {
            let (at, other) = (self.below(lines.len()), self.below(lines.len()));
            let foreign =
                *self.pick(texts).split('\n').collect::<Vec<_>>().get(other).unwrap_or(&"");
            match self.below(6) {
                0 => lines[at].clear(),
                1 => lines.swap(at, other),
                2 => lines.insert(at, foreign.to_owned()),
                _ => {
                    let line = &mut lines[at];
                    let start = line.floor_char_boundary(self.below(line.len() + 1));
                    let end = line.floor_char_boundary(start + self.below(4));
                    line.replace_range(start..end, &self.text(words, 2));
                }
            }
        }
        lines.join("\n")
    }
}
