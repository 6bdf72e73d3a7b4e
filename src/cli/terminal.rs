//! Standard output and standard error.

use std::io::{self, BufWriter, ErrorKind, Write};

use super::Error;
use crate::report::text::{BOLD, RED, YELLOW, printable};

const BUFFER_BYTES: usize = 64 << 10;

/// For output that is passed on byte for byte. Flush it at the end, to learn of a full disk.
pub fn stdout() -> impl Write {
    BufWriter::with_capacity(BUFFER_BYTES, UntilClosed(io::stdout()))
}

/// For text with colours, which are dropped in a pipe or under `NO_COLOR`.
pub fn styled_stdout() -> impl Write {
    BufWriter::with_capacity(BUFFER_BYTES, UntilClosed(anstream::stdout()))
}

pub fn stream(is_styled: bool) -> Box<dyn Write> {
    if is_styled { Box::new(styled_stdout()) } else { Box::new(stdout()) }
}

pub fn complain(error: &Error) {
    let mut text = format!("{RED}error{RED:#}: {}\n", printable(&error.message));
    text += error.snippet.as_deref().unwrap_or_default();
    if let Some(help) = &error.help {
        text += &format!("  {BOLD}help{BOLD:#}: {}\n", printable(help));
    }
    tell(&text);
}

pub fn warn(message: &str) {
    tell(&format!("{YELLOW}warning{YELLOW:#}: {}\n", printable(message)));
}

/// Writes to standard error. If that fails, there is nobody left to tell.
pub fn tell(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

/// Discards what is written after the reader has left. The run goes on, so that `ptxlint … | head`
/// ends quietly and its exit status is still true.
struct UntilClosed<W>(W);

fn unless_closed(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

impl<W: Write> Write for UntilClosed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_closed(self.0.write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_closed(self.0.flush())
    }
}
