//! What each routine does with `fp` and `sp`.
//!
//! They are global in Tree, but live in registers: a routine takes those that it needs as
//! arguments, and returns those that it may leave changed. To find out which, each routine is run
//! on symbolic values, "`fp` or `sp` at entry, plus a constant". All routines are first assumed to
//! need nothing and change nothing, and a routine is run again when that fails for a callee.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::program::{Callee, Program, Routine};
use crate::syntax::{Form, Name, NodeId};

/// Indexed by [`Name::index`] of `fp` and `sp`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct FrameUse {
    /// Whether the value at entry matters.
    needs: [bool; 2],
    /// Whether the value at the return may differ from it.
    changes: [bool; 2],
}

impl FrameUse {
    pub const NEEDS_BOTH: FrameUse = FrameUse { needs: [true; 2], changes: [false; 2] };
    pub const ALL: FrameUse = FrameUse { needs: [true; 2], changes: [true; 2] };

    pub fn needed(self) -> impl Iterator<Item = Name> {
        [Name::FP, Name::SP].into_iter().filter(move |name| self.needs[name.index()])
    }

    pub fn changed(self) -> impl Iterator<Item = Name> {
        [Name::FP, Name::SP].into_iter().filter(move |name| self.changes[name.index()])
    }

    fn union(self, other: FrameUse) -> FrameUse {
        let either = |a: [bool; 2], b: [bool; 2]| [a[0] | b[0], a[1] | b[1]];
        FrameUse { needs: either(self.needs, other.needs), changes: either(self.changes, other.changes) }
    }
}

/// What is known of a `move` to `fp`, to `sp` or to a temp that saves one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FrameMove {
    /// Nothing depends on it.
    Dead,
    /// It is in the epilogue, and puts back what the caller still has. It adds this to `sp`.
    Restores(i32),
    /// It adds this to `sp`.
    Shifts(i32),
}

#[derive(Debug)]
pub(crate) struct Frames {
    /// For each routine.
    pub uses: Vec<FrameUse>,
    pub moves: FxHashMap<NodeId, FrameMove>,
}

/// What a temp holds at some point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fact {
    /// What `fp` or `sp` held at entry, plus a constant.
    Entry(Name, i32),
    /// It was followed along several paths, and they disagree.
    Mixed,
    Unknown,
}

const AT_ENTRY: [Fact; 2] = [Fact::Entry(Name::FP, 0), Fact::Entry(Name::SP, 0)];

/// A temp that is followed: 0 is `fp`, 1 is `sp`, and the others save one of them.
type Slot = u32;

/// A routine, less all that has no bearing on `fp` and `sp`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Label(Name),
    /// It may go to the label, or on.
    Branch(Name),
    Jump(Option<Name>),
    Use(Slot),
    /// Sets a slot to another plus a constant, or to something else.
    Assign(NodeId, Slot, Option<(Slot, i32)>),
    Call,
}

impl Frames {
    /// Every routine is taken to do at least `least`.
    pub fn new(program: &Program, least: FrameUse) -> Frames {
        let count = program.routines.len();
        let outlines = Outlines::new(program);
        let mut frames = Frames { uses: vec![FrameUse::default(); count], moves: FxHashMap::default() };
        // A routine sees its callees only through their union, so it is run five times at most.
        let mut callees = vec![FrameUse::default(); count];
        let mut waiting = vec![true; count];
        let mut pending: Vec<usize> = (0..count).rev().collect();
        while let Some(routine) = pending.pop() {
            waiting[routine] = false;
            let (found, _) = outlines.run(routine, least, callees[routine], &mut frames.moves);
            if std::mem::replace(&mut frames.uses[routine], found) == found {
                continue;
            }
            for &caller in &outlines.callers[routine] {
                let union = callees[caller].union(found);
                if std::mem::replace(&mut callees[caller], union) != union
                    && !std::mem::replace(&mut waiting[caller], true)
                {
                    pending.push(caller);
                }
            }
        }
        frames
    }

    /// Each routine that is seen not to restore `fp` or `sp` even if its callees do, with what
    /// it leaves there.
    pub fn unbalanced(program: &Program) -> Vec<(usize, Name, Fact)> {
        let (outlines, nothing) = (Outlines::new(program), FrameUse::default());
        let faults = |routine| {
            let (found, left) = outlines.run(routine, nothing, nothing, &mut FxHashMap::default());
            found.changed().map(move |name| (routine, name, left[name.index()]))
        };
        (0..program.routines.len()).flat_map(faults).filter(|fault| fault.2 != Fact::Unknown).collect()
    }
}

/// The steps of all routines.
struct Outlines {
    steps: Vec<Step>,
    /// For each routine, its steps, and for each of its slots whether it is assigned just once.
    routines: Vec<(Range<usize>, Vec<bool>)>,
    callers: Vec<Vec<usize>>,
    /// For each label, the position of its step.
    places: Vec<u32>,
}

impl Outlines {
    fn new(program: &Program) -> Outlines {
        let (names, count) = (program.ast.names.len(), program.routines.len());
        let mut outlines = Outlines {
            steps: Vec::new(),
            routines: Vec::new(),
            callers: vec![Vec::new(); count],
            places: vec![0; names],
        };
        let mut slots = vec![(u32::MAX, None); names];
        for (index, routine) in program.routines.iter().enumerate() {
            outlines.add(program, index, routine, &mut slots);
        }
        outlines
    }

    /// `slots` holds, for each temp, the last routine that mentioned it and its slot there.
    fn add(&mut self, program: &Program, index: usize, routine: &Routine, slots: &mut [(u32, Option<Slot>)]) {
        let (ast, stamp, first) = (&program.ast, index as u32, self.steps.len());
        (slots[0], slots[1]) = ((stamp, Some(0)), (stamp, Some(1)));
        let mut assigned_once = vec![false; 2];
        // Until control can branch, whatever is assigned is surely set from then on.
        let mut straight = true;
        // The steps that follow the children of a node, each with the end of that node.
        let mut later: Vec<(NodeId, Step)> = Vec::new();
        let mut node = routine.body.start;
        loop {
            while let Some((_, step)) = later.pop_if(|(after, _)| *after <= node) {
                self.steps.push(step);
            }
            if node == routine.body.end {
                break;
            }
            // `None` at a temp's first mention.
            let mut slot_of = |name: Name| {
                let entry = &mut slots[name.index()];
                if entry.0 == stamp {
                    return Some(entry.1);
                }
                *entry = (stamp, None);
                None
            };
            match (ast.form(node), ast.assigned(node)) {
                (_, Some(name)) => {
                    let (base, offset) = ast.displaced(node + 2).unwrap_or((node + 2, 0));
                    let from = if let Form::Temp(base) = ast.form(base) { slot_of(base).flatten() } else { None };
                    let local = name != Name::RV && name != Name::FV;
                    let to = match slot_of(name) {
                        None if straight && from.is_some() && local && ast.names.argument(name).is_none() => {
                            assigned_once.push(true);
                            slots[name.index()].1 = Some(assigned_once.len() as Slot - 1);
                            slots[name.index()].1
                        }
                        known => known.flatten().inspect(|&slot| assigned_once[slot as usize] = false),
                    };
                    let step = to.map(|to| Step::Assign(node, to, from.map(|from| (from, offset))));
                    later.extend(step.map(|step| (ast.after(node), step)));
                    node = if to.and(from).is_some() { ast.after(node) } else { node + 2 };
                    continue;
                }
                (Form::Temp(name), _) => {
                    let step = slot_of(name).flatten().map(Step::Use);
                    self.steps.extend(step.filter(|step| self.steps[first..].last() != Some(step)));
                }
                (Form::Label(name), _) if program.is_target(node, name) => {
                    straight = false;
                    self.places[name.index()] = self.steps.len() as u32;
                    self.steps.push(Step::Label(name));
                }
                (Form::Jump, _) => {
                    straight = false;
                    later.push((ast.after(node), Step::Jump(program.destination(node + 1))));
                }
                (Form::CJump(_), _) => {
                    straight = false;
                    let [yes, no] = ast.branches(node).map(|to| program.destination(to));
                    later.push((ast.after(node), Step::Jump(no)));
                    later.extend(yes.map(|yes| (ast.after(node), Step::Branch(yes))));
                }
                (Form::Call(_), _) => match program.callee(node) {
                    Callee::Routine(callee) => {
                        self.callers[callee].push(index);
                        later.push((ast.after(node), Step::Call));
                    }
                    Callee::Builtin(builtin) if builtin.allocates() => later.push((ast.after(node), Step::Use(1))),
                    _ => {}
                },
                _ => {}
            }
            node += 1;
        }
        self.routines.push((first..self.steps.len(), assigned_once));
    }

    /// Runs a routine along all its paths, given what its callees do. Also gives what it returns with.
    fn run(
        &self,
        routine: usize,
        least: FrameUse,
        callees: FrameUse,
        moves: &mut FxHashMap<NodeId, FrameMove>,
    ) -> (FrameUse, [Fact; 2]) {
        let (range, assigned_once) = &self.routines[routine];
        let steps = &self.steps[range.clone()];
        let (mut found, mut left) = (least, AT_ENTRY);
        let mut facts = vec![Fact::Unknown; assigned_once.len()];
        // For a label, what `fp` and `sp` hold there. For an assignment, the old and the new value.
        let mut states: Vec<Option<[Fact; 2]>> = vec![None; steps.len()];
        let mut pending = vec![(0, AT_ENTRY)];
        while let Some((start, arriving)) = pending.pop() {
            facts[..2].copy_from_slice(&arriving);
            let mut steps = steps.iter().zip(&mut states).skip(start);
            let place = |label: Name| self.places[label.index()] as usize - range.start;
            let returns = loop {
                let Some((&step, state)) = steps.next() else { break true };
                match step {
                    Step::Label(_) => {
                        for (fact, known) in facts.iter_mut().zip(state.iter().flatten()) {
                            *fact = found.meet(*fact, *known);
                        }
                        if state.replace([facts[0], facts[1]]) == Some([facts[0], facts[1]]) {
                            break false;
                        }
                    }
                    Step::Branch(label) => pending.push((place(label), [facts[0], facts[1]])),
                    Step::Jump(label) => {
                        pending.extend(label.map(|label| (place(label), [facts[0], facts[1]])));
                        break false;
                    }
                    Step::Use(slot) => found.need(facts[slot as usize]),
                    Step::Assign(_, to, from) => {
                        let (to, old) = (to as usize, facts[to as usize]);
                        let mut new = from.map_or(Fact::Unknown, |(from, offset)| facts[from as usize].plus(offset));
                        if to >= 2 && !assigned_once[to] {
                            new = found.meet(new, Fact::Unknown);
                        } else if to == 1 && new.minus(old).is_none_or(|shift| shift < 0) {
                            // It is compared with the top of the heap.
                            found.need(new);
                        }
                        (*state, facts[to]) = (Some([old, new]), new);
                    }
                    Step::Call => {
                        callees.needed().for_each(|name| found.need(facts[name.index()]));
                        for name in callees.changed() {
                            facts[name.index()] = found.meet(facts[name.index()], Fact::Unknown);
                        }
                    }
                }
            };
            for slot in (0..2).filter(|&slot| returns && facts[slot] != AT_ENTRY[slot]) {
                found.changes[slot] = true;
                found.need(facts[slot]);
                left[slot] = facts[slot];
            }
        }
        let mut in_epilogue = true;
        for (&step, state) in steps.iter().zip(states).rev() {
            let (Step::Assign(node, to, from), Some([old, new])) = (step, state) else {
                in_epilogue = false;
                continue;
            };
            let shift = new.minus(old).filter(|_| to == 1);
            let restores = to < 2 && from.is_some() && !found.changes[to as usize];
            in_epilogue &= restores && (to == 0 || shift.is_some_and(|shift| shift >= 0));
            let verdict = match new {
                Fact::Entry(base, _) if !found.needs[base.index()] => Some(FrameMove::Dead),
                _ if in_epilogue => Some(FrameMove::Restores(shift.unwrap_or(0))),
                _ => shift.map(FrameMove::Shifts),
            };
            match verdict {
                Some(verdict) => moves.insert(node, verdict),
                None => moves.remove(&node),
            };
        }
        (found, left)
    }
}

impl FrameUse {
    fn need(&mut self, fact: Fact) {
        if let Fact::Entry(base, _) = fact {
            self.needs[base.index()] = true;
        }
    }

    /// What holds on both of two paths. A value that is no longer followed counts as needed.
    fn meet(&mut self, a: Fact, b: Fact) -> Fact {
        if a == b {
            return a;
        }
        self.need(a);
        self.need(b);
        if a == Fact::Unknown || b == Fact::Unknown { Fact::Unknown } else { Fact::Mixed }
    }
}

impl Fact {
    fn plus(self, more: i32) -> Fact {
        match self {
            Fact::Entry(base, offset) => Fact::Entry(base, offset.wrapping_add(more)),
            other => other,
        }
    }

    fn minus(self, other: Fact) -> Option<i32> {
        match (self, other) {
            (Fact::Entry(base, a), Fact::Entry(other_base, b)) if base == other_base => a.checked_sub(b),
            _ => None,
        }
    }
}
