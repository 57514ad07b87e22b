//! Breakpoints and watchpoints.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use rootstock::machine::Kind;
use rootstock::source::{Sources, Span};
use rootstock_runtime::Scene;
use rustc_hash::FxHashSet;

use crate::frames::{Identity, MAX_FRAMES, frames, is_library};
use crate::values::{Expression, Item, Names, Value};

/// A place at which a run can stop.
pub(super) struct Site {
    pub routine: String,
    pub span: Span,
    pub is_entry: bool,
    pub keys: [usize; 2],
}

pub(crate) struct Breakpoint {
    /// The starts of lines, each with whether it is the first of its routine.
    pub(super) sites: FxHashSet<(Span, bool)>,
    /// What the runtime must be asked for to tell of them.
    pub(super) keys: Vec<usize>,
    pub condition: Option<Expression>,
    pub thread: Option<u32>,
}

/// The sites that `LINE`, `FILE:LINE` or `FUNCTION` means. A line with no code stands for the next that has some.
pub(super) fn resolve<'a>(sites: &'a [Site], sources: &Sources, location: &str) -> Result<Vec<&'a Site>, String> {
    let (file, line) = location.rsplit_once(':').unwrap_or(("", location));
    let Ok(line) = line.parse::<u32>() else {
        let is_named = |site: &&Site| site.routine == location || site.routine.ends_with(&format!(".{location}"));
        let entries: Vec<_> = sites.iter().filter(|site| site.is_entry).filter(is_named).collect();
        return if entries.is_empty() {
            Err(format!("there is no function `{location}` with code"))
        } else {
            Ok(entries)
        };
    };
    let mut files = sources.files().iter().filter(|source| !source.is_library()).map(|source| source.name());
    let name = files.find(|name| Path::new(name).ends_with(file) || Path::new(file).ends_with(name));
    let name = name.ok_or_else(|| format!("the program has no file {file}"))?;
    let line_of = |site: &Site| {
        let source = sources.get(site.span.source).filter(|source| source.name() == name)?;
        (!is_library(sources, site.span)).then(|| source.position(site.span).line)
    };
    let found = sites.iter().filter_map(line_of).filter(|&found| found >= line).min();
    let found = found.ok_or_else(|| format!("{name} has no code on line {line} or after it"))?;
    Ok(sites.iter().filter(|site| line_of(site) == Some(found)).collect())
}

pub(super) enum Watched {
    /// A place in memory that a collection may move: its address, by the number of collections so far.
    Place(BTreeMap<u64, u32>, Kind),
    /// What is not in memory, and the frame that it needs.
    Expression(Expression, Option<Identity>),
}

pub(crate) struct Watchpoint {
    pub(super) watched: Watched,
    /// Its value when it was last looked at, if it had one.
    pub(super) seen: Option<Value>,
}

impl Watchpoint {
    fn value(&self, scene: &dyn Scene, names: &Names) -> Option<Value> {
        let (expression, frames) = match &self.watched {
            Watched::Place(addresses, kind) => {
                return Some(Item::load(scene.runtime(), *addresses.get(&scene.collections())?, *kind).value);
            }
            Watched::Expression(expression, None) => (expression, Vec::new()),
            &Watched::Expression(ref expression, Some(identity)) => {
                let mut frames = frames(scene, &names.sources, identity.strand, MAX_FRAMES);
                let own = frames.iter().position(|frame| frame.identity(identity.strand) == identity)?;
                (expression, frames.split_off(own))
            }
        };
        let value = expression.evaluate(&names.scope(scene, &frames)).ok()?.value;
        (!matches!(value, Value::Words(_))).then_some(value)
    }

    /// Looks at it, and gives the old and the new value if they differ.
    pub(super) fn change(&mut self, scene: &dyn Scene, names: &Names) -> Option<[String; 2]> {
        let value = self.value(scene, names);
        let (old, new) = (std::mem::replace(&mut self.seen, value)?, self.seen.as_ref()?);
        (old != *new).then(|| [&old, new].map(|value| value.show(scene.runtime(), 0)))
    }

    /// Follows the collection after `count` others. Tells whether that has shown where the place was before it.
    pub(super) fn follow(&mut self, count: u64, range: &Range<u64>, forward: &dyn Fn(u32) -> Option<u32>) -> bool {
        if let Some(Value::Reference(object)) = self.seen {
            self.seen = forward(object).map(Value::Reference);
        }
        let Watched::Place(addresses, _) = &mut self.watched else { return false };
        match (addresses.get(&count).copied(), addresses.get(&(count + 1)).copied()) {
            (Some(before), _) => addresses.extend(forward(before).map(|after| (count + 1, after))),
            (None, Some(after)) => {
                // Objects only slide down, by multiples of their alignment.
                let end = if range.contains(&after.into()) { range.end } else { u64::from(after) + 1 };
                let mut candidates = (u64::from(after)..end).step_by(8).map(|address| address as u32);
                let before = candidates.find(|&address| forward(address) == Some(after));
                addresses.extend(before.map(|before| (count, before)));
                return before.is_some();
            }
            _ => {}
        }
        false
    }
}

pub(crate) enum Point {
    Break(Breakpoint),
    Watch(Watchpoint),
}
