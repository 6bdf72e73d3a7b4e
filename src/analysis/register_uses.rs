//! The registers that each instruction reads and writes, as flat lists.
//!
//! Nearly every analysis asks for them, some several times, and walking the operands is slow.

use std::ops::Range;

use cranelift_entity::EntityRef;

use crate::sema::{Body, InstrId, Operand, RegId};

#[derive(Clone, Copy, Debug)]
pub struct Write {
    pub reg: RegId,
    /// The old value is surely gone. It is not under a guard, or where one element of a vector is
    /// written.
    pub kills: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct Starts {
    read: u32,
    write: u32,
}

#[derive(Debug)]
pub struct RegisterUses {
    /// By instruction, and one more for the end.
    starts: Vec<Starts>,
    reads: Vec<RegId>,
    writes: Vec<Write>,
}

impl RegisterUses {
    pub fn new(body: &Body) -> Self {
        let count = body.instrs.len();
        let mut starts = Vec::with_capacity(count + 1);
        let (mut reads, mut writes) = (Vec::with_capacity(3 * count), Vec::with_capacity(count));
        starts.push(Starts::default());
        for instr in body.instrs.values() {
            if let Some(guard) = instr.guard {
                reads.push(guard.reg);
            }
            for (position, operand) in body[instr.operands].iter().enumerate() {
                if instr.writes_operand(position) {
                    body.for_each_leaf(operand, &mut |leaf| {
                        if let Some(reg) = leaf.register() {
                            let is_whole = !matches!(leaf, Operand::Element(..));
                            writes.push(Write { reg, kills: is_whole && instr.guard.is_none() });
                        }
                    });
                }
                if instr.reads_operand(position) {
                    body.for_each_leaf(operand, &mut |leaf| {
                        if let Some(reg) = leaf.register() {
                            reads.push(reg);
                        }
                    });
                }
            }
            starts.push(Starts { read: reads.len() as u32, write: writes.len() as u32 });
        }
        Self { starts, reads, writes }
    }

    /// In the order written, so the guard first.
    #[inline]
    pub fn reads(&self, instr: InstrId) -> &[RegId] {
        let (start, end) = self.bounds(instr);
        &self.reads[start.read as usize..end.read as usize]
    }

    #[inline]
    pub fn writes(&self, instr: InstrId) -> &[Write] {
        let (start, end) = self.bounds(instr);
        &self.writes[start.write as usize..end.write as usize]
    }

    /// Those of a run of instructions.
    pub fn writes_in(&self, instrs: Range<u32>) -> &[Write] {
        let [start, end] =
            [instrs.start, instrs.end].map(|at| self.starts[at as usize].write as usize);
        &self.writes[start..end]
    }

    #[inline]
    fn bounds(&self, instr: InstrId) -> (Starts, Starts) {
        let end = self.starts[instr.index() + 1];
        (self.starts[instr.index()], end)
    }
}
