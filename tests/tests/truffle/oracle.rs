//! What GraalJS says of its own errors, as `oracle.js` prints it.

use crate::launch::base_name;

/// One error.
pub struct Report<'a> {
    pub class: &'a str,
    /// Its first line.
    pub message: &'a str,
    /// In the form that `launch::stack` gives.
    pub stack: Vec<String>,
}

pub fn reports(stdout: &str) -> Vec<Report<'_>> {
    stdout.lines().filter_map(|line| line.strip_prefix("JS\t")).map(report).collect()
}

fn report(line: &str) -> Report<'_> {
    let mut fields = line.split('\t');
    let (class, message) = (fields.next().unwrap(), fields.next().unwrap());
    let frames = fields.map(|frame| frame.strip_prefix("    at ").unwrap());
    // Callers that are waiting in an `await` are not on the thread's stack.
    let running = frames.take_while(|frame| !frame.starts_with("async "));
    Report { class, message, stack: running.map(frame).collect() }
}

/// Leaves out the column, `new`, and the type of `this`.
fn frame(text: &str) -> String {
    let named = text.strip_suffix(')').and_then(|text| text.split_once(" ("));
    let (name, place) = named.unwrap_or(("<anonymous>", text));
    let name = name.strip_prefix("new ").unwrap_or(name);
    let name = name.find('[').map_or_else(|| name.rsplit('.').next().unwrap(), |at| &name[at..]);
    let place = place.rsplit_once(':').map_or(place, |(place, _column)| place);
    format!("{name} ({})", base_name(place))
}
