//! Reads the protocol's frames. The reader of `lsp-server` gives up at the first bad one.

use std::io::{self, BufRead, Read, Write};

use lsp_server::{ErrorCode, Message};
use serde::Serialize;
use serde_json::{Value, json};

const LENGTH_HEADER: &str = "content-length:";

pub enum Incoming {
    Message(Message),
    /// The error response that a malformed frame is owed. Its id may be null.
    Malformed(Value),
}

/// The next frame, or `None` once the input ends.
pub fn read(input: &mut impl BufRead) -> Option<Incoming> {
    let length = read_headers(input)?;
    let mut body = Vec::new();
    // The buffer grows with what arrives, not with what the header claims.
    input.take(length).read_to_end(&mut body).ok()?;
    (body.len() as u64 == length).then(|| parse(&String::from_utf8_lossy(&body)))
}

pub fn write_raw(output: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let body = serde_json::to_vec(message)?;
    write!(output, "Content-Length: {}\r\n\r\n", body.len())?;
    output.write_all(&body)?;
    output.flush()
}

/// lsp-server would first build a tree of JSON values, which takes long for a thousand findings.
pub fn notify(output: &mut impl Write, method: &str, params: impl Serialize) -> io::Result<()> {
    #[derive(Serialize)]
    struct Notification<'a, P> {
        jsonrpc: &'a str,
        method: &'a str,
        params: P,
    }

    write_raw(output, &Notification { jsonrpc: "2.0", method, params })
}

/// Skips all that comes before a length, which finds the next frame after a broken one.
fn read_headers(input: &mut impl BufRead) -> Option<u64> {
    let mut length = None;
    loop {
        let mut line = Vec::new();
        if input.read_until(b'\n', &mut line).ok()? == 0 {
            return None;
        }
        let line = String::from_utf8_lossy(&line).to_ascii_lowercase();
        match line.rsplit_once(LENGTH_HEADER) {
            Some((_, value)) => length = value.trim().parse().ok(),
            None if line.trim().is_empty() && length.is_some() => return length,
            None => {}
        }
    }
}

fn parse(body: &str) -> Incoming {
    let malformed = |id: Value, code: ErrorCode, message: String| {
        let error = json!({ "code": code as i32, "message": message });
        Incoming::Malformed(json!({ "jsonrpc": "2.0", "id": id, "error": error }))
    };
    let parsed = serde_json::from_str::<Value>(body)
        .or_else(|_| serde_json::from_str(&without_lone_surrogates(body)));
    let value = match parsed {
        Ok(value) => value,
        Err(cause) => return malformed(Value::Null, ErrorCode::ParseError, cause.to_string()),
    };
    let id = value.get("id").cloned().unwrap_or_default();
    match serde_json::from_value(value) {
        // A request whose id is of no use reads as a notification, and must still be answered.
        Ok(Message::Notification(_)) if !id.is_null() => {
            malformed(id, ErrorCode::InvalidRequest, "the id is no 32-bit integer or string".into())
        }
        Ok(message) => Incoming::Message(message),
        Err(_) => malformed(id, ErrorCode::InvalidRequest, "this is no JSON-RPC message".into()),
    }
}

/// An editor whose text is UTF-16 can send half a pair, which JSON allows and Rust's strings do not.
/// Dropping that edit would leave the server with other text than the editor.
fn without_lone_surrogates(body: &str) -> String {
    const ESCAPE_BYTES: usize = r"\ud800".len();
    let unit_at = |at: usize| {
        u16::from_str_radix(body.get(at..at + ESCAPE_BYTES)?.strip_prefix(r"\u")?, 16).ok()
    };
    let (mut mended, mut at) = (body.to_owned(), 0);
    while let Some(distance) = body.as_bytes().get(at..).and_then(|it| memchr::memchr(b'\\', it)) {
        at += distance;
        at += match (unit_at(at), unit_at(at + ESCAPE_BYTES)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => 2 * ESCAPE_BYTES,
            (Some(0xd800..0xe000), _) => {
                mended.replace_range(at..at + ESCAPE_BYTES, r"\ufffd");
                ESCAPE_BYTES
            }
            _ => 2,
        };
    }
    mended
}
