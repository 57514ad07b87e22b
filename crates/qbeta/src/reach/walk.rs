//! A walk from the root module, which checks library code as it meets it.
//!
//! A virtual's binding is reached once both the virtual is invoked and a descriptor with that binding is generated.

use rustc_hash::FxHashSet;

use super::flow::Node;
use super::{Reach, Usage};
use crate::check::Checker;
use crate::program::{AttributeId, Call, DescriptorId, Expr, ExprKind, Form, Outcome, Primitive, Repr, Target};

/// Where an expression stands.
#[derive(Clone, Copy, Debug)]
pub(super) struct Site {
    level: DescriptorId,
    is_header: bool,
}

pub(super) struct Walk<'a, 'f> {
    pub checker: &'a mut Checker<'f>,
    pub reach: Reach,
    /// Descriptors that are generated, and have not been looked at.
    pending: Vec<DescriptorId>,
    pub kept_virtuals: FxHashSet<AttributeId>,
    /// The declared descriptors of the objects that are suspended, and of those that are called.
    pub suspended: FxHashSet<DescriptorId>,
    pub resumed: FxHashSet<DescriptorId>,
    /// Where an array of a virtual is made: the array that it is unless some binding differs, the virtual, and its holder.
    virtual_arrays: Vec<(Site, DescriptorId, AttributeId, Expr)>,
}

impl<'a, 'f> Walk<'a, 'f> {
    pub fn from_root(checker: &'a mut Checker<'f>) -> Walk<'a, 'f> {
        let root = checker.root;
        let mut walk = Walk {
            checker,
            reach: Reach::default(),
            pending: Vec::new(),
            kept_virtuals: FxHashSet::default(),
            suspended: FxHashSet::default(),
            resumed: FxHashSet::default(),
            virtual_arrays: Vec::new(),
        };
        walk.include(root);
        walk.run();
        walk
    }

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
        let statements = code.statements.iter().chain(&code.when_suspended).chain(&code.when_ended);
        statements.for_each(|statement| self.value(statement, body));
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
                self.exit(level, site);
            }
            &ExprKind::Restart(level) => {
                self.usage(level).is_restarted = true;
                self.exit(level, site);
            }
            _ => {}
        }
        expr.operands().iter().for_each(|operand| self.value(operand, site));
    }

    fn exit(&mut self, target: DescriptorId, site: Site) {
        let passed: Vec<_> = self.checker.program.cut_short(site.level, target).collect();
        passed.into_iter().chain([target]).for_each(|level| self.this(level, site));
    }

    fn flows(&mut self, value: &Expr, target: Node) {
        if let Some(source) = Node::of(value, &self.checker.program, self.checker.string_if_used()) {
            self.reach.flow.connect(source, target);
        }
    }

    fn assignment(&mut self, [place, value]: &[Expr; 2]) {
        self.flows(value, if let ExprKind::Field(_, item) = place.kind { Node::Item(item) } else { Node::Elements });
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
            Primitive::Length(class) | Primitive::ThisCore(Some(class)) => self.checker.shape(class),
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
                self.reach.forks |= matches!(primitive, Primitive::Fork(_));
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
}
