//! From an [`Ast`] to text that reads back as the same tree.

use std::fmt::{self, Display, Formatter, Write};

use super::{Ast, Form, NodeId, Type};

/// The most nodes of a subtree that is kept on one line.
const NODES_ON_A_LINE: NodeId = 10;

/// Levels past this are not indented further, so that the text of a deep tree stays linear in size.
const DEEPEST_INDENT: usize = 40;

impl Display for Ast {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        // The open nodes, each with whether its children stand on its own line.
        let mut open: Vec<(NodeId, bool)> = Vec::new();
        let mut titles = self.titles.iter().peekable();
        let separate = |f: &mut Formatter<'_>, inline: bool, depth: usize| match inline {
            true => f.write_char(' '),
            false => write!(f, "\n{:1$}", "", 2 * depth.min(DEEPEST_INDENT)),
        };
        for (node, form) in self.forms(0..self.len()) {
            let parent = open.last().copied();
            match parent {
                Some((_, inline)) => separate(f, inline, open.len())?,
                None => {
                    titles.next_if(|title| title.0 == node).map_or(Ok(()), |t| writeln!(f, "# Routine: {}", t.1))?
                }
            }
            titles.next_if(|title| title.0 == node);
            let listed = parent.is_some_and(|(parent, _)| self.form(parent) == Form::Jump && node != parent + 1);
            match form {
                Form::Name(label) if listed => f.write_str(self.spelling(label))?,
                _ => self.write_head(f, form)?,
            }
            open.push((node, parent.is_some_and(|parent| parent.1) || self.fits_a_line(node)));
            while let Some((done, inline)) = open.pop_if(|(done, _)| self.after(*done) == node + 1) {
                if let Form::Seq | Form::Call(_) = self.form(done) {
                    separate(f, inline, open.len())?;
                    f.write_str(if self.form(done) == Form::Seq { "seq end" } else { "call end" })?;
                }
            }
            if open.is_empty() {
                f.write_char('\n')?;
            }
        }
        Ok(())
    }
}

impl Ast {
    fn fits_a_line(&self, node: NodeId) -> bool {
        let nests_statements = |(_, form)| matches!(form, Form::Seq | Form::Eseq);
        self.after(node) - node <= NODES_ON_A_LINE && !self.forms(node..self.after(node)).any(nests_statements)
    }

    /// Writes a node without its children.
    fn write_head(&self, f: &mut Formatter<'_>, form: Form) -> fmt::Result {
        match form {
            Form::Label(name) => write!(f, "label {}", self.spelling(name)),
            Form::Literal(index) => {
                let literal = &self.literals[index as usize];
                write!(f, "label {} {}", self.spelling(literal.name), Quoted(&literal.text))
            }
            Form::Move => f.write_str("move"),
            Form::Sxp => f.write_str("sxp"),
            Form::Jump => f.write_str("jump"),
            Form::CJump(relation) => write!(f, "cjump {}", relation.word()),
            Form::Seq => f.write_str("seq"),
            Form::Const(value) => write!(f, "const {value}"),
            Form::ConstF(index) => {
                let value = self.floats[index as usize];
                write!(f, "constF {value}{}", if value.fract() == 0.0 { ".0" } else { "" })
            }
            Form::Name(name) => write!(f, "name {}", self.spelling(name)),
            Form::Temp(name) => write!(f, "temp {}", self.spelling(name)),
            Form::Mem => f.write_str("mem"),
            Form::Binop(operator) => write!(f, "binop {}", operator.word()),
            Form::Call(Type::Int) => f.write_str("call"),
            Form::Call(Type::Float) => f.write_str("callF"),
            Form::Eseq => f.write_str("eseq"),
            Form::Argument(Type::Int) => f.write_str("int"),
            Form::Argument(Type::Float) => f.write_str("float"),
        }
    }
}

/// Shows bytes as a Tree string.
pub(crate) struct Quoted<'a>(pub &'a [u8]);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for &byte in self.0 {
            match byte {
                b'\n' => f.write_str("\\n")?,
                b'\t' => f.write_str("\\t")?,
                b'"' | b'\\' => write!(f, "\\{}", char::from(byte))?,
                b' '..=b'~' => f.write_char(byte.into())?,
                _ => write!(f, "\\{byte:03o}")?,
            }
        }
        f.write_char('"')
    }
}
