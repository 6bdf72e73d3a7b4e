//! Every memory access of a function, with what it costs the block's first warp.
//!
//! An address is evaluated to a polynomial, spread over the lanes, and counted. Unrolled code repeats
//! one polynomial with many constants, so costs are kept by spread and by the constant's low bits.

mod active;
mod cost;
mod layout;
mod sites;

use std::sync::RwLock;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use self::cost::period_bytes;
pub use self::cost::{
    BANK_BYTES, Footprint, LINE_BYTES, Pattern, SECTOR_BYTES, bank_count, units_touched,
};
pub use self::layout::Change;
pub use self::sites::AccessOp;
use self::sites::Site;
pub(super) use self::sites::{Windows, sites};
use super::symbolic::{Evaluator, Expr};
use super::warp::{Spread, SpreadId};
use super::{ModuleCache, WARP_SIZE};
use crate::analysis::{FunctionAnalysis, ModuleAnalysis};
use crate::flow::BlockId;
use crate::isa::{Space, Target};
use crate::sema::InstrId;

/// Nothing that a lane moves by itself is wider.
const MOST_BYTES_PER_LANE: u32 = 64;
const MOST_KEPT_COSTS: usize = 800;

#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub instr: InstrId,
    pub block: BlockId,
    pub op: AccessOp,
    /// Where it lands. `None` for a generic pointer of unknown origin.
    pub space: Option<Space>,
    pub is_generic: bool,
    /// Per thread. `None` for a bulk copy whose size is not written out.
    pub bytes: Option<u32>,
    pub loop_depth: u32,
    pub cost: Cost,
    pub(super) operand: u8,
    /// The lanes of the first warp that exist and give an address.
    pub lanes: u32,
    pub(super) address: Option<Address>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Address {
    pub expr: Expr,
    /// Of the polynomial without its constant.
    pub spread: SpreadId,
}

/// Each figure is given only in the space where it means something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cost {
    pub pattern: Pattern,
    pub stride: Option<i64>,
    pub sectors: Option<u8>,
    pub ideal_sectors: Option<u8>,
    pub lines: Option<u8>,
    pub bank_conflict_ways: Option<u8>,
    /// The constant cache serves one address at a time.
    pub constant_reads: Option<u8>,
    /// The figures are those of a warp whose lanes all pass a bounds test, or all fail it.
    pub assumes_interior: bool,
}

impl Cost {
    const fn without_figures(pattern: Pattern) -> Self {
        Self {
            pattern,
            stride: None,
            sectors: None,
            ideal_sectors: None,
            lines: None,
            bank_conflict_ways: None,
            constant_reads: None,
            assumes_interior: false,
        }
    }

    pub(super) fn new(access: &Access, spread: &Spread, arch: Target) -> Self {
        let (lanes, footprint) = match (spread, access.footprint_of(spread, u32::MAX)) {
            (Spread::Lanes(lanes), Some(footprint)) => (lanes, footprint),
            (Spread::Runtime { .. }, _) => return Self::without_figures(Pattern::RuntimeStride),
            (Spread::Data, _) => return Self::without_figures(Pattern::DataDependent),
            _ => return Self::without_figures(Pattern::Unknown),
        };
        let within =
            |space, figure: &dyn Fn() -> u32| (access.space == Some(space)).then(|| figure() as u8);
        Self {
            pattern: footprint.pattern(),
            stride: footprint.stride(),
            sectors: within(Space::Global, &|| footprint.units(SECTOR_BYTES)),
            ideal_sectors: within(Space::Global, &|| footprint.ideal_sectors()),
            lines: within(Space::Global, &|| footprint.units(LINE_BYTES)),
            bank_conflict_ways: within(Space::Shared, &|| footprint.bank_conflict_ways(arch)),
            constant_reads: within(Space::Const, &|| footprint.distinct_addresses()),
            assumes_interior: lanes.assumes_interior,
        }
    }
}

impl Access {
    fn new(function: &FunctionAnalysis, site: Site) -> Self {
        let block = function.cfg().block_of(site.instr);
        let operand = function.operands(site.instr).get(usize::from(site.operand));
        let absent_lanes = (WARP_SIZE as u32).saturating_sub(function.block_shape().threads());
        Self {
            instr: site.instr,
            block,
            op: site.op,
            space: site.written_space.or_else(|| function.inferred_space(site.instr, operand?)),
            is_generic: site.written_space.is_none(),
            bytes: site.bytes,
            loop_depth: function.loops().depth(block),
            cost: Cost::without_figures(Pattern::Unknown),
            operand: site.operand,
            lanes: site.lanes & (u32::MAX >> absent_lanes),
            address: None,
        }
    }

    fn manner(&self) -> Manner {
        (self.bytes, self.space, self.lanes)
    }

    /// A loop is taken to make this many trips, to rank accesses by.
    pub fn weight(loop_depth: u32) -> u64 {
        const TRIPS: u64 = 8;
        TRIPS.pow(loop_depth.min(8))
    }

    /// What the lanes in `active` would touch if this access had that spread.
    pub(super) fn footprint_of(&self, spread: &Spread, active: u32) -> Option<Footprint> {
        let bytes = self.bytes.filter(|&bytes| bytes <= MOST_BYTES_PER_LANE)?;
        Some(Footprint::new(&spread.lanes()?.values, self.lanes & active, bytes))
    }
}

pub(super) fn list(function: &FunctionAnalysis) -> Vec<Access> {
    let has_sites = function.parent.values.has_sites.get_or_init(|| {
        let operations = function.module.operations.values();
        operations.map(|operation| !sites(InstrId::new(0), operation, &[]).is_empty()).collect()
    });
    let mut accesses = Vec::with_capacity(function.body.instrs.len() / 4);
    for (instr, written) in &function.body.instrs {
        if has_sites[written.op.index()] {
            for site in sites(instr, function.operation(instr), function.operands(instr)) {
                accesses.push(Access::new(function, site));
            }
        }
    }
    if !accesses.is_empty() {
        function.evaluate(|evaluator| measure(evaluator, &mut accesses));
    }
    accesses
}

fn measure(evaluator: &mut Evaluator, accesses: &mut [Access]) {
    let (function, mut costs) = (evaluator.function, FxHashMap::default());
    let ModuleAnalysis { values: ModuleCache { costs: of_module, .. }, arch, .. } = function.parent;
    for access in accesses
        .iter_mut()
        .filter(|access| access.lanes != 0 && function.cfg().is_reachable(access.block))
    {
        let operand = function.operands(access.instr).get(usize::from(access.operand));
        let Some(expr) = operand
            .and_then(|operand| evaluator.operand_value(access.block, access.instr, operand))
        else {
            continue;
        };
        let spread = evaluator.spread_without_constant(expr, access.block);
        access.address = Some(Address { expr, spread });
        let shift = expr.constant & (period_bytes(access.space, *arch) - 1);
        access.cost = *costs.entry((spread, shift, access.manner())).or_insert_with(|| {
            of_module.cost(access, evaluator.warp.spreads[spread].plus(shift), *arch)
        });
    }
}

/// The costs met in one module, whose kernels walk memory in the same few ways.
#[derive(Default)]
pub(super) struct Costs(RwLock<FxHashMap<(Spread, Manner), Cost>>);

/// What an access's cost depends on, beside its addresses.
type Manner = (Option<u32>, Option<Space>, u32);

impl Costs {
    fn cost(&self, access: &Access, spread: Spread, arch: Target) -> Cost {
        let key = (spread, access.manner());
        if let Some(&cost) = self.0.read().ok().as_ref().and_then(|known| known.get(&key)) {
            return cost;
        }
        let cost = Cost::new(access, &spread, arch);
        if let Some(mut known) = self.0.write().ok().filter(|known| known.len() < MOST_KEPT_COSTS) {
            known.insert(key, cost);
        }
        cost
    }
}

impl FunctionAnalysis<'_> {
    /// The accesses of one instruction: two for a copy.
    pub fn accesses_at(&self, instr: InstrId) -> &[Access] {
        let accesses = self.accesses();
        let from = &accesses[accesses.partition_point(|access| access.instr < instr)..];
        &from[..from.partition_point(|access| access.instr == instr)]
    }

    /// The address, as a person would write it.
    pub fn formula(&self, access: &Access) -> Option<String> {
        let expr = access.address?.expr;
        self.evaluate(|evaluator| evaluator.formula(expr))
    }

    /// What the first warp touches, with only the lanes in `active` taking part.
    pub fn footprint(&self, access: &Access, active: u32) -> Option<Footprint> {
        let Address { expr, spread } = access.address?;
        let spread = self.evaluate(|evaluator| evaluator.warp.spreads[spread])?;
        access.footprint_of(&spread.plus(expr.constant), active)
    }

    /// The address of each lane of the first warp, in bytes from an aligned base.
    pub fn lane_offsets(&self, access: &Access) -> Option<Vec<i64>> {
        Some(self.footprint(access, u32::MAX)?.offsets().collect())
    }
}
