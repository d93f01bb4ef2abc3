//! Finds the method that a call means, and runs it.

use crate::Classes;
use crate::machine::{Class, Machine, dotted};
use crate::values::{BOXES, Lambda, Made, Val};
use stackglot_classfile::opcode::{INVOKEDYNAMIC, INVOKESPECIAL, INVOKESTATIC};
use stackglot_classfile::{Constant, Instruction, access, parameters};
use std::collections::VecDeque;
use std::rc::Rc;

const OBJECT: &str = "java.lang.Object";

/// A method, with its receiver and arguments.
pub(crate) struct Call<'c, O> {
    pub(crate) name: &'c str,
    pub(crate) descriptor: &'c str,
    pub(crate) values: Vec<Val<O>>,
}

/// The first letter of a method descriptor's return type.
pub(crate) fn returned(descriptor: &str) -> u8 {
    descriptor.rsplit(')').next().and_then(|it| it.bytes().next()).unwrap_or(b'V')
}

impl<'a, H: Classes> Machine<'a, H> {
    pub(crate) fn invoke(
        &mut self,
        class: &Rc<Class<'a, H::Object>>,
        it: Instruction<'_>,
        stack: &mut Vec<Val<H::Object>>,
    ) -> Option<()> {
        let (pool, index) = (&class.file.pool, it.constant()?);
        let member = pool.member(index);
        let [name, descriptor] = member
            .map(|it| [it.name, it.descriptor])
            .or_else(|| pool.call_site(index))?
            .map(|it| it.decode());
        let count = parameters(&descriptor).count()
            + usize::from(!matches!(it.opcode, INVOKESTATIC | INVOKEDYNAMIC));
        let call = Call {
            name: &name,
            descriptor: &descriptor,
            values: stack.split_off(stack.len().checked_sub(count)?),
        };
        let value = match member {
            None => self.link(class, index, call),
            Some(member) => {
                let is_private = || {
                    member.class == class.file.name
                        && class
                            .file
                            .method(&name, &descriptor)
                            .is_some_and(|it| it.access & access::PRIVATE != 0)
                };
                match it.opcode {
                    INVOKESTATIC | INVOKESPECIAL => {
                        self.call_exactly(&dotted(member.class), &class.mirror, call)
                    }
                    _ if is_private() => self.call_in(class.clone(), call),
                    _ => self.call_virtual(&name, &descriptor, call.values),
                }
            }
        }?;
        stack.extend((returned(&descriptor) != b'V').then_some(value));
        Some(())
    }

    fn call_exactly(
        &mut self,
        class: &str,
        beside: &H::Object,
        call: Call<'_, H::Object>,
    ) -> Option<Val<H::Object>> {
        if let Some(answer) = self.library(class, &call) {
            return answer;
        }
        let class = self.class_named(class, beside)?;
        self.is_ready(&class).then(|| self.call_in(class, call))?
    }

    pub(crate) fn call_virtual(
        &mut self,
        name: &str,
        descriptor: &str,
        values: Vec<Val<H::Object>>,
    ) -> Option<Val<H::Object>> {
        let call = Call { name, descriptor, values };
        let receiver = call.values.first()?;
        if let Some(class) = self.built_in_class(receiver) {
            return self.library(class, &call).or_else(|| self.library(OBJECT, &call))?;
        }
        let class = match receiver {
            Val::Real(object) => self.class(self.heap.class_of(object)?)?,
            Val::Made(at) => match &self.made[*at] {
                Made::Object(class, _) => class.clone(),
                Made::Lambda(lambda) => return self.call_lambda(lambda.clone(), call),
                _ => return None,
            },
            _ => return None,
        };
        self.call_in(class, call)
    }

    /// The class of a value whose methods are all in [`library`](Self::library). Arrays share `[`.
    pub(crate) fn built_in_class(&self, value: &Val<H::Object>) -> Option<&'static str> {
        match value {
            Val::Text(_) => Some("java.lang.String"),
            Val::Boxed(kind, _) => BOXES.iter().find(|(_, own)| own == kind).map(|(name, _)| *name),
            Val::Made(at) if matches!(self.made[*at], Made::Builder(_)) => {
                Some("java.lang.StringBuilder")
            }
            Val::Real(object) if self.heap.is_instance(object, "java.lang.Class") => {
                Some("java.lang.Class")
            }
            _ => self.length(value).map(|_| "["),
        }
    }

    /// Looks in a class and its superclasses, and then in their interfaces.
    fn call_in(
        &mut self,
        class: Rc<Class<'a, H::Object>>,
        call: Call<'_, H::Object>,
    ) -> Option<Val<H::Object>> {
        let (mut next, mut interfaces) = (Some(class), VecDeque::new());
        let mut is_in_classes = true;
        while let Some(class) = next {
            self.spend()?;
            if let Some(answer) = self.library(&class.name, &call) {
                return answer;
            }
            let method = class.file.method(call.name, call.descriptor);
            if let Some(method) = method.filter(|it| it.access & access::ABSTRACT == 0) {
                let code = class.file.code(method)?;
                return self.nested(|machine| machine.run(&class, &code, call.values));
            }
            interfaces.extend(
                class.file.interfaces.iter().map(|name| (dotted(*name), class.mirror.clone())),
            );
            is_in_classes &= class.file.superclass.is_some();
            next = match is_in_classes {
                true => Some(self.superclass(&class)?),
                false => interfaces
                    .pop_front()
                    .and_then(|(name, beside)| self.class_named(&name, &beside)),
            };
        }
        None
    }

    fn call_lambda(
        &mut self,
        lambda: Lambda<'a, H::Object>,
        call: Call<'_, H::Object>,
    ) -> Option<Val<H::Object>> {
        let Lambda { host, interface, method, target, mut captured } = lambda;
        if call.name != method {
            return self.call_exactly(&interface, &host.mirror, call);
        }
        let (class, name, descriptor) =
            (dotted(target.class), target.name.decode(), target.descriptor.decode());
        let own_kinds = parameters(call.descriptor).map(|it| it.as_bytes()[0]);
        let wanted: Vec<_> = parameters(&descriptor).map(|it| it.as_bytes()[0]).collect();
        let object = (name == "<init>").then(|| self.new_object(&class, &host.mirror));
        if let Some(object) = &object {
            captured.insert(0, object.clone()?);
        }
        let mut left = call.values.len() - 1;
        for (value, kind) in call.values.into_iter().skip(1).zip(own_kinds) {
            captured.push(
                value.convert(kind, wanted.len().checked_sub(left).map_or(b'L', |at| wanted[at])),
            );
            left -= 1;
        }
        let is_virtual =
            captured.len() > wanted.len() && object.is_none() && !name.starts_with("lambda$");
        let value = self.nested(|machine| match is_virtual {
            true => machine.call_virtual(&name, &descriptor, captured),
            false => machine.call_exactly(
                &class,
                &host.mirror,
                Call { name: &name, descriptor: &descriptor, values: captured },
            ),
        })?;
        object.unwrap_or_else(|| {
            Some(value.convert(returned(&descriptor), returned(call.descriptor)))
        })
    }

    /// The three kinds of `invokedynamic` that `javac` makes: for `+`, a record's `toString`, and a lambda.
    fn link(
        &mut self,
        class: &Rc<Class<'a, H::Object>>,
        index: u16,
        call: Call<'_, H::Object>,
    ) -> Option<Val<H::Object>> {
        let pool = &class.file.pool;
        let arguments =
            class.file.bootstrap_arguments()?.into_iter().nth(pool.bootstrap(index)?.into())?;
        let mut text = Vec::new();
        match (call.name, &arguments[..]) {
            ("makeConcatWithConstants", [recipe, constants @ ..]) => {
                let Val::Text(recipe) = self.constant(class, *recipe)? else { return None };
                let (mut values, mut constants) =
                    (call.values.iter().zip(parameters(call.descriptor)), constants.iter());
                for &unit in &*recipe {
                    match unit {
                        1 => values.next().and_then(|(value, of)| {
                            self.append(&mut text, value, of.as_bytes()[0])
                        })?,
                        2 => self
                            .constant(class, *constants.next()?)
                            .and_then(|it| self.append(&mut text, &it, b'L'))?,
                        _ => text.push(unit),
                    }
                }
            }
            ("toString", [_, names, getters @ ..])
                if class.file.superclass?.is("java/lang/Record") =>
            {
                let Constant::String(names) = pool.constant(*names)? else { return None };
                text.extend(
                    format!("{}[", crate::library::simple_name(&class.name)).encode_utf16(),
                );
                for (index, (name, getter)) in names.decode().split(';').zip(getters).enumerate() {
                    let field = pool.handle(*getter)?;
                    let value = self.get_field(class, field, call.values.first())?;
                    text.extend(
                        format!("{}{name}=", if index > 0 { ", " } else { "" }).encode_utf16(),
                    );
                    self.append(&mut text, &value, *field.descriptor.0.first()?)?;
                }
                text.push(b']'.into());
            }
            (method, [erased, target, ..]) if pool.constant(*erased).is_none() => {
                let interface =
                    call.descriptor.rsplit(")L").next()?.trim_end_matches(';').replace('/', ".");
                let (host, method, target) =
                    (class.clone(), method.to_owned(), pool.handle(*target)?);
                return self.make(Made::Lambda(Lambda {
                    host,
                    interface,
                    method,
                    target,
                    captured: call.values,
                }));
            }
            _ => return None,
        }
        self.new_text(text)
    }

    pub(crate) fn mirror_of(&self, value: &Val<H::Object>) -> Option<H::Object> {
        match value {
            Val::Real(object) => self.heap.class_of(object),
            Val::Made(at) if let Made::Object(class, _) = &self.made[*at] => {
                Some(class.mirror.clone())
            }
            _ => self
                .heap
                .find_class(self.built_in_class(value)?, &self.heap.class_of(&self.subject)?),
        }
    }

    pub(crate) fn is_instance(
        &self,
        value: &Val<H::Object>,
        class: &str,
        beside: &H::Object,
    ) -> Option<bool> {
        let own = match value {
            Val::Null => return Some(false),
            _ if class.starts_with('[') && self.length(value).is_none() => return Some(false),
            Val::Made(at) if let Made::Lambda(it) = &self.made[*at] => {
                self.heap.find_class(&it.interface, beside)?
            }
            _ => self.mirror_of(value)?,
        };
        // A class that is not loaded has no instances.
        Some(
            self.heap
                .find_class(class, beside)
                .is_some_and(|class| self.heap.is_assignable(&own, &class)),
        )
    }
}
