//! The reachable instructions that write each register.

use cranelift_entity::EntityRef;

use super::FunctionAnalysis;
use crate::sema::{InstrId, RegId};

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
struct Link {
    instr: InstrId,
    /// A position in `Writers::earlier`.
    before: u32,
}

/// Most registers have one writer, so only the others cost a list.
#[derive(Debug)]
pub struct Writers {
    /// By register. `instr` is the reserved id where nothing writes it.
    last: Vec<Link>,
    earlier: Vec<Link>,
    rewritten: Vec<RegId>,
}

impl Writers {
    pub fn new(function: &FunctionAnalysis) -> Self {
        let (cfg, uses) = (function.cfg(), function.register_uses());
        let nobody = Link { instr: InstrId::from_bits(NONE), before: NONE };
        let mut last = vec![nobody; function.body.registers.len()];
        let (mut earlier, mut rewritten) = (Vec::with_capacity(last.len() / 4), Vec::new());
        for &block in cfg.reverse_postorder() {
            for instr in cfg.instrs(block) {
                for write in uses.writes(instr) {
                    let link = &mut last[write.reg.index()];
                    let is_first = link.instr == nobody.instr;
                    if !(is_first && write.kills) && link.before == NONE {
                        rewritten.push(write.reg);
                    }
                    if !is_first {
                        earlier.push(*link);
                        link.before = earlier.len() as u32 - 1;
                    }
                    link.instr = instr;
                }
            }
        }
        rewritten.sort_unstable();
        rewritten.dedup();
        Self { last, earlier, rewritten }
    }

    /// The last in flow order first.
    #[inline(always)]
    pub fn of(&self, reg: RegId) -> impl Iterator<Item = InstrId> {
        let mut next = Some(&self.last[reg.index()]).filter(|link| link.instr.as_bits() != NONE);
        std::iter::from_fn(move || {
            let link = next?;
            next = self.earlier.get(link.before as usize);
            Some(link.instr)
        })
    }

    /// The registers that are written twice, or in part, in order.
    pub fn rewritten(&self) -> &[RegId] {
        &self.rewritten
    }
}
