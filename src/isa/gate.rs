//! The versions and targets that have a feature.

use std::fmt;
use std::str::FromStr;

use smallvec::{SmallVec, smallvec};

use super::{Target, TargetSuffix, Version};
use crate::wording;

/// A feature exists from `version` on, for each target that includes one of `targets`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gate {
    pub version: Version,
    /// Never empty. There are several only for features of particular devices or families.
    pub targets: SmallVec<[Target; 4]>,
}

impl Gate {
    pub fn new(version: Version, sm: u16) -> Self {
        Self { version, targets: smallvec![Target::sm(sm)] }
    }

    pub fn admits_target(&self, target: Target) -> bool {
        self.targets.iter().any(|&wanted| target.includes(wanted))
    }

    pub fn admits(&self, version: Version, target: Target) -> bool {
        self.version <= version && self.admits_target(target)
    }

    /// Whether later devices may lack the feature.
    pub fn is_arch_specific(&self) -> bool {
        self.targets[0].suffix != TargetSuffix::None
    }

    /// Orders gates by how few targets they admit.
    pub fn target_rank(&self) -> (bool, Target, isize) {
        (self.is_arch_specific(), self.targets[0], -(self.targets.len() as isize))
    }

    /// The gate of a feature that needs both.
    pub fn and(&self, other: &Self) -> Self {
        let stricter = std::cmp::max_by_key(self, other, |gate| gate.target_rank());
        Self { version: self.version.max(other.version), targets: stricter.targets.clone() }
    }
}

impl Default for Gate {
    fn default() -> Self {
        Self::new(Version(1, 0), 10)
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PTX {}, {}", self.version, wording::list(&self.targets, "or"))
    }
}

impl FromStr for Gate {
    type Err = ();

    /// Reads `2.0`, `2.0 sm_20` or `8.6 sm_100f sm_110a`.
    fn from_str(text: &str) -> Result<Self, ()> {
        let mut words = text.split_ascii_whitespace();
        let version = words.next().ok_or(())?.parse()?;
        let targets: SmallVec<_> = words.map(str::parse).collect::<Result<_, _>>()?;
        Ok(if targets.is_empty() { Self::new(version, 10) } else { Self { version, targets } })
    }
}
