//! Every instruction that computes or touches memory gives the same on both engines, with its
//! operands in registers and as constants.

use rootstock::machine::semantics::{Access, evaluate};
use rootstock::machine::{
    Builder, Effect, Flow, FunctionId, Kind, Module, Op, Operand, Signature, Slot, Symbol, Value, operands, verify,
};
use rootstock::{Config, Engine, Loaded, Machine};

const NUMBERS: [Kind; 3] = [Kind::I32, Kind::I64, Kind::F64];
const MEMORY_SIZE: i32 = 1 << 16;

fn samples(kind: Kind) -> Vec<Value> {
    match kind {
        Kind::I64 => [0, 1, -1, 7, -200, 65, 1 << 32, i64::MIN, i64::MAX].map(Value::I64).into(),
        Kind::F64 => {
            [0.0, -0.0, 2.5, -3.5, 3e9, -1e30, f64::INFINITY, f64::NAN].map(|x| Value::F64(x.to_bits())).into()
        }
        _ => [0, 1, -1, 7, -200, 33, 1 << 16, i32::MIN, i32::MAX].map(Value::I32).into(),
    }
}

/// A module in which function `i` is what `write` makes of item `i`, in each kind of machine.
fn machines<T>(items: &[T], write: impl Fn(&T) -> Builder) -> Vec<(Machine, Loaded)> {
    let mut module = Module::default();
    for item in items {
        let body = write(item).finish();
        let function = module.declare(Symbol::private("f"), body.signature.clone());
        module.define(function, &body);
    }
    let module = verify(module).unwrap();
    let start = |(engine, bounds_checks)| {
        let config = Config { engine, bounds_checks, memory_size: Some(MEMORY_SIZE as u64), ..Config::default() };
        let mut machine = Machine::new(config).unwrap();
        let loaded = machine.load(&module).unwrap();
        (machine, loaded)
    };
    [(Engine::Interpreter, false), (Engine::Native, false), (Engine::Native, true)].map(start).into()
}

fn call((machine, loaded): &mut (Machine, Loaded), index: usize, arguments: &[Value]) -> Result<Value, String> {
    let function = loaded.function(FunctionId(index as u32)).unwrap();
    machine.call(function, arguments).map(|results| canonical(results[0])).map_err(|stop| stop.to_string())
}

/// Which NaN an operation gives is up to the processor.
fn canonical(value: Value) -> Value {
    match value {
        Value::F64(bits) if f64::from_bits(bits).is_nan() => Value::F64(f64::NAN.to_bits()),
        other => other,
    }
}

#[test]
fn computing_follows_the_definitions() {
    for &op in Op::ALL {
        let info = op.comparison().unwrap_or(op).info();
        if info.effect == Effect::Stateful || info.flow != Flow::Next || !op.is_stored() {
            continue;
        }
        if matches!(op, Op::Set | Op::Select) {
            continue;
        }
        let slots = || info.results.iter().chain(info.inputs);
        for kind in NUMBERS.into_iter().filter(|&kind| slots().all(|slot| !slot.is_generic() || slot.admits(kind))) {
            let kind_of = |slot: &Slot| {
                if slot.is_generic() { kind } else { *NUMBERS.iter().find(|&&k| slot.admits(k)).unwrap() }
            };
            let signature =
                Signature::new(info.inputs.iter().map(kind_of).collect::<Vec<_>>(), [kind_of(&info.results[0])]);
            check_computation(op, kind, &signature);
        }
    }
}

fn check_computation(op: Op, kind: Kind, signature: &Signature) {
    let (first, last) = (signature.parameters[0], signature.parameters.len() - 1);
    let constants: Vec<Option<Value>> =
        samples(signature.parameters[last]).into_iter().map(Some).chain([None]).collect();
    let mut machines = machines(&constants, |constant| {
        let mut code = Builder::new(signature.clone());
        let mut inputs: Vec<Operand> = (0..=last).map(|index| code.parameter(index).into()).collect();
        inputs[last] = constant.map_or(inputs[last], Operand::from);
        if op.comparison().is_some() {
            let taken = code.label();
            code.emit(op, &[], &[inputs[0], inputs[1], taken.into()]);
            code.emit(Op::Return, &[], &operands![0]);
            code.place(taken);
            code.emit(Op::Return, &[], &operands![1]);
        } else {
            let result = code.compute(op, signature.results[0], &inputs);
            code.emit(Op::Return, &[], &operands![result]);
        }
        code
    });
    for (index, b) in samples(signature.parameters[last]).into_iter().enumerate() {
        for a in if last == 0 { vec![b] } else { samples(first) } {
            let word = evaluate(op.comparison().unwrap_or(op), kind, a.word().unwrap(), b.word().unwrap());
            let wanted = word.ok().map(|word| canonical(Value::from_word(signature.results[0], word)));
            for (machine, function) in (0..2).flat_map(|machine| [(machine, index), (machine, constants.len() - 1)]) {
                let found = call(&mut machines[machine], function, &[a, b][..=last]).ok();
                assert_eq!(found, wanted, "{op:?} {a:?} {b:?}, function {function} on machine {machine}");
            }
        }
    }
}

#[test]
fn accesses_wrap_and_trap_at_the_same_byte() {
    let accesses = Op::ALL.iter().flat_map(|&op| [(op, Kind::I32), (op, Kind::I64)]);
    let offsets = [None, Some(0), Some(8), Some(-8), Some(3), Some(i32::MIN)];
    let cases: Vec<_> = accesses
        .filter(|&(op, kind)| Access::of(op, kind).is_some())
        .flat_map(|access| offsets.map(|at| (access, at)))
        .collect();
    let mut machines = machines(&cases, |&((op, kind), offset)| {
        let mut code = Builder::new(Signature::new([Kind::I32, Kind::I32], [kind]));
        let (base, offset) = (code.parameter(0), offset.map_or(code.parameter(1).into(), Operand::from));
        let pattern = Value::from_word(kind, 0x8899_aabb_ccdd_eeff);
        let (result, info) = (code.register(kind), op.info());
        let inputs = operands![base, offset, pattern, Value::from_word(kind, 7)];
        code.emit(Op::Store, &[], &operands![8, 0, pattern]);
        code.emit(Op::Set, &[result], &operands![pattern]);
        code.emit(op, &[result][..info.results.len()], &inputs[..info.inputs.len()]);
        let stored = code.compute(Op::Load, kind, &operands![4, 0]);
        code.emit(Op::Sub, &[result], &operands![result, stored]);
        code.emit(Op::Return, &[], &operands![result]);
        code
    });
    let bases = [-4, -3, 0, 5, 8, 12, MEMORY_SIZE - 9, MEMORY_SIZE - 2, MEMORY_SIZE + 4, i32::MAX, i32::MIN + 4];
    let mut traps = 0;
    for (index, case) in cases.iter().enumerate() {
        for base in bases {
            let outcomes: Vec<_> =
                machines.iter_mut().map(|machine| call(machine, index, &[Value::I32(base), Value::I32(1)])).collect();
            assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]), "{case:?} at {base}: {outcomes:?}");
            traps += usize::from(outcomes[0].is_err());
        }
    }
    assert!(0 < traps && traps < cases.len() * bases.len());
}
