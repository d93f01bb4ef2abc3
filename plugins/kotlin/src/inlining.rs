//! Unfolds the inlined calls at one instruction.

use crate::body::{Body, Call, Inlined, Line, Marker, Origin};
use crate::{names, plumbing};
use stackglot_sdk::classfile::{Access, Instruction, Kind};

/// The compiler gives a line of this class to code that has none, for the sake of debuggers.
const NO_CLASS: &str = "kotlin.jvm.internal.FakeKt";
/// How many other copies of a line are looked at, which keeps the work for one instruction small.
const MAX_TWINS: usize = 24;

/// The inlined frames, innermost first, and then the method's own line.
type Unfolded = (Vec<Call>, Option<u32>);

/// One inlined body that is running.
struct Scope<'a> {
    marker: &'a Marker,
    /// The instruction that assigns its marker.
    entry: u16,
    /// Its first line, which tells where it is written.
    first: &'a Line,
}

/// Nothing, unless the markers and the lines tell the same story.
pub(crate) fn unfold(body: &Body, bci: u16) -> Option<Unfolded> {
    unfold_from(body, bci, written_line(body, bci, |_| false), true)
}

fn unfold_from<'a>(
    body: &'a Body,
    mut bci: u16,
    mut line: Option<&'a Line>,
    may_borrow: bool,
) -> Option<Unfolded> {
    let mut calls = Vec::new();
    let mut innermost = scope_at(body, bci)?;
    while let Some(found) = line.filter(|line| innermost.is_some() || line.inlined_from.is_some()) {
        let fitting = innermost.filter(|scope| scope.first.inlined_from == found.inlined_from);
        let twins = twins(body, bci, found, fitting.is_some());
        let Some(scope) = fitting.filter(|_| twins.is_empty()) else {
            let mut stories =
                twins.iter().map(|twin| unfold_from(body, twin.start, Some(twin), false));
            let story = may_borrow.then(|| stories.next())???;
            stories.all(|other| other.as_ref() == Some(&story)).then_some(())?;
            calls.extend(story.0);
            return Some((calls, story.1));
        };
        let origin = scope.origin(body);
        let function = scope.function(origin)?;
        if !plumbing::is_runtime(&origin.class) {
            let line = Some(found.number).filter(|_| !scope.may_be_of_a_callee(body, found));
            calls.push(Call::Known { function, file: origin.file.clone(), line });
        }
        bci = scope.entry;
        innermost = scope_at(body, bci)?;
        line = written_line(body, bci, |line| scope.has_as_default(line, innermost.as_ref()));
    }
    innermost.is_none().then(|| (calls, line.map(|line| line.number).filter(|&number| number > 0)))
}

/// The innermost body that an instruction is in, if any. Nothing, if that has no entry or no line.
fn scope_at(body: &Body, bci: u16) -> Option<Option<Scope<'_>>> {
    let open: Vec<&Marker> = body.markers_at(bci).collect();
    if open.is_empty() {
        return Some(None);
    }
    let (marker, entry) = route_to(body, bci).find_map(|store| {
        let Access::Store(slot, Kind::Int) = store.access()? else { return None };
        Some((*open.iter().find(|marker| marker.slot == slot)?, store.bci))
    })?;
    let lines = body.lines_in(&(entry + 1..marker.range.end.max(entry + 1)));
    Some(Some(Scope { marker, entry, first: lines.iter().find(|line| !is_fake(line))? }))
}

/// Other copies of an inlined line, whose markers put it in a body that is not marked here. Kotlin
/// 2.0 leaves the markers off the copy of a `finally` block that a lambda's `return` runs.
///
/// A lambda can share a line with the function that it is written in. So while the markers here are
/// `plausible`, it counts only if that function is not marked here either.
fn twins<'a>(body: &'a Body, bci: u16, line: &Line, plausible: bool) -> Vec<&'a Line> {
    let here: Vec<&Marker> = body.markers_at(bci).collect();
    let is_new = |marker: &Marker| here.iter().all(|open| open.what != marker.what);
    let tells_more = |twin: &&Line| {
        let mut new = body.markers_at(twin.start).filter(|marker| is_new(marker)).peekable();
        let scope = new.peek().and_then(|_| scope_at(body, twin.start)?);
        let scope = scope.filter(|scope| scope.first.inlined_from == line.inlined_from);
        let innermost = scope.map(|scope| scope.marker).filter(|marker| is_new(marker));
        match innermost.map(|marker| &marker.what) {
            Some(Inlined::Lambda(lambda)) if plausible => new.any(|marker| {
                let Inlined::Function(name) = &marker.what else { return false };
                lambda.split('$').any(|part| part == name)
            }),
            innermost => innermost.is_some(),
        }
    };
    let copies =
        body.lines.iter().filter(|twin| twin.raw == line.raw && twin.inlined_from.is_some());
    copies.take(MAX_TWINS).filter(tells_more).collect()
}

fn route_to(body: &Body, bci: u16) -> impl Iterator<Item = Instruction<'_>> {
    body.routes.iter().flat_map(move |routes| routes.back_from(bci))
}

fn is_fake(line: &Line) -> bool {
    line.inlined_from.as_ref().is_some_and(|origin| origin.class == NO_CLASS)
}

/// The line of an instruction, or of the nearest before it whose line is real and not to `skip`.
fn written_line(body: &Body, bci: u16, skip: impl Fn(&Line) -> bool) -> Option<&Line> {
    let route = std::iter::once(bci).chain(route_to(body, bci).map(|earlier| earlier.bci));
    route.map_while(|bci| body.line_at(bci)).find(|line| !is_fake(line) && !skip(line))
}

impl<'a> Scope<'a> {
    fn origin(&self, body: &'a Body) -> &'a Origin {
        self.first.inlined_from.as_deref().unwrap_or(&body.own)
    }

    fn function(&self, origin: &Origin) -> Option<String> {
        match &self.marker.what {
            Inlined::Function(name) => {
                self.first.inlined_from.as_ref()?;
                Some(names::inline_function(&origin.class, &origin.file, name))
            }
            Inlined::Lambda(name) => {
                // Either half of the name can have dashes of its own.
                let top = names::top_level(&origin.class);
                let (_, nested) = name.split_once(&format!("-{top}$"))?;
                let package = origin.class.rfind('.').map_or("", |dot| &origin.class[..=dot]);
                Some(names::lambda(&format!("{package}{top}${nested}"), &origin.file))
            }
        }
    }

    /// Whether a line is that of this function's default arguments, which are inlined between the
    /// call and the marker.
    fn has_as_default(&self, line: &Line, caller: Option<&Scope>) -> bool {
        let is_above_body = matches!(self.marker.what, Inlined::Function(_))
            && line.inlined_from == self.first.inlined_from
            && line.number <= self.first.number;
        // A caller that is written higher in the same file has such lines too.
        let may_be_the_callers = caller.is_some_and(|caller| {
            caller.first.inlined_from == line.inlined_from
                && caller.first.number <= self.first.number
                && line.number < self.first.number
        });
        is_above_body && !may_be_the_callers
    }

    /// Whether a line of this body's file may be among the default arguments of the function that
    /// it inlines next. No marker covers those, and no table says where a function's text ends. It
    /// is not, if a line that is surely this body's lies between it and that function's first.
    fn may_be_of_a_callee(&self, body: &Body, line: &Line) -> bool {
        let later = body.markers.iter().filter(|marker| marker.range.start > line.start);
        let functions = later.filter(|marker| matches!(marker.what, Inlined::Function(_)));
        let next =
            functions.min_by_key(|marker| marker.range.start).map(|marker| marker.range.start);
        let callee = next.and_then(|start| scope_at(body, start)?).filter(|callee| {
            callee.entry >= line.start
                && callee.first.inlined_from == line.inlined_from
                && scope_at(body, callee.entry)
                    .flatten()
                    .is_some_and(|caller| caller.entry == self.entry)
        });
        let Some(callee) = callee.filter(|_| line.inlined_from.is_some()) else { return false };

        let between = line.number..=callee.first.number;
        let is_same =
            |other: &&Marker| other.slot == self.marker.slot && other.what == self.marker.what;
        let ends =
            body.markers.iter().filter(is_same).filter_map(|own| body.line_at(own.range.end - 1));
        let mut own_lines =
            ends.chain([self.first]).filter(|own| own.inlined_from == line.inlined_from);
        !between.is_empty() && !own_lines.any(|own| between.contains(&own.number))
    }
}
