//! From a checked program to a module of the RVM.
//!
//! In qBeta every call, block and round of a loop makes an object. Lowering evaluates that away. It writes the generation
//! of a block out in place, level by level, so that each `inner` and each virtual of the block's own is known, and keeps
//! the object in registers. Only if some code turns out to need the object's address is the function written again,
//! with that object on the data stack, or on the heap if it may outlive its generation.

mod checks;
mod coroutines;
mod dispatch;
mod exits;
mod expression;
mod facts;
mod frames;
mod generate;
mod input_output;
pub(crate) mod layout;
mod modules;
mod names;
mod places;
mod primitives;
mod recursion;
mod stackless;
mod strings;
pub(crate) mod templates;
mod writer;

use std::collections::VecDeque;
use std::rc::Rc;

use rootstock_machine::standard::Standard;
use rootstock_machine::{DataId, FunctionId, Kind, Module, Signature, Symbol, TextId, VariableId};
use rootstock_source::{SourceId, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::modules::Modules;
use crate::program::{DescriptorId, Form, Outcome, Program, Repr};
use crate::reach::Reach;
pub(crate) use frames::Home;
use templates::{Selector, Template};
use writer::Writer;

/// What a function of the module does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Routine {
    /// Generates the root module.
    Entry(DescriptorId),
    Generate(Generation),
    /// Runs the statements that an instance of `class` has below `level`.
    Inner {
        class: DescriptorId,
        level: DescriptorId,
    },
    /// Runs an object that exists: its declarations, unless it is told to skip them, and its statements.
    Run(DescriptorId),
    /// The same, under a mark through which other functions leave or restart the object.
    Marked(DescriptorId),
    /// Runs an object that has no stack, until it is suspended or ends.
    Step(DescriptorId),
    /// Runs the statements of an object that has ended, whatever its class.
    Again,
    /// Resumes the object that is forked at this place, where an error in that is shown.
    Thread(rootstock_source::Span),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Generation {
    pub descriptor: DescriptorId,
    takes_origin: bool,
    arguments: Vec<Repr>,
    outcome: Outcome,
    yields: Repr,
}

/// Where the instances of a descriptor that one place generates are kept.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placement {
    pub descriptor: DescriptorId,
    pub home: Home,
    /// If they are in memory: why, and the place that needs it.
    pub reason: Option<(&'static str, Span)>,
}

pub(crate) struct Lowering<'p> {
    pub program: &'p Program,
    pub reach: &'p Reach,
    pub modules: &'p Modules<'p>,
    pub module: Module,
    pub templates: FxHashMap<DescriptorId, Template>,
    pub placements: Vec<Placement>,
    /// The pattern of strings, if the program has any.
    string: Option<DescriptorId>,
    /// The pattern `Object`.
    object: DescriptorId,
    layouts: Vec<Option<Rc<layout::Layout>>>,
    offsets: Vec<u32>,
    /// For the classes without a stack, their fields and what they save after those.
    pub whole_layouts: FxHashMap<DescriptorId, layout::Layout>,
    /// The resumable classes that have stacks, and those that have turned out to need them.
    stackful: FxHashSet<DescriptorId>,
    lacking_stacks: Vec<DescriptorId>,
    given_stacks: FxHashSet<Option<DescriptorId>>,
    used_templates: Vec<DescriptorId>,
    /// The slots of the descriptors under each top superpattern.
    selectors: FxHashMap<DescriptorId, Vec<Selector>>,
    sole_classes: FxHashMap<DescriptorId, Option<DescriptorId>>,
    sole_bindings: FxHashMap<(DescriptorId, crate::program::AttributeId), Option<DescriptorId>>,
    statics: FxHashMap<DescriptorId, DataId>,
    /// By the address of the text, which the entry keeps from being used again.
    literals: FxHashMap<*const u8, (DataId, Rc<[u8]>)>,
    empty_text: Rc<[u8]>,
    texts: FxHashMap<String, TextId>,
    inlined_sources: FxHashMap<(SourceId, DescriptorId, Span), SourceId>,
    imports: Vec<(Standard, FunctionId)>,
    /// The last identity hash that was given out.
    hash_counter: Option<DataId>,
    start_flags: FxHashMap<DescriptorId, Option<DataId>>,
    /// Holds the address at which a forked thread has its object.
    core: Option<VariableId>,
    functions: FxHashMap<Routine, FunctionId>,
    unwritten: VecDeque<(Routine, FunctionId)>,
}

/// The patterns that lowering must know.
pub(crate) struct Roots {
    pub module: DescriptorId,
    pub object: DescriptorId,
    pub string: Option<DescriptorId>,
}

impl<'p> Lowering<'p> {
    /// Lowers all that is reached from the root module.
    pub fn new(program: &'p Program, reach: &'p Reach, modules: &'p Modules<'p>, roots: &Roots) -> Lowering<'p> {
        /// After this many attempts every coroutine gets a stack.
        const MOST_ATTEMPTS: usize = 4;
        let mut stackful = FxHashSet::default();
        for _ in 0..if reach.keeps_stacks { 0 } else { MOST_ATTEMPTS } {
            let lowering = Lowering::attempt(program, reach, modules, roots, stackful);
            if lowering.lacking_stacks.is_empty() {
                return lowering;
            }
            stackful = lowering.stackful;
            stackful.extend(lowering.lacking_stacks);
        }
        Lowering::attempt(
            program,
            reach,
            modules,
            roots,
            (0..program.descriptors.len() as u32).map(DescriptorId).collect(),
        )
    }

    fn attempt(
        program: &'p Program,
        reach: &'p Reach,
        modules: &'p Modules<'p>,
        roots: &Roots,
        stackful: FxHashSet<DescriptorId>,
    ) -> Lowering<'p> {
        let mut lowering = Lowering {
            program,
            reach,
            modules,
            module: Module { sources: modules.sources.clone(), ..Module::default() },
            templates: FxHashMap::default(),
            placements: Vec::new(),
            string: roots.string,
            object: roots.object,
            layouts: vec![None; program.descriptors.len()],
            offsets: vec![0; program.attributes.len()],
            whole_layouts: FxHashMap::default(),
            stackful,
            lacking_stacks: Vec::new(),
            given_stacks: FxHashSet::default(),
            used_templates: Vec::new(),
            selectors: FxHashMap::default(),
            sole_classes: FxHashMap::default(),
            sole_bindings: FxHashMap::default(),
            statics: FxHashMap::default(),
            literals: FxHashMap::default(),
            empty_text: Rc::from([]),
            texts: FxHashMap::default(),
            inlined_sources: FxHashMap::default(),
            imports: Vec::new(),
            hash_counter: None,
            start_flags: FxHashMap::default(),
            core: None,
            functions: FxHashMap::default(),
            unwritten: VecDeque::new(),
        };
        lowering.module.entry = Some(lowering.function(Routine::Entry(roots.module)));
        while !lowering.unwritten.is_empty() {
            while let Some((routine, function)) = lowering.unwritten.pop_front() {
                let body = Writer::body_of(&mut lowering, &routine, function);
                lowering.module.define(function, &body);
            }
            lowering.fill_templates();
        }
        lowering.finish_templates();
        lowering
    }

    pub fn title(&self, descriptor: DescriptorId) -> &'p str {
        self.program.title(descriptor, &self.modules.ast.names)
    }

    /// What backtraces call a descriptor: a method has the name of its class before its own.
    fn full_title(&self, descriptor: DescriptorId) -> String {
        let own = &self.program[descriptor];
        let is_member = own.name.is_some() && matches!(own.form, Form::Pattern | Form::Binding);
        match own
            .enclosing
            .filter(|&outer| is_member && matches!(self.program[outer].form, Form::Pattern | Form::Part(_)))
        {
            Some(outer) => format!("{}.{}", self.title(outer), self.title(descriptor)),
            None => self.title(descriptor).to_owned(),
        }
    }

    /// The descriptor that a backtrace names for the code of `level`: a block belongs to the pattern that it stands in.
    fn routine_of(&self, level: DescriptorId) -> DescriptorId {
        let is_named =
            |&outer: &DescriptorId| self.program[outer].name.is_some() && self.program[outer].form != Form::Block;
        self.program.nest(level).find(is_named).unwrap_or(level)
    }

    /// The id that a file has for the code of `routine`, where that is inlined at `call`.
    fn inlined_source(&mut self, file: SourceId, routine: DescriptorId, call: Span) -> SourceId {
        if let Some(&known) = self.inlined_sources.get(&(file, routine, call)) {
            return known;
        }
        let title = self.full_title(routine);
        let source = self.module.sources.add_inlined(file, title, call).unwrap_or(file);
        self.inlined_sources.insert((file, routine, call), source);
        source
    }

    /// The descriptor whose code a routine runs.
    fn subject(&self, routine: &Routine) -> DescriptorId {
        match *routine {
            Routine::Generate(Generation { descriptor: class, .. })
            | Routine::Entry(class)
            | Routine::Inner { class, .. }
            | Routine::Run(class)
            | Routine::Step(class)
            | Routine::Marked(class) => class,
            Routine::Again | Routine::Thread(_) => self.object,
        }
    }

    /// The function for a routine. It is written later.
    fn function(&mut self, routine: Routine) -> FunctionId {
        if let Some(&function) = self.functions.get(&routine) {
            return function;
        }
        let signature = match &routine {
            Routine::Entry(_) => Signature::default(),
            Routine::Generate(generation) => self.signature(generation),
            &Routine::Inner { class, .. } => Signature::new(self.pointer_kinds(class), []),
            Routine::Run(_) => Signature::new([Kind::Ref, Kind::I32], []),
            Routine::Marked(_) => Signature::new([Kind::I64, Kind::Ref, Kind::I32], [Kind::I32]),
            Routine::Step(_) | Routine::Again => Signature::new([Kind::Ref], []),
            Routine::Thread(_) => Signature::new([Kind::Ref, Kind::Ref], []),
        };
        let descriptor = self.subject(&routine);
        let name = match routine {
            Routine::Thread(_) => "fork".to_owned(),
            _ => self.full_title(self.routine_of(descriptor)),
        };
        let function = self.module.declare(Symbol::private(name).at(self.program[descriptor].span), signature);
        self.functions.insert(routine.clone(), function);
        self.unwritten.push_back((routine, function));
        function
    }

    fn signature(&mut self, generation: &Generation) -> Signature {
        let origin = self.program[generation.descriptor].enclosing.filter(|_| generation.takes_origin);
        let mut parameters = origin.map_or_default(|origin| self.pointer_kinds(origin));
        for &argument in &generation.arguments {
            parameters.extend(self.kinds(argument));
        }
        Signature::new(parameters, self.kinds(generation.yields))
    }

    fn text(&mut self, text: String) -> TextId {
        *self.texts.entry(text).or_insert_with_key(|text| self.module.add_text(text))
    }

    fn import(&mut self, function: Standard) -> FunctionId {
        self.imports.iter().find(|(known, _)| *known == function).map(|&(_, id)| id).unwrap_or_else(|| {
            let id = self.module.import_standard(function);
            self.imports.push((function, id));
            id
        })
    }
}
