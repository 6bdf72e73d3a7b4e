//! No input may crash the program or overflow its stack.

#[path = "../../../tools/fuzz/mutate.rs"]
mod mutate;

use super::{errors, kernel};
use crate::support::{HEADER, diagnostics, function, json, ptxlint, report};

const DEEP: usize = 30_000;

#[test]
fn edited_fixtures_cause_no_internal_error_and_the_same_errors_without_lints() {
    let fixtures =
        walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures")).sort_by_file_name();
    let paths = fixtures
        .into_iter()
        .flatten()
        .filter(|entry| entry.path().extension().is_some_and(|extension| extension == "ptx"));
    let seeds: Vec<String> =
        paths.filter_map(|entry| std::fs::read_to_string(entry.path()).ok()).collect();
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    for number in 0..400 {
        let edited = mutate::mutate(&seeds[number % seeds.len()], &mut rng);
        std::fs::write(folder.path().join(format!("{number}.ptx")), edited).unwrap();
    }
    let report = json(ptxlint().arg("report").arg(folder.path()));
    let files = report["files"].as_array().unwrap();
    let failures: Vec<_> = files
        .iter()
        .flat_map(diagnostics)
        .filter(|finding| finding["rule"] == "internal-error")
        .collect();
    assert_eq!(files.len(), 400);
    assert!(failures.is_empty(), "{failures:#?}");

    // With no lint enabled, the code of sound functions is not kept.
    let alone = json(ptxlint().args(["--only", "assembler,internal-error"]).arg(folder.path()));
    for (whole, alone) in files.iter().zip(alone["files"].as_array().unwrap()) {
        let expected = diagnostics(whole).iter().filter(|it| it["category"] == "assembler");
        assert_eq!(Vec::from_iter(expected), Vec::from_iter(diagnostics(alone)));
    }
}

#[test]
fn deep_expressions_and_huge_ranges_are_valid() {
    let bodies = [
        format!("mov.u32 %r1, {}1{};", "(".repeat(DEEP), ")".repeat(DEEP)),
        format!("mov.u32 %r1, {}1;", "1+".repeat(DEEP)),
        format!("mov.u32 %r1, {}1;", "-~".repeat(DEEP)),
        ".reg .b32 %x<2000000000>;\nmov.u32 %x1999999999, 1;".into(),
    ];
    for body in bodies {
        let file = report(kernel(&body), &[]);
        assert_eq!(errors(&file), [""; 0]);
        assert_eq!(function(&file, "k")["cfg"]["blocks"], 1);
    }
}

#[test]
fn each_limit_gives_a_finding() {
    let modules = [
        kernel(&("{".repeat(DEEP) + &"}".repeat(DEEP))),
        kernel(&"add.f32 %q, ;\n".repeat(DEEP)),
        format!(
            "{HEADER}.global .u32 x{} = {}1{};",
            "[1]".repeat(DEEP),
            "{".repeat(DEEP),
            "}".repeat(DEEP)
        ),
    ];
    for module in modules {
        let file = report(module, &["--only", "assembler"]);
        assert_eq!(
            diagnostics(&file).iter().filter(|finding| finding["rule"] == "input-limit").count(),
            1
        );
    }
}
