//! The values in a call's Truffle frame, each as its own language spells it.

use crate::root::Root;
use crate::{espresso, python, string};
use stackglot_sdk::{Frame, Value, Variable};
use std::borrow::Cow;

// What `indexedTags` says of a slot.
const OBJECT: u8 = 0;
const LONG: u8 = 1;
const INT: u8 = 2;
const DOUBLE: u8 = 3;
const BOOLEAN: u8 = 5;

type Named = Vec<(String, Option<String>)>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Language {
    JavaScript,
    Python,
}

/// `call` is its entry in the plan for frames, and `frame` in that for variables.
pub(crate) fn of(marker: Frame, call: Value, frame: Value) -> Vec<Variable> {
    let class = call.get("root").get("class").text().unwrap_or_default();
    let is_resumed = class.contains("Generator") || class.contains("Async");
    let named = match Root::read(call) {
        Root::Script { .. } => javascript(frame.get(if is_resumed { "javascript" } else { "own" })),
        Root::Bytecode { .. } if class.starts_with(python::PACKAGE) => {
            slots(frame.get(if is_resumed { "python" } else { "own" }), Language::Python)
        }
        Root::Bytecode { .. } => {
            espresso::bci(call).map(|bci| java(frame, bci)).unwrap_or_default()
        }
        _ => Vec::new(),
    };
    named.iter().map(|(name, value)| marker.variable(0, name, value.as_deref())).collect()
}

/// With those of its blocks, outermost first.
fn javascript(frame: Value) -> Named {
    let is_scope =
        |(name, _): &(Value, Value)| string::text(*name).is_some_and(|it| it == "<blockscope>");
    let scope = frame.get("names").items().zip(frame.get("objects").items()).find(is_scope);
    let blocks = scope.into_iter().flat_map(|(_, it)| it.get("blocks").items());
    let blocks: Vec<_> = blocks
        .take_while(|it| {
            it.get("names").items().next().and_then(string::text).is_some_and(|it| it == "<parent>")
        })
        .collect();
    [frame]
        .into_iter()
        .chain(blocks.into_iter().rev())
        .flat_map(|it| slots(it, Language::JavaScript))
        .collect()
}

fn slots(frame: Value, language: Language) -> Named {
    let tags = frame.get("tags").bytes().unwrap_or_default();
    let all = frame.get("names").items().zip(frame.get("objects").items()).zip(tags).enumerate();
    let named = all.filter_map(|(index, ((name, object), tag))| {
        let name = string::text(name).filter(|it| !it.starts_with(['<', ':', '.']))?;
        let bits = frame.get("primitives").int_at(index);
        let object = if object.get("cell").is_missing() { object } else { object.get("cell") };
        let value = match *tag {
            LONG => bits.map(|it| it.to_string()),
            INT => bits.map(|it| (it as i32).to_string()),
            DOUBLE => bits.map(|it| language.float(f64::from_bits(it.cast_unsigned()))),
            BOOLEAN => bits.map(|it| language.boolean(it as i32 != 0)),
            // Nothing has been assigned to it yet.
            OBJECT
                if object.is_null()
                    || object.get("class").text().is_some_and(|it| it.ends_with(".Dead")) =>
            {
                return None;
            }
            OBJECT => language.object(object, frame.get("undefined")),
            _ => return None,
        };
        Some((name.into_owned(), value))
    });
    named.collect()
}

impl Language {
    fn boolean(self, truth: bool) -> String {
        if self == Self::Python {
            ["False", "True"][usize::from(truth)].to_owned()
        } else {
            truth.to_string()
        }
    }

    fn float(self, number: f64) -> String {
        if self == Self::Python {
            format!("{number:?}").replace("NaN", "nan")
        } else {
            number.to_string().replace("inf", "Infinity")
        }
    }

    fn object(self, object: Value, undefined: Value) -> Option<String> {
        let (class, number) = (object.get("class").text()?, object.get("number"));
        Some(match class.rsplit('.').next()? {
            "Integer" | "Long" | "SafeInteger" => number.int()?.to_string(),
            "Double" => self.float(number.float()?),
            "Boolean" => self.boolean(number.bool()?),
            "TruffleString" => quoted(string::start(object.get("text"))?),
            "Nullish" => {
                if object.get("id") == undefined { "undefined" } else { "null" }.to_owned()
            }
            "PNone" => "None".to_owned(),
            name => format!("<{name}>"),
        })
    }
}

fn quoted((text, is_whole): (Cow<'_, str>, bool)) -> String {
    format!("{text:?}{}", if is_whole { "" } else { "…" })
}

/// Espresso's slots have no types, so only a class with a table of its variables has any.
fn java(frame: Value, bci: i64) -> Named {
    let (method, own) = (frame.get("java"), frame.get("own"));
    let tables =
        method.get("tables").items().filter(|it| it.get("is_generic").bool() == Some(false));
    let is_in_scope =
        |it: &Value| it.get("start").int() <= Some(bci) && Some(bci) <= it.get("end").int();
    let named = |local: Value| {
        let index = usize::try_from(local.get("slot").int()?).ok()?.checked_add(1)?;
        // In a larger method, what is no longer needed is set to zero.
        let bits = own
            .get("primitives")
            .int_at(index)
            .filter(|it| *it != 0 || method.get("clears_dead").text().is_none());
        let value = match local.get("type").bytes()?.first()? {
            b'L' | b'[' => own.get("objects").items().nth(index).and_then(java_object),
            b'J' => bits.map(|it| it.to_string()),
            b'D' => bits.map(|it| format!("{:?}", f64::from_bits(it.cast_unsigned()))),
            b'F' => bits.map(|it| format!("{:?}", f32::from_bits(it as u32))),
            b'Z' => bits.map(|it| (it as i32 != 0).to_string()),
            b'C' => bits.and_then(|it| char::from_u32(it as u32)).map(|it| format!("{it:?}")),
            _ => bits.map(|it| (it as i32).to_string()),
        };
        Some((espresso::symbol(local.get("name"))?.into_owned(), value))
    };
    tables.flat_map(|it| it.get("locals").items()).filter(is_in_scope).filter_map(named).collect()
}

/// The guest's `null` is an object with no class.
fn java_object(object: Value) -> Option<String> {
    if object.get("java_class").is_null() {
        return Some("null".to_owned());
    }
    let class = espresso::class_name(object.get("java_class"))?;
    let text = espresso::text(object.get("java_string")).filter(|_| class == "java.lang.String");
    Some(text.map_or_else(|| format!("<{class}>"), quoted))
}
