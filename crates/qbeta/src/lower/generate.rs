//! Generating an object: in place, or by a call of a function that does it.

use rootstock_machine::{Kind, Op, Operand, Register, Value};

use super::frames::{FrameId, Home, Need};
use super::places::{Base, Held, Object};
use super::writer::{Context, Writer};
use super::{Generation, Routine};
use crate::program::{Code, DescriptorId, Expr, ExprKind, Form, Outcome, Repr};

/// A pattern of at most this many expressions is expanded if that may save an object from being allocated.
const SMALL: u32 = 48;
/// Each expression that is expanded for the first time earns this many repetitions. So code grows linearly.
const REPETITIONS: u32 = 8;
/// How many generations of one pattern may be expanded inside one another.
const MOST_COPIES: usize = 4;
/// Deeper than this nothing is expanded, which bounds the compiler's own stack.
const DEEPEST: usize = 400;

/// The arguments of a generation, and what is wanted of it.
pub(super) struct Request {
    pub arguments: Vec<(Held, Repr)>,
    pub outcome: Outcome,
    pub yields: Repr,
}

impl Request {
    pub fn reprs(&self) -> Vec<Repr> {
        self.arguments.iter().map(|argument| argument.1).collect()
    }
}

impl<'p> Writer<'_, 'p> {
    pub fn code(&self, level: DescriptorId) -> &'p Code {
        self.program[level].code.as_deref().expect("what is generated has been checked")
    }

    /// The origin for an instance of `pattern`, if it needs one. It is evaluated and checked even if not.
    pub fn origin_for(&mut self, origin: &Expr, pattern: DescriptorId) -> Option<Object> {
        let enclosing = self.program[pattern].enclosing?;
        if let (&ExprKind::This(level), false) = (&origin.kind, self.reach[pattern].uses_origin) {
            self.require_started(level, origin.span);
            return None;
        }
        let (span, object) = (self.span, self.object(origin));
        self.span = span;
        let object = self.require(object, enclosing, self.all.title(pattern));
        self.reach[pattern].uses_origin.then(|| self.pin_object(object))
    }

    pub fn generate(&mut self, descriptor: DescriptorId, origin: Option<Object>, request: &Request) -> Held {
        let enclosing = self.program[descriptor].enclosing.filter(|&it| !self.program[it].is_static);
        let origin = origin.filter(|_| enclosing.is_some() && self.reach[descriptor].uses_origin);
        if self.is_worth_expanding(descriptor, origin, request) && self.may_expand(descriptor, origin) {
            return self.expand(descriptor, origin, request);
        }
        let Request { outcome, yields, .. } = *request;
        let generation =
            Generation { descriptor, takes_origin: origin.is_some(), arguments: request.reprs(), outcome, yields };
        if self.suspends_own_coroutine(descriptor, origin) && outcome != Outcome::Object {
            return self
                .call_with(Vec::new(), request, |this, words, kinds| this.call_subroutine(generation, words, kinds));
        }
        let function = self.all.function(Routine::Generate(generation));
        let is_kept = self.reach[descriptor].is_kept && self.reach[descriptor].stores_origin;
        let need = if is_kept { Need::KEPT_ORIGIN } else { Need::ORIGIN };
        let pointer = origin.zip(enclosing).map(|(origin, enclosing)| self.pointer(origin, enclosing, need));
        let is_new = outcome == Outcome::Object && yields == Repr::Reference && self.code(descriptor).forward.is_none();
        match self.call_with(pointer.unwrap_or_default(), request, |this, words, kinds| {
            this.call_code(function.into(), words, kinds)
        }) {
            Held::Object(object) if is_new => {
                Held::Object(Object { class: Some(descriptor), is_exact: true, is_present: true, ..object })
            }
            held => held,
        }
    }

    /// Passes an origin and the arguments to a `call` of code that generates an object.
    pub fn call_with(
        &mut self,
        mut words: Vec<Operand>,
        request: &Request,
        call: impl FnOnce(&mut Self, &[Operand], &[Kind]) -> Vec<Register>,
    ) -> Held {
        for &(argument, repr) in &request.arguments {
            words.extend(self.words(argument, repr));
        }
        let kinds = self.all.kinds(request.yields);
        let results: Vec<_> = call(self, &words, &kinds).into_iter().map(Operand::from).collect();
        self.assemble(&results, request.yields)
    }

    /// A plain method is left to the machine, which inlines by its profile. Only what it cannot see through is done here.
    fn is_worth_expanding(&self, descriptor: DescriptorId, origin: Option<Object>, request: &Request) -> bool {
        let own = &self.program[descriptor];
        let is_unallocated = |object: Object| self.is_in_registers(object);
        let is_running = |origin: Object| {
            origin.frame.is_some_and(|frame| self.frame(frame).exits.is_some() && self.frame(frame).home < Home::Static)
        };
        let is_small = || self.program.chain(descriptor).map(|level| self.reach[level].size).sum::<u32>() <= SMALL;
        let passes_frame = || {
            request
                .arguments
                .iter()
                .any(|&(held, repr)| repr == Repr::Reference && held.object().is_some_and(is_unallocated))
        };
        matches!(own.form, Form::Module | Form::Part(_) | Form::Block)
            || own.name.is_none() && own.has_block
            || origin.is_some_and(|origin| is_unallocated(origin) || own.form == Form::Binding && is_running(origin))
            || self.stepper.as_ref().is_some_and(|stepper| self.is_local_to(stepper.frame, descriptor, origin))
            || origin.is_some() && own.enclosing.is_some_and(|enclosing| self.program.is_inline(enclosing))
            || (request.outcome == Outcome::Object || passes_frame()) && is_small()
    }

    /// Whether a pattern belongs to the stackless coroutine whose function this is, and its text suspends that.
    fn suspends_own_coroutine(&self, pattern: DescriptorId, origin: Option<Object>) -> bool {
        self.reach[pattern].suspends_enclosing
            && self.stepper.as_ref().is_some_and(|stepper| self.is_local_to(stepper.frame, pattern, origin))
    }

    /// Whether a pattern is an attribute of the object in `frame`.
    fn is_local_to(&self, frame: FrameId, pattern: DescriptorId, origin: Option<Object>) -> bool {
        origin.map_or(self.program[pattern].enclosing == Some(self.frame(frame).descriptor), |origin| {
            origin.frame == Some(frame)
        })
    }

    fn may_expand(&mut self, descriptor: DescriptorId, origin: Option<Object>) -> bool {
        let (program, own) = (self.program, &self.program[descriptor]);
        // A bare block can only come round again by way of some pattern.
        if own.parent.is_some() || !matches!(own.form, Form::Block | Form::Part(_)) {
            let copies =
                || self.active.iter().map(|&frame| self.frame(frame)).filter(|frame| frame.descriptor == descriptor);
            let base =
                |origin: Option<Object>| origin.map(|origin| origin.base).filter(|base| matches!(base, Base::Frame(_)));
            let is_recursive = own.form != Form::Block
                && copies().any(|copy| base(copy.origins.first().map(|it| it.1)) == base(origin));
            if is_recursive || copies().count() >= MOST_COPIES {
                return false;
            }
        }
        self.afford(program.chain(descriptor))
    }

    /// Takes the code of these levels out of what the function may still grow by, if that is enough.
    pub fn afford(&mut self, levels: impl Iterator<Item = DescriptorId>) -> bool {
        if self.depth > DEEPEST {
            return false;
        }
        let mut cost = 0;
        for level in levels {
            let size = self.reach[level].size + 1;
            if self.expanded.insert(level) {
                self.allowance = self.allowance.saturating_add(size * REPETITIONS);
            } else {
                cost += size;
            }
        }
        self.allowance.checked_sub(cost).map(|rest| self.allowance = rest).is_some()
    }

    /// The body of a function that generates an object. Gives its results.
    pub fn generation_routine(&mut self, generation: &Generation) -> Vec<Operand> {
        let Generation { descriptor, takes_origin, outcome, yields, .. } = *generation;
        self.span = self.program[descriptor].span;
        let enclosing = self.program[descriptor].enclosing.filter(|_| takes_origin);
        let origin = enclosing.map(|enclosing| self.parameter_object(enclosing, 0));
        let mut next = enclosing.map_or(0, |enclosing| self.all.pointer_kinds(enclosing).len() as u32);
        let mut arguments = Vec::new();
        for &repr in &generation.arguments {
            let words: Vec<_> = (next..).zip(self.all.kinds(repr)).map(|(at, _)| Register(at).into()).collect();
            next += words.len() as u32;
            arguments.push((self.assemble(&words, repr), repr));
        }
        if outcome == Outcome::Object && yields == Repr::Reference && self.code(descriptor).forward.is_none() {
            self.require_home(
                descriptor,
                Need { home: Home::Heap, reason: "it is what a call that is not inlined yields" },
            );
        }
        let held = self.expand(descriptor, origin, &Request { arguments, outcome, yields });
        self.words(held, yields)
    }

    /// Writes a generation out in place.
    pub fn expand(&mut self, descriptor: DescriptorId, origin: Option<Object>, request: &Request) -> Held {
        let (outer, span) = (self.context, self.span);
        let (frame, object) = self.new_frame(descriptor);
        self.enter(object, descriptor);
        self.active.push(frame);
        let code = self.code(descriptor);
        let held = if let (Some(forward), Some(receiver)) = (code.forward, &code.parent_origin) {
            self.frame_mut(frame).origins.extend(origin.map(|origin| (descriptor, origin)));
            let receiver = self.object(receiver);
            self.span = span;
            self.dispatch(receiver, forward, request)
        } else {
            self.bind(frame, origin, request, outer);
            (self.context, self.span) = (outer, span);
            self.run(frame, object);
            self.span = span;
            self.outcome(object, descriptor, request)
        };
        self.active.pop();
        (self.context, self.span) = (outer, span);
        held
    }

    /// Gives each level of a new object its origin and its arguments, from the most specific up.
    fn bind(&mut self, frame: FrameId, mut origin: Option<Object>, request: &Request, outer: Context) {
        let Context { object, level: descriptor, .. } = self.context;
        let program = self.program;
        if program[descriptor].form == Form::Binding
            && program.data_formals(descriptor).count() > request.arguments.len()
        {
            self.fail("this pattern takes more arguments than the virtual that it is bound to is given".to_owned());
        }
        for (formal, &(argument, repr)) in program.data_formals(descriptor).zip(&request.arguments) {
            let argument = self.convert(argument, repr, program[formal].repr);
            self.set(object, formal, argument);
        }
        let (holder, span) = (origin, self.span);
        for level in program.chain(descriptor) {
            (self.context, self.span) = (outer, span);
            self.enter(object, level);
            if let Some(origin) = origin {
                self.set_origin(frame, object, level, origin);
            }
            let code = self.code(level);
            origin = code.parent_origin.as_ref().zip(program[level].parent).and_then(|(path, parent)| {
                self.at(path.span);
                self.origin_for(path, parent)
            });
            for (formal, argument) in &code.arguments {
                let argument = self.value(argument);
                self.set(object, *formal, argument);
            }
        }
        self.span = span;
        self.clear(frame, object);
        if let (Form::Part(item), Some(enclosing)) = (program[descriptor].form, program[descriptor].enclosing) {
            let holder = if program[enclosing].is_static { Some(self.static_frame(enclosing).1) } else { holder };
            holder.inspect(|&holder| self.set(holder, item, Held::Object(object)));
        }
    }

    fn set_origin(&mut self, frame: FrameId, object: Object, level: DescriptorId, origin: Object) {
        self.frame_mut(frame).origins.push((level, origin));
        // A value is copied with its origin, so even in registers it must really hold it.
        let home = if self.program.is_inline(level) { Home::Heap } else { self.frame(frame).home };
        if home != Home::Registers {
            self.store_origin(
                object,
                level,
                origin,
                if home == Home::Stack { Need::ORIGIN } else { Need::KEPT_ORIGIN },
            );
        }
    }

    fn store_origin(&mut self, object: Object, level: DescriptorId, origin: Object, need: Need) {
        let (Some(offset), Some(enclosing)) = (self.all.layout(level).origin, self.program[level].enclosing) else {
            return;
        };
        let words = self.pointer(origin, enclosing, need).into_iter().zip(self.all.pointer_kinds(enclosing));
        for ((word, kind), offset) in words.zip((offset..).step_by(4)) {
            self.write(object.field(offset), kind, word);
        }
    }

    /// A value that is made of a bare number has no generation to give it origins, but those that are modules it can have.
    pub fn give_static_origins(&mut self, value: Object, class: DescriptorId) {
        let mut origin = None;
        for level in self.program.chain(class) {
            let enclosing = self.program[level].enclosing.filter(|&it| self.program[it].is_static);
            origin = enclosing.or(origin);
            if let Some(origin) = origin.filter(|_| self.reach[level].stores_origin) {
                let origin = self.static_frame(origin).1;
                self.store_origin(value, level, origin, Need::KEPT_ORIGIN);
            }
            let path = self.program[level].code.as_ref().and_then(|code| code.parent_origin.as_ref());
            origin = match path.map(|path| &path.kind) {
                Some(&ExprKind::This(wanted)) if self.program[wanted].is_static => Some(wanted),
                Some(&ExprKind::This(wanted)) => origin.filter(|_| Some(wanted) == self.program[level].enclosing),
                _ => None,
            };
        }
    }

    fn outcome(&mut self, object: Object, descriptor: DescriptorId, request: &Request) -> Held {
        let (held, repr) = match (request.outcome, self.program[descriptor].result) {
            (Outcome::Object, _) => (Held::Object(object), self.program.instance_repr(descriptor)),
            (Outcome::Result, Some(result)) => (self.get(object, result), self.program[result].repr),
            _ => (Held::Nothing, Repr::Void),
        };
        self.convert(held, repr, request.yields)
    }

    /// The enclosing object at the level `wanted`.
    pub fn this(&mut self, wanted: DescriptorId) -> Object {
        if self.program[wanted].is_static {
            return self.static_frame(wanted).1;
        }
        let Context { mut object, mut level, .. } = self.context;
        while let Some(enclosing) = self.program[level].enclosing.filter(|_| level != wanted) {
            object = self.origin(object, level, enclosing);
            level = enclosing;
        }
        object
    }

    fn origin(&mut self, object: Object, level: DescriptorId, enclosing: DescriptorId) -> Object {
        let known = object.frame.and_then(|frame| {
            let (origins, depth) = (&self.frame(frame).origins, self.program[level].depth);
            origins.get(origins.partition_point(|&(own, _)| self.program[own].depth > depth)).filter(|it| it.0 == level)
        });
        if let Some(&(_, origin)) = known {
            return origin;
        }
        let offset = self.all.layout(level).origin.expect("an origin that is used is stored");
        let words = self.all.pointer_kinds(enclosing).into_iter().zip((offset..).step_by(4));
        let pointer: Vec<_> = words.map(|(kind, offset)| self.read_origin(object.field(offset), kind, level)).collect();
        let origin = self.pointee(&pointer, enclosing);
        if self.program.is_inline(level) {
            let message = format!("this `{}` has no origin, since it was never constructed", self.all.title(level));
            self.fail_if(Op::JumpEq, [pointer[0], Value::Nil.into()], message, &[]);
        }
        origin
    }

    fn read_origin(&mut self, place: Object, kind: Kind, level: DescriptorId) -> Operand {
        if self.program.is_inline(level) { self.read(place, kind) } else { self.read_fixed(place, kind, true) }
    }

    /// Writes code of one level of an object.
    pub fn perform(&mut self, object: Object, level: DescriptorId, code: &[Expr]) {
        let (outer, span) = (self.context, self.span);
        self.enter(object, level);
        self.depth += 1;
        code.iter().for_each(|statement| _ = self.value(statement));
        self.depth -= 1;
        (self.context, self.span) = (outer, span);
    }
}
