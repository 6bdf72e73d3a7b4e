//! What a device function's callers pass to it.
//!
//! Callers are analysed first, from the kernels down, and each call's arguments are merged into its
//! callee's. Only callees that touch memory or synchronise are worth that. A function that is
//! recursive, has its address taken or has no caller here may be passed anything.

use std::sync::Arc;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::symbolic::Evaluator;
use super::warp::Spread;
use super::{Origin, Uniformity};
use crate::analysis::{FunctionAnalysis, ModuleAnalysis};
use crate::isa::{Opcode, Operation, Space};
use crate::sema::{FuncId, InstrId, Operand, Role, Symbol};

#[derive(Clone, Debug)]
pub(super) struct Argument {
    pub level: Uniformity,
    pub origin: Origin,
    pub spread: Spread,
}

/// By the parameter's position and the byte offset in it.
pub(super) type Arguments = FxHashMap<(u32, i64), Argument>;

/// What all calls of each function pass.
#[derive(Debug)]
pub(super) struct Passed(SecondaryMap<FuncId, Option<Arc<Arguments>>>);

impl Passed {
    fn new(analysis: &ModuleAnalysis) -> Self {
        let calls = analysis.call_graph();
        let is_wanted = wanted_callees(analysis);
        let mut passed = Self(SecondaryMap::new());
        for &caller in calls.bottom_up().iter().flatten().rev() {
            let wanted_sites =
                calls.sites(caller).iter().filter_map(|site| match site.callees[..] {
                    [callee] if is_wanted[callee] => Some((site.instr, callee)),
                    _ => None,
                });
            let mut wanted_sites = wanted_sites.peekable();
            let Some(function) = wanted_sites.peek().and_then(|_| analysis.function(caller)) else {
                continue;
            };
            // It must not ask for the table that is being built.
            function.values.arguments.get_or_init(|| passed.0[caller].clone());
            for (call, callee) in wanted_sites {
                if function.cfg().is_reachable(function.cfg().block_of(call)) {
                    let arguments = function.evaluate(|evaluator| evaluator.arguments(call));
                    passed.merge(callee, arguments.unwrap_or_default());
                }
            }
        }
        passed
    }

    fn merge(&mut self, callee: FuncId, arguments: Arguments) {
        let Some(known) = &mut self.0[callee] else {
            return self.0[callee] = Some(arguments.into());
        };
        Arc::make_mut(known).retain(|place, known| {
            let Some(new) = arguments.get(place) else { return false };
            let spread = match known.spread.or(&new.spread) {
                // Calls that differ in shape have no one figure, and no run-time stride either.
                Spread::Runtime { .. } if known.spread != new.spread => Spread::Unknown,
                spread => spread,
            };
            *known = Argument {
                level: known.level.max(new.level),
                origin: known.origin.merge(new.origin),
                spread,
            };
            true
        });
    }
}

fn wanted_callees(analysis: &ModuleAnalysis) -> SecondaryMap<FuncId, bool> {
    let matters = |operation: &Operation| match operation.opcode {
        Opcode::Ld | Opcode::St => !matches!(operation.space(), Some(Space::Param | Space::Local)),
        opcode => matches!(
            opcode,
            Opcode::Atom | Opcode::Red | Opcode::Ldu | Opcode::Cp | Opcode::Bar | Opcode::Barrier
        ),
    };
    let (module, calls) = (analysis.module, analysis.call_graph());
    let mut is_wanted = SecondaryMap::new();
    for &id in calls.bottom_up().iter().flatten() {
        let function = &module.functions[id];
        is_wanted[id] = !function.is_kernel()
            && !calls.is_recursive(id)
            && calls.address_taken().binary_search(&id).is_err()
            && (calls.callees(id).any(|callee| is_wanted[callee])
                || function
                    .body
                    .iter()
                    .flat_map(|body| &body.operations)
                    .any(|&id| matters(&module.operations[id])));
    }
    is_wanted
}

impl Evaluator<'_> {
    /// Registers are passed as they are. The rest is what `st.param` stored since the last call.
    fn arguments(&mut self, call: InstrId) -> Arguments {
        let (function, mut arguments) = (self.function, Arguments::default());
        let Some(parts) = function.body.call(&function.body.instrs[call]) else { return arguments };
        let mut positions = FxHashMap::default();
        for (position, operand) in (0..).zip(&function.body[parts.arguments]) {
            match operand.symbol() {
                Some(Symbol::Variable(id)) => drop(positions.insert(id, position)),
                _ => arguments
                    .extend(self.argument(call, operand).map(|argument| ((position, 0), argument))),
            }
        }
        let first = function.cfg().instrs(function.cfg().block_of(call)).next().unwrap_or(call);
        let earlier = (first.as_u32()..call.as_u32()).rev().map(InstrId::from_u32);
        for store in earlier.take_while(|&instr| function.operation(instr).opcode != Opcode::Call) {
            let operation = function.operation(store);
            if let (Opcode::St, Some(ty), None) =
                (operation.opcode, operation.ty(), function.body.instrs[store].guard)
                && let [Operand::VariableAddress(id, offset), stored] = function.operands(store)
                && let Some(&position) = positions.get(id)
            {
                let elements = stored
                    .children()
                    .map_or(std::slice::from_ref(stored), |children| &function.body[children]);
                for (index, element) in (0..).zip(elements) {
                    if let Some(argument) = self.argument(store, element) {
                        arguments
                            .entry((position, offset.wrapping_add(index * i64::from(ty.bytes()))))
                            .or_insert(argument);
                    }
                }
            }
        }
        arguments
    }

    fn argument(&mut self, instr: InstrId, operand: &Operand) -> Option<Argument> {
        let (function, block) = (self.function, self.function.cfg().block_of(instr));
        let expr = self.operand_value(block, instr, operand)?;
        let value = operand.register().and_then(|reg| self.ssa.read(instr, reg));
        let level = value.map_or(self.algebra.level(expr), |value| self.fact(block, value).level);
        Some(Argument {
            level,
            origin: function.origin_of(instr, operand),
            spread: self.spread(expr, block),
        })
    }
}

impl FunctionAnalysis<'_> {
    /// What every caller passes at `offset` in the parameter at `position`.
    pub(super) fn argument(&self, position: u32, offset: i64) -> Option<&Argument> {
        let look_up = || {
            let passed = || self.parent.values.passed.get_or_init(|| Passed::new(self.parent));
            (!self.function.is_kernel()).then(|| passed().0[self.id].clone())?
        };
        self.values.arguments.get_or_init(look_up).as_ref()?.get(&(position, offset))
    }

    /// What the `index`th destination of an `ld.param` receives.
    pub(super) fn loaded_argument(&self, load: InstrId, index: u32) -> Option<&Argument> {
        let [_, Operand::VariableAddress(id, offset)] = *self.operands(load) else {
            return None;
        };
        let Role::Parameter(position) = self.module.variables[id].role else { return None };
        self.argument(
            position,
            offset.wrapping_add(i64::from(index) * i64::from(self.operation(load).ty()?.bytes())),
        )
    }
}
