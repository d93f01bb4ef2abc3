//! The class in whose body a function is written, from its module's bytecode.
//!
//! Each function and class body is a method, with its code object in a static field of the same name. The
//! method that reads that field is the one in which it is written.

use crate::calls::compiled_name;
use stackglot_sdk::Method;
use stackglot_sdk::classfile::opcode::GETSTATIC;
use stackglot_sdk::classfile::{ClassFile, instructions};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// The most modules, and bytes of their files, that are remembered.
const MAX_MODULES: usize = 32;
const MAX_BYTES: usize = 2 << 20;
const MAX_NESTING: usize = 16;

/// By the name of a JVM method.
type Classes = BTreeMap<String, String>;

#[derive(Default)]
pub(crate) struct Owners {
    by_method: BTreeMap<u32, String>,
    /// By their class files.
    modules: VecDeque<(Vec<u8>, Classes)>,
}

impl Owners {
    pub(crate) fn learn(&mut self, method: &Method) -> Option<()> {
        let bytes = method.class_file()?;
        let place =
            self.modules.iter().position(|(known, _)| *known == bytes).unwrap_or_else(|| {
                let size =
                    |all: &VecDeque<(Vec<u8>, _)>| all.iter().map(|it| it.0.len()).sum::<usize>();
                while self.modules.len() >= MAX_MODULES || size(&self.modules) > MAX_BYTES {
                    self.modules.pop_front();
                }
                let classes = classes(&bytes).unwrap_or_default();
                self.modules.push_back((bytes, classes));
                self.modules.len() - 1
            });
        let class = self.modules[place].1.get(method.name())?;
        self.by_method.insert(method.id(), class.clone()).map(drop)
    }

    pub(crate) fn of(&self, method: &Method) -> Option<&str> {
        self.by_method.get(&method.id()).map(String::as_str)
    }
}

fn classes(bytes: &[u8]) -> Option<Classes> {
    let file = ClassFile::parse(bytes)?;
    let (mut parents, mut bodies) = (BTreeMap::new(), BTreeSet::new());
    for method in file.methods.iter().filter(|it| compiled_name(&it.name.decode()).is_some()) {
        let mut last_read = None;
        for instruction in instructions(file.code(method)?.bytes) {
            let is_read = instruction.opcode == GETSTATIC;
            if !is_read && (last_read.is_none() || !instruction.is_call()) {
                continue;
            }
            let member = file.pool.member(instruction.constant()?)?;
            if is_read && member.descriptor.is("Lorg/python/core/PyCode;") {
                parents.insert(member.name.decode(), method.name.decode());
                last_read = Some(member.name);
            } else if member.name.is("makeClass") {
                bodies.extend(last_read.take().map(|name| name.decode()));
            }
        }
    }
    let class = |function: &std::borrow::Cow<str>| {
        let outer = std::iter::successors(parents.get(&**function), |inner| parents.get(*inner));
        let outer = outer.take(MAX_NESTING).take_while(|it| bodies.contains(*it));
        let mut names: Vec<_> = outer.filter_map(|it| Some(compiled_name(it)?.0)).collect();
        names.reverse();
        (!names.is_empty()).then(|| (function.to_string(), names.join(".")))
    };
    Some(parents.keys().filter_map(class).collect())
}
