//! How many blocks of a kernel are resident on one multiprocessor.
//!
//! Four resources each admit some number of blocks, after rounding to the units in which the device
//! hands them out, and the least of the four holds. Advice comes from asking the same question again
//! with one figure changed.

use strum::{EnumIter, IntoEnumIterator};

use crate::isa::Device;

/// What one block asks of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch {
    pub threads: u32,
    /// Per thread.
    pub registers: u32,
    /// Static and dynamic together.
    pub shared_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter)]
pub enum Resource {
    Warps,
    Blocks,
    Registers,
    Shared,
}

#[derive(Clone, Copy, Debug)]
pub struct Occupancy {
    pub device: &'static Device,
    pub launch: Launch,
    /// 0 if the launch cannot succeed.
    pub blocks: u32,
}

/// The smallest saving that makes room for more blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NextStep {
    pub fewer_registers: u32,
    pub fewer_shared_bytes: u64,
    /// The blocks that fit after it.
    pub blocks: u32,
}

impl Occupancy {
    pub fn new(device: &'static Device, launch: Launch) -> Self {
        let limits = Resource::iter().filter_map(|resource| launch.admitted_by(resource, device));
        Self { device, launch, blocks: limits.min().unwrap_or(0) }
    }

    pub fn warps(&self) -> u32 {
        self.blocks * self.launch.warps()
    }

    /// Of the device's warps, rounded down.
    pub fn percent(&self) -> u32 {
        100 * self.warps() / self.device.warps_per_sm
    }

    /// The blocks that one resource alone admits. `None` if the launch takes none of it.
    pub fn admitted_by(&self, resource: Resource) -> Option<u32> {
        self.launch.admitted_by(resource, self.device)
    }

    pub fn limited_by(&self) -> impl Iterator<Item = Resource> {
        Resource::iter().filter(|&resource| self.admitted_by(resource) == Some(self.blocks))
    }

    /// The same kernel at each whole number of warps, up to `most_threads`.
    pub fn by_block_size(&self, most_threads: u32) -> impl Iterator<Item = Self> {
        let warps = most_threads.min(Device::THREADS_PER_BLOCK) / Device::WARP_SIZE;
        (1..=warps).map(|warps| {
            Self::new(self.device, Launch { threads: warps * Device::WARP_SIZE, ..self.launch })
        })
    }

    /// The block size with the most resident warps; of several, the nearest to the present one.
    pub fn best_block_size(&self, most_threads: u32) -> Option<Self> {
        let distance = |other: &Self| other.launch.threads.abs_diff(self.launch.threads);
        (self.by_block_size(most_threads).filter(|other| other.blocks > 0))
            .min_by_key(|other| (std::cmp::Reverse(other.warps()), distance(other)))
    }

    /// `None` where the block size is the limit, so that no saving helps.
    pub fn next_step(&self) -> Option<NextStep> {
        let (device, launch, wanted) = (self.device, self.launch, self.blocks + 1);
        let registers = launch.registers.min(device.most_registers(launch.threads, wanted)?);
        let shared_bytes = launch.shared_bytes.min(device.most_shared_bytes(wanted));
        let blocks = Self::new(device, Launch { registers, shared_bytes, ..launch }).blocks;
        (blocks >= wanted).then_some(NextStep {
            fewer_registers: launch.registers - registers,
            fewer_shared_bytes: launch.shared_bytes - shared_bytes,
            blocks,
        })
    }
}

impl Launch {
    pub fn warps(&self) -> u32 {
        self.threads.div_ceil(Device::WARP_SIZE).max(1)
    }

    fn admitted_by(&self, resource: Resource, device: &Device) -> Option<u32> {
        match resource {
            Resource::Warps if self.threads > Device::THREADS_PER_BLOCK => Some(0),
            Resource::Warps => Some(device.warps_per_sm / self.warps()),
            Resource::Blocks => Some(device.blocks_per_sm),
            Resource::Registers => self.admitted_by_registers(device),
            Resource::Shared if self.shared_bytes > device.shared_per_block => Some(0),
            Resource::Shared => {
                let taken = self.shared_bytes + device.shared_reserved;
                let blocks =
                    device.shared_per_sm.checked_div(taken.next_multiple_of(device.shared_unit))?;
                Some(blocks as u32)
            }
        }
    }

    fn admitted_by_registers(&self, device: &Device) -> Option<u32> {
        if self.registers > device.registers_per_thread
            || self.registers_per_block(device) > device.registers_per_block.into()
        {
            return Some(0);
        }
        let partition = u64::from(device.registers_per_sm / device.register_partitions);
        let warps_per_partition = partition.checked_div(self.registers_per_warp(device))? as u32;
        Some(warps_per_partition * device.register_partitions / self.warps())
    }

    fn registers_per_warp(&self, device: &Device) -> u64 {
        let used = u64::from(self.registers) * u64::from(Device::WARP_SIZE);
        used.next_multiple_of(device.register_unit.into())
    }

    /// What the device holds against its limit for one block.
    pub fn registers_per_block(&self, device: &Device) -> u64 {
        let warps = self.warps().next_multiple_of(device.warp_unit);
        self.registers_per_warp(device).saturating_mul(warps.into())
    }
}

impl Device {
    /// The most registers per thread with which the register file holds `blocks` such blocks.
    pub fn most_registers(&self, threads: u32, blocks: u32) -> Option<u32> {
        let warps = Launch { threads, registers: 0, shared_bytes: 0 }.warps();
        let per_partition = warps.saturating_mul(blocks.max(1)).div_ceil(self.register_partitions);
        let per_warp = (self.registers_per_sm / self.register_partitions / per_partition)
            .min(self.registers_per_block / warps.next_multiple_of(self.warp_unit));
        let registers = (per_warp - per_warp % self.register_unit) / Self::WARP_SIZE;
        (registers > 0).then_some(registers.min(self.registers_per_thread))
    }

    fn most_shared_bytes(&self, blocks: u32) -> u64 {
        let share = self.shared_per_sm / u64::from(blocks);
        let usable = (share - share % self.shared_unit).saturating_sub(self.shared_reserved);
        usable.min(self.shared_per_block)
    }
}
