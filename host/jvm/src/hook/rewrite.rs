//! Adds a call to the hook class at the end of a method.
//!
//! The call goes in just before the method's last instruction, which must be its only return. No
//! instruction moves, so every branch, stack map and debug table stays right. A method of any other
//! form is refused: a class that failed verification would break the application.

use super::{HookId, class};
use stackglot_classfile::opcode::*;
use stackglot_classfile::write::TooLarge;
use stackglot_classfile::{Access, ClassFile, Editor, Instruction, access, instructions};

/// Why a class is left as it is.
#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("its class file cannot be read")]
    Unreadable,
    #[error(transparent)]
    TooLarge(#[from] TooLarge),
    #[error("`{0}` is not as this agent knows it")]
    UnknownShape(&'static str),
    #[error("it has no instance method `{0}`")]
    NoMethod(String),
    #[error("`{0}` does not end in its only return")]
    NoSingleExit(String),
    #[error("`{0}` gives up its `this`")]
    LosesThis(String),
}

/// The class file after `change`.
pub(super) fn edit(
    bytes: &[u8],
    change: impl FnOnce(&mut Editor<'_>) -> Result<(), Refusal>,
) -> Result<Vec<u8>, Refusal> {
    let file = ClassFile::parse(bytes).ok_or(Refusal::Unreadable)?;
    let mut editor = Editor::new(&file).ok_or(Refusal::Unreadable)?;
    change(&mut editor)?;
    Ok(editor.finish())
}

pub(super) fn add_hook(editor: &mut Editor<'_>, name: &str, point: HookId) -> Result<(), Refusal> {
    let made = editor.pool.add_member(class::NAME, "made", "(Ljava/lang/Object;I)V")?;
    let call = [&[ALOAD_0][..], &with_operand(SIPUSH, point.0), &with_operand(INVOKESTATIC, made)]
        .concat();

    let (file, mut outcome) = (editor.class, Err(Refusal::NoMethod(name.into())));
    for method in file.methods.iter().filter(|method| method.name.is(name)) {
        if method.access & (access::STATIC | access::BRIDGE | access::NATIVE | access::ABSTRACT)
            != 0
        {
            continue;
        }
        let code = file.code(method).ok_or(Refusal::Unreadable)?;
        if name == "<init>" && delegates(file, code.bytes) {
            continue;
        }
        let end = code.bytes.len().saturating_sub(1);
        let overwrites_this = |it: &Instruction| matches!(it.access(), Some(Access::Store(0, _)));
        let first = instructions(code.bytes).find(|it| it.is_return() || overwrites_this(it));
        if !first.is_some_and(|it| it.is_return() && usize::from(it.bci) == end) {
            return Err(Refusal::NoSingleExit(name.into()));
        }
        if code.stack_map.is_some_and(|table| keeps_this(table) != Some(true)) {
            return Err(Refusal::LosesThis(name.into()));
        }
        editor.change(&code, |code| {
            code.bytecodes.splice(end..end, call.iter().copied());
            code.max_stack = code.max_stack.saturating_add(2);
        })?;
        outcome = Ok(());
    }
    outcome
}

/// An optimiser may leave a `this` that is no longer used out of a `StackMapTable`. `None` for a table
/// that is damaged, or has a kind of frame that is newer than this code.
fn keeps_this(mut table: &[u8]) -> Option<bool> {
    const TOP: u8 = 0;
    fn short(table: &mut &[u8]) -> Option<u16> {
        Some(u16::from_be_bytes(*table.split_off(..2)?.first_chunk()?))
    }
    fn skip_types(table: &mut &[u8], count: u16) -> Option<()> {
        (0..count).try_for_each(|_| match table.split_off_first()? {
            0..=6 => Some(()),
            7 | 8 => short(table).map(drop),
            _ => None,
        })
    }
    // A lower bound on the number of locals, which is all that a chop frame can be checked by.
    let (table, mut locals) = (&mut table, 1);
    for _ in 0..short(table)? {
        let kind = *table.split_off_first()?;
        if kind >= 247 {
            let _offset_delta = short(table)?;
        }
        match kind {
            0..=63 => {}
            64..=127 | 247 => skip_types(table, 1)?,
            128..=246 => return None,
            // Chop, same and append frames.
            248..=254 => {
                locals += i32::from(kind) - 251;
                skip_types(table, kind.saturating_sub(251).into())?;
            }
            255 => {
                let count = short(table)?;
                locals = if table.first() == Some(&TOP) { 0 } else { count.into() };
                skip_types(table, count)?;
                let stack = short(table)?;
                skip_types(table, stack)?;
            }
        }
        if locals <= 0 {
            return Some(false);
        }
    }
    Some(true)
}

/// Whether a constructor calls `this(...)`: it then calls more of its class's constructors than it
/// makes objects of that class.
fn delegates(file: &ClassFile<'_>, code: &[u8]) -> bool {
    let is_own_constructor = |index| {
        file.pool.member(index).is_some_and(|it| it.class == file.name && it.name.is("<init>"))
    };
    let balance = instructions(code).map(|it| match (it.opcode, it.constant()) {
        (INVOKESPECIAL, Some(method)) if is_own_constructor(method) => 1,
        (NEW, Some(class)) if file.pool.name(class) == Some(file.name) => -1,
        _ => 0,
    });
    balance.sum::<i32>() > 0
}

#[cfg(test)]
mod tests {
    use super::*;
    use stackglot_classfile::write::{self, Code};

    /// A class of this version whose method `run` has this code and stack map.
    fn class_of(version: [u16; 2], bytecodes: &[u8], stack_map: &[u8]) -> Vec<u8> {
        let mut pool = write::ConstantPool::blank(1);
        let attributes = pool.attributes([("StackMapTable", Some(stack_map.into()))]).unwrap();
        let code = Code { bytecodes: bytecodes.into(), attributes, ..Code::default() };
        let [name, descriptor] = [&b"run"[..], b"()V"].map(|text| pool.intern_utf8(text).unwrap());
        let attributes = pool.attributes([("Code", code.encode().ok())]).unwrap();
        let class = write::ClassFile {
            minor_version: version[0],
            major_version: version[1],
            access_flags: 0,
            this_class: pool.intern_class(b"A").unwrap(),
            super_class: 0,
            pool,
            interfaces: Vec::new(),
            fields: Vec::new(),
            methods: vec![write::Member { access_flags: 0, name, descriptor, attributes }],
            attributes: Vec::new(),
        };
        class.encode().unwrap()
    }

    fn hooked(bytes: &[u8]) -> Result<Vec<u8>, Refusal> {
        edit(bytes, |editor| add_hook(editor, "run", HookId(7)))
    }

    #[test]
    fn a_class_of_a_future_version_gets_the_same_hook_and_keeps_its_version() {
        const PREVIEW: u16 = 0xffff;
        let current = hooked(&class_of([0, 65], &[RETURN], &[0, 0])).unwrap();
        let file = ClassFile::parse(&current).unwrap();
        let code = file.code(&file.methods[0]).unwrap();
        let &[ALOAD_0, SIPUSH, 0, 7, INVOKESTATIC, high, low, RETURN] = code.bytes else {
            panic!()
        };
        assert!(file.pool.member(u16::from_be_bytes([high, low])).unwrap().name.is("made"));
        for version in [[0, 70], [PREVIEW, 71], [0, 300]] {
            let original = class_of(version, &[RETURN], &[0, 0]);
            assert_eq!(hooked(&original).unwrap(), [&original[..8], &current[8..]].concat());
        }
    }

    #[test]
    fn a_class_that_would_not_survive_is_refused() {
        let original = class_of([0, 300], &[RETURN], &[0, 0]);
        assert!(hooked(&original[..6]).is_err());
        assert!(hooked(&[&original[..], b"a future section"].concat()).is_err());
        for code in [
            &[][..],
            &[RETURN, RETURN],
            &[ASTORE, 0, RETURN],
            &[BREAKPOINT, RETURN],
            &[BIPUSH, RETURN],
        ] {
            assert!(matches!(
                hooked(&class_of([0, 65], code, &[0, 0])),
                Err(Refusal::NoSingleExit(_))
            ));
        }
    }

    #[test]
    fn a_stack_map_must_keep_this_in_every_frame() {
        let accepts = |table: &[u8]| hooked(&class_of([0, 65], &[RETURN], table)).is_ok();
        let (append_object, chop) = (&[252, 0, 0, 7, 0, 2][..], &[250, 0, 0][..]);
        assert!(accepts(&[&[0, 2], append_object, chop].concat()));
        assert!(!accepts(&[&[0, 3], append_object, chop, chop].concat()));
        assert!(accepts(&[0, 1, 255, 0, 0, 0, 1, 7, 0, 2, 0, 0]));
        assert!(!accepts(&[0, 1, 255, 0, 0, 0, 2, 0, 1, 0, 0]));
        assert!(!accepts(&[0, 1, 246, 0, 0]));
    }
}
