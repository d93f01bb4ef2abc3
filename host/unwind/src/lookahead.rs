//! The variables of a compiled frame that a signal has stopped between two safepoints.
//!
//! The JVM describes them only at a safepoint. So this follows the frame's machine code to the next ones, and gives
//! a value only if it has reached the place that the JVM names there by moves, or by sums of what is known.

use crate::arch::{Machine, Registers, Run, Step};
use crate::code_cache;
use crate::memory::Memory;
use crate::scope_desc::{ScopeDesc, Scopes};
use crate::scope_value::{Oop, ScopeValue};
use crate::unwinder::Unwinder;
use stackglot_model::locals::Slot;
use stackglot_plan::Wanted;
use std::ops::Range;

/// For all paths together.
const MAX_INSTRUCTIONS: u32 = 600;
const MAX_SAFEPOINTS: usize = 6;
/// The most undecided jumps on one path.
const MAX_BRANCHES: usize = 10;
/// The most inlined methods that are compared.
const MAX_SCOPES: usize = 40;

/// Where a thread is in an `nmethod`.
#[derive(Clone, Copy)]
pub(crate) struct InCode {
    pub(crate) blob: usize,
    pub(crate) pc: usize,
    pub(crate) sp: usize,
    /// Otherwise it is in a stub or in native code that returns here.
    pub(crate) has_registers: bool,
    /// The methods that the walk has given for the frame.
    pub(crate) scopes: Scopes,
}

#[derive(Clone, Copy)]
enum Stop {
    /// With whether it is the slow path of a check, which has the state from before the check.
    Safepoint(Scopes, bool),
    Branch(usize),
    Return,
    Lost,
}

#[derive(Clone, Copy)]
struct Safepoint {
    machine: Machine,
    scopes: Scopes,
    /// How many scopes it has, and how many of the outer ones are the walk's.
    count: usize,
    shared: usize,
    is_slow_path: bool,
}

pub(crate) struct Lookahead<'a, M> {
    unwinder: &'a Unwinder<'a, M>,
    at: InCode,
    /// The stack pointer of the whole frame.
    sp: usize,
    tlab: Range<usize>,
    reached: [Option<Safepoint>; MAX_SAFEPOINTS],
    /// Where paths have last met.
    joins: [Option<Machine>; 2],
    left: u32,
    /// Some path has not been followed to its end, or returns.
    is_lost: bool,
    may_return: bool,
}

impl<'a, M: Memory + Copy> Lookahead<'a, M> {
    /// `end` is the caller's stack pointer.
    pub(crate) fn new(
        unwinder: &'a Unwinder<'a, M>,
        thread: usize,
        at: InCode,
        end: usize,
    ) -> Self {
        let Unwinder { memory, layout, .. } = unwinder;
        let size = code_cache::frame_size(memory, layout, at.blob).ok().flatten();
        let bounds =
            layout.thread.tlab.map(|it| it.map(|offset| memory.field(thread, offset).ok()));
        let tlab =
            if let Some([Some(start), Some(end)]) = bounds { start..end } else { 0..usize::MAX };
        let (sp, reached, joins) = (end.wrapping_sub(size.unwrap_or(0)), [None; _], [None; _]);
        Self {
            unwinder,
            at,
            sp,
            tlab,
            reached,
            joins,
            left: MAX_INSTRUCTIONS,
            is_lost: false,
            may_return: false,
        }
    }

    pub(crate) fn follow(&mut self, registers: Option<&Registers>) {
        let mut machine = Machine::new(
            M::PROCESSOR,
            self.at.pc,
            self.at.sp,
            registers.filter(|_| self.at.has_registers),
        );
        let stop = self.run(&mut machine);
        self.explore(&mut machine, stop, 0);
    }

    #[inline(never)]
    fn run(&mut self, machine: &mut Machine) -> Stop {
        let (unwinder, blob) = (self.unwinder, self.at.blob);
        let mut run = Run::new(machine, &unwinder.memory, self.tlab.clone());
        let mut expected = run.machine.pc;
        while let Some(left) = self.left.checked_sub(1) {
            let pc = run.machine.pc;
            if pc.wrapping_sub(expected) > 16 && unwinder.blob_at(pc) != Ok(blob) {
                break;
            }
            (self.left, expected) = (left, pc);
            match run.step() {
                None => break,
                Some(Step::Next) => {}
                Some(Step::Jump(_)) => break,
                Some(Step::Return) => return Stop::Return,
                Some(Step::Branch(target)) => return Stop::Branch(target),
                Some(Step::Poll) => match self.described_at(pc) {
                    Some(scopes) => return Stop::Safepoint(scopes, false),
                    None => continue,
                },
                Some(Step::Call(target)) => match self.described_at(run.machine.pc) {
                    Some(scopes) => {
                        return Stop::Safepoint(
                            scopes,
                            target.is_some_and(|it| self.is_slow_path(it)),
                        );
                    }
                    None => run.machine.pass_leaf_call(),
                },
            }
        }
        Stop::Lost
    }

    /// Other places have scopes too, but no variables.
    fn described_at(&self, pc: usize) -> Option<Scopes> {
        let Unwinder { memory, layout, .. } = self.unwinder;
        let (scopes, 0) = Scopes::at_or_after(memory, layout, self.at.blob, pc).ok()?? else {
            return None;
        };
        let mut has_variables = false;
        scopes
            .each(memory, |scope| {
                has_variables |= scope.locals != 0;
                Ok(())
            })
            .ok()?;
        has_variables.then_some(scopes)
    }

    /// Whether it is an uncommon trap, or the allocation of what does not fit the thread's buffer.
    fn is_slow_path(&self, target: usize) -> bool {
        let Unwinder { memory, layout, .. } = self.unwinder;
        let name = self
            .unwinder
            .blob_at(target)
            .and_then(|blob| memory.field::<usize>(blob, layout.blob.name));
        name.is_ok_and(|name| {
            let mut places =
                (name..name + 24).take_while(|at| memory.read::<u8>(*at).is_ok_and(|it| it != 0));
            memory.starts_with(name, b"UncommonTrap") == Ok(true)
                || places.any(|at| memory.starts_with(at, b"new_") == Ok(true))
        })
    }

    fn explore(&mut self, machine: &mut Machine, stop: Stop, branches: usize) {
        match stop {
            Stop::Safepoint(scopes, _) => self.reach(machine, scopes, false),
            Stop::Return => self.may_return = true,
            Stop::Branch(_) if self.has_been_at(machine) => {}
            Stop::Branch(target) if branches < MAX_BRANCHES => {
                let mut taken = *machine;
                taken.pc = target;
                let far = self.run(&mut taken);
                if let Stop::Safepoint(scopes, true) = far {
                    return self.reach(&taken, scopes, true);
                }
                let near = self.run(machine);
                if let Stop::Safepoint(scopes, true) = near {
                    return self.reach(machine, scopes, true);
                }
                self.explore(machine, near, branches + 1);
                self.explore(&mut taken, far, branches + 1);
            }
            Stop::Branch(_) | Stop::Lost => self.is_lost = true,
        }
    }

    /// Whether an earlier path has gone on from here with nothing different. A collector's barrier has many paths.
    fn has_been_at(&mut self, machine: &Machine) -> bool {
        let is_known =
            self.joins.iter().flatten().any(|it| it.pc == machine.pc && machine.agrees_with(it));
        if !is_known {
            self.joins = [Some(*machine), self.joins[0]];
        }
        is_known
    }

    #[inline(never)]
    fn reach(&mut self, machine: &Machine, scopes: Scopes, is_slow_path: bool) {
        let memory = &self.unwinder.memory;
        let ((own, own_count), (theirs, count)) =
            (chain(memory, self.at.scopes), chain(memory, scopes));
        let [own, theirs] =
            [(&own, own_count), (&theirs, count)].map(|(all, count)| all.iter().take(count).rev());
        let mut has_parted = false;
        let is_shared = |(a, b): &(&(usize, i32), &(usize, i32))| {
            !std::mem::replace(&mut has_parted, a.1 != b.1) && a.0 == b.0
        };
        let shared = own.zip(theirs).take_while(is_shared).count();
        let is_sound =
            machine.sp() == Some(self.sp) && shared > 0 && own_count.max(count) <= MAX_SCOPES;
        // Several ways often lead to one.
        let is_same =
            |it: &Safepoint| it.machine.pc == machine.pc && machine.agrees_with(&it.machine);
        match self
            .reached
            .iter_mut()
            .find(|it| it.as_ref().is_none_or(is_same))
            .filter(|_| is_sound)
        {
            Some(Some(known)) => known.machine.may_initialise |= machine.may_initialise,
            Some(free) => {
                *free = Some(Safepoint { machine: *machine, scopes, count, shared, is_slow_path })
            }
            None => self.is_lost = true,
        }
    }

    /// Whether no next safepoint has the scope with so many outside it.
    pub(crate) fn is_passing(&self, outer: usize) -> bool {
        !self.is_lost && self.reached.iter().flatten().all(|it| it.shared <= outer)
    }

    /// A variable of that scope. One that can change must be the same whichever way the thread goes.
    pub(crate) fn slot(
        &self,
        outer: usize,
        wanted: Wanted<'_>,
        widen: &dyn Fn(Oop) -> Option<usize>,
    ) -> Option<Slot<Oop>> {
        let Unwinder { memory, layout, .. } = self.unwinder;
        let (mut found, mut is_fixed, mut is_everywhere) =
            (None, true, !self.is_lost && !self.may_return);
        for Safepoint { machine, scopes, count, shared, is_slow_path } in
            self.reached.iter().flatten()
        {
            let scope = (*shared > outer).then(|| scopes.nth(memory, count - 1 - outer)).flatten();
            let described = scope.and_then(|scope: ScopeDesc| {
                let held = wanted.at(scope.bci)?;
                Some((held, scope.values(memory, layout).nth(held.index())?))
            });
            let Some((held, value)) = described.filter(|(_, value)| *value != ScopeValue::Gone)
            else {
                is_everywhere = false;
                continue;
            };
            // A parameter of the outermost method is older than the frame, so every path has the same.
            let is_old = held.is_fixed && outer == 0;
            let slot = value.load(memory, layout, self.at.blob, &machine.storage(memory));
            let is_new = |oop: &Oop| widen(*oop).is_none_or(|address| self.tlab.contains(&address));
            match &slot {
                Slot::Gone if is_old => continue,
                _ if is_old => return Some(slot),
                Slot::Gone => return None,
                Slot::Object(oop) if machine.may_initialise && is_new(oop) => return None,
                // The slow path may have assigned it.
                _ if *is_slow_path
                    && !held.is_fixed
                    && !matches!(value, ScopeValue::Located(_)) =>
                {
                    return None;
                }
                _ => is_fixed &= held.is_fixed,
            }
            let same = |a: &Slot<Oop>| match (a, &slot) {
                (Slot::Object(a), Slot::Object(b)) => widen(*a) == widen(*b),
                (a, b) => a == b,
            };
            found.as_ref().is_none_or(same).then_some(())?;
            found = Some(slot);
        }
        found.filter(|_| is_fixed || is_everywhere)
    }
}

/// The method and bytecode index of each scope, innermost first, and how many there are.
fn chain(memory: &impl Memory, scopes: Scopes) -> ([(usize, i32); MAX_SCOPES], usize) {
    let (mut all, mut count) = ([(0, 0); MAX_SCOPES], 0);
    let added = scopes.each(memory, |scope| {
        all.get_mut(count).into_iter().for_each(|it| *it = (scope.method, scope.bci));
        count += 1;
        Ok(())
    });
    (all, if added.is_ok() { count } else { 0 })
}
