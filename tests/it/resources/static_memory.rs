//! Each shared size here is what `ptxas -v` of CUDA 11.8 prints for the module.

use serde_json::Value;

use super::{entry, figures, valid_report};
use crate::support::{HEADER, function};

const BYTE: &str = ".shared .align 1 .b8 byte[1];";
const ROW: &str = ".shared .align 16 .b8 row[32];";
const USE_BYTE: &str = "st.shared.u8 [byte], 0;";
const USE_ROW: &str = "st.shared.u8 [row], 0;";

fn memory(declarations: &str, body: &str) -> Value {
    figures(&format!("{HEADER}{declarations}\n{}", entry("k", "", body)), &[])["memory"].take()
}

fn shared(declarations: &str, body: &str) -> Value {
    memory(declarations, body)["shared_bytes"].take()
}

#[test]
fn shared_variables_are_aligned_in_the_order_declared() {
    assert_eq!(shared("", &format!("{BYTE} {ROW} {USE_ROW} {USE_BYTE}")), 48);
    assert_eq!(shared("", &format!("{ROW} {BYTE} {USE_BYTE} {USE_ROW}")), 33);
}

#[test]
fn visible_variables_come_first_and_unused_ones_last() {
    assert_eq!(shared(&format!("{BYTE} .visible {ROW}"), &format!("{USE_BYTE} {USE_ROW}")), 33);
    assert_eq!(shared("", &format!("{BYTE} {ROW} {USE_ROW}")), 33);
}

#[test]
fn a_kernel_pays_only_for_what_it_reaches() {
    let other = entry("other", "", USE_ROW);
    assert_eq!(shared(&format!("{BYTE} {ROW} {other}"), USE_BYTE), 1);
}

#[test]
fn a_variable_reached_twice_counts_once() {
    let helpers =
        format!("{ROW} .func a() {{ {USE_ROW} ret; }} .func b() {{ {USE_ROW} call a; ret; }}");
    assert_eq!(shared(&helpers, "call a; call b;"), 32);
}

#[test]
fn an_indirect_call_reaches_every_function_whose_address_is_taken() {
    let helpers =
        format!(".func a() {{ {ROW} {USE_ROW} ret; }} .func b() {{ {BYTE} {USE_BYTE} ret; }}");
    let found = memory(&helpers, "mov.u64 %d1, a; any: .callprototype _ (); call %d1, any;");
    assert_eq!(found["shared_bytes"], 32);
    assert_eq!(found["stack_unknown"], "indirect-call");
}

#[test]
fn dynamic_shared_memory_pads_the_static_part() {
    let body = format!("{BYTE} {USE_BYTE}");
    assert_eq!(shared(".extern .shared .align 4 .b8 rest[];", &body), 16);
    assert_eq!(shared(".extern .shared .align 64 .b8 rest[];", &body), 64);
    let found = memory(".extern .shared .align 4 .b8 rest[];", "st.shared.u8 [rest], 0;");
    assert_eq!((&found["shared_bytes"], &found["uses_dynamic_shared"]), (&0.into(), &true.into()));
}

#[test]
fn local_memory_is_the_deepest_chain_of_frames() {
    let helpers = ".func a() { .local .align 4 .b8 x[40]; ret; }
        .func b() { .local .align 4 .b8 y[24]; ret; }
        .func c() { .local .align 8 .b8 z[20]; call b; ret; }";
    assert_eq!(memory(helpers, ".local .b32 own; call a; call c;")["local_bytes"], 4 + 24 + 24);
}

#[test]
fn recursion_makes_the_stack_unknown_but_not_shared_memory() {
    let found = memory(&format!("{ROW} .func a() {{ {USE_ROW} call a; ret; }}"), "call a;");
    assert!(found["local_bytes"].is_null());
    assert_eq!(found["stack_unknown"], "recursion");
    assert_eq!(found["shared_bytes"], 32);
}

#[test]
fn constants_and_parameters_are_counted_with_alignment() {
    let ptx = format!(
        "{HEADER}.const .b32 used[5]; .const .b32 unused[100];
        .entry k(.param .u8 a, .param .u64 b, .param .u16 c) {{ .reg .b32 %r; ld.const.b32 %r, [used]; }}"
    );
    let found = figures(&ptx, &[])["memory"].take();
    assert_eq!((&found["const_bytes"], &found["param_bytes"]), (&20.into(), &18.into()));
}

#[test]
fn many_kernels_share_a_deep_call_chain() {
    const DEPTH: usize = 5_000;
    let mut ptx = format!("{HEADER}{ROW}\n.func f0() {{ {USE_ROW} ret; }}\n");
    ptx.extend((0..DEPTH).map(|i| format!(".func f{}() {{ call f{i}; ret; }}\n", i + 1)));
    ptx.extend((0..DEPTH).map(|i| format!(".entry k{i}() {{ call f{DEPTH}; ret; }}\n")));
    assert_eq!(function(&valid_report(&ptx, &[]), "k4999")["memory"]["shared_bytes"], 32);
}
