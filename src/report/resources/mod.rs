//! A function's registers, memory and occupancy, as reports state them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::wire::Function;
use crate::analysis::FunctionAnalysis;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Registers {
    /// The most 32-bit words live on entry to any reachable instruction.
    pub max_live: Option<u32>,
    pub max_live_predicates: Option<u32>,
    /// The first line where `max_live` words are live.
    pub peak_line: Option<u32>,
    /// What ptxas is expected to allocate.
    pub estimate: Option<u32>,
    /// What a ptxas log says that it allocated.
    pub measured: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Memory {
    /// Static shared memory, as ptxas lays it out.
    pub shared_bytes: Option<u64>,
    pub local_bytes: Option<u64>,
    pub param_bytes: Option<u64>,
    /// From a ptxas log.
    pub stack_bytes: Option<u64>,
    /// From a ptxas log.
    pub spill_bytes: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Occupancy {
    pub block: [u32; 3],
    /// Whether the block shape is a guess.
    pub assumed: bool,
    pub blocks_per_sm: u32,
    pub warps_per_sm: u32,
    pub limited_by: Vec<String>,
}

impl Registers {
    pub fn new(function: &FunctionAnalysis) -> Self {
        let liveness = function.liveness();
        Self {
            max_live: liveness.map(|live| live.max.words),
            max_live_predicates: liveness.map(|live| live.max.predicates),
            peak_line: liveness.and_then(|live| live.peak).map(|peak| function.line(peak)),
            ..Self::default()
        }
    }
}

impl Memory {
    pub fn new(_function: &FunctionAnalysis) -> Self {
        Self::default()
    }
}

impl Occupancy {
    /// `None` for a function that is not a kernel.
    pub fn new(_function: &FunctionAnalysis) -> Option<Self> {
        None
    }
}

/// The lines under a function's name in the human report, each as a heading and plain text.
pub fn human_lines(_function: &Function) -> Vec<(&'static str, String)> {
    Vec::new()
}

/// The function's instructions with their pressure, as plain lines.
pub fn listing(_function: &FunctionAnalysis) -> String {
    String::new()
}
