//! Compiled Ruby, whose scope is spelled out in the JVM method's name.

use crate::owner::Owner;
use crate::scope::Scope;
use stackglot_sdk::{Method, Rename, Role};

/// One way of spelling `PREFIX KIND [SEPARATOR NAME] [NUMBER DIGITS] [VARARGS]`.
struct Spelling {
    prefix: &'static str,
    separator: char,
    number: &'static str,
    varargs: &'static str,
}

/// JRuby 9, then JRuby 10.
const SPELLINGS: [Spelling; 2] = [
    Spelling { prefix: "RUBY$", separator: '$', number: "$", varargs: "$__VARARGS__" },
    Spelling {
        prefix: "\u{fe0f}\u{2764}\u{a0}",
        separator: '\u{a0}',
        number: "\u{a0}#",
        varargs: "\u{a0}**",
    },
];

/// The role of a method that JRuby's compiler made.
pub(crate) fn role(method: &Method) -> Option<Role> {
    let renamed = SPELLINGS.iter().find_map(|spelling| spelling.rename(method));
    renamed.map(Role::from).or_else(|| is_helper(method).then_some(Role::Hide))
}

impl Spelling {
    fn rename(&self, method: &Method) -> Option<Rename> {
        // The wrapper checks the arguments, so it is the only frame of a call with the wrong ones.
        let wrapped = method.name().strip_suffix(self.varargs);
        let spelled = wrapped.unwrap_or(method.name()).strip_prefix(self.prefix)?;
        let spelled = spelled.rsplit_once(self.number).map_or(spelled, |(rest, _)| rest);
        let (kind, name) = spelled.split_once(self.separator).unwrap_or((spelled, ""));
        let scope = match kind {
            "method" | "def" => Scope::Method,
            "block" | "{}" => Scope::Block,
            "class" => Scope::Class,
            "module" => Scope::Module,
            "metaclass" => Scope::SingletonClass,
            "script" => Scope::Script,
            _ => return None,
        };
        let mut buffer = String::new();
        let label = scope.label(&unescape(name)?, &mut buffer);
        let field = format!("{}_StaticScope", wrapped.unwrap_or(method.name()));
        let has_owner = matches!(scope, Scope::Method | Scope::Block);
        let owner = has_owner.then(|| method.read_static(&field, Owner::read)).flatten().flatten();
        let rename = Owner::qualify(owner.as_ref(), label, method.file(), |it| Rename::to(it));
        Some(match wrapped {
            Some(body) => rename.forwards_to(method.class(), body),
            None => rename,
        })
    }
}

/// Call sites, literals and the script's entry point, which carry the Ruby file but are no frames.
fn is_helper(method: &Method) -> bool {
    let in_ruby_file = method.file().is_some_and(|file| file.ends_with(".rb"));
    let takes_context = method.descriptor().starts_with("(Lorg/jruby/runtime/ThreadContext;");
    match method.name() {
        "run" => method.is_static() && takes_context && is_script_entry(method),
        "<clinit>" => in_ruby_file,
        name => method.is_synthetic() && (in_ruby_file || takes_context && name.contains(':')),
    }
}

fn is_script_entry(method: &Method) -> bool {
    method.descriptor().contains("IRubyObject;Ljava/lang/String;Z)")
}

/// Undoes the escapes of characters that a JVM method's name cannot hold.
fn unescape(name: &str) -> Option<String> {
    const ESCAPES: &str = "-|,?!%{}^_";
    const MEANINGS: &[u8] = b"\\/.;:$[]<>";
    let Some(escaped) = name.strip_prefix("\\=") else { return Some(name.to_owned()) };
    let mut characters = escaped.chars();
    let mut plain = String::new();
    while let Some(character) = characters.next() {
        plain.push(match character {
            '\\' => MEANINGS[ESCAPES.find(characters.next()?)?].into(),
            _ => character,
        });
    }
    Some(plain)
}

#[cfg(test)]
mod tests {
    use crate::JRuby;
    use stackglot_sdk::testing::{Harness, HostFrame, State};

    const STATIC_SYNTHETIC: u16 = 0x1008;

    fn frame(name: &str) -> HostFrame {
        HostFrame::new("rails", name).file("bin/rails").line(3)
    }

    fn show(stack: &[HostFrame]) -> Vec<String> {
        Harness::<JRuby>::new().show(stack, &State::missing())
    }

    #[test]
    fn both_spellings_give_the_same_labels() {
        for (old, new, label) in [
            ("method$empty?$13", "def empty? #13", "empty?"),
            (r"method$\=\{\}=$2", r"def \=\{\}= #2", "[]="),
            (r"method$\=\^=\_$2", r"def \=\^=\_ #2", "<=>"),
            ("method$**$1", "def ** #1", "**"),
            ("method$voil\u{c3}\u{a0}$1", "def voil\u{c3}\u{a0} #1", "voilà"),
            (r"block$\=\^main\_$0", r"{} \=\^main\_ #0", "block in <main>"),
            (r"block$\=\^DUMMY_MC\!2\_$4", r"{} \=\^DUMMY_MC\!2\_ #4", "block in singleton class"),
            ("class$Cart$5", "class Cart #5", "<class:Cart>"),
            ("module$Shop$6", "module Shop #6", "<module:Shop>"),
            ("metaclass$7", "metaclass #7", "singleton class"),
            ("script", "script", "<main>"),
        ] {
            let new = format!("\u{fe0f}\u{2764} {new}").replace(' ', "\u{a0}");
            let expected = format!("{label} (bin/rails:3)");
            assert_eq!(show(&[frame(&format!("RUBY${old}")), frame(&new)]), [&*expected; 2]);
        }
    }

    #[test]
    fn a_varargs_wrapper_shows_only_when_it_has_not_called_its_method() {
        let wrapper = frame("RUBY$method$pay$1$__VARARGS__").line(1);
        assert_eq!(show(&[frame("RUBY$method$pay$1"), wrapper.clone()]), ["pay (bin/rails:3)"]);
        assert_eq!(show(&[wrapper]), ["pay (bin/rails:1)"]);
    }

    #[test]
    fn helpers_are_hidden_whatever_the_file_is_called() {
        let descriptor = "(Lorg/jruby/runtime/ThreadContext;Lorg/jruby/runtime/builtin/IRubyObject;\
                          Ljava/lang/String;Z)V";
        let stack = ["invokeOther35:new", "run"]
            .map(|name| frame(name).descriptor(descriptor).access(STATIC_SYNTHETIC));
        assert_eq!(show(&stack), [""; 0]);
    }
}
