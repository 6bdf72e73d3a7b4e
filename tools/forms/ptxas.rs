//! Asks ptxas about many statements at once.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use ptxlint::internals::{Target, Version};

use crate::frame::{Header, Verdict};

/// Larger batches make each rerun after a fatal error slow.
const BATCH: usize = 400;

pub struct Toolkits(Vec<Toolkit>);

struct Toolkit {
    program: PathBuf,
    newest_version: Version,
    lowest_arch: Target,
}

impl Toolkits {
    pub fn new(programs: &[PathBuf]) -> io::Result<Self> {
        programs.iter().map(|program| Toolkit::new(program)).collect::<Result<_, _>>().map(Self)
    }

    pub fn newest_version(&self) -> Version {
        self.0.iter().map(|toolkit| toolkit.newest_version).max().unwrap_or(Version::NEWEST)
    }

    pub fn judge(&self, header: Header, statements: &[&str]) -> io::Result<Vec<Verdict>> {
        let toolkit = self.0.iter().find(|toolkit| toolkit.newest_version >= header.version);
        let toolkit = toolkit.ok_or_else(|| io::Error::other("no ptxas reads this version"))?;
        let mut verdicts = vec![Ok(()); statements.len()];
        let all: Vec<usize> = (0..statements.len()).collect();
        let mut batches: Vec<Vec<usize>> = all.chunks(BATCH).map(Vec::from).collect();
        // An error can hide others, so a statement is valid only once its whole batch is.
        while let Some(mut batch) = batches.pop() {
            let lines: Vec<&str> = batch.iter().map(|&index| statements[index]).collect();
            let errors = toolkit.errors(header, &lines)?;
            let Some((_, first)) = errors.first() else { continue };
            if let [only] = batch[..] {
                verdicts[only] = Err(first.clone());
                continue;
            }
            let before = batch.len();
            for (position, message) in errors.into_iter().rev() {
                if let Some(&index) = position.and_then(|position| batch.get(position)) {
                    verdicts[index] = Err(message);
                }
            }
            batch.retain(|&index| verdicts[index].is_ok());
            if batch.len() == before {
                batches.push(batch.split_off(before / 2));
            }
            batches.push(batch);
        }
        Ok(verdicts)
    }
}

impl Toolkit {
    /// Learns what the program reads from its complaints about a module from the future.
    fn new(program: &Path) -> io::Result<Self> {
        let unreadable = || io::Error::other(format!("{} is not ptxas", program.display()));
        let help = Command::new(program).arg("--help").output().map_err(|_| unreadable())?.stdout;
        let help = String::from_utf8_lossy(&help);
        let archs = help.split('\'').filter(|word| word.starts_with("sm_"));
        let lowest_arch =
            archs.filter_map(|word| word.parse().ok()).min().ok_or_else(unreadable)?;
        let mut toolkit =
            Self { program: program.into(), newest_version: Version::NEWEST, lowest_arch };
        let log = toolkit
            .compile(".version 99.0\n.target sm_35\n", lowest_arch, false)?
            .unwrap_or_default();
        let newest = log.split('\'').find_map(|word| word.parse::<Version>().ok());
        toolkit.newest_version = newest.ok_or_else(unreadable)?.min(Version::NEWEST);
        Ok(toolkit)
    }

    /// The log, if the module is rejected.
    fn compile(&self, module: &str, arch: Target, relocatable: bool) -> io::Result<Option<String>> {
        let mut source = tempfile::Builder::new().suffix(".ptx").tempfile()?;
        source.write_all(module.as_bytes())?;
        let object = tempfile::NamedTempFile::new()?;
        let mut command = Command::new(&self.program);
        command.arg(format!("-arch={arch}")).arg(source.path()).arg("-o").arg(object.path());
        let output = command.args(relocatable.then_some("-c")).output()?;
        Ok((!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into_owned()))
    }

    /// Each error, with the position of its statement if ptxas names a line.
    fn errors(
        &self,
        header: Header,
        statements: &[&str],
    ) -> io::Result<Vec<(Option<usize>, String)>> {
        let (module, arch) = (header.module(statements), header.target.max(self.lowest_arch));
        let Some(log) = self.compile(&module, arch, header.version >= Version(3, 1))? else {
            return Ok(Vec::new());
        };
        let first_line = header.prologue().lines().count() + 1;
        let error = |line: &str| {
            let (place, message) =
                line.split_once("error   :").or_else(|| line.split_once("fatal   :"))?;
            let number = place
                .rsplit_once("line ")
                .and_then(|(_, n)| n.trim_matches([';', ' ']).parse::<usize>().ok());
            Some((
                number.and_then(|number| number.checked_sub(first_line)),
                message.trim().to_owned(),
            ))
        };
        Ok(log.lines().filter_map(error).chain([(None, "ptxas crashed".to_owned())]).collect())
    }
}
