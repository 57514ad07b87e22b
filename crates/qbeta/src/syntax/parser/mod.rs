//! Tokens to a syntax tree, by recursive descent. After an error the parser goes on at the next item.

mod expressions;
mod items;
mod literals;

use rootstock_source::{Diagnostic, Source, SourceId, Sources, Span};

use super::lexer::{Bracket, Kind, Token};
use super::{Ast, Decl, DeclId, DeclKind, Expr, ExprId, ExprKind, Item, MAX_NESTING, Name, Role, Symbol, layout};

/// Reads the file of the slot with this name, if there is one, or says why it cannot.
pub type SlotReader<'a> = dyn Fn(&str) -> Result<Option<Source>, String> + 'a;

/// What parsing a module adds to, and draws on.
pub struct Parse<'a> {
    /// Gets the nodes.
    pub ast: &'a mut Ast,
    /// Holds the module's file, and gets those of its slots.
    pub sources: &'a mut Sources,
    /// Gets the errors.
    pub diagnostics: &'a mut Vec<Diagnostic>,
    /// Finds the files of slots.
    pub slots: &'a SlotReader<'a>,
}

impl Parse<'_> {
    /// Parses a file that holds `Name: obj ...`. If it holds no such thing, that is reported.
    pub fn module(self, source: SourceId) -> Option<DeclId> {
        if memchr::memchr(0, self.sources[source].text()).is_some() {
            let message = format!("{} holds zero bytes: save it as text, in UTF-8", self.sources[source].name());
            self.diagnostics.push(Diagnostic::error(Span::NONE, message));
            return None;
        }
        let first_diagnostic = self.diagnostics.len();
        let mut shared = Shared {
            parse: self,
            items: Vec::new(),
            exprs: Vec::new(),
            decls: Vec::new(),
            filled_slots: Vec::new(),
            depth: 0,
            deepest: 0,
            too_deep: false,
        };
        let module = shared.with_file(source, |parser| parser.module());
        let diagnostics = &mut shared.parse.diagnostics[first_diagnostic..];
        diagnostics.sort_by_key(|diagnostic| diagnostic.span);
        module
    }
}

/// The state that a module's file shares with its slots and interpolations.
struct Shared<'a> {
    parse: Parse<'a>,
    /// The nodes of the lists that are being parsed, innermost last.
    items: Vec<Item>,
    exprs: Vec<Expr>,
    decls: Vec<Decl>,
    filled_slots: Vec<Symbol>,
    /// The levels of nesting around the current token.
    depth: usize,
    /// The deepest level in the current expression, which grows as operators wrap it.
    deepest: usize,
    too_deep: bool,
}

impl<'a> Shared<'a> {
    fn with_file<T>(&mut self, source: SourceId, parse: impl FnOnce(&mut Parser<'_, 'a>) -> T) -> T {
        let file = self.parse.sources.files()[source.0 as usize].clone();
        parse(&mut Parser::new(self, file.text(), Span::new(source, 0..file.text().len())))
    }
}

const END_OF_ITEM: &str = "the end of the item";

/// An error that is among the diagnostics already.
struct Reported;

type Parsed<T> = Result<T, Reported>;

struct Parser<'p, 'a> {
    shared: &'p mut Shared<'a>,
    text: &'p [u8],
    source: SourceId,
    tokens: Vec<Token>,
    at: usize,
    /// The keyword part that belongs to the `if` being parsed, and so to no name inside it.
    awaited: Option<&'static str>,
}

impl<'p, 'a> Parser<'p, 'a> {
    fn new(shared: &'p mut Shared<'a>, text: &'p [u8], part: Span) -> Self {
        let tokens = layout::tokens(text, part, shared.parse.diagnostics);
        Parser { shared, text, source: part.source, tokens, at: 0, awaited: None }
    }

    fn module(&mut self) -> Option<DeclId> {
        const FORM: &str = "a file holds one module: `Name: obj`, with its items indented below";
        let start = self.span();
        let errors = self.shared.parse.diagnostics.len();
        let starts_well = [self.kind(0), self.kind(1)] == [Kind::Name, Kind::Colon] && self.is_word(2, "obj");
        self.items();
        let items = std::mem::take(&mut self.shared.items);
        let ast = &*self.shared.parse.ast;
        let module = match items.first() {
            Some(&Item::Decl(decl))
                if starts_well && ast[decl].kind == DeclKind::Obj && ast[decl].role == Role::Plain =>
            {
                Some(decl)
            }
            _ => None,
        };
        let stray = items.get(1).map(|&item| match item {
            Item::Decl(decl) => ast[decl].name.span,
            Item::Statement(statement) => ast[statement].span,
            Item::Property(property) => property.name.span,
        });
        if !starts_well || (module.is_none() && errors == self.shared.parse.diagnostics.len()) {
            self.report(Diagnostic::error(start, "the file does not start with a module").with_note(FORM));
        } else if let Some(stray) = stray {
            self.report(Diagnostic::error(stray, "this stands outside the module").with_note(FORM));
        }
        module
    }

    fn ast(&mut self) -> &mut Ast {
        self.shared.parse.ast
    }

    fn token(&self, ahead: usize) -> Token {
        self.tokens[(self.at + ahead).min(self.tokens.len() - 1)]
    }

    fn kind(&self, ahead: usize) -> Kind {
        self.token(ahead).kind
    }

    /// The text of a token that is ASCII.
    fn word(&self, ahead: usize) -> &'p str {
        str::from_utf8(&self.text[self.token(ahead).range()]).unwrap_or_default()
    }

    fn is_word(&self, ahead: usize, word: &str) -> bool {
        self.text[self.token(ahead).range()].eq_ignore_ascii_case(word.as_bytes())
    }

    fn span(&self) -> Span {
        Span::new(self.source, self.token(0).range())
    }

    /// From `start` to the last token taken.
    fn since(&self, start: Span) -> Span {
        Span { end: self.tokens[self.at.saturating_sub(1)].end.max(start.start), ..start }
    }

    fn eat(&mut self, kind: Kind) -> bool {
        let found = self.kind(0) == kind;
        self.at += usize::from(found);
        found
    }

    fn eat_word(&mut self, word: &str) -> bool {
        let found = self.is_word(0, word);
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, kind: Kind, what: &str) -> Parsed<()> {
        self.eat(kind).ok_or_else(|| self.expected(what))
    }

    /// Takes the current token as a name, without the sign before a pattern's or a property's.
    fn take_name(&mut self) -> Name {
        let sign = usize::from(matches!(self.kind(0), Kind::PatternName | Kind::Property));
        let (text, span) = (&self.word(0)[sign..], self.span());
        self.at += 1;
        self.ast().names.name(text, span)
    }

    /// `name` with the keyword parts `parts` joined to it.
    fn joined(&mut self, name: Name, parts: &str) -> Name {
        if parts.is_empty() {
            return name;
        }
        let whole = [self.ast().spelling(name), parts].concat();
        self.ast().names.name(&whole, name.span)
    }

    fn add(&mut self, expr: Expr) -> ExprId {
        self.ast().add(expr)
    }

    fn node(&self, start: Span, kind: ExprKind) -> Expr {
        Expr { kind, span: self.since(start) }
    }

    #[cold]
    fn report(&mut self, diagnostic: Diagnostic) -> Reported {
        self.shared.parse.diagnostics.push(diagnostic);
        Reported
    }

    #[cold]
    fn fail(&mut self, span: Span, message: &str) -> Reported {
        self.report(Diagnostic::error(span, message))
    }

    #[cold]
    fn expected(&mut self, what: &str) -> Reported {
        let token = self.token(0);
        let found = match token.kind {
            Kind::Invalid => return Reported,
            Kind::Open(_) if token.range().is_empty() => "an indented block".to_owned(),
            _ if token.range().is_empty() => "the end of the line".to_owned(),
            Kind::String => "a string".to_owned(),
            Kind::Char => "a character".to_owned(),
            Kind::Reserved => format!("the reserved word `{}`", self.word(0)),
            _ => format!("`{}`", self.word(0)),
        };
        let mut error = Diagnostic::error(self.span(), format!("expected {what}, found {found}"));
        if self.lacks_space(0) {
            error = error.with_note(format!("a declaration needs a space after its colon: `: {}`", &self.word(0)[1..]));
        } else if ["//", "/*"].contains(&self.word(0)) {
            error = error.with_note("a comment starts with `--`");
        } else if token.kind == Kind::Assign && what == END_OF_ITEM {
            error = error.with_note("a variable with a first value is declared as in `n: var 3`");
        }
        self.report(error)
    }

    /// Whether a token is like the `:var` of `x:var T`.
    fn lacks_space(&self, ahead: usize) -> bool {
        [":var", ":val", ":ref", ":obj", ":do"].iter().any(|word| self.is_word(ahead, word))
    }

    /// Runs `parse` one level deeper.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.reach(self.shared.depth + 1)?;
        self.shared.depth += 1;
        let parsed = parse(self);
        self.shared.depth -= 1;
        parsed
    }

    fn reach(&mut self, level: usize) -> Parsed<()> {
        if level <= MAX_NESTING {
            self.shared.deepest = self.shared.deepest.max(level);
            return Ok(());
        }
        if !std::mem::replace(&mut self.shared.too_deep, true) {
            self.report_nesting();
        }
        Err(Reported)
    }

    #[cold]
    fn report_nesting(&mut self) {
        let error =
            Diagnostic::error(self.span(), format!("the program is nested more than {MAX_NESTING} levels deep"));
        self.report(error.with_note("each block, bracket, operator and step of a path is a level"));
    }

    /// Parses what stands between the current bracket and its partner.
    fn bracketed<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let (opening, awaited) = (self.token(0), self.awaited.take());
        self.at += 1;
        let mut parsed = self.nested(parse);
        if parsed.is_ok() && self.at != opening.partner as usize {
            parsed = Err(self.expected(match opening.kind {
                Kind::Open(Bracket::Round) => "`,` or `)`",
                Kind::Open(Bracket::Square) => "`,` or `]`",
                _ => "`,` or `}`",
            }));
        }
        (self.at, self.awaited) = (opening.partner as usize + 1, awaited);
        parsed
    }
}
