//! How JFR spells numbers, strings and events.

/// The encoding of a string that is absent, and of one in UTF-8.
const NULL: u8 = 0;
const UTF_8: u8 = 3;

#[derive(Default)]
pub(super) struct Bytes(pub(super) Vec<u8>);

impl Bytes {
    pub(super) fn of(numbers: &[u64]) -> Self {
        let mut bytes = Self::default();
        bytes.numbers(numbers);
        bytes
    }

    /// Seven bits a byte, low ones first, and all eight in a ninth.
    pub(super) fn numbers(&mut self, numbers: &[u64]) -> &mut Self {
        for mut number in numbers.iter().copied() {
            for _ in 0..8 {
                if number >= 0x80 {
                    self.0.push(number as u8 | 0x80);
                    number >>= 7;
                }
            }
            self.0.push(number as u8);
        }
        self
    }

    pub(super) fn string(&mut self, text: Option<&str>) -> &mut Self {
        match text {
            Some(text) => self.numbers(&[UTF_8.into(), text.len() as u64]).0.extend(text.bytes()),
            None => self.0.push(NULL),
        }
        self
    }

    /// These bytes after their size, which counts its own bytes too.
    pub(super) fn sized(&self) -> Vec<u8> {
        let mut size = Self::default();
        for width in 1.. {
            size = Self::of(&[(self.0.len() + width) as u64]);
            if size.0.len() == width {
                break;
            }
        }
        [&size.0[..], &self.0].concat()
    }
}
