//! A stack of activations, with the state that goes with it.
//!
//! A thread runs a chain of segments, each waiting for the next. A coroutine starts a segment, and
//! so does a call that has a mark or a clean-up, or comes from a host function. Suspending detaches
//! the end of the chain, and an exit or a trap drops it: no engine has to unwind a frame.

use rootstock_machine::FunctionId;

use crate::bindings::Bindings;
use crate::data_stack::DataStack;
use crate::values::{Kinds, Values};
use crate::{Context, Engine, Stop};

/// Why a segment was started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Role {
    /// Rust code waits for it: it is the first of its thread, or a host function has called it.
    #[default]
    Entered,
    Marked {
        mark: u64,
        catches: bool,
    },
    Ensured,
    Coroutine {
        object: u32,
        slot: u32,
    },
}

impl Role {
    /// The object of a coroutine.
    #[inline]
    pub(crate) fn coroutine(self) -> Option<u32> {
        if let Role::Coroutine { object, .. } = self { Some(object) } else { None }
    }

    /// Whether it is the coroutine that a `SUSPEND` names. Nil names any.
    #[inline]
    pub(crate) fn is_suspended_by(self, wanted: u32) -> bool {
        self.coroutine().is_some_and(|object| wanted == 0 || object == wanted)
    }
}

/// An exit or a trap that has stopped on its way, for a clean-up to run.
#[derive(Debug)]
pub(crate) enum Unwinding {
    /// `depth` is where in the chain the mark was last seen.
    Exit {
        mark: u64,
        depth: usize,
        values: Values,
    },
    Trap(Stop),
}

/// What few segments need.
pub(crate) struct Extras<S> {
    /// The exits and traps whose clean-ups it is running.
    pub(crate) unwinding: Vec<Unwinding>,
    /// While it is suspended, the rest of its chain, outermost first.
    pub(crate) inner: Chain<S>,
    /// What it is to receive from the first of those, while `expects` is for its next resumption.
    pub(crate) expects_of_inner: Kinds,
}

/// Segments stay in their boxes, because they change hands at every switch.
pub(crate) type Chain<S> = Vec<Box<Segment<S>>>;

/// The words of the context that belong to the running segment.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Saved {
    data_top: u64,
    data_limit: u64,
    pub(crate) local_objects: u64,
}

impl Saved {
    #[inline]
    pub(crate) fn of(context: &Context) -> Saved {
        Saved { data_top: context.data_top, data_limit: context.data_limit, local_objects: context.local_objects }
    }

    #[inline]
    pub(crate) fn restore(self, context: &mut Context) {
        (context.data_top, context.data_limit) = (self.data_top, self.data_limit);
        context.local_objects = self.local_objects;
    }
}

#[derive(Default)]
pub(crate) struct Segment<S> {
    pub(crate) stack: S,
    pub(crate) role: Role,
    pub(crate) bindings: Bindings,
    pub(crate) data: DataStack,
    pub(crate) saved: Saved,
    /// What the instruction at which it waits is to receive.
    pub(crate) expects: Kinds,
    /// What its function returns.
    pub(crate) returns: Kinds,
    /// Its function, until that is first run.
    pub(crate) unstarted: Option<FunctionId>,
    /// The arguments of that function, or results that it keeps while it waits.
    pub(crate) held: Values,
    /// The steps left to it, if it was resumed for so many.
    pub(crate) budget: Option<u64>,
    /// How many more regions without preemption it has started than ended.
    pub(crate) regions: i32,
    pub(crate) extras: Option<Box<Extras<S>>>,
}

impl<S> Segment<S> {
    pub(crate) fn is_entered(&self) -> bool {
        self.role == Role::Entered
    }

    /// Keeps its words of the context, and puts those of `next` there.
    #[inline(always)]
    pub(crate) fn give_way_to(&mut self, next: &Segment<S>, context: &mut Context) {
        self.saved = Saved::of(context);
        next.saved.restore(context);
        context.bindings = next.bindings.address();
    }

    pub(crate) fn extras(&mut self) -> &mut Extras<S> {
        self.extras.get_or_insert_with(|| {
            Box::new(Extras { unwinding: Vec::new(), inner: Vec::new(), expects_of_inner: Kinds::default() })
        })
    }

    /// Takes the segments that were suspended along with it.
    #[inline]
    pub(crate) fn take_inner(&mut self) -> Chain<S> {
        let Some(extras) = self.extras.as_mut().filter(|extras| !extras.inner.is_empty()) else { return Chain::new() };
        self.expects = extras.expects_of_inner;
        std::mem::take(&mut extras.inner)
    }

    /// Visits it, and the segments that were suspended along with it.
    pub(crate) fn with_inner(&mut self, visit: &mut dyn FnMut(&mut Segment<S>)) {
        visit(self);
        self.extras.iter_mut().flat_map(|extras| &mut extras.inner).for_each(|inner| visit(inner));
    }

    /// Replaces each reference that it holds outside guest memory. Gives the number of frames.
    pub(crate) fn roots(&mut self, engine: &impl Engine<Stack = S>, visit: &mut dyn FnMut(u32) -> u32) -> usize {
        if let Role::Coroutine { object, .. } = &mut self.role {
            *object = visit(*object);
        }
        self.held.roots(visit);
        for unwinding in self.extras.iter_mut().flat_map(|extras| &mut extras.unwinding) {
            if let Unwinding::Exit { values, .. } = unwinding {
                values.roots(visit);
            }
        }
        engine.roots(&mut self.stack, visit)
    }
}
