//! qBeta text, whose blocks are made by indentation.

#[derive(Default)]
pub(crate) struct Outline {
    pub text: String,
    depth: usize,
}

impl Outline {
    pub(crate) fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend([&"  ".repeat(self.depth), line.as_ref(), "\n"]);
    }

    /// Writes a heading, under which the lines stand until [`close`](Outline::close).
    pub(crate) fn open(&mut self, heading: impl AsRef<str>) {
        self.line(heading);
        self.depth += 1;
        self.line("...");
    }

    pub(crate) fn close(&mut self) {
        self.depth -= 1;
    }
}
