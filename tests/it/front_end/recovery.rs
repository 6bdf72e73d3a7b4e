//! One damaged place gives one error, and the rest is still analysed.

use super::{errors, kernel};
use crate::support::{HEADER, function, report};

const INTACT: &str = ".entry intact() { ret; }\n";

#[track_caller]
fn assert_one_error(damaged: &str, expected: &str) {
    let file = report(format!("{damaged}\n{INTACT}"), &[]);
    assert_eq!(errors(&file), [expected]);
    assert_eq!(function(&file, "intact")["incomplete"], serde_json::json!([]));
}

#[test]
fn in_a_body() {
    let cases = [
        ("mov.u32 %r1, 1\nmov.u32 %r2, 2;", "6: expected `;` after `1`"),
        ("mov.u32 %r1 %r2;", "6: expected `,` or `;` after `%r1`, found `%r2`"),
        ("add.u32 %r1, %r2, ;", "6: expected an operand after `,`, found `;`"),
        ("ld.u32 %r1, [%rd1-4];", "6: an offset cannot be subtracted"),
        ("mov.u32 %r1, 1u;", "6: `1u` is neither a number nor a name"),
        ("mov.b64 %rd1, {%r1, %r2;", "6: expected `,` or `}` after `%r2`, found `;`"),
        (".reg .b32 %x<4;\nmov.u32 %x1, 0;", "6: expected `>` after `4`, found `;`"),
        ("a.b: mov.u32 %r1, 0;", "6: the name `a.b` holds a dot, which PTX names cannot"),
        ("mov.u32 %r1, “1”;", "6: unexpected character `“` in an instruction"),
    ];
    for (body, expected) in cases {
        assert_one_error(&kernel(body), expected);
    }
}

#[test]
fn around_functions() {
    let cases = [
        (
            ")\n{\nst.param.b32 [out], 1;\n}",
            "4: the header of this function is missing, up to its `)`",
        ),
        (
            ".param .b32 a,\n.param .b32 b\n)\n{\nret;\n}",
            "4: these parameters have no function header",
        ),
        (
            ".entry k\n.param .b32 a,\n.param .b32 b\n)\n{\nret;\n}",
            "5: expected `(` before the parameters",
        ),
        (".entry k()\n.reg .b32 a;\nret;\n}", "5: expected `{` to open the body of `k`"),
        (".entry k()\n{\nret;", "7: the body of `k` is still open before the next function"),
        (".entry k() { ret; } }", "4: this `}` closes nothing"),
        (".entyr k(\n.param .b32 a\n)\n{\nret;\n}", "4: unknown directive `.entyr`"),
        (".global .b8 t[] = {1 2,\n3};", "4: expected `,` or `}` after `1`, found `2`"),
        ("\\00\\00", "4: stray text outside any function"),
    ];
    for (text, expected) in cases {
        assert_one_error(&format!("{HEADER}{text}"), expected);
    }
    assert_one_error(
        &format!("build log: 3 kernels\n{HEADER}"),
        "1: stray text before the `.version` directive",
    );
}

#[test]
fn a_damaged_function_is_listed_as_incomplete() {
    let file = report(kernel("mov.u32 %r1 1;"), &[]);
    assert_eq!(function(&file, "k")["incomplete"], serde_json::json!(["errors"]));
}

#[test]
fn a_cut_file_has_one_error() {
    let file = report(format!("{HEADER}.entry k() {{\nbra FURTHER_DOWN;\nmov.u32"), &[]);
    assert_eq!(errors(&file), ["6: the module ends in the middle of an instruction"]);
    let file = report(kernel("/* never closed"), &[]);
    assert_eq!(errors(&file), ["6: this comment is never closed"]);
}

#[test]
fn macros_get_one_error() {
    let file = report(format!("#include \"a.h\"\n#define N 4\n{}", kernel("STEP(%r1, N)")), &[]);
    assert_eq!(errors(&file), ["1: `#include` needs the C preprocessor, which ptxas does not run"]);
}
