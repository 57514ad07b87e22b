//! The first few programs of each family. `random-programs` makes a long run.

use rootstock_random::{Ending, Program};

const ROUNDS: u64 = 15;

#[test]
fn every_way_of_running_a_program_gives_the_same() {
    for family in 0..Program::FAMILIES {
        let programs = (0..ROUNDS).map(|round| Program::new(round * Program::FAMILIES + family));
        let ending = |program: Program| program.check().unwrap_or_else(|fault| panic!("{}: {fault}", program.name));
        let finished = programs.map(ending).filter(|&ending| ending == Ending::Finished).count();
        assert!(finished as u64 > ROUNDS / 5, "of family {family}, only {finished} programs ran to their end");
    }
}
