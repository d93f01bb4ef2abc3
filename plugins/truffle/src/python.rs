//! GraalPy's calls and exceptions.

use crate::root::Root;
use crate::string;
use stackglot_sdk::{Function, GuestException, Value};
use std::borrow::Cow;

pub(crate) const PACKAGE: &str = "com.oracle.graal.python.";
const LANGUAGE: &str = "python";
/// By opcode: how many bytes an instruction has.
const LENGTHS: &[u8] =
    b"1112112211111111111222222222222222221222222222111121111111222222223122111232224444223211\
    222211212411111112211111111112222222222222222222222222222222222222222222222111111114444";

// In the table of positions.
const MORE: i8 = -128;
const NEXT_LINE: i8 = -127;
const OTHER_LINE: i8 = -126;

/// `class` is that of the call's root node, within the package.
pub(crate) fn root(class: &str, call: Value) -> Option<Root> {
    match class {
        "nodes.bytecode.PBytecodeRootNode" | "nodes.bytecode.PBytecodeGeneratorRootNode" => {
            function(call)
        }
        "nodes.function.BuiltinFunctionRootNode" => {
            // An operator is no call to its user.
            let name =
                call.get("root").get("builtin_name").text().filter(|it| !it.starts_with("__"));
            let function = name.map(|name| Function::named(name).language(LANGUAGE).builtin().id());
            Some(
                function
                    .map_or(Root::Plumbing, |function| Root::Builtin { function, is_super: false }),
            )
        }
        _ => (!class.contains("BytecodeDSL")).then_some(Root::Plumbing),
    }
}

fn function(call: Value) -> Option<Root> {
    let (code, source) = (call.get("python"), call.get("python_source"));
    if source.get("internal").bool()? {
        return Some(Root::Plumbing);
    }
    let (name, qualified) = (string::text(code.get("name"))?, string::text(code.get("qualified"))?);
    let owner =
        qualified.rsplit_once('.').map(|(owner, _)| owner).filter(|it| !it.ends_with("<locals>"));
    let function = Function::named(&name).language(LANGUAGE).file(source.get("file").text());
    let function = function.owner(owner).qualified(owner.map(|_| &*qualified)).id();
    let bci = call.get("python_bci").int_at(0).and_then(|it| usize::try_from(it as i32).ok());
    Some(Root::Bytecode { function, line: bci.and_then(|bci| line(code, bci)) })
}

/// The table has where each instruction starts and ends, as differences. It counts only if it ends with the code.
fn line(unit: Value, bci: usize) -> Option<u32> {
    let (code, mut table) = (unit.get("code").bytes()?, unit.get("positions").bytes()?);
    let (mut at, mut line, mut found) = (0, unit.get("first_line").int()?, None);
    while let Some(opcode) = code.get(at) {
        line = line.checked_add(position(&mut table)?)?;
        position(&mut table)?;
        found = if at <= bci { Some(line) } else { found };
        at += usize::from(LENGTHS.get(usize::from(*opcode))? - b'0');
    }
    u32::try_from(found?).ok().filter(|line| *line > 0 && table.is_empty() && bci < code.len())
}

/// Takes one off the table, and gives by how many lines it moves.
fn position(table: &mut &[u8]) -> Option<i64> {
    let mark = table.first()?.cast_signed();
    *table = &table[usize::from(matches!(mark, NEXT_LINE | OTHER_LINE))..];
    let lines = if mark == OTHER_LINE { number(table)? } else { i64::from(mark == NEXT_LINE) };
    number(table).map(|_column| lines)
}

fn number(table: &mut &[u8]) -> Option<i64> {
    let more = table.iter().position(|it| it.cast_signed() != MORE)?;
    let last = i64::from(table.split_off(..=more)?[more].cast_signed());
    Some(more as i64 * if last < 0 { -124 } else { 127 } + last)
}

pub(crate) fn exception(state: Value) -> Option<GuestException> {
    let list = ["python_ancestors", "python_bases"]
        .map(|it| state.get(it))
        .into_iter()
        .find(|it| it.items().next().is_some())?;
    let mut names =
        list.items().filter_map(|it| string::text(it.get("name"))).filter(|it| it != "object");
    Some(GuestException::new(names.next()?).ancestors(names).message(message(state).as_deref()))
}

/// Its only argument, or what the runtime will make that of.
fn message(state: Value<'_>) -> Option<Cow<'_, str>> {
    let text = |it| {
        string::text(Value::get(it, "text")).or_else(|| {
            Some(it.get("itself").text().filter(|_| !it.get("itself").is_cut())?.into())
        })
    };
    if let (Some(only), 1) =
        (state.get("arguments").items().next(), state.get("arguments").items().count())
    {
        return text(only);
    }
    let (format, mut arguments) =
        (string::text(state.get("format"))?, state.get("format_arguments").items());
    if arguments.clone().next().is_none() {
        return Some(format);
    }
    let mut pieces = format.split('%');
    let start = pieces.next()?.to_owned();
    let filled = pieces.try_fold(start, |so_far, piece| match piece.split_at_checked(1)? {
        ("s", rest) => Some(so_far + &text(arguments.next()?)? + rest),
        ("d", rest) => Some(format!("{so_far}{}{rest}", arguments.next()?.get("number").int()?)),
        _ => None,
    });
    filled.map(Cow::from)
}
