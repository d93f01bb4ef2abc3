//! Finds the `@JRubyMethod` annotations in a class file.

use stackglot_sdk::classfile::{ClassFile, Element};

const ANNOTATION: &str = "Lorg/jruby/anno/JRubyMethod;";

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
    let class = ClassFile::parse(class_file)?;
    let binding = |method| {
        let annotation = class.method_annotation(method, ANNOTATION)?;
        let names = match annotation.get("name") {
            Some(Element::List(names)) => &names[..],
            _ => &[],
        };
        let ruby_name = if let [Element::Text(first), ..] = names { *first } else { method.name };
        Some(Binding {
            java_name: method.name.decode().into_owned(),
            descriptor: method.descriptor.decode().into_owned(),
            ruby_name: ruby_name.decode().into_owned(),
            omitted: matches!(annotation.get("omit"), Some(Element::Int(1))),
        })
    };
    Some(class.methods.iter().filter_map(binding).collect())
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// A class whose methods are given as Java name, descriptor, Ruby names and `omit`.
    pub(crate) fn class_file(methods: &[(&str, &str, &[&str], bool)]) -> Vec<u8> {
        let short = |number: usize| (number as u16).to_be_bytes();
        // Constants 1 and 2 are a long, 3 is the integer 1, and 4 is the class with the name in 5.
        let mut pool = vec![5, 0, 0, 0, 0, 0, 0, 0, 0, 3, 0, 0, 0, 1, 7, 0, 5, 1, 0, 1, b'C'];
        let mut count = 6;
        let mut text = |text: &[u8]| {
            pool.extend([&[1][..], &short(text.len()), text].concat());
            count += 1;
            short(count - 1)
        };
        let mut members = [0, 4, 0, 0, 0, methods.len()].map(short).concat();
        for &(name, descriptor, ruby_names, omit) in methods {
            let mut body =
                [short(1), text(ANNOTATION.as_bytes()), short(1 + usize::from(omit))].concat();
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
        [&b"\xCA\xFE\xBA\xBE\0\0\0\x34"[..], &short(count), &pool, &members, &short(0)].concat()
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
