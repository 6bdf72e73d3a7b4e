//! A function's registers: the estimate, what a ptxas log says, and the limit that binds both.

use std::fmt;

use crate::analysis::FunctionAnalysis;
use crate::isa::Device;
use crate::span::Span;

#[derive(Clone, Copy, Debug)]
pub struct Registers {
    /// What ptxas is expected to allocate. `None` for an unknown device, or past a budget.
    pub estimate: Option<u32>,
    /// The estimated least that the function needs to keep all its values out of memory.
    pub demand: Option<u32>,
    pub measured: Option<u32>,
    pub limit: Option<RegisterLimit>,
}

#[derive(Clone, Copy, Debug)]
pub struct RegisterLimit {
    pub registers: u32,
    pub source: LimitSource,
    /// The directive that sets it.
    pub span: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LimitSource {
    Device,
    Maxrregcount,
    Maxnreg,
    /// The register file must hold this many blocks of this size.
    LaunchBounds {
        threads: u32,
        blocks: u32,
    },
}

impl Registers {
    pub(super) fn new(function: &FunctionAnalysis) -> Self {
        let limit = function.parent.device().map(|device| RegisterLimit::new(function, device));
        let demand = function.liveness().map(|liveness| liveness.max.words + 2);
        Self {
            estimate: demand.zip(limit).map(|(demand, limit)| demand.min(limit.registers)),
            demand,
            measured: function.measurement().and_then(|measurement| measurement.registers),
            limit,
        }
    }

    /// The measured count if there is one, else the estimate.
    pub fn best(&self) -> Option<u32> {
        self.measured.or(self.estimate)
    }

    /// Whether the demand passes the limit by more than ptxas usually makes up for by recomputing.
    pub fn spills_likely(&self) -> Option<bool> {
        let (demand, limit) = (self.demand?, self.limit?.registers);
        Some(demand > limit + limit / 8)
    }
}

impl RegisterLimit {
    /// As in ptxas, a directive overrides `--maxrregcount` even where it is the looser limit.
    fn new(function: &FunctionAnalysis, device: &Device) -> Self {
        let limit = |registers, source, span| Self { registers, source, span };
        let maxnreg = (function.function.tuning.maxnreg)
            .map(|(registers, span)| limit(registers, LimitSource::Maxnreg, Some(span)));
        let option = (function.settings.maxrregcount)
            .map(|registers| limit(registers, LimitSource::Maxrregcount, None));
        // ptxas raises a limit below what its calling convention needs.
        let least = if device.sm < 70 { 16 } else { 24 };
        (maxnreg.or_else(|| Self::of_launch_bounds(function, device)).or(option))
            .filter(|asked| asked.registers < device.registers_per_thread)
            .map(|asked| Self { registers: asked.registers.max(least), ..asked })
            .unwrap_or(limit(device.registers_per_thread, LimitSource::Device, None))
    }

    fn of_launch_bounds(function: &FunctionAnalysis, device: &Device) -> Option<Self> {
        let tuning = &function.function.tuning;
        let (threads, (_, span)) =
            function.declared_threads().zip(tuning.reqntid.or(tuning.maxntid))?;
        // ptxas ignores a number of blocks that no register count would let the device hold.
        let most_blocks = device.warps_per_sm / threads.div_ceil(Device::WARP_SIZE).max(1);
        let (blocks, span) = (tuning.minnctapersm)
            .filter(|&(blocks, _)| blocks <= most_blocks.min(device.blocks_per_sm))
            .unwrap_or((1, span));
        Some(Self {
            registers: device.most_registers(threads, blocks)?,
            source: LimitSource::LaunchBounds { threads, blocks },
            span: Some(span),
        })
    }
}

/// Completes "the limit of N that … sets".
impl fmt::Display for LimitSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Device => f.write_str("the device"),
            Self::Maxrregcount => f.write_str("`--maxrregcount`"),
            Self::Maxnreg => f.write_str("`.maxnreg`"),
            Self::LaunchBounds { threads, blocks } => {
                let blocks = crate::wording::count(blocks.into(), "block");
                write!(f, "the launch bound of {blocks} of {threads} threads")
            }
        }
    }
}
