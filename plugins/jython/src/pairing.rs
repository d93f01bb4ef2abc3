//! Finds the Python frame of each call.
//!
//! Both lists are normally alike. But when a call fails at the recursion limit, in a trace function
//! or by overflowing the JVM's stack, Jython omits a pop. From then on the thread's chain holds dead
//! frames among the live ones.

use crate::calls::Call;
use crate::frames::{Chain, PyFrame};

/// For each call from the top, its frame if that is certain. It can stop short.
pub(crate) type Pairs<'a> = Vec<Option<&'a PyFrame<'a>>>;

pub(crate) fn pair<'a>(calls: &[Call], chains: &'a [Chain<'a>]) -> Pairs<'a> {
    pair_by(calls, chains, |a, b| (a.function(), a.line()) == (b.function(), b.line()))
}

/// Like [`pair`], but it gives a call's very frame, never another that looks the same.
pub(crate) fn identify<'a>(calls: &[Call], chains: &'a [Chain<'a>]) -> Pairs<'a> {
    if chains.iter().any(|chain| chain.is_cut) {
        return Vec::new();
    }
    pair_by(calls, chains, |_, _| false)
}

/// A sample can land between a frame's push and its call, and the JIT blurs the order of the two. This takes
/// the fewest frames off the chain, and says how many calls to take, for all the rest to agree.
pub(crate) fn settle_top(calls: &[Call], chain: &mut Chain) -> usize {
    const MOST: usize = 3;
    if chain.is_cut || chain.frames.len().abs_diff(chain.depth) > 1 {
        return 0;
    }
    let from_bottom = calls.iter().rev().zip(chain.frames.iter().rev());
    let agreeing = from_bottom.take_while(|(call, frame)| frame.can_be(call)).count();
    let (spare_calls, spare_frames) = (calls.len() - agreeing, chain.frames.len() - agreeing);
    if spare_calls.max(spare_frames) > MOST || (agreeing == 0 && spare_calls > 1) {
        return 0;
    }
    chain.frames.drain(..spare_frames);
    chain.depth = agreeing;
    spare_calls
}

/// Whether one frame will do in place of another.
type Alike = fn(&PyFrame, &PyFrame) -> bool;

fn pair_by<'a>(calls: &[Call], chains: &'a [Chain<'a>], alike: Alike) -> Pairs<'a> {
    let count: usize = chains.iter().map(|chain| chain.frames.len()).sum();
    match chains {
        [chain] if chain.is_cut => {
            let pairs = calls.iter().zip(&chain.frames);
            pairs.map_while(|(call, frame)| frame.can_be(call).then_some(Some(frame))).collect()
        }
        _ if chains.iter().any(|chain| chain.is_cut) => Vec::new(),
        // The JVM's stack can stop short, so its length alone does not show that none is dead.
        _ if count == calls.len() || chains.iter().all(|c| c.frames.len() == c.depth) => {
            one_for_one(calls, chains).unwrap_or_default()
        }
        [chain] => among_dead_frames(calls, &chain.frames, alike).unwrap_or_default(),
        _ => Vec::new(),
    }
}

/// Each call has the next frame of some chain. This stops if more than one chain could be meant,
/// and gives `None` if none can.
fn one_for_one<'a>(calls: &[Call], chains: &'a [Chain<'a>]) -> Option<Pairs<'a>> {
    let mut rests: Vec<&[PyFrame]> = chains.iter().map(|chain| &chain.frames[..]).collect();
    let mut pairs = Vec::with_capacity(calls.len());
    for call in calls {
        let fits = |rest: &[PyFrame]| rest.first().is_some_and(|frame| frame.has_code_of(call));
        let mut candidates = rests.iter_mut().filter(|rest| fits(rest));
        let rest = candidates.next()?;
        if candidates.next().is_some() {
            break;
        }
        pairs.push(rest.split_off_first());
    }
    Some(pairs)
}

/// A call's frame lies between the first that it can have, and the last. What to show is certain if
/// all of those look alike.
fn among_dead_frames<'a>(
    calls: &[Call],
    frames: &'a [PyFrame<'a>],
    alike: Alike,
) -> Option<Pairs<'a>> {
    let groups = frames.chunk_by(alike);
    let grouped = groups.enumerate().flat_map(|(n, group)| group.iter().map(move |f| (n, f)));
    let grouped: Vec<(usize, &PyFrame)> = grouped.collect();

    let mut rest = grouped.iter();
    let firsts = calls.iter().map(|call| rest.find(|(_, frame)| frame.can_be(call)));
    let firsts: Vec<_> = firsts.collect::<Option<_>>()?;

    let mut rest = grouped.iter();
    let mut pairs = vec![None; calls.len()];
    for (index, call) in calls.iter().enumerate().rev() {
        let (group, frame) = rest.rfind(|(_, frame)| frame.can_be(call))?;
        pairs[index] = (*group == firsts[index].0).then_some(*frame);
    }
    Some(pairs)
}

#[cfg(test)]
mod tests;
