//! The calls under way, as the source has them: an inlined call is a frame like any other.

use std::ops::ControlFlow;

use rootstock::machine::{Definition, FunctionId, Register};
use rootstock::source::{Sources, Span};
use rootstock_runtime::{Activation, Scene, Strand};

/// The segment, the place in it, and the depth of inlining. A callee's is greater than its caller's.
pub(crate) type Height = (usize, usize, usize);

/// The most frames of one stack that are looked at.
pub(crate) const MAX_FRAMES: usize = 10_000;

/// A span, and the inlined calls that lead to it, innermost first.
pub(crate) fn inlined_calls(sources: &Sources, span: Span) -> impl Iterator<Item = Span> {
    std::iter::successors(Some(span), |span| Some(sources.inlining(span.source)?.1)).take_while(|span| !span.is_none())
}

pub(crate) fn is_library(sources: &Sources, span: Span) -> bool {
    sources.get(span.source).is_none_or(|source| source.is_library())
}

/// The text of a line, as it is safe to show.
pub(crate) fn line_text(source: &rootstock::source::Source, line: u32) -> String {
    const LONGEST: usize = 200;
    let text = if source.has_text() { &source.text()[source.line_range(line)] } else { &[][..] };
    let text = String::from_utf8_lossy(&text[..text.len().min(LONGEST)]);
    text.trim_end().replace(|character: char| character.is_control() && character != '\t', " ")
}

#[derive(Clone, Debug)]
pub(crate) struct Frame {
    pub routine: String,
    pub span: Span,
    pub height: Height,
    pub function: FunctionId,
    pub coroutine: u32,
    coroutine_start: usize,
    pub registers: Vec<u64>,
    pub references: Vec<Register>,
    pub bindings: Vec<u64>,
}

/// What tells a frame from all others that exist with it, wherever its coroutine runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Identity {
    pub strand: Strand,
    height: Height,
    function: FunctionId,
}

impl Frame {
    /// `strand` is where it was found.
    pub fn identity(&self, strand: Strand) -> Identity {
        let (segment, place, depth) = self.height;
        let strand = if self.coroutine == 0 { strand } else { Strand::Coroutine(self.coroutine) };
        Identity { strand, height: (segment - self.coroutine_start, place, depth), function: self.function }
    }
}

/// The first `most` frames of a thread or a coroutine, innermost first.
pub(crate) fn frames(scene: &dyn Scene, sources: &Sources, strand: Strand, most: usize) -> Vec<Frame> {
    let (program, mut frames) = (scene.runtime().program(), Vec::new());
    scene.activations(strand, &mut |activation| {
        let Activation { function, span, height, registers, references, bindings, coroutine, coroutine_start } =
            activation;
        let origin = program.origin(function);
        let Definition::Code(code) = &program.declared(origin).definition else { return ControlFlow::Continue(()) };
        let count = code.registers.len();
        let calls: Vec<Span> = inlined_calls(sources, span).collect();
        frames.extend(calls.iter().zip((0..calls.len()).rev()).map(|(&span, depth)| Frame {
            routine: sources.inlining(span.source).map_or(program.name(origin), |(routine, _)| routine).to_owned(),
            span,
            height: (height.0, height.1, depth),
            function,
            coroutine,
            coroutine_start,
            registers: registers[..count.min(registers.len())].to_vec(),
            references: references.to_vec(),
            bindings: bindings.to_vec(),
        }));
        if frames.len() < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    frames
}

/// Where the running thread stands.
pub(crate) fn innermost(scene: &dyn Scene, sources: &Sources) -> (Span, Height) {
    let mut found = (Span::NONE, Height::default());
    scene.activations(Strand::Thread(scene.thread()), &mut |Activation { span, height, .. }| {
        found = (span, (height.0, height.1, inlined_calls(sources, span).skip(1).count()));
        ControlFlow::Break(())
    });
    found
}
