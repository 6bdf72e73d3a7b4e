//! The analysis against the interpreter. `PTXLINT_SEEDS=N` runs more programs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::interpreter::{Launch, Trace, Visit, run};
use super::programs::{Family, Generator, Printer, Statement};
use super::{accesses, checked_report, entry};
use crate::support::{json, ptxlint};

const SHAPES: [[u32; 2]; 4] = [[64, 1], [16, 4], [32, 2], [12, 5]];

/// Many programs in one module, for one block shape.
struct Batch {
    shape: [u32; 2],
    programs: Vec<(String, Vec<Statement>)>,
    ptx: String,
    /// By line.
    sites: BTreeMap<u64, usize>,
    branches: BTreeSet<u64>,
}

impl Batch {
    fn all(family: Family, is_masked: bool) -> impl Iterator<Item = Self> {
        let seeds: u64 = std::env::var("PTXLINT_SEEDS").map_or(40, |seeds| seeds.parse().unwrap());
        (0..).zip(SHAPES).map(move |(round, shape)| {
            let programs: Vec<_> = (round * seeds..(round + 1) * seeds)
                .map(|seed| (format!("seed{seed}"), Generator::program(seed, family)))
                .collect();
            let mut ptx = ".version 7.8\n.target sm_80\n.address_size 64\n".to_owned();
            ptx.extend(
                programs
                    .iter()
                    .map(|(name, program)| entry(name, &Printer::print(program, is_masked))),
            );
            let sites = (1..)
                .zip(ptx.lines())
                .filter_map(|(line, text)| {
                    Some((line, text.split_once("// site ")?.1.parse().ok()?))
                })
                .collect();
            let branches = (1..)
                .zip(ptx.lines())
                .filter(|(_, text)| text.contains(" bra ") && text.contains("// site"))
                .map(|(line, _)| line)
                .collect();
            Self { shape, programs, ptx, sites, branches }
        })
    }

    fn block(&self) -> String {
        format!("{},{}", self.shape[0], self.shape[1])
    }

    /// Checks each store that the whole first warp reaches on first trips. Returns the share of them
    /// that `check` could judge.
    fn check_stores(
        &self,
        block: i32,
        parameter: i32,
        check: impl Fn(&Value, &Value, &[i32]) -> Option<bool>,
    ) -> f64 {
        let file = checked_report(&self.ptx, &["--block", &self.block(), "--only", "assembler"]);
        let (mut judged, mut total) = (0, 0);
        for (name, program) in &self.programs {
            let trace = run(program, Launch { shape: self.shape, block, parameter });
            for pair in accesses(&file, name).chunks(2) {
                let site = self.sites[&pair[0]["line"].as_u64().unwrap()];
                let Some(indices) = first_visit(&trace, site) else { continue };
                let verdict = check(&pair[0], &pair[1], indices);
                assert_ne!(
                    verdict,
                    Some(false),
                    "{name}, site {site}, block {}: {pair:?} for {indices:?}\n{}",
                    self.block(),
                    Printer::print(program, false)
                );
                judged += u32::from(verdict.is_some());
                total += 1;
            }
        }
        f64::from(judged) / f64::from(total)
    }
}

fn first_visit(trace: &Trace, site: usize) -> Option<&[i32]> {
    let (visit, indices) = trace.range(Visit { site, warp: 0, trips: Vec::new() }..).next()?;
    let is_first =
        visit.site == site && visit.warp == 0 && visit.trips.iter().all(|&trip| trip == 0);
    (is_first && indices.len() == 32).then_some(indices)
}

/// Whether both figures are those of the words at the low ten bits of `indices`.
fn figures_match(global: &Value, shared: &Value, indices: &[i32]) -> Option<bool> {
    let words: BTreeSet<i32> = indices.iter().map(|index| index & 1023).collect();
    let sectors = words.iter().map(|word| word / 8).collect::<BTreeSet<_>>().len();
    let ways = (0..32).map(|bank| words.iter().filter(|&word| word % 32 == bank).count()).max()?;
    Some(global["sectors"].as_u64()? == sectors as u64 && shared["bank_conflict_ways"] == ways)
}

#[test]
fn functions_of_the_thread_index_are_exact() {
    for batch in Batch::all(Family::ThreadIndex, true) {
        let judged = batch.check_stores(0, 0, figures_match);
        assert!(judged > 0.9, "{judged}");
    }
}

#[test]
fn the_block_index_counts_as_an_aligned_offset() {
    for batch in Batch::all(Family::GridIndex, true) {
        let judged = batch.check_stores(1 << 14, 0, figures_match);
        assert!(judged > 0.9, "{judged}");
    }
}

#[test]
fn a_stride_holds_for_any_arguments() {
    for batch in Batch::all(Family::Linear, false) {
        for (block, parameter) in [(0, 7), (3, -2), (21, 30)] {
            let judged = batch.check_stores(block, parameter, |global, _, indices| {
                let stride = global["stride_bytes"]
                    .as_i64()
                    .filter(|_| global["assumes_interior"].is_null())?;
                Some(
                    indices
                        .windows(2)
                        .all(|pair| 4 * (i64::from(pair[1]) - i64::from(pair[0])) == stride),
                )
            });
            assert!(judged > 0.4, "{judged}");
        }
    }
}

#[test]
fn every_branch_that_parts_a_warp_is_called_divergent() {
    for batch in Batch::all(Family::Control, true) {
        let graphs = json(
            ptxlint().args(["cfg", "-", "--block", &batch.block()]).write_stdin(batch.ptx.clone()),
        );
        let (mut uniform, mut parted) = (0, 0);
        for ((name, program), graph) in
            batch.programs.iter().zip(graphs["functions"].as_array().unwrap())
        {
            let traces = [(0, 7), (3, -2), (21, 30)].map(|(block, parameter)| {
                run(program, Launch { shape: batch.shape, block, parameter })
            });
            let visits = traces
                .iter()
                .flatten()
                .filter(|(_, outcomes)| outcomes.contains(&0) && outcomes.contains(&1));
            let parting: BTreeSet<usize> = visits.map(|(visit, _)| visit.site).collect();
            for block in graph["blocks"].as_array().unwrap() {
                let Some(line) =
                    block["last_line"].as_u64().filter(|line| batch.branches.contains(line))
                else {
                    continue;
                };
                let (site, is_divergent) = (batch.sites[&line], block["is_divergent"] == true);
                assert!(
                    is_divergent || !parting.contains(&site),
                    "{name}, site {site}, block {}:\n{}",
                    batch.block(),
                    Printer::print(program, true)
                );
                uniform += usize::from(!is_divergent);
                parted += usize::from(parting.contains(&site));
            }
        }
        assert!(uniform > 10 && parted > 10, "{uniform} uniform, {parted} parted");
    }
}
