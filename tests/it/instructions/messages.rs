//! What a finding says and where it points.

use serde_json::Value;

use crate::support::{HEADER, diagnostics, report};

const DECLARATIONS: &str = ".reg .pred %p; .reg .b16 %h; .reg .u32 %r<4>; .reg .f32 %f<4>; \
    .reg .u64 %rd; .shared .u32 tile[8];";

fn module(header: &str, body: &str) -> String {
    format!("{header}.visible .entry k(.param .u32 n)\n{{\n{DECLARATIONS}\n{body}\nret;\n}}\n")
}

fn findings(header: &str, body: &str) -> Vec<Value> {
    diagnostics(&report(module(header, body), &["--only", "assembler"])).to_vec()
}

/// The statement, then each finding under the text that it underlines.
fn shown(statement: &str) -> String {
    let mut text = format!("{statement}\n");
    for finding in findings(HEADER, statement) {
        let column = |name: &str| finding[name].as_u64().unwrap() as usize - 1;
        let field = |name: &str| finding[name].as_str().unwrap_or("-");
        let underline =
            " ".repeat(column("column")) + &"^".repeat(column("end_column") - column("column"));
        text += &format!(
            "{underline} {} [{}]\n  help: {}\n",
            field("message"),
            field("rule"),
            field("help")
        );
    }
    text
}

#[test]
fn each_kind_of_fault_is_explained() {
    let statements = [
        "mvo.u32 %r1, 1;",
        "ADD.u32 %r1, 1, 2;",
        "ld.glbal.u32 %r1, [%rd];",
        "shl.s32 %r1, %r1, 1;",
        "mul.u32 %r1, %r1, 2;",
        "mul.u32.wide %rd, %r1, 2;",
        "mul.wide.u64 %rd, %rd, 2;",
        "add %r1, %r1, 2;",
        "add.u32.u32 %r1, %r1, 2;",
        "add.sat.u32 %r1, %r1, 2;",
        "add.rn.rz.f32 %f1, %f1, %f1;",
        "add.ftz.ftz.f32 %f1, %f1, %f1;",
        "cvt.f32.u32 %f1, %r1;",
        "cvt.rn.u32.f32 %r1, %f1;",
        "cvt.sat.u64.u32 %rd, %r1;",
        "setp.lt.b32 %p, %r1, 1;",
        "atom.global.or.u32 %r1, [%rd], 1;",
        "st.const.u32 [%rd], 1;",
        "div.f32 %f1, %f1, %f2;",
        "add.f16 %h, %h, %h;",
        "shfl.sync.up.b32 %r1, %r1, 1, 0, -1;",
        "mov.u32 %r1, %clusterid.x;",
        "add.u32 %r1, %r1;",
        "abs.s32 %r1, %r1, %r2, %r3;",
        "add.u32 %r1, %r1, %f1;",
        "add.u64 %rd, %rd, %r1;",
        "add.f32 %f1, %f1, 1;",
        "add.u32 1, %r1, 1;",
        "add.u32 %r1, %tid.x, 1;",
        "add.u32 %r1, tile, 4;",
        "@%r1 ret;",
        "bra %r1;",
        "st.global.f32 %f1, [%rd];",
        "mov.u32 %r1, %tid;",
        "bar.sync 16;",
        "ld.global.u32 %r1, %rd;",
        "ld.global.u32 %r1, [tile];",
        "ld.global.u32 %r1, [%f1];",
        "st.param.u32 [n], 1;",
        "ld.global.v4.f32 {%f0, %f1}, [%rd];",
        "st.global.v2.u32 [%rd], {%r1, %rd};",
        "mov.b64 %rd, {%r1, %h};",
        "vadd.u32.u32.u32 %r1, %r1.h2, %r2;",
    ];
    insta::assert_snapshot!(statements.map(shown).join("\n"));
}

#[test]
fn a_wrong_declaration_is_one_finding() {
    let found = findings(HEADER, "add.u32 %f0, 1, 1;\nmul.lo.s32 %f1, 1, 1;\nsub.u32 %f2, 1, 1;");
    assert_eq!(found.len(), 1, "{found:?}");
    assert_eq!(found[0]["repeats"], 2);
}

#[test]
fn a_newer_isa_may_have_instructions_that_we_do_not_know() {
    for statement in ["frobnicate.u32 %r1, %r2;", "add.novel.u32 %r1, %r2, 1;"] {
        let severities = |version: &str| -> Vec<Value> {
            let found = findings(
                &format!(".version {version}\n.target sm_90\n.address_size 64\n"),
                statement,
            );
            found.iter().filter(|f| f["line"] == 7).map(|f| f["severity"].clone()).collect()
        };
        assert_eq!(severities("9.1"), ["error"]);
        assert_eq!(severities("9.9"), ["warning"]);
    }
}

#[test]
fn parameters_of_calls_and_results_have_their_limits() {
    let errors = |body: &str| {
        let function = format!(
            "{HEADER}.func (.param .b32 out) f()\n{{\n{DECLARATIONS} .param .b32 arg;\n{body}\n}}\n"
        );
        diagnostics(&report(function, &["--only", "invalid-address"])).len()
    };
    assert_eq!(errors("st.param.b32 [arg], 1; @%p st.param.b32 [out], 1;"), 0);
    for faulty in ["@%p st.param.b32 [arg], 1;", "mov.u64 %rd, arg;", "ld.param.b32 %r1, [out];"] {
        assert_eq!(errors(faulty), 1, "{faulty}");
    }
}

#[test]
fn the_report_states_the_lowest_version_and_target() {
    let cases = [
        ("shf.l.wrap.b32 %r1, 1, 1, 1;", "4.0", "sm_32"),
        ("popc.b32 %r1, 1; mov.u32 %r1, %dynamic_smem_size;", "4.1", "sm_20"),
        ("redux.sync.min.f32 %f1, %f1, -1; activemask.b32 %r1;", "8.6", "sm_100a"),
    ];
    for (body, version, target) in cases {
        let file = report(module(".version 9.0\n.target sm_100a\n", body), &[]);
        let needs = &file["modules"][0]["needs"];
        assert_eq!(
            (&needs["version"], &needs["target"]),
            (&version.into(), &target.into()),
            "{body}"
        );
    }
}
