//! The class of a Ruby method, and of the blocks in it: the one in whose body its `def` is written.
//!
//! Compiled and interpreted frames read it from the same object, so they cannot differ.

use crate::modules::ModuleName;
use crate::scope::Scope;
use stackglot_sdk::{Function, Value};

#[derive(PartialEq)]
pub(crate) struct Owner {
    module: String,
    is_singleton: bool,
}

impl Owner {
    /// Of a copied scope. A `def` inside a block or a method goes to a class that only the running code knew.
    pub(crate) fn read(scope: Value) -> Option<Self> {
        let mut nesting = scope.get("nesting").items().skip_while(|it| is_block(*it));
        let (is_instance, parent) = (nesting.next()?.get("instance").bool()?, nesting.next()?);
        // The last is the file itself.
        let is_in_body = !is_block(parent) && !is_method(parent) && nesting.next().is_some();
        let module = ModuleName::read(scope.get("module")).filter(|_| is_in_body)?.exact()?;
        Some(Self { module, is_singleton: !is_instance || scope.get("singleton").int().is_some() })
    }

    /// Of an interpreted call, among the scopes that its thread has. Those do not say whose they are, but the
    /// call's own is the last of its kind that starts before its line, or has that one written inside it.
    pub(crate) fn find(runtimes: Value, kind: Scope, file: &str, line: u32) -> Option<Self> {
        let is_of_kind = match kind {
            Scope::Method => is_method,
            Scope::Block => is_block,
            _ => return None,
        };
        (!runtimes.items().any(|scopes| scopes.is_cut())).then_some(())?;
        let start = |scope: &Value| scope.get("line").int().filter(|start| *start < line.into());
        let scopes = runtimes.items().flat_map(|scopes| scopes.items()).filter(|scope| {
            scope.get("file").text() == Some(file)
                && scope.get("nesting").items().next().is_some_and(is_of_kind)
        });
        let scopes: Vec<_> = scopes.filter_map(|scope| Some((start(&scope)?, scope))).collect();
        let last = scopes.iter().map(|(start, _)| *start).max()?;
        let mut nearest =
            scopes.iter().filter(|(start, _)| *start == last).map(|(_, scope)| *scope);
        let first = nearest.next()?;
        let owner = Self::read(first)?;
        nearest
            .all(|other| other == first || Self::read(other).as_ref() == Some(&owner))
            .then_some(owner)
    }

    /// Calls `show` with the function under this owner. It is spelled as Ruby 3.4 does, as in `block in Cart#total`.
    pub(crate) fn qualify<T>(
        owner: Option<&Self>,
        label: &str,
        file: Option<&str>,
        show: impl FnOnce(Function) -> T,
    ) -> T {
        let function = Function::named(label).file(file);
        let method = label.strip_prefix("block in ").unwrap_or(label);
        let Some(Self { module, is_singleton }) = owner else { return show(function) };
        let (lead, mark) =
            (&label[..label.len() - method.len()], if *is_singleton { '.' } else { '#' });
        let qualified = format!("{lead}{module}{mark}{method}");
        show(function.owner(&**module).qualified(&*qualified))
    }
}

fn is_block(scope: Value) -> bool {
    scope.get("block").int().is_some()
}

fn is_method(scope: Value) -> bool {
    scope.get("instance").bool().is_some()
}
