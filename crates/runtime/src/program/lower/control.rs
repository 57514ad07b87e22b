//! Exits, coroutines and threads: requests to the runtime, with the kinds of what they pass.

use rootstock_machine::Kind::{I32, I64, Ref};
use rootstock_machine::{Instruction, Op, Operand, Register, Signature, operands};

use super::turns::{ACCESS, MEETING};
use super::{Lowering, request};
use crate::coroutines::OBJECT_BYTES;
use crate::runtime::read;
use crate::values::Kinds;
use crate::{Interest, Service, Touch};

impl Lowering<'_> {
    fn kinds_of(&self, operands: &[Operand]) -> Vec<rootstock_machine::Kind> {
        operands.iter().filter_map(|&operand| self.body.kind_of(operand)).collect()
    }

    fn ask(&mut self, service: Service, detail: u32, results: &[Register], parts: &[&[Operand]]) {
        self.emit(Op::Service, results, &[&[request(service, detail)], &parts.concat()[..]].concat());
    }

    pub(super) fn control_instruction(&mut self, mut instruction: Instruction) {
        let op = instruction.op;
        match op {
            Op::CallMarked | Op::CallTry | Op::CallEnsure => return self.call_apart(instruction),
            Op::Resume | Op::ResumeFor => self.tick(),
            _ => {}
        }
        self.resolve_all(instruction.inputs_mut());
        let (results, inputs) = (instruction.results().collect::<Vec<_>>(), instruction.inputs());
        let passing = |this: &Self| {
            let [sent, wanted] =
                [instruction.more_inputs(), instruction.more_results()].map(|list| this.kinds_of(list));
            Kinds::pack(Kinds::of(sent.into_iter()), Kinds::of(wanted.into_iter()))
        };
        // A coroutine carries its past from thread to thread.
        let is_probed =
            self.interest == Some(Interest::Accesses) && matches!(op, Op::Resume | Op::ResumeFor | Op::Status);
        let coroutine = is_probed.then(|| operands![self.compute(Op::Set, Ref, &inputs[..1]), 0]);
        coroutine.iter().for_each(|place| self.probe(Touch::Acquire, place));
        match op {
            Op::Exit => self.emit(Op::Trap, &[], &[&[request(Service::Exit, passing(self))], inputs].concat()),
            Op::Coroutine => {
                let descriptor = read(&self.program.descriptors).of_coroutines as i32;
                let object = self.allocate(descriptor.into(), i64::from(OBJECT_BYTES).into());
                let parts = [&inputs[..1], &operands![object], &inputs[1..]];
                self.ask(Service::Coroutine, inputs.len() as u32 - 1, &[], &parts);
                self.emit(Op::Set, &results, &operands![object]);
            }
            Op::Resume => self.ask(Service::Resume, passing(self), &results, &[inputs]),
            Op::ResumeFor => {
                self.ask(Service::ResumeFor, passing(self), &results, &[&inputs[..1], &inputs[2..], &inputs[1..2]])
            }
            Op::Suspend => {
                let results = [&[self.body.add_register(I32)], &results[..]].concat();
                self.ask(Service::Suspend, passing(self), &results, &[inputs]);
            }
            Op::Current => self.ask(Service::Current, 0, &results, &[]),
            Op::Status => self.ask(Service::Status, 0, &results, &[inputs]),
            Op::DisablePreemption => self.ask(Service::Regions, 0, &[], &[&operands![1]]),
            Op::EnablePreemption => self.ask(Service::Regions, 0, &[], &[&operands![-1]]),
            Op::Spawn => self.ask(Service::Spawn, 0, &results, &[inputs]),
            Op::Join => self.ask(Service::Join, passing(self), &results, &[inputs]),
            Op::Wait | Op::Notify => {
                self.interleave(MEETING);
                if op == Op::Notify {
                    self.probe(Touch::Release, inputs);
                }
                let is_reference = self.body.kind_of(inputs[0]) != Some(I32);
                self.ask(
                    if op == Op::Wait { Service::Wait } else { Service::Notify },
                    is_reference.into(),
                    &results,
                    &[inputs],
                );
                if op == Op::Wait {
                    self.probe(Touch::Acquire, inputs);
                }
            }
            Op::Release => self.emit(op, &[], &[]),
            // To a seed and to an observer these are plain loads.
            Op::LoadAcquire | Op::LoadRefAcquire => {
                self.atomic(&instruction.derive(Op::AtomicLoad, &results, inputs), Op::Load, ACCESS);
            }
            _ => self.atomic(&instruction, op, MEETING),
        }
        coroutine.iter().filter(|_| op != Op::Status).for_each(|place| self.probe(Touch::Release, place));
    }

    fn atomic(&mut self, instruction: &Instruction, observed_as: Op, cost: i64) {
        self.interleave(cost);
        let (inputs, bytes) = (instruction.inputs(), self.body.kind_of_instruction(instruction).bytes());
        let address = self.compute(Op::Add, I32, &inputs[..2]);
        let excess = self.compute(Op::And, I32, &operands![address, bytes as i32 - 1]);
        self.unless(Op::JumpEq, operands![excess, 0], |this| {
            this.emit(Op::Trap, &[], &operands![request(Service::Misaligned, 0), address]);
        });
        self.probe_access(observed_as, |this| this.body.kind_of_instruction(instruction), inputs);
        let results: Vec<Register> = instruction.results().collect();
        self.emit(instruction.op, &results, &[&operands![address, 0], &inputs[2..]].concat());
    }

    /// A call that runs on a segment of its own.
    fn call_apart(&mut self, mut call: Instruction) {
        self.tick();
        let callees = call.op.info().inputs.len();
        self.resolve_all(&mut call.inputs_mut()[callees..]);
        let (arguments, kinds) = (call.more_inputs(), self.kinds_of(call.more_results()));
        let mark = (call.op != Op::CallEnsure).then_some(I64);
        let signature =
            Signature::new(mark.into_iter().chain(self.kinds_of(arguments)).collect::<Vec<_>>(), kinds.clone());
        let code = self.checked_code(call.inputs()[0], &signature);
        let detail = Kinds::pack(Kinds::default(), Kinds::of(kinds.iter().copied()));
        if call.op != Op::CallEnsure {
            let service = if call.op == Op::CallTry { Service::CallTry } else { Service::CallMarked };
            self.ask(service, detail, &call.results().collect::<Vec<_>>(), &[&[code], arguments]);
            return self.unbind();
        }
        // The results must not overwrite the clean-up's operands.
        let received: Vec<Register> = [I32].into_iter().chain(kinds).map(|kind| self.body.add_register(kind)).collect();
        self.ask(Service::CallEnsured, detail, &received, &[&[code], arguments]);
        self.call(call.derive(Op::Call, &[], &call.inputs()[1..]));
        self.unless(Op::JumpEq, operands![received[0], 0], |this| {
            this.emit(Op::Trap, &[], &[request(Service::ContinueUnwinding, 0)]);
        });
        for (result, &value) in call.results().zip(&received[1..]) {
            self.emit(Op::Set, &[result], &operands![value]);
        }
    }
}
