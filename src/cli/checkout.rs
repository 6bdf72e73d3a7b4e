//! Finds the files that reports name in the checkout that the run is started in.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::config::absolute;
use super::files::with_slashes;
use crate::report::formats::Checkout;

/// Deeper folders of a build machine's path are not worth a look-up each.
const MOST_COMPONENTS: usize = 32;

pub struct WorkingCheckout {
    /// The nearest folder with `.git`, or else the working folder.
    root: PathBuf,
    sources: FxHashMap<(String, PathBuf), Option<String>>,
}

impl WorkingCheckout {
    pub fn new() -> Self {
        let here = absolute(Path::new("."));
        let root = here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here);
        Self { root: root.to_owned(), sources: FxHashMap::default() }
    }

    fn inside(&self, path: &Path) -> Option<String> {
        absolute(path).strip_prefix(&self.root).ok().map(with_slashes)
    }

    fn search(&self, file: &str, ptx_folder: &Path) -> Option<String> {
        let file = file.replace('\\', "/");
        let bases = [ptx_folder, Path::new("."), &self.root];
        if let Some(found) = bases.iter().map(|base| base.join(&file)).find(|path| path.is_file()) {
            return self.inside(&found).or_else(|| self.inside(&found.canonicalize().ok()?));
        }
        // It was compiled in another place, so try the ends of its path, the longest first.
        let mut components: Vec<&str> = (file.rsplit('/').take(MOST_COMPONENTS))
            .filter(|component| !matches!(*component, "" | "."))
            .take_while(|component| *component != ".." && !component.ends_with(':'))
            .collect();
        components.reverse();
        (0..components.len())
            .map(|start| components[start..].join("/"))
            .find(|ending| self.root.join(ending).is_file())
    }
}

impl Checkout for WorkingCheckout {
    fn find_source(&mut self, file: &str, ptx: &str) -> Option<String> {
        let key = (file.to_owned(), Path::new(ptx).parent().unwrap_or(&self.root).to_owned());
        if let Some(known) = self.sources.get(&key) {
            return known.clone();
        }
        let found = self.search(file, &key.1);
        self.sources.insert(key, found.clone());
        found
    }

    fn input_path(&mut self, ptx: &str) -> String {
        let path = Path::new(ptx);
        match ptx {
            "-" => ptx.to_owned(),
            _ => self.inside(path).unwrap_or_else(|| with_slashes(&absolute(path))),
        }
    }
}
