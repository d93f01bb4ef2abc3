//! Lists of globs, as `class`, `thread` and `within` take them.
//!
//! These match names, not paths: `/` is ordinary, and so are the brackets and braces that thread
//! and method names hold. Matching takes no lock and allocates nothing, as it runs on the
//! application's threads.

/// Globs to include, and `!globs` to exclude. A list with only exclusions includes everything else.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Patterns {
    include: Vec<Glob>,
    exclude: Vec<Glob>,
}

impl Patterns {
    /// Compiles the list, or says what is wrong with its first bad pattern.
    pub fn new(written: Vec<String>) -> Result<Self, String> {
        let mut patterns = Self::default();
        written.iter().try_for_each(|pattern| patterns.add(pattern))?;
        Ok(patterns)
    }

    /// Adds one pattern, or says what is wrong with it.
    pub fn add(&mut self, pattern: &str) -> Result<(), String> {
        match pattern.strip_prefix('!') {
            Some(pattern) => self.exclude.push(compile(pattern)?),
            None => self.include.push(compile(pattern)?),
        }
        Ok(())
    }

    /// Whether some name is included and none is excluded.
    pub fn accepts<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> bool {
        let mut included = self.include.is_empty();
        for name in names {
            if self.excludes(name) {
                return false;
            }
            included = included || self.includes(name);
        }
        included
    }

    /// Whether a pattern without `!` matches the name.
    pub fn includes(&self, name: &str) -> bool {
        self.include.iter().any(|glob| glob.matches(name))
    }

    /// Whether every pattern starts with `!`.
    pub fn only_excludes(&self) -> bool {
        self.include.is_empty()
    }

    /// Whether a `!pattern` matches the name.
    pub fn excludes(&self, name: &str) -> bool {
        self.exclude.iter().any(|glob| glob.matches(name))
    }

    /// Whether a pattern asks for this name, rather than for everything.
    pub fn singles_out(&self, name: &str) -> bool {
        self.include.iter().any(|glob| glob.pattern_chars() != [ANY_TEXT] && glob.matches(name))
    }

    /// Whether a pattern that does not start with a wildcard matches the name.
    pub fn spells_out(&self, name: &str) -> bool {
        let is_spelt =
            |glob: &&Glob| !matches!(glob.pattern_chars(), [ANY_TEXT | ANY_CHARACTER, ..]);
        self.include.iter().filter(is_spelt).any(|glob| glob.matches(name))
    }
}

/// The wildcards, once escapes are undone. They are noncharacters, which no one types.
const ANY_TEXT: char = '\u{fdd0}';
const ANY_CHARACTER: char = '\u{fdd1}';

type Glob = wildmatch::WildMatchPattern<ANY_TEXT, ANY_CHARACTER>;

fn compile(pattern: &str) -> Result<Glob, String> {
    if pattern.is_empty() {
        return Err("a pattern cannot be empty; `*` matches everything".to_owned());
    }
    if pattern.starts_with(".*") {
        return Err("patterns are globs, not regular expressions; write `*` for `.*`".to_owned());
    }
    let (mut plain, mut chars) = (String::new(), pattern.chars());
    while let Some(c) = chars.next() {
        plain.push(match c {
            '*' => ANY_TEXT,
            '?' => ANY_CHARACTER,
            '\\' => chars.next().ok_or("the pattern ends in a lone `\\`; write `\\\\`")?,
            '[' | '{' if opens_a_choice(c, chars.as_str()) => {
                return Err(format!(
                    "only `*` and `?` are wildcards; list each name, or write `\\{c}` in \
                         single quotes to match `{c}` itself"
                ));
            }
            c => c,
        });
    }
    Ok(Glob::new(&plain))
}

/// Whether the author may have meant a shell's `[0-9]` or `{a,b}`.
fn opens_a_choice(opener: char, rest: &str) -> bool {
    match (opener, rest.split_once(if opener == '[' { ']' } else { '}' })) {
        (_, None) => false,
        ('[', Some((inside, _))) => {
            let inside = inside.trim_start_matches(['!', '^']).as_bytes();
            !inside.is_empty() && inside.chunks(3).all(|range| matches!(range, [_, b'-', _]))
        }
        (_, Some((inside, _))) => inside.contains(','),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patterns(written: &[&str]) -> Result<Patterns, String> {
        Patterns::new(written.iter().map(ToString::to_string).collect())
    }

    #[test]
    fn only_star_and_question_mark_are_wildcards() {
        for (pattern, yes, no) in [
            ("[ACTIVE] *", "[ACTIVE] worker", "A worker"),
            ("pool[1]-?", "pool[1]-é", "pool1-é"),
            ("search[T#*", "search[T#3]", "searchT#3"),
            ("app/**/x", "app/a/b/x", "app/x"),
            (r"empty\?", "empty?", "emptyx"),
            (r"a\[0-9]", "a[0-9]", "a1"),
        ] {
            let patterns = patterns(&[pattern]).unwrap();
            assert!(patterns.accepts([yes]) && !patterns.accepts([no]), "{pattern}");
        }
    }

    #[test]
    fn syntax_from_shells_and_regular_expressions_is_refused() {
        for pattern in ["worker-[0-9]", "[!a-zA-Z]*", "{a,b}", ".*Error", "", "!", "a\\"] {
            assert!(patterns(&[pattern]).is_err(), "{pattern}");
        }
    }

    #[test]
    fn one_excluded_name_outweighs_an_included_one() {
        let list = patterns(&["io.*", "**", "!io.Eof"]).unwrap();
        assert!(list.accepts(["io.Closed", "Base"]) && !list.accepts(["Sub", "io.Eof", "Base"]));
        assert!(list.singles_out("io.Closed") && !list.singles_out("Base"));
        assert!(patterns(&["!a"]).unwrap().accepts(["b"]));
    }

    #[test]
    fn every_short_pattern_agrees_with_the_definition() {
        fn defined(pattern: &[char], name: &[char]) -> bool {
            match pattern {
                [] => name.is_empty(),
                ['*', rest @ ..] => (0..=name.len()).any(|skip| defined(rest, &name[skip..])),
                [c, rest @ ..] => {
                    name.first().is_some_and(|n| n == c || *c == '?') && defined(rest, &name[1..])
                }
            }
        }
        fn words(letters: &'static [char]) -> Vec<Vec<char>> {
            let word = |length: u32, n: usize| {
                (0..length).map(|at| letters[n / letters.len().pow(at) % letters.len()]).collect()
            };
            (0..=5).flat_map(|len| (0..letters.len().pow(len)).map(move |n| word(len, n))).collect()
        }
        let names = words(&['a', 'é']);
        for pattern in &words(&['a', 'é', '*', '?'])[1..] {
            let glob = compile(&String::from_iter(pattern)).unwrap();
            for name in &names {
                let matched = glob.matches(&String::from_iter(name));
                assert_eq!(matched, defined(pattern, name), "{pattern:?} on {name:?}");
            }
        }
    }
}
