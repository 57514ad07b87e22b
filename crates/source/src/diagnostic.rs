//! What is wrong, and where.

use crate::Span;

/// Whether a diagnostic stops the program from running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// The program is refused, or has failed.
    Error,
    /// The program is likely wrong.
    Warning,
}

/// A problem, told in the user's terms.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// How grave it is.
    pub severity: Severity,
    /// The cause, in one line.
    pub message: String,
    /// The place; [`Span::NONE`] if there is none.
    pub span: Span,
    /// A few words to stand under the place; may be empty.
    pub label: String,
    /// Other places that bear on it.
    pub related: Vec<(Span, String)>,
    /// Lines to stand below the source.
    pub notes: Vec<String>,
    /// The calls that led to a run-time error, innermost first.
    pub backtrace: Option<String>,
}

impl Diagnostic {
    /// An error at a place.
    pub fn error(span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic {
            severity: Severity::Error,
            message: message.into(),
            span,
            label: String::new(),
            related: Vec::new(),
            notes: Vec::new(),
            backtrace: None,
        }
    }

    /// A warning at a place.
    pub fn warning(span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Warning, ..Diagnostic::error(span, message) }
    }

    /// Sets the words under the place.
    pub fn with_label(self, label: impl Into<String>) -> Diagnostic {
        Diagnostic { label: label.into(), ..self }
    }

    /// Points at another place too.
    pub fn with_related(mut self, span: Span, label: impl Into<String>) -> Diagnostic {
        self.related.push((span, label.into()));
        self
    }

    /// Adds a note.
    pub fn with_note(mut self, note: impl Into<String>) -> Diagnostic {
        self.notes.push(note.into());
        self
    }
}
