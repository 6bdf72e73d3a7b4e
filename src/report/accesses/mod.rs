//! A function's memory accesses, as reports state them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::wire::{Function, Origin};
use crate::analysis::FunctionAnalysis;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Access {
    pub line: u32,
    pub op: Op,
    /// The inferred one, where the instruction is generic and the pointer's origin is known.
    pub space: String,
    /// Per thread.
    pub bytes: u32,
    pub loop_depth: u32,
    pub pattern: Pattern,
    pub stride_bytes: Option<i64>,
    /// The distinct 32-byte sectors that the first warp touches in global memory.
    pub sectors: Option<u32>,
    pub ideal_sectors: Option<u32>,
    /// In shared memory; 1 is no conflict.
    pub bank_conflict_ways: Option<u32>,
    pub source: Option<Origin>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Op {
    Load,
    Store,
    Atomic,
    Copy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Pattern {
    Uniform,
    Coalesced,
    Strided,
    Irregular,
    RuntimeStride,
    DataDependent,
    Unknown,
}

/// The totals of a function's accesses.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct AccessSummary {}

impl AccessSummary {
    pub fn new(_accesses: &[Access]) -> Self {
        Self::default()
    }
}

/// In order of position.
pub fn list(_function: &FunctionAnalysis) -> Vec<Access> {
    Vec::new()
}

/// The lines under a function's name in the human report, each as a heading and plain text.
pub fn human_lines(_function: &Function) -> Vec<(&'static str, String)> {
    Vec::new()
}
