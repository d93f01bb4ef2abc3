//! Python's own frames, from the thread's state.

use crate::calls::{Activity, Call, compiled_name};
use stackglot_sdk::{Function, Value};

/// The `f_lasti` of a frame that has returned or raised.
const FINISHED: i64 = -1;

/// The frames of one Jython, innermost first.
pub(crate) struct Chain<'a> {
    pub(crate) frames: Vec<PyFrame<'a>>,
    /// How many calls Jython counts as being under way.
    pub(crate) depth: usize,
    pub(crate) is_cut: bool,
}

pub(crate) struct PyFrame<'a> {
    /// Its variables, if they were asked for and copied.
    pub(crate) scope: Option<Value<'a>>,
    pub(crate) name: &'a str,
    file: Option<&'a str>,
    /// `f_lasti`.
    offset: i64,
    code: Code<'a>,
}

enum Code<'a> {
    Compiled { id: i64, line: Option<u32> },
    Interpreted { first_line: Option<u32>, table: Value<'a> },
}

impl<'a> Chain<'a> {
    /// `None` if a field is not as expected.
    pub(crate) fn read(runtime: Value<'a>) -> Option<Self> {
        let list = runtime.get("frames");
        let depth = usize::try_from(runtime.get("depth").int()?).unwrap_or(0);
        let mut frames = Vec::new();
        // While it starts, Jython pushes a frame with no code, and makes no call for it.
        for frame in list.items().filter(|frame| !frame.get("code").is_null()) {
            match PyFrame::read(frame) {
                Some(frame) => frames.push(frame),
                None if list.is_cut() && !frames.is_empty() => break,
                None => return None,
            }
        }
        (!list.is_missing()).then_some(Self { frames, depth, is_cut: list.is_cut() })
    }

    /// Gives the frames their variables, from a second copy of the same chain.
    pub(crate) fn with_scopes(mut self, runtime: Value<'a>) -> Option<Self> {
        let scopes = runtime.get("frames").items().filter(|scope| !scope.get("function").is_null());
        for (frame, scope) in self.frames.iter_mut().zip(scopes) {
            frame.scope = (scope.get("function").text() == Some(frame.name)).then_some(scope);
        }
        (runtime.get("depth").int()?.max(0) == self.depth as i64).then_some(self)
    }
}

impl<'a> PyFrame<'a> {
    fn read(frame: Value<'a>) -> Option<Self> {
        let (code, line) = (frame.get("code"), frame.get("line"));
        let (file, id, table) = (code.get("file"), code.get("id"), code.get("lines"));
        if file.is_missing() || line.is_missing() {
            return None;
        }
        Some(Self {
            scope: None,
            name: code.get("name").text()?,
            file: file.text(),
            offset: frame.get("offset").int()?,
            code: match table.bytes() {
                Some(_) => Code::Interpreted { first_line: id.line(), table },
                None => Code::Compiled { id: id.int()?, line: line.line() },
            },
        })
    }

    pub(crate) fn function(&self) -> Function<'a> {
        Function::named(self.name).file(self.file)
    }

    pub(crate) fn line(&self) -> Option<u32> {
        match self.code {
            Code::Compiled { line, .. } => line,
            Code::Interpreted { first_line, table } => {
                // `f_lasti` is already past the instruction that is running.
                let offset = usize::try_from(self.offset).ok()?.saturating_sub(1);
                line_in_table(first_line?, table, offset)
            }
        }
    }

    /// Whether it has the code that `call` is running.
    pub(crate) fn has_code_of(&self, call: &Call) -> bool {
        match (&call.activity, &self.code) {
            (Activity::Compiled(method), Code::Compiled { id, .. }) => {
                // A function whose name is no Java identifier, such as `<lambda>`, is called `f`.
                let is_plain = self.name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
                compiled_name(method.name()).is_some_and(|found| {
                    found == (self.name, *id) || !is_plain && found == ("f", *id)
                })
            }
            (Activity::Compiled(_), _) | (Activity::Interpreted, Code::Compiled { .. }) => false,
            _ => true,
        }
    }

    /// Whether it also has the state that goes with what `call` is doing.
    pub(crate) fn can_be(&self, call: &Call) -> bool {
        self.has_code_of(call)
            && (self.is_under_way() || !call.is_in_body() || call.is_between_lines())
    }

    fn is_under_way(&self) -> bool {
        let has_begun =
            self.offset > 0 || matches!(self.code, Code::Compiled { line: Some(_), .. });
        has_begun && self.offset != FINISHED
    }
}

/// `co_lnotab` is a list of steps, each so many bytes of code and so many lines.
fn line_in_table(first_line: u32, table: Value, offset: usize) -> Option<u32> {
    let (mut start, mut line) = (0, first_line);
    for step in table.bytes()?.chunks_exact(2) {
        start += usize::from(step[0]);
        if start > offset {
            return Some(line);
        }
        line = line.checked_add(step[1].into())?;
    }
    (!table.is_cut()).then_some(line)
}
