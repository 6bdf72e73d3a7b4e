//! Whether a module can be built for another device.

use crate::support::{diagnostics, report};

const WAITS: &str = ".param .b32 status; call (status), cudaDeviceSynchronize, ();";

/// Each finding as `severity rule`.
fn findings(version: &str, target: &str, body: &str, options: &[&str]) -> Vec<String> {
    let module = format!(
        ".version {version}\n.target {target}\n.address_size 64\n\
         .extern .func (.param .b32 status) cudaDeviceSynchronize();\n\
         .visible .entry k() {{ .reg .b32 %r; {body} ret; }}\n"
    );
    let file = report(module, &[&["--only", "assembler,portability"], options].concat());
    let name = |finding: &serde_json::Value| {
        format!("{} {}", finding["severity"], finding["rule"]).replace('"', "")
    };
    diagnostics(&file).iter().map(name).collect()
}

#[test]
fn a_target_reaches_later_devices_unless_it_has_a_suffix() {
    let builds = |target, arch| findings("9.0", target, "", &["--arch", arch]).is_empty();
    for (target, arch) in [("sm_35", "sm_120"), ("sm_90a", "sm_90"), ("sm_100f", "sm_103")] {
        assert!(builds(target, arch), "{target} on {arch}");
    }
    for (target, arch) in [("sm_80", "sm_75"), ("sm_90a", "sm_100"), ("sm_100f", "sm_120")] {
        assert!(!builds(target, arch), "{target} on {arch}");
    }
}

#[test]
fn short_addresses_end_at_sm_90() {
    let on = |arch| findings("7.0", "sm_50", "st.global.b32 [%r], 0;", &["--arch", arch]);
    assert!(on("sm_89").is_empty());
    assert_eq!(on("sm_90"), ["error unsupported-arch"]);
}

#[test]
fn waiting_for_child_kernels_ends_at_sm_90() {
    assert_eq!(findings("5.0", "sm_35", WAITS, &[]), ["note removed-runtime-call"]);
    assert_eq!(
        findings("5.0", "sm_35", WAITS, &["--arch", "sm_90"]),
        ["error removed-runtime-call"]
    );
    assert_eq!(findings("7.8", "sm_90", WAITS, &[]), ["warning removed-runtime-call"]);
    assert_eq!(findings("8.0", "sm_90", WAITS, &[]), ["error removed-form"]);
}

#[test]
fn a_shuffle_without_a_mask_grows_worse_with_the_device() {
    let shuffle = |version, target| findings(version, target, "shfl.idx.b32 %r, 1, 0, 31;", &[]);
    assert_eq!(shuffle("6.4", "sm_60"), ["note removed-instruction"]);
    assert_eq!(shuffle("6.3", "sm_70"), ["warning removed-instruction"]);
    assert_eq!(shuffle("6.4", "sm_70"), ["error removed-form"]);
}
