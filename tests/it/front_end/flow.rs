//! The figures of control flow and liveness, on functions small enough to count.

use serde_json::Value;

use super::kernel;
use crate::support::{function, report};

fn analysed(body: &str) -> Value {
    function(&report(kernel(body), &[]), "k").clone()
}

#[test]
fn back_edges_to_one_header_are_one_loop() {
    let cfg = &analysed("A: @%p bra A;\nB: @%p bra B;\n@%p bra A;")["cfg"];
    assert_eq!(
        [&cfg["blocks"], &cfg["edges"], &cfg["loops"], &cfg["max_loop_depth"]],
        [5, 7, 2, 2]
    );
}

#[test]
fn irreducible_and_unreachable_cycles_are_not_loops() {
    assert_eq!(analysed("@%p bra B;\nA: mov.u32 %r1, 0;\nB: @%p bra A;")["cfg"]["loops"], 0);
    assert_eq!(analysed("trap;\nA: bra A;")["cfg"]["loops"], 0);
}

#[test]
fn a_guarded_write_does_not_end_a_live_range() {
    let body = |guard| {
        format!(
            "mov.u32 %r1, 0;\nmov.u64 %rd1, 0;\nst.u32 [%rd1], 0;\n{guard} mov.u32 %r1, 1;\nst.local.u32 [0], %r1;"
        )
    };
    assert_eq!(analysed(&body(""))["registers"]["max_live"], 2);
    let registers = &analysed(&body("@%p"))["registers"];
    assert_eq!(
        [&registers["max_live"], &registers["max_live_predicates"], &registers["peak_line"]],
        [3, 1, 8]
    );
}
