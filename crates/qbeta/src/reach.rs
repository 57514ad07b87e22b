//! What the program reaches, and what that tells of each descriptor.
//!
//! A walk from the root module checks library code as it meets it. A virtual's binding is reached once both the virtual
//! is invoked and a descriptor with that binding is generated.

use rootstock_source::Span;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::check::Checker;
use crate::flow::{Flow, Node};
use crate::program::{
    AttributeId, Call, DescriptorId, Expr, ExprKind, Form, Nature, Outcome, Primitive, Program, Repr, Scalar, Target,
};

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
    /// Whether an instance may be suspended, and so starts on a stack of its own.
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
        let root = checker.root;
        let mut walk = Walk {
            checker,
            reach: Reach::default(),
            pending: Vec::new(),
            kept_virtuals: FxHashSet::default(),
            suspended: FxHashSet::default(),
            resumed: FxHashSet::default(),
            forks: false,
            virtual_arrays: Vec::new(),
        };
        walk.include(root);
        walk.run();
        walk.order_modules();
        walk.settle_escapes();
        walk.find_coroutines();
        walk.solve_flow();
        walk.find_flags();
        walk.reach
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

/// Where an expression stands.
#[derive(Clone, Copy, Debug)]
struct Site {
    level: DescriptorId,
    is_header: bool,
}

struct Walk<'a, 'f> {
    checker: &'a mut Checker<'f>,
    reach: Reach,
    /// Descriptors that are generated, and have not been looked at.
    pending: Vec<DescriptorId>,
    kept_virtuals: FxHashSet<AttributeId>,
    /// The declared descriptors of the objects that are suspended, and of those that are called.
    suspended: FxHashSet<DescriptorId>,
    resumed: FxHashSet<DescriptorId>,
    forks: bool,
    /// Where an array of a virtual is made: the array that it is unless some binding differs, the virtual, and its holder.
    virtual_arrays: Vec<(Site, DescriptorId, AttributeId, Expr)>,
}

impl Walk<'_, '_> {
    fn usage(&mut self, descriptor: DescriptorId) -> &mut Usage {
        if self.reach.usages.len() <= descriptor.index() {
            self.reach.usages.resize_with(self.checker.program.descriptors.len(), Usage::default);
        }
        &mut self.reach.usages[descriptor.index()]
    }

    fn run(&mut self) {
        let mut seen = 0;
        loop {
            while let Some(class) = self.pending.pop() {
                self.instantiate(class);
            }
            self.settle_arrays();
            let (members, count) = self.checker.members_from(seen);
            if std::mem::replace(&mut seen, count) == count && self.pending.is_empty() {
                break;
            }
            for module in members {
                // A built-in module prints nothing, so it is generated only if its data is used.
                if !self.checker.program[module].is_built_in {
                    self.include(module);
                }
            }
        }
        self.usage(DescriptorId(self.checker.program.descriptors.len() as u32 - 1));
    }

    /// An array of a virtual that is bound to a value pattern holds those values, so making it needs the holder.
    fn settle_arrays(&mut self) {
        for (site, usual, element, holder) in self.virtual_arrays.clone() {
            let classes = self.usage(self.checker.program[element].owner).instances.clone();
            let known = self.reach.arrays.entry(element).or_default().len();
            for &class in &classes[known..] {
                let array = self.checker.array_of(class, element).unwrap_or(usual);
                self.generate(array);
                self.reach.flow.connect(Node::Instances(Some(array)), Node::Arrays(element));
                self.reach.arrays.entry(element).or_default().push((class, array));
            }
            if self.reach.arrays[&element].iter().any(|&(_, array)| array != usual) {
                self.visit(&holder, site);
            }
        }
    }

    /// Has the modules around a static descriptor generated.
    fn include(&mut self, descriptor: DescriptorId) {
        let mut next = Some(descriptor);
        while let Some(level) = next.filter(|&level| !std::mem::replace(&mut self.usage(level).is_included, true)) {
            next = self.checker.program[level].enclosing;
            if self.checker.program[level].form == Form::Module {
                self.generate(level);
                let leads_to_main = self.checker.program.nest(self.checker.main).any(|outer| outer == level);
                if let Some(parent) = next.filter(|_| !leads_to_main) {
                    self.usage(parent).children.push(level);
                }
            }
        }
    }

    fn order_modules(&mut self) {
        for (parent, usage) in (0..).map(DescriptorId).zip(&mut self.reach.usages) {
            if usage.children.len() > 1 {
                self.checker.order_children(parent, &mut usage.children);
            }
        }
    }

    fn generate(&mut self, class: DescriptorId) {
        if !std::mem::replace(&mut self.usage(class).is_generated, true) {
            self.pending.push(class);
        }
    }

    fn instantiate(&mut self, class: DescriptorId) {
        self.checker.shape(class);
        if let Form::Part(item) = self.checker.program[class].form {
            // It stores itself in its holder.
            self.usage(class).is_kept = true;
            self.reach.flow.connect(Node::Instances(Some(class)), Node::Item(item));
            self.needs_origin(class);
        }
        let mut next = Some(class);
        while let Some(level) = next {
            self.visit_level(level);
            if self.checker.program[level].code.as_ref().is_some_and(|code| code.forward.is_some()) {
                return;
            }
            self.usage(level).instances.push(class);
            for declaration in self.usage(level).invoked.clone() {
                self.bind(class, declaration);
            }
            next = self.checker.program[level].parent;
        }
    }

    fn invoke(&mut self, declaration: AttributeId) {
        let owner = self.usage(self.checker.program[declaration].owner);
        if !owner.invoked.contains(&declaration) {
            owner.invoked.push(declaration);
            for class in owner.instances.clone() {
                self.bind(class, declaration);
            }
        }
    }

    fn bind(&mut self, class: DescriptorId, declaration: AttributeId) {
        let binding = self.checker.binding(class, declaration);
        if let Some(level) = self.checker.program[binding].enclosing {
            self.reach.bindings.insert((level, declaration), binding);
        }
        self.generate(binding);
    }

    fn visit_level(&mut self, level: DescriptorId) {
        if std::mem::replace(&mut self.usage(level).is_reached, true) {
            return;
        }
        let code = self.checker.code(level);
        if self.checker.program[level].attributes.iter().any(|&item| self.checker.program[item].starts_empty) {
            self.strings();
        }
        let (header, body) = (Site { level, is_header: true }, Site { level, is_header: false });
        if let Some(origin) = &code.parent_origin {
            match (code.forward, self.checker.program[level].parent) {
                (Some(forward), _) => {
                    self.kept_virtuals.insert(forward);
                    self.origin(origin, Target::Virtual(forward), header);
                    self.invoke(forward);
                }
                (None, parent) => {
                    parent.into_iter().for_each(|parent| self.origin(origin, Target::Pattern(parent), header))
                }
            }
        }
        for (formal, argument) in &code.arguments {
            self.value(argument, header);
            self.flows(argument, Node::Item(*formal));
        }
        for initialiser in &code.initialisers {
            match &initialiser.kind {
                ExprKind::Assign(pair) => {
                    pair.iter().for_each(|side| self.value(side, body));
                    self.assignment(pair);
                }
                _ => self.value(initialiser, body),
            }
        }
        code.statements.iter().for_each(|statement| self.value(statement, body));
    }

    /// An expression whose value may be stored.
    fn value(&mut self, expr: &Expr, site: Site) {
        if let (&ExprKind::This(level), Repr::Reference) = (&expr.kind, expr.repr) {
            self.usage(level).leak.get_or_insert(expr.span);
        }
        self.visit(expr, site);
    }

    fn visit(&mut self, expr: &Expr, site: Site) {
        self.usage(site.level).size += 1;
        if let Repr::Value(value) = expr.repr {
            self.checker.shape(value);
        }
        match &expr.kind {
            &ExprKind::This(level) => self.this(level, site),
            ExprKind::Text(_) => self.strings(),
            ExprKind::Field(holder, item) => {
                self.checker.shape(self.checker.program[*item].owner);
                return self.visit(holder, site);
            }
            ExprKind::Element(class, pair) => {
                self.checker.shape(*class);
                return pair.iter().for_each(|operand| self.visit(operand, site));
            }
            ExprKind::List(class, elements) => {
                self.generate(*class);
                elements.iter().for_each(|element| self.flows(element, Node::Elements));
            }
            ExprKind::Call(call) => self.call(call, site),
            &ExprKind::Primitive(Primitive::NewArrayOf(usual, element), ref operands) => {
                self.virtual_arrays.push((site, usual, element, operands[1].clone()));
                self.generate(usual);
                self.reach.flow.connect(Node::Instances(Some(usual)), Node::Arrays(element));
                return self.value(&operands[0], site);
            }
            &ExprKind::Primitive(primitive, ref operands) => self.primitive(primitive, operands, site),
            ExprKind::Assign(pair) => {
                self.change(&pair[0]);
                self.assignment(pair);
            }
            &ExprKind::Inner(level) => self.this(level, site),
            &ExprKind::Leave(level) => {
                self.usage(level).is_left = true;
                self.this(level, site);
            }
            &ExprKind::Restart(level) => {
                self.usage(level).is_restarted = true;
                self.this(level, site);
            }
            _ => {}
        }
        expr.operands().iter().for_each(|operand| self.value(operand, site));
    }

    fn flows(&mut self, value: &Expr, target: Node) {
        if let Some(source) = Node::of(value, &self.checker.program, self.checker.string_if_used()) {
            self.reach.flow.connect(source, target);
        }
    }

    fn assignment(&mut self, [place, value]: &[Expr; 2]) {
        self.flows(value, if let ExprKind::Field(_, item) = place.kind { Node::Item(item) } else { Node::Elements });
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

    fn strings(&mut self) {
        let string = self.checker.string();
        self.generate(string);
    }

    fn change(&mut self, place: &Expr) {
        if let ExprKind::Field(_, item) = place.kind {
            self.reach.assigned.insert(item);
        }
    }

    fn call(&mut self, call: &Call, site: Site) {
        self.origin(&call.origin, call.target, site);
        let is_kept = call.outcome == Outcome::Object;
        match call.target {
            Target::Pattern(pattern) => {
                self.generate(pattern);
                self.usage(pattern).is_kept |= is_kept;
                let formals: Vec<_> = self.checker.program.data_formals(pattern).collect();
                call.arguments
                    .iter()
                    .zip(formals)
                    .for_each(|(argument, formal)| self.flows(argument, Node::Item(formal)));
            }
            Target::Virtual(declaration) => {
                self.kept_virtuals.extend(is_kept.then_some(declaration));
                (0..)
                    .zip(&call.arguments)
                    .for_each(|(at, argument)| self.flows(argument, Node::Argument(declaration, at)));
                self.invoke(declaration);
            }
        }
    }

    fn origin(&mut self, origin: &Expr, target: Target, site: Site) {
        match (&origin.kind, target) {
            (&ExprKind::This(level), Target::Pattern(pattern)) if !self.usage(pattern).uses_origin => {
                self.usage(pattern).waiting.push((site, level));
            }
            _ => {
                if let (Repr::Value(value), false) = (origin.repr, matches!(origin.kind, ExprKind::This(_))) {
                    self.generate(value);
                }
                self.visit(origin, site);
            }
        }
    }

    fn primitive(&mut self, primitive: Primitive, operands: &[Expr], site: Site) {
        match primitive {
            Primitive::NewArray(class) => self.generate(class),
            Primitive::Length(class) => self.checker.shape(class),
            Primitive::AsString(_) | Primitive::FloatText => self.strings(),
            Primitive::IdentityHash => self.reach.hashes = true,
            Primitive::Suspend(class) => {
                self.suspended.insert(class);
                let program = &self.checker.program;
                let local = program.nest(site.level).find(|&level| program[level].enclosing == Some(class));
                local.inspect(|&local| self.usage(local).suspends_enclosing = true);
            }
            Primitive::Resume(class) | Primitive::Attach(class) | Primitive::Fork(class) => {
                self.resumed.insert(class);
                self.forks |= matches!(primitive, Primitive::Fork(_));
            }
            Primitive::PutPiece(_) => self.change(&operands[0]),
            _ if primitive.takes_variable() => {
                self.change(&operands[0]);
                if let ExprKind::Field(_, lock) = operands[0].kind {
                    self.reach.synchronising.insert(lock);
                }
            }
            _ => {}
        }
    }

    /// Notes that the code at `site` reaches the enclosing object of the level `wanted`.
    fn this(&mut self, wanted: DescriptorId, site: Site) {
        let mut uses = vec![(site, wanted)];
        while let Some((Site { mut level, mut is_header }, wanted)) = uses.pop() {
            if self.checker.program[wanted].is_static {
                self.include(wanted);
                continue;
            }
            while let Some(outer) = self.checker.program[level].enclosing.filter(|_| level != wanted) {
                let usage = self.usage(level);
                usage.stores_origin |= !std::mem::take(&mut is_header);
                usage.uses_origin = true;
                uses.append(&mut usage.waiting);
                level = outer;
            }
        }
    }

    fn needs_origin(&mut self, descriptor: DescriptorId) {
        let usage = self.usage(descriptor);
        usage.uses_origin = true;
        for (site, wanted) in std::mem::take(&mut usage.waiting) {
            self.this(wanted, site);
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

    fn find_flags(&mut self) {
        let (program, reach) = (&self.checker.program, &mut self.reach);
        if !self.forks {
            return reach.synchronising.clear();
        }
        let is_flag = |item: &&AttributeId| {
            program[**item].declared_type.is_some_and(|it| program[it].nature == Nature::Scalar(Scalar::Boolean))
        };
        reach.synchronising.extend(reach.assigned.iter().filter(is_flag));
    }

    fn find_coroutines(&mut self) {
        if self.suspended.is_empty() && self.resumed.is_empty() {
            return;
        }
        let (program, object) = (&self.checker.program, self.checker.object());
        for class in (0..self.reach.usages.len() as u32).map(DescriptorId) {
            let usage = &mut self.reach.usages[class.index()];
            if usage.is_generated && usage.is_kept && program[class].nature == Nature::Object {
                let is_among =
                    |all: &FxHashSet<_>| program.chain(class).chain([object]).any(|level| all.contains(&level));
                usage.is_coroutine = is_among(&self.suspended);
                usage.is_resumable = usage.is_coroutine || is_among(&self.resumed);
                let (is_resumable, top) = (usage.is_resumable, program.top(class));
                self.reach.usages[top.index()].has_resumable |= is_resumable;
            }
        }
    }
}
