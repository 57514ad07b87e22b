//! Lookup and type checking: from syntax trees to a [`Program`].
//!
//! Every question (a descriptor's superpattern, an item's type, a body's code) is answered when it is first asked, and
//! remembered. The program's own modules are asked everything; the library only what the program reaches.
//!
//! A function that gives `None` has reported why, and its callers stay silent.

mod body;
mod constants;
mod convert;
mod declare;
mod expression;
mod invocation;
mod items;
mod lookup;
mod members;
mod primitive;
mod superpattern;
mod types;
mod units;
mod warnings;

use std::rc::Rc;

use rootstock_source::{Diagnostic, Severity, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::modules::{ModuleId, Modules};
use crate::program::{AttributeId, Code, DescriptorId, Expr, Program, Repr};
use crate::syntax::{DescId, ExprId, MAX_NESTING, Name, Symbol};
use types::{Term, Type};

/// Where an expression stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Scope {
    descriptor: DescriptorId,
    /// In the superpattern's path or arguments, where of the descriptor's attributes only the signature is seen.
    is_header: bool,
}

impl Scope {
    fn inside(descriptor: DescriptorId) -> Scope {
        Scope { descriptor, is_header: false }
    }
}

/// A checked expression, and its type if it has a value.
#[derive(Clone)]
struct Typed {
    expr: Expr,
    ty: Option<Type>,
}

/// What a descriptor or an argument is written as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Text {
    Desc(DescId),
    /// Just a superpattern, or just an expression.
    Head(ExprId),
    /// An argument that is the one statement of a block.
    Statement(ExprId),
}

/// An answer that is worked out on demand.
#[derive(Clone, Default)]
enum Lazy<T> {
    #[default]
    Unasked,
    Pending,
    Known(T),
    Failed,
}

/// What the checker knows of a descriptor beyond the [`Program`].
struct DescriptorNotes {
    text: Text,
    /// Whether it stands in the header of the descriptor around it.
    in_header: bool,
    /// What `this`, `inner`, `leave` and `restart` call it.
    label: Option<Symbol>,
    /// The attribute that it is the pattern or the binding of.
    attribute: Option<AttributeId>,
    module: Option<ModuleId>,
    /// Whether it is checked only as far as it is reached.
    is_library: bool,
    primitive: Option<u32>,
    names: FxHashMap<Symbol, AttributeId>,
    /// How many of its attributes stand in its signature.
    signature_length: usize,
    parent: Lazy<()>,
    /// The type of the origin of the superpattern's level.
    parent_origin: Option<Term>,
    /// The path before the superpattern's name, and how that name was found.
    parent_path: Option<superpattern::ParentPath>,
    /// If it is only another name for a pattern, that pattern.
    alias: Option<Term>,
    /// The arguments that its header gives to data items.
    supplied: Vec<(AttributeId, Text)>,
    /// The paths of its `%include` and `%visible`, and the modules of as many as have been looked up.
    includes: Vec<ExprId>,
    opened: Vec<Option<AttributeId>>,
    embodied: Vec<ExprId>,
    /// For the copy of a primitive virtual that a binding extends, what `this(Value)` means.
    receiver: Option<DescriptorId>,
    /// The hidden variable that takes the value of a subpattern's last statement.
    answer: Option<AttributeId>,
    has_inner: bool,
    is_abstract: bool,
    is_shaped: Lazy<()>,
    /// How many numbers and references a value holds, once it is shaped.
    fields: usize,
    own_type: Option<Type>,
}

/// What the checker knows of an attribute beyond the [`Program`].
#[derive(Default)]
struct AttributeNotes {
    text: Option<Text>,
    module: Option<ModuleId>,
    /// A data item's type, as seen from its owner.
    term: Lazy<Term>,
    /// How a data item gets its first value.
    start: items::Start,
    /// For a binding, the first declaration of its virtual.
    declaration: Option<AttributeId>,
    /// The next pattern with the same prolonged name.
    namesake: Option<AttributeId>,
}

/// The patterns that the language itself refers to.
struct Prelude {
    object: DescriptorId,
    value: DescriptorId,
    none: DescriptorId,
    /// By [`Scalar`](crate::program::Scalar).
    scalars: [DescriptorId; 4],
    array: AttributeId,
}

pub(crate) struct Checker<'f> {
    pub modules: Modules<'f>,
    pub program: Program,
    descriptors: Vec<DescriptorNotes>,
    attributes: Vec<AttributeNotes>,
    module_attributes: FxHashMap<ModuleId, AttributeId>,
    /// The modules that are part of the program, in the order in which they were met.
    members: Vec<AttributeId>,
    is_member: FxHashSet<AttributeId>,
    singulars: FxHashMap<(Text, Scope, bool), DescriptorId>,
    arrays: FxHashMap<Repr, DescriptorId>,
    prelude: Prelude,
    string: Option<DescriptorId>,
    constants: constants::Constants,
    units: crate::units::Units,
    uses: Vec<warnings::Use>,
    reported: FxHashSet<(Span, String)>,
    /// While this is above zero, a failure is an answer and not an error.
    quiet: u32,
    depth: usize,
    pub root: DescriptorId,
    pub main: DescriptorId,
}

impl<'f> Checker<'f> {
    /// Checks all of the program's own modules.
    pub fn new(modules: Modules<'f>) -> Checker<'f> {
        let unset = DescriptorId(0);
        let mut checker = Checker {
            modules,
            program: Program { descriptors: Vec::with_capacity(32), attributes: Vec::with_capacity(128) },
            descriptors: Vec::with_capacity(32),
            attributes: Vec::with_capacity(128),
            module_attributes: FxHashMap::default(),
            members: Vec::new(),
            is_member: FxHashSet::default(),
            singulars: FxHashMap::default(),
            arrays: FxHashMap::default(),
            prelude: Prelude { object: unset, value: unset, none: unset, scalars: [unset; 4], array: AttributeId(0) },
            string: None,
            constants: constants::Constants::default(),
            units: crate::units::Units::default(),
            uses: Vec::new(),
            reported: FxHashSet::default(),
            quiet: 0,
            depth: 0,
            root: unset,
            main: unset,
        };
        checker.declare_root();
        checker.check_members();
        checker
    }

    /// The code of one level, with the data items of the descriptor and its superpatterns typed.
    pub fn code(&mut self, descriptor: DescriptorId) -> Rc<Code> {
        if let Some(code) = &self.program[descriptor].code {
            return code.clone();
        }
        self.shape(descriptor);
        let code = Rc::new(self.check_code(descriptor));
        self.program[descriptor].code.insert(code).clone()
    }

    pub fn object(&self) -> DescriptorId {
        self.prelude.object
    }

    /// The pattern of strings, if the program has needed it.
    pub fn string_if_used(&self) -> Option<DescriptorId> {
        self.string
    }

    pub fn has_errors(&self) -> bool {
        self.modules.diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error)
    }

    fn notes(&self, descriptor: DescriptorId) -> &DescriptorNotes {
        &self.descriptors[descriptor.index()]
    }

    fn notes_mut(&mut self, descriptor: DescriptorId) -> &mut DescriptorNotes {
        &mut self.descriptors[descriptor.index()]
    }

    fn spelling(&self, name: Name) -> &str {
        self.modules.ast.spelling(name)
    }

    fn title(&self, descriptor: DescriptorId) -> &str {
        self.program.title(descriptor, &self.modules.ast.names)
    }

    fn report(&mut self, diagnostic: Diagnostic) {
        if self.quiet == 0 && self.reported.insert((diagnostic.span, diagnostic.message.clone())) {
            self.modules.diagnostics.push(diagnostic);
        }
    }

    fn fail<T>(&mut self, span: Span, message: impl Into<String>) -> Option<T> {
        self.report(Diagnostic::error(span, message));
        None
    }

    /// Warns, unless the text is the built-in library's.
    fn warn(&mut self, span: Span, message: impl Into<String>) {
        if !self.modules.is_built_in(span.source) {
            self.report(Diagnostic::warning(span, message));
        }
    }

    /// Asks a question whose failure is no error.
    fn quietly<T>(&mut self, ask: impl FnOnce(&mut Self) -> T) -> T {
        self.quiet += 1;
        let answer = ask(self);
        self.quiet -= 1;
        answer
    }

    /// Works out an answer that will be remembered. Its errors count whoever asks, and it may ask further questions.
    fn follow<T>(&mut self, span: Span, ask: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let quiet = std::mem::take(&mut self.quiet);
        let answer = self.deeper(span, ask);
        self.quiet = quiet;
        answer
    }

    /// Recurses. One text is only so deep, but its names may lead on through any number of others.
    fn deeper<T>(&mut self, span: Span, ask: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.depth > MAX_NESTING + MAX_NESTING / 4 {
            let message = format!("declarations and expressions depend on one another more than {MAX_NESTING} deep");
            self.modules.diagnostics.push(Diagnostic::error(span, message));
            return None;
        }
        self.depth += 1;
        let answer = ask(self);
        self.depth -= 1;
        answer
    }
}
