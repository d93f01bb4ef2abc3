//! Interprets one method's bytecode. Every `None` ends the whole evaluation, a thrown exception too.

use crate::Classes;
use crate::numbers::{compute, holds};
use crate::values::{Made, Val};
use foldhash::HashMap;
use stackglot_classfile::opcode::*;
use stackglot_classfile::{Access, ClassFile, Code, Constant, Instruction, Member, Text};
use std::rc::Rc;
use std::sync::Arc;

const MAX_STEPS: u32 = 200_000;
const MAX_DEPTH: u32 = 48;
const MAX_CLASSES: usize = 256;

pub(crate) struct Class<'a, O> {
    pub(crate) mirror: O,
    /// As `Class.getName` spells it.
    pub(crate) name: Rc<str>,
    pub(crate) file: ClassFile<'a>,
}

pub(crate) struct Machine<'a, H: Classes> {
    pub(crate) heap: &'a H,
    files: &'a boxcar::Vec<Arc<[u8]>>,
    classes: HashMap<Rc<str>, Rc<Class<'a, H::Object>>>,
    pub(crate) made: Vec<Made<'a, H::Object>>,
    /// What the code has cached in fields of the heap's objects, which only it sees.
    cached: Vec<(H::Object, String, Val<H::Object>)>,
    /// The object that was asked.
    pub(crate) subject: H::Object,
    pub(crate) met_empty_field: bool,
    pub(crate) allocated: usize,
    steps: u32,
    depth: u32,
}

/// As `Class.getName` spells it.
pub(crate) fn dotted(name: Text<'_>) -> String {
    name.decode().replace('/', ".")
}

impl<'a, H: Classes> Machine<'a, H> {
    pub(crate) fn new(heap: &'a H, files: &'a boxcar::Vec<Arc<[u8]>>, subject: H::Object) -> Self {
        let (classes, made, cached, met_empty_field, allocated, steps, depth) = Default::default();
        Self {
            heap,
            files,
            classes,
            made,
            cached,
            subject,
            met_empty_field,
            allocated,
            steps,
            depth,
        }
    }

    pub(crate) fn spend(&mut self) -> Option<()> {
        self.steps += 1;
        (self.steps <= MAX_STEPS).then_some(())
    }

    /// Runs `work` one call deeper.
    pub(crate) fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let result = (self.depth <= MAX_DEPTH).then(|| work(self)).flatten();
        self.depth -= 1;
        result
    }

    pub(crate) fn class(&mut self, mirror: H::Object) -> Option<Rc<Class<'a, H::Object>>> {
        let name = self.heap.name_of(&mirror)?;
        if let Some(known) = self.classes.get(&*name) {
            return Some(known.clone()).filter(|known| self.heap.same(&known.mirror, &mirror));
        }
        (self.classes.len() < MAX_CLASSES).then_some(())?;
        let bytes = &self.files[self.files.push(self.heap.class_file(&mirror)?)];
        let class = Rc::new(Class { file: ClassFile::parse(bytes)?, mirror, name: name.into() });
        self.classes.insert(class.name.clone(), class.clone());
        Some(class)
    }

    pub(crate) fn class_named(
        &mut self,
        name: &str,
        beside: &H::Object,
    ) -> Option<Rc<Class<'a, H::Object>>> {
        self.classes.get(name).cloned().or_else(|| self.class(self.heap.find_class(name, beside)?))
    }

    pub(crate) fn superclass(
        &mut self,
        class: &Class<'a, H::Object>,
    ) -> Option<Rc<Class<'a, H::Object>>> {
        self.class_named(&dotted(class.file.superclass?), &class.mirror)
    }

    /// Whether using a class would run no static initialiser.
    pub(crate) fn is_ready(&mut self, class: &Class<'a, H::Object>) -> bool {
        self.heap.is_initialised(&class.mirror)
            || class.file.method("<clinit>", "()V").is_none()
                && self.superclass(class).is_some_and(|it| self.is_ready(&it))
    }

    /// A method that returns nothing gives null.
    pub(crate) fn run(
        &mut self,
        class: &Rc<Class<'a, H::Object>>,
        code: &Code<'a>,
        arguments: Vec<Val<H::Object>>,
    ) -> Option<Val<H::Object>> {
        let padded =
            arguments.into_iter().flat_map(|it| std::iter::repeat_n(it.clone(), it.slots()));
        let (mut locals, mut stack, mut bci): (Vec<_>, Vec<Val<H::Object>>, _) =
            (padded.collect(), Vec::new(), 0);
        locals.resize(code.max_locals.into(), Val::Null);
        loop {
            self.spend()?;
            let it = Instruction::at(code.bytes, bci)?;
            let jump = match (it.access(), it.opcode) {
                (Some(Access::Load(slot)), _) => {
                    stack.push(locals.get(usize::from(slot))?.clone());
                    None
                }
                (Some(Access::Store(slot, _)), _) => {
                    *locals.get_mut(usize::from(slot))? = stack.pop()?;
                    None
                }
                (_, IINC) => {
                    let [slot, step] = it.operand(0)?;
                    let local = locals.get_mut(usize::from(slot))?;
                    *local = Val::Int(local.int()?.wrapping_add(step.cast_signed().into()));
                    None
                }
                (_, IRETURN..=ARETURN) => return stack.pop(),
                (_, RETURN) => return Some(Val::Null),
                (_, IFEQ..=GOTO | IFNULL | IFNONNULL | TABLESWITCH | LOOKUPSWITCH) => {
                    self.branch(it, &mut stack)?
                }
                _ => self.step(class, it, &mut stack).map(|()| None)?,
            };
            bci = jump
                .map_or(it.end() as i64, |offset| i64::from(bci) + i64::from(offset))
                .try_into()
                .ok()?;
        }
    }

    /// How far it jumps, if it does.
    fn branch(&self, it: Instruction<'_>, stack: &mut Vec<Val<H::Object>>) -> Option<Option<i32>> {
        let word = |index: usize| {
            it.operand(3 - usize::from(it.bci) % 4 + 4 * index).map(i32::from_be_bytes)
        };
        let is_taken = match it.opcode {
            GOTO => true,
            TABLESWITCH => {
                let (key, low) = (stack.pop()?.int()?, word(1)?);
                let case = (low..=word(2)?).contains(&key).then(|| 3 + key.abs_diff(low) as usize);
                return word(case.unwrap_or(0)).map(Some);
            }
            LOOKUPSWITCH => {
                let key = stack.pop()?.int()?;
                let case = (1..=word(1)? as usize).find(|case| word(2 * case) == Some(key));
                return word(case.map_or(0, |case| 2 * case + 1)).map(Some);
            }
            IFNULL | IFNONNULL => matches!(stack.pop()?, Val::Null) == (it.opcode == IFNULL),
            IF_ACMPEQ | IF_ACMPNE => {
                self.is_same(&stack.pop()?, &stack.pop()?) == (it.opcode == IF_ACMPEQ)
            }
            IFEQ..IF_ICMPEQ => holds(it.opcode - IFEQ, stack.pop()?.int()?.cmp(&0)),
            _ => holds(
                it.opcode - IF_ICMPEQ,
                stack.pop()?.int()?.cmp(&stack.pop()?.int()?).reverse(),
            ),
        };
        Some(is_taken.then_some(i16::from_be_bytes(it.operand(0)?).into()))
    }

    /// An instruction that leaves the variables alone, and goes on to the next.
    fn step(
        &mut self,
        class: &Rc<Class<'a, H::Object>>,
        it: Instruction<'_>,
        stack: &mut Vec<Val<H::Object>>,
    ) -> Option<()> {
        let pool = &class.file.pool;
        let value = match it.opcode {
            NOP | CHECKCAST => return Some(()),
            POP..=SWAP => return shuffle(it.opcode, stack),
            // No lock is taken, so another thread may be halfway through a change.
            MONITORENTER | MONITOREXIT => return stack.pop().map(drop),
            IASTORE..=SASTORE => {
                let (value, index) = (stack.pop()?, stack.pop()?.index()?);
                return self
                    .own_array(&stack.pop()?)?
                    .get_mut(index)
                    .map(|element| *element = value);
            }
            PUTFIELD => {
                let value = stack.pop()?;
                return self.put_field(class, pool.member(it.constant()?)?, &stack.pop()?, value);
            }
            INVOKEVIRTUAL..=INVOKEDYNAMIC => return self.invoke(class, it, stack),
            ACONST_NULL => Val::Null,
            ICONST_M1..=ICONST_5 | BIPUSH | SIPUSH => Val::Int(it.pushed()?),
            LCONST_0..FCONST_0 => Val::Long((it.opcode - LCONST_0).into()),
            FCONST_0..DCONST_0 => Val::Float((it.opcode - FCONST_0).into()),
            DCONST_0..BIPUSH => Val::Double((it.opcode - DCONST_0).into()),
            LDC => self.constant(class, it.operand::<1>(0)?[0].into())?,
            LDC_W | LDC2_W => self.constant(class, it.constant()?)?,
            IALOAD..=SALOAD => {
                let index = stack.pop()?.index()?;
                self.element(&stack.pop()?, index)?
            }
            IADD..IFEQ => compute(it.opcode, stack)?,
            GETSTATIC => self.get_field(class, pool.member(it.constant()?)?, None)?,
            GETFIELD => self.get_field(class, pool.member(it.constant()?)?, Some(&stack.pop()?))?,
            NEW => self.new_object(&dotted(pool.name(it.constant()?)?), &class.mirror)?,
            NEWARRAY | ANEWARRAY => {
                let of = if it.opcode == NEWARRAY { it.operand::<1>(0)?[0] } else { 0 };
                let (zero, length) = (
                    Val::from_bits(*b"LLLLZCFDBSIJ".get(usize::from(of))?, 0),
                    stack.pop()?.index()?,
                );
                self.allocate(length)?;
                self.make(Made::Array(vec![zero; length]))?
            }
            ARRAYLENGTH => Val::Int(self.length(&stack.pop()?)? as i32),
            INSTANCEOF => {
                let name = dotted(pool.name(it.constant()?)?);
                Val::Int(self.is_instance(&stack.pop()?, &name, &class.mirror)?.into())
            }
            _ => return None,
        };
        stack.push(value);
        Some(())
    }

    pub(crate) fn constant(
        &mut self,
        class: &Class<'a, H::Object>,
        index: u16,
    ) -> Option<Val<H::Object>> {
        Some(match class.file.pool.constant(index)? {
            Constant::Integer(value) => Val::Int(value),
            Constant::Float(value) => Val::Float(value),
            Constant::Long(value) => Val::Long(value),
            Constant::Double(value) => Val::Double(value),
            Constant::Class(name) => Val::Real(self.heap.find_class(&dotted(name), &class.mirror)?),
            Constant::String(text) => {
                self.new_text(text.decode().encode_utf16().collect::<Vec<_>>())?
            }
        })
    }

    pub(crate) fn new_object(&mut self, name: &str, beside: &H::Object) -> Option<Val<H::Object>> {
        if matches!(name, "java.lang.StringBuilder" | "java.lang.StringBuffer") {
            return self.make(Made::Builder(Vec::new()));
        }
        let class = self.class_named(name, beside).filter(|_| name != "java.lang.String")?;
        self.is_ready(&class).then(|| self.make(Made::Object(class, HashMap::default())))?
    }

    /// The class that declares a field of an object that the code has made, and the field's name.
    fn own_field(&mut self, beside: &H::Object, field: Member<'_>) -> Option<(Rc<str>, String)> {
        let mut class = self.class_named(&dotted(field.class), beside)?;
        while !class.file.fields.iter().any(|it| it.name == field.name) {
            class = self.superclass(&class)?;
        }
        Some((class.name.clone(), field.name.decode().into()))
    }

    pub(crate) fn get_field(
        &mut self,
        class: &Class<'a, H::Object>,
        field: Member<'_>,
        object: Option<&Val<H::Object>>,
    ) -> Option<Val<H::Object>> {
        let (name, kind) = (field.name.decode(), *field.descriptor.0.first()?);
        let object = match object {
            None => None,
            Some(Val::Real(object)) => Some(object),
            Some(Val::Made(at)) => {
                let key = self.own_field(&class.mirror, field)?;
                let Made::Object(_, fields) = &self.made[*at] else { return None };
                return Some(fields.get(&key).cloned().unwrap_or(Val::from_bits(kind, 0)));
            }
            Some(_) => return None,
        };
        let is_it = |(of, known, _): &&(_, String, _)| {
            *known == name && object.is_some_and(|it| self.heap.same(it, of))
        };
        if let Some((_, _, value)) = self.cached.iter().rfind(is_it) {
            return Some(value.clone());
        }
        let owner = dotted(field.class);
        let owner = match self.classes.get(&*owner) {
            Some(known) => known.mirror.clone(),
            None => self.heap.find_class(&owner, &class.mirror)?,
        };
        let value = self
            .adopt(self.heap.field_of(object, &owner, [&name, &field.descriptor.decode()]), kind)?;
        self.met_empty_field |= is_empty(&value)
            && !field.class.0.starts_with(b"java/lang/Throwable")
            && !field.class.is("java/lang/NullPointerException")
            && object.is_some_and(|object| self.heap.same(object, &self.subject));
        Some(value)
    }

    /// Of the heap's objects, it allows only what fills a cache: any field in the JDK's own code, and else an
    /// empty reference or flag.
    fn put_field(
        &mut self,
        class: &Class<'a, H::Object>,
        field: Member<'_>,
        object: &Val<H::Object>,
        value: Val<H::Object>,
    ) -> Option<()> {
        match object {
            Val::Made(at) => {
                let key = self.own_field(&class.mirror, field)?;
                let Made::Object(_, fields) = &mut self.made[*at] else { return None };
                fields.insert(key, value);
            }
            Val::Real(real) => {
                let was_empty = is_empty(&self.get_field(class, field, Some(object))?);
                let is_jdks = class.name.starts_with("java.") && was_empty
                    || &*class.name == "java.lang.NullPointerException";
                let is_cache = was_empty
                    && matches!(field.descriptor.0.first(), Some(b'L' | b'[' | b'Z' | b'B'));
                ((is_jdks || is_cache) && self.cached.len() < 64).then_some(())?;
                self.cached.push((real.clone(), field.name.decode().into(), value));
            }
            _ => return None,
        }
        Some(())
    }
}

fn is_empty<O>(value: &Val<O>) -> bool {
    matches!(value, Val::Null | Val::Int(0) | Val::Long(0) | Val::Float(0.0) | Val::Double(0.0))
}

/// `pop` to `swap`, which count in slots.
fn shuffle<O: Clone>(opcode: u8, stack: &mut Vec<Val<O>>) -> Option<()> {
    let mut take = |slots: u8| {
        let mut taken = Vec::new();
        while taken.iter().map(Val::slots).sum::<usize>() < slots.into() {
            taken.insert(0, stack.pop()?);
        }
        Some(taken)
    };
    let parts = match opcode {
        DUP..=DUP2_X2 => {
            let (top, below) = (take(1 + (opcode - DUP) / 3)?, take((opcode - DUP) % 3)?);
            vec![top.clone(), below, top]
        }
        SWAP => vec![take(1)?, take(1)?],
        _ => return take(1 + opcode - POP).map(drop),
    };
    stack.extend(parts.into_iter().flatten());
    Some(())
}
