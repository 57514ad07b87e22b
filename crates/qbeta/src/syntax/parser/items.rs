//! Blocks and what they consist of: declarations, properties and slots.

use rootstock_source::Span;

use super::{END_OF_ITEM, Parsed, Parser, Reported};
use crate::syntax::lexer::{Bracket, Kind};
use crate::syntax::{Decl, DeclKind, Desc, Expr, ExprKind, Item, List, Name, Property, Role};

const BLOCK: Kind = Kind::Open(Bracket::Curly);

impl Parser<'_, '_> {
    /// Parses items up to the end of their block, onto the stack of items.
    pub(super) fn items(&mut self) {
        loop {
            while self.eat(Kind::Semicolon) {}
            if matches!(self.kind(0), Kind::Close(_) | Kind::End) {
                return;
            }
            let (exprs, decls) = (self.shared.exprs.len(), self.shared.decls.len());
            if self.item().is_ok() && !self.at_end_of_item() {
                self.expected(END_OF_ITEM);
            }
            self.shared.exprs.truncate(exprs);
            self.shared.decls.truncate(decls);
            self.skip_rest_of_item();
        }
    }

    pub(super) fn at_end_of_item(&self) -> bool {
        matches!(self.kind(0), Kind::Semicolon | Kind::Close(_) | Kind::End)
    }

    /// Skips what an error left of an item, but looks for more errors in its blocks.
    fn skip_rest_of_item(&mut self) {
        while !self.at_end_of_item() {
            match self.token(0) {
                token if token.kind == BLOCK && token.range().is_empty() => drop(self.block()),
                token if matches!(token.kind, Kind::Open(_)) => self.at = token.partner as usize + 1,
                _ => self.at += 1,
            }
        }
    }

    fn item(&mut self) -> Parsed<()> {
        let item = match self.kind(0) {
            Kind::Ellipsis => return self.expect(Kind::Ellipsis, "`...`"),
            Kind::SlotStart => return self.slot(),
            Kind::Property => Item::Property(self.property()?),
            _ if self.at_declaration() => return self.declaration_item(),
            Kind::Name if self.is_word(0, "else") && self.token(1).kind == BLOCK && self.follows_if() => {
                return Err(self.fail(self.span(), "`else` is written `:else`"));
            }
            _ => {
                let statement = self.statement()?;
                Item::Statement(self.add(statement))
            }
        };
        self.shared.items.push(item);
        Ok(())
    }

    fn follows_if(&self) -> bool {
        let is_if = |statement| matches!(self.shared.parse.ast[statement], Expr { kind: ExprKind::If { .. }, .. });
        matches!(self.shared.items.last(), Some(&Item::Statement(statement)) if is_if(statement))
    }

    fn slot(&mut self) -> Parsed<()> {
        self.at += 1;
        if self.kind(0) != Kind::Name {
            return Err(self.expected("the name of a slot"));
        }
        let text = self.word(0);
        let name = self.take_name();
        self.expect(Kind::SlotEnd, "`>>`")?;
        let Some(file) = (self.shared.parse.slots)(text).map_err(|why| self.fail(name.span, &why))? else {
            return Ok(());
        };
        if self.shared.filled_slots.contains(&name.symbol) {
            return Err(self.fail(name.span, &format!("the slot `{text}` is used twice in this module")));
        }
        self.shared.filled_slots.push(name.symbol);
        let source = self.shared.parse.sources.add(file);
        self.nested(|parser| {
            parser.shared.with_file(source, |parser| parser.items());
            Ok(())
        })
    }

    fn property(&mut self) -> Parsed<Property> {
        let name = self.take_name();
        let first = self.shared.exprs.len();
        while !self.at_end_of_item() {
            let argument = self.expression()?;
            self.shared.exprs.push(argument);
            if !self.eat(Kind::Comma) {
                break;
            }
        }
        Ok(Property { name, arguments: self.exprs_from(first) })
    }

    fn at_declaration(&self) -> bool {
        let is_colon = |ahead| matches!(self.kind(ahead), Kind::Colon | Kind::Virtual);
        let is_parameter = |ahead| self.kind(ahead) == Kind::Name && is_colon(ahead + 1);
        match (self.kind(0), self.kind(1)) {
            (Kind::At, _) => true,
            (Kind::Reserved, _) => ["in", "out", "class"].iter().any(|word| self.is_word(0, word)),
            (Kind::Name | Kind::Operator, Kind::Colon | Kind::Virtual | Kind::Further | Kind::Final | Kind::Arrow) => {
                true
            }
            (Kind::Name, Kind::Open(Bracket::Round | Bracket::Square)) => {
                self.kind(2) == Kind::At || is_parameter(2) || self.is_word(2, "in")
            }
            (Kind::Name, Kind::Keyword) => self.lacks_space(1),
            (Kind::Operator, _) => is_parameter(1),
            _ => false,
        }
    }

    fn declaration_item(&mut self) -> Parsed<()> {
        let start = self.at;
        let parsed = self.declaration(Role::Plain);
        if let Some(decl) = parsed.as_ref().ok().copied().or_else(|| self.broken_declaration(start)) {
            let item = Item::Decl(self.ast().add(decl));
            self.shared.items.push(item);
        }
        parsed.map(drop)
    }

    /// Declares the name of a declaration that has an error, so that its uses draw no more errors.
    #[cold]
    fn broken_declaration(&mut self, start: usize) -> Option<Decl> {
        let resume = std::mem::replace(&mut self.at, start);
        self.eat(Kind::Reserved);
        let name = (self.kind(0) == Kind::Name).then(|| self.take_name());
        self.at = resume;
        let error = Expr { kind: ExprKind::Error, span: name?.span };
        let desc = self.desc_from(error.span, Some(error), None);
        Some(Decl { name: name?, kind: DeclKind::Pattern, role: Role::Plain, desc: self.ast().add(desc) })
    }

    fn declaration(&mut self, mut role: Role) -> Parsed<Decl> {
        if self.eat(Kind::At) {
            role = Role::Designator;
        } else if self.eat_word("in") {
            role = Role::In;
        } else if self.eat_word("out") {
            role = Role::Out;
        } else {
            self.eat_word("class");
        }
        let (name, signature) = self.signature()?;
        let colon = self.kind(0);
        let kind = self.declaration_kind()?;
        let is_data = matches!(kind, DeclKind::Obj | DeclKind::Var | DeclKind::Val | DeclKind::Ref);
        if is_data && colon == Kind::Virtual && matches!(role, Role::Plain | Role::In) {
            role = Role::Named;
        }
        if (is_data || kind == DeclKind::Do) && !signature.is_empty() {
            self.fail(name.span, "only a pattern can have parameters or a result");
        }
        if is_data && kind != DeclKind::Obj && (self.at_end_of_item() || self.kind(0) == Kind::Comma) {
            return Err(self.expected("a type"));
        }
        let desc = if kind == DeclKind::Ref {
            let bound = self.reference_type()?;
            self.desc_from(bound.span, Some(bound), None)
        } else {
            self.descriptor()?
        };
        Ok(Decl { name, kind, role, desc: self.ast().add(Desc { signature, ..desc }) })
    }

    fn declaration_kind(&mut self) -> Parsed<DeclKind> {
        const WORDS: [(&str, DeclKind); 5] = [
            ("var", DeclKind::Var),
            ("ref", DeclKind::Ref),
            ("obj", DeclKind::Obj),
            ("val", DeclKind::Val),
            ("do", DeclKind::Do),
        ];
        let pattern = match self.kind(0) {
            Kind::Colon => DeclKind::Pattern,
            Kind::Virtual => DeclKind::Virtual,
            Kind::Further => DeclKind::Further,
            Kind::Final => DeclKind::Final,
            _ => return Err(self.expected("`:`")),
        };
        self.at += 1;
        if self.kind(0) == Kind::Reserved
            && matches!(pattern, DeclKind::Pattern | DeclKind::Virtual)
            && let Some(&(_, kind)) = WORDS.iter().find(|(word, _)| self.is_word(0, word))
        {
            self.at += 1;
            return Ok(kind);
        }
        Ok(pattern)
    }

    fn signature(&mut self) -> Parsed<(Name, List<Decl>)> {
        let first = self.shared.decls.len();
        let kind = self.kind(0);
        if !matches!(kind, Kind::Name | Kind::Operator) {
            return Err(self.expected("a name to declare"));
        }
        let mut name = self.take_name();
        if kind == Kind::Operator && self.kind(0) == Kind::Name {
            self.nested(|parser| parser.parameter(Role::In))?;
        } else if matches!(self.kind(0), Kind::Open(_)) {
            let mut parts = String::new();
            self.parameters()?;
            while self.kind(0) == Kind::Keyword && matches!(self.kind(1), Kind::Open(_)) {
                parts += self.word(0);
                self.at += 1;
                self.parameters()?;
            }
            name = self.joined(name, &parts);
        }
        if self.eat(Kind::Arrow) {
            self.nested(|parser| parser.parameter(Role::Out))?;
        }
        Ok((name, self.shared.parse.ast.add_all(self.shared.decls.drain(first..))))
    }

    fn parameters(&mut self) -> Parsed<()> {
        self.bracketed(|parser| {
            parser.parameter(Role::In)?;
            while parser.eat(Kind::Comma) {
                parser.parameter(Role::In)?;
            }
            Ok(())
        })
    }

    fn parameter(&mut self, role: Role) -> Parsed<()> {
        let parameter = self.declaration(role)?;
        self.shared.decls.push(parameter);
        Ok(())
    }

    /// `[Expr] [Bindings] [Block]`
    fn descriptor(&mut self) -> Parsed<Desc> {
        let start = self.span();
        let superpattern = if self.at_descriptor_without_superpattern() { None } else { Some(self.expression()?) };
        self.descriptor_after(start, superpattern)
    }

    fn at_descriptor_without_superpattern(&self) -> bool {
        self.at_end_of_item() || self.at_main_part() || matches!(self.kind(0), Kind::Comma | Kind::Ellipsis)
    }

    /// Whether bindings or a block follow.
    pub(super) fn at_main_part(&self) -> bool {
        self.kind(0) == BLOCK || self.at_binding(0)
    }

    pub(super) fn at_binding(&self, ahead: usize) -> bool {
        self.kind(ahead) == Kind::Name && matches!(self.kind(ahead + 1), Kind::Further | Kind::Final)
    }

    /// Parses the bindings and the block, if any, that follow a superpattern.
    pub(super) fn descriptor_after(&mut self, start: Span, superpattern: Option<Expr>) -> Parsed<Desc> {
        let has_items = self.at_main_part() || self.eat(Kind::Ellipsis);
        let first = self.shared.items.len();
        let parsed = self.bindings().and_then(|()| if self.kind(0) == BLOCK { self.block_items() } else { Ok(()) });
        let desc = self.desc_from(start, superpattern, has_items.then_some(first));
        parsed.map(|()| desc)
    }

    /// The bindings on the line of a superpattern, as in `Set elm:: Account`.
    fn bindings(&mut self) -> Parsed<()> {
        while self.at_binding(0) {
            let name = self.take_name();
            let kind = self.declaration_kind()?;
            let start = self.span();
            let bound =
                if self.at_descriptor_without_superpattern() { None } else { Some(self.nested(Self::expression)?) };
            let desc = if self.kind(0) == BLOCK {
                self.descriptor_after(start, bound)?
            } else {
                self.desc_from(start, bound, None)
            };
            let desc = self.ast().add(desc);
            let item = Item::Decl(self.ast().add(Decl { name, kind, role: Role::Plain, desc }));
            self.shared.items.push(item);
            if self.is_word(0, ";") && self.at_binding(1) {
                self.at += 1;
            }
        }
        Ok(())
    }

    fn block_items(&mut self) -> Parsed<()> {
        self.bracketed(|parser| {
            parser.items();
            Ok(())
        })
    }

    /// A block that is no superpattern's main part.
    pub(super) fn block(&mut self) -> Result<Desc, Reported> {
        self.descriptor_after(self.span(), None)
    }

    /// A descriptor whose items, if it has a block, are on the stack from `first_item` on.
    pub(super) fn desc_from(&mut self, start: Span, superpattern: Option<Expr>, first_item: Option<usize>) -> Desc {
        let items = first_item.map(|first| self.shared.parse.ast.add_all(self.shared.items.drain(first..)));
        Desc {
            superpattern: superpattern.map(|superpattern| self.add(superpattern)),
            signature: List::EMPTY,
            items: items.unwrap_or(List::EMPTY),
            has_block: items.is_some(),
            span: self.since(start),
        }
    }
}
