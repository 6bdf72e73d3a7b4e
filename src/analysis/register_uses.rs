//! The registers that each instruction reads and writes, as one flat list.
//!
//! Nearly every analysis asks for them, some several times, and walking the operands is slow. Those that
//! need not tell instructions apart run through a block's uses in one loop.

use std::ops::Range;

use cranelift_entity::EntityRef;

use crate::sema::{Body, Instr, InstrId, Operand, RegId};

#[derive(Clone, Copy, Debug)]
pub struct Use {
    pub reg: RegId,
    pub reads: bool,
    /// It is a write after which the old value is surely gone: not one under a guard, or to one element
    /// of a vector.
    pub kills: bool,
}

#[derive(Clone, Copy, Debug)]
struct Starts {
    reads: u32,
    writes: u32,
}

#[derive(Debug)]
pub struct RegisterUses {
    /// By instruction, and one more for the end.
    starts: Vec<Starts>,
    /// Each instruction's reads in the order written, so the guard first, and then its writes.
    uses: Vec<Use>,
}

impl RegisterUses {
    pub fn new(body: &Body) -> Self {
        let mut uses = Vec::with_capacity(body.all_operands().len() + body.instrs.len() / 4);
        let mut starts = Vec::with_capacity(body.instrs.len() + 1);
        starts.extend(body.instrs.values().map(|instr| add_uses(body, instr, &mut uses)));
        starts.push(Starts { reads: uses.len() as u32, writes: uses.len() as u32 });
        Self { starts, uses }
    }

    /// The reads and the writes.
    #[inline(always)]
    pub fn of(&self, instr: InstrId) -> (&[Use], &[Use]) {
        let end = self.starts[instr.index() + 1].reads as usize;
        let Starts { reads, writes } = self.starts[instr.index()];
        let (earlier, writes) = self.uses[..end].split_at(writes as usize);
        (&earlier[reads as usize..], writes)
    }

    #[inline(always)]
    pub fn reads(&self, instr: InstrId) -> impl ExactSizeIterator<Item = RegId> {
        self.of(instr).0.iter().map(|read| read.reg)
    }

    #[inline(always)]
    pub fn writes(&self, instr: InstrId) -> &[Use] {
        self.of(instr).1
    }

    /// Those of a run of instructions.
    #[inline]
    pub fn within(&self, instrs: Range<u32>) -> &[Use] {
        let [start, end] = [instrs.start, instrs.end].map(|at| self.starts[at as usize].reads);
        &self.uses[start as usize..end as usize]
    }

    /// Where each of those instructions starts in `within`.
    #[inline]
    pub fn positions(&self, instrs: Range<u32>) -> impl ExactSizeIterator<Item = usize> {
        let first = self.starts[instrs.start as usize].reads;
        let starts = &self.starts[instrs.start as usize..instrs.end as usize];
        starts.iter().map(move |starts| (starts.reads - first) as usize)
    }

    /// The instruction of the use at `position` in `within`.
    pub fn owner(&self, instrs: Range<u32>, position: usize) -> InstrId {
        let starts = &self.starts[instrs.start as usize..instrs.end as usize];
        let count = starts.partition_point(|it| (it.reads - starts[0].reads) as usize <= position);
        InstrId::new(instrs.start as usize + count - 1)
    }
}

#[inline(always)]
fn add_uses(body: &Body, instr: &Instr, uses: &mut Vec<Use>) -> Starts {
    let read = |reg| Use { reg, reads: true, kills: false };
    let (operands, reads) = (&body[instr.operands], uses.len() as u32);
    if let Some(guard) = instr.guard {
        uses.push(read(guard.reg));
    }
    let mut add_reads = |operand| {
        body.for_each_leaf(operand, &mut |leaf| {
            if let Some(reg) = leaf.register() {
                uses.push(read(reg));
            }
        })
    };
    if let (1, 0, [Operand::Reg(reg), sources @ ..]) = (instr.written, instr.updated, operands) {
        for source in sources {
            add_reads(source);
        }
        uses.push(Use { reg: *reg, reads: false, kills: instr.guard.is_none() });
        return Starts { reads, writes: uses.len() as u32 - 1 };
    }
    for (position, operand) in operands.iter().enumerate() {
        if instr.reads_operand(position) {
            add_reads(operand);
        }
    }
    let writes = uses.len() as u32;
    let candidates = operands.iter().take((u8::BITS - instr.written.leading_zeros()) as usize);
    for (_, operand) in candidates.enumerate().filter(|&(at, _)| instr.writes_operand(at)) {
        body.for_each_leaf(operand, &mut |leaf| {
            if let Some(reg) = leaf.register() {
                let is_whole = !matches!(leaf, Operand::Element(..));
                uses.push(Use { reg, reads: false, kills: is_whole && instr.guard.is_none() });
            }
        });
    }
    Starts { reads, writes }
}
