//! What a function's section needs beyond the wire types, taken while its analyses are alive.

use std::ops::RangeInclusive;

use super::lanes::{self, Picture};
use crate::analysis::FunctionAnalysis;
use crate::report::graph::Graph;
use crate::report::graph::svg::Drawing;

/// A larger graph is metres long, and `ptxlint cfg` draws it.
const MOST_DRAWN_BLOCKS: usize = 200;
/// Fewer than `cfg` layers, since a page may have thousands of graphs.
const MOST_LAYERED_BLOCKS: usize = 20;

#[derive(Clone, Debug)]
pub struct Detail {
    pub(super) lines: RangeInclusive<u32>,
    /// Each instruction's line, and the words live on entry to it.
    pub(super) pressure: Vec<(u32, u32)>,
    /// An `<svg>` element.
    pub(super) graph: Option<Vec<u8>>,
    pub(super) pictures: Vec<Picture>,
}

impl Detail {
    pub fn new(function: &FunctionAnalysis) -> Self {
        let (source, span) = (function.parent.source, function.function.span);
        let pressure = function.liveness().into_iter().flat_map(|liveness| {
            let instrs = function.body.instrs.keys();
            instrs.map(|instr| (function.line(instr), liveness.pressure(instr).words))
        });
        Self {
            lines: source.line(span.start)..=source.line(span.end.saturating_sub(1)),
            pressure: pressure.collect(),
            graph: draw(function),
            pictures: lanes::pictures(function),
        }
    }
}

fn draw(function: &FunctionAnalysis) -> Option<Vec<u8>> {
    let graph =
        (function.cfg().block_count() <= MOST_DRAWN_BLOCKS).then(|| Graph::new(function))?;
    let mut svg = Vec::new();
    Drawing::new(&graph, MOST_LAYERED_BLOCKS).write(&mut svg).ok().map(|()| svg)
}
