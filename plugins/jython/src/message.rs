//! What `str` would give for an exception, as long as no Python code has a say in it.

use crate::classes::Class;
use crate::objects::{Object, Text, escape};
use stackglot_sdk::Value;

/// Where the parts of a message are.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    /// The exception object.
    Instance(Value<'a>),
    /// What will be passed to the class to make that object.
    Arguments(Value<'a>),
    /// The fields of a throwable from the parser.
    Parser(Value<'a>),
}

/// The standard classes that have a `__str__`, each with the attributes that it prints.
const PRINTERS: [(&str, &[&str]); 7] = [
    ("BaseException", &[]),
    ("KeyError", &[]),
    ("EnvironmentError", &["errno", "strerror", "filename"]),
    ("SyntaxError", &["msg", "filename", "lineno"]),
    ("UnicodeDecodeError", UNICODE_ATTRIBUTES),
    ("UnicodeEncodeError", UNICODE_ATTRIBUTES),
    ("UnicodeTranslateError", UNICODE_ATTRIBUTES),
];
const UNICODE_ATTRIBUTES: &[&str] = &["encoding", "object", "start", "end", "reason"];

pub(crate) fn of(classes: &[Class], source: Source) -> Option<String> {
    let (place, (printer, attributes)) =
        classes.iter().enumerate().find_map(|(place, class)| {
            Some((place, *PRINTERS.iter().find(|(name, _)| class.standard_name() == Some(name))?))
        })?;
    let overridden = |names| classes[..place].iter().any(|class| class.overrides(names));
    if overridden(&["__str__"]) || !attributes.is_empty() && overridden(attributes) {
        return None;
    }

    let (arguments, attributes) = match source {
        Source::Instance(value) => {
            let slots = value.get("slots").items().map(Object::read);
            (Object::read_all(value.get("items"))?, slots.collect())
        }
        Source::Arguments(_) if classes.iter().any(|c| c.overrides(&["__new__", "__init__"])) => {
            return None;
        }
        Source::Arguments(value) => {
            let arguments = spread(value, classes[0].standard_name() == Some("KeyError"))?;
            let attributes = attributes_from(printer, &arguments)?;
            (arguments, attributes)
        }
        Source::Parser(error) => {
            let text = |name| error.get(name).text().map(|start| Text { start, is_cut: false });
            let place = [Object::Unicode(text("file")?), Object::Int(error.get("line").int()?)];
            return syntax(&Object::Bytes(text("text")?), &place[0], &place[1]);
        }
    };

    match (printer, &arguments[..], &attributes[..]) {
        ("KeyError", [key], _) => key.repr(),
        ("BaseException" | "KeyError", ..) => plain(arguments),
        ("EnvironmentError", _, [number, text, file]) => environment(number, text, file, arguments),
        ("SyntaxError", _, [text, file, line]) => syntax(text, file, line),
        ("UnicodeDecodeError", arguments, _) => unicode(arguments, true),
        ("UnicodeEncodeError", arguments, _) => unicode(arguments, false),
        _ => None,
    }
}

/// A tuple stands for several arguments, except as the key of a `KeyError`.
fn spread(value: Value<'_>, is_key: bool) -> Option<Vec<Object<'_>>> {
    match Object::read(value) {
        Object::None => Some(Vec::new()),
        Object::Tuple(items) if !is_key => Some(items),
        Object::Opaque => None,
        object => Some(vec![object]),
    }
}

/// What a standard class's `__init__` would store.
fn attributes_from<'a>(printer: &str, arguments: &[Object<'a>]) -> Option<Vec<Object<'a>>> {
    let mut attributes = match (printer, arguments) {
        ("EnvironmentError", [_, _] | [_, _, _]) => arguments.to_vec(),
        ("EnvironmentError", _) => Vec::new(),
        ("SyntaxError", [text, Object::Tuple(place)]) => {
            [std::slice::from_ref(text), place.get(..2)?].concat()
        }
        ("SyntaxError", [_, _, ..]) => return None,
        _ => arguments.to_vec(),
    };
    attributes.resize(attributes.len().max(3), Object::None);
    Some(attributes)
}

fn plain(arguments: Vec<Object>) -> Option<String> {
    match &arguments[..] {
        [] => Some(String::new()),
        [only] => only.str(),
        _ => Object::Tuple(arguments).repr(),
    }
}

fn environment(
    number: &Object,
    text: &Object,
    file: &Object,
    mut arguments: Vec<Object>,
) -> Option<String> {
    if file.is_true()? {
        Some(format!("[Errno {}] {}: {}", number.str()?, text.str()?, file.repr()?))
    } else if number.is_true()? && text.is_true()? {
        Some(format!("[Errno {}] {}", number.str()?, text.str()?))
    } else {
        // A file name is not kept among the arguments.
        if arguments.len() == 3 {
            arguments.pop();
        }
        plain(arguments)
    }
}

fn syntax(text: &Object, file: &Object, line: &Object) -> Option<String> {
    let mut place = Vec::new();
    match file {
        Object::Bytes(_) | Object::Unicode(_) => {
            place.extend(file.str()?.rsplit('/').next().map(str::to_owned))
        }
        Object::None => {}
        _ => return None,
    }
    match line {
        Object::Int(line) => place.push(format!("line {line}")),
        Object::None => {}
        _ => return None,
    }
    let text = text.str()?;
    Some(if place.is_empty() { text } else { format!("{text} ({})", place.join(", ")) })
}

fn unicode(arguments: &[Object], is_decoding: bool) -> Option<String> {
    use Object::{Bytes, Int, Unicode};
    let [encoding, Bytes(text) | Unicode(text), Int(start), Int(end), reason] = arguments else {
        return None;
    };
    let (verb, unit) = if is_decoding { ("decode", "byte") } else { ("encode", "character") };
    let what = if *end == start.checked_add(1)? {
        let culprit = text.start.chars().nth(usize::try_from(*start).ok()?)?;
        let culprit = match is_decoding {
            true => format!("{:#x}", u32::from(culprit)),
            false => format!("u'{}'", escape(culprit)),
        };
        format!("{unit} {culprit} in position {start}")
    } else {
        format!("{unit}s in position {start}-{}", end.checked_sub(1)?)
    };
    Some(format!("'{}' codec can't {verb} {what}: {}", encoding.str()?, reason.str()?))
}
