//! Changes to a module that the verifier is likely to let pass, as changes to its bytes seldom are.

use oorandom::Rand32;
use rootstock::machine::{Body, Definition, FunctionId, Module, Op, Operand, Value};

const NUMBERS: [i64; 14] = [0, 1, 2, 3, 4, 8, -1, -4, 31, 64, 4096, 1 << 20, (1 << 31) - 1, i64::MIN];

/// Changes one instruction of one function. Gives nothing if the function that it chose has no code.
pub fn alter(module: &mut Module, random: &mut Rand32) -> Option<()> {
    let id = FunctionId(index(random, &module.functions)? as u32);
    let function = &module.functions[id.index()];
    let Definition::Code(code) = &function.definition else { return None };
    let mut body = code.decode(&function.signature).ok()?;
    alter_body(&mut body, random)?;
    module.define(id, &body);
    Some(())
}

fn index<T>(random: &mut Rand32, items: &[T]) -> Option<usize> {
    (!items.is_empty()).then(|| random.rand_range(0..items.len() as u32) as usize)
}

fn pick<T: Copy>(random: &mut Rand32, items: impl IntoIterator<Item = T>) -> Option<T> {
    let items = Vec::from_iter(items);
    Some(items[index(random, &items)?])
}

fn alter_body(body: &mut Body, random: &mut Rand32) -> Option<()> {
    let (at, other) = (index(random, &body.instructions)?, index(random, &body.instructions)?);
    let mut instruction = body.instructions[at].clone();
    match random.rand_range(0..8) {
        0 => _ = body.instructions.remove(at),
        1 => body.instructions.swap(at, other),
        2 if instruction.marks().is_none() => body.instructions.insert(other, instruction),
        2..=4 => {
            let form = |op: Op| (op.info().results.len(), op.info().inputs.len(), op.info().flow);
            let alike = Op::ALL.iter().copied().filter(|&op| op.is_stored() && form(op) == form(instruction.op));
            body.instructions[at].op = pick(random, alike).filter(|_| instruction.marks().is_none())?;
        }
        _ => {
            let place = index(random, &instruction.operands).filter(|_| instruction.marks().is_none())?;
            let is_input = place >= instruction.result_count.into();
            let kind = body.kind_of(instruction.operands[place]);
            instruction.operands[place] = match kind {
                Some(kind) if is_input && random.rand_range(0..2) == 0 => {
                    Value::from_word(kind, pick(random, NUMBERS)? as u64).into()
                }
                _ => {
                    let fits = |new: &Operand| body.kind_of(*new) == kind && (is_input || new.register().is_some());
                    pick(random, body.instructions.iter().flat_map(|it| it.operands.iter().copied()).filter(fits))?
                }
            };
            body.instructions[at] = instruction;
        }
    }
    Some(())
}
