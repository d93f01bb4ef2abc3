//! What the name of a compiled method says. It is `OUTER#NAME`, with `-N` if that is taken.

const ANONYMOUS: &str = "<anonymous>";
/// In an escaped name, a backslash and one of the first stand for one of the second.
const ESCAPES: (&str, &str) = ("-|,?!%{}^_", "\\/.;:$[]<>");

/// A method of a compiled script.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Code {
    Function(String),
    /// Part of a function that is too large for one method.
    Piece(String),
    /// Nothing that the script has written.
    Helper,
}

impl Code {
    pub(crate) fn of(method: &str) -> Self {
        match method.split_once("$:split") {
            Some((whole, _)) => Self::Piece(function(whole)),
            None if method.starts_with(':') && method != ":program" => Self::Helper,
            None if matches!(method, "<init>" | "<clinit>") => Self::Helper,
            None => Self::Function(function(method)),
        }
    }
}

fn function(method: &str) -> String {
    if method == ":program" {
        return "<program>".to_owned();
    }
    let own = method.rsplit('#').next().unwrap_or(method);
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());
    let own = own.rsplit_once('-').filter(|(_, n)| is_number(n)).map_or(own, |(name, _)| name);
    let name = own.strip_prefix("\\=").map_or_else(|| own.to_owned(), unescape);
    // A function with no name, and an arrow function, are named for their line.
    if name.starts_with("L:") || name.starts_with("=>:") { ANONYMOUS.to_owned() } else { name }
}

fn unescape(escaped: &str) -> String {
    let mut name = String::new();
    let mut characters = escaped.chars().peekable();
    while let Some(character) = characters.next() {
        let place = characters.peek().and_then(|&next| ESCAPES.0.find(next));
        match place.filter(|_| character == '\\') {
            Some(place) => {
                name.push(ESCAPES.1.as_bytes()[place].into());
                characters.next();
            }
            None => name.push(character),
        }
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_their_outer_functions_numbers_and_escapes() {
        for (method, name) in [
            ("L:1#shop#pay-12", "pay"),
            ("shop#L:7-1", "<anonymous>"),
            (r"shop#\==\_\!14", "<anonymous>"),
            (r"\=get \%total-1", "get $total"),
            ("get first-name", "get first-name"),
        ] {
            assert_eq!(Code::of(method), Code::Function(name.into()));
        }
    }
}
