//! Lists of globs, as `class`, `thread` and `within` take them.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

/// Globs to include, and `!globs` to exclude. A list with only exclusions includes everything else.
#[derive(Clone, Debug)]
pub struct Patterns {
    written: Vec<String>,
    include: GlobSet,
    exclude: GlobSet,
}

impl Patterns {
    /// Compiles the list.
    pub fn new(written: Vec<String>) -> Result<Self, globset::Error> {
        let (mut include, mut exclude) = (GlobSetBuilder::new(), GlobSetBuilder::new());
        for pattern in &written {
            match pattern.strip_prefix('!') {
                Some(pattern) => exclude.add(GlobBuilder::new(pattern).build()?),
                None => include.add(GlobBuilder::new(pattern).build()?),
            };
        }
        Ok(Self { written, include: include.build()?, exclude: exclude.build()? })
    }

    /// Whether some name is included and none is excluded.
    pub fn accepts<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> bool {
        let mut included = self.include.is_empty();
        for name in names {
            if self.exclude.is_match(name) {
                return false;
            }
            included = included || self.include.is_match(name);
        }
        included
    }

    /// Whether a pattern asks for this name, rather than for everything.
    pub fn singles_out(&self, name: &str) -> bool {
        let includes: Vec<&String> = self.written.iter().filter(|p| !p.starts_with('!')).collect();
        self.include.matches(name).into_iter().any(|index| includes[index].chars().any(|c| c != '*'))
    }
}

impl PartialEq for Patterns {
    fn eq(&self, other: &Self) -> bool {
        self.written == other.written
    }
}
