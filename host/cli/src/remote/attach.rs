//! `stackglot attach`.

use super::request::Heard;
use super::{Jvm, Status, wait};
use crate::ready::Question;
use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::{Value, json};
use stackglot_model::notice;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

impl Jvm {
    pub(super) fn attach(
        &self,
        policy: Option<&Path>,
        question: &Question,
        duration: Option<Duration>,
    ) -> Result<()> {
        let policy = policy.map(|given| self.find_policy(given)).transpose()?;
        match (policy.as_deref(), duration) {
            (policy, None) => {
                let answer = self.request(&attach(policy, false)?)?.answer()?;
                self.print_headline(&Status::new(answer))
            }
            (Some(policy), Some(duration)) => {
                let Some(status) = self.stay(policy, duration)? else { return Ok(()) };
                self.print_headline(&status)?;
                Ok(status.write_details(&mut io::stdout().lock())?)
            }
            (None, Some(duration)) => self.profile(question, duration),
        }
    }

    /// Runs the policy until the time is up, the user interrupts or the JVM exits. The agent ends it
    /// when we hang up, so it also ends if we are killed. Gives the last status, if the JVM lives.
    pub(super) fn stay(&self, policy: &Path, duration: Duration) -> Result<Option<Status>> {
        let mut request = self.request(&attach(Some(policy), true)?)?;
        request.answer()?;
        let (pid, time) = (self.pid(), humantime::format_duration(duration));
        notice(format_args!("attached to JVM {pid} for {time}; Ctrl-C ends that sooner"));

        let start = Instant::now();
        let progress = ProgressBar::new(duration.as_millis().try_into().unwrap_or(u64::MAX))
            .with_style(ProgressStyle::with_template("{bar:32} {msg} left")?)
            .with_finish(ProgressFinish::AndClear);
        let ending = loop {
            let left = duration.saturating_sub(start.elapsed());
            if left.is_zero() || wait::take_interrupt() {
                request.hang_up();
                break request.answer_or_end(|_| Ok(()))?;
            }
            let seconds = Duration::from_secs(left.as_secs().saturating_add(1));
            progress.set_message(humantime::format_duration(seconds).to_string());
            progress.set_position(start.elapsed().as_millis() as u64);
            match request.listen()? {
                Heard::Ok(status) => break Some(status),
                Heard::End => break None,
                Heard::Nothing | Heard::Record(_) => {}
            }
        };
        drop(progress);
        if ending.is_none() {
            notice(format_args!("JVM {pid} has exited"));
        }
        Ok(ending.map(Status::new))
    }
}

fn attach(policy: Option<&Path>, while_connected: bool) -> Result<Value> {
    let text = |path: &Path| {
        let text = path.to_str().map(str::to_owned);
        text.with_context(|| format!("the path {} is not UTF-8; rename it", path.display()))
    };
    let policy = policy.map(text).transpose()?;
    Ok(json!({"command": "attach", "policy": policy, "while_connected": while_connected}))
}
