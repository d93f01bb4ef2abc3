//! Finds the `@JRubyMethod` annotations in a class file.
//!
//! JRuby's classes are large, so this skips what a general parser would decode.

const ANNOTATION: &[u8] = b"Lorg/jruby/anno/JRubyMethod;";
/// Annotations may nest; those of interest do not.
const MAX_NESTING: u32 = 8;

/// A Java method that implements a Ruby one.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Binding {
    pub(crate) java_name: String,
    pub(crate) descriptor: String,
    /// The first of its Ruby names, which is the one that backtraces print.
    pub(crate) ruby_name: String,
    /// Backtraces leave it out, as they do `raise` and `send`.
    pub(crate) omitted: bool,
}

/// The bindings of a class, or nothing if the bytes are not a class file.
pub(crate) fn bindings(class_file: &[u8]) -> Option<Vec<Binding>> {
    let mut file = Reader(class_file.strip_prefix(b"\xCA\xFE\xBA\xBE")?);
    file.take(4)?;
    let pool = Pool::read(&mut file)?;
    file.take(6)?;
    let interfaces = file.short()?;
    file.take(2 * interfaces)?;

    let mut bindings = Vec::new();
    // Fields come first, and have the same layout as methods.
    for _ in 0..2 {
        for _ in 0..file.short()? {
            file.take(2)?;
            let (name, descriptor) = (pool.next(&mut file)?, pool.next(&mut file)?);
            for _ in 0..file.short()? {
                let attribute = pool.next(&mut file)?;
                let size = file.number(4)?;
                let mut body = Reader(file.take(size)?);
                if attribute != b"RuntimeVisibleAnnotations" {
                    continue;
                }
                for _ in 0..body.short()? {
                    let annotation = pool.annotation(&mut body, 0)?;
                    if annotation.class == ANNOTATION {
                        bindings.push(Binding {
                            java_name: text(name),
                            descriptor: text(descriptor),
                            ruby_name: text(annotation.name.unwrap_or(name)),
                            omitted: annotation.omit,
                        });
                    }
                }
            }
        }
    }
    Some(bindings)
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, size: usize) -> Option<&'a [u8]> {
        self.0.split_off(..size)
    }

    fn number(&mut self, size: usize) -> Option<usize> {
        Some(self.take(size)?.iter().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    fn short(&mut self) -> Option<usize> {
        self.number(2)
    }
}

/// The bytes of each constant.
struct Pool<'a>(Vec<&'a [u8]>);

struct Annotation<'a> {
    class: &'a [u8],
    name: Option<&'a [u8]>,
    omit: bool,
}

impl<'a> Pool<'a> {
    fn read(file: &mut Reader<'a>) -> Option<Self> {
        let count = file.short()?;
        let mut constants: Vec<&[u8]> = Vec::with_capacity(count);
        constants.push(&[]);
        while constants.len() < count {
            let tag = file.number(1)?;
            let size = match tag {
                1 => file.short()?,
                7 | 8 | 16 | 19 | 20 => 2,
                15 => 3,
                3 | 4 | 9..=12 | 17 | 18 => 4,
                5 | 6 => 8,
                _ => return None,
            };
            constants.push(file.take(size)?);
            // A long or a double takes two places.
            if matches!(tag, 5 | 6) {
                constants.push(&[]);
            }
        }
        Some(Self(constants))
    }

    /// The constant whose index comes next.
    fn next(&self, reader: &mut Reader) -> Option<&'a [u8]> {
        self.0.get(reader.short()?).copied()
    }

    fn annotation(&self, reader: &mut Reader, nesting: u32) -> Option<Annotation<'a>> {
        let mut annotation = Annotation { class: self.next(reader)?, name: None, omit: false };
        for _ in 0..reader.short()? {
            match (self.next(reader)?, self.value(reader, nesting)?) {
                (b"name", name) => annotation.name = name,
                (b"omit", flag) => annotation.omit = flag.is_some_and(|flag| flag != [0; 4]),
                _ => {}
            }
        }
        Some(annotation)
    }

    /// Reads an element's value, and gives its first constant, if it has one.
    fn value(&self, reader: &mut Reader, nesting: u32) -> Option<Option<&'a [u8]>> {
        match reader.take(1)? {
            _ if nesting > MAX_NESTING => None,
            b"e" => reader.take(4).map(|_| None),
            b"@" => self.annotation(reader, nesting + 1).map(|_| None),
            b"[" => (0..reader.short()?)
                .try_fold(None, |first, _| Some(first.or(self.value(reader, nesting + 1)?))),
            _ => self.next(reader).map(Some),
        }
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// A class whose methods are given as Java name, descriptor, Ruby names and `omit`.
    pub(crate) fn class_file(methods: &[(&str, &str, &[&str], bool)]) -> Vec<u8> {
        let short = |number: usize| (number as u16).to_be_bytes();
        // Constants 1 and 2 are a long, and 3 is the integer 1.
        let mut pool = vec![5, 0, 0, 0, 0, 0, 0, 0, 0, 3, 0, 0, 0, 1];
        let mut count = 4;
        let mut text = |text: &[u8]| {
            pool.extend([&[1][..], &short(text.len()), text].concat());
            count += 1;
            short(count - 1)
        };
        let mut members = [[0; 10].as_slice(), &short(methods.len())].concat();
        for &(name, descriptor, ruby_names, omit) in methods {
            let mut body = [short(1), text(ANNOTATION), short(1 + usize::from(omit))].concat();
            body.extend([&text(b"name")[..], b"[", &short(ruby_names.len())].concat());
            for name in ruby_names {
                body.extend([&b"s"[..], &text(name.as_bytes())].concat());
            }
            if omit {
                body.extend([&text(b"omit")[..], b"Z", &short(3)].concat());
            }
            let (name, descriptor) = (text(name.as_bytes()), text(descriptor.as_bytes()));
            let attribute = text(b"RuntimeVisibleAnnotations");
            let head =
                [short(1), name, descriptor, short(1), attribute, short(0), short(body.len())];
            members.extend(head.concat().into_iter().chain(body));
        }
        [&b"\xCA\xFE\xBA\xBE\0\0\0\x34"[..], &short(count), &pool, &members].concat()
    }

    #[test]
    fn a_class_file_that_stops_anywhere_has_no_bindings() {
        let whole = class_file(&[("op_aref", "()V", &["[]", "slice"], true)]);
        assert_eq!(bindings(&whole).unwrap()[0].ruby_name, "[]");
        for size in 0..whole.len() {
            assert_eq!(bindings(&whole[..size]), None);
        }
    }
}
