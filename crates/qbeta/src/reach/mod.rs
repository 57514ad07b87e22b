//! What the program reaches, and what that tells of each descriptor.

mod conclusions;
pub(crate) mod flow;
mod walk;

use rootstock_source::Span;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::check::Checker;
use crate::program::{AttributeId, DescriptorId, Program};
use flow::Flow;
use walk::{Site, Walk};

/// How the program uses one descriptor.
#[derive(Clone, Debug, Default)]
pub(crate) struct Usage {
    /// Whether it is a level of an object that is generated.
    pub is_reached: bool,
    pub is_generated: bool,
    /// The descriptors that are generated and extend it, itself included.
    pub instances: Vec<DescriptorId>,
    /// The number of expressions in its own code.
    pub size: u32,
    /// Whether generating it needs its origin.
    pub uses_origin: bool,
    /// Whether its body needs the origin too, so that the object must remember it.
    pub stores_origin: bool,
    /// Whether an instance is used after its generation has ended.
    pub is_kept: bool,
    /// A place at which an instance gives out a reference to itself, or that generates an object which holds one.
    pub leak: Option<Span>,
    /// Whether its text suspends the object that is its origin.
    pub suspends_enclosing: bool,
    pub is_left: bool,
    pub is_restarted: bool,
    /// Whether an instance may be suspended, or is called by its own type, and so starts as a coroutine.
    pub is_coroutine: bool,
    /// Whether an instance may be suspended or called.
    pub is_resumable: bool,
    /// For a descriptor without a superpattern: whether some that extend it are resumable.
    pub has_resumable: bool,
    /// The child modules that are generated, in order, but for the one that leads to the main module.
    pub children: Vec<DescriptorId>,
    is_included: bool,
    invoked: Vec<AttributeId>,
    /// Uses of `this` as its origin, which count only if it uses its origin.
    waiting: Vec<(Site, DescriptorId)>,
}

#[derive(Debug, Default)]
pub(crate) struct Reach {
    usages: Vec<Usage>,
    /// The binding that a level gives a virtual, where an instance has no later one.
    pub bindings: FxHashMap<(DescriptorId, AttributeId), DescriptorId>,
    /// The data items that change after they get their first value.
    pub assigned: FxHashSet<AttributeId>,
    /// Whether objects need room for a hash of their identity.
    pub hashes: bool,
    /// Whether every coroutine gets a stack, for a debugger to show.
    pub keeps_stacks: bool,
    pub forks: bool,
    pub flow: Flow,
    /// For a virtual that is the type of an array's elements: each class that has it, and the array that it makes.
    pub arrays: FxHashMap<AttributeId, Vec<(DescriptorId, DescriptorId)>>,
    /// The variables through which threads synchronise: locks, and any Boolean in a program that forks.
    pub synchronising: FxHashSet<AttributeId>,
}

impl std::ops::Index<DescriptorId> for Reach {
    type Output = Usage;

    fn index(&self, descriptor: DescriptorId) -> &Usage {
        &self.usages[descriptor.index()]
    }
}

impl Reach {
    pub fn of(checker: &mut Checker<'_>) -> Reach {
        Walk::from_root(checker).conclude()
    }

    /// What the instances of `class` bind a virtual to.
    pub fn binding(&self, program: &Program, class: DescriptorId, declaration: AttributeId) -> Option<DescriptorId> {
        program.chain(class).find_map(|level| self.bindings.get(&(level, declaration)).copied())
    }

    /// Why an instance may be referred to after its generation, whoever generates it.
    pub fn leak(&self, program: &Program, class: DescriptorId) -> Option<Span> {
        program.chain(class).find_map(|level| self[level].leak)
    }
}
