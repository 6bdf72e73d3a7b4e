//! What a run is asked to do, wherever the request came from.

pub mod config;
mod kernels;
mod levels;
pub mod ptxas_log;
mod values;

use rustc_hash::FxHashMap;

pub use self::kernels::{Budget, KernelGroup, KernelSettings, NamePattern, without_signature};
pub use self::levels::{Level, RuleLevels, Selector};
pub use self::values::parse_block;
use crate::isa::Target;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The devices to analyse for. Empty means each module's own target.
    pub archs: Vec<Target>,
    pub rules: RuleLevels,
    pub thresholds: Thresholds,
    /// What holds for every kernel, whatever the configuration says.
    pub kernel: KernelSettings,
    /// A later group wins over an earlier one.
    pub kernel_groups: Vec<KernelGroup>,
    /// What holds where nothing above does.
    pub kernel_defaults: KernelSettings,
    /// What ptxas logs say of each function, by raw name.
    pub measurements: FxHashMap<String, Vec<Measurement>>,
}

/// From where on a performance finding is a warning.
#[derive(Clone, Debug)]
pub struct Thresholds {
    /// Sectors fetched over sectors needed.
    pub sector_ratio: u32,
    pub bank_conflict_ways: u32,
    /// Below this share of the device's warps.
    pub occupancy_percent: u32,
    /// Estimated or measured registers per thread.
    pub registers: u32,
}

/// One function in the output of `ptxas -v`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Measurement {
    pub arch: Option<Target>,
    pub registers: Option<u32>,
    pub stack_bytes: Option<u64>,
    pub spill_store_bytes: Option<u64>,
    pub spill_load_bytes: Option<u64>,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self { sector_ratio: 4, bank_conflict_ways: 4, occupancy_percent: 25, registers: 128 }
    }
}

impl Settings {
    pub fn for_kernel(&self, name: &str) -> KernelSettings {
        let groups = self.kernel_groups.iter().rev().filter(|group| group.pattern.matches(name));
        let layers = groups.map(|group| &group.settings).chain([&self.kernel_defaults]);
        layers.fold(self.kernel.clone(), KernelSettings::or)
    }
}
