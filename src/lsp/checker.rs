//! Checks snapshots in two stages, each on a thread of its own, so that the front end never waits
//! for the lints of an older version.

use std::io;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Weak};
use std::thread;

use lsp_types::PublishDiagnosticsParams;

use super::snapshot::Snapshot;
use super::{Event, contained, findings};

const STACK_BYTES: usize = 8 << 20;

/// Results arrive as events.
pub fn start(events: &Sender<Event>) -> io::Result<Sender<Weak<Snapshot>>> {
    let lints = stage(events.clone(), None, |snapshot| {
        Some(findings::diagnostics(snapshot, snapshot.findings()))
    })?;
    stage(events.clone(), Some(lints), |snapshot| {
        snapshot.document();
        snapshot.is_large().then(|| findings::diagnostics(snapshot, &snapshot.early_findings()))
    })
}

fn stage(
    events: Sender<Event>,
    next: Option<Sender<Weak<Snapshot>>>,
    check: fn(&Snapshot) -> Option<Vec<lsp_types::Diagnostic>>,
) -> io::Result<Sender<Weak<Snapshot>>> {
    let (sender, snapshots) = mpsc::channel::<Weak<Snapshot>>();
    thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        for snapshot in snapshots.iter().filter_map(|it| it.upgrade()).filter(|it| !it.is_stale()) {
            // Sending fails only once the server has ended.
            let found = contained(|| check(&snapshot)).unwrap_or_else(|| Some(findings::failure()));
            if let Some(found) = found {
                let (uri, version) = (snapshot.uri.clone(), Some(snapshot.version));
                let params = PublishDiagnosticsParams::new(uri, found, version);
                let _ = events.send(Event::Checked(snapshot.clone(), params));
            }
            if let Some(next) = &next {
                let _ = next.send(Arc::downgrade(&snapshot));
            }
        }
    })?;
    Ok(sender)
}
