//! Shapes of code that would overflow the stack or the arithmetic of a careless evaluator.

use super::{LOAD, figure, last_access};

fn repeated(times: usize, step: impl Fn(usize) -> String) -> String {
    (0..times).map(step).collect()
}

#[test]
fn a_long_chain_of_sums_stays_exact() {
    let chain = repeated(20_000, |_| "add.s32 %r0, %r0, %n;\n".to_owned());
    assert_eq!(figure(&last_access(&format!("mov.u32 %r0, %x; {chain} {LOAD}"), "64")), "4");
}

#[test]
fn a_pointer_survives_many_loops_in_a_row() {
    let loops = repeated(200, |n| {
        format!(
            "L{n}: add.s32 %r0, %r0, 8; add.s32 %r1, %r1, 1; setp.lt.s32 %p0, %r1, %n; @%p0 bra L{n};\n"
        )
    });
    assert_eq!(
        figure(&last_access(&format!("mov.u32 %r0, %x; mov.u32 %r1, 0; {loops} {LOAD}"), "64")),
        "4"
    );
}

#[test]
fn a_formula_after_many_irregular_loops_is_short() {
    let loops = repeated(60, |n| {
        format!("L{n}: mul.lo.s32 %r0, %r0, 3; setp.lt.s32 %p0, %r0, %n; @%p0 bra L{n};\n")
    });
    let access =
        last_access(&format!("mov.u32 %r0, %block; {loops} add.s32 %r0, %r0, %x; {LOAD}"), "64");
    assert!(figure(&access) == "4" && access["address"].as_str().unwrap().len() < 200, "{access}");
}

#[test]
fn deep_nesting_gives_no_wrong_number() {
    for step in [
        "mul.lo.s32 %r0, %r0, %r0; add.s32 %r0, %r0, %n;\n",
        "div.u32 %r0, %r0, %n; xor.b32 %r0, %r0, %x;\n",
    ] {
        let access =
            last_access(&format!("add.s32 %r0, %x, %n; {} {LOAD}", step.repeat(3000)), "64");
        assert!(
            access["sectors"].is_null() && access["address"].as_str().unwrap().len() < 400,
            "{access}"
        );
    }
}

#[test]
fn extreme_literals_wrap() {
    for literal in [i64::MIN, i64::MIN + 1, -1, 0, i64::MAX] {
        for mnemonic in
            ["mul.lo.s64", "div.s64", "rem.s64", "and.b64", "or.b64", "add.s64", "mul.hi.s64"]
        {
            let body = format!(
                "cvt.u64.u32 %d0, %i; sub.s64 %d0, %d0, 5; {mnemonic} %d0, %d0, {0:#x}; add.s64 %a, %d0, {0:#x};
                 ld.shared.u64 %d1, [%a]; ld.global.u64 %d1, [%a]; ld.global.u64 %d1, [%a+8];",
                literal
            );
            assert!(
                last_access(&body, "64")["sectors"]
                    .as_u64()
                    .is_none_or(|sectors| (1..=64).contains(&sectors))
            );
        }
    }
}

#[test]
fn a_cycle_with_two_entries_is_unknown() {
    let body = format!(
        "mov.u32 %r0, 0; setp.lt.u32 %p0, %x, 7; @%p0 bra B; A: add.s32 %r0, %r0, 8; B: add.s32 %r0, %r0, 8; setp.lt.u32 %p1, %r0, %n; @%p1 bra A; {LOAD}"
    );
    assert!(last_access(&body, "64")["sectors"].is_null());
}
