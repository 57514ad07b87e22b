//! The units and dimensions that the program's modules declare.

use rootstock_source::{Diagnostic, Span};
use rustc_hash::FxHashMap;

use super::formula::{Formula, Power};
use super::measure::Measure;
use crate::modules::Modules;
use crate::syntax::{Ast, Decl, DeclId, DescId, ExprId, ExprKind, Item, MAX_NESTING, Name, Property, Symbol};

#[derive(Default)]
pub(super) struct Table {
    /// How many of the syntax tree's declarations have been looked through.
    scanned: usize,
    has_library: bool,
    /// The objects with `%dimension`, by their symbols and by their names.
    dimensions: FxHashMap<Symbol, DeclId>,
    /// The patterns with `%unit`, by their symbols.
    symbols: FxHashMap<Symbol, DeclId>,
    /// The same by their descriptors, each with the dimension that declares it, if any does.
    patterns: FxHashMap<DescId, (DeclId, Option<DeclId>)>,
    /// Those of units and dimensions. A dimension has none while its formula is being worked out.
    measures: FxHashMap<DeclId, Option<Measure>>,
    depth: usize,
}

impl Table {
    pub fn of_pattern(&mut self, modules: &mut Modules, pattern: DescId) -> Option<Measure> {
        property(&modules.ast, pattern, Symbol::UNIT)?;
        self.scan(modules);
        let &(unit, dimension) = self.patterns.get(&pattern)?;
        if let Some(known) = self.measures.get(&unit) {
            return known.clone();
        }
        let measure = self.work_out_unit(modules, unit, dimension);
        self.measures.entry(unit).or_insert(measure).clone()
    }

    pub fn written(&mut self, modules: &mut Modules, unit: Name) -> Option<Measure> {
        if let Some(unit) = self.find(modules, |table| table.symbols.get(&unit.symbol)) {
            return self.of_pattern(modules, modules.ast[unit].desc);
        }
        let text = modules.ast.spelling(unit).to_owned();
        parse(modules, &text, unit.span)?.measure(|power| self.unit_named(modules, power))
    }

    pub fn of_result(&mut self, modules: &mut Modules, pattern: DescId, argument: &Measure) -> Option<Measure> {
        let property = property(&modules.ast, pattern, Symbol::UNIT)?;
        let (text, span) = texts(&modules.ast, property).into_iter().nth(1)?;
        parse(modules, &text, span)?
            .measure(|power| if power.symbol == "$" { Some(argument.clone()) } else { self.unit_named(modules, power) })
    }

    fn unit_named(&mut self, modules: &mut Modules, power: &Power) -> Option<Measure> {
        let symbol = modules.ast.names.symbol(&power.symbol);
        let Some(unit) = self.find(modules, |table| table.symbols.get(&symbol)) else {
            let message = format!("no unit has the symbol `{}`, so the number is taken as it is", power.symbol);
            modules.diagnostics.push(Diagnostic::warning(power.span, message));
            return None;
        };
        self.of_pattern(modules, modules.ast[unit].desc)
    }

    /// Looks in the modules that have been read, and then in all dimensions of the library.
    fn find(&mut self, modules: &mut Modules, look: impl Fn(&Table) -> Option<&DeclId>) -> Option<DeclId> {
        self.scan(modules);
        if look(self).is_none() && !std::mem::replace(&mut self.has_library, true) {
            modules.read_built_in_dimensions();
            self.scan(modules);
        }
        look(self).copied()
    }

    fn scan(&mut self, modules: &mut Modules) {
        let all = modules.ast.every::<Decl>();
        for decl in all.into_iter().skip(std::mem::replace(&mut self.scanned, all.len())) {
            let Decl { name, desc, .. } = modules.ast[decl];
            if let Some(unit) = property(&modules.ast, desc, Symbol::UNIT) {
                let symbols = texts(&modules.ast, unit);
                if symbols.first().is_none_or(|(symbol, _)| symbol != "$") {
                    self.patterns.insert(desc, (decl, None));
                    symbols.iter().for_each(|(symbol, _)| register(&mut self.symbols, modules, symbol, decl));
                }
            }
            if let Some(dimension) = property(&modules.ast, desc, Symbol::DIMENSION) {
                let symbol = texts(&modules.ast, dimension).into_iter().next().map(|(symbol, _)| symbol);
                for symbol in symbol.into_iter().chain([modules.ast.spelling(name).to_owned()]) {
                    register(&mut self.dimensions, modules, &symbol, decl);
                }
                // The parser stores a declaration after those inside it.
                for item in &modules.ast[modules.ast[desc].items] {
                    if let &Item::Decl(unit) = item {
                        self.patterns.entry(modules.ast[unit].desc).and_modify(|entry| entry.1 = Some(decl));
                    }
                }
            }
        }
    }

    fn work_out_unit(&mut self, modules: &mut Modules, unit: DeclId, dimension: Option<DeclId>) -> Option<Measure> {
        let Decl { name, desc, .. } = modules.ast[unit];
        let Some(dimension) = dimension.or_else(|| self.dimension_of_superpattern(modules, desc)) else {
            let message = "this unit has no dimension: declare it in an object with `%dimension`";
            modules.diagnostics.push(Diagnostic::warning(name.span, message));
            return None;
        };
        let ast = &modules.ast;
        let mut factors =
            property(ast, desc, Symbol::UNIT)?.arguments.into_iter().filter(|&it| text(ast, it).is_none());
        let factor = factors.next().map_or(Ok(1.0), |factor| {
            constant(ast, factor).filter(|value| value.is_normal() && *value > 0.0).ok_or(ast[factor].span)
        });
        let factor = factor.unwrap_or_else(|span| {
            modules.diagnostics.push(Diagnostic::error(span, "the factor of a unit must be a constant above zero"));
            1.0
        });
        let mut measure = self.of_dimension(modules, dimension)?;
        (measure.factor, measure.dimension) = (factor, Some(modules.ast[dimension].name.spelling));
        Some(measure)
    }

    /// The `Length` of `Inch: Length.Unit`.
    fn dimension_of_superpattern(&mut self, modules: &mut Modules, unit: DescId) -> Option<DeclId> {
        let ast = &modules.ast;
        let ExprKind::Invoke { receiver, .. } = ast[ast[unit].superpattern?].kind else { return None };
        let ExprKind::Invoke { name, .. } = ast[receiver?].kind else { return None };
        self.find(modules, |table| table.dimensions.get(&name.symbol))
    }

    fn of_dimension(&mut self, modules: &mut Modules, dimension: DeclId) -> Option<Measure> {
        let Decl { name, desc, .. } = modules.ast[dimension];
        match self.measures.get(&dimension) {
            Some(Some(known)) => return Some(known.clone()),
            None if self.depth < MAX_NESTING => {}
            _ => {
                modules
                    .diagnostics
                    .push(Diagnostic::error(name.span, "the formula of this dimension depends on itself"));
                return None;
            }
        }
        self.measures.insert(dimension, None);
        self.depth += 1;
        let texts = texts(&modules.ast, property(&modules.ast, desc, Symbol::DIMENSION)?);
        let symbol = texts.first().map_or(name.symbol, |(symbol, _)| modules.ast.names.symbol(symbol));
        let derived = texts
            .get(1)
            .and_then(|(text, span)| parse(modules, text, *span))
            .and_then(|formula| formula.measure(|power| self.dimension_named(modules, power)));
        self.depth -= 1;
        let measure = derived.unwrap_or(Measure::base(symbol));
        self.measures.insert(dimension, Some(measure.clone()));
        Some(measure)
    }

    fn dimension_named(&mut self, modules: &mut Modules, power: &Power) -> Option<Measure> {
        let symbol = modules.ast.names.symbol(&power.symbol);
        // The library's formulas name base dimensions only, whose modules need not be read for that.
        if !modules.is_built_in(power.span.source) {
            if let Some(dimension) = self.find(modules, |table| table.dimensions.get(&symbol)) {
                return self.of_dimension(modules, dimension);
            }
            let message = format!("no dimension has the symbol `{}`", power.symbol);
            modules.diagnostics.push(Diagnostic::warning(power.span, message));
        }
        Some(Measure::base(symbol))
    }
}

/// The program's own symbols come before the library's.
fn register(table: &mut FxHashMap<Symbol, DeclId>, modules: &mut Modules, symbol: &str, decl: DeclId) {
    let known = table.entry(modules.ast.names.symbol(symbol)).or_insert(decl);
    let is_built_in = |decl: DeclId| modules.is_built_in(modules.ast[decl].name.span.source);
    if is_built_in(*known) && !is_built_in(decl) {
        *known = decl;
    }
}

fn parse(modules: &mut Modules, text: &str, span: Span) -> Option<Formula> {
    Formula::parse(text, span).map_err(|error| modules.diagnostics.push(*error)).ok()
}

fn property(ast: &Ast, desc: DescId, name: Symbol) -> Option<Property> {
    ast.properties(desc).find(|property| property.name.symbol == name)
}

/// The strings and names among a property's arguments, and their places without quotes.
fn texts(ast: &Ast, property: Property) -> Vec<(String, Span)> {
    property.arguments.into_iter().filter_map(|argument| text(ast, argument)).collect()
}

fn text(ast: &Ast, argument: ExprId) -> Option<(String, Span)> {
    let span = ast[argument].span;
    match ast[argument].kind {
        ExprKind::String(bytes) => Some((
            String::from_utf8_lossy(&ast[bytes]).into(),
            Span { start: span.start + 1, end: span.end - 1, ..span },
        )),
        ExprKind::Invoke { receiver: None, name, .. } => Some((ast.spelling(name).to_owned(), span)),
        _ => None,
    }
}

/// The value of arithmetic on literals, all taken as floats.
fn constant(ast: &Ast, expr: ExprId) -> Option<f64> {
    match ast[expr].kind {
        ExprKind::Integer(value) => Some(value.into()),
        ExprKind::Float(value) | ExprKind::Oversized(value) => Some(value),
        ExprKind::Negate(operand) => constant(ast, operand).map(|value| -value),
        ExprKind::Binary { left, operator, right } => {
            let (left, right) = (constant(ast, left)?, constant(ast, right)?);
            match operator.symbol {
                Symbol::PLUS => Some(left + right),
                Symbol::MINUS => Some(left - right),
                Symbol::TIMES => Some(left * right),
                Symbol::DIVIDE => Some(left / right),
                Symbol::POWER => Some(libm::pow(left, right)),
                _ => None,
            }
        }
        _ => None,
    }
}
