//! From a body to Cranelift's IR: blocks, and registers as SSA values.
//!
//! Blocks are translated in reverse postorder. A register that is set in one place is just the
//! value made there, since the verifier has seen that place come before every read. One that is
//! set in several is a parameter of each join at which it is live. (Cranelift's own SSA builder
//! keeps a table of variables by blocks, which a huge function cannot afford.)

mod calls;
mod compute;
mod memory;
mod roots;
mod wide;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::entity::packed_option::ReservedValue;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, BlockArg, BlockCall, InstBuilder, JumpTableData, SourceLoc, Type, types};
use rootstock_machine::analysis::{FlowGraph, Liveness, Roots};
use rootstock_machine::semantics::Access;
use rootstock_machine::{Body, FunctionId, Instruction, Kind, Op, Operand, Register};
use rootstock_runtime::Service;

use self::calls::Signatures;
use self::memory::Regions;
pub(crate) use self::roots::residents;
use crate::MemoryModel;

/// What the code is for.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'a> {
    pub(crate) memory: MemoryModel,
    /// Whether the processor may let stores be seen out of order.
    pub(crate) reorders_stores: bool,
    pub(crate) is_direct: &'a dyn Fn(FunctionId) -> bool,
}

/// Fills in `function`, and tells whether it is a leaf: one that calls nothing that returns.
/// The source location of each instruction is a position in the body.
pub(crate) fn function(function: &mut ir::Function, body: &Body, roots: &Roots, setting: Setting) -> bool {
    let graph = FlowGraph::new(body);
    function.signature = calls::signature(&body.signature);
    let mut translator = Translator {
        regions: Regions::new(function),
        cursor: FuncCursor::new(function),
        body,
        graph: &graph,
        roots,
        residents: residents(body),
        setting,
        position: 0,
        signatures: Signatures::default(),
        values: vec![ir::Value::reserved_value(); body.registers.len() + 1],
        is_wide: wide::registers(body, setting.memory),
        blocks: Vec::new(),
        is_cold: false,
        is_leaf: true,
    };
    translator.plan_blocks();
    graph.reverse_postorder().into_iter().for_each(|block| translator.block(block));
    translator.is_leaf
}

fn type_of(kind: Kind) -> Type {
    match kind {
        Kind::I32 | Kind::Ref => types::I32,
        Kind::I64 => types::I64,
        Kind::F64 => types::F64,
    }
}

struct Block {
    block: ir::Block,
    /// The registers that are live here and set in several places.
    carried: Vec<Register>,
    /// Their values here: the block's parameters, or else those of its one predecessor.
    values: Vec<ir::Value>,
}

struct Translator<'a> {
    cursor: FuncCursor<'a>,
    body: &'a Body,
    graph: &'a FlowGraph,
    roots: &'a Roots,
    residents: u32,
    setting: Setting<'a>,
    /// The position of the instruction being translated.
    position: usize,
    regions: Regions,
    signatures: Signatures,
    /// The value of each register, and last of all the base of guest memory.
    values: Vec<ir::Value>,
    is_wide: Vec<bool>,
    blocks: Vec<Block>,
    /// Whether the code being translated is seldom run.
    is_cold: bool,
    is_leaf: bool,
}

impl Translator<'_> {
    fn plan_blocks(&mut self) {
        let (body, graph) = (self.body, self.graph);
        // The collector writes references too.
        let references = (0..).map(Register).zip(&body.registers).filter(|(_, kind)| **kind == Kind::Ref);
        let mut rewritten: Vec<_> =
            references.map(|(register, _)| register).chain(body.rewritten_registers()).collect();
        rewritten.sort_unstable();
        rewritten.dedup();
        let live = Liveness::new(body, graph).live_at(&graph.blocks().collect::<Vec<_>>(), rewritten.into_iter());
        for ((index, mut carried), needs_base) in live.into_iter().enumerate().zip(self.blocks_that_need_base()) {
            carried.extend(needs_base.then(|| self.base_register()));
            let block = self.cursor.func.dfg.make_block();
            let joined = if graph.predecessors(index).len() > 1 { &carried[..] } else { &[] };
            let values = joined.iter().map(|&register| self.add_parameter(block, register)).collect();
            self.blocks.push(Block { block, carried, values });
        }
    }

    /// Gives a block a parameter for a register.
    fn add_parameter(&mut self, block: ir::Block, register: Register) -> ir::Value {
        let kind = self.body.registers.get(register.index()).filter(|_| !self.is_wide[register.index()]);
        self.cursor.func.dfg.append_block_param(block, kind.map_or(types::I64, |&kind| type_of(kind)))
    }

    fn block(&mut self, index: usize) {
        let Block { block, carried, values } = &self.blocks[index];
        carried.iter().zip(values).for_each(|(register, &value)| self.values[register.index()] = value);
        self.is_cold = index != 0 && self.graph.is_unlikely(self.body, index);
        self.enter(*block);
        let positions = self.graph.instructions(index);
        if index == 0 {
            self.cursor.set_srcloc(SourceLoc::new(0));
            self.receive_parameters();
            self.load_base_if_needed(index, 0);
        }
        for position in positions.clone() {
            let instruction = &self.body.instructions[position];
            self.cursor.set_srcloc(SourceLoc::new(position as u32));
            self.position = position;
            self.instruction(index, instruction);
            if self.clobbers_base(instruction) {
                self.load_base_if_needed(index, position + 1);
            }
        }
        if self.body.instructions[positions]
            .last()
            .is_none_or(|last| last.op.info().flow == rootstock_machine::Flow::Next)
        {
            self.jump(index + 1);
        }
    }

    /// Goes on in a block that is still empty.
    fn enter(&mut self, block: ir::Block) {
        self.cursor.func.layout.append_block(block);
        if self.is_cold {
            self.cursor.func.layout.set_cold(block);
        }
        self.cursor.goto_bottom(block);
    }

    /// The block and the arguments for an edge to a block of the body.
    fn edge(&mut self, target: usize) -> (ir::Block, Vec<BlockArg>) {
        let Block { block, carried, values } = &mut self.blocks[target];
        let current = carried.iter().map(|register| self.values[register.index()]);
        if self.graph.predecessors(target).len() > 1 {
            return (*block, current.map(BlockArg::Value).collect());
        }
        *values = current.collect();
        (*block, Vec::new())
    }

    fn block_of(&self, operand: Operand) -> usize {
        operand.label().map_or(0, |label| self.graph.block_of(label))
    }

    fn jump(&mut self, target: usize) {
        let (block, arguments) = self.edge(target);
        self.cursor.ins().jump(block, &arguments);
    }

    fn get(&mut self, operand: Operand) -> ir::Value {
        let word = operand.word().unwrap_or(0);
        match (operand, self.body.kind_of(operand)) {
            (Operand::Register(register), _) if self.is_wide[register.index()] => {
                self.cursor.ins().ireduce(types::I32, self.values[register.index()])
            }
            (Operand::Register(register), _) => self.values[register.index()],
            (_, Some(Kind::F64)) => self.cursor.ins().f64const(f64::from_bits(word)),
            (_, Some(Kind::I64)) => self.cursor.ins().iconst(types::I64, word as i64),
            _ => self.cursor.ins().iconst(types::I32, i64::from(word as u32)),
        }
    }

    fn type_of(&self, value: ir::Value) -> Type {
        self.cursor.func.dfg.value_type(value)
    }

    fn result_type(&self, instruction: &Instruction) -> Type {
        type_of(self.body.kind_of(instruction.operands[0]).unwrap_or(Kind::I32))
    }

    /// The value of an operand that is [wide](wide), or else constant.
    fn get_wide(&mut self, operand: Operand) -> Option<ir::Value> {
        match operand {
            Operand::Register(register) => self.is_wide[register.index()].then(|| self.values[register.index()]),
            _ => operand.word().map(|word| self.get((word as i64).into())),
        }
    }

    /// Sets a register. One that is wide takes a value of either width.
    fn set(&mut self, register: Register, mut value: ir::Value) {
        if self.is_wide[register.index()] && self.type_of(value) == types::I32 {
            value = self.cursor.ins().sextend(types::I64, value);
        }
        self.values[register.index()] = value;
    }

    fn set_result(&mut self, instruction: &Instruction, value: ir::Value) {
        instruction.results().for_each(|register| self.set(register, value));
    }

    fn has_wide_result(&self, instruction: &Instruction) -> bool {
        instruction.results().any(|result| self.is_wide[result.index()])
    }

    fn instruction(&mut self, block: usize, instruction: &Instruction) {
        let (op, inputs) = (instruction.op, instruction.inputs());
        match op {
            Op::Label | Op::Unlikely => {}
            Op::Jump => self.jump(self.block_of(inputs[0])),
            Op::JumpTable => self.jump_table(inputs),
            Op::Call | Op::TailCall => self.call(instruction),
            Op::Return => self.give_results(inputs),
            Op::Service | Op::Trap => self.service(instruction),
            Op::Fill => self.bulk(Service::Fill, inputs),
            Op::Copy => self.bulk(Service::Copy, inputs),
            Op::Tick => self.tick(),
            Op::MarkCard => self.mark_card(inputs),
            Op::Release if self.setting.reorders_stores => _ = self.cursor.ins().fence(),
            Op::Release => {}
            Op::HostGet | Op::HostPut if inputs[0].word().is_some() => self.frame_access(instruction),
            Op::ContextGet | Op::ContextPut | Op::HostGet | Op::HostPut => self.host_access(instruction),
            _ => {
                if let Some(access) = Access::of(op, self.body.kind_of_instruction(instruction)) {
                    self.guest_access(instruction, access);
                } else if let Some(comparison) = op.comparison() {
                    let (a, b) = (self.get(inputs[0]), self.get(inputs[1]));
                    let holds = self.compare(comparison, a, b);
                    let (taken, next) = (self.edge(self.block_of(inputs[2])), self.edge(block + 1));
                    self.cursor.ins().brif(holds, taken.0, &taken.1, next.0, &next.1);
                } else {
                    let value = self.compute_wide(instruction).unwrap_or_else(|| self.compute(instruction));
                    self.set_result(instruction, value);
                }
            }
        }
    }

    fn jump_table(&mut self, inputs: &[Operand]) {
        let mut index = self.get(inputs[0]);
        if self.type_of(index) == types::I64 {
            let too_wide = self.cursor.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, index, i64::from(u32::MAX));
            let (beyond, low) = (self.get((-1).into()), self.cursor.ins().ireduce(types::I32, index));
            index = self.cursor.ins().select(too_wide, beyond, low);
        }
        let calls = inputs[1..].iter().map(|&target| {
            let (block, arguments) = self.edge(self.block_of(target));
            BlockCall::new(block, arguments, &mut self.cursor.func.dfg.value_lists)
        });
        let calls: Vec<BlockCall> = calls.collect();
        let table = self.cursor.func.create_jump_table(JumpTableData::new(calls[0], &calls[1..]));
        self.cursor.ins().br_table(index, table);
    }

    /// Runs the code that `unusual` writes only if `condition` holds, out of the way of the rest.
    /// It is given the block in which the code goes on, which otherwise gets `arguments`.
    fn unless_usual(
        &mut self,
        condition: ir::Value,
        arguments: &[BlockArg],
        unusual: impl FnOnce(&mut Self, ir::Block),
    ) -> ir::Block {
        let (aside, rest) = (self.cursor.func.dfg.make_block(), self.cursor.func.dfg.make_block());
        self.cursor.ins().brif(condition, aside, &[], rest, arguments);
        let was_cold = std::mem::replace(&mut self.is_cold, true);
        self.enter(aside);
        unusual(self, rest);
        self.is_cold = was_cold;
        self.enter(rest);
        rest
    }
}
