//! Whether a program is LIR, and whether it is in SSA form.

use rootstock_source::Diagnostic;
use rustc_hash::FxHashMap;

use crate::program::Program;
use crate::syntax::{Form, Name, NodeId};

impl Program {
    /// What keeps the program from being LIR, as OVM defines it.
    pub fn lir_errors(&self) -> Vec<Diagnostic> {
        let ast = &self.ast;
        let mut errors = Vec::new();
        let mut open: Vec<NodeId> = Vec::new();
        for (node, form) in ast.forms(0..ast.len()) {
            while open.pop_if(|parent| ast.after(*parent) <= node).is_some() {}
            let parent = open.last().copied();
            let is_source = parent.is_some_and(|parent| match ast.form(parent) {
                Form::Move => node != parent + 1,
                other => other == Form::Sxp,
            });
            errors.extend(match form {
                Form::Eseq => Some(self.error(node, "eseq not allowed in LIR")),
                Form::Seq if parent.is_some() => Some(self.error(node, "nested seq not allowed in LIR")),
                Form::Call(_) if !is_source => {
                    let error = self.error(node, "call illegal in LIR");
                    Some(error.with_note("a call must stand right under `sxp`, or be the source of a `move`"))
                }
                Form::CJump(_) => self.misplaced_cjump(node, parent.map_or(ast.len(), |parent| ast.after(parent))),
                _ => None,
            });
            open.push(node);
        }
        errors
    }

    /// What HAVM's `--low` refuses: all that OVM does, and a call that is moved to memory.
    pub fn havm_lir_errors(&self) -> Vec<Diagnostic> {
        let ast = &self.ast;
        let stores =
            ast.forms(0..ast.len()).filter(|&(node, form)| form == Form::Move && ast.form(node + 1) == Form::Mem);
        let calls =
            stores.map(|(node, _)| ast.pair(node).1).filter(|&source| matches!(ast.form(source), Form::Call(_)));
        let mut errors = self.lir_errors();
        errors.extend(calls.map(|call| self.error(call, "invalid call: HAVM's LIR moves a call only to a temp")));
        errors.sort_by_key(|error| error.span);
        errors
    }

    fn misplaced_cjump(&self, cjump: NodeId, list_end: NodeId) -> Option<Diagnostic> {
        let (ast, next) = (&self.ast, self.ast.after(cjump));
        let wanted = ast.named(ast.branches(cjump)[1])?;
        let message = match (next < list_end).then(|| ast.form(next)) {
            Some(Form::Label(found)) if found == wanted => return None,
            Some(Form::Label(found)) => {
                format!("Cjump followed by wrong label ({} instead of {})", ast.spelling(found), ast.spelling(wanted))
            }
            _ => "Cjump not followed by a label".into(),
        };
        Some(self.error(cjump, message).with_note("in LIR, a cjump's false label comes right after it"))
    }

    /// The second `move`s to a temp. As in OVM, that is in the whole file, and `fp`, `sp`, `rv` and
    /// the names that start with `i` are exempt.
    pub fn ssa_errors(&self) -> Vec<Diagnostic> {
        let ast = &self.ast;
        let is_exempt = |name: Name| name.is_global() || name == Name::RV || ast.spelling(name).starts_with('i');
        let mut firsts = FxHashMap::default();
        let redefinition = |node| {
            let name = ast.assigned(node).filter(|&name| !is_exempt(name))?;
            let first = *firsts.entry(name).or_insert(node);
            let error = || self.error(node, format!("redefinition of temp `{}`", ast.spelling(name)));
            (first != node).then(|| error().with_related(ast.span(first), "first defined here"))
        };
        (0..ast.len()).filter_map(redefinition).collect()
    }
}
