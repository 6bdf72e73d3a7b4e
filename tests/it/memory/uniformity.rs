//! Which branches count as divergent.

use super::{checked_report, kernel};
use crate::support::function;

/// Whether a branch on `%r0` after `body` adds to the divergent ones.
fn diverges(body: &str, block: &str) -> bool {
    let count = |test: &str| {
        let ptx = kernel(&format!(
            "{body}\nsetp.eq.u32 %p7, {test}, 3; @%p7 bra OUT; bar.warp.sync -1; OUT:"
        ));
        function(&checked_report(&ptx, &["--block", block]), "k")["cfg"]["divergent_branches"]
            .as_u64()
            .unwrap()
    };
    count("%r0") > count("%n")
}

#[test]
fn the_thread_index_diverges_only_within_a_warp() {
    assert!(diverges("mov.u32 %r0, %x;", "128"));
    assert!(!diverges("shr.u32 %r0, %i, 5;", "128"));
    assert!(diverges("shr.u32 %r0, %i, 5;", "100"));
    assert!(!diverges("sub.u32 %r0, %i, %lane;", "128"));
    assert!(!diverges("mov.u32 %r0, %y;", "32,8"));
    assert!(diverges("mov.u32 %r0, %y;", "16,16"));
}

#[test]
fn divergence_passes_through_joins_and_guards() {
    for choose in ["@%p0 mov.u32 %r0, 3;", "@!%p0 bra JOIN; mov.u32 %r0, 3; JOIN:"] {
        assert!(diverges(&format!("mov.u32 %r0, %n; setp.lt.u32 %p0, %x, 5; {choose}"), "64"));
        assert!(!diverges(&format!("mov.u32 %r0, %n; setp.lt.u32 %p0, %block, 5; {choose}"), "64"));
    }
}

#[test]
fn a_loop_left_on_different_trips_spreads_its_counter() {
    let count_to = |bound| {
        format!(
            "mov.u32 %r0, 0; L: add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, {bound}; @%p0 bra L;"
        )
    };
    assert!(diverges(&count_to("%x"), "64"));
    assert!(!diverges(&count_to("%n"), "64"));
}

#[test]
fn threads_that_return_do_not_part_the_others() {
    let body = "mov.u32 %r0, 0; L: setp.eq.u32 %p1, %x, %r0; @%p1 ret; add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, %n; @%p0 bra L;";
    assert!(!diverges(body, "64"));
}

#[test]
fn a_load_is_as_uniform_as_its_address() {
    let load = |index| format!("{index} mad.wide.u32 %a, %r1, 4, %data; ld.global.u32 %r0, [%a];");
    assert!(diverges(&load("mov.u32 %r1, %x;"), "64"));
    assert!(!diverges(&load("shr.u32 %r1, %x, 5;"), "64"));
    assert!(diverges("atom.global.add.u32 %r0, [%data], 1;", "64"));
}

#[test]
fn votes_and_broadcasts_bring_a_warp_together() {
    assert!(!diverges("setp.lt.u32 %p0, %x, %n; vote.sync.ballot.b32 %r0, %p0, -1;", "64"));
    assert!(!diverges("shfl.sync.idx.b32 %r0, %x, 0, 31, -1;", "64"));
    assert!(diverges("shfl.sync.idx.b32 %r0, %x, 0, 0x101f, -1;", "64"));
    assert!(diverges("shfl.sync.down.b32 %r0, %x, 1, 31, -1;", "64"));
}

#[test]
fn a_carry_passes_divergence_on() {
    assert!(diverges("add.cc.u32 %r1, %n, %x; addc.u32 %r0, 2, 0;", "64"));
    assert!(!diverges("add.cc.u32 %r1, %n, %n; addc.u32 %r0, 2, 0;", "64"));
}
