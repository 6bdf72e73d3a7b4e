//! What the report says of single accesses.

use serde_json::json;

use super::{LOAD, accesses, checked_report, figure, kernel, last_access};
use crate::support::function;

fn global(index: &str, block: &str) -> String {
    figure(&last_access(&format!("{index} {LOAD}"), block))
}

fn ways(arch: &str, access: &str, stride: u32) -> String {
    let ptx = kernel(&format!("mad.lo.s32 %r0, %x, {stride}, %tile; {access};"));
    figure(&accesses(&checked_report(&ptx, &["--block", "32", "--arch", arch]), "k")[0])
}

#[test]
fn states_every_figure_of_a_strided_load() {
    let mut access = last_access(&format!("mad.lo.s32 %r0, %i, 3, 1; {LOAD}"), "128");
    access["line"].take();
    let expected = json!({
        "line": null, "op": "load", "space": "global", "bytes": 4, "loop_depth": 0, "pattern": "strided", "stride_bytes": 12,
        "sectors": 12, "ideal_sectors": 4, "lines": 3, "bank_conflict_ways": null,
        "address": "data + 12*(128*ctaid.x + tid.x) + 4", "source": null,
    });
    assert_eq!(access, expected);
}

#[test]
fn names_each_pattern() {
    for (index, pattern) in [
        ("mov.u32 %r0, %n;", "uniform"),
        ("xor.b32 %r0, %x, 1;", "coalesced"),
        ("sub.s32 %r0, %n, %x;", "coalesced"),
        ("shl.b32 %r0, %x, 1;", "strided"),
        ("mul.lo.s32 %r0, %x, %x;", "irregular"),
        ("mul.lo.s32 %r0, %x, %n;", "runtime-stride"),
        ("rem.u32 %r0, %i, %n;", "runtime-stride"),
        ("mad.wide.u32 %a, %x, 4, %data; ld.global.u32 %r0, [%a];", "data-dependent"),
        ("cvt.rn.f32.u32 %r1, %x; cvt.rzi.u32.f32 %r0, %r1;", "unknown"),
        ("", "unknown"),
    ] {
        assert_eq!(last_access(&format!("{index} {LOAD}"), "64")["pattern"], pattern, "{index}");
    }
}

#[test]
fn a_warp_may_span_rows_or_fall_short() {
    let index = "mad.lo.s32 %r0, %y, 1024, %x;";
    assert_eq!(
        ["32,8", "4,16", "1,64", "8"].map(|block| global(index, block)),
        ["4", "8", "32", "1"]
    );
    let index = "mad.lo.s32 %r0, %y, %n, %x;";
    assert_eq!(["32,8", "16,16"].map(|block| global(index, block)), ["4", "runtime-stride"]);
}

#[test]
fn wide_shared_accesses_count_per_phase() {
    let (double, quad) =
        ("ld.shared.u64 %d0, [%r0]", "ld.shared.v4.u32 {%r1, %r2, %r3, %r4}, [%r0]");
    assert_eq!([8, 16, 128].map(|stride| ways("sm_80", double, stride)), ["1", "2", "16"]);
    assert_eq!([16, 32, 128].map(|stride| ways("sm_80", quad, stride)), ["1", "2", "8"]);
    let rows = "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r1}, [%r0]";
    assert_eq!([128, 144].map(|stride| ways("sm_80", rows, stride)), ["8", "1"]);
}

#[test]
fn kepler_serves_two_words_of_a_bank_together() {
    let word = "ld.shared.u32 %r1, [%r0]";
    assert_eq!([8, 128, 256].map(|stride| ways("sm_80", word, stride)), ["2", "32", "32"]);
    assert_eq!([8, 128, 256].map(|stride| ways("sm_35", word, stride)), ["1", "16", "32"]);
}

#[test]
fn a_copy_has_two_ends() {
    let copy = "mad.lo.s32 %r0, %x, 32, %tile; mad.wide.u32 %a, %x, 16, %data; cp.async.cg.shared.global [%r0], [%a], 16;";
    let file = checked_report(&kernel(copy), &["--block", "32"]);
    let ends: Vec<_> = accesses(&file, "k")
        .iter()
        .map(|end| format!("{} {} {}", end["op"], end["space"], figure(end)))
        .collect();
    assert_eq!(ends, [r#""copy" "shared" 2"#, r#""copy" "global" 16"#]);
}

#[test]
fn a_loop_is_described_on_its_first_trip() {
    let walk = |next: &str| {
        let body = format!(
            "mov.u32 %r1, 2; L: mul.lo.s32 %r0, %r1, %x; {LOAD} {next} setp.lt.s32 %p0, %r1, %n; @%p0 bra L;"
        );
        let access = last_access(&body, "32");
        (figure(&access), access["address"].as_str().unwrap().to_owned())
    };
    assert_eq!(walk("add.s32 %r1, %r1, 3;"), ("8".into(), "data + 4*(3*tid.x*i + 2*tid.x)".into()));
    assert_eq!(walk("shl.b32 %r1, %r1, 1;"), ("8".into(), "data + 4*tid.x*%r1".into()));
    let after = "mov.u32 %r1, 2; L: shl.b32 %r1, %r1, 1; setp.lt.s32 %p0, %r1, %n; @%p0 bra L; mul.lo.s32 %r0, %r1, %x;";
    assert_eq!(global(after, "32"), "runtime-stride");
}

#[test]
fn a_clamp_against_a_run_time_size_is_marked() {
    let access = last_access(&format!("add.s32 %r0, %i, 1; min.s32 %r0, %r0, %n; {LOAD}"), "64");
    assert_eq!((figure(&access).as_str(), &access["assumes_interior"]), ("5", &json!(true)));
    let access = last_access(&format!("min.s32 %r0, %x, 7; {LOAD}"), "64");
    assert_eq!((figure(&access).as_str(), &access["assumes_interior"]), ("1", &json!(null)));
}

#[test]
fn a_constant_table_gives_lane_values_and_a_blank_one_does_not() {
    let through = |table: &str| {
        let body = format!(
            "mov.u64 %a, table; and.b32 %r1, %x, 3; mad.wide.u32 %a, %r1, 4, %a; ld.const.u32 %r0, [%a]; {LOAD}"
        );
        let file = checked_report(
            &kernel(&body).replace(".visible", &format!("{table}\n.visible")),
            &["--block", "64"],
        );
        assert_eq!(accesses(&file, "k")[0]["constant_reads"], 4);
        figure(&accesses(&file, "k")[1])
    };
    assert_eq!(through(".const .u32 table[4] = {0, 8, 9, 64};"), "3");
    assert_eq!(through(".const .u32 table[4];"), "data-dependent");
}

#[test]
fn infers_the_space_of_generic_pointers() {
    let space = |pointer: &str| {
        last_access(&format!("cvta.shared.u64 %d0, tile; ld.param.u64 %d1, [data]; setp.eq.u32 %p0, %n, 0; {pointer} ld.u32 %r0, [%a+4];"), "32")["space"].take()
    };
    assert_eq!(space("mad.wide.u32 %a, %x, 4, %d0;"), "shared");
    assert_eq!(space("mad.wide.u32 %a, %x, 4, %d1;"), "global");
    assert_eq!(space("selp.b64 %a, %d0, %d1, %p0;"), "generic");
    assert_eq!(space("mov.b64 %a, %d0; L: add.s64 %a, %a, 8; @%p0 bra L;"), "shared");
    assert_eq!(space("mov.b64 %a, %d0; L: ld.u64 %a, [%a]; @%p0 bra L;"), "generic");
}

#[test]
fn a_device_function_sees_what_its_callers_pass() {
    let callee = ".func put(.reg .b64 %base, .reg .b32 %index) { .reg .b64 %a; mad.wide.s32 %a, %index, 4, %base; st.u32 [%a], 0; ret; }\n.visible";
    let passed = |calls: &str| {
        let ptx = kernel(&format!(
            "ld.param.u64 %d0, [data]; shl.b32 %r0, %x, 1; add.s32 %r1, %r0, %n; {calls}"
        ))
        .replace(".visible", callee);
        figure(&accesses(&checked_report(&ptx, &[]), "put")[0])
    };
    assert_eq!(passed("call put, (%d0, %r0); call put, (%d0, %r1);"), "8");
    assert_eq!(passed("call put, (%d0, %r0); call put, (%d0, %x);"), "unknown");
    assert_eq!(passed(""), "unknown");
}

#[test]
fn reads_the_parameters_of_the_oldest_kernels() {
    let ptx = ".version 1.3\n.target sm_13\n.entry k {\n.param .u64 __cudaparm_k_out;\n.reg .u32 %r; .reg .u64 %a, %o;
        ld.param.u64 %a, [__cudaparm_k_out]; cvt.u32.u16 %r, %tid.x; mul.wide.u32 %o, %r, 4; add.u64 %a, %a, %o; st.global.u32 [%a], %r; exit; }";
    let file = checked_report(ptx, &[]);
    assert_eq!(accesses(&file, "k")[0]["address"], "out + 4*tid.x");
    assert_eq!(figure(&accesses(&file, "k")[0]), "4");
}

#[test]
fn guesses_the_block_from_the_axes_that_are_read() {
    let block = |directive: &str, body: &str| {
        let ptx = format!(
            ".version 5.0\n.target sm_35\n.entry k() {directive} {{ .reg .u32 %a, %b; {body} ret; }}"
        );
        let occupancy = function(&checked_report(&ptx, &[]), "k")["occupancy"].clone();
        (occupancy["block"].to_string(), occupancy["assumed"] == true)
    };
    let (x, xy) = ("mov.u32 %a, %tid.x;", "mov.u32 %b, %tid.y; mov.u32 %a, %tid.x;");
    assert_eq!(block("", x), ("[256,1,1]".into(), true));
    assert_eq!(block("", xy), ("[32,8,1]".into(), true));
    assert_eq!(
        block("", &format!("{xy} mov.u32 %b, %ctaid.x; mad.lo.u32 %a, %b, 16, %a;")),
        ("[16,16,1]".into(), true)
    );
    assert_eq!(block(".maxntid 128, 1, 1", xy), ("[32,4,1]".into(), true));
    assert_eq!(block(".reqntid 8, 8", x), ("[8,8,1]".into(), false));
}

#[test]
fn ranks_the_worst_accesses_by_loop_depth() {
    let body = format!(
        "shl.b32 %r0, %x, 3; {LOAD} mov.u32 %r0, %x; {LOAD} L: shl.b32 %r0, %x, 1; {LOAD} setp.eq.u32 %p0, %r15, 0; @%p0 bra L; st.shared.u64 [%tile], %a;"
    );
    let file = checked_report(&kernel(&body), &["--block", "32"]);
    let expected = json!({
        "spaces": {
            "global": { "loads": 3, "stores": 0, "atomics": 0, "copies": 0, "bytes": 12 },
            "shared": { "loads": 0, "stores": 1, "atomics": 0, "copies": 0, "bytes": 8 },
        },
        "worst": [2, 0],
    });
    assert_eq!(function(&file, "k")["access_summary"], expected);
}
