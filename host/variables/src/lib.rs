//! Which local variables a method has at an instruction, from its class file alone.
//!
//! Any bytes are safe to pass: nothing panics, and the work for one answer is bounded.

#![forbid(unsafe_code)]

mod class_file;
mod flow;
mod instruction;
mod reader;

use class_file::Method;
use flow::Flow;

/// The type of a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "these are the JVM's types")]
pub enum Kind {
    Boolean,
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
    Reference,
}

impl Kind {
    /// The kind of a field descriptor that begins with `letter`.
    fn of(letter: u8) -> Option<Self> {
        Some(match letter {
            b'Z' => Self::Boolean,
            b'B' => Self::Byte,
            b'C' => Self::Char,
            b'S' => Self::Short,
            b'I' => Self::Int,
            b'J' => Self::Long,
            b'F' => Self::Float,
            b'D' => Self::Double,
            b'L' | b'[' => Self::Reference,
            _ => return None,
        })
    }

    /// The kind as instructions know it.
    fn stored(self) -> Self {
        match self {
            Self::Boolean | Self::Byte | Self::Char | Self::Short => Self::Int,
            other => other,
        }
    }

    fn slots(self) -> u16 {
        if matches!(self, Self::Long | Self::Double) { 2 } else { 1 }
    }
}

/// A variable of a frame.
#[derive(Clone, Debug)]
pub struct Variable {
    /// From the class file, or else `this`, `argN` or `slotN`.
    pub name: String,
    /// Where it is in the frame. A long or double takes the next slot too.
    pub slot: u16,
    /// Its type. A `slotN` that holds a boolean, byte, char or short is an `Int`.
    pub kind: Kind,
    /// Whether the method may read it again before writing it. The JIT keeps only these.
    /// It is false except in a call: where the JVM itself throws, C1 may keep nothing.
    pub is_live: bool,
}

/// The variables, in slot order, of a frame that is stopped in the instruction at byte `bci`.
///
/// With a `LocalVariableTable` they are those in scope. Without one they are the slots that hold a
/// value of one type on every path to the instruction.
///
/// There is no answer for a damaged class, a method without code or with subroutines (`jsr`), an
/// offset at which no instruction starts, or a method too tangled to analyse quickly.
pub fn variables_at(
    class_file: &[u8],
    method: &str,
    descriptor: &str,
    bci: u16,
) -> Option<Vec<Variable>> {
    let method = Method::find(class_file, method, descriptor)?;
    let parameters = parameters(&method, descriptor)?;
    let mut flow = Flow::of(&method)?;
    let here = flow.index_of(bci.into())?;

    let mut variables = Vec::new();
    for slot in 0..method.max_locals {
        let parameter = parameters.iter().find(|parameter| parameter.slot == slot);
        flow.spend(parameters.len() + method.scopes.len())?;
        let scope = method.scopes.iter().find(|it| it.slot == slot && it.covers(bci));
        if scope.is_none() && !method.scopes.is_empty() {
            continue;
        }
        let on_entry = parameter.map(|parameter| parameter.kind.stored());
        let Some(held) = flow.held(here, slot, on_entry)? else { continue };
        let (name, kind) = match (scope, parameter) {
            (Some(scope), _) if scope.kind.stored() == held => (scope.name.clone(), scope.kind),
            // The JVM does not check the table against the code.
            (Some(_), _) => continue,
            (None, Some(it)) if on_entry == Some(held) => (it.name.clone(), it.kind),
            (None, _) => (format!("slot{slot}"), held),
        };
        let is_live = flow.is_call(here) && flow.is_live(here, slot)?;
        variables.push(Variable { name, slot, kind, is_live });
    }
    Some(variables)
}

/// A method's `LineNumberTable` as byte offsets and lines, in the class file's order. It is empty
/// if the method has none.
pub fn lines(class_file: &[u8], method: &str, descriptor: &str) -> Option<Vec<(u16, u16)>> {
    Some(Method::find(class_file, method, descriptor)?.lines)
}

/// The JVM's limit on the parameters of a method.
const MAX_PARAMETERS: usize = 255;

/// `this` and the parameters.
fn parameters(method: &Method<'_>, descriptor: &str) -> Option<Vec<Variable>> {
    let kinds = parameter_kinds(descriptor)?;
    // A compiler may leave out the parameters that it added, and then no position is certain.
    let names = Some(&method.parameter_names).filter(|names| names.len() == kinds.len());
    let this = (!method.is_static).then(|| ("this".to_owned(), Kind::Reference));
    let declared = kinds.iter().enumerate().map(|(index, &kind)| {
        let name = names.and_then(|names| names.get(index)?.clone());
        (name.unwrap_or_else(|| format!("arg{index}")), kind)
    });
    let mut next = 0;
    let placed = this.into_iter().chain(declared).map(|(name, kind)| {
        let slot = next;
        next += kind.slots();
        Variable { name, slot, kind, is_live: false }
    });
    Some(placed.collect())
}

fn parameter_kinds(descriptor: &str) -> Option<Vec<Kind>> {
    let (mut letters, mut kinds) = (descriptor.strip_prefix('(')?.bytes(), Vec::new());
    while kinds.len() <= MAX_PARAMETERS {
        let first = letters.next()?;
        if first == b')' {
            return Some(kinds);
        }
        kinds.push(Kind::of(first)?);
        let element = if first == b'[' { letters.find(|&letter| letter != b'[')? } else { first };
        if element == b'L' {
            letters.find(|&letter| letter == b';')?;
        }
    }
    None
}
