//! A backtrace that Ruby code has given to an exception, as lines of text.

use stackglot_sdk::{Frame, Function, Value};

/// Shows it in place of `frame`, unless a line is not of Ruby's own form.
pub(crate) fn show(frame: Frame<'_>, given: Value) -> Option<()> {
    let packed = ["only", "first", "second"].map(|name| given.get(name));
    let packed = packed.into_iter().filter(|_| given.get("all").items().next().is_none());
    let lines = packed.chain(given.get("all").items().map(|item| item.get("text")));
    let lines: Vec<_> = lines.filter_map(|it| it.bytes()).map(String::from_utf8_lossy).collect();
    for (file, line, name) in lines.iter().map(|it| parse(it)).collect::<Option<Vec<_>>>()? {
        let function = Function::named(name).file(file);
        frame.show(if file.ends_with(".java") { function.builtin() } else { function }.id(), line);
    }
    if given.get("all").is_cut() {
        frame.unresolved();
    }
    Some(())
}

/// `FILE:LINE:in 'NAME'`, where the first quote was a backtick before Ruby 3.4, or `FILE:LINE`.
fn parse(text: &str) -> Option<(&str, Option<u32>, &str)> {
    let (place, name) = text.rsplit_once(":in ").unwrap_or((text, ""));
    let (file, line) = place.rsplit_once(':')?;
    let name = name.strip_prefix(['`', '\'']).and_then(|name| name.strip_suffix('\''));
    Some((file, Some(line.parse().ok()?).filter(|line| *line > 0), name.unwrap_or("<unknown>")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_of_each_form_are_read() {
        assert_eq!(
            parse("uri:a/b.rb:3:in `block in pay'"),
            Some(("uri:a/b.rb", Some(3), "block in pay"))
        );
        assert_eq!(parse("b.rb:3:in 'pay'"), Some(("b.rb", Some(3), "pay")));
        assert_eq!(parse("b.rb:3"), Some(("b.rb", Some(3), "<unknown>")));
        assert_eq!(parse("Errno backtraces disabled; run with -Xerrno.backtrace=true"), None);
    }
}
