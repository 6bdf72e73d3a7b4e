//! A progress bar for long runs at a terminal.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::Error;
use super::files::Input;
use crate::report::text::printable;

/// Less is done before a bar could be read.
const LEAST_BYTES: u64 = 16 << 20;
const TEMPLATE: &str = "{spinner} {bar:30} {bytes} of {total_bytes}  {wide_msg}";

pub struct Progress(Option<ProgressBar>);

impl Progress {
    pub fn new(total_bytes: u64) -> Self {
        let is_wanted = total_bytes >= LEAST_BYTES && io::stderr().is_terminal();
        let style = is_wanted.then(|| ProgressStyle::with_template(TEMPLATE).ok()).flatten();
        Self(style.map(|style| {
            let bar = ProgressBar::new(total_bytes).with_style(style);
            bar.enable_steady_tick(Duration::from_millis(100));
            bar
        }))
    }

    pub fn advance(&self, done: &Input) {
        if let Some(bar) = &self.0 {
            bar.set_message(printable(&done.name()).into_owned());
            bar.inc(done.bytes);
        }
    }

    /// Keeps the bar from being drawn into the middle of what `write` prints.
    pub fn hidden_while(
        &self,
        out: &mut dyn Write,
        write: impl FnOnce(&mut dyn Write) -> Result<(), Error>,
    ) -> Result<(), Error> {
        match &self.0 {
            Some(bar) => bar.suspend(|| write(out).and_then(|()| Ok(out.flush()?))),
            None => write(out),
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.iter().for_each(ProgressBar::finish_and_clear);
    }
}
