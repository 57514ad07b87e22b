//! Turns indentation into brackets and semicolons, and pairs all brackets.

use rootstock_source::{Diagnostic, Span};

use super::lexer::{Bracket, Kind, Lexer, NO_BREAK_SPACE, Token};

/// The tokens of a part of a file. Their brackets match, and the last is [`Kind::End`].
pub(super) fn tokens(text: &[u8], part: Span, diagnostics: &mut Vec<Diagnostic>) -> Vec<Token> {
    let mut layout = Layout::run(text, part, Brackets::SpanLines);
    if layout.unclosed {
        // Otherwise one forgotten bracket would swallow the rest of the file, with its errors.
        layout = Layout::run(text, part, Brackets::EndWithTheirItem);
    }
    diagnostics.append(&mut layout.lexer.diagnostics);
    layout.tokens
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Brackets {
    /// The rule of the language: inside brackets, line ends mean nothing.
    SpanLines,
    /// For a file with an unclosed bracket: a line that is not indented further starts a new item.
    EndWithTheirItem,
}

struct Layout<'a> {
    text: &'a [u8],
    lexer: Lexer<'a>,
    brackets: Brackets,
    tokens: Vec<Token>,
    /// The indented blocks that are open: the column of each, and its opening token.
    blocks: Vec<(usize, usize)>,
    /// The written brackets that are open, with their tokens.
    open: Vec<(Bracket, usize)>,
    unclosed: bool,
    has_tabs: bool,
}

impl<'a> Layout<'a> {
    fn run(text: &'a [u8], part: Span, brackets: Brackets) -> Self {
        let mut layout = Layout {
            text,
            lexer: Lexer::new(text, part),
            brackets,
            tokens: Vec::with_capacity(part.range().len().min(1 << 20) / 4),
            blocks: Vec::new(),
            open: Vec::new(),
            unclosed: false,
            has_tabs: false,
        };
        loop {
            let (token, line_start) = layout.lexer.next();
            if token.kind == Kind::End {
                layout.abandon_brackets();
                layout.close_blocks_beyond(0);
                layout.add(Kind::End);
                return layout;
            }
            if let Some(line_start) = line_start.filter(|_| !layout.tokens.is_empty()) {
                layout.start_line(line_start, token);
            }
            layout.push(token);
        }
    }

    fn column(&self) -> usize {
        self.blocks.last().map_or(0, |&(column, _)| column)
    }

    /// Adds a token that is not written, at the end of the last one.
    fn add(&mut self, kind: Kind) {
        let at = self.tokens.last().map_or(0, |token| token.end as usize);
        self.tokens.push(Token::new(kind, at..at));
    }

    fn pair_with_next(&mut self, opening: usize) {
        self.tokens[opening].partner = self.tokens.len() as u32;
    }

    fn start_line(&mut self, line_start: usize, first: Token) {
        let indentation = line_start..first.start as usize;
        // The token may stand on a later line, which a backslash has joined to this one.
        let blanks = self.text[indentation.clone()].split(|&byte| byte == b'\\').next().unwrap_or_default();
        let column = blanks.iter().fold(0, |column, &byte| match byte {
            b' ' | NO_BREAK_SPACE => column + 1,
            b'\t' => column / 8 * 8 + 8,
            _ => column,
        });
        let has_tab = blanks.contains(&b'\t');
        if !self.open.is_empty() {
            let continues = has_tab || column > self.column() || matches!(first.kind, Kind::Close(_));
            if self.brackets == Brackets::SpanLines || continues {
                return;
            }
            self.abandon_brackets();
        }
        if has_tab && !std::mem::replace(&mut self.has_tabs, true) {
            self.lexer.error(indentation, "a tab in the indentation: indent with spaces, here and below");
        }
        if column > self.column() {
            self.blocks.push((column, self.tokens.len()));
            self.tokens.push(Token::new(Kind::Open(Bracket::Curly), first.start as usize..first.start as usize));
            return;
        }
        self.close_blocks_beyond(column);
        if column != self.column() && !self.has_tabs {
            self.lexer.error(first.range(), "this line is not indented like any block around it");
        }
        if first.kind != Kind::Keyword {
            self.add(Kind::Semicolon);
        }
    }

    /// Closes the blocks that a line at `column` is outside. A line between two columns stays in the inner block.
    fn close_blocks_beyond(&mut self, column: usize) {
        while let [outer @ .., (_, opening)] = &self.blocks[..]
            && outer.last().map_or(0, |&(column, _)| column) >= column
        {
            self.pair_with_next(*opening);
            self.blocks.pop();
            self.add(Kind::Close(Bracket::Curly));
        }
    }

    fn abandon_brackets(&mut self) {
        // One message is enough: the outer brackets are likely open only because this one is.
        self.report_innermost();
        while !self.open.is_empty() {
            self.close_innermost();
        }
    }

    fn report_innermost(&mut self) {
        let Some(&(_, opening)) = self.open.last() else { return };
        let range = self.tokens[opening].range();
        // A string without its end takes the closing bracket with it.
        if self.tokens.last().is_some_and(|token| token.kind != Kind::Invalid) {
            self.lexer.error(range.clone(), format!("this `{}` is never closed", self.text[range.start] as char));
        }
        self.unclosed = true;
    }

    fn close_innermost(&mut self) {
        let Some((bracket, opening)) = self.open.pop() else { return };
        self.add(Kind::Invalid);
        self.pair_with_next(opening);
        self.add(Kind::Close(bracket));
    }

    fn push(&mut self, token: Token) {
        match token.kind {
            Kind::Open(bracket) => self.open.push((bracket, self.tokens.len())),
            Kind::Close(bracket) => {
                if matches!(self.open[..], [.., (outer, _), (inner, _)] if inner != bracket && outer == bracket) {
                    self.report_innermost();
                    self.close_innermost();
                }
                let written = self.text[token.start as usize] as char;
                let Some(&(open, opening)) = self.open.last() else {
                    self.lexer.error(token.range(), format!("this `{written}` closes nothing"));
                    return self.tokens.push(Token { kind: Kind::Invalid, ..token });
                };
                if open != bracket {
                    let opener = self.text[self.tokens[opening].start as usize] as char;
                    self.lexer.error(token.range(), format!("this `{written}` does not match `{opener}`"));
                    self.unclosed = true;
                    return self.close_innermost();
                }
                self.open.pop();
                self.pair_with_next(opening);
            }
            _ => {}
        }
        self.tokens.push(token);
    }
}
