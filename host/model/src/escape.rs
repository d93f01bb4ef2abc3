//! Text from the application or a plugin, made safe to print.

use std::fmt::{self, Write as _};

/// Shows text on one line, with escapes in place of whatever a terminal would obey.
pub struct Escaped<'a>(pub &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.contains(needs_escape) {
            return f.write_str(self.0);
        }
        self.0.chars().try_for_each(|c| {
            if needs_escape(c) { write!(f, "{}", c.escape_default()) } else { f.write_char(c) }
        })
    }
}

/// Control characters, line and paragraph separators, and overrides of the writing direction.
#[inline]
pub fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
