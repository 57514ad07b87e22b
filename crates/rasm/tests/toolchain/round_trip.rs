use rootstock_machine::{
    Builder, Data, Definition, Kind, Linkage, Module, Op, Signature, Symbol, Value, Verified, combine, link, operands,
};
use rootstock_rasm::disassemble;

use crate::assemble;

/// The module that a module's text gives, which must itself give the same text.
fn reassembled(module: &Verified) -> Verified {
    let text = disassemble(module);
    let again = combine([assemble("again", text.clone())]).unwrap();
    assert_eq!(disassemble(&again), text);
    again
}

#[test]
fn every_item_survives() {
    let module = combine([assemble("a", include_str!("../samples/version1.rasm"))]).unwrap();
    assert_eq!(reassembled(&module).max_memory, Some(1 << 20));
}

#[test]
fn a_linked_module_links_again() {
    let linked = link([assemble("a", include_str!("../samples/listing.rasm"))]).unwrap();
    let again = link([assemble("again", disassemble(&linked))]).unwrap();
    let shared = again.functions.iter().find(|function| matches!(function.definition, Definition::Shared { .. }));
    assert!(shared.unwrap().symbol.name.starts_with("boxed["));
}

#[test]
fn any_name_and_any_number_survive() {
    let names =
        ["", "main", "main", "nil", "own", "size", "code", "DATA", "FILE", "a b", "`\\\n\"é", "x~1", "x", "x", "9"];
    let floats = [-0.0, 1e300, 5e-324, f64::NEG_INFINITY, f64::INFINITY, f64::from_bits(0xfff8_0000_0000_0123)];
    let mut module = Module::default();
    for name in names {
        let function = module.declare(Symbol::private(name), Signature::default());
        let variable = module.add_variable(Symbol::private(name), Kind::F64);
        let mut data = Data::new(Symbol::private(name), 2, (0..=255).collect());
        (data.size, data.relocations) = (1000, vec![(900, Value::Code(function)), (3, Value::Code(function))]);
        let (data, text) = (module.add_data(data), module.add_text(name));
        let mut code = Builder::new(Signature::default());
        for float in floats {
            let register = code.compute(Op::Set, Kind::F64, &operands![float]);
            code.name(register, name);
            code.emit(Op::Put, &[], &operands![variable, register]);
        }
        code.emit(Op::Call, &[], &operands![function]);
        code.emit(Op::Trap, &[], &operands![text, data, i32::MIN, i64::MIN, -1, -1_i64]);
        module.define(function, &code.finish());
    }
    module.functions[1].symbol.linkage = Linkage::Export;
    let module = combine([module]).unwrap();
    let again = reassembled(&module);
    assert_eq!((&again.functions[1].symbol, again.entry), (&module.functions[1].symbol, None));
    assert_eq!((&again.variables, again.data[0].size), (&module.variables, 1000));
    assert_eq!(again.data[0].bytes[7..], module.data[0].bytes[7..]);
    // Equal texts have become one, so only the code before the first repeat has the same indices.
    assert_eq!(again.functions[..2], module.functions[..2]);
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    let text = include_str!("../samples/version1.rasm");
    let of = |text: String| disassemble(&combine([assemble("a", text)]).unwrap());
    assert_eq!(of(format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"))), of(text.to_owned()));
}
