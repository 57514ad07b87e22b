//! The framing of the Debug Adapter Protocol: a `Content-Length` header, an empty line, and JSON.

use std::io::{self, BufRead, Read, Write};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::lock;

const MAX_MESSAGE_BYTES: u64 = 16 << 20;
const MAX_HEADER_BYTES: u64 = 4096;

/// The next message, or what is wrong with it. Gives nothing at the end of the input.
pub(super) fn read(input: &mut impl BufRead) -> Option<Result<Value, String>> {
    let (mut length, mut has_header) = (None, false);
    loop {
        let mut line = Vec::new();
        input.take(MAX_HEADER_BYTES).read_until(b'\n', &mut line).ok().filter(|&count| count > 0)?;
        let line = String::from_utf8_lossy(&line).to_ascii_lowercase();
        if line.trim().is_empty() && has_header {
            break;
        }
        has_header |= !line.trim().is_empty();
        // What is left of a broken message may stand in front of the next header.
        if let Some((_, number)) = line.rsplit_once("content-length:") {
            length = number.trim().parse().ok().filter(|&length| length <= MAX_MESSAGE_BYTES);
        }
    }
    let Some(length) = length else {
        return Some(Err(format!("a message needs a `Content-Length` of at most {MAX_MESSAGE_BYTES}")));
    };
    let mut body = Vec::new();
    input.take(length).read_to_end(&mut body).ok()?;
    Some(serde_json::from_slice(&body).map_err(|error| format!("the message is not JSON: {error}")))
}

/// The way to the client, and the number of the last message.
#[derive(Clone)]
pub(super) struct Outbox(Arc<Mutex<(Box<dyn Write + Send>, u64)>>);

impl Outbox {
    pub(super) fn new(output: Box<dyn Write + Send>) -> Outbox {
        Outbox(Arc::new(Mutex::new((output, 0))))
    }

    /// A client that has gone also closes our input, and that ends the adapter.
    fn send(&self, mut message: Value) {
        let (output, last) = &mut *lock(&self.0);
        *last += 1;
        message["seq"] = json!(last);
        let text = message.to_string();
        _ = write!(output, "Content-Length: {}\r\n\r\n{text}", text.len()).and_then(|()| output.flush());
    }

    pub(super) fn event(&self, event: &str, body: Value) {
        self.send(json!({ "type": "event", "event": event, "body": body }));
    }

    pub(super) fn respond(&self, request: &Value, outcome: Result<Value, String>) {
        let (number, command) = (request["seq"].as_u64().unwrap_or(0), request["command"].as_str().unwrap_or(""));
        let mut response =
            json!({ "type": "response", "request_seq": number, "command": command, "success": outcome.is_ok() });
        match outcome {
            Ok(body) => response["body"] = body,
            Err(message) => (response["body"], response["message"]) = (json!({}), json!(message)),
        }
        self.send(response);
    }
}

/// One of the program's output streams, as events of a category.
pub(super) struct Shown(pub Outbox, pub &'static str);

impl Write for Shown {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.event("output", json!({ "category": self.1, "output": String::from_utf8_lossy(bytes) }));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
