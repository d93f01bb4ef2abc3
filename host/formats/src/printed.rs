//! A record's stack as its own language prints it.

use crate::profile::responsible;
use stackglot_model::{Escaped, Exception, Frame, PrintedForm, Record};
use std::collections::BTreeMap;

/// Past this many bytes, the outer frames are left out. Loki takes 64 KiB for all of a record's attributes.
pub(crate) const MAX_FRAME_BYTES: usize = 32 << 10;
/// In characters.
const MAX_MESSAGE: usize = 1024;
const MORE: &str = "\t... more frames follow";

/// By language. Any other is printed as Java is.
#[derive(Default)]
pub struct PrintedForms(pub BTreeMap<String, PrintedForm>);

impl PrintedForms {
    /// In the language of the frame to which the event is laid. A record with no exception has only its frames.
    pub(crate) fn print(&self, record: &Record) -> String {
        let (java, frames, exception) =
            (PrintedForm::default(), &record.frames, record.exception.as_ref());
        let language = responsible(frames).map(|at| &*frames[at].function.lang);
        let form = language.and_then(|it| self.0.get(it)).unwrap_or(&java);

        let mut room = MAX_FRAME_BYTES;
        let mut lines = stack(form, exception, frames, record.truncated, &mut room);
        if let Some(own) = exception {
            let of = |template: &str, exception| fill(template, Some(exception), None);
            lines.insert(0, of(&form.before, own));
            lines.push(of(&form.after, own));
            for (at, cause) in own.causes().enumerate() {
                let frames = record.cause_frames.get(at).map_or(&[][..], |it| it);
                lines.push(of(&form.cause, cause));
                lines.extend(stack(form, None, frames, false, &mut room));
            }
        }
        lines.retain(|line| !line.is_empty());
        lines.join("\n")
    }
}

/// As many lines as fit in `room`, which is in bytes.
fn stack(
    form: &PrintedForm,
    exception: Option<&Exception>,
    frames: &[Frame],
    is_truncated: bool,
    room: &mut usize,
) -> Vec<String> {
    let mut lines = Vec::from_iter(frames.iter().enumerate().map_while(|(at, frame)| {
        let is_top = at == 0 && exception.is_some() && !form.top.is_empty();
        let line = fill(if is_top { &form.top } else { &form.frame }, exception, Some(frame));
        *room = room.checked_sub(line.len())?;
        Some(line)
    }));
    if lines.len() < frames.len() || is_truncated {
        lines.push(MORE.to_owned());
    }
    if form.outermost_first {
        lines.reverse();
    }
    lines
}

fn fill(template: &str, exception: Option<&Exception>, frame: Option<&Frame>) -> String {
    // A name cannot forge a line. A message keeps its own.
    let value = |name: &str| match name {
        "class" => Some(Escaped(&exception?.class).to_string()),
        "message" => Some(format!("{:.MAX_MESSAGE$}", exception?.message.as_ref()?)),
        "function" => Some(Escaped(&frame?.function.label()).to_string()),
        "file" => Some(Escaped(frame?.function.file.as_ref()?).to_string()),
        "line" => Some(frame?.line?.to_string()),
        _ => None,
    };
    let part = |(index, text): (usize, &str)| {
        let (is_optional, mut pieces) = (index % 2 == 1, text.split('{'));
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for (name, rest) in pieces.filter_map(|piece| piece.split_once('}')) {
            filled += &value(name).or_else(|| (!is_optional).then(|| "unknown".to_owned()))?;
            filled += rest;
        }
        Some(filled)
    };
    template.split(['[', ']']).enumerate().filter_map(part).collect()
}
