//! From a module to the status of its run.

use rootstock::machine::Verified;
use rootstock::{Caller, Config, Machine, Stop};

use crate::failure::{Failure, Status};

/// Runs a module in a new machine, to which `equip` may first give host functions.
pub fn launch(module: &Verified, config: Config, equip: impl FnOnce(&mut Machine)) -> Result<Status, Failure> {
    let refuse = |error: Box<_>| Failure::at(&module.sources, *error);
    let mut machine = Machine::new(config).map_err(refuse)?;
    equip(&mut machine);
    let loaded = machine.load(module).map_err(refuse)?;
    outcome(machine.run(&loaded), &machine)
}

pub fn outcome(ending: Result<i32, Stop>, machine: &impl Caller) -> Result<Status, Failure> {
    match ending {
        Ok(status) | Err(Stop::Exit(status)) => Ok(Status(status as u8)),
        Err(Stop::Trap(trap)) => Err(Failure::Trapped(trap, machine.sources())),
    }
}
