//! What the analyses make of a program: `show layout`, and the allocations that remain.

use std::path::Path;

use rootstock_machine::{Op, Verified, link};
use rootstock_qbeta::modules::{Modules, NoFiles};
use rootstock_source::Source;

fn modules(name: &str, text: &str) -> Modules<'static> {
    Modules::open(Path::new(name), Source::new(name, text), &NoFiles)
}

fn layout(text: &str) -> String {
    rootstock_qbeta::layout(modules("one.qbeta", text)).output.unwrap()
}

fn compiled(text: &str) -> Verified {
    link([rootstock_qbeta::compile(modules("one.qbeta", text)).output.unwrap()]).unwrap()
}

#[test]
fn the_manual_shows_the_layout_of_its_example() {
    let example = include_str!("../../../examples/qbeta/layout.qbeta");
    let listing = rootstock_qbeta::layout(modules("examples/qbeta/layout.qbeta", example)).output.unwrap();
    assert!(include_str!("../../../docs/qbeta-layout.md").contains(&listing), "{listing}");
}

#[test]
fn control_patterns_values_and_local_objects_allocate_nothing() {
    let module = compiled(
        "one: obj
   Point(x: var integer): Value
      + other: var Point(0) -> sum: var Point(0):
         sum := Point(x + other.x)
   Range(last: var integer):
      each(test:< Condition):
         for (1):to(last):repeat
            if (test) :then
               inner(each)
   find(n: var integer) -> p: var Point(0):
      numbers: obj Range(n)
      numbers.each(n > 2)
         switch(p.x)
            case((3, 4)) {leave(find)}
         p := p + Point(1)
   put(find(_get).x)",
    );
    for op in [Op::New, Op::NewArray, Op::NewLocal, Op::CallMarked] {
        assert!(!module.uses(op), "{op:?}");
    }
}

#[test]
fn only_an_object_that_another_function_suspends_gets_a_stack() {
    let generator = "one: obj\n   co: obj\n      pause(n: var integer):\n         co.suspend\n         BODY\n      pause(_get)\n   co.call";
    assert!(!compiled(&generator.replace("BODY", "put(n)")).uses(Op::Coroutine));
    assert!(!compiled(&generator.replace("BODY", "pause(n)")).uses(Op::Coroutine));
    assert!(compiled(&generator.replace("co.call", "co.pause(1)").replace("BODY", "pause(n)")).uses(Op::Coroutine));
    assert!(layout(&generator.replace("BODY", "put(n)")).contains("isCoroutine"));
}

#[test]
fn a_closure_takes_its_origin_to_the_heap() {
    let listing = layout(
        "one: obj
   kept: ref Object
   make(n: var integer):
      Reader:
         put(n)
      kept := Reader
   make(1)",
    );
    assert!(listing.contains("on the heap: it is the origin of an object that is kept (one.qbeta:6:7)"), "{listing}");
}

#[test]
fn the_deepest_nesting_compiles() {
    let loops: String = (1..990).map(|depth| format!("{}for (1):to(1):repeat\n", "  ".repeat(depth))).collect();
    let text = format!("one: obj\n{loops}{}put(inx)", "  ".repeat(990));
    let thread = std::thread::Builder::new().stack_size(64 << 20).spawn(move || compiled(&text).uses(Op::New));
    assert!(!thread.unwrap().join().unwrap());
}
