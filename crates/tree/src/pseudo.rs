//! A program as short infix statements, for reading.

use std::fmt::Write;

use rootstock_machine::Op;
use rustc_hash::FxHashSet;

use crate::linearize::{Calls, Lifter};
use crate::program::{Callee, Meaning, Program};
use crate::syntax::{Ast, Form, Name, NodeId, Operator, Quoted};

/// The most static links that are followed in one expression.
const LONGEST_CHAIN: usize = 32;

/// Each routine as a list of statements, each after the number of its line in the source.
pub fn pseudo(program: &Program) -> String {
    program.ast.with_stack(|| {
        let mut lifter = Lifter::new(program, Calls::Stay);
        let bodies: Vec<_> = program.routines.iter().map(|routine| lifter.routine(routine)).collect();
        let flat = &lifter.flat;
        let bodies: Vec<Vec<NodeId>> = bodies.into_iter().map(|body| flat.siblings(body).collect()).collect();
        let links = vec![Link::default(); bodies.len()];
        let mut printer = Printer { program, flat, links, routine: 0, text: String::new() };
        printer.find_links(&bodies);
        bodies.iter().enumerate().for_each(|(index, body)| printer.routine(index, body));
        printer.text
    })
}

/// A routine's static link.
#[derive(Clone, Copy, Default)]
struct Link {
    /// The routine whose frame it is given as its first argument.
    parent: Option<usize>,
    /// Where in its frame it keeps that, and the statement that puts it there.
    slot: Option<(i32, NodeId)>,
}

struct Printer<'a> {
    program: &'a Program,
    flat: &'a Ast,
    links: Vec<Link>,
    routine: usize,
    text: String,
}

impl<'a> Printer<'a> {
    fn find_links(&mut self, bodies: &[Vec<NodeId>]) {
        let flat = self.flat;
        let mut pending = Vec::from_iter(self.program.main());
        while let Some(routine) = pending.pop() {
            self.routine = routine;
            let keeps_link = |&node: &NodeId| {
                let (place, source) = (flat.form(node) == Form::Move).then(|| flat.pair(node))?;
                let is_link = matches!(flat.form(source), Form::Temp(name) if flat.spelling(name) == "i0");
                let (base, offset) = self.slot(place).filter(|_| is_link && self.links[routine].parent.is_some())?;
                (flat.form(base) == Form::Temp(Name::FP)).then_some((offset, node))
            };
            self.links[routine].slot = bodies[routine].iter().find_map(keeps_link);
            for node in bodies[routine].iter().flat_map(|&statement| statement..flat.after(statement)) {
                if let Some(callee) = self.callee(node).filter(|&callee| Some(callee) != self.program.main())
                    && self.links[callee].parent.is_none()
                    && let Some(parent) = flat.arguments(node).next().and_then(|first| self.frame(first, 0))
                {
                    self.links[callee].parent = Some(parent);
                    pending.push(callee);
                }
            }
        }
    }

    fn callee(&self, node: NodeId) -> Option<usize> {
        let name = matches!(self.flat.form(node), Form::Call(_)).then(|| self.flat.named(node + 1))??;
        if let Callee::Routine(routine) = self.program.callee_named(name) { Some(routine) } else { None }
    }

    /// The base and the offset of a `mem`.
    fn slot(&self, node: NodeId) -> Option<(NodeId, i32)> {
        (self.flat.form(node) == Form::Mem).then(|| self.flat.displaced(node + 1).unwrap_or((node + 1, 0)))
    }

    /// The routine whose frame an expression points at: it is `fp`, or follows static links from there.
    fn frame(&self, node: NodeId, followed: usize) -> Option<usize> {
        if self.flat.form(node) == Form::Temp(Name::FP) {
            return Some(self.routine);
        }
        let (base, offset) = self.slot(node).filter(|_| followed < LONGEST_CHAIN)?;
        let link = self.links[self.frame(base, followed + 1)?];
        link.parent.filter(|_| link.slot.is_some_and(|slot| slot.0 == offset))
    }

    fn title(&self, routine: usize) -> &'a str {
        self.program.title(&self.program.routines[routine])
    }

    /// The size of the frame and the statements within, if they stand between the usual prologue and epilogue.
    fn unframed<'b>(&self, body: &'b [NodeId]) -> Option<(i32, &'b [NodeId])> {
        let (flat, [save, point, grow, within @ .., shrink, restore]) = (self.flat, body) else { return None };
        let copies =
            |node: NodeId, to, from| flat.assigned(node) == Some(to) && flat.form(node + 2) == Form::Temp(from);
        let saved = flat.assigned(*save).filter(|saved| !saved.is_global())?;
        let (base, offset) = (flat.assigned(*grow) == Some(Name::SP)).then(|| flat.displaced(grow + 2))??;
        let prologue = copies(*save, saved, Name::FP) && copies(*point, Name::FP, Name::SP);
        let epilogue = copies(*shrink, Name::SP, Name::FP) && copies(*restore, Name::FP, saved);
        (prologue && epilogue && flat.form(base) == Form::Temp(Name::SP)).then_some((offset.wrapping_neg(), within))
    }

    fn routine(&mut self, index: usize, body: &[NodeId]) {
        let (flat, routine, link) = (self.flat, &self.program.routines[index], self.links[index]);
        self.routine = index;
        let (title, mut facts) = (self.title(index), Vec::new());
        facts.extend(
            routine
                .name
                .map(|name| flat.spelling(name))
                .filter(|&label| label != title)
                .map(|label| format!("label {label}")),
        );
        facts.extend(link.parent.map(|parent| format!("within {}", self.title(parent))));
        let unframed = self.unframed(body);
        facts.extend(unframed.map(|(size, _)| format!("frame of {size} bytes")));
        let facts = if facts.is_empty() { String::new() } else { format!("  # {}", facts.join(", ")) };
        let gap = if self.text.is_empty() { "" } else { "\n" };
        _ = writeln!(self.text, "{gap}{:5}  routine {title}{facts}", self.program.ast.line(routine.entry));

        let is_idle = |node: NodeId| flat.form(node) == Form::Sxp && matches!(flat.form(node + 1), Form::Const(_));
        let mut body = unframed.map_or(body, |(_, within)| within).to_vec();
        body.retain(|&node| !is_idle(node) && link.slot.is_none_or(|slot| slot.1 != node));
        let jumps = Vec::from_fn(body.len(), |at| self.jumps(body[at], &body[at + 1..]));
        let targets: FxHashSet<Name> = jumps.iter().flat_map(|(_, labels)| labels).flatten().copied().collect();
        for (&node, (relation, labels)) in body.iter().zip(jumps) {
            let is_shown = match flat.form(node) {
                Form::Label(label) => targets.contains(&label),
                Form::Jump => labels[0].is_some() || flat.named(node + 1).is_none(),
                _ => true,
            };
            if is_shown {
                _ = write!(self.text, "{:5}  ", flat.line(node));
                self.statement(node, relation, labels);
                self.text.push('\n');
            }
        }
    }

    /// The relation that a jump tests, and the labels that it goes to other than by falling through.
    fn jumps(&self, node: NodeId, following: &[NodeId]) -> (Option<Operator>, [Option<Name>; 2]) {
        let flat = self.flat;
        let next_labels =
            following.iter().map(|&next| flat.form(next)).take_while(|form| matches!(form, Form::Label(_)));
        let far =
            |operand| flat.named(operand).filter(|&label| !next_labels.clone().any(|next| next == Form::Label(label)));
        match flat.form(node) {
            Form::Jump => (None, [far(node + 1), None]),
            Form::CJump(relation) => match (flat.branches(node).map(far), relation.negated()) {
                ([None, Some(no)], Some(negated)) => (Some(negated), [Some(no), None]),
                ([_, no], _) => (Some(relation), [flat.named(flat.branches(node)[0]), no]),
            },
            _ => (None, [None; 2]),
        }
    }

    fn statement(&mut self, node: NodeId, relation: Option<Operator>, labels: [Option<Name>; 2]) {
        let flat = self.flat;
        let infix = match (flat.form(node), relation) {
            (Form::Label(label), _) => return self.text.extend([flat.spelling(label), ":"]),
            (_, Some(relation)) => Some(("    if ", relation.symbol())),
            (Form::Move, _) => Some(("    ", ":=")),
            _ => None,
        };
        match infix {
            Some((start, symbol)) => {
                self.text.push_str(start);
                self.expression(node + 1, 0);
                _ = write!(self.text, " {symbol} ");
                self.expression(flat.pair(node).1, 0);
            }
            None if labels[0].is_some() => self.text.push_str("   "),
            None => {
                self.text.push_str(if flat.form(node) == Form::Jump { "    goto " } else { "    " });
                self.expression(node + 1, 0);
            }
        }
        for (word, label) in ["goto", "else goto"].into_iter().zip(labels) {
            _ = label.map(|label| write!(self.text, " {word} {}", flat.spelling(label)));
        }
    }

    /// Writes an expression, in parentheses unless it binds at least as tightly as `tightness`.
    fn expression(&mut self, node: NodeId, tightness: u8) {
        let flat = self.flat;
        match flat.form(node) {
            Form::Const(number) => _ = write!(self.text, "{number}"),
            Form::ConstF(index) => _ = write!(self.text, "{:?}", flat.floats[index as usize]),
            Form::Temp(name) => self.text.push_str(flat.spelling(name)),
            Form::Name(name) => match self.program.label(name).meaning {
                Meaning::Literal(index) => _ = write!(self.text, "{}", Quoted(&flat.literals[index as usize].text)),
                Meaning::Routine(routine) => self.text.push_str(self.title(routine as usize)),
                _ => self.text.push_str(flat.spelling(name)),
            },
            Form::Mem => self.memory(node),
            Form::Binop(operator) => {
                // Readers do not agree on how tightly the others bind, so they always get parentheses.
                let (own, [left, right]) = match operator.op() {
                    Op::Add | Op::Sub => (2, [2, 3]),
                    Op::Mul | Op::Div | Op::Rem => (3, [3, 4]),
                    _ => (1, [4, 4]),
                };
                self.text.push_str(if own < tightness { "(" } else { "" });
                self.expression(node + 1, left);
                _ = write!(self.text, " {} ", operator.symbol());
                self.expression(flat.pair(node).1, right);
                self.text.push_str(if own < tightness { ")" } else { "" });
            }
            Form::Call(_) => {
                self.expression(node + 1, 4);
                self.text.push('(');
                for (position, argument) in flat.arguments(node).enumerate() {
                    self.text.push_str(if position > 0 { ", " } else { "" });
                    self.expression(argument, 0);
                }
                self.text.push(')');
            }
            _ => self.expression(node + 1, tightness),
        }
    }

    /// A slot of a frame is `local1` for `fp - 4`, `link` for the static link, and has the name of
    /// the frame's routine before it if that is an outer one.
    fn memory(&mut self, node: NodeId) {
        let known = self.slot(node).and_then(|(base, offset)| Some((base, self.frame(base, 0)?, offset)));
        let Some((base, owner, offset)) = known.filter(|&(_, _, offset)| offset <= 0 && offset % 4 == 0) else {
            self.text.push_str("mem[");
            self.expression(node + 1, 0);
            return self.text.push(']');
        };
        if self.flat.form(base) == Form::Mem {
            _ = write!(self.text, "{}.", self.title(owner));
        }
        match self.links[owner].slot {
            Some((slot, _)) if slot == offset => self.text.push_str("link"),
            _ => _ = write!(self.text, "local{}", offset / -4),
        }
    }
}
