//! The line that a call has reached, from the syntax node that it is running.

use stackglot_sdk::Value;

/// The bits of a node's index and length that are not tags.
const OFFSET_BITS: i64 = 0x3FFF_FFFF;
/// In a node's length: it is a statement or a call.
const STATEMENT_TAGS: i64 = 0xC000_0000;

/// `None` unless the node is a place within the function that has this `span`.
pub(crate) fn line(site: Value, span: Value) -> Option<u32> {
    let tagged_length = site.get("length").int()?;
    let (start, length) = (site.get("start").int()? & OFFSET_BITS, tagged_length & OFFSET_BITS);
    let (root_start, root_length) = (span.get("start").int()?, span.get("length").int()?);
    let is_inside = length > 0 && (root_start..root_start + root_length).contains(&start);
    // Code with no place of its own leads to the whole body, whose first line would be a guess.
    let is_body =
        start == root_start && length >= root_length && tagged_length & STATEMENT_TAGS == 0;
    if !is_inside || is_body {
        return None;
    }
    // In a chain of calls over several lines, each is on the line of its method's name.
    Some(site.get("line").line()?.max(site.get("member_line").line().unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use stackglot_sdk::testing::State;

    const TAG: i32 = i32::MIN;

    /// In a function that spans the offsets 100 to 150.
    fn line(start: i32, length: i32, member_line: State) -> Option<u32> {
        let span = State::record([("start", 100.into()), ("length", 50.into())]);
        let site = State::record([
            ("start", start.into()),
            ("length", length.into()),
            ("line", 7.into()),
            ("member_line", member_line),
        ]);
        super::line(site.value(), span.value())
    }

    #[test]
    fn a_method_call_is_on_the_line_of_its_name() {
        assert_eq!(line(110 | TAG, 20 | TAG, State::missing()), Some(7));
        assert_eq!(line(110, 20, 9.into()), Some(9));
    }

    #[test]
    fn a_node_that_is_elsewhere_or_nowhere_or_everywhere_has_no_line() {
        for (start, length) in [(99, 5), (150, 5), (110, TAG), (100, 50)] {
            assert_eq!(line(start, length, State::missing()), None, "{start}, {length}");
        }
        assert_eq!(line(100, 50 | TAG, State::missing()), Some(7));
    }
}
