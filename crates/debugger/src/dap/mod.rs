//! The Debug Adapter Protocol, by which an editor drives a [`Session`].

mod view;
mod wire;

use std::io::{BufRead, Read, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{TryRecvError, channel};

use rootstock::Streams;
use rootstock::machine::Verified;
use serde_json::{Value, json};

use self::view::{View, strand_of};
use self::wire::{Outbox, Shown};
use crate::session::{Motion, Reason, Session, Setup};

type Answer = Result<Value, String>;

/// Gives the module in a file, and what it is to read: the file that is named second, or nothing.
pub type Opener = fn(&str, Option<&str>) -> Result<(Verified, Box<dyn Read + Send>), String>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Travel {
    Start,
    Forward(Motion),
    Backward(Motion),
}

struct Adapter {
    outbox: Outbox,
    open: Opener,
    interrupt: Arc<AtomicBool>,
    view: Option<View>,
    stops_on_entry: bool,
    /// Where the program is to go, once no request waits.
    travel: Option<Travel>,
    is_done: bool,
}

/// Serves one client, until it disconnects.
///
/// # Errors
/// If a thread cannot be started.
pub fn serve_dap(
    mut input: impl BufRead + Send + 'static,
    output: Box<dyn Write + Send>,
    open: Opener,
) -> std::io::Result<()> {
    let ((sender, requests), interrupt, is_free_running) =
        (channel(), Arc::<AtomicBool>::default(), Arc::<AtomicBool>::default());
    let (stop, can_go_on) = (interrupt.clone(), is_free_running.clone());
    std::thread::Builder::new().spawn(move || {
        while let Some(request) = wire::read(&mut input) {
            let command = request.as_ref().ok().and_then(|request| request["command"].as_str());
            let is_urgent = matches!(command, Some("pause" | "disconnect" | "terminate"));
            _ = sender.send(request);
            // A free run is stopped for any request, and taken up again after it.
            stop.fetch_or(is_urgent || can_go_on.load(SeqCst), SeqCst);
        }
        drop(sender);
        stop.store(true, SeqCst);
    })?;
    let outbox = Outbox::new(output);
    let mut adapter =
        Adapter { outbox, open, interrupt, view: None, stops_on_entry: false, travel: None, is_done: false };
    while !adapter.is_done {
        let is_free = match adapter.travel {
            Some(Travel::Start) => !adapter.stops_on_entry,
            travel => travel == Some(Travel::Forward(Motion::Continue)),
        };
        is_free_running.store(is_free, SeqCst);
        adapter.interrupt.store(false, SeqCst);
        match if adapter.travel.is_some() { requests.try_recv() } else { requests.recv().map_err(Into::into) } {
            Ok(Ok(request)) => adapter.handle(&request),
            Ok(Err(fault)) => adapter.outbox.respond(&Value::Null, Err(fault)),
            Err(TryRecvError::Empty) => adapter.go(is_free),
            Err(TryRecvError::Disconnected) => break,
        }
    }
    Ok(())
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

impl Adapter {
    fn view(&mut self) -> Result<&mut View, String> {
        self.view.as_mut().ok_or_else(|| "no program has been launched".to_owned())
    }

    fn handle(&mut self, request: &Value) {
        let (command, was_running) = (request["command"].as_str().unwrap_or_default(), self.travel.is_some());
        let answer = self.answer(command, &request["arguments"]);
        let is_good = answer.is_ok();
        self.outbox.respond(request, answer);
        match command {
            "launch" if is_good => self.outbox.event("initialized", json!({})),
            "pause" if was_running => self.announce(Reason::Interrupted),
            "terminate" => self.outbox.event("terminated", json!({})),
            _ => {}
        }
    }

    fn answer(&mut self, command: &str, arguments: &Value) -> Answer {
        let travel = match command {
            "initialize" => {
                return Ok(json!({
                    "supportsConfigurationDoneRequest": true, "supportsConditionalBreakpoints": true,
                    "supportsFunctionBreakpoints": true, "supportsDataBreakpoints": true, "supportsStepBack": true,
                    "supportsEvaluateForHovers": true, "supportsSingleThreadExecutionRequests": true,
                }));
            }
            "launch" => return self.launch(arguments),
            "setBreakpoints" | "setFunctionBreakpoints" => {
                return Ok(self
                    .view()?
                    .set_breakpoints(arguments["source"]["path"].as_str(), list(&arguments["breakpoints"])));
            }
            "dataBreakpointInfo" => return self.view()?.offer_watch(arguments),
            "setDataBreakpoints" => return Ok(self.view()?.set_watches(list(&arguments["breakpoints"]))),
            "setExceptionBreakpoints" => return Ok(json!({})),
            "threads" => return Ok(self.view()?.threads()),
            "stackTrace" => return self.view()?.stack_trace(arguments),
            "scopes" => return self.view()?.scopes(arguments),
            "variables" => return self.view()?.variables(arguments),
            "evaluate" => return self.view()?.evaluate(arguments),
            "configurationDone" => Some(Travel::Start),
            "continue" => Some(Travel::Forward(Motion::Continue)),
            "stepIn" => Some(Travel::Forward(Motion::Step)),
            "next" => Some(Travel::Forward(Motion::Next)),
            "stepOut" => Some(Travel::Forward(Motion::Finish)),
            "stepBack" => Some(Travel::Backward(Motion::Next)),
            "reverseContinue" => Some(Travel::Backward(Motion::Continue)),
            "pause" | "terminate" | "disconnect" => None,
            _ => return Err(format!("there is no request {command:?}")),
        };
        if travel.is_some() {
            let session = &mut self.view()?.session;
            session.is_locked = arguments["singleThread"] == true;
            arguments["threadId"].as_u64().into_iter().for_each(|thread| session.select(strand_of(thread)));
        }
        (self.travel, self.is_done) = (travel, command == "disconnect");
        Ok(if command == "continue" { json!({ "allThreadsContinued": true }) } else { json!({}) })
    }

    fn launch(&mut self, arguments: &Value) -> Answer {
        let program = arguments["program"].as_str().ok_or("`launch` needs the path of a `program`")?;
        let (module, input) = (self.open)(program, arguments["input"].as_str())?;
        let shown = |category| Box::new(Shown(self.outbox.clone(), category));
        let word = |word: &Value| word.as_str().map(Into::into).ok_or("each of the `args` must be a string");
        let setup = Setup {
            seed: Some(&arguments["seed"])
                .filter(|seed| !seed.is_null())
                .map_or(Some(0), Value::as_u64)
                .ok_or("the `seed` must be a whole number")?,
            arguments: list(&arguments["args"]).iter().map(word).collect::<Result<_, _>>()?,
            streams: Streams { input, output: shown("stdout"), errors: shown("stderr"), interactive: true },
            interrupt: self.interrupt.clone(),
        };
        self.view = Some(View::new(Session::new(module, setup)?));
        self.stops_on_entry = arguments["stopOnEntry"] == true;
        Ok(json!({}))
    }

    fn go(&mut self, is_free: bool) {
        let Some((travel, view)) = self.travel.take().zip(self.view.as_mut()) else { return };
        view.forget_handles();
        let outcome = match travel {
            Travel::Start => view.session.start(self.stops_on_entry),
            Travel::Forward(motion) => view.session.forward(motion),
            Travel::Backward(motion) => view.session.backward(motion),
        };
        match outcome {
            Ok(Reason::Interrupted) if is_free => self.travel = Some(Travel::Forward(Motion::Continue)),
            Ok(Reason::Step) if travel == Travel::Start => self.announce(Reason::Beginning),
            Ok(reason) => self.announce(reason),
            Err(fault) => {
                self.outbox.event("output", json!({ "category": "important", "output": fault + "\n" }));
                self.announce(Reason::Interrupted);
            }
        }
    }

    fn announce(&self, reason: Reason) {
        let (kind, text, point) = match reason {
            Reason::Ended(status) => {
                self.outbox.event("exited", json!({ "exitCode": status }));
                return self.outbox.event("terminated", json!({}));
            }
            Reason::Step => ("step", None, None),
            Reason::Breakpoint(number, fault) => ("breakpoint", fault, Some(number)),
            Reason::Watchpoint { number, values: [old, new], thread, .. } => {
                ("data breakpoint", Some(format!("thread {thread} changes it from {old} to {new}")), Some(number))
            }
            Reason::Interrupted => ("pause", None, None),
            Reason::Beginning => ("entry", None, None),
            Reason::Trapped(message) => ("exception", Some(message), None),
        };
        let thread = self.view.as_ref().and_then(|view| view.session.inspect(|scene, _| scene.thread()).ok());
        let mut body = json!({
            "reason": kind, "threadId": thread.unwrap_or(1), "allThreadsStopped": true, "hitBreakpointIds": point.as_slice(),
        });
        if let Some(text) = text {
            self.outbox.event("output", json!({ "category": "console", "output": format!("{text}\n") }));
            body["text"] = json!(text);
        }
        self.outbox.event("stopped", body);
    }
}
