//! The variables of interpreted frames.
//!
//! JRuby's first interpreter pushes one new scope for each call, and keeps every variable in it.
//! Optimised code may push its own scope, its parent's or none, and drops stores, so its frames get
//! no variables. Its scopes lie among the others, and nothing links a scope to a frame.

use crate::inspect::inspect;
use crate::interpreted::{Call, reaches_bottom};
use crate::scope::{Scope, identifier};
use stackglot_sdk::{Frame, Stack, Value, Variable};
use std::collections::BTreeSet;

const FIRST_ENGINE: &str = "org.jruby.ir.interpreter.StartupInterpreterEngine";

/// The kind of code that a scope was made for, and its file.
type Owner<'a> = (Scope, Option<&'a str>);

pub(crate) fn of(stack: &Stack, calls: &[Call], state: Value) -> Vec<Variable> {
    // The calls are those of the one runtime that has more than placeholders on its stack.
    let mut busy =
        state.get("scopes").items().filter(|it| it.get("calls").int().is_none_or(|n| n > 1));
    let (Some(runtime), None) = (busy.next(), busy.next()) else { return Vec::new() };
    let Some(owners) = owners(runtime.get("owners")) else { return Vec::new() };

    let calls: Vec<_> = calls.iter().filter(|call| has_own_scope(stack, call)).collect();
    let wanted: Vec<_> = calls.iter().map(|call| (call.scope, call.file)).collect();
    let scopes: Vec<_> = runtime.get("values").items().collect();
    let mut variables = Vec::new();
    for (call, place) in calls.iter().zip(places(&wanted, &owners).unwrap_or_default()) {
        if let Some(&scope) = place.and_then(|place| scopes.get(place))
            && !is_refusing_arguments(call.marker)
        {
            add(call.marker, scope, &mut variables);
        }
    }
    variables
}

/// For each scope, its owner if it can be a call's own. `None` if the list is not all there.
fn owners(list: Value<'_>) -> Option<Vec<Option<Owner<'_>>>> {
    if list.is_cut() {
        return None;
    }
    let scopes: Vec<_> = list.items().collect();
    let (mut owners, mut seen, mut below) = (Vec::new(), BTreeSet::new(), None);
    for scope in scopes.into_iter().rev() {
        let (id, kind, file) = (scope.get("id").int()?, scope.get("kind"), scope.get("file"));
        if kind.is_missing() || file.is_missing() {
            return None;
        }
        // An optimised block pushes its parent's scope again, and the main script's is pushed twice.
        // Only a script's scope can serve a second call.
        let key = (id, kind.text(), file.text());
        let (is_new, is_doubled) = (seen.insert(key), below.replace(key) == Some(key));
        let is_own = |kind: &Scope| is_new || *kind == Scope::Script && !is_doubled;
        let kind = kind.text().and_then(kind_of).filter(is_own);
        owners.push(kind.map(|kind| (kind, file.text())));
    }
    owners.reverse();
    Some(owners)
}

fn kind_of(class: &str) -> Option<Scope> {
    Some(match class.strip_prefix("org.jruby.ir.")? {
        "IRMethod" => Scope::Method,
        "IRClosure" | "IRFor" => Scope::Block,
        "IRClassBody" => Scope::Class,
        "IRModuleBody" => Scope::Module,
        "IRMetaClassBody" => Scope::SingletonClass,
        "IRScriptBody" => Scope::Script,
        _ => return None,
    })
}

/// A call's scope lies between the first that it can have and the last, so it is certain if those
/// are one. `None` if some call can have none.
fn places(calls: &[Owner], scopes: &[Option<Owner>]) -> Option<Vec<Option<usize>>> {
    let mut rest = scopes.iter().enumerate();
    let firsts = calls.iter().map(|call| Some(rest.find(|(_, it)| **it == Some(*call))?.0));
    let mut places: Vec<_> = firsts.collect();
    let mut rest = scopes.iter().enumerate();
    for (call, place) in calls.iter().zip(&mut places).rev() {
        let (last, _) = rest.rfind(|(_, it)| **it == Some(*call))?;
        *place = place.filter(|first| *first == last);
    }
    Some(places)
}

fn callees(marker: Frame<'_>) -> impl Iterator<Item = Frame<'_>> {
    std::iter::successors(marker.callee(), Frame::callee)
}

fn has_own_scope(stack: &Stack, call: &Call) -> bool {
    let is_unoptimised = callees(call.marker).take(2).any(|it| it.method().class() == FIRST_ENGINE);
    // Evaluations with one binding share a scope, which names only the latest of them.
    is_unoptimised && call.scope != Scope::Eval && !may_be_end_block(stack, call)
}

/// An `END` block runs in its parent's scope. It is the outermost call, made as the runtime exits.
fn may_be_end_block(stack: &Stack, call: &Call) -> bool {
    if call.scope != Scope::Block {
        return false;
    }
    for caller in std::iter::successors(call.marker.caller(), Frame::caller) {
        if caller.tag().is_some() {
            return false;
        }
        if caller.method().class().ends_with("ExitFunction") {
            return true;
        }
    }
    !reaches_bottom(stack)
}

/// Its parameters have not been set, so they would all look like `nil`.
fn is_refusing_arguments(marker: Frame) -> bool {
    callees(marker).take(5).any(|frame| frame.method().name() == "checkArity")
}

fn add(frame: Frame, scope: Value, variables: &mut Vec<Variable>) {
    let mut many = scope.get("many").items();
    for (slot, name) in scope.get("names").items().enumerate() {
        let value = many.next().unwrap_or_else(|| scope.get(&format!("var{slot}")));
        // JRuby's own variables have names such as `%flip_0`, `*` and `_$0`.
        let is_letter = |c: char| c.is_ascii_alphanumeric() || c == '_' || !c.is_ascii();
        if let Some(name) =
            name.text().filter(|name| !name.is_empty() && name.chars().all(is_letter))
        {
            // A variable is `nil` until it is set.
            let text = if value.is_null() { Some("nil".to_owned()) } else { inspect(value) };
            variables.push(frame.variable(0, &identifier(name), text.as_deref()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const METHOD: Owner = (Scope::Method, Some("shop.rb"));
    const BLOCK: Owner = (Scope::Block, Some("shop.rb"));

    #[test]
    fn a_spare_scope_leaves_only_the_calls_that_could_have_it_in_doubt() {
        let scopes = [METHOD, BLOCK, METHOD, METHOD].map(Some);
        assert_eq!(places(&[METHOD, BLOCK, METHOD], &scopes), Some(vec![Some(0), Some(1), None]));
    }

    #[test]
    fn a_call_with_no_scope_leaves_all_in_doubt() {
        assert_eq!(places(&[METHOD, BLOCK], &[Some(METHOD), None]), None);
    }
}
