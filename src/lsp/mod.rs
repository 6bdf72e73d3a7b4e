//! The language server.
//!
//! One thread reads frames, two check documents, and the calling thread answers requests and does
//! all the writing. Each edit makes a new [`Snapshot`] and marks the last one stale: the checker
//! skips a stale snapshot, and findings for one are never published.

mod checker;
mod completion;
mod documents;
mod findings;
mod hover;
mod lenses;
mod names;
mod navigation;
mod positions;
mod requests;
mod server;
mod snapshot;
mod transport;

use std::collections::VecDeque;
use std::io::{self, BufReader, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread;

use lsp_types::PublishDiagnosticsParams;

pub use self::documents::LoadSettings;
pub use self::server::Ending;
use self::server::Server;
use self::snapshot::Snapshot;
use self::transport::Incoming;

/// How many waiting messages are searched for one that makes a request pointless.
const LOOKAHEAD: usize = 256;

enum Event {
    Client(Incoming),
    Checked(Arc<Snapshot>, PublishDiagnosticsParams),
    InputEnded,
}

/// Serves one client until it leaves.
pub fn serve(
    input: impl Read + Send + 'static,
    output: impl Write,
    load_settings: LoadSettings,
) -> io::Result<Ending> {
    let (events, inbox) = mpsc::channel();
    let checker = checker::start(&events)?;
    thread::Builder::new().spawn(move || read_frames(input, &events))?;

    let mut server = Server::new(output, documents::Documents::new(load_settings, checker));
    let mut waiting = VecDeque::new();
    loop {
        let event = waiting.pop_front().or_else(|| inbox.recv().ok()).unwrap_or(Event::InputEnded);
        waiting.extend(inbox.try_iter().take(LOOKAHEAD - waiting.len()));
        if let Some(ending) = server.handle(event, &waiting)? {
            return Ok(ending);
        }
    }
}

fn read_frames(input: impl Read, events: &Sender<Event>) {
    let mut input = BufReader::new(input);
    let frames = std::iter::from_fn(|| transport::read(&mut input)).map(Event::Client);
    // Sending fails only once the server has ended.
    let _ = frames.chain([Event::InputEnded]).try_for_each(|event| events.send(event).ok());
}

/// `None` after a panic, which must not end the server.
fn contained<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}
