//! Fits the register model to what ptxas did, and measures it on projects left out of the fit.
//!
//! The coefficients go to standard output as Rust source, and the errors to standard error.
//! docs/registers.md describes the tables.

mod fit;
mod samples;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;

use ptxlint::internals::{Expansion, Model, Term};
use strum::IntoEnumIterator;

use crate::samples::Sample;

const USAGE: &str = "usage: fit-registers TABLE FOLDER [TABLE FOLDER]... > coefficients.rs";
const FOLDS: usize = 5;

fn main() -> ExitCode {
    match run(&Vec::from_iter(std::env::args().skip(1))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("{message}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &[String]) -> Result<(), String> {
    let (pairs @ [_, ..], []) = arguments.as_chunks() else { return Err(USAGE.to_owned()) };
    let mut samples = Vec::new();
    for [table, folder] in pairs {
        samples.extend(samples::read(Path::new(table), Path::new(folder))?);
    }
    let folds = folds(&samples);
    if folds.len() < 2 {
        return Err("the tables must hold kernels of at least two projects".to_owned());
    }
    let held_out = Vec::from_iter(
        (0..FOLDS)
            .map(|fold| fit::fit(samples.iter().filter(|sample| folds[&*sample.project] != fold))),
    );
    let model_for = |sample: &Sample| &held_out[folds[&*sample.project]];
    print_errors(&samples, model_for, |it| format!("{} {:?}", it.table, it.case.family));
    print_errors(&samples, model_for, |it| it.project.clone());
    print_spills(&samples, model_for);
    print_source(&fit::fit(samples.iter()));
    Ok(())
}

/// Deals whole projects into folds, the largest first.
fn folds(samples: &[Sample]) -> BTreeMap<&str, usize> {
    let mut sizes = BTreeMap::<&str, usize>::new();
    samples.iter().for_each(|sample| *sizes.entry(&sample.project).or_default() += 1);
    let mut projects = Vec::from_iter(sizes);
    projects.sort_by_key(|&(_, size)| std::cmp::Reverse(size));
    projects.into_iter().map(|(project, _)| project).zip((0..FOLDS).cycle()).collect()
}

fn print_errors<'a>(
    samples: &[Sample],
    model_for: impl Fn(&Sample) -> &'a Model,
    group_of: impl Fn(&Sample) -> String,
) {
    let mut groups = BTreeMap::<String, Vec<f32>>::new();
    for sample in samples {
        let estimate = model_for(sample).allocation(&sample.case).round();
        let error = 100.0 * (estimate / sample.registers as f32 - 1.0).abs();
        groups.entry(group_of(sample)).or_default().push(error);
    }
    eprintln!("{:40}{:>8}{:>8}{:>8}", "left out of the fit", "kernels", "median", "90th");
    for (group, mut errors) in groups {
        errors.sort_by(f32::total_cmp);
        let [median, high] = [5, 9].map(|tenths| errors[errors.len() * tenths / 10]);
        eprintln!("{group:40}{:8}{median:7.1}%{high:7.1}%", errors.len());
    }
    eprintln!();
}

fn print_spills<'a>(samples: &[Sample], model_for: impl Fn(&Sample) -> &'a Model) {
    let predicted = || samples.iter().filter(|it| model_for(it).spills_likely(&it.case));
    eprintln!(
        "{} kernels spill; spills are called likely in {}, of which {} do",
        samples.iter().filter(|it| it.spills).count(),
        predicted().count(),
        predicted().filter(|it| it.spills).count(),
    );
}

fn print_source(model: &Model) {
    println!("//! Written by `tools/fit_registers`. See docs/registers.md.\n");
    println!("use super::Model;\n\nimpl Model {{");
    println!("    /// The coefficients that ptxlint uses.\n    #[rustfmt::skip]");
    println!("    pub const FITTED: Self = Self {{\n        weights: [");
    println!("            // Kepler, Maxwell, Volta, Ampere, Hopper");
    for (term, weights) in Term::iter().zip(model.weights) {
        println!("            [{}], // {term:?}", weights.map(|it| format!("{it:5.2}")).join(", "));
    }
    println!("        ],\n        scratch: [");
    for (expansion, scratch) in Expansion::iter().zip(model.scratch) {
        println!("            {scratch:4.1}, // {expansion:?}");
    }
    println!("        ],\n    }};\n}}");
}
