//! Each kernel's figures, on a line above it.

use lsp_types::{CodeLens, Command};

use super::snapshot::Snapshot;
use crate::analysis::FunctionAnalysis;
use crate::report::resources::{Memory, Occupancy};
use crate::wording::count;

/// One per kernel and device.
pub fn lenses(snapshot: &Snapshot) -> Vec<CodeLens> {
    let mut lenses = Vec::new();
    for unit in &snapshot.document().units {
        for &arch in snapshot.archs(unit) {
            let analysis = snapshot.analysis(unit, arch);
            let kernels = unit.module.definitions().filter(|(_, function, _)| function.is_kernel());
            lenses.extend(kernels.filter_map(|(id, kernel, _)| {
                let title = format!("{arch}: {}", figures(&analysis.function(id)?).join(" · "));
                // An empty command makes a lens that is only text.
                let command = Some(Command::new(title, String::new(), None));
                Some(CodeLens { range: snapshot.range(kernel.name_span), command, data: None })
            }));
        }
    }
    lenses.sort_by_key(|lens| lens.range.start);
    lenses
}

fn figures(kernel: &FunctionAnalysis) -> Vec<String> {
    if kernel.body.has_errors {
        return vec!["no figures while the kernel has errors".to_owned()];
    }
    let (registers, memory) = (kernel.registers(), Memory::new(kernel));
    let bytes = |bytes: Option<u64>, space| {
        bytes.filter(|&bytes| bytes > 0).map(|bytes| format!("{} {space}", count(bytes, "byte")))
    };
    let measured = registers.measured.map(|number| count(number.into(), "register"));
    let estimated = registers.estimate.map(|it| format!("about {}", count(it.into(), "register")));
    let occupancy = Occupancy::new(kernel).map(|it| {
        let threads: u64 = it.block.iter().map(|&size| u64::from(size)).product();
        let assumed = if it.assumed { " (assumed)" } else { "" };
        format!("{}% occupancy at {}{assumed}", it.percent, count(threads, "thread"))
    });
    let instructions = Some(count(kernel.body.instrs.len() as u64, "instruction"));
    let (shared, local) =
        (bytes(memory.shared_bytes, "shared"), bytes(memory.local_bytes, "local"));
    [measured.or(estimated), shared, local, occupancy, instructions].into_iter().flatten().collect()
}
