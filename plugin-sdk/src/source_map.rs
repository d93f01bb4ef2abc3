//! The text of a `SourceDebugExtension` attribute, as JSR 45 defines it.

use stackglot_classfile::ClassFile;

/// Maps the lines of a class file to those of the sources that it was generated from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceMap {
    default: String,
    strata: Vec<Stratum>,
}

/// The mapping to one source language.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stratum {
    name: String,
    files: Vec<SourceFile>,
    spans: Vec<Span>,
}

/// An entry of a stratum's file section.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFile {
    id: u32,
    /// Without folders.
    pub name: String,
    /// Relative to a root that the compiler has chosen.
    pub path: Option<String>,
}

/// A line of a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// An index into [`Stratum::files`].
    pub file: usize,
    /// Counted from 1.
    pub line: u32,
}

/// `count` source lines, each of which became `step` lines of the class file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Span {
    file_id: u32,
    input: u32,
    count: u32,
    output: u32,
    step: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Section {
    Files,
    Lines,
    /// A vendor's, or one from a later version of the format.
    Other,
    End,
}

impl SourceMap {
    /// The map of a class, if it has a sound one.
    pub fn of(class: &ClassFile<'_>) -> Option<Self> {
        Self::parse(&class.debug_extension()?.decode())
    }

    /// Parses a map that is whole and resolved, which is to say that it embeds no others.
    pub fn parse(text: &str) -> Option<Self> {
        let lines = text.split('\n').flat_map(|l| l.strip_suffix('\r').unwrap_or(l).split('\r'));
        let mut lines = lines.map(str::trim);
        lines.next().filter(|&header| header == "SMAP")?;
        let default = lines.nth(1)?.to_owned();

        let (mut strata, mut section) = (Vec::<Stratum>::new(), Section::Other);
        while let Some(line) = lines.next() {
            if let Some(heading) = line.strip_prefix('*') {
                let (letter, name) = heading.split_at_checked(1)?;
                section = match letter {
                    "F" => Section::Files,
                    "L" => Section::Lines,
                    // Some compilers end each stratum, so read on.
                    "E" => Section::End,
                    "O" | "C" => return None,
                    _ => Section::Other,
                };
                if letter == "S" {
                    let name = name.trim().to_owned();
                    strata.push(Stratum { name, files: Vec::new(), spans: Vec::new() });
                }
            } else if !line.is_empty() {
                match section {
                    Section::Files => strata.last_mut()?.add_file(line, &mut lines)?,
                    Section::Lines => strata.last_mut()?.add_span(line)?,
                    Section::Other | Section::End => {}
                }
            }
        }
        (section == Section::End).then_some(Self { default, strata })
    }

    /// The stratum of this name.
    pub fn stratum(&self, name: &str) -> Option<&Stratum> {
        self.strata.iter().find(|stratum| stratum.name == name)
    }

    /// The stratum that the compiler wants users to see.
    pub fn default_stratum(&self) -> Option<&Stratum> {
        self.stratum(&self.default)
    }
}

impl Stratum {
    /// Such as `JSP`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its source files, in the map's order.
    pub fn files(&self) -> &[SourceFile] {
        &self.files
    }

    /// Where a line of the class file came from. Of several answers, the first counts.
    pub fn place(&self, output: u32) -> Option<Place> {
        let (span, offset) = self.spans.iter().find_map(|span| {
            let offset = output.checked_sub(span.output)?.checked_div(span.step)?;
            (offset < span.count).then_some((span, offset))
        })?;
        Some(Place {
            file: self.files.iter().position(|file| file.id == span.file_id)?,
            line: span.input.checked_add(offset).filter(|&line| line > 0)?,
        })
    }

    /// `ID NAME`, or `+ ID NAME` with a path on the next line.
    fn add_file<'a>(&mut self, line: &str, rest: &mut impl Iterator<Item = &'a str>) -> Option<()> {
        let (entry, path) = match line.strip_prefix('+') {
            Some(entry) => (entry.trim_start(), Some(rest.next()?.to_owned())),
            None => (line, None),
        };
        let (id, name) = entry.split_once([' ', '\t'])?;
        self.files.push(SourceFile { id: number(id)?, name: name.trim().to_owned(), path });
        Some(())
    }

    /// `INPUT[#FILE][,COUNT]:OUTPUT[,STEP]`. The file is that of the line before, unless given.
    fn add_span(&mut self, line: &str) -> Option<()> {
        let (input, output) = line.split_once(':')?;
        let (input, count) = with_option(input, ',', 1)?;
        let last_file = self.spans.last().map_or(0, |span| span.file_id);
        let (input, file_id) = with_option(input, '#', last_file)?;
        let (output, step) = with_option(output, ',', 1)?;
        let (input, output) = (number(input)?, number(output)?);
        self.spans.push(Span { file_id, input, count, output, step });
        Some(())
    }
}

fn number(text: &str) -> Option<u32> {
    text.trim().parse().ok()
}

/// Splits off the number that follows `mark`, if there is such a mark.
fn with_option(text: &str, mark: char, default: u32) -> Option<(&str, u32)> {
    match text.split_once(mark) {
        Some((rest, option)) => Some((rest, number(option)?)),
        None => Some((text, default)),
    }
}
