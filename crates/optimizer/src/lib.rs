//! Passes from RVM code to faster RVM code, run before a body is compiled.
//!
//! The back end only selects instructions and allocates registers. Every instruction that can trap
//! or call keeps its source and its chain of inlined calls, and no pass changes how many steps a
//! run takes where that can be seen.

mod arrange;
mod branches;
mod divide;
mod effects;
mod floors;
mod frequency;
mod graph;
mod guard;
mod inline;
mod library;
mod loops;
mod outline;
mod peel;
mod polls;
mod simplify;
mod spill;

use rootstock_machine::{Body, FunctionId};

use crate::effects::Surroundings;
use crate::frequency::Weighted;
use crate::graph::Graph;
pub use crate::library::Library;
use crate::simplify::simplify;

/// A whole function, optimised.
pub fn function(library: &Library, function: FunctionId) -> Body {
    let (around, original) = (&Surroundings::new(library), || Weighted::of(library, function));
    finish(around, floors::check_floor_once(around, begin(around, original()), original))
}

/// The loop of a function whose head is the block `head`, optimised, as a function of its own.
///
/// That takes the host address of the activation's registers, a word each, and updates them there.
/// It gives the number of the block in which the activation goes on.
pub fn hot_loop(library: &Library, function: FunctionId, head: usize) -> Body {
    let around = &Surroundings::new(library);
    finish(around, begin(around, outline::outline(&Weighted::of(library, function), head)))
}

fn begin(around: &Surroundings, code: Weighted) -> Graph {
    let mut graph = branches::thread(Graph::new(&spill::spill(inline::inline(around.library, code))));
    branches::split_conditions(&mut graph);
    divide::find_remainders(&mut graph);
    simplify(around, &mut graph);
    graph
}

fn finish(around: &Surroundings, mut graph: Graph) -> Body {
    branches::make_tables(&mut graph);
    divide::reduce_strength(&mut graph);
    simplify(around, &mut graph);
    branches::select(&mut graph);
    if graph.has_cycle() {
        graph = loops::promote(around, graph);
        branches::select(&mut graph);
        loops::hoist(around, &mut graph);
        graph = loops::rotate(loops::speed_up_counted(around, graph));
        simplify(around, &mut graph);
        loops::hoist(around, &mut graph);
        graph = loops::separate_detours(around, graph);
    }
    if around.library.only_polls {
        polls::add_polls(&mut graph);
    }
    arrange::arrange(&mut graph);
    graph.into_list().body
}
