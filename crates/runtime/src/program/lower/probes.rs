//! The probes that an [`Observer`](crate::Observer) has asked for.

use rootstock_machine::Kind::I32;
use rootstock_machine::semantics::Access;
use rootstock_machine::{Body, Definition, Flow, FunctionId, Instruction, Kind, Op, Operand, Value, operands};
use rootstock_source::{SourceId, Sources, Span};
use rustc_hash::FxHashMap;

use super::{Lowering, request};
use crate::{Interest, LineStart, Probe, Program, Request, Service, Touch};

/// Finds where lines start, as a function's instructions go by.
pub(super) struct LineStarts {
    sources: Sources,
    /// The line that the function is on, and each routine that is inlined in it: first its heading, then the current one.
    current: FxHashMap<SourceId, [u32; 2]>,
    /// Which labels are the heads of loops, so that a line starts anew in each round.
    heads: Vec<bool>,
    is_at_head: bool,
}

/// The probe that an instruction tells of a line with, or counts a stretch with.
fn probe_in(instruction: &Instruction) -> Option<Probe> {
    let request = Request(instruction.inputs().first()?.word()? as u32);
    (matches!(instruction.op, Op::Service | Op::Skim) && request.service() == Service::Line).then(|| request.into())
}

fn operand(probe: Probe) -> Operand {
    (probe.request().0 as i32).into()
}

impl Program {
    /// Where an observer of lines may be told of one.
    pub fn line_starts(&self) -> Vec<LineStart> {
        let functions = (0..self.functions.count() as u32).map(FunctionId);
        let mut starts = Vec::new();
        for function in functions.filter(|&function| matches!(self.declared(function).definition, Definition::Code(_)))
        {
            let (mut stretches, mut stretch) = (FxHashMap::default(), None);
            for instruction in &self.body(function).instructions {
                match (instruction.marks(), probe_in(instruction)) {
                    (Some(label), _) => stretch = stretches.get(&label).copied(),
                    (_, Some(probe)) if instruction.op == Op::Skim => {
                        stretches.extend(instruction.targets().map(|copy| (copy, probe.key())));
                    }
                    (_, Some(probe)) => {
                        let keys = [probe.key(), stretch.unwrap_or(probe.key())];
                        starts.push(LineStart { function, span: instruction.span, is_entry: probe.is_entry(), keys });
                    }
                    _ => {}
                }
            }
        }
        starts
    }
}

/// Lets each straight stretch of several lines run without its probes, behind a `SKIM` that counts them all. A copy with
/// the probes stands after the function's code.
pub(super) fn skim_stretches(body: &mut Body) {
    let mut passed = vec![false; body.label_count as usize];
    let (code, mut copies, mut lines) = (std::mem::take(&mut body.instructions), Vec::new(), 0);
    // No other line may be counted in the middle of a stretch, and what follows a loop is no part of its rounds.
    let stretches = code.split_inclusive(|instruction| {
        instruction.marks().into_iter().for_each(|label| passed[label.index()] = true);
        let is_probe = probe_in(instruction).is_some();
        lines += usize::from(is_probe);
        let is_last = lines == Probe::MOST_LINES
            || matches!(instruction.op, Op::Label | Op::Call | Op::Service | Op::Tick) && !is_probe
            || !matches!(instruction.op.info().flow, Flow::Next | Flow::Branch)
            || instruction.targets().any(|target| passed[target.index()]);
        lines = if is_last { 0 } else { lines };
        is_last
    });
    for stretch in stretches {
        let probes: Vec<(usize, Probe)> = (0..).zip(stretch).filter_map(|(at, it)| Some((at, probe_in(it)?))).collect();
        let &[(first, head), .., (last, _)] = &probes[..] else {
            body.instructions.extend_from_slice(stretch);
            continue;
        };
        let (copy, after, probed) = (body.add_label(), body.add_label(), &stretch[first..=last]);
        body.instructions.extend_from_slice(&stretch[..first]);
        body.instructions.push(probed[0].derive(
            Op::Skim,
            &[],
            &[operand(head.counting(probes.len(), 0)), copy.into()],
        ));
        body.instructions.extend(probed.iter().filter(|instruction| probe_in(instruction).is_none()).cloned());
        body.instructions.push(Instruction::label(after));
        body.instructions.extend_from_slice(&stretch[last + 1..]);

        copies.push(Instruction::label(copy));
        let start = copies.len();
        copies.extend_from_slice(probed);
        for (ahead, &(at, probe)) in probes.iter().rev().enumerate() {
            copies[start + at - first].operands[0] = operand(probe.counting(0, ahead));
        }
        copies.push(probed[0].derive(Op::Jump, &[], &operands![after]));
    }
    body.instructions.append(&mut copies);
}

impl Lowering<'_> {
    /// Tells of a touch of the place that the first two operands add up to.
    pub(super) fn probe(&mut self, touch: Touch, place: &[Operand]) {
        if self.interest == Some(Interest::Accesses) {
            let address = self.compute(Op::Add, I32, &place[..2]);
            self.probe_address(touch, 4, operands![place[0], address, 0_i64]);
        }
    }

    fn probe_address(&mut self, touch: Touch, bytes: u32, [base, address, operand]: [Operand; 3]) {
        self.emit(Op::Service, &[], &[request(Service::Access, (touch as u32) << 4 | bytes), base, address, operand]);
    }

    /// Tells of a load, a store or an atomic instruction.
    #[inline]
    pub(super) fn probe_access(&mut self, op: Op, kind: impl FnOnce(&Self) -> Kind, inputs: &[Operand]) {
        if self.interest != Some(Interest::Accesses) {
            return;
        }
        let Some(Access { bytes, .. }) = Access::of(op, kind(self)) else { return };
        let touch = match op {
            Op::AtomicLoad => Touch::AtomicRead,
            Op::AtomicStore => Touch::AtomicWrite,
            Op::AtomicSwap | Op::AtomicAdd => Touch::AtomicUpdate,
            Op::AtomicCas => Touch::CompareAndSwap,
            _ if inputs.len() > 2 => Touch::Write,
            _ => Touch::Read,
        };
        let mut address = self.compute(Op::Add, I32, &inputs[..2]);
        if matches!(op, Op::LoadAligned | Op::StoreAligned) {
            address = self.compute(Op::And, I32, &operands![address, -(bytes as i32)]);
        }
        self.probe_address(touch, bytes, operands![inputs[0], address, inputs.get(2).copied().unwrap_or(0.into())]);
    }

    /// Clears the registers that a debugger shows, and tells of the function's first line.
    pub(super) fn probe_entry(&mut self, stored: &[Instruction]) {
        let (Some(Interest::Lines), Definition::Code(code)) = (self.interest, &self.declared.definition) else {
            return;
        };
        let parameters = self.declared.signature.parameters.len();
        for &(register, _) in code.register_names.iter().filter(|(register, _)| register.index() >= parameters) {
            let zero = match self.body.registers[register.index()] {
                Kind::Ref => Value::Nil,
                kind => Value::from_word(kind, 0),
            };
            self.emit(Op::Set, &[register], &operands![zero]);
        }
        let (mut passed, mut heads) = (self.passed.clone(), self.passed.clone());
        for instruction in stored {
            instruction.marks().into_iter().for_each(|label| passed[label.index()] = true);
            instruction.targets().for_each(|label| heads[label.index()] |= passed[label.index()]);
        }
        let sources = self.program.sources();
        // Code that is all inlined from nowhere never stands in the function itself.
        let is_own = |span: Span| {
            let mut calls =
                std::iter::successors(Some(self.placed_span(span)), |span| Some(sources.inlining(span.source)?.1));
            calls.all(|call| !call.is_none())
        };
        let has_heading =
            stored.iter().find(|instruction| !instruction.span.is_none()).is_some_and(|first| is_own(first.span));
        self.line_starts = Some(LineStarts { sources, current: FxHashMap::default(), heads, is_at_head: false });
        if has_heading {
            self.span = self.placed_span(self.declared.symbol.span);
            self.probe_line();
        }
    }

    pub(super) fn note_label(&mut self, label: usize) {
        if let Some(starts) = &mut self.line_starts {
            starts.is_at_head |= starts.heads[label];
        }
    }

    /// Tells of the lines that start with the current instruction: its own, and those of the inlined calls around it.
    pub(super) fn probe_line(&mut self) {
        let Some(mut starts) = self.line_starts.take_if(|_| !self.span.is_none()) else { return };
        let calls = std::iter::successors(Some(self.span), |span| Some(starts.sources.inlining(span.source)?.1));
        let (own, is_at_head) = (self.span, std::mem::take(&mut starts.is_at_head));
        for span in calls.collect::<Vec<_>>().into_iter().rev() {
            let Some(source) = starts.sources.get(span.source) else { continue };
            let (line, is_first) = (source.position(span).line, starts.current.is_empty());
            let before = starts.current.get(&span.source).copied();
            starts.current.insert(span.source, [before.map_or(line, |[heading, _]| heading), line]);
            // What a routine does on leaving may be laid to its heading.
            let is_new = before.is_none_or(|known| !known.contains(&line));
            // Even a library's loop must give the observer a chance to stop it.
            if is_at_head && span == own || is_new && !source.is_library() {
                let is_entry = is_first || before.is_none() && starts.sources.inlining(span.source).is_some();
                self.span = span;
                self.emit(Op::Service, &[], &[operand(Probe::new(line, is_entry))]);
            }
        }
        (self.span, self.line_starts) = (own, Some(starts));
    }
}
