//! The flow graph of each function, with its instructions in the source's names.

use std::fmt::Write;

use rootstock_machine::analysis::FlowGraph;
use rootstock_machine::{Body, Definition, Flow, Instruction, Module, Op, Operand, Register, Value, Verified};
use rustc_hash::FxHashMap;

/// The most characters of a line in a block.
const WIDEST_LINE: usize = 72;

/// The flow graphs of the functions that a module's source defines.
pub struct Graphs(pub(crate) Vec<Graph>);

pub(crate) struct Graph {
    pub name: String,
    /// The blocks that can be reached, in the order of the code.
    pub blocks: Vec<Block>,
}

#[derive(Default)]
pub(crate) struct Block {
    /// Each instruction, after the number of its source line.
    pub lines: Vec<String>,
    /// The blocks that may follow, each with its condition.
    pub edges: Vec<(usize, &'static str)>,
}

impl Graphs {
    /// Finds the graphs. A check that only leads to a trap does not split a block.
    pub fn new(module: &Verified) -> Graphs {
        let functions = module.functions.iter().filter(|function| !function.symbol.span.is_none());
        let graphs = functions.filter_map(|function| {
            let Definition::Code(code) = &function.definition else { return None };
            let body = code.decode(&function.signature).ok()?;
            Some(Graph { name: shown(&function.symbol.name), blocks: blocks(module, &body) })
        });
        Graphs(graphs.collect())
    }

    /// The graphs in Graphviz's language.
    pub fn dot(&self) -> String {
        let quoted = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
        let mut text = String::from("digraph flow {\n  node [shape=box, fontname=monospace];\n");
        for (index, graph) in self.0.iter().enumerate() {
            _ = writeln!(text, "  subgraph cluster_{index} {{\n    label=\"{}\";", quoted(&graph.name));
            for (from, block) in graph.blocks.iter().enumerate() {
                let label: String = block.lines.iter().map(|line| quoted(line) + "\\l").collect();
                _ = writeln!(text, "    b{index}_{from} [label=\"{label}\"];");
                for (to, condition) in &block.edges {
                    _ = writeln!(text, "    b{index}_{from} -> b{index}_{to} [label=\"{condition}\"];");
                }
            }
            text.push_str("  }\n");
        }
        text + "}\n"
    }
}

/// Text from a program, on one line of bounded width.
fn shown(text: &str) -> String {
    let cut = text.chars().nth(WIDEST_LINE).map(|_| '…');
    text.chars()
        .take(WIDEST_LINE)
        .map(|character| if character.is_control() { ' ' } else { character })
        .chain(cut)
        .collect()
}

fn blocks(module: &Module, body: &Body) -> Vec<Block> {
    let (graph, code) = (FlowGraph::new(body), &body.instructions);
    let names: FxHashMap<Register, &str> =
        body.register_names.iter().map(|(register, name)| (*register, &**name)).collect();
    let instructions = |block| code[graph.instructions(block)].iter().filter(|instruction| instruction.op != Op::Label);
    let last = |block| code[graph.instructions(block)].last();
    let only_traps = |block| instructions(block).next().is_some_and(|first| first.op == Op::Trap);
    let is_check = |block| {
        last(block).is_some_and(|last| last.op.info().flow == Flow::Branch)
            && graph.successors(block).next().is_some_and(only_traps)
    };
    let edges = |block| graph.successors(block).skip(usize::from(is_check(block)));

    let is_drawn =
        |&block: &usize| block == 0 || graph.predecessors(block).any(|from| edges(from).any(|to| to == block));
    let mut numbers = vec![0; graph.blocks().len()];
    let mut members: Vec<Vec<usize>> = Vec::new();
    for block in graph.blocks().filter(is_drawn) {
        let follows = block > 0 && graph.predecessors(block).eq([block - 1]) && edges(block - 1).eq([block]);
        match members.last_mut().filter(|_| follows) {
            Some(joined) => joined.push(block),
            None => members.push(vec![block]),
        }
        numbers[block] = members.len() - 1;
    }
    let draw = |members: Vec<usize>| {
        let mut drawn = Block::default();
        for &block in &members {
            for instruction in instructions(block).filter(|instruction| instruction.op != Op::Jump) {
                let source = module.sources.get(instruction.span.source);
                let line = source.map_or_default(|source| source.position(instruction.span).line.to_string());
                let trap = if is_check(block) && instruction.op.info().flow == Flow::Branch { ": trap" } else { "" };
                drawn.lines.push(shown(&format!("{line:>4}  {}{trap}", describe(module, &names, instruction))));
            }
            let branches = !is_check(block) && last(block).is_some_and(|last| last.op.info().flow == Flow::Branch);
            let conditions = if branches { ["yes", "no"] } else { [""; 2] };
            drawn.edges = edges(block).enumerate().map(|(at, to)| (numbers[to], conditions[at.min(1)])).collect();
        }
        drawn.edges.dedup();
        drawn
    };
    members.into_iter().map(draw).collect()
}

fn describe(module: &Module, names: &FxHashMap<Register, &str>, instruction: &Instruction) -> String {
    let operand = |operand: &Operand| {
        Some(match *operand {
            Operand::Register(register) => {
                names.get(&register).map_or_else(|| format!("${}", register.0), |&name| name.into())
            }
            Operand::Value(Value::I32(number)) => number.to_string(),
            Operand::Value(Value::I64(number)) => number.to_string(),
            Operand::Value(Value::F64(bits)) => format!("{:?}", f64::from_bits(bits)),
            Operand::Value(Value::Code(id)) => module.functions[id.index()].symbol.name.clone(),
            Operand::Value(Value::Data(id)) => module.data[id.index()].symbol.name.clone(),
            Operand::Value(Value::Variable(id)) => module.variables[id.index()].0.name.clone(),
            Operand::Value(Value::Dynamic(id)) => module.dynamics[id.index()].symbol.name.clone(),
            Operand::Value(Value::Text(id)) => format!("{:?}", module.texts[id.index()]),
            Operand::Value(Value::Label(_)) => return None,
            Operand::Value(Value::Nil) => "nil".into(),
            Operand::Value(_) => "…".into(),
        })
    };
    let list = |operands: &[Operand]| operands.iter().filter_map(operand).collect::<Vec<_>>().join(", ");
    let (results, inputs) = instruction.operands.split_at(instruction.result_count.into());
    let target = if results.is_empty() { String::new() } else { list(results) + " := " };
    match (instruction.op, instruction.op.comparison()) {
        (Op::Set, _) => target + &list(inputs),
        (_, Some(comparison)) => format!("if {} {}", comparison.info().mnemonic, list(inputs)),
        (op, None) => format!("{target}{} {}", op.info().mnemonic, list(inputs)),
    }
}
