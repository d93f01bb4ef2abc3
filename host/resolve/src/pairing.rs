//! Answers for `transform` from what it has said before, where a plan pairs frames with records of state.
//!
//! What a paired frame shows depends only on its record and on the methods next to it. So an interpreted
//! function's line is named once, whatever stack it is met in.

use crate::guest::Guest;
use crate::plugin::{Edit, Show};
use crate::role::RoleTable;
use stackglot_model::{Cache, Capture, Frame, HostFrame, Purpose, fingerprint};
use stackglot_plan::Rows;

/// By a frame's neighbourhood with its record's key: what is shown. By the neighbourhood alone: `None` if it has no
/// record and shows nothing, or else some frame that it has shown.
pub(crate) type Answers = Cache<u64, Option<Frame>, 32_768>;

/// One guest's frames that need more, and its records, in one capture.
pub(crate) struct Pairing<'a> {
    guest: &'a Guest,
    answers: &'a Answers,
    /// The place of each frame, and its neighbourhood.
    markers: Vec<(usize, u64)>,
    rows: Rows,
    /// Whether both lists reach the bottom, and so must be equally long.
    is_whole: bool,
}

/// A frame, with the methods of the two that it has called and of its caller.
#[inline]
fn neighbourhood(frames: &[HostFrame], index: usize, is_sample: bool) -> u64 {
    let method = |at: usize| frames.get(at).map_or(0, |frame| u64::from(frame.method().0) + 1);
    let [first, second] = [1, 2].map(|above| method(index.wrapping_sub(above)));
    let around = first << 43 | second << 22 | method(index + 1) << 1 | u64::from(is_sample);
    fingerprint((frames[index].0, around))
}

/// Within one table, the two are independent hashes.
#[inline]
fn key(neighbourhood: u64, row: u64) -> u64 {
    neighbourhood ^ row
}

impl RoleTable {
    /// Whether the top frame that needs more is known to have its record, so that no count need show it.
    pub fn has_settled_top(&self, frames: &[HostFrame]) -> bool {
        let top = frames.iter().position(|frame| self.needs_more(frame.method()).is_some());
        let answer = top.and_then(|top| self.answers.get(&neighbourhood(frames, top, false)));
        matches!(answer, Some(Some(_)))
    }
}

impl<'a> Pairing<'a> {
    /// `None` if only `transform` can tell.
    pub(crate) fn of(
        (index, guest): (usize, &'a Guest),
        roles: &'a RoleTable,
        capture: &Capture,
    ) -> Option<Self> {
        let (manifest, frames) = (guest.manifest(), &capture.frames);
        let state = capture.state(index, Purpose::Frames).filter(|_| guest.keeps_pairs())?;
        let owners = capture.state(index, Purpose::Owners).map(|it| (&manifest.owners, it));
        let (rows, is_sample) = (Rows::of(&manifest.read, state, owners)?, state.is_sample());
        let is_whole = capture.is_whole && !rows.is_cut;
        (is_whole || guest.has_pairs && !is_sample).then_some(())?;
        let mut markers = Vec::with_capacity(frames.len() / 2);
        for (at, frame) in frames.iter().enumerate() {
            if roles.needs_more(frame.method()) == Some(index) {
                markers.push((at, neighbourhood(frames, at, is_sample)));
            }
        }
        // With none, the state is of another kind, such as a backtrace that an exception was given.
        (!markers.is_empty()).then_some(Self {
            guest,
            answers: &roles.answers,
            markers,
            rows,
            is_whole,
        })
    }

    /// `None` if some frame is new, or the lists are out of step.
    pub(crate) fn recall(&self) -> Option<Vec<Edit>> {
        let (mut edits, mut rows) =
            (Vec::with_capacity(self.markers.len()), self.rows.iter().peekable());
        self.answers.with(|answers| {
            for &(index, around) in &self.markers {
                let shown = |row: &u64| answers.get(&key(around, *row))?.clone();
                let Some(first) = rows.peek().and_then(|row| shown(row.first()?)) else {
                    (self.is_whole && answers.get(&around)?.is_none()).then_some(())?;
                    edits.push(Edit { index, show: Show::Nothing });
                    continue;
                };
                edits.push(Edit { index, show: Show::Guest(first) });
                for row in &rows.next()?[1..] {
                    edits.push(Edit { index, show: Show::Guest(shown(row)?) });
                }
            }
            Some(())
        })?;
        (!self.is_whole || rows.next().is_none()).then_some(edits)
    }

    /// Remembers what `transform` has said, if that is one record for each frame that it shows.
    pub(crate) fn learn(&self, edits: &[Edit]) -> Option<()> {
        let (mut groups, mut rows) = (edits.chunk_by(|a, b| a.index == b.index), self.rows.iter());
        let (mut shown, mut hidden) = (Vec::new(), Vec::new());
        for &(index, around) in &self.markers {
            let group = groups.next().filter(|group| group[0].index == index)?;
            if let [Edit { show: Show::Nothing, .. }] = group {
                // Only the counts can show that it has no record.
                hidden.push(self.is_whole.then_some(around)?);
                continue;
            }
            for (row, edit) in rows.next().filter(|it| it.len() == group.len())?.iter().zip(group) {
                let Show::Guest(frame) = &edit.show else { return None };
                shown.push((around, *row, frame));
            }
        }
        (groups.next().is_none() && (!self.is_whole || rows.next().is_none())).then_some(())?;
        for (around, row, frame) in shown {
            self.answers.insert(around, Some(frame.clone()));
            if self.answers.insert(key(around, row), Some(frame.clone())).as_ref() != Some(frame) {
                self.guest.stop_keeping_pairs();
            }
        }
        hidden.into_iter().for_each(|around| _ = self.answers.insert(around, None));
        Some(())
    }
}
