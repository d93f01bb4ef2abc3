//! Hides the secrets in a text, by their shape and by the key in front of them.

use regex_lite::{Captures, Regex};
use std::borrow::Cow;
use std::sync::LazyLock;

pub(crate) const REDACTED: &str = "<redacted>";

/// The last group that has matched is the secret. A text may have been cut short, which `…` marks.
const SHAPES: &str = r#"(?x)
      (-----BEGIN[\x20A-Z]*PRIVATE\x20KEY[\x20A-Z]*----- (?s:.*?) (?:-----END[\x20A-Z]*-----|…|$))
    | \b(eyJ[\w-]{7,} (?:\.[\w-]*\.[\w.-]* | [\w.-]*…))
    | \b(?i:bearer)\x20+ ([\w.~+/-]*[0-9_.~+/-][\w.~+/-]{4,}=* | [\w.~+/-]{4,}[0-9]=* | \w{20,}=*)
    | \bBasic\x20+ ([A-Za-z0-9+/]{6,}=+ | [A-Za-z]*[0-9+/][A-Za-z0-9+/]{7,} | [A-Za-z0-9+/]{16,})
    | ://[^\s/:@"]*: (?: ([^\s/"]+)@ | ([^\s/"0-9][^\s/"]*)… )
"#;

/// A key, what follows it, and the start of a value.
const KEYS: &str =
    r#"(["':]|--|)\b([A-Za-z][\w.-]*)(\\?["']?\x20*(?:=>|=|:)\x20*|\x20"|",\x20|\x20\b)"#;
/// A value in quotes or brackets, or else up to what usually ends one.
const VALUE: &str =
    r#"^(?:\\"(.*?)(?:\\"|$)|"((?:[^"\\]|\\.)*)|'([^']*)|\[([^\]]*)|([^\s,;&"'})\]]+))"#;
/// Words that often come before a colon in a sentence, as in `Unexpected token: x`.
const ORDINARY_WORDS: [&str; 3] = ["token", "credential", "cookie"];

static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [SHAPES, KEYS, VALUE].map(|it| Regex::new(it).expect("the tests compile them"))
});

/// `is_secret` judges a key.
pub(crate) fn redact(text: &mut String, is_secret: &dyn Fn(&str) -> bool) {
    // Most texts have nothing that a pattern needs.
    if ["-----", "eyJ", "earer ", "EARER ", "Basic ", "://"].iter().any(|mark| text.contains(mark))
        && let Cow::Owned(redacted) = PATTERNS[0].replace_all(text, hide_last_group)
    {
        *text = redacted;
    }
    if (text.contains(['=', ':']) || text.contains("--"))
        && text.split(|c: char| !c.is_alphanumeric() && !"_-.".contains(c)).any(is_secret)
    {
        *text = by_key(text, is_secret);
    }
}

fn hide_last_group(found: &Captures<'_>) -> String {
    let mut groups = found.iter().flatten();
    let (whole, secret) = (groups.next(), groups.last());
    let Some((whole, secret)) = whole.zip(secret) else { return String::new() };
    let text = whole.as_str();
    [&text[..secret.start() - whole.start()], REDACTED, &text[secret.end() - whole.start()..]]
        .concat()
}

fn by_key(mut rest: &str, is_secret: &dyn Fn(&str) -> bool) -> String {
    let ([_, keys, value], mut out) = (&*PATTERNS, String::new());
    while let Some(found) = keys.captures(rest) {
        let (_, [lead, key, sign]) = found.extract();
        let is_keyword = sign == " \"";
        let end = found.get(0).map_or(0, |whole| whole.end()) - usize::from(is_keyword);
        let is_ordinary =
            || ORDINARY_WORDS.iter().any(|word| key.to_lowercase().trim_end_matches('s') == *word);
        let is_sentence = lead.is_empty() && sign.starts_with(": ") && is_ordinary();
        // As in `a.TokenException: expired`.
        let is_class =
            sign.starts_with(": ") && ["Exception", "Error"].iter().any(|end| key.ends_with(end));
        // Only a command line's option, or Clojure's keyword, needs no sign.
        let has_value = sign.contains(['=', ':']) || lead == "--" || is_keyword && lead == ":";
        let is_key = is_secret(key) && !is_sentence && !is_class && has_value;
        out += &rest[..end];
        rest = &rest[end..];
        let has_scheme = rest.split_once(' ').is_some_and(|(_, after)| after.starts_with(REDACTED));
        if let Some(found) =
            value.captures(rest).filter(|_| is_key && !has_scheme && !rest.starts_with("null"))
        {
            out += &hide_last_group(&found);
            rest = &rest[found[0].len()..];
        }
    }
    out + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redacted(text: &str) -> String {
        let mut text = text.to_owned();
        let names = ["password", "token", "authorization", "api-key"];
        redact(&mut text, &|key| names.iter().any(|name| key.to_lowercase().contains(name)));
        text.replace(REDACTED, "#")
    }

    #[test]
    fn secrets_are_hidden_by_their_shape() {
        for (text, expected) in [
            ("sent Bearer 9f8e7d6c5b4a to it", "sent Bearer # to it"),
            ("\"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln-_\" expired", "\"#\" expired"),
            ("\"eyJhbGciOiJIUzI1NiJ9.eyJzd…\"", "\"#\""),
            ("k -----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY----- ok", "k # ok"),
            ("\"-----BEGIN PRIVATE KEY-----\nMIIE…\"", "\"#\""),
            (
                "cannot reach postgres://shop:s3@cr3t@db:5432/a",
                "cannot reach postgres://shop:#@db:5432/a",
            ),
            ("\"redis://:hunt…\"", "\"redis://:#…\""),
        ] {
            assert_eq!(redacted(text), expected);
        }
    }

    #[test]
    fn secrets_are_hidden_by_their_key() {
        for (text, expected) in [
            ("jdbc:h2:x?user=a&password=b c", "jdbc:h2:x?user=a&password=# c"),
            (
                r#"{"id": 1, "access_token": "a \" b", "c": 2}"#,
                r##"{"id": 1, "access_token": "#", "c": 2}"##,
            ),
            ("{Authorization=[Basic YTpi], Accept=[a]}", "{Authorization=[#], Accept=[a]}"),
            (
                r#"["--password", "a b"], sh --token abc -v"#,
                r##"["--password", "#"], sh --token # -v"##,
            ),
            ("Authorization: Bearer 9f8e7d6c5b4a", "Authorization: Bearer #"),
            (r#"{:api-key "abc", :b 1}"#, r##"{:api-key "#", :b 1}"##),
            ("{'password' => 'a b'}, bad password: abc", "{'password' => '#'}, bad password: #"),
        ] {
            assert_eq!(redacted(text), expected);
        }
    }

    #[test]
    fn ordinary_messages_stay_as_they_are() {
        for text in [
            "Unexpected token: }",
            "Unrecognized token \"abc\" at line: 1",
            "Bearer authentication has failed, and so has Basic authentication",
            "a.InvalidTokenException: expired",
            "GET http://shop:8080/a?b=c@d failed",
            "User{password=null}",
        ] {
            assert_eq!(redacted(text), text);
        }
    }
}
