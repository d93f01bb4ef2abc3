//! Which local variables a method has at an instruction, from its class file alone.
//!
//! Any bytes are safe to pass: nothing panics, and the work for one answer is bounded.

mod flow;
mod table;

pub use table::{Held, SlotTable};

use crate::{ClassFile, Kind, Text, access};
use flow::Flow;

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

impl Variable {
    /// Whether its name says anything of what it holds.
    pub fn is_named(&self) -> bool {
        let number = ["arg", "slot"].iter().find_map(|start| self.name.strip_prefix(start));
        number.is_none_or(|number| number.parse::<u16>().is_err())
    }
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
    let class = ClassFile::parse(class_file)?;
    let method = class.method(method, descriptor)?;
    let (code, names) = (class.code(method)?, class.parameter_names(method).unwrap_or_default());
    let parameters = parameters(method.access & access::STATIC != 0, descriptor, &names)?;
    let mut flow = Flow::of(&code)?;
    let here = flow.index_of(bci)?;

    let in_scope =
        |it: &&crate::Variable| bci.checked_sub(it.start).is_some_and(|at| at < it.length);
    let mut variables = Vec::new();
    for slot in 0..code.max_locals {
        let parameter = parameters.iter().find(|parameter| parameter.slot == slot);
        flow.spend(parameters.len() + code.variables.len())?;
        let declared = code.variables.iter().filter(in_scope).find(|it| it.slot == slot);
        if declared.is_none() && !code.variables.is_empty() {
            continue;
        }
        let on_entry = parameter.map(|parameter| parameter.kind.stored());
        let Some(held) = flow.held(here, slot, on_entry)? else { continue };
        let (name, kind) = match (declared, parameter) {
            (Some(it), _) => (it.name.decode().into_owned(), Kind::of(*it.descriptor.0.first()?)?),
            (None, Some(it)) if on_entry == Some(held) => (it.name.clone(), it.kind),
            (None, _) => (format!("slot{slot}"), held),
        };
        // Many entries can share one long name.
        flow.spend(8 * name.len())?;
        // The JVM does not check the table against the code.
        if kind.stored() == held {
            let is_live = flow.is_call(here) && flow.is_live(here, slot)?;
            variables.push(Variable { name, slot, kind, is_live });
        }
    }
    Some(variables)
}

/// A method's `LineNumberTable` as byte offsets and lines, in the class file's order. It is empty
/// if the method has none.
pub fn lines(class_file: &[u8], method: &str, descriptor: &str) -> Option<Vec<(u16, u16)>> {
    let class = ClassFile::parse(class_file)?;
    Some(class.code(class.method(method, descriptor)?)?.lines)
}

/// The JVM's limit on the parameters of a method.
const MAX_PARAMETERS: usize = 255;
/// In bytes, so that all of a method's take no more than 1 MiB.
const MAX_PARAMETER_NAME: usize = 4096;

/// `this` and the parameters.
fn parameters(is_static: bool, descriptor: &str, names: &[Option<Text>]) -> Option<Vec<Variable>> {
    let kinds = parameter_kinds(descriptor)?;
    // A compiler may leave out the parameters that it added, and then no position is certain.
    let names = Some(names).filter(|names| names.len() == kinds.len());
    let this = (!is_static).then(|| ("this".to_owned(), Kind::Reference));
    let declared = kinds.iter().enumerate().map(|(index, &kind)| {
        let name =
            names.and_then(|names| names[index]).filter(|name| name.0.len() <= MAX_PARAMETER_NAME);
        (name.map_or_else(|| format!("arg{index}"), |name| name.decode().into_owned()), kind)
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
