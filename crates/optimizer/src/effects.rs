//! What an instruction may change besides its results, found for a call by reading the callee.

use std::cell::RefCell;

use rootstock_machine::semantics::Access;
use rootstock_machine::{Body, FunctionId, Group, Instruction, Kind, Op};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Library;
use crate::graph::{Block, Graph, is_pure, sees_address};

/// The most instructions that are read to learn what one call does.
const MOST_READ: usize = 1000;

#[derive(Clone, Debug, Default)]
pub(crate) struct Effects {
    /// Other code or the collector may run, and change whatever they like.
    pub anything: bool,
    pub memory: bool,
    /// The words of the context that it may write.
    words: SmallVec<i32, 4>,
}

impl Effects {
    pub fn anything() -> Effects {
        Effects { anything: true, memory: true, words: SmallVec::new() }
    }

    pub fn is_nothing(&self) -> bool {
        !self.memory && self.words.is_empty()
    }

    pub fn writes_word(&self, offset: i32) -> bool {
        self.anything || self.words.contains(&offset)
    }

    /// Whether an instruction gives the same for the same inputs in spite of these, and does nothing else.
    pub fn leave_alone(&self, body: &Body, instruction: &Instruction) -> bool {
        match instruction.op {
            Op::ContextGet => !self.writes_word(instruction.inputs()[0].word().unwrap_or(0) as i32),
            _ => is_pure(body, instruction) && !(self.anything && sees_address(body, instruction)),
        }
    }

    fn add(&mut self, more: Effects) {
        (self.anything, self.memory) = (self.anything | more.anything, self.memory | more.memory);
        for word in more.words {
            if !self.words.contains(&word) {
                self.words.push(word);
            }
        }
    }
}

pub(crate) fn is_store(instruction: &Instruction) -> bool {
    access(instruction).is_some() && instruction.result_count == 0
}

/// The access of a plain load or store, as far as it does not depend on the kind.
pub(crate) fn access(instruction: &Instruction) -> Option<Access> {
    Access::of(instruction.op, Kind::I32).filter(|_| instruction.op.info().group == Group::Memory)
}

/// The library, and what has been learnt of its functions.
pub(crate) struct Surroundings<'a> {
    pub library: &'a Library<'a>,
    callees: RefCell<FxHashMap<FunctionId, Effects>>,
}

impl<'a> Surroundings<'a> {
    pub fn new(library: &'a Library<'a>) -> Surroundings<'a> {
        Surroundings { library, callees: RefCell::default() }
    }

    pub fn effects(&self, instruction: &Instruction) -> Effects {
        match instruction.callee() {
            Some(callee) => self.callees.borrow_mut().entry(callee).or_insert_with(|| self.read(callee)).clone(),
            None => self.own_effects(instruction),
        }
    }

    pub fn effects_of_blocks(&self, graph: &Graph, blocks: &[usize]) -> Effects {
        let mut all = Effects::default();
        blocks.iter().flat_map(|&block| &graph[block].code).for_each(|instruction| all.add(self.effects(instruction)));
        all
    }

    /// Whether a block leaves the function's own code, or may wait for other code.
    pub fn calls_in(&self, block: &Block) -> bool {
        block.code.iter().any(|instruction| self.own_effects(instruction).anything)
    }

    fn own_effects(&self, instruction: &Instruction) -> Effects {
        match instruction.op {
            Op::Tick if !self.library.steps_run_other_code() => Effects::default(),
            Op::Tick | Op::Service | Op::Call | Op::TailCall => Effects::anything(),
            op if op.info().group == Group::Thread => Effects::anything(),
            Op::Fill | Op::Copy => Effects { memory: true, ..Effects::default() },
            Op::ContextPut => Effects {
                words: SmallVec::from([instruction.inputs()[0].word().unwrap_or(0) as i32]),
                ..Effects::default()
            },
            _ => Effects { memory: is_store(instruction), ..Effects::default() },
        }
    }

    /// The effects of a function and of all that it calls.
    fn read(&self, function: FunctionId) -> Effects {
        let (mut all, mut functions, mut done, mut size) = (Effects::default(), vec![function], 0, 0);
        while let Some(&function) = functions.get(done).filter(|_| !all.anything) {
            size += self.library.inline_size(function).unwrap_or(MOST_READ);
            if size >= MOST_READ {
                return Effects::anything();
            }
            for instruction in &self.library.body(function).instructions {
                match instruction.callee() {
                    Some(callee) if functions.contains(&callee) => {}
                    Some(callee) => functions.push(callee),
                    None => all.add(self.own_effects(instruction)),
                }
            }
            done += 1;
        }
        all
    }
}
