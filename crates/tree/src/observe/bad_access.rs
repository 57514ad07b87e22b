//! Saying why the sanitizer has refused an access.

use std::sync::Arc;

use rootstock_runtime::{Caller, HostFunction, Stop, View};

use crate::lower::sanitize::{BAD_ACCESS, FREE, GAP, NIL_BYTES, Use};
use crate::lower::{CELL, Shadow};
use crate::program::Program;
use crate::syntax::{Form, NodeId};

const STEP: usize = CELL as usize;

/// An address that is further than this from the stack and from every block is just wild.
const NEAR_BYTES: u32 = 1 << 20;

/// Defines the host function that a module with this [`Shadow`] imports.
pub fn explain_bad_accesses(machine: &mut dyn Caller, program: Arc<Program>, shadow: Shadow) {
    let explain = move |caller: &mut dyn Caller, (use_, base, cell): (i32, i32, i32)| -> Result<(), Stop> {
        let map = Map { program: &program, memory: caller.memory().view(), end: shadow.start };
        let access = match use_ {
            _ if use_ == Use::Read as i32 => "read",
            _ if use_ == Use::Write as i32 => "write",
            _ => "use of a string",
        };
        Err(Stop::error(map.explain(access, base as u32, (cell as u32).rotate_left(2))))
    };
    machine.define(BAD_ACCESS, HostFunction::typed(explain));
}

/// The blocks and the stack, as the shadow shows them.
struct Map<'a> {
    program: &'a Program,
    memory: View<'a>,
    /// The size of the program's own memory.
    end: u32,
}

impl Map<'_> {
    fn explain(&self, access: &str, base: u32, address: u32) -> String {
        let shown = address as i32;
        if base == 0 || (shown.unsigned_abs() < NIL_BYTES) {
            return format!("{access} through nil, or a small number that is no address\nthe address is {shown}");
        }
        if !address.is_multiple_of(CELL as u32) {
            return format!("misaligned {access}\naddress {shown} is no multiple of 4: is an index not scaled by 4?");
        }
        let sp = self.run_start(self.end - CELL as u32);
        if self.is_open(address) {
            let place = match self.run_start(address) {
                _ if address >= sp => format!("on the stack, at `sp` + {}", address - sp),
                start => format!("at offset {} of {}", address - start, self.describe(start)),
            };
            return format!("{access} of a cell that was never written\nit is {place}");
        }
        if address < sp
            && sp - address < NEAR_BYTES
            && self.next_open(address) == Some(sp)
            && !self.follows_block(address)
        {
            return format!("{access} below `sp`\nit is at `sp` - {}: is the frame too small, or gone?", sp - address);
        }
        if (self.end..self.end.saturating_add(NEAR_BYTES)).contains(&address) {
            return format!("{access} above the start of the stack\nit is at `sp` + {}", address - sp);
        }
        // The block that the address was computed from, or else the nearest.
        let next = self.next_open(address).filter(|&next| next < sp);
        let by_base = Some(base & !3).filter(|&base| base < sp && self.is_open(base));
        let near =
            by_base.or(next.filter(|&next| next - address < GAP as u32)).or(self.previous_open(address)).or(next);
        match near.filter(|&near| near < sp).map(|near| self.run_start(near)) {
            Some(start) => {
                let offset = address.wrapping_sub(start) as i32;
                format!("{access} outside a block\nit is at offset {offset} of {}", self.describe(start))
            }
            None => format!("{access} outside every block and the stack\nthe address is {shown}"),
        }
    }

    fn is_open(&self, address: u32) -> bool {
        address < self.end && self.memory.load(self.end + address / CELL as u32, 1) != Some(FREE.into())
    }

    fn next_open(&self, address: u32) -> Option<u32> {
        (address..address.saturating_add(NEAR_BYTES)).step_by(STEP).find(|&next| self.is_open(next))
    }

    fn previous_open(&self, address: u32) -> Option<u32> {
        (address.saturating_sub(NEAR_BYTES)..address).step_by(STEP).rfind(|&previous| self.is_open(previous))
    }

    /// Whether a block ends nearer below an address than the next open cell is above it.
    fn follows_block(&self, address: u32) -> bool {
        let (previous, next) = (self.previous_open(address), self.next_open(address));
        previous.zip(next).is_some_and(|(previous, next)| address - previous < next - address)
    }

    /// The first of the open cells that run up to an address.
    fn run_start(&self, address: u32) -> u32 {
        (0..address).step_by(STEP).rfind(|&below| !self.is_open(below)).map_or(0, |closed| closed + CELL as u32)
    }

    fn describe(&self, start: u32) -> String {
        let ast = &self.program.ast;
        let bytes = (start..self.end).step_by(STEP).take_while(|&cell| self.is_open(cell)).count() * STEP;
        let site = self.memory.load(start.wrapping_sub(CELL as u32), CELL as u32).map(|node| node as NodeId);
        let origin = site.filter(|&node| node < ast.len()).and_then(|node| {
            let how = if let Form::Literal(_) = ast.form(node) { "the literal" } else { "allocated" };
            Some(format!(", {how} at {}", ast.sources().place(ast.span(node))?))
        });
        format!("a block of {bytes} bytes{}", origin.unwrap_or_default())
    }
}
