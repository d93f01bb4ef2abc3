//! What each protocol's answers mean for a request.

use super::health::Failure;
use stackglot_formats::otlp;
use stackglot_policy::{Endpoint, Signal};
use std::time::{Duration, SystemTime};
use ureq::http::{Response, header};

/// How long Sentry is left alone after a 429 that does not say.
const DEFAULT_LIMIT: Duration = Duration::from_secs(60);
/// The longest wait that a receiver can ask for.
const MAX_WAIT: Duration = Duration::from_hours(1);
const MAX_QUOTED: usize = 200;

const RETRIED: &str = "it tries again, and drops what has waited for five minutes";
const DROPPED: &str = "those records are dropped";

/// What to do after one try.
pub(super) struct Verdict {
    pub(super) fate: Fate,
    /// The receiver wants nothing for so long.
    pub(super) wait: Option<Duration>,
    pub(super) failure: Option<Failure>,
}

pub(super) enum Fate {
    /// The request is done with, and at most so many of its records are lost.
    Done { lost: usize },
    /// It is to be sent again. Without an answer, the receiver may well be down.
    Retry { was_answered: bool },
}

impl Verdict {
    const TAKEN: Self = Self { fate: Fate::Done { lost: 0 }, wait: None, failure: None };

    fn lost(lost: usize, is_lasting: bool, why: &str) -> Self {
        let failure = Some(Failure { text: format!("{why}; {DROPPED}"), is_lasting });
        Self { fate: Fate::Done { lost }, wait: None, failure }
    }

    fn retry(was_answered: bool, why: &str) -> Self {
        let failure = Some(Failure { text: format!("{why}; {RETRIED}"), is_lasting: false });
        Self { fate: Fate::Retry { was_answered }, wait: None, failure }
    }

    pub(super) fn of(endpoint: &Endpoint, answer: Result<Response<Vec<u8>>, String>) -> Self {
        match answer {
            Err(why) => Self::retry(false, &why),
            Ok(answer) if endpoint.signal == Signal::Events => of_sentry(&answer),
            Ok(answer) => of_otlp(endpoint, &answer),
        }
    }
}

fn of_otlp(endpoint: &Endpoint, answer: &Response<Vec<u8>>) -> Verdict {
    let (signal, body) = (endpoint.signal, answer.body());
    // A receiver's own words could repeat a secret that it was sent.
    let quoted = |text: String| match endpoint.headers.is_empty() && !text.is_empty() {
        true => format!(" ({:.MAX_QUOTED$})", text.replace(char::is_control, " ")),
        false => String::new(),
    };
    match answer.status().as_u16() {
        200..300 => match otlp::rejected(body) {
            Some((0, _)) => Verdict::TAKEN,
            Some((count, text)) => {
                // It does not say which profiles, so none is known to have arrived.
                let lost = if signal == Signal::Logs { count } else { usize::MAX };
                let name = <&str>::from(signal);
                Verdict::lost(
                    lost,
                    false,
                    &format!("it has rejected {count} {name}{}", quoted(text)),
                )
            }
            None => Verdict::lost(usize::MAX, true, "its answer is not OTLP's"),
        },
        429 | 502 | 503 | 504 => {
            Verdict { wait: retry_after(answer), ..Verdict::retry(true, &status(answer)) }
        }
        404 => {
            let other = if signal == Signal::Logs { Signal::Profiles } else { Signal::Logs };
            let [name, other] = [signal, other].map(<&str>::from);
            let why = format!(
                "it answers 404 to {name}; check that the URL has no path of a signal, and give it a pipeline for those, \
                 or else set `signals = [\"{other}\"]` and remove any policy that then sends nothing"
            );
            Verdict::lost(usize::MAX, true, &why)
        }
        _ => refused(answer, &quoted(otlp::status_message(body))),
    }
}

/// Sentry wants no event sent again once it has answered.
fn of_sentry(answer: &Response<Vec<u8>>) -> Verdict {
    let is_json =
        || answer.body().trim_ascii().is_empty() || answer.body().trim_ascii().starts_with(b"{");
    let verdict = match answer.status().as_u16() {
        200..300 if is_json() => Verdict::TAKEN,
        200..300 => Verdict::lost(usize::MAX, true, "its answer is not Sentry's"),
        _ => refused(answer, ""),
    };
    let wait = match answer.headers().get("x-sentry-rate-limits") {
        Some(limits) => limits.to_str().ok().and_then(limit_on_errors),
        None => (answer.status() == 429).then(|| retry_after(answer).unwrap_or(DEFAULT_LIMIT)),
    };
    Verdict { wait, ..verdict }
}

fn status(answer: &Response<Vec<u8>>) -> String {
    format!("it answers {}", answer.status())
}

fn refused(answer: &Response<Vec<u8>>, quoted: &str) -> Verdict {
    let (hint, is_lasting) = match answer.status().as_u16() {
        300..=399 => (", and no redirect is followed", true),
        401 | 403 => (", so check the sink's `headers` or `dsn`", true),
        _ => ("", false),
    };
    Verdict::lost(usize::MAX, is_lasting, &format!("{}{quoted}{hint}", status(answer)))
}

fn seconds(text: &str) -> Option<Duration> {
    let seconds = text.trim().parse::<f64>().ok()?;
    Duration::try_from_secs_f64(seconds.min(MAX_WAIT.as_secs_f64())).ok()
}

/// It is a number of seconds, or a date.
fn retry_after(answer: &Response<Vec<u8>>) -> Option<Duration> {
    let text = answer.headers().get(header::RETRY_AFTER)?.to_str().ok()?;
    let until = || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    seconds(text).or_else(until).map(|wait| wait.min(MAX_WAIT))
}

/// Each limit is `SECONDS:CATEGORY;CATEGORY:...`, and one with no category is on all.
fn limit_on_errors(limits: &str) -> Option<Duration> {
    let wait = |limit: &str| {
        let mut parts = limit.split(':');
        let (wait, categories) = (seconds(parts.next()?)?, parts.next().unwrap_or_default());
        (categories.is_empty() || categories.split(';').any(|it| it == "error")).then_some(wait)
    };
    limits.split(',').filter_map(wait).max()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_read_in_each_form_and_has_a_bound() {
        let after = |text: &str| {
            retry_after(&Response::builder().header("Retry-After", text).body(Vec::new()).unwrap())
        };
        assert_eq!(after("7"), Some(Duration::from_secs(7)));
        assert_eq!([after("1e30"), after("Fri, 31 Dec 9999 23:59:59 GMT")], [Some(MAX_WAIT); 2]);
        assert_eq!([after("-1"), after("soon"), after("Sun, 06 Nov 1994 08:49:37 GMT")], [None; 3]);
        let limit = |text| limit_on_errors(text).map(|it| it.as_secs());
        assert_eq!(limit("60:transaction:key, 9:default;error;security:organization"), Some(9));
        assert_eq!([limit("5::organization"), limit("60:profile;span:key")], [Some(5), None]);
    }
}
