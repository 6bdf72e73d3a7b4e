//! Times each stage of ptxlint on one core, and the whole program beside ptxas.
//!
//! ```text
//! cargo build --release && cargo run --release --example bench -- [--ptxas PATH] FILE
//! ```

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use clap::Parser;

#[derive(Parser)]
struct Args {
    /// A PTX module
    file: PathBuf,
    /// The ptxas to compare with; it is left out if it cannot be run
    #[arg(long, default_value = "ptxas")]
    ptxas: PathBuf,
    /// The device that ptxas compiles for, as the NN of sm_NN
    #[arg(long, default_value_t = 70)]
    sm: u32,
    /// Each figure is the best of this many runs
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
}

fn main() -> Result<(), Box<dyn Error>> {
    let args = Args::parse();
    let text = std::fs::read_to_string(&args.file)
        .map_err(|error| format!("{}: {error}", args.file.display()))?;
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?;
    let show = |name: &str, time: Duration| {
        let rate = text.len() as f64 / 1e6 / time.as_secs_f64();
        println!("{name:<28}{:>10.1} ms{rate:>10.0} MB/s", time.as_secs_f64() * 1e3);
    };

    let runs: Vec<_> = (0..args.runs).map(|_| ptxlint::internals::time_stages(&text)).collect();
    for (index, &(name, first)) in runs[0].iter().enumerate() {
        show(name, runs.iter().map(|run| run[index].1).fold(first, Duration::min));
    }

    // Cargo puts examples one folder below the binary.
    let binary = std::env::current_exe()?.with_file_name("../ptxlint");
    let ptxlint = |options: &[&str]| best(args.runs, &binary, options, &args.file);
    let ptxas = |runs, arch: &str| {
        let output = tempfile::NamedTempFile::new().ok()?;
        best(
            runs,
            &args.ptxas,
            &[&format!("-arch={arch}_{}", args.sm), "-o", output.path().to_str()?],
            &args.file,
        )
    };
    let comparisons = [
        (
            "front end",
            ptxlint(&["--jobs=1", "--only=assembler"]),
            "ptxas parsing",
            ptxas(args.runs, "compute"),
        ),
        (
            "full report",
            ptxlint(&["report", "--jobs=1", "--format=json"]),
            "ptxas compiling",
            ptxas(1, "sm"),
        ),
    ];
    for (name, ours, other_name, other) in comparisons {
        let ours = ours.ok_or("ptxlint failed: build it first, and give a file without errors")?;
        println!();
        show(name, ours);
        if let Some(other) = other {
            show(other_name, other);
            println!("{:<28}{:>10.1} times as fast", "", other.as_secs_f64() / ours.as_secs_f64());
        }
    }
    Ok(())
}

/// The shortest wall time of a command, or `None` if it fails.
fn best(runs: u32, program: &Path, options: &[&str], file: &Path) -> Option<Duration> {
    let run = |_| {
        let start = Instant::now();
        let status = Command::new(program)
            .args(options)
            .arg(file)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .status();
        status.ok()?.success().then(|| start.elapsed())
    };
    (0..runs).map(run).min().flatten()
}
