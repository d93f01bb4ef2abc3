//! Rebuilds the message of a `NameError`, which Ruby formats only when it is asked.

use crate::modules::{ModuleName, defines};
use crate::scope::identifier;
use stackglot_sdk::Value;

/// JRuby 9 prints an address in place of a longer description.
const MAX_DESCRIPTION: usize = 65;

/// The message, unless it needs the receiver's `inspect` or its address.
pub(crate) fn message(parts: Value) -> Option<String> {
    let format = parts.get("format").text()?;
    let name = match parts.get("symbol").text() {
        Some(symbol) => identifier(symbol),
        None => String::from_utf8_lossy(parts.get("string").bytes()?),
    };

    let mut message = String::new();
    let mut rest = format;
    while let Some((before, directive)) = rest.split_once('%') {
        message.push_str(before);
        rest = if let Some(rest) = directive.strip_prefix("s%s%s") {
            // JRuby 10 changed the quotes and the description together.
            message += &receiver(parts, format.contains('`'))?;
            rest
        } else if let Some(rest) = directive.strip_prefix("2$s") {
            message += &module(parts)?;
            rest
        } else {
            message += &name;
            directive.strip_prefix("1$s").or_else(|| directive.strip_prefix('s'))?
        };
    }
    Some(message + rest)
}

fn module(parts: Value) -> Option<String> {
    ModuleName::read(parts.get("module"))?.exact().filter(|name| name.len() <= MAX_DESCRIPTION)
}

fn receiver(parts: Value, inspects: bool) -> Option<String> {
    // Only the top-level object has these as methods of its own.
    let is_main = ["include", "using", "public"].iter().all(|m| defines(parts.get("methods"), m));
    let (description, class, kind) = match parts.get("receiver").text()? {
        "org.jruby.RubyNil" => ("nil".into(), "NilClass", ""),
        "org.jruby.RubyBoolean$True" => ("true".into(), "TrueClass", ""),
        "org.jruby.RubyBoolean$False" => ("false".into(), "FalseClass", ""),
        "org.jruby.RubyClass" => (module(parts)?, "Class", "class "),
        "org.jruby.RubyModule" => (module(parts)?, "Module", "module "),
        _ if is_main => ("main".into(), "Object", ""),
        _ if inspects => return None,
        _ => (ModuleName::read(parts.get("class"))?.exact()?, "", "an instance of "),
    };
    Some(if inspects { [&description, ":", class].concat() } else { [kind, &description].concat() })
}

#[cfg(test)]
mod tests {
    use crate::modules::tests::nesting;
    use stackglot_sdk::testing::State;

    const OLD: &str = "undefined method `%s' for %s%s%s";
    const NEW: &str = "undefined method '%s' for %s%s%s";

    fn message(format: &str, receiver: &str, class: &str) -> Option<String> {
        let parts = State::record([
            ("format", format.into()),
            ("symbol", "pay".into()),
            ("receiver", format!("org.jruby.{receiver}").as_str().into()),
            ("module", nesting("Shop::Cart")),
            ("class", nesting(class)),
        ]);
        super::message(parts.value())
    }

    #[test]
    fn each_version_describes_the_receiver_in_its_own_way() {
        for (format, receiver, expected) in [
            (OLD, "RubyNil", "undefined method `pay' for nil:NilClass"),
            (NEW, "RubyNil", "undefined method 'pay' for nil"),
            (OLD, "RubyClass", "undefined method `pay' for Shop::Cart:Class"),
            (NEW, "RubyClass", "undefined method 'pay' for class Shop::Cart"),
            (NEW, "RubyObject", "undefined method 'pay' for an instance of Item"),
            (
                "uninitialized constant %2$s::%1$s",
                "RubyClass",
                "uninitialized constant Shop::Cart::pay",
            ),
        ] {
            assert_eq!(message(format, receiver, "Item").unwrap(), expected);
        }
    }

    #[test]
    fn what_needs_ruby_code_or_an_address_is_not_guessed() {
        assert_eq!(message(OLD, "RubyObject", "Item"), None);
        assert_eq!(message(NEW, "RubyObject", "?"), None);
        assert_eq!(message("%p is wrong", "RubyNil", "Item"), None);
    }
}
