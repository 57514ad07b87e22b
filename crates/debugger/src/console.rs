//! The debugger's commands, in gdb's words.

use std::sync::Arc;

use rootstock::source::{Source, Span};
use rootstock_runtime::{Standing, Strand};

use crate::frames::{Frame, MAX_FRAMES, frames, is_library, line_text};
use crate::session::{Motion, Reason, Session};
use crate::values::{Expression, GROUPS};

type Answer = Result<String, String>;

const LISTED_LINES: u32 = 10;

struct Command {
    name: &'static str,
    short: &'static str,
    help: &'static str,
    act: fn(&mut Console, &str) -> Answer,
}

macro_rules! commands {
    ($($name:literal $short:literal $help:literal $act:expr,)*) => {
        &[$(Command { name: $name, short: $short, help: $help, act: $act },)*]
    };
}

const COMMANDS: &[Command] = commands! {
    "break" "b" "LINE, FILE:LINE or FUNCTION, then perhaps `thread N` and `if CONDITION`" Console::set_breakpoint,
    "watch" "" "EXPRESSION: stop when its value changes" |this, text| Ok(format!("Watchpoint {}: {text}", this.session.add_watchpoint(text)?)),
    "delete" "d" "[N]: remove a breakpoint or a watchpoint, or all" Console::delete,
    "run" "r" "run from the beginning" |this, rest| this.start(rest, false),
    "start" "" "run to the first line" |this, rest| this.start(rest, true),
    "continue" "c" "[N]: go on to the next stop" |this, count| this.travel(count, Session::forward, Motion::Continue),
    "step" "s" "[N]: go to this thread's next line" |this, count| this.travel(count, Session::forward, Motion::Step),
    "next" "n" "[N]: the same, over calls" |this, count| this.travel(count, Session::forward, Motion::Next),
    "finish" "fin" "go to the caller's next line" |this, count| this.travel(count, Session::forward, Motion::Finish),
    "reverse-continue" "rc" "[N]: go back to the last breakpoint, or to the line that last changed what is watched" |this, count| this.travel(count, Session::backward, Motion::Continue),
    "reverse-step" "rs" "[N]: go back to this thread's last line" |this, count| this.travel(count, Session::backward, Motion::Step),
    "reverse-next" "rn" "[N]: the same, over calls" |this, count| this.travel(count, Session::backward, Motion::Next),
    "reverse-finish" "" "go back to the line of the call" |this, count| this.travel(count, Session::backward, Motion::Finish),
    "backtrace" "bt" "[N]: show the calls under way" Console::backtrace,
    "frame" "f" "[N]: look at a frame of the backtrace" |this, number| this.choose_frame(number_or(number, this.session.focus.frame)?),
    "up" "" "[N]: look at the caller" |this, count| this.choose_frame(this.session.focus.frame.saturating_add(number_or(count, 1)?)),
    "down" "" "[N]: look at the callee" |this, count| this.choose_frame(this.session.focus.frame.saturating_sub(number_or(count, 1)?)),
    "print" "p" "EXPRESSION: show its value" Console::print,
    "list" "l" "[LINE, FILE:LINE or FUNCTION]: show the source" Console::list,
    "info" "i" "locals, frame, values, bindings, variables, breakpoints, threads or coroutines" Console::info,
    "threads" "" "list the threads" |this, _| this.threads(),
    "thread" "t" "N: look at a thread" |this, number| this.choose(Strand::Thread(self::number(number)?)),
    "coroutines" "" "list the coroutines" |this, _| this.coroutines(),
    "coroutine" "" "N: look at a suspended coroutine" |this, number| this.choose(Strand::Coroutine(self::number(number)?)),
    "set" "" "scheduler-locking on, or off: whether the other threads stand still during a step" Console::set,
    "help" "h" "list the commands" |_, _| Ok(lines(COMMANDS.iter().map(|it| format!("{:17}{:4}{}", it.name, it.short, it.help)), "")),
    "quit" "q" "leave the debugger" |this, _| { this.has_quit = true; Ok(String::new()) },
};

fn number<T: std::str::FromStr>(text: &str) -> Result<T, String> {
    text.parse().map_err(|_| format!("a number should stand here, not {text:?}"))
}

fn number_or(text: &str, default: usize) -> Result<usize, String> {
    if text.is_empty() { Ok(default) } else { number(text) }
}

fn lines(all: impl Iterator<Item = String>, if_none: &str) -> String {
    all.reduce(|text, line| text + "\n" + &line).unwrap_or_else(|| if_none.to_owned())
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()))
}

/// Carries out commands on a [`Session`].
pub struct Console {
    session: Session,
    /// Where `list` goes on.
    listing: Option<(Arc<Source>, u32)>,
    has_quit: bool,
}

impl Console {
    /// A console for a program.
    pub fn new(session: Session) -> Console {
        Console { session, listing: None, has_quit: false }
    }

    /// Carries out one line, and gives the answer. A line that starts with `#` is a comment.
    ///
    /// # Errors
    /// If the command is wrong, or cannot be done now. The next one can be given all the same.
    pub fn execute(&mut self, line: &str) -> Result<String, String> {
        let (word, rest) = first_word(line.trim_start_matches('\u{feff}').trim());
        if word.is_empty() || word.starts_with('#') {
            return Ok(String::new());
        }
        self.session.drop_interrupt();
        let exact = COMMANDS.iter().find(|command| [command.name, command.short].contains(&word));
        let begun: Vec<&Command> = COMMANDS.iter().filter(|command| command.name.starts_with(word)).collect();
        match (exact, &begun[..]) {
            (Some(command), _) | (None, &[command]) => (command.act)(self, rest),
            (None, []) => Err(format!("there is no command {word:?}: `help` lists them")),
            _ => Err(format!("{word:?} could be {}", begun.iter().map(|it| it.name).collect::<Vec<_>>().join(" or "))),
        }
    }

    /// Whether `quit` has been given.
    pub fn has_quit(&self) -> bool {
        self.has_quit
    }

    /// The words that may follow `before` and start with `start`.
    pub fn complete(&self, before: &str, start: &str) -> Vec<String> {
        let mut words: Vec<String> = match first_word(before.trim()).0 {
            "" => COMMANDS.iter().map(|command| command.name.to_owned()).collect(),
            "b" | "break" | "l" | "list" => self.session.routines().map(String::from).collect(),
            "i" | "info" => {
                GROUPS.iter().map(|it| it.0).chain(["breakpoints", "threads", "coroutines"]).map(String::from).collect()
            }
            "set" => ["scheduler-locking", "on", "off"].map(String::from).into(),
            _ => {
                let names =
                    self.session.in_scope(self.session.focus, |scope| GROUPS.map(|(_, list)| list(scope)).concat());
                names.unwrap_or_default().into_iter().map(|(name, _)| name).collect()
            }
        };
        words.retain(|word| word.starts_with(start));
        words.sort();
        words.dedup();
        words
    }

    /// The file of a span, and its line.
    fn line(&self, span: Span) -> Option<(Arc<Source>, u32)> {
        self.session.sources().get(span.source).map(|source| (source.clone(), source.position(span).line))
    }

    fn place(&self, span: Span) -> String {
        self.line(span).map_or_default(|(source, line)| format!("{}:{line}", source.name()))
    }

    fn heading(&self, frame: &Frame) -> String {
        format!("{} at {}", frame.routine, self.place(frame.span))
    }

    fn frame(&self) -> Result<Frame, String> {
        let frame = self.session.in_scope(self.session.focus, |scope| scope.frames.first().cloned())?;
        frame.ok_or_else(|| "there is no frame here".to_owned())
    }

    /// The frame that is looked at, with its line.
    fn whereabouts(&mut self) -> Answer {
        self.listing = None;
        let frame = self.frame()?;
        let line = self.line(frame.span).map(|(source, line)| format!("\n{line}\t{}", line_text(&source, line)));
        Ok(self.heading(&frame) + &line.unwrap_or_default())
    }

    fn announce(&mut self, reason: Reason) -> String {
        let cause = match reason {
            Reason::Ended(status) => return format!("The program has ended with status {status}."),
            Reason::Step => String::new(),
            Reason::Breakpoint(number, None) => format!("Breakpoint {number}, "),
            Reason::Breakpoint(number, Some(fault)) => {
                format!("Breakpoint {number} cannot test its condition: {fault}\n")
            }
            Reason::Watchpoint { number, values: [old, new], thread, span } => {
                format!("Watchpoint {number}: thread {thread} changes it from {old} to {new} at {}\n", self.place(span))
            }
            Reason::Interrupted => "Interrupted, ".to_owned(),
            Reason::Beginning => "This is the beginning of the run.\n".to_owned(),
            Reason::Trapped(message) => format!("The program fails: {message}\n"),
        };
        let thread = self.session.inspect(|scene, _| (scene.threads().len() > 1).then(|| scene.thread()));
        let thread = thread.ok().flatten().map_or_default(|thread| format!("thread {thread} in "));
        self.whereabouts().map_or_else(|_| cause.trim_end().to_owned(), |place| format!("{cause}{thread}{place}"))
    }

    fn start(&mut self, rest: &str, is_stepping: bool) -> Answer {
        if !rest.is_empty() {
            return Err("the program's arguments and its `--input` are given on the command line".to_owned());
        }
        self.session.start(is_stepping).map(|reason| self.announce(reason))
    }

    fn travel(
        &mut self,
        count: &str,
        go: fn(&mut Session, Motion) -> Result<Reason, String>,
        motion: Motion,
    ) -> Answer {
        let mut reason = Reason::Step;
        for _ in 0..number_or(count, 1)? {
            reason = go(&mut self.session, motion)?;
            let is_point = matches!(reason, Reason::Breakpoint(_, None) | Reason::Watchpoint { .. });
            if !(matches!(reason, Reason::Step) || is_point && motion == Motion::Continue) {
                break;
            }
        }
        Ok(self.announce(reason))
    }

    fn set_breakpoint(&mut self, text: &str) -> Answer {
        let (text, condition) = text.split_once(" if ").map_or((text, None), |(text, test)| (text, Some(test.trim())));
        let (location, thread) = match text.split_once(" thread ") {
            Some((location, thread)) => (location, Some(number(thread.trim())?)),
            None => (text, None),
        };
        let location = if location.is_empty() { self.place(self.frame()?.span) } else { location.trim().to_owned() };
        let (number, span) = self.session.add_breakpoint(&location, thread, condition)?;
        let asked = location.rsplit(':').next().and_then(|line| line.parse::<u32>().ok());
        let passed = asked.filter(|&asked| self.line(span).is_some_and(|(_, line)| line != asked));
        let note = passed.map_or_default(|line| format!(", since line {line} has no code"));
        Ok(format!("Breakpoint {number} at {}{note}", self.place(span)))
    }

    fn delete(&mut self, numbers: &str) -> Answer {
        let numbers: Vec<u32> = match numbers {
            "" => self.session.points().into_iter().map(|(number, _)| number).collect(),
            _ => numbers.split_whitespace().map(number).collect::<Result<_, _>>()?,
        };
        numbers.into_iter().try_for_each(|number| self.session.delete(number)).map(|()| String::new())
    }

    fn backtrace(&mut self, most: &str) -> Answer {
        let (frames, most) = (self.session.frames(self.session.focus.strand)?, number_or(most, MAX_FRAMES - 1)?);
        let shown =
            frames.iter().take(most).enumerate().map(|(index, frame)| format!("#{index} {}", self.heading(frame)));
        Ok(lines(shown.chain((frames.len() > most).then(|| "… and more".to_owned())), "No frames."))
    }

    fn choose_frame(&mut self, frame: usize) -> Answer {
        if frame >= self.session.frames(self.session.focus.strand)?.len() {
            return Err(format!("there is no frame {frame}"));
        }
        self.session.focus.frame = frame;
        Ok(format!("#{frame} {}", self.whereabouts()?))
    }

    fn choose(&mut self, strand: Strand) -> Answer {
        let is_there = self.session.inspect(move |scene, _| match strand {
            Strand::Thread(number) => scene.threads().iter().any(|thread| thread.0 == number),
            Strand::Coroutine(number) => scene.coroutines().iter().any(|&(found, standing)| {
                found == number && matches!(standing, Standing::Suspended | Standing::SuspendedWith(_))
            }),
        })?;
        match strand {
            _ if is_there => self.session.select(strand),
            Strand::Thread(number) => return Err(format!("there is no thread {number}")),
            Strand::Coroutine(number) => return Err(format!("there is no suspended coroutine {number}")),
        }
        Ok(self.whereabouts().unwrap_or_else(|_| "It runs no code.".to_owned()))
    }

    fn print(&mut self, text: &str) -> Answer {
        let expression = Expression::parse(text)?;
        let shown = self.session.in_scope(self.session.focus, move |scope| {
            expression.evaluate(scope).map(|item| item.value.show(scope.runtime(), 1))
        });
        Ok(format!("{text} = {}", shown??))
    }

    fn list(&mut self, location: &str) -> Answer {
        let (source, first) = match self.listing.take().filter(|_| location.is_empty()) {
            Some(listing) => listing,
            None => {
                let here = self.frame().ok().filter(|_| location.is_empty()).map(|frame| Ok(frame.span));
                let span =
                    here.unwrap_or_else(|| self.session.locate(if location.is_empty() { "1" } else { location }))?;
                let (source, line) = self.line(span).ok_or("there is no source here")?;
                (source, line.saturating_sub(LISTED_LINES / 2).max(1))
            }
        };
        let count = if source.has_text() { source.line_of(source.text().len().saturating_sub(1)) } else { 0 };
        let shown =
            (first..=count.min(first + LISTED_LINES - 1)).map(|line| format!("{line}\t{}", line_text(&source, line)));
        let text = lines(shown, &format!("There is no more text of {}.", source.name()));
        self.listing = Some((source, first + LISTED_LINES));
        Ok(text)
    }

    fn info(&mut self, topic: &str) -> Answer {
        let is = |name: &str| !topic.is_empty() && name.starts_with(topic);
        let group =
            GROUPS.iter().find(|(name, _)| is(name)).or(GROUPS.first().filter(|_| is("registers") || is("args")));
        match group {
            _ if is("breakpoints") || is("watchpoints") => {
                Ok(lines(self.session.points().iter().map(|(number, words)| format!("{number} {words}")), "None."))
            }
            _ if is("threads") => self.threads(),
            _ if is("coroutines") => self.coroutines(),
            Some(&(_, list)) => self.session.in_scope(self.session.focus, move |scope| {
                let named = list(scope).into_iter();
                lines(named.map(|(name, item)| format!("{name} = {}", item.value.show(scope.runtime(), 1))), "None.")
            }),
            None => {
                Err("`info` takes locals, frame, values, bindings, variables, breakpoints, threads or coroutines"
                    .into())
            }
        }
    }

    /// A line for each strand: its number, its state, and the user's innermost frame if it has a stack of its own.
    fn strands(&self, strands: impl Iterator<Item = (Strand, String, bool)>) -> Answer {
        let strands: Vec<_> = strands.collect();
        let found = self.session.inspect(move |scene, names| {
            let own = |strand| {
                let all = frames(scene, &names.sources, strand, MAX_FRAMES);
                all.iter().find(|frame| !is_library(&names.sources, frame.span)).or(all.first()).cloned()
            };
            strands
                .into_iter()
                .map(|(strand, state, has_stack)| (strand, has_stack.then(|| own(strand)).flatten(), state))
                .collect::<Vec<_>>()
        })?;
        let describe = |(strand, frame, state): (Strand, Option<Frame>, String)| {
            let (Strand::Thread(number) | Strand::Coroutine(number)) = strand;
            let place = frame.map_or_default(|frame| format!(", in {}", self.heading(&frame)));
            format!("{} {number} {state}{place}", if strand == self.session.focus.strand { '*' } else { ' ' })
        };
        Ok(lines(found.into_iter().map(describe), "None."))
    }

    fn threads(&self) -> Answer {
        let state = |wait: Option<String>| wait.map_or("can run".to_owned(), |what| format!("waits for {what}"));
        let threads = self.session.inspect(|scene, _| scene.threads())?;
        self.strands(threads.into_iter().map(|(number, wait)| (Strand::Thread(number), state(wait), true)))
    }

    fn coroutines(&self) -> Answer {
        let state = |standing| match standing {
            Standing::Running => "runs on a thread".to_owned(),
            Standing::Suspended => "is suspended".to_owned(),
            Standing::SuspendedWith(outer) => format!("is suspended along with {outer}"),
            Standing::Stranded => "was suspended along with one that has been freed".to_owned(),
        };
        let describe =
            |(number, standing)| (Strand::Coroutine(number), state(standing), standing == Standing::Suspended);
        self.strands(self.session.inspect(|scene, _| scene.coroutines())?.into_iter().map(describe))
    }

    fn set(&mut self, setting: &str) -> Answer {
        self.session.is_locked = match first_word(setting) {
            ("scheduler-locking", "on" | "step") => true,
            ("scheduler-locking", "off") => false,
            _ => return Err("`set` takes `scheduler-locking on` or `scheduler-locking off`".to_owned()),
        };
        Ok(String::new())
    }
}
