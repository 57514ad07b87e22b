//! The code of one descriptor: its header's arguments, its declaration phase and its statements.

use rootstock_source::{Diagnostic, Span};

use super::members::orders_children;
use super::{Checker, Scope, Text, Typed, primitive};
use crate::program::{AttributeId, Code, DescriptorId, Expr, ExprKind, Form, Outcome, Repr, Target};
use crate::syntax::{self, DeclKind, DescId, ExprId, Item, List, Role, Symbol};

impl Checker<'_> {
    pub(super) fn check_code(&mut self, descriptor: DescriptorId) -> Code {
        let mut code = Code::default();
        self.check_header(descriptor, &mut code);
        if self.notes(descriptor).primitive.is_some_and(|number| !primitive::is_pattern(number)) {
            return code;
        }
        if !self.notes(descriptor).includes.is_empty() || self.program[descriptor].form == Form::Module {
            self.listed_modules(descriptor);
        }
        code.initialisers = self.initialisers(descriptor);
        let scope = Scope::inside(descriptor);
        let parent = self.program.chain(descriptor).skip(1).find(|&level| self.program[level].has_block);
        let answer = parent.and_then(|parent| self.answer(parent));
        code.statements = match self.notes(descriptor).text {
            Text::Statement(statement) => self.statement(statement, scope, answer).into_iter().collect(),
            _ => self.statements(self.syntax_of(descriptor).items, scope, answer),
        };
        if self.program[descriptor].is_built_in {
            code.when_suspended = self.labelled_block(descriptor, Symbol::WHEN_SUSPENDED);
            code.when_ended = self.labelled_block(descriptor, Symbol::WHEN_ENDED);
        }
        code
    }

    /// Runs the `do` of that name.
    fn labelled_block(&mut self, descriptor: DescriptorId, name: Symbol) -> Option<Expr> {
        let label = self.notes(descriptor).names.get(&name).filter(|&&it| self.program[it].kind == DeclKind::Do);
        let block = self.descriptor_of(*label?);
        self.run_singular(block).map(|typed| dropped(typed.expr))
    }

    fn check_header(&mut self, descriptor: DescriptorId, code: &mut Code) {
        let (scope, span) = (self.header_scope(descriptor), self.syntax_of(descriptor).span);
        let span = self.syntax_of(descriptor).superpattern.map_or(span, |head| self.modules.ast[head].span);
        let has_level = self.program[descriptor].parent.is_some();
        if let Some(path) = self.notes(descriptor).parent_path.filter(|path| has_level || path.forward.is_some()) {
            let object = match (path.receiver, path.level) {
                (Some(receiver), _) => self.expression(receiver, scope),
                (None, level) => level.map(|level| self.this(level, span)),
            };
            code.parent_origin =
                object.and_then(|object| self.holder(object, path.found.route)).map(|holder| holder.expr);
            code.forward = path.forward;
        }
        let own = self.own_type(descriptor);
        for (formal, text) in self.notes(descriptor).supplied.clone() {
            code.arguments.extend(self.argument(text, &own, formal, scope).map(|argument| (formal, argument)));
        }
    }

    fn initialisers(&mut self, descriptor: DescriptorId) -> Vec<Expr> {
        let span = self.program[descriptor].span;
        let items = self.program[descriptor].attributes.clone();
        // A module's children are generated at the first property that lists any, or else after its data items.
        let children_at = (self.program[descriptor].form == Form::Module).then(|| {
            let block = &self.modules.ast[self.syntax_of(descriptor).items];
            let before =
                block.iter().take_while(|item| !matches!(item, Item::Property(it) if orders_children(it.name.symbol)));
            self.notes(descriptor).signature_length + before.filter(|item| matches!(item, Item::Decl(_))).count()
        });
        let mut initialisers = Vec::new();
        for index in 0..=items.len() {
            if children_at == Some(index) {
                initialisers.push(Expr::new(ExprKind::Children(descriptor), Repr::Void, span));
            }
            if let Some(&item) = items.get(index).filter(|&&item| self.program[item].is_data()) {
                initialisers.extend(self.initialiser(item));
            }
        }
        let toward_main = self.program.nest(self.main).find(|&level| self.program[level].enclosing == Some(descriptor));
        if let Some(child) = toward_main {
            let origin = self.this(descriptor, span).expr;
            initialisers.push(self.generation(
                origin,
                Target::Pattern(child),
                Vec::new(),
                Outcome::Nothing,
                Repr::Void,
                Span::NONE,
            ));
        }
        initialisers
    }

    /// The statements among `items`. The value of the last goes to `answer`.
    fn statements(&mut self, items: List<Item>, scope: Scope, answer: Option<AttributeId>) -> Vec<Expr> {
        let last = self.modules.ast[items].iter().rposition(|item| matches!(item, Item::Statement(_)));
        let mut statements = Vec::new();
        for (position, item) in items.into_iter().enumerate() {
            match self.modules.ast[item] {
                Item::Statement(statement) => {
                    statements.extend(self.statement(statement, scope, answer.filter(|_| Some(position) == last)));
                }
                Item::Decl(decl) if self.modules.ast[decl].kind == DeclKind::Do => {
                    let name = self.modules.ast[decl].name.symbol;
                    let is_hook = matches!(name, Symbol::WHEN_SUSPENDED | Symbol::WHEN_ENDED);
                    if !(is_hook && self.program[scope.descriptor].is_built_in) {
                        statements.extend(self.labelled_block(scope.descriptor, name));
                    }
                }
                _ => {}
            }
        }
        statements
    }

    fn statement(&mut self, statement: ExprId, scope: Scope, answer: Option<AttributeId>) -> Option<Expr> {
        let syntax::Expr { kind, span } = self.modules.ast[statement];
        if let syntax::ExprKind::If { condition, then, otherwise } = kind {
            return self.conditional(condition, [Some(then), otherwise], scope, answer, span);
        }
        let typed = self.expression(statement, scope)?;
        if let (Some(answer), Some(ty)) = (answer, &typed.ty) {
            // A last statement that only makes an object has no answer to give.
            let is_object = matches!(&typed.expr.kind, ExprKind::Call(call) if call.outcome == Outcome::Object);
            let own = self.own_type(self.program[answer].owner);
            let wanted = self.attribute_type(&own, answer)?;
            if !is_object || self.repr(ty) == self.repr(&wanted) {
                let value = self.convert(typed, &wanted)?;
                return Some(Expr::assign(self.answer_place(answer, scope, span)?, value));
            }
        }
        match &typed.expr.kind {
            ExprKind::Primitive(crate::program::Primitive::Machine(rootstock_machine::Op::Eq), _) => {
                self.warn(span, "this comparison does nothing: an assignment is written `:=`");
            }
            ExprKind::Field(..) => self.warn(span, "a data item on its own does nothing"),
            _ => {}
        }
        Some(dropped(typed.expr))
    }

    pub(super) fn conditional(
        &mut self,
        condition: ExprId,
        branches: [Option<DescId>; 2],
        scope: Scope,
        answer: Option<AttributeId>,
        span: Span,
    ) -> Option<Expr> {
        let condition = self.condition(condition, scope);
        let [then, otherwise] = branches.map(|branch| match branch {
            Some(branch) => self.branch(branch, scope, answer),
            None => Some(Expr::sequence(Vec::new(), span)),
        });
        Some(Expr::new(ExprKind::If(Box::new([condition?, then?, otherwise?])), Repr::Void, span))
    }

    /// A block that declares nothing needs no object of its own.
    fn branch(&mut self, block: DescId, scope: Scope, answer: Option<AttributeId>) -> Option<Expr> {
        let syntax::Desc { items, span, superpattern, .. } = self.modules.ast[block];
        if superpattern.is_none() && self.modules.ast[items].iter().all(|item| matches!(item, Item::Statement(_))) {
            return Some(Expr::sequence(self.statements(items, scope, answer), span));
        }
        let block = self.singular(Text::Desc(block), Form::Block, scope);
        if let (Some(answer), None) = (answer, &self.program[block].code) {
            self.shape(block);
            let (initialisers, statements) =
                (self.initialisers(block), self.statements(items, Scope::inside(block), Some(answer)));
            self.program[block].code = Some(std::rc::Rc::new(Code { initialisers, statements, ..Code::default() }));
        }
        self.run_singular(block).map(|typed| dropped(typed.expr))
    }

    /// If a pattern has a local subpattern of `inner` with a result, the hidden variable for that result.
    pub(super) fn answer(&mut self, pattern: DescriptorId) -> Option<AttributeId> {
        if let Some(answer) = self.notes(pattern).answer {
            return Some(answer);
        }
        let ast = &self.modules.ast;
        let result = self.program[pattern].attributes.iter().find_map(|&attribute| {
            let desc = self.syntax(self.attributes[attribute.index()].text?);
            self.last_name(desc.superpattern?).filter(|name| name.symbol == Symbol::INNER)?;
            let items = ast[desc.items]
                .iter()
                .filter_map(|item| if let Item::Decl(decl) = *item { Some(ast[decl]) } else { None });
            let is_pattern = self.program[attribute].kind == DeclKind::Pattern;
            ast[desc.signature].iter().copied().chain(items).find(|decl| is_pattern && decl.role == Role::Out)
        })?;
        let answer = self.add_attribute(pattern, result.name, result.kind, Role::Plain, Some(Text::Desc(result.desc)));
        self.program[pattern].attributes.push(answer);
        Some(*self.notes_mut(pattern).answer.insert(answer))
    }

    fn answer_place(&mut self, answer: AttributeId, scope: Scope, span: Span) -> Option<Expr> {
        let owner = self.program[answer].owner;
        let level = self.program.nest(scope.descriptor).find(|&level| self.program.extends(level, owner))?;
        let this = self.this(level, span).expr;
        Some(Expr::new(ExprKind::Field(Box::new(this), answer), self.item_repr(answer)?, span))
    }

    /// Invokes a local subpattern of `inner`: runs the next level, and yields the value of its last statement.
    pub(super) fn inner_with_result(&mut self, pattern: DescriptorId, scope: Scope, span: Span) -> Option<Typed> {
        let owner = self.program[pattern].enclosing?;
        if !self.program.nest(scope.descriptor).any(|level| level == owner) {
            let message =
                format!("`{}` is an `inner`, so only `{}` can invoke it", self.title(pattern), self.title(owner));
            self.report(Diagnostic::error(span, message));
            return None;
        }
        self.notes_mut(owner).has_inner = true;
        let inner = Expr::new(ExprKind::Inner(owner), Repr::Void, span);
        let Some(answer) = self.answer(owner) else { return Some(Typed { expr: inner, ty: None }) };
        let own = self.own_type(owner);
        let (place, ty) = (self.answer_place(answer, Scope::inside(owner), span)?, self.attribute_type(&own, answer)?);
        Some(Typed { expr: Expr::sequence(vec![inner, place], span), ty: Some(ty) })
    }
}

/// The same expression, where its value is not wanted.
fn dropped(mut expr: Expr) -> Expr {
    match &mut expr.kind {
        ExprKind::Call(call) => {
            (call.outcome, expr.repr) = (Outcome::Nothing, Repr::Void);
            expr
        }
        ExprKind::Convert(operand) => dropped(std::mem::replace(operand, Expr::sequence(Vec::new(), Span::NONE))),
        _ => expr,
    }
}
