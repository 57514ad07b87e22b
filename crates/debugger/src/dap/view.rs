//! The requests that look at a program or set its points, and the numbers by which a client names things.

use rootstock_runtime::{Runtime, Standing, Strand};
use rustc_hash::FxHashMap;
use serde_json::{Value as Json, json};

use super::Answer;
use crate::session::{Focus, Session};
use crate::values::{Expression, GROUPS, Item, Value};

/// A suspended coroutine is shown as a thread, with this added to its number. No thread has such a number.
const COROUTINES: u64 = 1 << 30;
const MAX_LISTED_COROUTINES: usize = 1000;

pub(super) fn strand_of(id: u64) -> Strand {
    id.checked_sub(COROUTINES).map_or(Strand::Thread(id as u32), |number| Strand::Coroutine(number as u32))
}

#[derive(Clone)]
enum Content {
    Frame,
    /// One of the [`GROUPS`].
    Group(usize),
    /// A value that has parts, and an expression for it.
    Parts(Value, String),
}

/// A value, its text, and whether it has parts.
type Described = (Value, String, bool);

fn describe(runtime: &Runtime, Item { value, .. }: Item) -> Described {
    let (text, has_parts) = (value.show(runtime, 1), !value.parts(runtime).is_empty());
    (value, text, has_parts)
}

impl Content {
    /// An expression for one of its parts.
    fn path_to(&self, name: &str) -> String {
        match self {
            Content::Parts(_, path) => format!("({path}){}{name}", if name.starts_with('[') { "" } else { "." }),
            _ => name.to_owned(),
        }
    }
}

pub(super) struct View {
    pub session: Session,
    /// What the client's numbers mean, from 1 on, until the program moves.
    handles: Vec<(Focus, Content)>,
    /// The breakpoints of each file, and those on functions.
    breakpoints: FxHashMap<Option<String>, Vec<u32>>,
    /// What may be watched, by its `dataId`, and its watchpoint if it is.
    watches: Vec<(Focus, String, Option<u32>)>,
}

fn verdict(outcome: Result<Json, String>) -> Json {
    outcome.unwrap_or_else(|message| json!({ "verified": false, "message": message }))
}

impl View {
    pub(super) fn new(session: Session) -> View {
        View { session, handles: Vec::new(), breakpoints: FxHashMap::default(), watches: Vec::new() }
    }

    pub(super) fn forget_handles(&mut self) {
        self.handles.clear();
    }

    fn add_handle(&mut self, focus: Focus, content: Content) -> usize {
        self.handles.push((focus, content));
        self.handles.len()
    }

    fn handle(&self, number: &Json) -> Result<(Focus, Content), String> {
        let found = number.as_u64().and_then(|number| self.handles.get((number as usize).wrapping_sub(1)));
        found.cloned().ok_or_else(|| format!("{number} names no frame or variable of this stop"))
    }

    fn focus(&self, frame: &Json) -> Result<Focus, String> {
        if frame.is_null() { Ok(self.session.focus) } else { Ok(self.handle(frame)?.0) }
    }

    pub(super) fn set_breakpoints(&mut self, file: Option<&str>, wanted: &[Json]) -> Json {
        let numbers = self.breakpoints.entry(file.map(String::from)).or_default();
        numbers.drain(..).for_each(|number| _ = self.session.delete(number));
        let set = |point: &Json| {
            let place = match file {
                Some(file) => format!("{file}:{}", point["line"]),
                None => point["name"].as_str().unwrap_or_default().to_owned(),
            };
            let condition = point["condition"].as_str().filter(|text| !text.trim().is_empty());
            let (number, span) = self.session.add_breakpoint(&place, None, condition)?;
            numbers.push(number);
            let line = self.session.sources().get(span.source).map(|source| source.position(span).line);
            Ok(json!({ "id": number, "verified": true, "line": line }))
        };
        json!({ "breakpoints": wanted.iter().map(set).map(verdict).collect::<Vec<_>>() })
    }

    pub(super) fn offer_watch(&mut self, arguments: &Json) -> Answer {
        let (focus, content) = match &arguments["variablesReference"] {
            Json::Null => (self.focus(&arguments["frameId"])?, Content::Frame),
            parent => self.handle(parent)?,
        };
        let name = arguments["name"].as_str().ok_or("`dataBreakpointInfo` needs a `name`")?;
        self.watches.push((focus, content.path_to(name), None));
        Ok(json!({ "dataId": (self.watches.len() - 1).to_string(), "description": name, "accessTypes": ["write"] }))
    }

    pub(super) fn set_watches(&mut self, wanted: &[Json]) -> Json {
        let wanted: Vec<Option<usize>> = wanted.iter().map(|point| point["dataId"].as_str()?.parse().ok()).collect();
        let unwanted = self.watches.iter_mut().enumerate().filter(|(index, _)| !wanted.contains(&Some(*index)));
        unwanted.filter_map(|(_, watch)| watch.2.take()).for_each(|number| _ = self.session.delete(number));
        let set = |index: Option<usize>| {
            let (focus, path, number) =
                index.and_then(|at| self.watches.get_mut(at)).ok_or("there is no such `dataId`")?;
            if number.is_none() {
                self.session.focus = *focus;
                *number = Some(self.session.add_watchpoint(path)?);
            }
            Ok(json!({ "id": number, "verified": true }))
        };
        json!({ "breakpoints": wanted.into_iter().map(set).map(verdict).collect::<Vec<_>>() })
    }

    pub(super) fn threads(&self) -> Json {
        let listed = self.session.inspect(|scene, _| {
            let threads = scene.threads().into_iter().map(|(id, wait)| {
                let wait = wait.map_or_default(|what| format!(", waiting for {what}"));
                json!({ "id": id, "name": format!("thread {id}{wait}") })
            });
            let suspended = scene
                .coroutines()
                .into_iter()
                .filter(|coroutine| coroutine.1 == Standing::Suspended)
                .take(MAX_LISTED_COROUTINES);
            let coroutine =
                |(id, _)| json!({ "id": COROUTINES + u64::from(id), "name": format!("suspended coroutine {id}") });
            threads.chain(suspended.map(coroutine)).collect()
        });
        json!({ "threads": listed.unwrap_or_else(|_| vec![json!({ "id": 1, "name": "thread 1" })]) })
    }

    pub(super) fn stack_trace(&mut self, arguments: &Json) -> Answer {
        let strand = strand_of(arguments["threadId"].as_u64().ok_or("`stackTrace` needs a `threadId`")?);
        let (frames, first) = (self.session.frames(strand)?, arguments["startFrame"].as_u64().unwrap_or(0) as usize);
        let most =
            arguments["levels"].as_u64().filter(|&levels| levels > 0).map_or(usize::MAX, |levels| levels as usize);
        let mut shown = Vec::new();
        for (index, frame) in frames.iter().enumerate().skip(first).take(most) {
            let id = self.add_handle(Focus { strand, frame: index }, Content::Frame);
            let mut entry =
                json!({ "id": id, "name": frame.routine, "line": 0, "column": 0, "presentationHint": "subtle" });
            if let Some(source) = self.session.sources().get(frame.span.source).filter(|source| !source.is_library())
                && let Ok(path) = std::path::absolute(source.name())
            {
                let position = source.position(frame.span);
                entry["source"] = json!({ "path": path.to_string_lossy() });
                (entry["line"], entry["column"], entry["presentationHint"]) =
                    (json!(position.line), json!(position.column), json!("normal"));
            }
            shown.push(entry);
        }
        Ok(json!({ "stackFrames": shown, "totalFrames": frames.len() }))
    }

    pub(super) fn scopes(&mut self, arguments: &Json) -> Answer {
        let focus = self.handle(&arguments["frameId"])?.0;
        let is_empty = self.session.in_scope(focus, |scope| GROUPS.map(|(_, list)| list(scope).is_empty()))?;
        let scopes = (0..GROUPS.len()).filter(|&group| group == 0 || !is_empty[group]).map(|group| {
            let reference = self.add_handle(focus, Content::Group(group));
            json!({ "name": GROUPS[group].0, "variablesReference": reference, "expensive": false })
        });
        Ok(json!({ "scopes": scopes.collect::<Vec<_>>() }))
    }

    pub(super) fn variables(&mut self, arguments: &Json) -> Answer {
        let (focus, content) = self.handle(&arguments["variablesReference"])?;
        let asked = content.clone();
        let parts: Vec<(String, Described)> = self.session.in_scope(focus, move |scope| {
            let parts = match asked {
                Content::Frame => Vec::new(),
                Content::Group(group) => GROUPS[group].1(scope),
                Content::Parts(value, _) => value.parts(scope.runtime()),
            };
            parts.into_iter().map(|(name, item)| (name, describe(scope.runtime(), item))).collect()
        })?;
        let variables = parts.into_iter().map(|(name, (value, text, has_parts))| {
            let reference =
                if has_parts { self.add_handle(focus, Content::Parts(value, content.path_to(&name))) } else { 0 };
            json!({ "name": name, "value": text, "variablesReference": reference })
        });
        Ok(json!({ "variables": variables.collect::<Vec<_>>() }))
    }

    pub(super) fn evaluate(&mut self, arguments: &Json) -> Answer {
        let written = arguments["expression"].as_str().ok_or("`evaluate` needs an `expression`")?;
        let (expression, focus) = (Expression::parse(written)?, self.focus(&arguments["frameId"])?);
        let (value, text, has_parts) = self
            .session
            .in_scope(focus, move |scope| expression.evaluate(scope).map(|item| describe(scope.runtime(), item)))??;
        let reference = if has_parts { self.add_handle(focus, Content::Parts(value, written.to_owned())) } else { 0 };
        Ok(json!({ "result": text, "variablesReference": reference }))
    }
}
