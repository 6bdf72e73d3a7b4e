//! Registers, static memory, occupancy, ptxas logs and the rules on them.

mod estimate;
mod occupancy;
mod pressure;
mod ptxas_log;
mod rules;
mod static_memory;

use serde_json::Value;

use crate::support::{HEADER, diagnostics, function, report};

/// A module with the kernel `k`, whose `%d0` points at this thread's word and whose `%r0` is its index.
fn kernel(directives: &str, body: &str) -> String {
    format!("{HEADER}{}", entry("k", directives, body))
}

fn entry(name: &str, directives: &str, body: &str) -> String {
    format!(
        ".visible .entry {name}(.param .u64 data, .param .u32 n) {directives}
{{
.reg .b32 %r<9>; .reg .b64 %d<9>; .reg .f32 %f<300>; .reg .f64 %g<9>; .reg .pred %p<3>;
ld.param.u64 %d0, [data]; mov.u32 %r0, %tid.x; mad.wide.u32 %d0, %r0, 4, %d0;
{body}
ret;
}}
"
    )
}

/// A body whose loop carries `count` floats.
fn carrying(count: usize) -> String {
    let each = |line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
    let loads = each(&|i| format!("ld.global.f32 %f{i}, [%d0+{}];\n", 512 * i));
    let steps = each(&|i| format!("fma.rn.f32 %f{i}, %f{i}, %f{i}, %f{};\n", (i + 1) % count));
    let stores = each(&|i| format!("st.global.f32 [%d0+{}], %f{i};\n", 512 * i));
    format!(
        "ld.param.u32 %r1, [n];\n{loads}next: .pragma \"nounroll\";\n{steps}\
         add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, %r1; @%p0 bra next;\n{stores}"
    )
}

/// The report of a module that must be valid.
fn valid_report(ptx: &str, options: &[&str]) -> Value {
    let file = report(ptx, options);
    let error = diagnostics(&file).iter().find(|finding| finding["category"] == "assembler");
    assert_eq!(error, None);
    file
}

/// What the report says of `k`.
fn figures(ptx: &str, options: &[&str]) -> Value {
    function(&valid_report(ptx, options), "k").clone()
}

/// One rule's findings, each as `severity: message`.
fn findings(rule: &str, ptx: &str, options: &[&str]) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    (diagnostics(&valid_report(ptx, options)).iter())
        .filter(|finding| finding["rule"] == rule)
        .map(|finding| format!("{}: {}", text(&finding["severity"]), text(&finding["message"])))
        .collect()
}

#[track_caller]
fn assert_one(found: &[String], severity: &str, part: &str) {
    let matches = |finding: &String| finding.starts_with(severity) && finding.contains(part);
    assert!(matches!(found, [only] if matches(only)), "expected {severity} `{part}`: {found:?}");
}

#[track_caller]
fn assert_none(found: &[String]) {
    assert!(found.is_empty(), "{found:?}");
}
