//! Surveys a PTX file with the library: its commonest opcodes, its kernels and its findings.
//!
//! Run it with `cargo run --example survey -- fixtures/editor/transpose.ptx`.

use std::collections::BTreeMap;
use std::error::Error;
use std::process::ExitCode;

use ptxlint::{Function, NodeKind, Options, SyntaxTree};

fn main() -> ExitCode {
    survey().map_or_else(
        |cause| {
            eprintln!("survey: {cause}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn survey() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("give the path of a PTX file")?;
    let ptx = std::fs::read(&path).map_err(|cause| format!("cannot read {path}: {cause}"))?;
    if let Some(error) = ptxlint::validate(&ptx[..]).first() {
        return Err(format!("{path}:{error}").into());
    }
    print_commonest_opcodes(&ptxlint::parse(&ptx[..]));

    let report = ptxlint::analyse(ptx, &Options::default());
    report.functions().filter(|function| function.is_kernel()).for_each(print_kernel);
    for finding in report.findings() {
        println!("{path}:{finding}");
    }
    Ok(())
}

fn print_commonest_opcodes(tree: &SyntaxTree) {
    let nodes = tree.modules().flat_map(|module| module.descendants());
    let instructions = nodes.filter(|node| node.kind() == NodeKind::Instruction);
    let mut counts = BTreeMap::<&str, usize>::new();
    for opcode in instructions.flat_map(|instruction| instruction.field("opcode")) {
        *counts.entry(opcode.text()).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    for (opcode, count) in counts.into_iter().take(5) {
        println!("{count:>6} {opcode}");
    }
}

fn print_kernel(kernel: Function) {
    println!("{} on {}", kernel.demangled(), kernel.arch());
    if let Some(registers) = kernel.estimated_registers() {
        println!("  about {registers} registers");
    }
    for access in kernel.accesses() {
        let (line, pattern) = (access.line(), access.pattern());
        println!("  line {line}: {pattern} {} {}", access.space(), access.operation());
    }
}
