use super::project::{KERNELS, Project, edited};

const LOAD: &str = "ld.shared.f32 %f2, [%r7];";
const ENTRY: &str = ".visible .entry _ZN4demo9transpose";

fn is_reported(from: &str, to: &str) -> bool {
    let project = Project::with(&[("k.ptx", &edited(KERNELS, from, &to.replace('§', from)))]);
    assert_eq!(project.findings("invalid-suppression", "k.ptx"), [""; 0]);
    !project.findings("bank-conflict", "k.ptx").is_empty()
}

#[test]
fn a_comment_covers_its_line_or_the_next_line_of_code() {
    assert!(!is_reported(LOAD, "§ // ptxlint: allow(bank-conflict) the tile is tiny"));
    assert!(!is_reported(LOAD, "/* ptxlint: allow(shared-race, performance) */ §"));
    assert!(!is_reported(LOAD, "// ptxlint: allow(bank-conflict)\n// since\n\n.loc 1 9 3\n§"));
    assert!(is_reported(LOAD, "§ // ptxlint: allow(shared-race)"));
    assert!(is_reported(LOAD, "§\n// ptxlint: allow(bank-conflict)"));
    assert!(is_reported("%r6, 4, %r4;", "§ // ptxlint: allow(bank-conflict)"));
}

#[test]
fn wider_comments_cover_their_function_or_file() {
    assert!(!is_reported(ENTRY, "// ptxlint: allow-function(bank-conflict)\n§"));
    assert!(!is_reported("bar.sync 0;", "§ // ptxlint: allow-function(bank-conflict)"));
    assert!(is_reported(".visible .entry copy", "// ptxlint: allow-function(bank-conflict)\n§"));
    assert!(!is_reported(".visible .entry copy", "// ptxlint: allow-file(bank-conflict)\n§"));
}

#[test]
fn a_string_is_not_a_comment() {
    assert!(is_reported("/build/", "// ptxlint: allow-file(bank-conflict)"));
}

#[test]
fn a_faulty_comment_is_reported_and_suppresses_nothing() {
    for (comment, advice) in [
        ("allow(bank-conflicts)", "did you mean `bank-conflict`?"),
        ("ignore bank-conflict", "write `ptxlint: allow(rule)`"),
    ] {
        let ptx = edited(KERNELS, LOAD, &format!("{LOAD} // ptxlint: {comment}"));
        let run = Project::with(&[("k.ptx", &ptx)]).run("k.ptx");
        run.prints("warning[invalid-suppression]").prints(advice).prints("warning[bank-conflict]");
    }
}
