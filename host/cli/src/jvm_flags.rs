//! A JVM's flags, as the `java` launcher and HotSpot read them from variables and files.

/// How one kind of file is named, and read.
struct FileKind {
    prefix: &'static str,
    parse: fn(&str) -> Vec<String>,
}

/// Each can name those that follow it, and no other.
const FILE_KINDS: [FileKind; 3] = [
    FileKind { prefix: "@", parse: |text| split_words(text, true) },
    FileKind { prefix: "-XX:VMOptionsFile=", parse: split },
    FileKind { prefix: "-XX:Flags=", parse: split_flags_file },
];

/// Replaces each flag that names a file of flags with those in it.
pub(crate) fn expand(mut flags: Vec<String>, mut read: impl FnMut(&str) -> Vec<u8>) -> Vec<String> {
    for FileKind { prefix, parse } in FILE_KINDS {
        let expand = |flag: String| match flag.strip_prefix(prefix) {
            // `@@` stands for `@` itself.
            Some(path) if !path.is_empty() && !flag.starts_with("@@") => {
                parse(&String::from_utf8_lossy(&read(path)))
            }
            _ => vec![flag],
        };
        flags = flags.into_iter().flat_map(expand).collect();
    }
    flags
}

/// At white space outside quotes of either kind, as the JVM does.
pub(crate) fn split(text: &str) -> Vec<String> {
    split_words(text, false)
}

/// In an argument file, `#` outside quotes starts a comment. Inside them, `\` escapes a character or joins
/// two lines, and the end of a line closes them.
fn split_words(text: &str, is_file: bool) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), String::new(), None);
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match (quote, c) {
            (_, '\n' | '\r') | (None, ' ' | '\t' | '\x0c') if is_file || quote.is_none() => {
                words.push(std::mem::take(&mut word));
                quote = None;
            }
            (None, '#') if is_file => {
                // The launcher drops a word that runs into a comment.
                word.clear();
                while chars.next_if(|c| !matches!(c, '\n' | '\r')).is_some() {}
            }
            (None, '"' | '\'') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            (Some(_), '\\') if is_file => match chars.next() {
                Some('\n' | '\r') => while chars.next_if(char::is_ascii_whitespace).is_some() {},
                Some('n') => word.push('\n'),
                Some('r') => word.push('\r'),
                Some('t') => word.push('\t'),
                Some('f') => word.push('\x0c'),
                other => word.extend(other),
            },
            _ => word.push(c),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}

/// Its flags are written without `-XX:`, and a word that starts with `#` starts a comment.
fn split_flags_file(text: &str) -> Vec<String> {
    let flags = |line| split(line).into_iter().take_while(|word| !word.starts_with('#'));
    text.lines().flat_map(flags).map(|flag| format!("-XX:{flag}")).collect()
}
