//! Which files a run reads, and with what settings.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use super::config::{Loaded, nearby};
use super::files::{self, Input};
use super::options::Analysis;
use super::progress::Progress;
use super::{Error, batches, terminal};

use crate::settings::Settings;

pub struct Plan {
    /// Each with its index in `setups`.
    inputs: Vec<(Input, usize)>,
    setups: Vec<Setup>,
    /// Single files are a part of a project, and say nothing about the kernels of the rest.
    has_folder: bool,
    /// The paths that could not be read so far.
    pub problems: Vec<Error>,
}

/// A configuration with the flags laid over it.
struct Setup {
    loaded: Arc<Loaded>,
    settings: Settings,
}

impl Plan {
    pub fn new(paths: &[PathBuf], options: &Analysis) -> Result<Self, Error> {
        let (mut configs, measurements) = (options.configs()?, options.measurements()?);
        let files::Discovery { inputs: found, problems } = configs.discover(paths);
        let (mut inputs, mut setups) = (Vec::new(), Vec::<Setup>::new());
        for input in found {
            let loaded = configs.for_file(&input.path)?;
            let known = setups.iter().rposition(|setup| Arc::ptr_eq(&setup.loaded, &loaded));
            inputs.push((input, known.unwrap_or(setups.len())));
            if known.is_none() {
                let mut settings = options.laid_over(loaded.config.settings.clone());
                settings.measurements = measurements.clone();
                setups.push(Setup { loaded, settings });
            }
        }
        Ok(Self { inputs, setups, has_folder: paths.iter().any(|path| path.is_dir()), problems })
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.inputs.iter().map(|(input, _)| input)
    }

    /// Runs `work` on the files in parallel, and gives `consume` the results in order.
    pub fn run<T: Send>(
        &mut self,
        out: &mut dyn Write,
        work: impl Fn(String, Vec<u8>, &Settings) -> T + Sync,
        mut consume: impl FnMut(&mut dyn Write, T) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let progress = Progress::new(self.inputs().map(|input| input.bytes).sum());
        let read = |(input, setup): &(Input, usize)| {
            let bytes = files::read(&input.path)?;
            let result = work(input.name(), bytes, &self.setups[*setup].settings);
            progress.advance(input);
            Ok(result)
        };
        for batch in batches::split(&self.inputs, |(input, _)| input.bytes) {
            let results = batches::map(batch, read);
            progress.hidden_while(out, |out| {
                results.into_iter().try_for_each(|result| match result {
                    Ok(result) => consume(out, result),
                    Err(problem) => {
                        self.problems.push(problem);
                        Ok(())
                    }
                })
            })?;
        }
        Ok(())
    }

    pub fn warn_of_unmatched_kernels(&self) {
        for Setup { loaded, settings } in self.setups.iter().filter(|_| self.has_folder) {
            let Some(path) = &loaded.path else { continue };
            for group in settings.kernel_groups.iter().filter(|group| !group.pattern.has_matched())
            {
                let (path, pattern) = (nearby(path).display(), group.pattern.text());
                terminal::warn(&format!("{path}: no function in this run is named `{pattern}`"));
            }
        }
    }
}
