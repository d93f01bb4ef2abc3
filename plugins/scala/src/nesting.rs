//! Finds where a lambda or a local function was declared. The compiler lifts it out to its class,
//! but only code in the member round it can refer to it.

use crate::bytecode::{Step, steps};
use crate::class_file::{Body, ClassFile};
use crate::forwarders::text;
use crate::method_name::{Kind, kind, member};
use std::collections::BTreeMap;

/// A method's name and descriptor.
type Key<'a> = (&'a [u8], &'a [u8]);

/// For each method of a class that may have been lifted, the methods there that refer to it.
pub(crate) struct Users<'a>(BTreeMap<Key<'a>, Vec<&'a Body<'a>>>);

impl<'a> Users<'a> {
    pub(crate) fn of(class: &'a ClassFile<'a>) -> Self {
        let mut users = BTreeMap::<Key, Vec<&Body>>::new();
        // This one refers to every lambda.
        for body in class.methods.iter().filter(|body| body.name != b"$deserializeLambda$") {
            for step in steps(class, body) {
                if let Step::Call(target) | Step::Lambda(target) = step
                    && target.class == class.name
                    && target.name.contains(&b'$')
                {
                    users.entry((target.name, target.descriptor)).or_default().push(body);
                }
            }
        }
        Self(users)
    }

    pub(crate) fn direct(&self, body: &Body<'a>) -> &[&'a Body<'a>] {
        self.0.get(&(body.name, body.descriptor)).map_or(&[], Vec::as_slice)
    }

    /// The one member that leads to this method. Nothing for a constructor, or if it is not sure.
    pub(crate) fn member(mut self, body: &'a Body<'a>) -> Option<String> {
        let (mut pending, mut members) = (vec![body], Vec::new());
        while let Some(body) = pending.pop() {
            match kind(text(body.name)) {
                Kind::Member(_) => members.push(member(text(body.name))),
                Kind::Lambda(Some(member)) => members.push(Some(member)),
                // Each entry is taken once, so recursion ends.
                _ => {
                    pending.extend(self.0.remove(&(body.name, body.descriptor)).unwrap_or_default())
                }
            }
        }
        members.dedup();
        members.pop().filter(|_| members.is_empty())?
    }
}
