//! The passes, in the order in which they run.

use rootstock_machine::Module;
use rootstock_source::{Diagnostic, Sources};

use crate::check::Checker;
use crate::lower::{Lowering, Roots};
use crate::modules::Modules;
use crate::reach::Reach;

/// What the compiler made of a program.
#[derive(Debug)]
pub struct Compiled<T> {
    /// Nothing, if there are errors.
    pub output: Option<T>,
    /// The errors and the warnings, in the order of their places.
    pub diagnostics: Vec<Diagnostic>,
    /// The files that were read.
    pub sources: Sources,
}

/// Compiles a program to a module of the RVM, which has not been verified yet.
///
/// The deepest nesting that qBeta allows takes a few MiB of stack, and several times that in a debug build.
pub fn compile(modules: Modules<'_>) -> Compiled<Module> {
    lower(modules, false, |lowering| lowering.module)
}

/// [`compile`], but every coroutine has a stack, and so a backtrace while it is suspended.
pub fn compile_for_debugging(modules: Modules<'_>) -> Compiled<Module> {
    lower(modules, true, |lowering| lowering.module)
}

/// Lists each descriptor of a program with its fields, its template, its markings, and where its objects live.
pub fn layout(modules: Modules<'_>) -> Compiled<String> {
    lower(modules, false, |mut lowering| crate::listing::describe(&mut lowering))
}

/// Lists the syntax tree of a program's main module.
pub fn syntax_tree(mut modules: Modules<'_>) -> Compiled<String> {
    let main = modules.decl(modules.main());
    let output = modules.diagnostics.is_empty().then(|| crate::syntax::outline(&modules.ast, main));
    Compiled { output, diagnostics: modules.diagnostics, sources: modules.sources }
}

fn lower<T>(modules: Modules<'_>, is_debugged: bool, finish: impl FnOnce(Lowering<'_>) -> T) -> Compiled<T> {
    let mut checker = Checker::new(modules);
    let reach = (!checker.has_errors()).then(|| Reach::of(&mut checker));
    let roots = Roots { module: checker.root, object: checker.object(), string: checker.string_if_used() };
    let mut reach = reach.filter(|_| !checker.has_errors());
    reach.iter_mut().for_each(|reach| reach.keeps_stacks = is_debugged);
    let output = reach.map(|reach| finish(Lowering::new(&checker.program, &reach, &checker.modules, &roots)));
    // Last, because this may look up names, and that makes modules part of the program.
    checker.add_warnings();
    let output = output.filter(|_| !checker.has_errors());
    let Modules { mut diagnostics, sources, .. } = checker.modules;
    diagnostics.sort_by_key(|diagnostic| (diagnostic.span.source, diagnostic.span.start));
    Compiled { output, diagnostics, sources }
}
