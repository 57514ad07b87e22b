use crate::Kind::{I32, I64};
use crate::{Builder, FunctionId, Module, Op, Register, Signature, Symbol, operands, verify};

const SELF: FunctionId = FunctionId(0);
const X: Register = Register(0);

/// The error in a function from i32 to i32 with this code.
fn refusal(write: impl FnOnce(&mut Builder)) -> String {
    let signature = Signature::new([I32], [I32]);
    let mut module = Module::default();
    let function = module.declare(Symbol::private("f"), signature.clone());
    let mut code = Builder::new(signature);
    write(&mut code);
    module.define(function, &code.finish());
    verify(module).unwrap_err().remove(0).message
}

#[test]
fn operands_must_fit_the_table() {
    let one = |op, results: &[Register], inputs: &[_]| refusal(|code| code.emit(op, results, inputs));
    assert_eq!(one(Op::Add, &[X], &operands![X, 1_i64]), "`ADD` mixes i32 and i64");
    assert_eq!(one(Op::Add, &[X], &operands![X]), "this instruction has the wrong number of operands");
    assert_eq!(one(Op::Set, &[X], &operands![Register(1)]), "an operand names no register and no value");
    assert_eq!(one(Op::Jump, &[], &operands![0]), "operand 1 of `JUMP` must be a rel_addr, not a value of kind i32");
    assert_eq!(one(Op::Call, &[], &operands![0]), "operand 1 of `CALL` must be code, not a value of kind i32");
    assert_eq!(one(Op::Call, &[X], &operands![SELF, 1.0]), "the callee takes (i32), not (f64)");
    assert_eq!(one(Op::Return, &[], &[]), "the function returns (i32), not ()");
    assert_eq!(one(Op::ContextGet, &[X], &operands![0]), "`CONTEXT_GET` is internal to the machine");
}

#[test]
fn control_stays_in_the_code() {
    assert_eq!(refusal(|_| {}), "the code runs off its end");
    assert_eq!(refusal(|code| code.emit(Op::Set, &[X], &operands![1])), "the code runs off its end");
    let unplaced = refusal(|code| {
        let label = code.label();
        code.emit(Op::Jump, &[], &operands![label]);
    });
    assert_eq!(unplaced, "this rel_addr does not mark exactly one instruction");
}

#[test]
fn a_register_is_set_on_every_path_to_a_read() {
    let message = refusal(|code| {
        let (wide, skip) = (code.register(I64), code.label());
        code.emit(Op::JumpEq, &[], &operands![X, 0, skip]);
        code.emit(Op::Extend, &[wide], &operands![X]);
        code.place(skip);
        code.emit(Op::Wrap, &[X], &operands![wide]);
        code.emit(Op::Return, &[], &operands![X]);
    });
    assert_eq!(message, "register `$r1` may be read before it is set");
}
