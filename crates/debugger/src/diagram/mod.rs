//! A sequence diagram of a run: what each thread's calls were at the last line is compared with what they are now.

mod page;

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use rootstock::machine::FunctionId;
use rootstock::source::SourceId;
use rootstock::{Caller, Machine, Stop};
use rootstock_runtime::{Event, Interest, Observer, Scene, Standing, Strand};
use rustc_hash::FxHashMap;

use crate::frames::{Frame, MAX_FRAMES, frames, is_library};
use crate::lock;
use crate::symbols::{class_of, statics};
use crate::values::{Names, Value};

const MAX_ARROWS: usize = 2000;
const MAX_LIFELINES: usize = 60;
/// Frames that are looked at in all, so that a long run without calls soon goes on at full speed.
const MAX_WORK: usize = 2_000_000;
const SHOWN_ARGUMENTS: usize = 4;

/// What has a lifeline.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Owner {
    Thread(u32),
    Coroutine(u32),
    Object(u32),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Passage {
    Call,
    Return,
    Suspend,
    Resume,
}

struct Arrow {
    passage: Passage,
    from: usize,
    to: usize,
    label: String,
    thread: u32,
    place: String,
}

/// The coroutine of a frame, and what tells it from the others there.
type Key = (u32, usize, usize, FunctionId, SourceId);

fn key(frame: &Frame) -> Key {
    (frame.coroutine, frame.height.1, frame.height.2, frame.function, frame.span.source)
}

/// Calls that have been drawn, outermost first, each with its lifeline.
type Calls = Vec<(Key, usize)>;

#[derive(Default)]
struct Chart {
    lifelines: Vec<String>,
    owners: FxHashMap<Owner, usize>,
    arrows: Vec<Arrow>,
    threads: FxHashMap<u32, Calls>,
    suspended: FxHashMap<u32, Calls>,
    names: Option<Arc<Names>>,
    work: usize,
    is_cut: bool,
}

/// Records the calls, suspensions and resumptions of a run.
#[derive(Default)]
pub struct Diagram(Mutex<Chart>);

impl Diagram {
    /// Records what a machine runs.
    ///
    /// # Panics
    /// If the machine has no seed, has run code, or is watched already.
    pub fn record(machine: &mut Machine) -> Arc<Diagram> {
        let diagram = Arc::<Diagram>::default();
        machine.runtime().program().observe(diagram.clone());
        diagram
    }

    /// An HTML page that needs no other file.
    pub fn page(&self, title: &str) -> String {
        page::draw(&lock(&self.0), title)
    }
}

impl Observer for Diagram {
    fn interest(&self) -> Interest {
        Interest::Lines
    }

    fn observe(&self, event: Event, scene: &dyn Scene) -> Result<(), Stop> {
        let chart = &mut *lock(&self.0);
        if !chart.is_cut && matches!(event, Event::Line { .. } | Event::Parked) {
            chart.catch_up(scene, matches!(event, Event::Line { is_entry: true, .. }));
            chart.is_cut =
                chart.arrows.len() >= MAX_ARROWS || chart.lifelines.len() >= MAX_LIFELINES || chart.work >= MAX_WORK;
            scene.runtime().program().lines().countdown.store(if chart.is_cut { i64::MAX } else { -1 }, Relaxed);
        }
        Ok(())
    }

    fn moved(&self, _: Range<u64>, forward: &dyn Fn(u32) -> Option<u32>) {
        let owners = &mut lock(&self.0).owners;
        let moved = |(owner, lifeline)| match owner {
            Owner::Object(address) => Some((Owner::Object(forward(address)?), lifeline)),
            other => Some((other, lifeline)),
        };
        *owners = owners.drain().filter_map(moved).collect();
    }
}

impl Chart {
    fn lifeline(&mut self, owner: Owner, title: &str) -> usize {
        *self.owners.entry(owner).or_insert_with(|| {
            self.lifelines.push(title.to_owned());
            self.lifelines.len() - 1
        })
    }

    /// The lifeline of a call. The first of a coroutine goes to that, or to the object that it runs. Any other goes
    /// to the object that it belongs to, if there is one.
    fn receiver(&mut self, scene: &dyn Scene, names: &Names, frame: &Frame, caller: Option<Key>) -> Option<usize> {
        let (runtime, locals) = (scene.runtime(), names.scope(scene, std::slice::from_ref(frame)).locals());
        let object =
            |local: &str, name: &str| match locals.iter().find(|(found, _)| found == local).map(|it| &it.1.value) {
                Some(&Value::Reference(object)) => Some((object, class_of(runtime, object)?.0)),
                _ => statics(runtime)
                    .find(|(_, data)| data.symbol.name == name)
                    .map(|(at, data)| (at, &*data.symbol.name)),
            };
        let (object, title) = if frame.coroutine == caller.map_or(0, |key| key.0) {
            object("origin", frame.routine.split_once('.')?.0)?
        } else if let Some(found) = object("this", runtime.program().name(frame.function)) {
            found
        } else {
            self.owners.remove(&Owner::Coroutine(frame.coroutine));
            return Some(self.lifeline(Owner::Coroutine(frame.coroutine), &frame.routine));
        };
        Some(self.lifeline(Owner::Object(object), title))
    }

    /// Draws what has happened to the calls of the thread whose turn it is.
    fn catch_up(&mut self, scene: &dyn Scene, is_entry: bool) {
        let names = self.names.get_or_insert_with(|| Names::new(scene.runtime().program().sources()).into()).clone();
        let thread = scene.thread();
        let mut now = frames(scene, &names.sources, Strand::Thread(thread), MAX_FRAMES);
        self.work += now.len() + 1;
        let is_entry = is_entry && now.first().is_some_and(|frame| !is_library(&names.sources, frame.span));
        now.retain(|frame| !is_library(&names.sources, frame.span));
        now.reverse();
        let mut drawn = self.threads.remove(&thread).unwrap_or_default();
        if drawn.is_empty() && now.is_empty() {
            return;
        }
        // A routine that is entered is a new call, even in the place of one that looks the same.
        let lasting = &now[..now.len() - usize::from(is_entry)];
        let agreeing =
            |drawn: &Calls| drawn.iter().zip(lasting).take_while(|(call, frame)| call.0 == key(frame)).count();
        let home = self.lifeline(Owner::Thread(thread), &format!("thread {thread}"));
        let top = |drawn: &Calls| drawn.last().map_or(home, |call| call.1);
        loop {
            let (kept, from) = (agreeing(&drawn), top(&drawn));
            let mut span = lasting.get(drawn.len().min(kept).wrapping_sub(1)).map(|caller| caller.span);
            let (passage, label) = if kept < drawn.len() {
                let starts = |at: usize| at == 0 || drawn[at].0.0 != drawn[at - 1].0.0;
                let is_suspended =
                    |&at: &usize| starts(at) && scene.coroutines().contains(&(drawn[at].0.0, Standing::Suspended));
                match (kept..drawn.len()).find(is_suspended) {
                    Some(at) => {
                        self.suspended.insert(drawn[at].0.0, drawn.split_off(at));
                        (Passage::Suspend, "suspend".to_owned())
                    }
                    None => {
                        drawn.pop();
                        (Passage::Return, String::new())
                    }
                }
            } else if let Some(frame) = now.get(kept) {
                let calls = self.suspended.remove(&frame.coroutine);
                match calls.filter(|calls| kept < lasting.len() && calls[0].0 == key(frame)) {
                    Some(calls) => {
                        drawn.extend(calls);
                        (Passage::Resume, "resume".to_owned())
                    }
                    None => {
                        let receiver = self.receiver(scene, &names, frame, drawn.last().map(|call| call.0));
                        drawn.push((key(frame), receiver.unwrap_or(from)));
                        span = span.or(Some(frame.span));
                        let arguments = (kept == lasting.len()).then(|| arguments(scene, &names, frame));
                        let label = frame.routine.clone() + &arguments.unwrap_or_default();
                        if kept == lasting.len() {
                            self.add(
                                Passage::Call,
                                [from, top(&drawn)],
                                label,
                                thread,
                                span.and_then(|it| names.sources.place(it)),
                            );
                            break;
                        }
                        (Passage::Call, label)
                    }
                }
            } else {
                break;
            };
            self.add(passage, [from, top(&drawn)], label, thread, span.and_then(|span| names.sources.place(span)));
        }
        self.threads.insert(thread, drawn);
    }

    fn add(&mut self, passage: Passage, [from, to]: [usize; 2], label: String, thread: u32, place: Option<String>) {
        if passage != Passage::Return || from != to {
            self.arrows.push(Arrow { passage, from, to, label, thread, place: place.unwrap_or_default() });
        }
    }
}

/// The arguments of a call that has just been entered, in parentheses.
fn arguments(scene: &dyn Scene, names: &Names, frame: &Frame) -> String {
    let count = scene.runtime().program().signature(frame.function).parameters.len();
    let locals = names.scope(scene, std::slice::from_ref(frame)).locals().into_iter();
    let given = locals.take(if frame.height.2 == 0 { count } else { usize::MAX });
    let given =
        given.filter(|(name, item)| item.place.is_none() && !matches!(&**name, "origin" | "this" | "fp" | "sp"));
    let shown =
        given.take(SHOWN_ARGUMENTS).map(|(name, item)| format!("{name} = {}", item.value.show(scene.runtime(), 0)));
    shown.reduce(|all, next| all + ", " + &next).map_or_default(|all| format!("({all})"))
}
