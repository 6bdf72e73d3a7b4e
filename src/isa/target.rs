//! ISA versions and target architectures.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version(pub u8, pub u8);

impl Version {
    /// The newest ISA that the instruction table describes.
    pub const NEWEST: Self = Self(9, 1);
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

impl FromStr for Version {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (major, minor) = text.split_once('.').ok_or(())?;
        Ok(Self(major.parse().or(Err(()))?, minor.parse().or(Err(()))?))
    }
}

/// `sm_90a` is number 90 with the suffix `Specific`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Target {
    pub sm: u16,
    pub suffix: TargetSuffix,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TargetSuffix {
    None,
    /// `f`: features of one family of devices.
    Family,
    /// `a`: features of this device alone.
    Specific,
}

impl Target {
    pub const fn sm(sm: u16) -> Self {
        Self { sm, suffix: TargetSuffix::None }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.suffix {
            TargetSuffix::None => "",
            TargetSuffix::Family => "f",
            TargetSuffix::Specific => "a",
        };
        write!(f, "sm_{}{suffix}", self.sm)
    }
}

impl FromStr for Target {
    type Err = ();

    /// Reads the spelling of `sm_NN` or `compute_NN`, whether or not such a device exists.
    fn from_str(text: &str) -> Result<Self, ()> {
        let rest = text.strip_prefix("sm_").or_else(|| text.strip_prefix("compute_")).ok_or(())?;
        let (digits, suffix) = match (rest.strip_suffix('a'), rest.strip_suffix('f')) {
            (Some(digits), _) => (digits, TargetSuffix::Specific),
            (_, Some(digits)) => (digits, TargetSuffix::Family),
            _ => (rest, TargetSuffix::None),
        };
        Ok(Self { sm: digits.parse().or(Err(()))?, suffix })
    }
}
