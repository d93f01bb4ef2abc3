//! A method's code, as the frames that each of its instructions stands for.
//!
//! The source map says which file and line an instruction was inlined from, but not which function.
//! For that the compiler declares a dummy variable over each inlined body: `$i$f$FUNCTION`, or
//! `$i$a$-FUNCTION-CLASS` for a lambda. The call is where that variable is assigned.

use crate::class::Class;
use crate::plumbing::{self, Substance};
use crate::routes::Routes;
use crate::{inlining, names};
use stackglot_sdk::classfile::{Code, MethodInfo, Variable};
use stackglot_sdk::source_map::Stratum;
use std::ops::Range;
use std::rc::Rc;

/// A source file, with the class that its code was compiled into.
#[derive(PartialEq, Eq)]
pub(crate) struct Origin {
    pub(crate) file: String,
    pub(crate) class: String,
}

/// An entry of the line table.
pub(crate) struct Line {
    pub(crate) start: u16,
    /// As the JVM reports it.
    pub(crate) raw: u32,
    /// In the source; 0 if that is unknown.
    pub(crate) number: u32,
    /// Absent for the method's own code.
    pub(crate) inlined_from: Option<Rc<Origin>>,
    /// For inlined code, the line of the outermost call.
    pub(crate) call: Option<u32>,
}

/// What an inlined body is.
#[derive(PartialEq, Eq)]
pub(crate) enum Inlined {
    /// Its JVM name.
    Function(String),
    /// `-FUNCTION-CLASS`: what it is passed to, and the class that it would otherwise have.
    Lambda(String),
}

/// A stretch of one inlined body. Suspensions and `finally` blocks cut a body into several.
pub(crate) struct Marker {
    pub(crate) range: Range<u16>,
    pub(crate) slot: u16,
    pub(crate) what: Inlined,
}

/// A frame in the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Call {
    Known {
        function: String,
        file: String,
        line: Option<u32>,
    },
    /// One or more frames that the tables do not explain.
    Unresolved,
}

pub(crate) struct Body {
    pub(crate) function: String,
    pub(crate) own: Origin,
    pub(crate) substance: Substance,
    /// Whether the class says that it is Kotlin's.
    pub(crate) is_kotlin: bool,
    pub(crate) markers: Vec<Marker>,
    pub(crate) routes: Option<Routes>,
    pub(crate) lines: Vec<Line>,
}

impl Body {
    /// Nothing, if the class's tables are damaged.
    pub(crate) fn new(class: &Class, method: &MethodInfo, code: &Code) -> Option<Self> {
        let map = class.source_map().ok()?;
        let stratum = |name| map.as_ref().and_then(|map| map.stratum(name));
        let lines = lines(code, stratum("Kotlin"), stratum("KotlinDebug"));
        let original = stratum("Kotlin").and_then(|stratum| stratum.files().first()?.path.as_ref());
        let own = Origin {
            file: class.file.source_file().map(|file| file.decode().into()).unwrap_or_default(),
            class: match original {
                Some(path) if class.name.contains("$inlined$") => path.replace('/', "."),
                _ => class.name.clone(),
            },
        };
        let is_runtime = plumbing::is_runtime(&own.class);
        let mut body = Self {
            function: names::method(class, &own.class, &own.file, method),
            substance: if is_runtime {
                Substance::Nothing
            } else {
                plumbing::substance(class, method, code)
            },
            is_kotlin: class.is_kotlin(),
            own,
            markers: Vec::new(),
            routes: None,
            lines,
        };

        // The method of an inline function has that function's marker too.
        let is_own = |marker: &Marker| {
            let Inlined::Function(name) = &marker.what else { return false };
            name.split('$').next() == method.name.decode().split('$').next()
        };
        let markers: Vec<Marker> = code.variables.iter().filter_map(Marker::new).collect();
        let own_slot = markers.iter().filter(|marker| is_own(marker) && body.has_own_line(marker));
        let own_slot = own_slot.map(|marker| marker.slot).min();
        body.markers = markers;
        body.markers.retain(|marker| Some(marker.slot) != own_slot || !is_own(marker));
        body.routes = (!body.markers.is_empty()).then(|| Routes::new(code.bytes, &code.handlers));
        Some(body)
    }

    /// Whether a stretch starts with a line of the method's own, as no inlined function does.
    fn has_own_line(&self, marker: &Marker) -> bool {
        let first = self.lines.iter().find(|line| line.start == marker.range.start);
        first.is_some_and(|line| line.inlined_from.is_none())
    }

    /// Whether its instructions do not all stand for the same functions.
    pub(crate) fn depends_on_site(&self) -> bool {
        !self.markers.is_empty()
            || self.lines.iter().any(|line| line.number != line.raw || line.inlined_from.is_some())
            || matches!(self.substance, Substance::UpTo(_))
    }

    pub(crate) fn line_at(&self, bci: u16) -> Option<&Line> {
        self.lines[..self.lines.partition_point(|line| line.start <= bci)].last()
    }

    pub(crate) fn markers_at(&self, bci: u16) -> impl Iterator<Item = &Marker> {
        self.markers.iter().filter(move |marker| marker.range.contains(&bci))
    }

    /// The lines that start in a stretch of code.
    pub(crate) fn lines_in(&self, range: &Range<u16>) -> &[Line] {
        let index = |bci| self.lines.partition_point(|line| line.start < bci);
        &self.lines[index(range.start)..index(range.end)]
    }

    /// Whether the JVM's line fits these tables. It does not if the JVM runs other code than the
    /// class file has, as after another agent's changes.
    pub(crate) fn agrees(&self, bci: u16, jvm_line: Option<u32>) -> bool {
        let Some(line) = self.line_at(bci) else { return jvm_line.is_none() };
        let rivals = self.lines_in(&(line.start..line.start.saturating_add(1)));
        rivals.iter().any(|line| Some(line.raw) == jvm_line)
    }

    /// The frames at an instruction, innermost first.
    pub(crate) fn calls_at(&self, bci: u16) -> Vec<Call> {
        let (mut calls, line) = inlining::unfold(self, bci).unwrap_or_else(|| {
            // In a lambda, the map's outermost call is the lambda's and not the method's.
            let in_lambda =
                self.markers_at(bci).any(|open| matches!(open.what, Inlined::Lambda(_)));
            (
                vec![Call::Unresolved],
                self.line_at(bci).and_then(|line| line.call).filter(|_| !in_lambda),
            )
        });
        if ![Substance::Nothing, Substance::UpTo(bci)].contains(&self.substance) {
            let (function, file) = (self.function.clone(), self.own.file.clone());
            calls.push(Call::Known { function, file, line });
        }
        calls
    }

    /// Roughly how many bytes it holds.
    pub(crate) fn size(&self) -> usize {
        let routes = self.routes.as_ref().map_or(0, Routes::size);
        512 + routes + 48 * self.lines.len() + 96 * self.markers.len()
    }
}

impl Marker {
    fn new(variable: &Variable) -> Option<Self> {
        variable.name.0.starts_with(b"$i$").then_some(())?;
        let name = variable.name.decode();
        // With `-Xuse-inline-scopes-numbers`, numbers follow a backslash.
        let name = name.split('\\').next()?.trim_end_matches("$iv");
        let what = match name.strip_prefix("$i$f$") {
            // The compiler's own wrapper round a reference that is passed as a lambda.
            Some(function) if function.ends_with("$stub_for_inlining") => return None,
            Some(function) => Inlined::Function(function.to_owned()),
            None => Inlined::Lambda(name.strip_prefix("$i$a$")?.to_owned()),
        };
        let range = variable.start..variable.start.checked_add(variable.length)?;
        (!range.is_empty()).then_some(Self { range, slot: variable.slot, what })
    }
}

fn lines(code: &Code, sources: Option<&Stratum>, calls: Option<&Stratum>) -> Vec<Line> {
    let files = sources.map(Stratum::files).unwrap_or_default();
    let mut origins: Vec<Option<Rc<Origin>>> = vec![None; files.len()];
    let line = |&(start, raw): &(u16, u16)| {
        let raw = u32::from(raw);
        let own = Line { start, raw, number: raw, inlined_from: None, call: None };
        let Some(sources) = sources.filter(|_| raw > 0) else { return own };
        // The state machine of a copied class can have lines that its map lacks.
        let Some(place) = sources.place(raw) else { return Line { number: 0, ..own } };
        if place.file == 0 && place.line == raw {
            return own;
        }
        let file = &files[place.file];
        let origin = origins[place.file].get_or_insert_with(|| {
            let class = file.path.as_deref().unwrap_or_default().replace('/', ".");
            Rc::new(Origin { file: file.name.clone(), class })
        });
        let call = calls.and_then(|calls| calls.place(raw)).map(|place| place.line);
        Line { number: place.line, inlined_from: Some(origin.clone()), call, ..own }
    };
    code.lines.iter().map(line).collect()
}
