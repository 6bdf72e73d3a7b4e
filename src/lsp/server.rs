//! The life cycle of a connection, and what each message does to it.

use std::collections::VecDeque;
use std::io::{self, Write};

use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use lsp_types::notification::{self as sent, Notification as _};
use lsp_types::request::{self as asked, Request as _};
use lsp_types::{MessageType, PublishDiagnosticsParams, ShowMessageParams};
use serde_json::{Value, from_value, json};

use super::documents::Documents;
use super::requests::{self, Refusal};
use super::transport::{self, Incoming};
use super::{Event, contained};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    AfterShutdown,
    /// The client left without asking for `shutdown`.
    Abrupt,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Starting,
    Running,
    ShutDown,
}

pub struct Server<W> {
    output: W,
    documents: Documents,
    phase: Phase,
    /// The client's capabilities, as it sent them.
    client: Value,
    last_request: i32,
}

impl<W: Write> Server<W> {
    pub fn new(output: W, documents: Documents) -> Self {
        Self { output, documents, phase: Phase::Starting, client: Value::Null, last_request: 0 }
    }

    /// `waiting` are the events that have arrived since.
    pub fn handle(
        &mut self,
        event: Event,
        waiting: &VecDeque<Event>,
    ) -> io::Result<Option<Ending>> {
        match event {
            Event::InputEnded => return Ok(Some(self.ending())),
            Event::Checked(snapshot, params) => {
                if !snapshot.is_stale() && self.phase == Phase::Running {
                    self.notify::<sent::PublishDiagnostics>(params)?;
                }
            }
            Event::Client(Incoming::Malformed(response)) => {
                transport::write_raw(&mut self.output, &response)?;
            }
            Event::Client(Incoming::Message(Message::Request(request))) => {
                let id = request.id.clone();
                let response = match self.answer(request, waiting) {
                    Ok(result) => Response { id, response_result: Ok(result) },
                    Err((code, message)) => Response::new_err(id, code as i32, message),
                };
                Message::from(response).write(&mut self.output)?;
            }
            Event::Client(Incoming::Message(Message::Notification(notification))) => {
                if notification.method == sent::Exit::METHOD {
                    return Ok(Some(self.ending()));
                }
                if self.phase == Phase::Running {
                    self.take_note(notification)?;
                }
            }
            Event::Client(Incoming::Message(Message::Response(_))) => {}
        }
        Ok(None)
    }

    fn ending(&self) -> Ending {
        if self.phase == Phase::ShutDown { Ending::AfterShutdown } else { Ending::Abrupt }
    }

    fn answer(&mut self, request: Request, waiting: &VecDeque<Event>) -> Result<Value, Refusal> {
        let refuse = |code, message: &str| Err((code, message.to_owned()));
        match (self.phase, request.method.as_str()) {
            (Phase::Starting, asked::Initialize::METHOD) => {
                self.phase = Phase::Running;
                self.client = request.params["capabilities"].clone();
                let info = json!({ "name": "ptxlint", "version": env!("CARGO_PKG_VERSION") });
                Ok(json!({ "capabilities": requests::capabilities(), "serverInfo": info }))
            }
            (Phase::Starting, _) => {
                refuse(ErrorCode::ServerNotInitialized, "send `initialize` first")
            }
            (Phase::ShutDown, _) => refuse(ErrorCode::InvalidRequest, "the server is shut down"),
            (_, asked::Initialize::METHOD) => {
                refuse(ErrorCode::InvalidRequest, "already initialized")
            }
            (_, asked::Shutdown::METHOD) => {
                self.phase = Phase::ShutDown;
                Ok(Value::Null)
            }
            _ => {
                refuse_if_overtaken(&request, waiting)?;
                contained(|| requests::answer(request, &self.documents)).unwrap_or_else(|| {
                    refuse(ErrorCode::InternalError, "ptxlint failed on this request")
                })
            }
        }
    }

    fn take_note(&mut self, Notification { method, params }: Notification) -> io::Result<()> {
        let outcome = match method.as_str() {
            sent::Initialized::METHOD => return self.watch_configuration(),
            sent::DidOpenTextDocument::METHOD => {
                from_value(params).map(|it| self.documents.open(it))
            }
            sent::DidChangeTextDocument::METHOD => {
                from_value(params).map(|it| self.documents.change(it))
            }
            sent::DidCloseTextDocument::METHOD => match from_value(params) {
                Ok(params) => {
                    let uri = self.documents.close(params);
                    let cleared = PublishDiagnosticsParams::new(uri, Vec::new(), None);
                    return self.notify::<sent::PublishDiagnostics>(cleared);
                }
                Err(cause) => Err(cause),
            },
            sent::DidSaveTextDocument::METHOD
            | sent::DidChangeWatchedFiles::METHOD
            | sent::DidChangeConfiguration::METHOD => {
                self.documents.reload_settings();
                self.refresh_lenses()?;
                Ok(())
            }
            _ => Ok(()),
        };
        let unreadable =
            outcome.err().map(|cause| format!("ignored a malformed {method}: {cause}"));
        for problem in self.documents.take_problems().into_iter().chain(unreadable) {
            let message = format!("ptxlint: {problem}");
            self.notify::<sent::ShowMessage>(ShowMessageParams {
                typ: MessageType::ERROR,
                message,
            })?;
        }
        Ok(())
    }

    fn watch_configuration(&mut self) -> io::Result<()> {
        if self.client["workspace"]["didChangeWatchedFiles"]["dynamicRegistration"] != true {
            return Ok(());
        }
        let registration = json!({
            "id": "configuration",
            "method": sent::DidChangeWatchedFiles::METHOD,
            "registerOptions": { "watchers": [{ "globPattern": "**/ptxlint.toml" }] },
        });
        self.ask(asked::RegisterCapability::METHOD, json!({ "registrations": [registration] }))
    }

    fn refresh_lenses(&mut self) -> io::Result<()> {
        if self.client["workspace"]["codeLens"]["refreshSupport"] != true {
            return Ok(());
        }
        self.ask(asked::CodeLensRefresh::METHOD, Value::Null)
    }

    fn ask(&mut self, method: &str, params: Value) -> io::Result<()> {
        self.last_request = self.last_request.wrapping_add(1);
        let request = Request::new(self.last_request.into(), method.to_owned(), params);
        Message::from(request).write(&mut self.output)
    }

    fn notify<N: sent::Notification>(&mut self, params: N::Params) -> io::Result<()> {
        transport::notify(&mut self.output, N::METHOD, params)
    }
}

/// Refuses a request that the client has since cancelled, or whose document it has since edited.
fn refuse_if_overtaken(request: &Request, waiting: &VecDeque<Event>) -> Result<(), Refusal> {
    // Clients filter completions as the user types on, so those are still wanted.
    let minds_edits = request.method != asked::Completion::METHOD;
    let uri = &request.params["textDocument"]["uri"];
    for event in waiting {
        let Event::Client(Incoming::Message(Message::Notification(later))) = event else {
            continue;
        };
        match later.method.as_str() {
            sent::Cancel::METHOD if later.params["id"] == json!(request.id) => {
                return Err((ErrorCode::RequestCanceled, "cancelled".to_owned()));
            }
            sent::DidChangeTextDocument::METHOD
                if minds_edits && later.params["textDocument"]["uri"] == *uri =>
            {
                return Err((ErrorCode::ContentModified, "the document has changed".to_owned()));
            }
            _ => {}
        }
    }
    Ok(())
}
