use std::io::Write;

use tempfile::NamedTempFile;

use super::{assert_none, assert_one, carrying, figures, findings, kernel};
use crate::support::{function, ptxlint, report};

const LOG: &str = "\
[ 50%] Building CUDA object k.cu.o
1>ptxas info    : 0 bytes gmem
1>ptxas info    : Function properties for helper
1>    16 bytes stack frame, 4 bytes spill stores, 4 bytes spill loads
1>ptxas info    : Compiling entry function 'k' for 'sm_35'
1>ptxas info    : Function properties for k
1>    24 bytes stack frame, 20 bytes spill stores, 28 bytes spill loads
1>ptxas info    : Used 72 registers, 332 bytes cmem[0]
ptxas info    : 0 bytes gmem
ptxas info    : Compiling entry function 'k' for 'sm_90a'
ptxas info    : Function properties for k
    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 40 registers, used 1 barriers, 48 bytes cumulative stack size
ptxas info    : Compile time = 6.873 ms
ptxas info    : Function properties for helper
    48 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
";

fn saved(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}

fn options<'a>(log: &'a NamedTempFile, more: &[&'a str]) -> Vec<&'a str> {
    [&["--ptxas-log", log.path().to_str().unwrap()], more].concat()
}

#[test]
fn measured_figures_stand_beside_the_estimate_and_drive_occupancy() {
    let found = figures(&kernel("", ""), &options(&saved(LOG.as_bytes()), &[]));
    assert_eq!(found["registers"]["measured"], 72);
    assert!(found["registers"]["estimate"].as_u64().unwrap() < 10);
    assert_eq!(found["memory"]["stack_bytes"], 24);
    assert_eq!(found["memory"]["spill_bytes"], 20);
    assert_eq!(found["occupancy"]["blocks_per_sm"], 3);
}

#[test]
fn each_device_gets_its_own_figures() {
    let (log, ptx) = (saved(LOG.as_bytes()), kernel("", "") + ".func helper() { ret; }");
    let stacks = |arch| {
        let file = report(ptx.as_str(), &options(&log, &["--arch", arch]));
        ["k", "helper"].map(|name| function(&file, name)["memory"]["stack_bytes"].as_u64())
    };
    assert_eq!(stacks("sm_35"), [Some(24), Some(16)]);
    assert_eq!(stacks("sm_90"), [Some(48), Some(48)]);
    assert_eq!(stacks("sm_70"), [None, None]);
}

#[test]
fn a_log_for_another_device_is_pointed_out() {
    let log = saved(LOG.as_bytes());
    let mut command = ptxlint();
    command.args(["report", "-"]).args(options(&log, &["--arch", "sm_70"]));
    let output = command.write_stdin(kernel("", "")).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("pass `--arch sm_90a`"));
}

#[test]
fn a_log_saved_by_powershell_is_read() {
    let text = format!("\u{feff}{}", LOG.replace('\n', "\r\n"));
    let log = saved(&Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)));
    assert_eq!(figures(&kernel("", ""), &options(&log, &[]))["registers"]["measured"], 72);
}

#[test]
fn another_kind_of_file_is_refused() {
    let log = saved(b"make: Nothing to be done");
    let output = ptxlint().arg("-").args(options(&log, &[])).write_stdin(kernel("", "")).assert();
    let text = String::from_utf8_lossy(&output.get_output().stderr).into_owned();
    output.code(2);
    assert!(text.contains("ptxas -v"), "{text}");
}

#[test]
fn measured_spills_are_reported_and_overrule_the_estimate() {
    let (log, ptx) = (saved(LOG.as_bytes()), kernel(".maxnreg 40", &carrying(80)));
    let pressure = |arch| findings("register-pressure", &ptx, &options(&log, &["--arch", arch]));
    assert_one(&pressure("sm_35"), "warning", "20 bytes of stores and 28 of loads");
    assert_none(&pressure("sm_90"));
}

#[test]
fn measured_registers_can_rule_out_a_block() {
    let log = saved(LOG.as_bytes());
    let launch = |more| findings("launch-resources", &kernel("", ""), &options(&log, more));
    assert_one(&launch(&["--block", "1024"]), "error", "1024 threads of 72 registers take 73728");
    assert_none(&launch(&["--block", "896"]));
    assert_none(&launch(&[]));
}
