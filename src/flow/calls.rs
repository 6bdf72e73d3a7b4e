//! Which functions call which.

use cranelift_entity::{EntityRef, SecondaryMap};
use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};
use smallvec::SmallVec;

use crate::isa::Opcode;
use crate::sema::{Body, Call, FuncId, InstrId, LabelKind, Module, Operand, Symbol};

#[derive(Clone, Debug)]
pub struct CallSite {
    pub instr: InstrId,
    /// The callee, or an indirect call's listed candidates, with aliases followed. Empty for a call
    /// through a prototype, which may reach any function whose address is taken.
    pub callees: SmallVec<[FuncId; 1]>,
    pub is_indirect: bool,
}

#[derive(Debug)]
pub struct CallGraph {
    /// Node `i` is function `i`.
    graph: DiGraph<(), ()>,
    sites: SecondaryMap<FuncId, Vec<CallSite>>,
    components: Vec<Vec<FuncId>>,
    recursive: SecondaryMap<FuncId, bool>,
    address_taken: Vec<FuncId>,
}

impl CallGraph {
    pub fn new(module: &Module) -> Self {
        let mut graph = DiGraph::new();
        for _ in module.functions.keys() {
            graph.add_node(());
        }
        let initializers =
            module.variables.values().filter_map(|variable| variable.initializer.as_ref());
        let mut address_taken: Vec<FuncId> =
            initializers.flat_map(|initializer| functions_among(&initializer.symbols)).collect();
        let mut sites = SecondaryMap::<FuncId, Vec<CallSite>>::new();
        for (caller, _, body) in module.definitions() {
            let calls = module.has_opcode(body, Opcode::Call);
            if !calls && functions_among(&body.symbols).next().is_none() {
                continue;
            }
            for (id, instr) in &body.instrs {
                match (module.operation(instr).opcode, &body[instr.operands]) {
                    (Opcode::Call, _) => {
                        sites[caller]
                            .extend(body.call(instr).map(|call| site(module, body, id, call)));
                    }
                    (_, [_, Operand::Function(function)]) => address_taken.push(*function),
                    _ => {}
                }
            }
            let mut callees: Vec<FuncId> =
                sites[caller].iter().flat_map(|site| site.callees.clone()).collect();
            callees.sort_unstable();
            callees.dedup();
            for &callee in callees.iter().rev() {
                graph.add_edge(node(caller), node(callee), ());
            }
        }
        address_taken.sort_unstable();
        address_taken.dedup();

        // Unlike `tarjan_scc`, this does not recurse.
        let components: Vec<Vec<FuncId>> = (petgraph::algo::kosaraju_scc(&graph).into_iter())
            .map(|component| component.into_iter().map(function).collect())
            .collect();
        let mut recursive = SecondaryMap::new();
        for component in &components {
            for &member in component {
                recursive[member] =
                    component.len() > 1 || graph.contains_edge(node(member), node(member));
            }
        }
        Self { graph, sites, components, recursive, address_taken }
    }

    /// The calls in a function, in order.
    pub fn sites(&self, caller: FuncId) -> &[CallSite] {
        &self.sites[caller]
    }

    /// Each known callee once.
    pub fn callees(&self, caller: FuncId) -> impl Iterator<Item = FuncId> {
        self.graph.neighbors(node(caller)).map(function)
    }

    /// Each known caller once.
    pub fn callers(&self, callee: FuncId) -> impl Iterator<Item = FuncId> {
        self.graph.neighbors_directed(node(callee), Direction::Incoming).map(function)
    }

    /// The groups of functions that call each other, callees before their callers.
    pub fn bottom_up(&self) -> &[Vec<FuncId>] {
        &self.components
    }

    /// Whether the function lies on a cycle of calls.
    pub fn is_recursive(&self, function: FuncId) -> bool {
        self.recursive[function]
    }

    /// The functions that a `mov` or an initialiser names, sorted.
    pub fn address_taken(&self) -> &[FuncId] {
        &self.address_taken
    }
}

fn site(module: &Module, body: &Body, instr: InstrId, call: Call) -> CallSite {
    let mut callees: SmallVec<[FuncId; 1]> = match (call.target, call.candidates) {
        (Operand::Function(callee), _) => [callee].into(),
        (_, Some(Operand::Label(label))) => match &body.labels[label].kind {
            LabelKind::CallTargets(callees) => callees[..].into(),
            _ => SmallVec::new(),
        },
        (_, Some(Operand::Variable(table, _))) => (module.variables[table].initializer.iter())
            .flat_map(|initializer| functions_among(&initializer.symbols))
            .collect(),
        _ => SmallVec::new(),
    };
    for callee in &mut callees {
        *callee = module.functions[*callee].aliasee.unwrap_or(*callee);
    }
    CallSite { instr, callees, is_indirect: call.target.register().is_some() }
}

fn functions_among(symbols: &[Symbol]) -> impl Iterator<Item = FuncId> {
    symbols.iter().filter_map(|symbol| symbol.function())
}

fn node(function: FuncId) -> NodeIndex {
    NodeIndex::new(function.index())
}

fn function(node: NodeIndex) -> FuncId {
    FuncId::new(node.index())
}
