//! What `inspect` would give, for the objects that need no Ruby code to be printed.

use crate::scope::identifier;
use stackglot_sdk::Value;

/// `None` if the object was not copied.
pub(crate) fn inspect(object: Value) -> Option<String> {
    let class = object.get("class").text()?;
    let (value, kind) = (object.get("value"), object.get("type").text());
    // From JRuby 10, some of these have nested subclasses.
    let known = match class.strip_prefix("org.jruby.").unwrap_or_default() {
        "RubyNil" => Some("nil".to_owned()),
        "RubyBoolean$True" => Some("true".to_owned()),
        "RubyBoolean$False" => Some("false".to_owned()),
        "RubyFloat" => value.float().map(float),
        "RubySymbol" => symbol(value),
        name if name.starts_with("RubyFixnum") => value.int().map(|number| number.to_string()),
        name if name == "RubyString" || name.starts_with("RubyString$") => {
            string(object.get("bytes"))
        }
        "RubyArray" | "RubyArrayNative" => array(object, &[]),
        "specialized.RubyArrayOneObject" => array(object, &["only"]),
        "specialized.RubyArrayTwoObject" => array(object, &["car", "cdr"]),
        _ => None,
    };
    known.or_else(|| Some(format!("#<{}>", identifier(kind.unwrap_or("…")))))
}

/// A small array keeps its elements in the fields `packed` until it outgrows them.
fn array(array: Value, packed: &[&str]) -> Option<String> {
    let list = array.get("items");
    let items: Option<Vec<_>> = if list.is_missing() || list.is_null() && packed.is_empty() {
        None
    } else if list.is_null() {
        packed.iter().map(|field| inspect(array.get(field))).collect()
    } else {
        list.items().map(inspect).chain(list.is_cut().then(|| Some("…".to_owned()))).collect()
    };
    Some(format!("[{}]", items?.join(", ")))
}

fn float(number: f64) -> String {
    let text = format!("{number:?}").replace("inf", "Infinity");
    let Some((digits, power)) = text.split_once('e') else { return text };
    let point = if digits.contains('.') { "" } else { ".0" };
    format!("{digits}{point}e{:+03}", power.parse::<i32>().unwrap_or_default())
}

fn symbol(value: Value) -> Option<String> {
    let name = identifier(value.text()?);
    let word = name.strip_suffix(['?', '!', '=']).unwrap_or(&name);
    let is_plain = word.starts_with(|c: char| !c.is_ascii_digit())
        && word.chars().all(|c| c.is_alphanumeric() || c == '_');
    let ending = if value.is_cut() { "…" } else { "" };
    Some(format!(":{}{ending}", if is_plain { name.to_string() } else { quote(name.as_bytes()) }))
}

fn string(bytes: Value) -> Option<String> {
    Some(quote(bytes.bytes()?) + if bytes.is_cut() { "…" } else { "" })
}

/// Whatever their encoding, bytes are shown as UTF-8 where they can be.
fn quote(bytes: &[u8]) -> String {
    let mut quoted = String::from('"');
    for chunk in bytes.utf8_chunks() {
        let mut characters = chunk.valid().chars().peekable();
        while let Some(character) = characters.next() {
            match character {
                '"' | '\\' | '\n' | '\r' | '\t' => quoted.extend(character.escape_default()),
                '#' if matches!(characters.peek(), Some('{' | '$' | '@')) => quoted += "\\#",
                _ if character.is_control() => {
                    quoted += &format!("\\u{:04X}", u32::from(character))
                }
                _ => quoted.push(character),
            }
        }
        quoted.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02X}")));
    }
    quoted + "\""
}
