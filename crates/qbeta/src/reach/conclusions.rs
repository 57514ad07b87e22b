//! What can be told only of the whole program: which objects escape, and which are coroutines.

use rustc_hash::FxHashSet;

use super::Reach;
use super::flow::Node;
use super::walk::Walk;
use crate::program::{AttributeId, DescriptorId, Nature, Repr, Scalar};

impl Walk<'_, '_> {
    pub fn conclude(mut self) -> Reach {
        self.order_modules();
        self.settle_escapes();
        self.find_coroutines();
        self.solve_flow();
        self.find_flags();
        self.reach
    }

    fn order_modules(&mut self) {
        for (parent, usage) in (0..).map(DescriptorId).zip(&mut self.reach.usages) {
            if usage.children.len() > 1 {
                self.checker.order_children(parent, &mut usage.children);
            }
        }
    }

    /// An object that is kept keeps its origins, and a value's holder goes wherever the value does.
    fn settle_escapes(&mut self) {
        let (program, reach) = (&self.checker.program, &mut self.reach);
        for (&(_, declaration), binding) in &reach.bindings {
            reach.usages[binding.index()].is_kept |= self.kept_virtuals.contains(&declaration);
        }
        let classes: Vec<_> =
            (0..reach.usages.len() as u32).rev().map(DescriptorId).filter(|&it| reach[it].is_generated).collect();
        let mut is_growing = true;
        while std::mem::take(&mut is_growing) {
            for &class in &classes {
                let is_kept = reach[class].is_kept || program.is_inline(class) || reach.leak(program, class).is_some();
                reach.usages[class.index()].is_kept = is_kept;
                for level in program.chain(class) {
                    let origin = program[level].enclosing.filter(|_| is_kept && reach[level].stores_origin);
                    if let Some(origin) = origin.filter(|&origin| reach[origin].leak.is_none()) {
                        reach.usages[origin.index()].leak = Some(program[class].span);
                        is_growing = true;
                    }
                    let held = |&item: &AttributeId| {
                        if let Repr::Value(value) = program[item].repr { reach.leak(program, value) } else { None }
                    };
                    if let (None, Some(leak)) = (reach[level].leak, program[level].attributes.iter().find_map(held)) {
                        reach.usages[level.index()].leak = Some(leak);
                        is_growing = true;
                    }
                }
            }
        }
    }

    fn find_coroutines(&mut self) {
        if self.suspended.is_empty() && self.resumed.is_empty() {
            return;
        }
        let (program, object) = (&self.checker.program, self.checker.object());
        for class in (0..self.reach.usages.len() as u32).map(DescriptorId) {
            let usage = &mut self.reach.usages[class.index()];
            if usage.is_generated && usage.is_kept && program[class].nature == Nature::Object {
                let is_among = |all: &FxHashSet<_>| program.chain(class).any(|level| all.contains(&level));
                // One that is called must know whether it is running.
                usage.is_coroutine =
                    is_among(&self.suspended) || self.suspended.contains(&object) || is_among(&self.resumed);
                usage.is_resumable = usage.is_coroutine || self.resumed.contains(&object);
                let (is_resumable, top) = (usage.is_resumable, program.top(class));
                self.reach.usages[top.index()].has_resumable |= is_resumable;
            }
        }
    }

    fn solve_flow(&mut self) {
        let (program, reach) = (&self.checker.program, &mut self.reach);
        for (&(_, declaration), &binding) in &reach.bindings {
            reach.flow.connect_binding(program, declaration, binding);
        }
        for (item, _) in (0..).zip(&program.attributes).filter(|(_, item)| item.starts_empty) {
            reach.flow.connect(Node::Instances(self.checker.string_if_used()), Node::Item(AttributeId(item)));
        }
        reach.flow.solve(program);
    }

    fn find_flags(&mut self) {
        let (program, reach) = (&self.checker.program, &mut self.reach);
        if !reach.forks {
            return reach.synchronising.clear();
        }
        let is_flag = |item: &&AttributeId| {
            program[**item].declared_type.is_some_and(|it| program[it].nature == Nature::Scalar(Scalar::Boolean))
        };
        reach.synchronising.extend(reach.assigned.iter().filter(is_flag));
    }
}
