//! Follows calls into the module's own functions.

use std::rc::Rc;

use cranelift_entity::EntityRef;

use super::{Frame, Register};
use crate::analysis::proofs::program::Program;
use crate::analysis::proofs::trace::EventKind;
use crate::analysis::proofs::value::{Mark, Value};
use crate::sema::{Body, Call, FuncId, Module, Operand, RegId, Role, Symbol, VarId};

const MOST_DEPTH: usize = 16;

/// The work of analysing one instruction of a callee, before it is run.
const PREPARATION: u64 = 4;

/// System calls of the CUDA ABI that end the kernel.
const FATAL_CALLS: [&str; 2] = ["__assertfail", "__assert_fail"];

/// System calls that never make threads wait for each other.
const LONE_CALLS: [&str; 3] = ["vprintf", "malloc", "free"];

/// Where a function keeps a parameter or its result.
enum Slot {
    Variable(VarId),
    Register(RegId),
}

impl<'a> Frame<'_, '_, 'a> {
    pub(super) fn call(&mut self) {
        let Some(call) = self.body.call(&self.body.instrs[self.instr]) else { return };
        let module = self.run.module;
        let callee = match call.target {
            Operand::Function(id) => Some(module.functions[id].aliasee.unwrap_or(id)),
            _ => None,
        };
        let name = callee.map_or("", |id| &module.functions[id].name);
        let aborts = FATAL_CALLS.contains(&name);
        if aborts || callee.is_some_and(|id| module.functions[id].signature.noreturn) {
            self.run.exited = self.run.exited | *self.active;
            if aborts {
                self.run.trace.aborted = self.run.trace.aborted | *self.active;
            }
        } else if let Some(program) = callee.and_then(|id| self.followable(id)) {
            self.follow(call, &program);
        } else {
            self.record(EventKind::Work);
            if !LONE_CALLS.contains(&name) {
                self.record(EventKind::Handshake);
            }
            self.skip(call);
        }
        if self.active.intersects(&self.run.exited) {
            self.active = Rc::new(*self.active - self.run.exited);
        }
    }

    fn followable(&mut self, callee: FuncId) -> Option<Rc<Program<'a>>> {
        let body = self.run.module.functions[callee].body.as_ref()?;
        if self.run.stack.contains(&callee) {
            return None;
        }
        let is_prepared = self.run.runner.programs.contains_key(&callee);
        let cost = if is_prepared { 0 } else { PREPARATION * body.instrs.len() as u64 };
        if self.run.stack.len() >= MOST_DEPTH || self.run.runner.work + cost > self.run.limit {
            self.run.trace.is_truncated = true;
            return None;
        }
        self.run.runner.work += cost;
        self.run.runner.program(callee)
    }

    fn follow(&mut self, call: Call, program: &Program<'a>) {
        let (module, body, callee_body) = (self.run.module, self.body, program.function.body);
        self.run.runner.work += callee_body.variables.len() as u64;
        callee_body.variables.iter().for_each(|&variable| self.run.private.clear(variable));
        let (mut in_registers, mut results) = (Vec::new(), Vec::new());
        for (role, slot) in slots(module, callee_body) {
            let Role::Parameter(position) = role else {
                results.push(slot);
                continue;
            };
            match (body[call.arguments].get(position as usize), slot) {
                (Some(&Operand::Variable(from, _)), Slot::Variable(to)) => {
                    self.run.private.pass(from, to);
                }
                (Some(argument), Slot::Register(reg)) => {
                    in_registers.push((reg, self.content(argument)))
                }
                _ => {}
            }
        }

        let outer_call = self.run.call;
        self.run.call = outer_call.or(Some(self.instr));
        self.run.stack.push(program.function.id);
        let mut callee = Frame::new(self.run, program, self.active.clone(), self.control.basis());
        for (reg, content) in in_registers {
            callee.take_unwritten(reg);
            callee.unwritten_registers += usize::from(content.unwritten.is_some());
            callee.registers[reg.index()] = content;
        }
        callee.run_to_end();
        let registers = callee.registers;
        self.run.stack.pop();
        self.run.call = outer_call;

        for (destination, slot) in body[call.returns].iter().zip(results) {
            match (destination, slot) {
                (&Operand::Variable(to, _), Slot::Variable(from)) => {
                    self.run.private.pass(from, to);
                }
                (_, Slot::Register(reg)) => {
                    self.receive(destination, registers[reg.index()].clone())
                }
                _ => self.receive(destination, Register::default()),
            }
        }
    }

    /// Assumes the worst of a call that is not followed.
    fn skip(&mut self, call: Call) {
        let body = self.body;
        let passes_address = body[call.arguments].iter().any(|argument| match *argument {
            Operand::Variable(variable, _) => self.run.private.holds_address(variable),
            _ => self.read(argument).basis.has(Mark::Address),
        });
        if passes_address {
            self.run.private.forget_locals();
        }
        body[call.returns].iter().for_each(|result| self.receive(result, Register::default()));
    }

    fn receive(&mut self, destination: &Operand, result: Register) {
        if let Some(Symbol::Variable(variable)) = destination.symbol() {
            self.run.private.clear(variable);
        } else if let Some(reg) = destination.register() {
            self.set_unwritten(reg, result.unwritten);
            self.write(destination, result.value.unwrap_or_else(Value::invented));
        }
    }
}

/// A function's parameters and results.
fn slots(module: &Module, body: &Body) -> impl Iterator<Item = (Role, Slot)> {
    let variables =
        body.variables.iter().map(|&id| (module.variables[id].role, Slot::Variable(id)));
    let registers = body.registers.iter().map(|(id, register)| (register.role, Slot::Register(id)));
    variables.chain(registers).filter(|(role, _)| *role != Role::Plain)
}
