//! The agent's own messages, on standard error.

use crate::escape::Escaped;
use crate::stream::{Batch, Stream};
use std::collections::BTreeSet;
use std::fmt::Display;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// The most characters of one message that are shown.
const MAX_LENGTH: usize = 4000;
/// The most messages that are remembered as having been shown.
const MAX_REMEMBERED: usize = 1024;

static LIMITER: Mutex<Limiter> = Mutex::new(Limiter::new());

/// Reports a problem as `stackglot: MESSAGE`. New messages and repeats have separate budgets, so a
/// problem that recurs cannot hide another.
pub fn notice(message: impl Display) {
    say(Kind::Problem, &message);
}

/// Reports something expected, such as a reload, on a budget of its own.
pub fn routine(message: impl Display) {
    say(Kind::Routine, &message);
}

/// Runs `work`, and returns what any thread reported meanwhile instead of printing it.
pub fn collect_notices<T>(work: impl FnOnce() -> T) -> (T, Vec<String>) {
    limiter().collected = Some(Vec::new());
    let result = work();
    (result, limiter().collected.take().unwrap_or_default())
}

fn limiter() -> MutexGuard<'static, Limiter> {
    LIMITER.lock().unwrap_or_else(PoisonError::into_inner)
}

fn say(kind: Kind, message: &dyn Display) {
    let mut text = String::new();
    // A message whose `Display` fails is shown as far as it got.
    let _ = std::fmt::write(&mut text, format_args!("{message}"));
    let lines = limiter().admit(kind, &text, Instant::now());
    // One write, so that the application's own lines do not land inside it. If standard error is
    // gone there is nobody to tell.
    let _ = Stream::default()
        .write_to_stderr(&Batch { ends: vec![lines.len()], bytes: lines.into_bytes() });
}

#[derive(Clone, Copy)]
enum Kind {
    Problem,
    Routine,
}

struct Limiter {
    new: Budget,
    repeated: Budget,
    routine: Budget,
    shown: BTreeSet<u64>,
    collected: Option<Vec<String>>,
}

impl Limiter {
    const fn new() -> Self {
        Self {
            new: Budget::new(100, Duration::from_secs(2)),
            repeated: Budget::new(10, Duration::from_secs(10)),
            routine: Budget::new(30, Duration::from_secs(1)),
            shown: BTreeSet::new(),
            collected: None,
        }
    }

    /// What to print for `text`, which may be nothing.
    fn admit(&mut self, kind: Kind, text: &str, now: Instant) -> String {
        if let Some(collected) = &mut self.collected {
            collected.push(text.to_owned());
            return String::new();
        }
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        let digest = hasher.finish();
        let budget = match kind {
            Kind::Routine => &mut self.routine,
            Kind::Problem if self.shown.contains(&digest) => &mut self.repeated,
            Kind::Problem => &mut self.new,
        };
        let Some(left_out) = budget.spend(now) else { return String::new() };
        if self.shown.len() >= MAX_REMEMBERED {
            self.shown.clear();
        }
        self.shown.insert(digest);
        render(text, left_out)
    }
}

/// Further lines are indented, so that no message can pass for another or for the application's.
fn render(text: &str, left_out: u64) -> String {
    let end = text.char_indices().nth(MAX_LENGTH).map_or(text.len(), |(index, _)| index);
    let lines: Vec<String> = text[..end].lines().map(|line| Escaped(line).to_string()).collect();
    let cut = if end < text.len() { "..." } else { "" };
    let mut rendered = format!("stackglot: {}{cut}\n", lines.join("\n  "));
    if left_out > 0 {
        rendered += &format!("  ({left_out} earlier messages were left out)\n");
    }
    rendered
}

/// A burst of messages, and then one in each `interval`.
struct Budget {
    burst: u32,
    interval: Duration,
    /// When the whole burst will be available again.
    full_at: Option<Instant>,
    refused: u64,
}

impl Budget {
    const fn new(burst: u32, interval: Duration) -> Self {
        Self { burst, interval, full_at: None, refused: 0 }
    }

    /// Pays for one message, and returns how many were refused since the last.
    fn spend(&mut self, now: Instant) -> Option<u64> {
        let full_at = self.full_at.map_or(now, |at| at.max(now)) + self.interval;
        if full_at > now + self.interval * self.burst {
            self.refused += 1;
            return None;
        }
        self.full_at = Some(full_at);
        Some(std::mem::take(&mut self.refused))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_problem_is_shown_after_floods_of_routine_lines_and_repeats() {
        let (mut limiter, now) = (Limiter::new(), Instant::now());
        let mut flood =
            |kind, text| (0..1000).filter(|_| !limiter.admit(kind, text, now).is_empty()).count();
        assert_eq!(flood(Kind::Routine, "reloaded"), 30);
        assert_eq!(flood(Kind::Problem, "again"), 11);
        assert_eq!(limiter.admit(Kind::Problem, "new", now), "stackglot: new\n");
    }

    #[test]
    fn a_flood_of_distinct_problems_is_cut_and_later_counted() {
        let (mut limiter, now) = (Limiter::new(), Instant::now());
        let shown = (0..150).map(|n| limiter.admit(Kind::Problem, &n.to_string(), now));
        assert_eq!(shown.filter(|lines| !lines.is_empty()).count(), 100);
        let later = limiter.admit(Kind::Problem, "later", now + Duration::from_secs(2));
        assert_eq!(later, "stackglot: later\n  (50 earlier messages were left out)\n");
    }

    #[test]
    fn a_message_cannot_forge_a_line_or_drive_the_terminal() {
        let rendered = render("a\u{1b}[2J\nstackglot: b\rc", 0);
        assert_eq!(rendered, "stackglot: a\\u{1b}[2J\n  stackglot: b\\rc\n");
        assert_eq!(render(&"é".repeat(100_000), 0).chars().count(), MAX_LENGTH + 15);
    }
}
