//! A function's text, with its pressure in the margin and its findings under their lines.

use std::io::{Result, Write};
use std::ops::RangeInclusive;

use super::Detail;
use super::section::{MOST_FINDINGS, Prose, Section};
use crate::report::markup::Escaped;
use crate::report::text::shorten;
use crate::report::wire::Finding;
use crate::syntax::Source;

/// Of a longer function, only the start and the surroundings of the peak and findings are shown.
const MOST_LINES: u32 = 3000;
const CONTEXT_LINES: u32 = 20;
const MOST_LINE_CHARACTERS: usize = 160;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub(super) struct Listing<'a> {
    section: &'a Section<'a>,
    detail: &'a Detail,
    source: &'a Source,
    findings: &'a [&'a Finding],
}

impl<'a> Listing<'a> {
    pub fn new(section: &'a Section<'a>, detail: &'a Detail, source: &'a Source) -> Self {
        let findings = &section.findings[..section.findings.len().min(MOST_FINDINGS)];
        Self { section, detail, source, findings }
    }

    /// In order of their starts. They may overlap.
    fn shown(&self) -> Vec<RangeInclusive<u32>> {
        let (first, last) = self.detail.lines.clone().into_inner();
        if last.saturating_sub(first) < MOST_LINES {
            return vec![first..=last];
        }
        let findings = self.findings.iter().map(|finding| finding.region.line);
        let mut places: Vec<u32> = findings
            .chain(self.section.function.registers.peak_line)
            .chain([first, last])
            .collect();
        places.sort_unstable();
        let around = |line: u32| {
            line.saturating_sub(CONTEXT_LINES).max(first)..=(line + CONTEXT_LINES).min(last)
        };
        places.into_iter().map(around).collect()
    }

    pub fn write(&self, out: &mut dyn Write) -> Result<()> {
        write!(out, r#"<p class="hint">Line, live 32-bit words, and text.</p><pre>"#)?;
        let mut next = *self.detail.lines.start();
        for range in self.shown() {
            if *range.start() > next {
                writeln!(out, "<i>… {} lines left out</i>", range.start() - next)?;
            }
            (next.max(*range.start())..=*range.end())
                .try_for_each(|it| self.write_line(out, it))?;
            next = next.max(range.end() + 1);
        }
        write!(out, "</pre>")
    }

    fn write_line(&self, out: &mut dyn Write, line: u32) -> Result<()> {
        let text = self.source.line_span(line).text(self.source.text());
        let text = shorten(text, MOST_LINE_CHARACTERS).replace('\t', "  ");
        let start = self.findings.partition_point(|finding| finding.region.line < line);
        let end = self.findings.partition_point(|finding| finding.region.line <= line);
        let findings = &self.findings[start..end];
        let margin = self.margin(line);
        let Some(worst) = findings.iter().map(|finding| finding.severity).max() else {
            let is_blank = text.trim().is_empty();
            return if is_blank { Ok(()) } else { writeln!(out, "{margin}{}", Escaped(&text)) };
        };
        let id = self.section.id;
        write!(out, r#"<mark id="f{id}-{line}" class="{worst}">{margin}{}"#, Escaped(&text))?;
        for finding in findings {
            write!(out, "<small>{}: {}</small>", Escaped(&finding.rule), Prose(&finding.message))?;
        }
        write!(out, "</mark>")
    }

    fn margin(&self, line: u32) -> String {
        let pressure = &self.detail.pressure;
        let here = pressure.get(pressure.partition_point(|&(at, _)| at < line));
        let most = self.section.function.registers.max_live.unwrap_or(0).max(1);
        let width = self.detail.lines.end().to_string().len();
        match here.filter(|(at, _)| *at == line) {
            Some(&(_, words)) => {
                let bar = BARS[words.min(most) as usize * (BARS.len() - 1) / most as usize];
                format!("{line:>width$} {words:>3} {bar} ")
            }
            None => format!("{line:>width$}       "),
        }
    }
}
