//! Compiled JavaScript. A function's body is the static method `_c_NAME_INDEX`.

use crate::function_name;
use stackglot_sdk::{Function, Method, Rename, Role};

const GENERATED_PACKAGE: &str = "org.mozilla.javascript.gen.";
const CONTEXT: &str = "Lorg/mozilla/javascript/Context;";

/// The role of a function's body, or of a piece of one.
pub(crate) fn role(method: &Method) -> Option<Role> {
    if !method.is_static() || !method.descriptor().contains(CONTEXT) {
        return None;
    }
    let body = method.name().strip_prefix("_c_")?;
    let (name, index) = body.strip_suffix("_gen").unwrap_or(body).rsplit_once('_')?;
    if index.strip_prefix("literal").is_some_and(is_number) {
        // Part of a large literal. Its caller is the same function, and has the line.
        return Some(Role::Hide);
    }
    if !is_number(index) {
        return None;
    }
    let name = function_name(Some(name).filter(|_| body != "script_0"));
    let rename = Rename::to(Function::named(name).file(method.file()));
    Some(if method.has_lines() {
        rename.into()
    } else {
        // From 1.9, an overload with no lines may unpack the arguments.
        rename.forwards_to(method.class(), method.name()).into()
    })
}

/// Whether a method that is not named as a body has a script's lines all the same.
pub(crate) fn is_unknown_body(method: &Method) -> bool {
    method.class().starts_with(GENERATED_PACKAGE) && method.has_lines()
}

/// Whether Rhino has generated this method to pass a call on. Such a class can be in any package.
pub(crate) fn is_glue(method: &Method) -> bool {
    let extends_rhino = method.superclass().is_some_and(|name| name.starts_with("org.mozilla."));
    let has_script = method.file().is_none_or(|file| file.is_empty() || file.ends_with(".js"));
    method.file() == Some("<adapter>") || extends_rhino && has_script && !method.has_lines()
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use crate::Rhino;
    use stackglot_sdk::testing::{Harness, HostFrame, State, take_log};

    fn generated(name: &str) -> HostFrame {
        HostFrame::new("org.mozilla.javascript.gen.shop_js_1", name)
            .descriptor("(Lorg/mozilla/javascript/Context;)Ljava/lang/Object;")
            .access(0x0008)
            .file("shop.js")
    }

    fn show(stack: &[HostFrame]) -> Vec<String> {
        Harness::<Rhino>::new().show(stack, &State::missing())
    }

    #[test]
    fn names_that_look_like_the_compilers_suffixes_survive() {
        for (method, name) in [
            ("_c_pay_gen_2", "pay_gen"),
            ("_c_pay_2_3_gen", "pay_2"),
            ("_c_a_literal1_4", "a_literal1"),
            ("_c_script_7", "script"),
            ("_c_script_0", "<anonymous>"),
        ] {
            assert_eq!(show(&[generated(method).line(3)]), [format!("{name} (shop.js:3)")]);
        }
    }

    #[test]
    fn a_users_java_stays_whatever_it_is_called() {
        let stack = [
            HostFrame::new("acme.Tool", "_c_pay_1").access(0x0008).line(4),
            HostFrame::new("acme.Fn", "call")
                .superclass("org.mozilla.javascript.NativeFunction")
                .file("Fn.java"),
        ];
        assert_eq!(
            show(&stack),
            ["acme.Tool._c_pay_1 (:4) [host]", "acme.Fn.call (Fn.java) [host]"]
        );
    }

    #[test]
    fn unknown_names_stay_and_are_reported_once() {
        let shown = show(&["fn$pay", "_c_pay_x"].map(|name| generated(name).line(3)));
        assert!(shown.len() == 2 && shown.iter().all(|frame| frame.ends_with("[host]")));
        assert_eq!(take_log().len(), 1);
    }
}
